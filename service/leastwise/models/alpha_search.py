"""Chooses a penalty: every fold runs down the same grid, scored from its summary alone."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from leastwise.arrays import Floats, Progress
from leastwise.cores import in_parallel
from leastwise.models.algorithms import penalty_path
from leastwise.models.options import FitOptions
from leastwise.models.training import Fold, Training
from leastwise.models.validation import Score, best_of, simplest_of, worth_threads
from leastwise.solvers.lasso import largest_correlation
from leastwise.solvers.linear import LinearFits

_STAGE = 5  # alphas between looks at the curve. A winner among the last few extends the grid.
# Up to this many terms, the usual grid is solved at once, and tightly. With more, the search
# stops as soon as it can, and its duality gaps are only small against the best error so far.
_CHEAP_TERMS, _CHEAP_TOL, _SHARE_OF_ERROR = 300, 1e-9, 2e-3


@dataclass(frozen=True)
class AlphaSearch:
    alphas: Floats
    scores: list[Score]
    chosen: int
    path: LinearFits  # on the design of all the training rows
    fold_fits: list[LinearFits]  # at the chosen alpha, in each fold's coordinates


def search_alpha(
    training: Training, folds: list[Fold], options: FitOptions, progress: Progress
) -> AlphaSearch:
    is_cheap = training.blueprint.layout.n_terms <= _CHEAP_TERMS
    learners = [*(fold.training for fold in folds), training]
    run = in_parallel if worth_threads(folds, options) else map
    paths = list(run(lambda learner: penalty_path(learner, options), learners))
    grid, usual = _grid(training, options, is_cheap)
    weights = np.array([fold.held_out.weight for fold in folds])
    variance = training.problem.squares[-1] / training.problem.weight

    def advance(alphas: Floats, tol: float, place: int) -> tuple[LinearFits, Floats | None]:
        fits = paths[place].solve(alphas, max(tol, options.tol or 0))
        if place == len(folds):
            return fits, None
        return fits, folds[place].squared_errors(learners[place].on_design(fits))

    stages: list[tuple[LinearFits, ...]] = []
    scores: list[Score] = []
    while len(scores) < len(grid):
        alphas = grid[len(scores) :][: usual if is_cheap and not scores else _STAGE]
        unexplained = min([variance, *(score.mse for score in scores)]) / (variance or 1)
        tol = unexplained * (_CHEAP_TOL if is_cheap else _SHARE_OF_ERROR)
        fits, squared = zip(*run(partial(advance, alphas, tol), range(len(paths))), strict=True)
        stages.append(fits)
        scores += Score.of_each(np.array(squared[:-1]), weights)
        progress(min(len(scores) / usual, 1))
        if _is_settled(scores, usual, variance) and (
            options.positive or not _leaves_signal(training, fits[-1], scores[best_of(scores)].mse)
        ):
            break
    one_se = options.alpha_rule == "1se"
    chosen = simplest_of(scores, training.response_sd) if one_se else best_of(scores)
    *by_learner, path = (LinearFits.joined(fits) for fits in zip(*stages, strict=True))
    fold_fits = [fits.row(chosen) for fits in by_learner]
    return AlphaSearch(grid[: len(scores)], scores, chosen, training.on_design(path), fold_fits)


def _grid(training: Training, options: FitOptions, is_cheap: bool) -> tuple[Floats, int]:
    """Falling alphas from one that leaves next to no model, and how many are usually tried."""
    problem = training.problem
    if options.algorithm == "ridge":
        squares = np.append(problem.squares[:-1], problem.weights if problem.grouped else [])
        squares = squares[squares > 0] if squares.any() else np.ones(1)
        top, per_decade = (1e3 * squares.sum(), 8) if is_cheap else (10 * squares.sum(), 4)
        decades = np.log10(top / squares.min()) + 4
    else:
        top = largest_correlation(problem) / max(options.lasso_share, 1e-3) or 1.0
        per_decade, decades = 25 if is_cheap else 20, 4
        if not options.standardize and problem.width:
            decades += np.log10(problem.squares[:-1].max() / problem.squares[:-1].min()) / 2
    usual = min(int(decades * per_decade), 1000)
    return top * 10 ** -(np.arange(usual + 8 * per_decade) / per_decade), usual


def _is_settled(scores: list[Score], usual: int, variance: float) -> bool:
    best = best_of(scores)
    lowest, last = scores[best], scores[-1]
    if best < len(scores) - _STAGE:
        # A rise from the empty model says less: correlated terms may only help together.
        margin = lowest.std_error if best < _STAGE else min(lowest.std_error, lowest.mse / 30)
        return len(scores) >= usual or last.mse > lowest.mse + margin
    gain = scores[-2 * _STAGE :][0].mse - lowest.mse
    return len(scores) >= usual and gain <= 1e-5 * lowest.mse + 1e-14 * variance


def _leaves_signal(training: Training, fits: LinearFits, best_mse: float) -> bool:
    """Whether smaller alphas can still explain more of the training rows than noise would.

    The curve may be flat or rise for decades, and then fall: say, for y = 3(b − a) with b near a.
    """
    problem, last = training.problem, fits.row(len(fits.slopes) - 1)
    n_terms = problem.width + len(problem.weights)
    left = problem.squared_errors(last.slopes, last.intercepts[:, None] + last.effects)[0]
    by_chance = problem.weight * best_mse * min(0.01 + n_terms / problem.count, 0.5)
    excess = left - by_chance - 1e-14 * problem.squares[-1]
    return bool(excess > 0 and (n_terms >= problem.count or excess > training.least_squares.sse))
