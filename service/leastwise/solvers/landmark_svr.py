"""Kernel SVR on any number of rows, with the function restricted to m landmark rows.

    min ½ aᵀ K₀ a + C Σ wᵢ max(0, |yᵢ − f(xᵢ)| − ε),   f(x) = Σ aₖ K(landmarkₖ, x) + b

K₀ is the kernel among the landmarks. A pass over the rows gives this objective and its gradient in
n × m kernel values, whereas its curvature would take n × m². With many rows the loss's corners
average out, and the objective is nearly a quadratic whose curvature a sample can tell. So a sample
gives the start and the curvature, and a few passes of L-BFGS give the rest.

Rudi, Carratino and Rosasco (2017), FALKON, which does this for squared error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
from scipy.optimize import minimize

from leastwise.arrays import Floats, Progress, compiled, no_progress, writable
from leastwise.solvers.kernels import (
    Expansion,
    Formula,
    Kernel,
    aligned_zeros,
    fill_matrix,
    padded,
    whole_lanes,
)
from leastwise.solvers.landmarks import choose_landmarks, solve_ridge
from leastwise.solvers.target_scale import standardized
from leastwise.solvers.wild_targets import clipped

SAMPLE_ROWS_A_LANDMARK = 20
_ROWS_AT_ONCE = 32  # whose kernel values stay in a core's cache
_FURTHEST_TARGET = 1e6  # in SDs. One beyond is moved there, so that it can't swamp the loss's sum.
_SAMPLE_STEPS, _MOST_PASSES = 12, 100


@dataclass(frozen=True)
class Tube:
    """A trial function, and all that a block of rows needs to judge it."""

    function: Expansion[Kernel]
    epsilon: float
    limits: tuple[float, float]

    def loss_and_slopes(self, X: Floats, y: Floats, weights: Floats) -> Floats:
        """(m + 2,): the rows' weighted loss, then its derivatives by b and by a."""
        function = self.function
        kernel = function.kernel.formula, function.tiles
        rows = padded(X), y.clip(*self.limits), writable(weights)
        coefficients = np.append(function.constant, function.coefficients)
        return _on_kernels(*kernel, *rows, coefficients, float(self.epsilon))


@dataclass(frozen=True)
class LandmarkSolution:
    function: Expansion[Kernel]
    converged: bool
    passes: int


def solve_landmark_svr(
    X: Floats,
    y: Floats,
    weights: Floats,
    total_weight: float,
    over_all_rows: Callable[[Tube], Floats],
    kernel: Kernel,
    *,
    n_landmarks: int,
    C: float,
    epsilon: float,
    tol: float,
    max_iter: int | None,
    progress: Progress,
) -> LandmarkSolution:
    """X (s, p), y and weights are a random sample. `over_all_rows` sums `Tube.loss_and_slopes`.

    It has converged once a pass gains less than `tol` / 10 of the objective.
    """
    y, shares = writable(clipped(y)), weights / weights.sum()
    _, centre, sd = standardized(y, weights)
    # The kernel is features · featuresᵀ, so for their weights rootᵀ a the penalty is half the sum
    # of squares. The unknowns w are b, and then those weights.
    chosen, features = choose_landmarks(kernel, X, n_landmarks)
    features = np.ascontiguousarray(features)
    root = np.tril(features[chosen])
    penalty = np.append(0, np.ones(len(chosen))) / (C * total_weight)
    reach = _FURTHEST_TARGET * sd
    progress(0.2)

    def function_at(w: Floats) -> Expansion[Kernel]:
        dual = scipy.linalg.solve_triangular(root, w[1:], trans="T", lower=True)
        return Expansion(kernel, X[chosen], dual, float(w[0]))

    def residuals_at(w: Floats) -> Floats:
        return np.asarray(y - features @ w[1:] - w[0])

    def on_sample(w: Floats) -> Floats:
        return _loss_and_slopes(features, y, shares, w, float(epsilon))

    def on_all_rows(w: Floats) -> Floats:
        tube = Tube(function_at(w), epsilon, (centre - reach, centre + reach))
        sums = over_all_rows(tube) / total_weight
        sums[2:] = scipy.linalg.solve_triangular(root, sums[2:], lower=True)
        return sums

    def ridge(stiffness: Floats) -> tuple[Floats, Floats]:
        """The fit under a loss with these second derivatives, and the factor of its curvature."""
        own, penalties = shares * stiffness, np.diag(penalty[1:])
        w, factor = solve_ridge(features.__getitem__, y - centre, own, penalties)
        w[0] += centre
        return w, factor

    # Start from ridge regression: squared error, divided by a guess at the residuals' size.
    w, factor = ridge(np.full(len(y), 3 / sd))
    residuals = residuals_at(w)
    if shares @ np.abs(residuals) > 1.3 * _spread(residuals):  # outliers have bent that fit
        factor *= np.sqrt(sd / (3 * _spread(residuals) + 1e-9 * sd))
        w = _minimise(on_sample, penalty, w, factor, 0, _SAMPLE_STEPS, no_progress)[0]
        residuals = residuals_at(w)
    factor = ridge(_stiffness(residuals, epsilon, sd))[1]
    objective = on_sample(w)[0] + penalty @ w**2 / 2
    progress(0.4)
    w, converged, passes = _minimise(
        on_all_rows,
        penalty,
        w,
        factor,
        tol / 10 * min(objective, 2 * _spread(residuals)),
        max_iter or _MOST_PASSES,
        lambda share: progress(0.4 + 0.6 * share),
    )
    return LandmarkSolution(function_at(w), converged, passes)


