"""Iterative refinement of a least-squares solution (Björck's corrected seminormal equations).

Residuals and Xᵀr are formed in doubled precision, so the solution converges to the exact one for
the given float64 input, however large the residuals are. It is kept in doubled precision too,
because the change back to raw polynomial terms cancels many digits.
"""

from collections.abc import Callable

import numpy as np

from leastwise.arrays import EPSILON, Codes, Floats, compiled
from leastwise.solvers.doubled import Doubled, two_product, two_sum

_MAX_STEPS = 5
_NEGLIGIBLE = 1e-24


def refine(
    start: Floats,
    inverse: Floats,
    effects_of: Callable[[Floats], Floats],
    stratum_means: Floats,
    condition: float,
    gradient: Callable[[Doubled], Doubled],
) -> Doubled:
    """Improve `start`: slopes, then an intercept for each stratum.

    `inverse` is R⁻¹ for X about `stratum_means`. `effects_of` fits the strata alone, given
    Σ weight × residual in each.
    `gradient` sums `precise_gradient` over all the rows.
    """
    solution = Doubled(start, np.zeros_like(start))
    for _ in range(_MAX_STEPS):
        by_column, by_stratum = np.split(gradient(solution).high, [len(inverse)])
        slopes = inverse @ ((by_column - by_stratum @ stratum_means) @ inverse)
        step = np.append(slopes, effects_of(by_stratum) - stratum_means @ slopes)
        solution += Doubled(step, np.zeros_like(step))
        error_left = np.abs(step).max() * condition**2 * EPSILON
        if error_left <= _NEGLIGIBLE * np.abs(solution.high).max():
            break
    return solution


def precise_gradient(
    X: Floats, X_low: Floats, y: Floats, weights: Floats, strata: Codes, solution: Doubled
) -> Doubled:
    """Σ weight × residual × each column of X + X_low, then Σ weight × residual in each stratum."""
    return Doubled.of(*_gradient(X, X_low, y, weights, strata, solution.high, solution.low))


@compiled()
def _gradient(
    X: Floats, X_low: Floats, y: Floats, weights: Floats, strata: Codes, high: Floats, low: Floats
) -> tuple[Floats, Floats]:
    width = X.shape[1]
    total, total_low = np.zeros(len(high)), np.zeros(len(high))
    for i in range(len(y)):
        residual, residual_low = y[i], 0.0
        for stratum in strata[i]:
            residual, error = two_sum(residual, -high[width + stratum])
            residual_low += error - low[width + stratum]
        for j in range(width):
            product, product_low = two_product(X[i, j], X_low[i, j], high[j], low[j])
            residual, error = two_sum(residual, -product)
            residual_low += error - product_low
        residual, residual_low = two_sum(residual, residual_low)
        residual, residual_low = two_product(residual, residual_low, weights[i], 0.0)
        for j in range(width):
            product, product_low = two_product(X[i, j], X_low[i, j], residual, residual_low)
            total[j], error = two_sum(total[j], product)
            total_low[j] += error + product_low
        for stratum in strata[i]:
            total[width + stratum], error = two_sum(total[width + stratum], residual)
            total_low[width + stratum] += error + residual_low
    return total, total_low
