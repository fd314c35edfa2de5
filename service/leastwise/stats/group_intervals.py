"""Intervals that follow each group's own noise. Arrays have an entry for each group's own model."""

from typing import Self

import numpy as np
from pydantic import model_validator
from scipy import special

from leastwise.arrays import Floats, Indices, Mask, compiled
from leastwise.fields import Matrix, Stored, Vector, require
from leastwise.stats.intervals import ConformalIntervals

_FEWEST_ERRORS = 3  # so that one can be compared with the others
_SMALLEST_TAIL = 1e-15


class _Noise(Stored):
    sds: Vector
    df: Vector  # that each was estimated with

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        require(len(self.sds) == len(self.df), "lengths differ")
        require((self.sds >= 0).all() and (self.df >= 1).all(), "a size is out of range")
        return self

    def _t_margins(self, members: Indices, tail: float) -> Floats:
        distinct, places = np.unique(self.df[members], return_inverse=True)
        return np.asarray(-special.stdtrit(distinct, tail)[places] * self.sds[members])


class ExactGroupIntervals(_Noise):
    """The t intervals that least squares gives for each group alone."""

    inverses: Matrix  # (members, width²): see `Whitening`
    mean_variances: Vector  # 1 / the group's weight, or 0 without an intercept

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        require(len(self.inverses) == len(self.mean_variances) == len(self.sds), "lengths differ")
        require((self.mean_variances >= 0).all(), "a variance is negative")
        return self

    def margins(self, members: Indices, level: float) -> Floats:
        """Of the noise alone, in a row of weight 1."""
        return self._t_margins(members, (1 - level) / 2)

    def leverages(self, design: Floats, term_means: Floats, members: Indices) -> Floats:
        """The variance of each row's fitted value, over σ². NaN in `design` is a term's mean."""
        return _leverages(design, term_means, members, self.inverses, self.mean_variances)


class HeldOutGroupIntervals(_Noise):
    """A group's held-out errors give the size of its noise, and all the groups' give the shape.

    An error over the root mean square of its group's other errors would follow Student's t, if
    errors were normal. Its tail share under that law is comparable between groups of any size and
    noise. So the conformal quantile is taken of those shares, and turned back for each group.
    """

    scores: ConformalIntervals  # the tail shares, as normal deviates

    @classmethod
    def calibrate(
        cls, errors: Floats, members: Indices, drawn: Mask, spare_sds: Floats, spare_df: Floats
    ) -> Self | None:
        """A member with too few `errors` takes the spare values. `drawn` errors give the shape."""
        counts = np.bincount(members, minlength=len(spare_sds))
        squares = np.bincount(members, errors**2, minlength=len(spare_sds))
        enough = counts >= _FEWEST_ERRORS
        drawn = drawn & enough[members]
        errors, members = np.abs(errors[drawn]), members[drawn]
        df = counts[members] - 1
        ratios = errors / np.sqrt(np.maximum(squares[members] - errors**2, 0) / df)
        deviates = -special.ndtri(np.maximum(special.stdtr(df, -ratios), _SMALLEST_TAIL))
        deviates[errors == 0] = 0
        if (scores := ConformalIntervals.calibrate(np.zeros(len(df)), deviates)) is None:
            return None
        sds = np.where(enough, np.sqrt(squares / counts), spare_sds)
        return cls(sds=sds, df=np.where(enough, counts, spare_df), scores=scores)

    def margins(self, members: Indices, level: float) -> Floats:
        tail = special.ndtr(-self.scores.margins(np.zeros(1), level)[0])
        return self._t_margins(members, max(tail, _SMALLEST_TAIL))


class GroupIntervals(Stored):
    """A new row's interval is by `held_out` if that is there. The mean's is always `exact`."""

    exact: ExactGroupIntervals | None
    held_out: HeldOutGroupIntervals | None

    def check(self, n_members: int, width: int) -> None:
        for own in filter(None, (self.exact, self.held_out)):
            require(len(own.sds) == n_members, "intervals don't fit the groups")
        if self.exact:
            require(self.exact.inverses.shape[1] == width**2, "intervals don't fit the terms")


@compiled(fastmath={"contract"})
def _leverages(
    design: Floats, term_means: Floats, members: Indices, inverses: Floats, mean_variances: Floats
) -> Floats:
    width = design.shape[1]
    leverages, coordinates = np.empty(len(members)), np.empty(width)
    for i, member in enumerate(members):
        coordinates[:] = 0
        for j in range(width):
            value = term_means[member, j] if np.isnan(design[i, j]) else design[i, j]
            value -= term_means[member, j] if mean_variances[member] else 0.0
            for k in range(width):
                coordinates[k] += value * inverses[member, j * width + k]
        leverages[i] = mean_variances[member]
        for k in range(width):
            leverages[i] += coordinates[k] ** 2
    return leverages
