"""Cross-validation of one choice of options, and the rule for choosing among several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.arrays import Floats, Progress
from leastwise.cores import in_parallel
from leastwise.fields import Params
from leastwise.models.algorithms import solve
from leastwise.models.model import Trial
from leastwise.models.options import FitOptions
from leastwise.models.predictor import Linear, Predictor
from leastwise.models.training import Fold
from leastwise.solvers.linear import LinearFits


@dataclass(frozen=True)
class Score:
    """The pooled out-of-fold MSE, and its standard error across the folds."""

    mse: float
    std_error: float
    median: float  # of the folds' own MSEs

    @classmethod
    def of_each(cls, squared: Floats, weights: Floats) -> list[Self]:
        """From each fold's (rows) squared error for each candidate (columns), as glmnet does."""
        by_fold = np.nan_to_num(squared, nan=np.inf) / weights[:, None]
        shares = weights / weights.sum()
        means = shares @ by_fold
        relative = shares @ (by_fold / np.maximum(means, 1e-300) - 1) ** 2
        errors = np.nan_to_num(means * np.sqrt(relative / (len(weights) - 1))) * (means > 0)
        return list(map(cls, means.tolist(), errors.tolist(), np.median(by_fold, 0).tolist()))

    def trial(self, params: Params) -> Trial:
        rmse = self.mse**0.5
        return Trial(params=params, rmse=rmse, std_error=self.std_error / (2 * rmse) if rmse else 0)


def best_of(scores: Sequence[Score]) -> int:
    return min(range(len(scores)), key=lambda place: scores[place].mse)


def simplest_of(scores: Sequence[Score], response_sd: float) -> int:
    """The first that is within one standard error of the best, or within rounding error of it.

    One outlier can stretch that over every candidate, so the usual fold must not be far off either.
    """
    best, rounding = scores[best_of(scores)], 1e-13 * response_sd**2
    limit = best.mse + best.std_error + rounding
    near = {place: score.median for place, score in enumerate(scores) if score.mse <= limit}
    usual_limit = 2 * min(near.values()) + rounding
    return next(place for place, median in near.items() if median <= usual_limit)


def fit_folds(folds: list[Fold], options: FitOptions, progress: Progress) -> list[Predictor]:
    shares = [0.0] * len(folds)

    def fit_fold(place: int) -> Predictor:
        def report(share: float) -> None:
            shares[place] = share
            progress(sum(shares) / len(shares))

        training = folds[place].training
        predictor = training.predictor(solve(training, options, report).function)
        report(1)
        return predictor

    run = in_parallel if worth_threads(folds, options) else map
    return list(run(fit_fold, range(len(folds))))


def worth_threads(folds: list[Fold], options: FitOptions) -> bool:
    """Small folds are all Python, which threads only slow down."""
    summaries = (fold.training.summary for fold in folds[:1])
    return any(
        summary.means.size > 100 or (options.needs_rows and summary.count > 500)
        for summary in summaries
    )


def score_folds(folds: list[Fold], predictors: list[Predictor], most: int | None = None) -> Score:
    """A kernel model is scored on at most `most` rows a fold."""
    pairs = zip(folds, predictors, strict=True)
    squared, weights = np.array([_held_out_error(*pair, most) for pair in pairs]).T
    return Score.of_each(squared[:, None], weights)[0]


def _held_out_error(fold: Fold, predictor: Predictor, most: int | None) -> tuple[float, float]:
    function, width = predictor.function, predictor.blueprint.layout.width
    if isinstance(function, Linear):
        effects = predictor.group_effects[None, : len(fold.held_out.weights)]
        fits = LinearFits(function.weights[None, :width], np.array([function.intercept]), effects)
        return fold.squared_errors(fits)[0], fold.held_out.weight
    rows = fold.load_held_out(most)
    errors = rows.response - predictor.respond(rows.numbers, rows.codes)
    return float(rows.weights @ errors**2), float(rows.weights.sum())
