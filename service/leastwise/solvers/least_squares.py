"""Least squares from a summary: Cholesky of its scatter, or QR of its factor.

Both reveal rank in column order, as R's `lm` does: a column that earlier ones explain is skipped.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from leastwise.arrays import EPSILON, Floats, Indices, compiled
from leastwise.cores import unlocked_property
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.summary import Summary, triangular_factor

# The share of a column's length below which what is left of it counts as rounding error.
QR_TOLERANCE = 1e-11
_CHOLESKY_TOLERANCE = 1e-6
# The same, as a share of the multiples of earlier columns that cancel to explain it.
_CANCELLATION = 64 * EPSILON


@dataclass(frozen=True)
class LeastSquares:
    """RᵀR = XᵀX and Rᵀz = Xᵀy, on the independent columns, after the strata have been fitted."""

    summary: Summary
    kept: Indices
    triangle: Floats  # R
    projection: Floats  # z
    sse: float

    @property
    def rank(self) -> int:
        """The parameters fitted, not counting intercepts."""
        return len(self.kept)

    @unlocked_property
    def inverse(self) -> Floats:
        """R⁻¹ with a row of zeros for each skipped column: X times this is orthonormal."""
        inverse = np.zeros((self.summary.width, self.rank))
        if self.rank:
            inverse[self.kept] = lapack.dtrtri(self.triangle)[0]
        return inverse

    @unlocked_property
    def slopes(self) -> Floats:
        slopes = np.zeros(self.summary.width)
        if self.rank:
            slopes[self.kept] = lapack.dtrtrs(self.triangle, self.projection)[0]
        return slopes

    @unlocked_property
    def condition(self) -> float:
        """An estimate for X with columns of equal length."""
        if not self.rank:
            return 1.0
        lengths = np.linalg.norm(self.triangle, axis=0)
        condition = 1 / max(float(lapack.dtrcon(self.triangle / lengths)[0]), 1e-300)
        if self.summary.crossing:  # what the further categories explain was subtracted
            condition *= (np.sqrt(self.summary.within.diagonal()[self.kept]) / lengths).max()
        return condition

    def fits(self) -> LinearFits:
        return LinearFits.from_slopes(self.summary, self.slopes)


def solve_least_squares(summary: Summary, noise: Floats | float = 0.0) -> LeastSquares:
    """`noise` is each column's relative rounding error, where that exceeds the arithmetic's."""
    width = summary.width
    tolerance = QR_TOLERANCE if summary.factored else _CHOLESKY_TOLERANCE
    lengths = np.sqrt(summary.squares[:-1])
    floors = np.maximum(tolerance, noise) * lengths
    if summary.factored:
        triangle = triangular_factor(summary.within) if len(summary.within) > width else None
    else:
        triangle, failed_at = lapack.dpotrf(summary.scatter())
        triangle = None if failed_at else triangle
    if triangle is not None and (np.abs(triangle.diagonal()[:-1]) > floors).all():
        whole = _from_factor(summary, triangle, np.arange(width), triangle[-1, -1] ** 2)
        if not summary.factored or whole.condition * _CANCELLATION < 1:
            return whole
    if summary.factored:
        return _from_factor(summary, *qr_in_order(summary.within.T.copy(), floors, lengths))
    lower = cholesky_in_order(np.ascontiguousarray(summary.scatter()), np.append(floors, 0))
    kept = np.flatnonzero(lower.diagonal()[:-1])
    return _from_factor(summary, lower.T[kept], kept, lower[-1, -1] ** 2)


def _from_factor(summary: Summary, triangle: Floats, kept: Indices, sse: float) -> LeastSquares:
    upper = triangle[: len(kept)]
    return LeastSquares(summary, kept, np.triu(upper[:, kept]), upper[:, -1].copy(), float(sse))


@compiled(fastmath={"reassoc", "contract"})
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled()
def cholesky_in_order(scatter: Floats, floors: Floats) -> Floats:
    """The lower factor, with a column of zeros wherever the pivot is not above its floor."""
    lower = np.zeros_like(scatter)
    for i in range(len(scatter)):
        for j in range(i):
            if lower[j, j] > 0:
                lower[i, j] = (scatter[i, j] - dot(lower[i, :j], lower[j, :j])) / lower[j, j]
        pivot = scatter[i, i] - dot(lower[i, :i], lower[i, :i])
        if pivot > floors[i] ** 2:
            lower[i, i] = np.sqrt(pivot)
    return lower


@compiled()
def qr_in_order(columns: Floats, floors: Floats, lengths: Floats) -> tuple[Floats, Indices, float]:
    """Householder QR, in place, of a matrix given by its columns: R, the kept columns, the SSE."""
    kept = np.empty(len(floors), np.int64)
    rank = 0
    for j in range(len(floors)):
        mirror = columns[j, rank:]
        length = np.sqrt(dot(mirror, mirror))
        if length <= floors[j] or length <= _CANCELLATION * _cancelled(
            columns, j, kept[:rank], lengths
        ):
            continue
        pivot = -length if mirror[0] > 0 else length
        mirror[0] -= pivot
        for later in range(j + 1, len(columns)):
            column = columns[later, rank:]
            step = dot(mirror, column) / (pivot * mirror[0])
            for i in range(len(column)):
                column[i] += step * mirror[i]
        mirror[0] = pivot
        kept[rank] = j
        rank += 1
    residual = columns[-1, rank:]
    return columns[:, :rank].T.copy(), kept[:rank], dot(residual, residual)


@compiled(fastmath={"contract"})
def _cancelled(columns: Floats, j: int, kept: Indices, lengths: Floats) -> float:
    """Σ |multiple| × length over the kept columns, in the combination that is nearest column j."""
    rest, total = columns[j, : len(kept)].copy(), 0.0
    for place in range(len(kept) - 1, -1, -1):
        column = columns[kept[place]]
        multiple = rest[place] / column[place]
        total += abs(multiple) * lengths[kept[place]]
        for i in range(place):
            rest[i] -= multiple * column[i]
    return total
