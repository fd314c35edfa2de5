"""The geometry of a least-squares fit, which gives leverage, standard errors and intervals."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from leastwise.arrays import Codes, Floats, compiled
from leastwise.fields import Matrix, Stored, Vector, require


class Whitening(Stored):
    """(design − means[stratum]) · inverse is orthonormal over the weighted training rows."""

    means: Matrix  # (strata, width)
    inverse: Matrix  # (width, rank)
    mean_variances: Vector  # 1 / each stratum's weight, or 0 without an intercept

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        require(self.means.shape == (len(self.mean_variances), len(self.inverse)), "shapes differ")
        require((self.mean_variances >= 0).all(), "a variance is negative")
        return self

    @cached_property
    def _with_unseen_stratum(self) -> tuple[Floats, Floats]:
        """Stratum −1 stands at the others' mean, and is as uncertain as the smallest of them."""
        centres = np.vstack([self.means, self.means.mean(axis=0)]) @ self.inverse
        return centres, np.append(self.mean_variances, self.mean_variances.max())

    def apply(self, design: Floats, strata: Codes) -> tuple[Floats, Floats]:
        """The rows' coordinates, and the variance of each one's fitted value, over σ²."""
        centres, variances = self._with_unseen_stratum
        coordinates = design @ self.inverse
        return coordinates, _centre(coordinates, centres, variances, strata)

    def with_intercept(self, coordinates: Floats) -> Floats:
        """With the intercept's coordinate first. It is 0 if each stratum has its own."""
        constant = np.full(
            len(coordinates), np.sqrt(self.mean_variances[0]) * (len(self.means) == 1)
        )
        return np.column_stack([constant, coordinates])


@compiled(fastmath={"reassoc", "contract"})
def _centre(coordinates: Floats, centres: Floats, variances: Floats, strata: Codes) -> Floats:
    """Subtract each row's centre in place, and add its squared length to its stratum's variance."""
    totals = np.empty(len(strata))
    for i, stratum in enumerate(strata):
        row, centre, total = coordinates[i], centres[stratum], variances[stratum]
        for j in range(len(row)):
            row[j] -= centre[j]
            total += row[j] * row[j]
        totals[i] = total
    return totals
