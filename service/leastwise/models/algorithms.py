"""Joins each algorithm's options to its solver. To add one, register it at the end."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from leastwise.arrays import Floats, Indices, Progress
from leastwise.features.rows import Rows
from leastwise.fields import Params
from leastwise.models.model import SolverReport
from leastwise.models.options import FitOptions
from leastwise.models.predictor import KernelExpansion, Linear
from leastwise.models.training import Arrays, Training
from leastwise.solvers.descent import descend
from leastwise.solvers.huber import solve_huber
from leastwise.solvers.kernel_svr import solve_kernel_svr
from leastwise.solvers.kernels import Kernel
from leastwise.solvers.lasso import LassoPath, largest_correlation
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.linear_svr import solve_linear_svr
from leastwise.solvers.ridge import RidgePath
from leastwise.solvers.stochastic import descend_stochastically
from leastwise.solvers.summary import Summary
from leastwise.solvers.target_scale import tame_sd

_LOSSES_KEPT = 1000
_LASSO_TOL, _LASSO_MAX_ITER = 1e-11, 100_000


@dataclass(frozen=True)
class Solution:
    function: Linear | KernelExpansion
    report: SolverReport
    params: Params = field(default_factory=dict)  # the values that were derived
    # A kernel is costly to evaluate again, so its fitted values are kept, by each row's position.
    fitted: tuple[Indices, Floats] | None = None


def _given(value: float | str | None, default: float) -> float:
    return value if isinstance(value, int | float) else default


def linear_solution(training: Training, fits: LinearFits, **params: float) -> Solution:
    losses = fits.loss_history
    if losses is not None and len(losses) > _LOSSES_KEPT:
        losses = losses[np.linspace(0, len(losses) - 1, _LOSSES_KEPT).round().astype(int)]
    report = SolverReport(
        converged=fits.converged,
        iterations=fits.iterations,
        loss_history=None if losses is None else losses.tolist(),
    )
    return Solution(training.linear(fits), report, dict(params))


def _one_fit(slopes: Floats, intercept: float) -> LinearFits:
    return LinearFits(slopes[None], np.array([intercept]), np.zeros((1, 1)))


def _independent_problem(training: Training) -> Summary:
    problem = training.problem
    return problem.select(np.append(training.least_squares.kept, problem.width))


def _independent_arrays(training: Training) -> Arrays:
    arrays, kept = training.arrays(training.load_rows(None)), training.least_squares.kept
    is_whole = len(kept) == arrays.X.shape[1]
    return arrays if is_whole else arrays._replace(X=arrays.X.take(kept, axis=1))


def _widened(training: Training, slopes: Floats) -> Floats:
    """Slopes of the independent columns, with a zero for each of the others."""
    widened = np.zeros(training.problem.width)
    widened[training.least_squares.kept] = slopes
    return widened


def penalty_path(training: Training, options: FitOptions) -> RidgePath | LassoPath:
    if options.algorithm == "ridge":
        return RidgePath(training.problem)
    positive = np.zeros(training.problem.width, np.bool_)
    if options.positive:
        terms = training.blueprint.layout.terms
        positive[:] = [not terms[place].levels for place in training.basis.columns]
    max_iter = options.max_iter or _LASSO_MAX_ITER
    return LassoPath(training.problem, options.lasso_share, positive, max_iter)


def _ols(training: Training, options: FitOptions, _: Progress) -> Solution:
    if options.positive:
        return linear_solution(training, penalty_path(training, options).solve(np.zeros(1), 0))
    return linear_solution(training, training.least_squares.fits())


def _ridge(training: Training, options: FitOptions, _: Progress) -> Solution:
    return linear_solution(training, RidgePath(training.problem).solve(np.array([options.alpha])))


def _lasso(training: Training, options: FitOptions, _: Progress) -> Solution:
    alpha, tol = _given(options.alpha, 0), _given(options.tol, _LASSO_TOL)
    alphas = np.array([alpha])
    if training.problem.factored and alpha > 0:  # warm starts keep the working set small
        approach = largest_correlation(training.problem) * 0.7 ** np.arange(1, 30)
        alphas = np.append(approach[approach > alpha], alpha)
    fits = penalty_path(training, options).solve(alphas, tol).row(len(alphas) - 1)
    solution = linear_solution(
        training, fits, tol=tol, max_iter=options.max_iter or _LASSO_MAX_ITER
    )
    if options.lasso_share == 1 and options.fit_intercept and options.pca is None:
        assert isinstance(solution.function, Linear)
        return replace(solution, function=_with_a_level_at_zero(training, solution.function))
    return solution


def _with_a_level_at_zero(training: Training, function: Linear) -> Linear:
    """Shifting all of a category's effects against the intercept changes no prediction.

    With an even number of levels, a range of shifts has the same penalty too. This picks its end.
    """
    layout, summary = training.blueprint.layout, training.summary
    weights, intercept = function.weights.copy(), function.intercept
    shares = np.append(summary.mean[:-1], summary.weights)
    for start, end in [*pairwise(layout.offsets), (layout.width, layout.n_terms)]:
        if len(present := start + np.flatnonzero(shares[start:end])):
            lower_median = np.sort(weights[present])[(len(present) - 1) // 2]
            weights[start:end] -= lower_median
            intercept += lower_median
    return Linear(intercept=intercept, weights=weights)


def _gradient_descent(training: Training, options: FitOptions, progress: Progress) -> Solution:
    if options.method != "batch":
        return _stochastic_descent(training, options, progress)
    width = training.problem.width
    decay, tol = _given(options.decay, 0.0), _given(options.tol, 1e-6)
    max_iter = options.max_iter or int(np.clip(2e10 / (width + 1) ** 2, 10_000, 1_000_000))
    fits, rate = descend(
        _independent_problem(training), options.learning_rate, decay, max_iter, tol
    )
    fits = replace(fits, slopes=_widened(training, fits.slopes[0])[None])
    return linear_solution(
        training, fits, learning_rate=rate, decay=decay, max_iter=max_iter, tol=tol
    )


def _stochastic_descent(training: Training, options: FitOptions, progress: Progress) -> Solution:
    X, y, weights, _ = _independent_arrays(training)
    batch_size = options.batch_size or (32 if options.method == "minibatch" else 1)
    found = descend_stochastically(
        X,
        y,
        None if options.weights is None else weights,
        fit_intercept=options.fit_intercept,
        batch_size=batch_size,
        learning_rate=options.learning_rate,
        decay=options.decay,
        max_iter=options.max_iter,
        tol=options.tol,
        seed=options.seed,
        progress=progress,
    )
    fits = replace(
        _one_fit(_widened(training, found.coefficients), found.intercept),
        converged=found.converged,
        iterations=found.iterations,
        loss_history=np.array(found.loss_history),
    )
    params = {name: getattr(found, name) for name in ("learning_rate", "decay", "max_iter", "tol")}
    return linear_solution(training, fits, batch_size=batch_size, **params)


def _huber(training: Training, options: FitOptions, progress: Progress) -> Solution:
    max_iter, tol = options.max_iter or 200, _given(options.tol, 1e-7)
    X, y, weights, groups = _independent_arrays(training)
    fits, scale = solve_huber(
        X,
        y,
        weights,
        groups,
        _independent_problem(training),
        fit_intercept=options.fit_intercept,
        threshold=options.threshold,
        max_iter=max_iter,
        tol=tol,
        progress=progress,
    )
    fits = replace(fits, slopes=_widened(training, fits.slopes[0])[None])
    return linear_solution(training, fits, scale=scale, max_iter=max_iter, tol=tol)


def svr_settings(training: Training, options: FitOptions, rows: Rows) -> dict[str, float]:
    """As given, or else derived so that the target's units don't matter."""
    summary, sd, tol = training.summary, training.response_sd or 1.0, 1e-3
    tame, residual_sd = tame_sd(rows.response, rows.weights), training.response_sd
    if (tame or not isinstance(options.epsilon, float)) and summary.count > summary.width + 1:
        plain = training.plain.least_squares
        unbiased = summary.count / (summary.count - plain.rank - 1)
        residual_sd = float(np.sqrt(plain.sse / summary.weight * unbiased))
    # Wild values that the features don't explain are likely typos, and would set all three.
    if tame and tame < sd / 2 and residual_sd > 0.9 * sd:
        sd, residual_sd, tol = tame, tame, tol * tame / sd
    # Weights count rows, unless their scale is one that no counts would have, such as 1 / dollars².
    mean_weight = summary.weight / summary.count
    return {
        "C": _given(options.C, sd * (min(max(mean_weight, 1), 10) / mean_weight)),
        "epsilon": _given(options.epsilon, residual_sd / 10),
        "gamma": _given(options.gamma, 1 / max(len(training.basis.shift), 1)),
        "tol": _given(options.tol, tol),
    }


def _svr(training: Training, options: FitOptions, progress: Progress) -> Solution:
    rows = training.load_rows(options.max_rows)
    X, y, all_weights, _ = training.arrays(rows)
    weights = None if options.weights is None else all_weights
    settings, positions = svr_settings(training, options, rows), rows.position
    del rows  # a copy of the table, which the solve has no use for
    shared = {name: settings[name] for name in ("C", "epsilon", "tol")}
    function: Linear | KernelExpansion
    fitted = None
    if options.kernel == "linear":
        line = solve_linear_svr(
            X, y, weights, **shared, max_iter=options.max_iter, progress=progress
        )
        function = training.linear(_one_fit(line.coefficients, line.intercept))
        outcome = line.converged, line.iterations, line.n_support, line.duality_gap
    else:
        kernel = Kernel(options.kernel, settings["gamma"], options.kernel_degree, options.coef0)
        found = solve_kernel_svr(
            X, y, weights, kernel, **shared, max_iter=options.max_iter, progress=progress
        )
        function = KernelExpansion(
            intercept=found.intercept,
            kernel=kernel,
            basis=training.basis,
            vectors=X[found.support],
            dual=found.dual,
        )
        fitted = positions, found.fitted
        outcome = found.converged, found.iterations, len(found.support), found.duality_gap
    converged, iterations, n_support, gap = outcome
    report = SolverReport(
        converged=converged, iterations=iterations, n_support=n_support, duality_gap=gap
    )
    return Solution(function, report, {**settings}, fitted)


SOLVERS: dict[str, Callable[[Training, FitOptions, Progress], Solution]] = {
    "ols": _ols,
    "gd": _gradient_descent,
    "ridge": _ridge,
    "lasso": _lasso,
    "elastic_net": _lasso,
    "huber": _huber,
    "svr": _svr,
}


def solve(training: Training, options: FitOptions, progress: Progress) -> Solution:
    return SOLVERS[options.algorithm](training, options, progress)
