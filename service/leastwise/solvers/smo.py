"""Sequential minimal optimisation of the SVR dual, on one working set.

With residuals r = y − Kβ, raising βᵢ gains rᵢ ∓ ε a unit (its `rise`) and lowering βⱼ loses
rⱼ ∓ ε (its `fall`). β is optimal when no rise exceeds any fall; the largest excess is the
violation. Each step takes the highest rise, and the partner that gains most to second order.

Fan, Chen and Lin (2005), Working set selection using second order information for training SVM.
"""

from typing import NamedTuple

import numpy as np

from leastwise.arrays import Floats, Indices, Progress, compiled
from leastwise.cores import in_parallel
from leastwise.solvers.kernels import Formula, fill_kernel_rows

SPARE_ROWS = 2  # the cache's first rows hold a step's pair once the others are taken
_ROWS_AT_ONCE = 64
_INDEX_MASK = 2**24 - 1
_LEAST_CURVATURE = 1e-14  # of the diagonal; duplicate rows have none


class WorkingSet(NamedTuple):
    """The m rows whose β may move. Steps change `beta`, `residuals` and the cache in place."""

    beta: Floats
    residuals: Floats
    bounds: Floats
    diagonal: Floats
    tiles: Floats
    cache: Floats  # (rows that fit, m padded to tiles): kernel rows, computed on first use
    slots: Indices  # each row's place in the cache, or 0


def cache_rows(work: WorkingSet, formula: Formula, rows: Indices, progress: Progress) -> None:
    """Start an empty cache with `rows`. In blocks and on every core is faster than on demand."""
    rows = rows[: len(work.cache) - SPARE_ROWS]
    work.slots[rows] = SPARE_ROWS + np.arange(len(rows))

    def fill(start: int) -> float:
        block = rows[start : start + _ROWS_AT_ONCE]
        fill_kernel_rows(formula, work.tiles, block, work.cache[SPARE_ROWS + start :])
        return start / len(rows)

    for share in in_parallel(fill, range(0, len(rows), _ROWS_AT_ONCE)):
        progress(share)


@compiled()
def tube_offsets(beta: Floats, bounds: Floats, epsilon: float) -> tuple[Floats, Floats]:
    """What to add to the residuals for the rises and the falls; infinite where a bound blocks."""
    to_rise, to_fall = np.empty(len(beta)), np.empty(len(beta))
    for k in range(len(beta)):
        to_rise[k], to_fall[k] = _offsets(beta[k], bounds[k], epsilon)
    return to_rise, to_fall


@compiled(fastmath={"contract"})
def take_steps(
    work: WorkingSet, formula: Formula, epsilon: float, target: float, limit: int
) -> int:
    """Step until the violation is at most `target`, or `limit` times. Returns the steps taken."""
    beta, residuals, bounds, diagonal, tiles, cache, slots = work
    to_rise, to_fall = tube_offsets(beta, bounds, epsilon)
    free_slot, wanted = SPARE_ROWS, np.empty(1, np.int64)
    for slot in slots:
        free_slot = max(free_slot, slot + 1)

    def kernel_row(k: int, spare: int, free_slot: int) -> tuple[Floats, int]:
        if slots[k]:
            return cache[slots[k]], free_slot
        if free_slot < len(cache):
            slots[k] = spare = free_slot
        wanted[0] = k
        fill_kernel_rows(formula, tiles, wanted, cache[spare:])
        return cache[spare], free_slot + 1

    change, row_i, row_j = 0.0, diagonal, diagonal  # no step yet: any finite rows serve
    for step in range(limit):
        highest = lowest = _ranked(-np.inf, 0)
        for k in range(len(beta)):
            residual = residuals[k] - change * (row_i[k] - row_j[k])
            residuals[k] = residual
            highest = max(highest, _ranked(residual + to_rise[k], k))
            lowest = max(lowest, _ranked(-residual - to_fall[k], k))
        i, j = highest & _INDEX_MASK, lowest & _INDEX_MASK
        rise = residuals[i] + to_rise[i]
        if not rise - (residuals[j] + to_fall[j]) > target:
            return step

        row_i, free_slot = kernel_row(i, 0, free_slot)
        own, best = diagonal[i], _ranked(0.0, j)
        for k in range(len(beta)):
            excess = rise - residuals[k] - to_fall[k]
            gain = excess * abs(excess) / _curvature(own, diagonal[k], row_i[k])
            best = max(best, _ranked(gain, k))
        j = best & _INDEX_MASK
        row_j, free_slot = kernel_row(j, 1, free_slot)

        # Neither β may pass its next corner: zero, or its bound.
        ceiling = 0.0 if beta[i] < 0 else bounds[i]
        floor = 0.0 if beta[j] > 0 else -bounds[j]
        newton = (rise - residuals[j] - to_fall[j]) / _curvature(own, diagonal[j], row_i[j])
        change = min(newton, ceiling - beta[i], beta[j] - floor)
        beta[i] = ceiling if change == ceiling - beta[i] else beta[i] + change
        beta[j] = floor if change == beta[j] - floor else beta[j] - change
        to_rise[i], to_fall[i] = _offsets(beta[i], bounds[i], epsilon)
        to_rise[j], to_fall[j] = _offsets(beta[j], bounds[j], epsilon)
    for k in range(len(beta)):
        residuals[k] -= change * (row_i[k] - row_j[k])
    return limit


@compiled(fastmath=False)
def _offsets(beta: float, bound: float, epsilon: float) -> tuple[float, float]:
    to_rise = epsilon if beta < 0 else -epsilon if beta < bound else -np.inf
    to_fall = -epsilon if beta > 0 else epsilon if beta > -bound else np.inf
    return to_rise, to_fall


@compiled(fastmath=False)
def _curvature(own: float, other: float, between: float) -> float:
    return max(own + other - 2 * between, _LEAST_CURVATURE * abs(own) + 1e-300)


@compiled(fastmath=False)
def _ranked(value: float, index: int) -> int:
    """An integer that sorts as `value` and ends in `index`: unlike an arg-max, a max vectorises."""
    bits = np.float64(value).view(np.int64)
    return int((bits ^ ((bits >> 63) & (2**63 - 1))) & ~_INDEX_MASK | index)
