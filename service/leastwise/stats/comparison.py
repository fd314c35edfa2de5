"""How much lower one model's RMSE is than another's on the same rows, with a paired interval."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from leastwise.arrays import Floats


@dataclass(frozen=True)
class PairedErrors:
    """Sums over rows of z = w × (1, e², r² − e²), for weight w, our error e and the rival's r.

    The difference is taken row by row, so that two models that are much alike lose no digits.
    """

    count: int
    sums: Floats  # Σ z
    products: Floats  # Σ z zᵀ

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(cls, ours: Floats, rivals: Floats, weights: Floats) -> Self:
        z = np.array([weights, weights * ours**2, weights * (rivals - ours) * (rivals + ours)])
        return cls(len(weights), z.sum(axis=1), z @ z.T)

    def __add__(self, other: Self) -> "PairedErrors":
        return PairedErrors(
            self.count + other.count, self.sums + other.sums, self.products + other.products
        )

    @np.errstate(all="ignore")
    def rmse_gain(self, level: float = 0.95) -> tuple[float, float, float]:
        """The rival's RMSE minus ours, and its interval's ends, which are NaN for one row.

        By the delta method: the gain is a smooth function of Σ z, so its variance is about
        gᵀ (Σ z zᵀ) g, for its gradient g. Scaling the weights changes nothing, so gᵀ Σ z = 0 and
        the products need no centring.
        """
        weight = self.sums[0]
        mse, excess = self.sums[1:] / weight
        ours, rivals = np.sqrt(mse), np.sqrt(max(mse + excess, 0))
        gain = float(excess / (ours + rivals)) if excess else 0.0
        # A model that makes no error in any row adds no variance.
        by_ours, by_rivals = (0.5 / rmse if rmse else 0 for rmse in (ours, rivals))
        gradient = np.array([-gain / 2, by_rivals - by_ours, by_rivals]) / weight
        if self.count < 2:
            return gain, math.nan, math.nan
        variance = max(gradient @ self.products @ gradient, 0) * self.count / (self.count - 1)
        margin = float(special.stdtrit(self.count - 1, (1 + level) / 2) * np.sqrt(variance))
        return gain, gain - margin, gain + margin
