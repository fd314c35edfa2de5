"""Chooses a penalty: every fold runs down the same grid, scored from its summary alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from leastwise.arrays import Floats, Progress
from leastwise.cores import in_parallel
from leastwise.solvers.linear import LinearFits
from leastwise.training.folds import Fold, worth_threads
from leastwise.training.scores import Score, best_of, simplest_of
from leastwise.training.training import Training

_STAGE = 5  # alphas between looks at the curve. A winner among the last few extends the grid.
# Up to this many terms, a fit is cheap: the whole usual grid is solved, and almost exactly. With
# more, the search stops as soon as it can, and solves only to a share of the best error so far.
_CHEAP_TERMS, _CHEAP_TOL, _SHARE_OF_ERROR = 300, 1e-9, 2e-3


class PenaltyPath(Protocol):
    def solve(self, alphas: Floats, tol: float) -> LinearFits:
        """A fit for each alpha. They fall, and go on from where the last call ended."""


class AlphaGrid(NamedTuple):
    top: float  # leaves next to no model
    decades: float  # that are usually tried. The search goes on while the error still falls.
    per_decade: int


@dataclass(frozen=True)
class AlphaSearch:
    alphas: Floats
    scores: list[Score]
    chosen: int
    path: Floats  # (alphas, terms): the weights that all the training rows give
    fold_fits: list[LinearFits]  # at the chosen alpha, in each fold's coordinates


def search_alpha(
    training: Training,
    folds: list[Fold],
    path_of: Callable[[Training], PenaltyPath],
    grid_of: Callable[[Training, bool], AlphaGrid],
    *,
    prefers_simple: bool,
    keeps_signs: bool,
    progress: Progress,
) -> AlphaSearch:
    is_cheap = training.blueprint.layout.n_terms <= _CHEAP_TERMS
    learners = [*(fold.training for fold in folds), training]
    run = in_parallel if worth_threads(folds, reads_rows=False) else map
    paths = list(run(path_of, learners))
    top, decades, per_decade = grid_of(training, is_cheap)
    usual = min(int(decades * per_decade), 1000)
    grid = top * 10 ** -(np.arange(usual + 8 * per_decade) / per_decade)
    weights = np.array([fold.held_out_summary.weight for fold in folds])
    variance = training.problem.squares[-1] / training.problem.weight

    def advance(alphas: Floats, tol: float, place: int) -> tuple[LinearFits, Floats | None]:
        fits = paths[place].solve(alphas, tol)
        if place == len(folds):
            return fits, None
        return fits, folds[place].squared_errors(*learners[place].on_terms(fits))

    stages: list[tuple[LinearFits, ...]] = []
    scores: list[Score] = []
    while len(scores) < len(grid):
        alphas = grid[len(scores) :][: usual if is_cheap and not scores else _STAGE]
        unexplained = min([variance, *(score.mean for score in scores)]) / (variance or 1)
        tol = unexplained * (_CHEAP_TOL if is_cheap else _SHARE_OF_ERROR)
        fits, squared = zip(*run(partial(advance, alphas, tol), range(len(paths))), strict=True)
        stages.append(fits)
        scores += Score.of_each(np.array(squared[:-1]), weights)
        progress(min(len(scores) / usual, 1))
        if _is_settled(scores, usual, variance) and (
            keeps_signs or not _leaves_signal(training, fits[-1], scores[best_of(scores)].mean)
        ):
            break
    chosen = simplest_of(scores, training.rounding_error**2) if prefers_simple else best_of(scores)
    *by_learner, path = (LinearFits.joined(fits) for fits in zip(*stages, strict=True))
    fold_fits = [fits.row(chosen) for fits in by_learner]
    return AlphaSearch(grid[: len(scores)], scores, chosen, training.on_terms(path)[1], fold_fits)


def _is_settled(scores: list[Score], usual: int, variance: float) -> bool:
    """Whether the error has clearly turned upwards, or has stopped falling past the usual grid."""
    best = best_of(scores)
    lowest, last = scores[best], scores[-1]
    if best < len(scores) - _STAGE:
        # Near the empty model, ask for a clearer rise: correlated terms may only help together.
        margin = lowest.std_error if best < _STAGE else min(lowest.std_error, lowest.mean / 30)
        return len(scores) >= usual or last.mean > lowest.mean + margin
    gain = scores[-2 * _STAGE :][0].mean - lowest.mean
    return len(scores) >= usual and gain <= 1e-5 * lowest.mean + 1e-14 * variance


def _leaves_signal(training: Training, fits: LinearFits, best_mse: float) -> bool:
    """Whether smaller alphas can still explain more of the training rows than noise would.

    The curve may be flat or rise for decades, and then fall: say, for y = 3(b − a) with b near a.
    """
    problem, last = training.problem, fits.row(len(fits.slopes) - 1)
    n_terms = problem.width + problem.n_intercepts
    left = problem.squared_errors(last.slopes, last.intercepts, last.effects)[0]
    by_chance = problem.weight * best_mse * min(0.01 + n_terms / problem.count, 0.5)
    excess = left - by_chance - 1e-14 * problem.squares[-1]
    return bool(excess > 0 and (n_terms >= problem.count or excess > training.least_squares.sse))
