"""Chooses a penalty: every fold runs down the same grid, scored from its summary alone."""

from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Progress
from leastwise.cores import in_parallel
from leastwise.models.algorithms import penalty_path
from leastwise.models.options import FitOptions
from leastwise.models.training import Fold, Training
from leastwise.models.validation import Score, best_of, simplest_of, worth_threads
from leastwise.solvers.lasso import largest_correlation
from leastwise.solvers.linear import LinearFits

_TOL = 1e-7  # for the search alone: the chosen alpha is then solved in full
_STAGE = 10  # alphas between looks at the curve
_EDGE = 5  # a winner this near the end of the grid extends it
_CHEAP_TERMS = 300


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
    grid, usual = _grid(training, options)
    tol = max(options.tol or 0, _TOL)
    learners = [*(fold.training for fold in folds), training]
    run = in_parallel if worth_threads(folds, options) else map
    paths = list(run(lambda learner: penalty_path(learner, options, tol), learners))
    weights = np.array([fold.held_out.weight for fold in folds])
    is_cheap = training.blueprint.layout.n_terms <= _CHEAP_TERMS
    stages: list[list[LinearFits]] = []
    scores: list[Score] = []
    while len(scores) < len(grid):
        alphas = grid[len(scores) :][: usual if is_cheap and not scores else _STAGE]
        stages.append(list(run(lambda path: path.solve(alphas), paths)))  # noqa: B023
        by_fold = zip(folds, stages[-1], strict=False)
        squared = [fold.squared_errors(fold.training.on_design(fits)) for fold, fits in by_fold]
        scores += Score.of_each(np.array(squared), weights)
        progress(min(len(scores) / usual, 1))
        if _is_settled(scores, usual, training.response_sd):
            break
    one_se = options.alpha_rule == "1se"
    chosen = simplest_of(scores, training.response_sd) if one_se else best_of(scores)
    *by_learner, path = (LinearFits.joined(fits) for fits in zip(*stages, strict=True))
    fold_fits = [fits.row(chosen) for fits in by_learner]
    return AlphaSearch(grid[: len(scores)], scores, chosen, training.on_design(path), fold_fits)


def _grid(training: Training, options: FitOptions) -> tuple[Floats, int]:
    """Falling alphas from one that leaves next to no model, and how many are usually tried."""
    problem = training.problem
    if options.algorithm == "ridge":
        squares = np.append(problem.squares[:-1], problem.weights if problem.grouped else [])
        squares = squares[squares > 0] if squares.any() else np.ones(1)
        top, per_decade = 1e3 * squares.sum(), 8
        decades = np.log10(top / squares.min()) + 4
    else:
        top = largest_correlation(problem) / max(options.lasso_share, 1e-3) or 1.0
        per_decade, decades = 25, 4
        if not options.standardize and problem.width:
            decades += np.log10(problem.squares[:-1].max() / problem.squares[:-1].min()) / 2
    usual = min(int(decades * per_decade), 1000)
    return top * 10 ** -(np.arange(usual + 8 * per_decade) / per_decade), usual


def _is_settled(scores: list[Score], usual: int, response_sd: float) -> bool:
    best = best_of(scores)
    lowest, last = scores[best], scores[-1]
    if best < len(scores) - _EDGE:
        clearly_rising = last.mse > lowest.mse + lowest.std_error and best < len(scores) - _STAGE
        return len(scores) >= usual or clearly_rising
    gain = scores[-_STAGE].mse - lowest.mse
    return len(scores) >= usual and gain <= 1e-5 * lowest.mse + 1e-14 * response_sd**2
