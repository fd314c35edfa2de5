"""The geometry of a least-squares fit, which gives leverage, standard errors and intervals."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from leastwise.arrays import Codes, Floats, compiled
from leastwise.fields import Matrix, Stored, Vector, require


class Whitening(Stored):
    """(design − Σ means[stratum]) · inverse is orthonormal over the weighted training rows."""

    means: Matrix  # (strata, width); with several absorbed categories, their effects on each term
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

    def apply(
        self, design: Floats, strata: Codes, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The rows' coordinates, and the variance of each one's fitted value, over σ².

        With several absorbed categories, that is approximate, and needs the rows' `weights`.
        """
        weights = np.ones(len(design)) if weights is None else weights
        centres, variances = self._with_unseen_stratum
        coordinates = design @ self.inverse
        return coordinates, _centre(coordinates, centres, variances, strata, weights)

    def with_intercept(self, coordinates: Floats) -> Floats:
        """With the intercept's coordinate first. It is 0 if each stratum has its own."""
        constant = np.full(
            len(coordinates), np.sqrt(self.mean_variances[0]) * (len(self.means) == 1)
        )
        return np.column_stack([constant, coordinates])


@compiled(fastmath={"reassoc", "contract"})
def _centre(
    coordinates: Floats, centres: Floats, variances: Floats, strata: Codes, weights: Floats
) -> Floats:
    """Subtract each row's centre in place, and add its squared length to its strata's variance.

    Each category takes its share of the leverage that is left, which is exact in a balanced panel.
    """
    totals = np.empty(len(strata))
    for i in range(len(strata)):
        row, total = coordinates[i], 0.0
        for stratum in strata[i]:
            total += variances[stratum] * (1 - weights[i] * total)
            centre = centres[stratum]
            for j in range(len(row)):
                row[j] -= centre[j]
        for j in range(len(row)):
            total += row[j] * row[j]
        totals[i] = total
    return totals
