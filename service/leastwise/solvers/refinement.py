"""Iterative refinement of a least-squares solution (Björck's corrected seminormal equations).

Residuals and Xᵀr are formed in doubled precision, so the solution converges to the exact one for
the given float64 input, however large the residuals are. It is kept in doubled precision too,
because the change back to raw polynomial terms cancels many digits.
"""

from collections.abc import Callable

import numpy as np

from leastwise.arrays import EPSILON, Codes, Floats, Indices, compiled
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
    X: Floats,
    X_low: Floats,
    places: Indices,
    ones: Codes,
    y: Floats,
    weights: Floats,
    solution: Doubled,
) -> Doubled:
    """Σ weight × residual × the column of each entry of `solution`.

    The columns at `places` are X + X_low. All the others are 0, except that each row has a 1 at
    the places in its row of `ones`: those of its levels and its strata.
    """
    return Doubled.of(*_gradient(X, X_low, places, ones, y, weights, solution.high, solution.low))


@compiled()
def _gradient(
    X: Floats,
    X_low: Floats,
    places: Indices,
    ones: Codes,
    y: Floats,
    weights: Floats,
    high: Floats,
    low: Floats,
) -> tuple[Floats, Floats]:
    width, slopes, slopes_low = len(places), high[places], low[places]
    total, total_low = np.zeros(len(high)), np.zeros(len(high))
    sums, sums_low = np.zeros(width), np.zeros(width)
    for i in range(len(y)):
        residual, residual_low = y[i], 0.0
        for place in ones[i]:
            residual, error = two_sum(residual, -high[place])
            residual_low += error - low[place]
        for j in range(width):
            product, product_low = two_product(X[i, j], X_low[i, j], slopes[j], slopes_low[j])
            residual, error = two_sum(residual, -product)
            residual_low += error - product_low
        residual, residual_low = two_sum(residual, residual_low)
        residual, residual_low = two_product(residual, residual_low, weights[i], 0.0)
        for j in range(width):
            product, product_low = two_product(X[i, j], X_low[i, j], residual, residual_low)
            sums[j], error = two_sum(sums[j], product)
            sums_low[j] += error + product_low
        for place in ones[i]:
            total[place], error = two_sum(total[place], residual)
            total_low[place] += error + residual_low
    for j, place in enumerate(places):
        total[place], total_low[place] = sums[j], sums_low[j]
    return total, total_low
