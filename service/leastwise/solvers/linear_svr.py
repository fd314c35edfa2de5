"""ε-insensitive support vector regression with a linear model and a free intercept.

Only rows near the edges of the tube shape the fit. On a long table a sample shows roughly where
the edges lie, and the rows well above, well below and well inside are each pooled into one heavy
row at their mean. If every pooled row ends on the side it was given, the small problem's optimum
is exactly the whole one's. Those that do not are released, and it is solved again.

Portnoy and Koenker (1997), The Gaussian hare and the Laplacian tortoise.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from leastwise.arrays import EPSILON, Floats, Progress
from leastwise.errors import Invalid
from leastwise.solvers.interior_point import MAX_ITERATIONS, Point, duality_gap, follow_central_path
from leastwise.solvers.svr_problem import SvrProblem, scaled_problem

_POOLING_ROUNDS = 5
_MAX_ITER = (_POOLING_ROUNDS + 2) * MAX_ITERATIONS
_FEWEST_TO_POOL = 4000
_SAMPLE_GAP = 1e-4
_EDGE = 1e-6  # in sd(y): a row this near the edge of the tube is on it
_ROUNDING_GAP = 1e-8  # always counts as converged, whatever `tol`
_LARGEST_VALUE = 1e50


@dataclass(frozen=True)
class LinearSolution:
    coefficients: Floats
    intercept: float
    n_support: int
    converged: bool
    iterations: int
    duality_gap: float


def solve_linear_svr(
    X: Floats,
    y: Floats,
    weights: Floats | None,
    *,
    C: float,
    epsilon: float,
    tol: float = 1e-3,
    max_iter: int | None,
    progress: Progress,
) -> LinearSolution:
    """Fit X (n, p) to y (n,), in at most `max_iter` Newton steps.

    An error of `tol` sd(y) in the fit is a relative gap of about tol², and that counts as
    converged. The last digits cost only a step or two, so the solver aims for tol³.
    """
    problem, centre, scale = scaled_problem(y, weights, C, epsilon)
    means = np.ones(len(X)) @ X / len(X)
    design = X - means
    if not max(design.max(initial=0), -design.min(initial=0)) < _LARGEST_VALUE:
        raise Invalid("The columns are too large for a linear SVR. Set standardize=true.")
    basis = None
    if X.shape[1] > len(X):  # w lies in the span of the rows
        basis, triangle = np.linalg.qr(design.T)
        design = np.ascontiguousarray(triangle.T)
    point = _solve(design, problem, min(tol, 0.5) ** 3, max_iter or _MAX_ITER, progress)

    w = point.coefficients if basis is None else basis @ point.coefficients
    residuals = problem.y - point.predict(design)
    on_or_outside = np.abs(residuals) > problem.epsilon - _EDGE
    # An exact fit has next to no objective, and the rounding of its residuals fills the gap.
    gap = point.gap * (w @ w / 2 + problem.loss(residuals))
    only_rounding = bool(gap <= 64 * EPSILON * problem.bounds.sum())
    return LinearSolution(
        coefficients=w * scale,
        intercept=centre + (point.intercept - float(means @ w)) * scale,
        n_support=int(np.count_nonzero(on_or_outside & (point.beta != 0))),
        converged=point.gap <= max(tol**2, _ROUNDING_GAP) or only_rounding,
        iterations=point.iterations,
        duality_gap=point.gap,
    )


def _solve(
    X: Floats, problem: SvrProblem, target_gap: float, max_iter: int, progress: Progress
) -> Point:
    n, p = X.shape
    share, iterations = 0.0, 0

    def follow(rows: Floats, part: SvrProblem, gap: float, of_the_rest: float) -> Point:
        nonlocal share, iterations
        start, span = share, (1 - share) * of_the_rest
        steps = min(MAX_ITERATIONS, max_iter - iterations)
        point = follow_central_path(rows, part, gap, lambda s: progress(start + s * span), steps)
        share, iterations = start + span, iterations + point.iterations
        return replace(point, iterations=iterations)

    size = int((p + 1) ** 0.5 * n ** (2 / 3))
    if n < max(4 * size, _FEWEST_TO_POOL) or max_iter <= MAX_ITERATIONS:
        return follow(X, problem, target_gap, 1)

    point = follow(*_sampled(X, problem, size), _SAMPLE_GAP, 0.3)
    residuals = problem.y - point.predict(X)
    distances = np.abs(np.abs(residuals) - problem.epsilon)
    sides = problem.sides(residuals, margin=np.partition(distances, 2 * size)[2 * size])
    for _ in range(_POOLING_ROUNDS):
        near = np.isnan(sides)
        point = follow(*_pooled(X, problem, sides), target_gap, 0.6)
        strayed = ~near & (problem.sides(problem.y - point.predict(X), margin=_EDGE) != sides)
        if not strayed.any() or iterations == max_iter:
            beta = sides * problem.bounds
            beta[near] = point.beta[: near.sum()]
            gap = duality_gap(X, problem, point.coefficients, point.intercept, beta)
            return replace(point, beta=beta, gap=gap)
        sides[strayed] = np.nan
    return follow(X, problem, target_gap, 1)


def _sampled(X: Floats, problem: SvrProblem, size: int) -> tuple[Floats, SvrProblem]:
    """About `size` rows that stand for all, drawn in proportion to their weights."""
    total = problem.bounds.sum()
    draws = (np.arange(size) + np.random.default_rng(0).random(size)) * (total / size)
    drawn = np.searchsorted(np.cumsum(problem.bounds)[:-1], draws)
    rows, counts = np.unique(drawn, return_counts=True)
    return X[rows], SvrProblem(problem.y[rows], counts * (total / size), problem.epsilon)


def _pooled(X: Floats, problem: SvrProblem, sides: Floats) -> tuple[Floats, SvrProblem]:
    """The rows that have no side, then one row for each side."""
    near = np.isnan(sides)
    pools = np.where(near, 3, sides + 1).astype(np.int32)
    members = sparse.csc_array((problem.bounds, pools, np.arange(len(X) + 1)), (4, len(X)))
    totals = members @ np.ones(len(X))
    used = np.flatnonzero(totals[:3])
    rows = np.vstack([X[near], (members @ X)[used] / totals[used, None]])
    y = np.append(problem.y[near], (members @ problem.y)[used] / totals[used])
    return rows, SvrProblem(y, np.append(problem.bounds[near], totals[used]), problem.epsilon)
