"""Linear SVR by a primal-dual interior-point method, with one (p + 1)² system an iteration.

A row's loss is the largest of three pieces of its residual r: r − ε, −r − ε and 0. Write ξ for
that loss, sₖ = ξ − pieceₖ ≥ 0 for the slacks and λₖ ≥ 0, Σₖ λₖ = 1, for their multipliers. Then
β = C (λ₀ − λ₁), and the optimum has Xᵀβ = w, Σβ = 0 and every λₖsₖ = 0. Newton's method follows
λₖsₖ = μ down to zero. Eliminating ξ, s and λ leaves a weighted ridge regression for the step.

Mehrotra (1992), On the implementation of a primal-dual interior point method.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dpotrs

from leastwise.arrays import EPSILON, Floats, Progress
from leastwise.solvers.row_products import weighted_products
from leastwise.solvers.svr_problem import SvrProblem

MAX_ITERATIONS = 200
_SIGNS = np.array([[1.0], [-1.0], [0.0]])  # each piece's slope in r
_TO_BOUNDARY = 0.995
_PATIENCE = 3  # iterations with no better gap, once rounding governs it
_SMALLEST_GAP = 1e-14
_SMALLEST_MU = 1e-120  # any lower and λ / s could overflow


@dataclass(frozen=True)
class Point:
    """A primal (p,) and dual (n,) solution, and the relative gap between their objectives."""

    coefficients: Floats
    intercept: float
    beta: Floats
    gap: float
    iterations: int

    def predict(self, X: Floats) -> Floats:
        return X @ self.coefficients + self.intercept


def duality_gap(X: Floats, problem: SvrProblem, w: Floats, b: float, beta: Floats) -> float:
    """(primal − dual) / primal."""
    residuals, mismatch = problem.y - X @ w - b, beta @ X - w
    gap = problem.complementarity(residuals, beta) + mismatch @ mismatch / 2
    return float((abs(gap) + abs(beta.sum())) / (w @ w / 2 + problem.loss(residuals)))


def follow_central_path(
    X: Floats,
    problem: SvrProblem,
    target_gap: float,
    progress: Progress,
    max_iter: int = MAX_ITERATIONS,
) -> Point:
    """The best point found for X (n, p), on reaching `target_gap` or the limit of float64."""
    n, p = X.shape
    y, bounds = problem.y, problem.bounds
    if np.ptp(y) * (1 - _SMALLEST_GAP) <= 2 * problem.epsilon:  # a flat tube holds every row
        return Point(np.zeros(p), float(y.max() + y.min()) / 2, np.zeros(n), 0.0, 0)
    target_gap = max(target_gap, _SMALLEST_GAP)
    path = _Path(X, problem)
    best = Point(np.zeros(p), 0.0, np.zeros(n), 1.0, 0)
    iteration = stalled = 0
    share = 0.0

    def report(_: float) -> None:
        progress(share)

    while iteration < max_iter and best.gap > target_gap and path.mu() > _SMALLEST_MU:
        share = max(share, math.log(best.gap) / math.log(target_gap))
        path.advance(report)
        iteration += 1
        w, b, beta = path.solution[:-1], float(path.solution[-1]), path.beta()
        gap = duality_gap(X, problem, w, b, beta)
        if not math.isfinite(gap):
            break
        objective = w @ w / 2 + bounds @ path.slacks[2]
        at_the_end = path.mu() * bounds.sum() < 1e-10 * objective
        if gap < best.gap or not at_the_end:
            best, stalled = Point(w, b, beta, gap, iteration), 0
        elif (stalled := stalled + 1) == _PATIENCE:
            break
    return replace(best, iterations=iteration)


class _Path:
    """The iterate: `solution` is w then b, and `slacks` and `multipliers` are (3, n)."""

    def __init__(self, X: Floats, problem: SvrProblem) -> None:
        self.X, self.bounds = X, problem.bounds
        # A light row aims at a larger λs, or it would hug its bounds and block every step.
        self.leeway = np.maximum(problem.bounds.mean() / problem.bounds, 1)
        self.shares = problem.bounds / (3 * problem.bounds @ self.leeway)
        self.penalty = np.append(np.ones(X.shape[1]), 0)
        self.solution = np.zeros(X.shape[1] + 1)
        pieces = _SIGNS * problem.y - np.abs(_SIGNS) * problem.epsilon
        self.slacks: Floats = pieces.max(axis=0) + self.leeway - pieces
        self.multipliers: Floats = np.full_like(pieces, 1 / 3)

    def beta(self) -> Floats:
        beta: Floats = self.bounds * (self.multipliers[0] - self.multipliers[1])
        return beta

    def mu(self) -> float:
        return self._mean(self.slacks * self.multipliers)

    def advance(self, progress: Progress) -> None:
        """Predict with a step straight for the optimum, then correct for its curvature."""
        slacks, multipliers = self.slacks, self.multipliers
        direction, mu = self._newton_solver(progress), self.mu()
        _, d_slacks, d_multipliers = direction(-multipliers)
        length = self._longest_step(d_slacks, d_multipliers, 1)
        reached = self._mean((slacks + length * d_slacks) * (multipliers + length * d_multipliers))
        products = mu * (reached / mu) ** 3 * self.leeway - length * d_slacks * d_multipliers
        d_solution, d_slacks, d_multipliers = direction(products / slacks - multipliers)
        length = self._longest_step(d_slacks, d_multipliers, _TO_BOUNDARY)
        self.solution = self.solution + length * d_solution
        slacks += length * d_slacks
        multipliers += length * d_multipliers
        multipliers /= multipliers.sum(axis=0)

    def _newton_solver(
        self, progress: Progress
    ) -> Callable[[Floats], tuple[Floats, Floats, Floats]]:
        """Factorise once. The function returned solves Δλ + (λ / s) Δs = pull for a step."""
        ratios = self.multipliers / self.slacks
        above, below, inside = ratios
        total = above + below + inside
        tilt = (above - below) / total
        stiffness = (4 * above * below + (above + below) * inside) / total
        # How each slack follows the fit, as tilt − sign, written so that nothing cancels.
        follow = np.array([2 * below + inside, -2 * above - inside, below - above]) / total
        normal = weighted_products(self.X, self.bounds * stiffness, progress)
        factor = _cholesky(normal + np.diag(self.penalty))
        beta = self.beta()

        def direction(pull: Floats) -> tuple[Floats, Floats, Floats]:
            net = pull.sum(axis=0)
            aim = beta + self.bounds * (pull[0] - pull[1] - tilt * net)
            right = np.append(aim @ self.X, aim.sum()) - self.penalty * self.solution
            step = dpotrs(factor.T, right)[0]
            d_slacks = net / total + follow * (self.X @ step[:-1] + step[-1])
            return step, d_slacks, pull - ratios * d_slacks

        return direction

    def _longest_step(self, d_slacks: Floats, d_multipliers: Floats, reach: float) -> float:
        """At most 1, and at most `reach` of the way to where something turns negative."""
        fastest = -min((d_slacks / self.slacks).min(), (d_multipliers / self.multipliers).min())
        return reach / max(float(fastest), reach)

    def _mean(self, products: Floats) -> float:
        return float((products @ self.shares).sum())


def _cholesky(matrix: Floats) -> Floats:
    """The lower factor, with the diagonal raised just enough where collinear columns need it."""
    diagonal, jitter = matrix.diagonal().copy(), EPSILON
    while jitter < 1:
        try:
            return np.linalg.cholesky(matrix).astype(np.float64, copy=False)
        except np.linalg.LinAlgError:
            jitter *= 16
            np.fill_diagonal(matrix, diagonal * (1 + jitter))
    return np.diag(np.sqrt(diagonal))
