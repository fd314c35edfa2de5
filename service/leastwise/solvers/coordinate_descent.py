"""Coordinate descent on a scatter matrix, for ½‖y − Xw‖² + λ₁‖w‖₁ + ½λ₂‖w‖².

Sweeps find which coefficients are zero. On correlated columns they then crawl, so every few sweeps
a Newton step solves for the others outright.
"""

import numpy as np

from leastwise.arrays import Floats, Mask, compiled
from leastwise.solvers.least_squares import cholesky_in_order, dot

_NEWTON_DAMPING = 1e-12  # keeps the step finite when the active columns are dependent
_ROUNDING = 1e-14


@compiled()
def descend_coordinates(
    scatter: Floats, start: Floats, penalties: Floats, positive: Mask, allowed_gap: float, most: int
) -> tuple[Floats, int, bool]:
    """Solve for each row (λ₁, λ₂) of `penalties` in turn, given the scatter of [X y].

    Returns the solutions as rows, and the last one's sweeps and whether it converged.
    """
    slopes = start.copy()
    path = np.empty((len(penalties), len(slopes)))
    sweeps, converged = 0, True
    for step in range(len(penalties)):
        l1, l2 = penalties[step, 0], penalties[step, 1]
        moments = _residual_moments(scatter, slopes)
        sweeps, converged, since_newton = 0, False, 0
        while sweeps < most and not converged:
            if since_newton > 2 + np.count_nonzero(slopes) // 8:
                _newton(scatter, slopes, l1, l2, positive)
                moments, since_newton = _residual_moments(scatter, slopes), 0
            _sweep(scatter, slopes, moments, l1, l2, positive)
            converged = _is_optimal(scatter, slopes, moments, l1, l2, positive, allowed_gap)
            sweeps += 1
            since_newton += 1
        for j in range(len(slopes)):
            path[step, j] = slopes[j]
    return path, sweeps, converged


@compiled()
def _residual_moments(scatter: Floats, slopes: Floats) -> Floats:
    """[X y]ᵀr, where r = y − Xw."""
    moments: Floats = scatter[-1].copy()
    for j in range(len(slopes)):
        if slopes[j] != 0:
            _subtract(moments, slopes[j], scatter[j])
    return moments


@compiled(fastmath={"contract"})
def _subtract(total: Floats, factor: float, row: Floats) -> None:
    for k in range(len(total)):
        total[k] -= factor * row[k]


@compiled()
def _sweep(
    scatter: Floats, slopes: Floats, moments: Floats, l1: float, l2: float, positive: Mask
) -> None:
    for j in range(len(slopes)):
        force = moments[j] + scatter[j, j] * slopes[j]
        best = 0.0
        if scatter[j, j] > 0 and (force > l1 or (force < -l1 and not positive[j])):
            best = (force - np.copysign(l1, force)) / (scatter[j, j] + l2)
        if best != slopes[j]:
            _subtract(moments, best - slopes[j], scatter[j])
            slopes[j] = best


@compiled()
def _is_optimal(
    scatter: Floats,
    slopes: Floats,
    moments: Floats,
    l1: float,
    l2: float,
    positive: Mask,
    allowed_gap: float,
) -> bool:
    """The duality gap is small, or (as λ₁ = 0 has no useful dual) the KKT conditions hold."""
    largest, l1_norm, alignment, size, worst = 0.0, 0.0, 0.0, np.sqrt(scatter[-1, -1]), 0.0
    for j, slope in enumerate(slopes):
        force = moments[j] - l2 * slope
        pressure = force if positive[j] else abs(force)
        violation = abs(force - np.copysign(l1, slope)) if slope != 0 else pressure - l1
        length = np.sqrt(scatter[j, j])
        if length > 0:
            worst = max(worst, violation / length)
        largest = max(largest, pressure)
        l1_norm += abs(slope)
        alignment += slope * force
        size += abs(slope) * length
    loss = moments[-1] - alignment
    feasible = l1 / largest if largest > l1 else 1.0
    gap = 0.5 * (1 - feasible) ** 2 * loss + l1 * l1_norm - feasible * alignment
    return bool((l1 > 0 and gap <= allowed_gap) or worst <= _ROUNDING * size)


@compiled()
def _newton(scatter: Floats, slopes: Floats, l1: float, l2: float, positive: Mask) -> None:
    """Move to the optimum for the present signs. A coefficient that would cross zero leaves."""
    active = np.flatnonzero(slopes)
    hessian, step = np.empty((len(active), len(active))), np.empty(len(active))
    for a, j in enumerate(active):
        for b, k in enumerate(active):
            hessian[a, b] = scatter[j, k]
        hessian[a, a] += l2 + _NEWTON_DAMPING * scatter[j, j]
    lower = cholesky_in_order(hessian, np.zeros(len(active)))
    while True:
        moments = _residual_moments(scatter, slopes)
        for a, j in enumerate(active):
            step[a] = moments[j] - l2 * slopes[j] - np.copysign(l1, slopes[j])
        _solve_in_place(lower, step)
        share, leaving = 1.0, -1
        for a, j in enumerate(active):
            if (l1 > 0 or positive[j]) and 0 < -slopes[j] / step[a] < share:
                share, leaving = -slopes[j] / step[a], a
        for a, j in enumerate(active):
            slopes[j] = 0.0 if a == leaving else slopes[j] + share * step[a]
        if leaving < 0:
            return
        _strike_out(lower, leaving)


@compiled(fastmath={"contract"})
def _strike_out(lower: Floats, gone: int) -> None:
    """Take a variable out of a Cholesky factor, by Givens rotations. Its pivot becomes zero."""
    cosines, sines = np.ones(len(lower)), np.zeros(len(lower))
    lower[gone, gone] = 0.0
    for i in range(gone + 1, len(lower)):
        row = lower[i]
        if row[i] == 0:
            continue
        spare, row[gone] = row[gone], 0.0
        for k in range(gone + 1, i):
            entry = row[k]
            row[k] = cosines[k] * entry + sines[k] * spare
            spare = cosines[k] * spare - sines[k] * entry
        pivot = np.hypot(row[i], spare)
        cosines[i], sines[i], row[i] = row[i] / pivot, spare / pivot, pivot


@compiled()
def _solve_in_place(lower: Floats, vector: Floats) -> None:
    for i in range(len(vector)):
        rest = vector[i] - dot(lower[i, :i], vector[:i])
        vector[i] = rest / lower[i, i] if lower[i, i] > 0 else 0.0
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = vector[i] / lower[i, i] if lower[i, i] > 0 else 0.0
        _subtract(vector[:i], vector[i], lower[i, :i])
