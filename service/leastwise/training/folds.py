"""Cross-validation: each fold is fitted without some rows, and scored on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from leastwise.arrays import Floats, Progress, no_progress
from leastwise.cores import in_parallel
from leastwise.data.subset import Subset
from leastwise.features.rows import Rows
from leastwise.features.unseen import with_absent_levels_averaged
from leastwise.model.functions.linear import Linear
from leastwise.model.predictor import Predictor
from leastwise.solvers.summary import Summary
from leastwise.stats.losses import Loss, SquaredLoss
from leastwise.training.scores import Score
from leastwise.training.solution import Solution
from leastwise.training.training import Training

Solver = Callable[[Training, Progress], Solution]


@dataclass(frozen=True)
class Fold:
    training: Training
    held_out: Subset
    held_out_summary: Summary  # under the blueprint of `training`

    def thinned(self, most: int) -> Self:
        """With only a sample of the rows on each side, in memory. The summaries stay whole."""
        training = replace(self.training, rows=self.training.rows.thinned(most))
        return replace(self, training=training, held_out=self.held_out.thinned(most))

    def squared_errors(self, intercepts: Floats, weights: Floats) -> Floats:
        """The held-out SSE of linear fits, without reading a row. `weights` is (fits, terms)."""
        layout = self.training.blueprint.layout
        weights = with_absent_levels_averaged(layout, weights, self.training.term_means)
        slopes, effects = weights[:, : layout.width], weights[:, layout.width :]
        effects = effects if layout.absorbed else np.zeros((len(weights), 1))
        return self.held_out_summary.squared_errors(slopes, intercepts, effects)


def fit_folds(
    folds: list[Fold], solve: Solver, reads_rows: bool, progress: Progress
) -> list[Predictor]:
    shares = [0.0] * len(folds)

    def fit_fold(place: int) -> Predictor:
        def report(share: float) -> None:
            shares[place] = share
            progress(sum(shares) / len(shares))

        predictor = solve(folds[place].training, report).predictor
        report(1)
        return predictor

    run = in_parallel if worth_threads(folds, reads_rows) else map
    return list(run(fit_fold, range(len(folds))))


def worth_threads(folds: list[Fold], reads_rows: bool) -> bool:
    """A small fold's time is all spent in Python, where threads only hold each other up."""
    summaries = (fold.training.summary for fold in folds[:1])
    return any(own.means.size > 100 or (reads_rows and own.count > 500) for own in summaries)


def score_folds(folds: list[Fold], predictors: list[Predictor], loss: Loss) -> Score:
    pairs = zip(folds, predictors, strict=True)
    losses, weights = np.array([_held_out_loss(*pair, loss) for pair in pairs]).T
    return Score.of_each(losses[:, None], weights)[0]


def _held_out_loss(fold: Fold, predictor: Predictor, loss: Loss) -> Floats:
    """Σ weight × loss, and Σ weight."""
    function = predictor.function
    if isinstance(function, Linear) and loss == SquaredLoss():
        sse = fold.squared_errors(np.array([function.intercept]), function.weights[None])
        return np.append(sse, fold.held_out_summary.weight)
    work = partial(_sum_loss, predictor, loss)
    return fold.held_out.total(work, predictor.blueprint.layout.compact_rows, no_progress)


def _sum_loss(predictor: Predictor, loss: Loss, rows: Rows) -> Floats:
    predicted = predictor.respond(rows.numbers, rows.codes)
    if not predictor.blueprint.layout.log_target:  # which is judged by its logarithm
        predicted = predictor.link.to_target(predicted)
    return np.array([rows.weights @ loss.of(rows.response, predicted), rows.weights.sum()])
