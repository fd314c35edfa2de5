"""How a candidate did out of fold, and the rule for choosing among several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.arrays import Floats
from leastwise.fields import Params
from leastwise.model.model import Trial


@dataclass(frozen=True)
class Score:
    """The pooled out-of-fold loss, and its standard error across the folds."""

    mean: float
    std_error: float
    median: float  # of the folds' own mean losses

    @classmethod
    def of_each(cls, losses: Floats, weights: Floats) -> list[Self]:
        """From summed `losses` (folds, candidates) and the folds' weights, as glmnet does."""
        by_fold = np.nan_to_num(losses, nan=np.inf) / weights[:, None]
        shares = weights / weights.sum()
        means = shares @ by_fold
        relative = shares @ (by_fold / np.maximum(means, 1e-300) - 1) ** 2
        errors = np.nan_to_num(means * np.sqrt(relative / (len(weights) - 1))) * (means > 0)
        return list(map(cls, means.tolist(), errors.tolist(), np.median(by_fold, 0).tolist()))

    def trial(self, params: Params) -> Trial:
        """For a score by squared error."""
        rmse = self.mean**0.5
        return Trial(params=params, rmse=rmse, std_error=self.std_error / (2 * rmse) if rmse else 0)


def best_of(scores: Sequence[Score]) -> int:
    return min(range(len(scores)), key=lambda place: scores[place].mean)


def simplest_of(scores: Sequence[Score], rounding: float, share: float | None = None) -> int:
    """The first that is within one standard error of the best, or within `rounding` of it.

    Given a `share` of the best loss, that stands in for the standard error.

    One outlier can make the standard error so large that every candidate is within it. So one is
    also passed over if its median fold is twice as bad as another's.
    """
    best = scores[best_of(scores)]
    limit = best.mean + (best.std_error if share is None else share * best.mean) + rounding
    near = {place: score.median for place, score in enumerate(scores) if score.mean <= limit}
    usual_limit = 2 * min(near.values()) + rounding
    return next(place for place, median in near.items() if median <= usual_limit)
