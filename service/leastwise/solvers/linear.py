"""What every linear solver returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leastwise.arrays import Floats
from leastwise.solvers.crossing import spans_of
from leastwise.solvers.summary import Summary


@dataclass(frozen=True)
class LinearFits:
    """One row for each penalty on a path; a single row otherwise."""

    slopes: Floats  # (fits, width)
    intercepts: Floats  # (fits,)
    effects: Floats  # (fits, strata): what each stratum adds to the intercept
    converged: bool = True
    iterations: int = 1
    loss_history: Floats | None = None

    @classmethod
    def from_slopes(cls, summary: Summary, slopes: Floats, pulls: Floats | None = None) -> Self:
        """Add the best intercepts for these slopes.

        `pulls` (fits, strata) is the part of each stratum's weight that a penalty leaves unfitted.
        With no penalty, a category's effects are measured from its first stratum that has rows.
        """
        slopes = np.atleast_2d(slopes)
        residuals = summary.swept.effects[:, -1] - slopes @ summary.swept.effects[:, :-1].T
        present = summary.weights > 0
        if pulls is None or not summary.stratified:
            firsts = [span.start + present[span].argmax() for span in spans_of(summary.sizes)]
            intercepts = residuals[:, firsts].sum(axis=1)
            effects = residuals - np.repeat(residuals[:, firsts], summary.sizes, axis=1)
        else:
            intercepts = (pulls * residuals).sum(axis=1) / pulls.sum(axis=1)
            fitted_share = 1 - pulls / np.where(present, summary.weights, 1)
            effects = fitted_share * (residuals - intercepts[:, None])
        return cls(slopes, intercepts, effects)

    @classmethod
    def single(cls, slopes: Floats, intercept: float) -> Self:
        return cls(slopes[None], np.array([intercept]), np.zeros((1, 1)))

    @classmethod
    def joined(cls, paths: Sequence[Self]) -> Self:
        arrays = zip(*((path.slopes, path.intercepts, path.effects) for path in paths), strict=True)
        slopes, intercepts, effects = map(np.concatenate, arrays)
        return cls(slopes, intercepts, effects, all(path.converged for path in paths))

    def row(self, index: int) -> Self:
        one = slice(index, index + 1)
        return replace(
            self,
            slopes=self.slopes[one],
            intercepts=self.intercepts[one],
            effects=self.effects[one],
        )
