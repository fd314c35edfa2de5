"""Kernel SVR as linear SVR on a factor K ≈ LLᵀ, for the problems on which SMO crawls.

SMO slows as C grows and as K loses rank. An interior-point method minds neither, and costs
n × rank² an iteration.

Fine and Scheinberg (2001), Efficient SVM training using low-rank kernel representations.
"""

import math

import numpy as np
import scipy.linalg

from leastwise.arrays import EPSILON, Floats, Progress
from leastwise.solvers.interior_point import follow_central_path
from leastwise.solvers.kernels import TILE, Kernel, fill_kernel_rows, tiled
from leastwise.solvers.svr_problem import SvrProblem

_COST = 2.0  # of a solve, in SMO's visits to one row, for each of n × rank²
_OVERHEAD = 10**7  # likewise, of the smallest solve
_USUAL_WORK = 3  # times n²: SMO is doing well until it has spent this
_COPIES = 4  # arrays as large as the factor that a solve holds


def affordable_rank(n: int, work: int, memory: int) -> int:
    """The rank whose solve costs the `work` that SMO has wasted, within `memory` bytes."""
    by_time = math.sqrt(max(work - _OVERHEAD - _USUAL_WORK * n * n, 0) / (_COST * n))
    most = min(n, memory // (8 * _COPIES * n))
    return most if 2 * by_time > most else int(by_time)


def solve_low_rank(
    X: Floats, kernel: Kernel, problem: SvrProblem, rank: int, tol: float, progress: Progress
) -> Floats | None:
    """A feasible β (n,) that is optimal or nearly so; None if `rank` columns cannot express K."""
    negligible = tol / float(np.linalg.norm(problem.bounds))
    factor = _pivoted_cholesky(X, kernel, rank, negligible, progress)
    if factor is None:
        return None
    point = follow_central_path(factor, problem, target_gap=0, progress=progress)

    # The path never reaches a bound. Put there the β that belong there, and let the rest make up
    # for it, so that still Lᵀβ = w and Σβ = 0.
    sides = problem.sides(problem.y - point.predict(factor), margin=tol / 4)
    free = np.isnan(sides)
    beta = np.where(free, point.beta, sides * problem.bounds)
    if free.any():
        terms = np.column_stack([factor[free], np.ones(free.sum())])
        missing = np.append(point.coefficients - beta @ factor, -beta.sum())
        room = np.sqrt(np.abs(beta) * np.maximum(problem.bounds - np.abs(beta), 0))[free]
        beta[free] += room * scipy.linalg.lstsq(terms.T * room, missing, lapack_driver="gelsy")[0]
    return _balanced(np.clip(beta, -problem.bounds, problem.bounds), problem.bounds)


def _pivoted_cholesky(
    X: Floats, kernel: Kernel, rank: int, negligible: float, progress: Progress
) -> Floats | None:
    """L (n, at most `rank`) that leaves a negligible diagonal in K − LLᵀ, if there is one."""
    tiles, remainder = tiled(X), kernel.diagonal(X)
    floor = np.maximum(negligible, 64 * EPSILON * np.abs(remainder))
    columns, row = np.empty((rank, len(X))), np.empty((1, len(tiles) * TILE))
    found = 0
    while (significant := remainder > floor).any():
        if found == rank:
            return None
        progress(found / rank)
        pivot = int(np.argmax(remainder * significant))
        fill_kernel_rows(kernel.formula, tiles, np.array([pivot], np.int64), row)
        explained = columns[:found, pivot] @ columns[:found]
        columns[found] = (row[0, : len(X)] - explained) / math.sqrt(remainder[pivot])
        remainder -= columns[found] ** 2
        remainder[pivot] = 0
        found += 1
    return np.ascontiguousarray(columns[:found].T)


def _balanced(beta: Floats, bounds: Floats) -> Floats:
    """β with a sum of zero: the free coefficient with most room takes up the excess if it can."""
    excess = float(beta.sum())
    room = np.minimum(np.abs(beta), bounds - np.abs(beta))
    if room.max() >= abs(excess):
        beta[np.argmax(room)] -= excess
    else:
        heavier = beta * excess > 0
        beta[heavier] *= 1 - excess / beta[heavier].sum()
    return beta