@compiled()
def _on_kernels(
    formula: Formula,
    tiles: Floats,
    points: Floats,
    y: Floats,
    weights: Floats,
    coefficients: Floats,
    epsilon: float,
) -> Floats:
    width = whole_lanes(len(coefficients) - 1)
    kernels = aligned_zeros(_ROWS_AT_ONCE * width).reshape(_ROWS_AT_ONCE, width)
    sums = np.zeros(1 + len(coefficients))
    for start in range(0, len(y), _ROWS_AT_ONCE):
        own = slice(start, start + _ROWS_AT_ONCE)
        fill_matrix(formula, points[own], tiles, kernels)
        sums += _loss_and_slopes(kernels, y[own], weights[own], coefficients, epsilon)
    return sums


@compiled(fastmath={"reassoc", "contract"})
def _loss_and_slopes(
    columns: Floats, y: Floats, weights: Floats, coefficients: Floats, epsilon: float
) -> Floats:
    """As `Tube.loss_and_slopes`. `columns` may have spare rows and columns."""
    sums = np.zeros(1 + len(coefficients))
    factors, slopes = coefficients[1:], sums[2:]
    for row in range(len(y)):
        fitted = 0.0
        for k in range(len(factors)):
            fitted += columns[row, k] * factors[k]
        residual = y[row] - coefficients[0] - fitted
        if not abs(residual) <= epsilon:
            pull = -weights[row] * np.sign(residual)
            sums[0] += weights[row] * (abs(residual) - epsilon)
            sums[1] += pull
            for k in range(len(slopes)):
                slopes[k] += pull * columns[row, k]
    return sums


def _spread(residuals: Floats) -> float:
    return float(np.median(np.abs(residuals))) * 1.2  # their mean size, if they are normal


def _stiffness(residuals: Floats, epsilon: float, sd: float) -> Floats:
    """The loss's second derivative at each residual, with its two corners smoothed out."""
    width = max(_spread(residuals) / 2, 1e-9 * sd)
    distances = (residuals - np.array([[-epsilon], [epsilon]])) / width
    return np.asarray(((1 + distances**2) ** -1.5).sum(axis=0) / (2 * width))


def _minimise(
    loss_and_slopes: Callable[[Floats], Floats],
    penalty: Floats,
    start: Floats,
    factor: Floats,
    least_gain: float,
    most_passes: int,
    progress: Progress,
) -> tuple[Floats, bool, int]:
    """L-BFGS, in coordinates in which the curvature factor · factorᵀ is the identity.

    Returns the best point, whether the gains fell below `least_gain`, and the passes made.
    """
    tried: list[tuple[float, Floats]] = []

    def evaluate(move: Floats) -> tuple[float, Floats]:
        w = start + scipy.linalg.solve_triangular(factor, move, trans="T", lower=True)
        sums = loss_and_slopes(w)
        tried.append((sums[0] + penalty @ w**2 / 2, w))
        progress(len(tried) / (len(tried) + 3))
        return tried[-1][0], scipy.linalg.solve_triangular(
            factor, sums[1:] + penalty * w, lower=True
        )

    first, slopes = evaluate(np.zeros(len(start)))
    # SciPy's first step has length 1, so the unit is made the length of Newton's step.
    unit, reached = float(np.linalg.norm(slopes)), [first]
    if not unit:
        return start, True, 1

    def in_units(move: Floats) -> tuple[float, Floats]:
        value, gradient = evaluate(move * unit) if move.any() else (first, slopes)
        return (value - first) / unit**2, gradient / unit

    def stop_if_settled(intermediate_result: Any) -> None:
        reached.append(first + intermediate_result.fun * unit**2)
        if reached[-2] - reached[-1] <= least_gain:
            raise StopIteration

    limits = {"maxfun": most_passes - 1, "ftol": 0, "gtol": 0, "maxcor": 30}
    origin = np.zeros(len(start))
    minimize(
        in_units, origin, jac=True, method="L-BFGS-B", callback=stop_if_settled, options=limits
    )
    return min(tried, key=lambda one: one[0])[1], len(tried) < most_passes, len(tried)
