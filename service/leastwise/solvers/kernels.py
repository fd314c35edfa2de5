"""The RBF, polynomial and Laplace kernels, and sums over them, in float64.

Vectors are transposed into tiles, so that every inner loop runs along TILE adjacent numbers and
vectorises. Distances come from differences, never from ‖a‖² + ‖b‖² − 2a·b, so large offsets cost
no digits. A row's sum does not depend on the rows sent with it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Literal, TypeVar

import numpy as np

from leastwise.arrays import Floats, Indices, Progress, compiled, no_progress, read_only, writable
from leastwise.cores import in_parallel, unlocked_property

TILE = 256
COLUMNS_AT_ONCE = 4
_LANES_AT_ONCE = 32
_BLOCK_WORK = 2**25  # multiplications a block of rows: a few milliseconds
_WORK_OF_EXP = 16

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ROUNDER = 1.5 * 2**52  # adding it rounds to a whole number, which is then in the lowest bits
_EXP_FLOOR = -600.0  # lower is taken as zero, which keeps slow subnormals out of the sums

_RBF, _POLY, _LAPLACE = range(3)
_NO_CAPS = np.zeros(0)

# A kernel as compiled code takes it: its kind, gamma, degree, coef0 and caps.
Formula = tuple[int, float, int, float, Floats]


@dataclass(frozen=True)
class Kernel:
    """`rbf` is exp(−gamma ‖a − b‖²), and `poly` is (gamma a·b + coef0)^degree."""

    name: Literal["rbf", "poly"]
    gamma: float
    degree: int = 3
    coef0: float = 1.0

    @property
    def formula(self) -> Formula:
        kind = _RBF if self.name == "rbf" else _POLY
        return kind, float(self.gamma), int(self.degree), float(self.coef0), _NO_CAPS

    def diagonal(self, rows: Floats) -> Floats:
        """K(row, row) for each of rows (n, p); infinite where it overflows."""
        if self.name == "rbf":
            return np.ones(len(rows))
        with np.errstate(over="ignore"):
            bases: Floats = self.gamma * np.einsum("ij,ij->i", rows, rows) + self.coef0
            return bases**self.degree


@dataclass(frozen=True)
class Laplace:
    """exp(−Σⱼ min(|aⱼ − bⱼ|, capⱼ)). A low cap makes a column say only whether two codes differ."""

    caps: Floats  # (p,)

    @cached_property
    def formula(self) -> Formula:
        return _LAPLACE, 1.0, 1, 0.0, padded(self.caps[None])[0]


AnyKernel = TypeVar("AnyKernel", bound=Kernel | Laplace)


@dataclass(frozen=True)
class Expansion(Generic[AnyKernel]):
    """constant + Σ coefficient × kernel(vector, row)."""

    kernel: AnyKernel
    vectors: Floats  # (m, p)
    coefficients: Floats  # (m,)
    constant: float = 0.0

    def __call__(self, rows: Floats, progress: Progress = no_progress) -> Floats:
        """For rows (n, p)."""
        sums = np.zeros(len(rows))
        size = max(64, _BLOCK_WORK // max(self.work, 1))

        def add_block(start: int) -> int:
            self._add(rows[start : start + size], sums[start : start + size])
            return start

        for start in in_parallel(add_block, range(0, len(rows) if self.work else 0, size)):
            progress(start / len(rows))
        return sums + self.constant

    @property
    def work(self) -> int:
        """For one row, in multiplications."""
        return self.vectors.size + _WORK_OF_EXP * len(self.vectors)

    def kernels(self, rows: Floats) -> Floats:
        """K(rows, vectors), (n, m)."""
        out = np.empty((len(rows), len(self.vectors)))
        fill_matrix(self.kernel.formula, padded(rows), self.tiles, out)
        return out

    @unlocked_property
    def tiles(self) -> Floats:
        return tiled(self.vectors)

    def _add(self, rows: Floats, sums: Floats) -> None:
        _add_sums(self.kernel.formula, padded(rows), self.tiles, writable(self.coefficients), sums)


def kernel_matrix(kernel: Kernel | Laplace, rows: Floats, vectors: Floats) -> Floats:
    """(n, m), for rows (n, p) and vectors (m, p)."""
    return Expansion(kernel, vectors, np.zeros(len(vectors))).kernels(rows)


def tiled(vectors: Floats, lanes: int = TILE) -> Floats:
    """Vectors (m, p) as tiles (⌈m / lanes⌉, p rounded up, lanes), padded with zeros."""
    count, columns = -(-len(vectors) // lanes), _rounded_up(vectors.shape[1], COLUMNS_AT_ONCE)
    tiles = aligned_zeros(count * columns * lanes).reshape(count, columns, lanes)
    vectors = read_only(vectors)
    for index, tile in enumerate(tiles):
        _fill_tile(vectors, index * lanes, tile)
    return tiles


def padded(rows: Floats) -> Floats:
    """With as many columns as their tiles would have."""
    points = np.zeros((len(rows), _rounded_up(rows.shape[1], COLUMNS_AT_ONCE)))
    points[:, : rows.shape[1]] = rows
    return points


@compiled(fastmath=False)
def fill_kernel_rows(formula: Formula, tiles: Floats, indices: Indices, out: Floats) -> None:
    """Set out[k] (tiles × TILE,) to the kernel between tiled vector indices[k] and all of them."""
    points = np.empty((len(indices), tiles.shape[1]))
    for k, index in enumerate(indices):
        for column in range(tiles.shape[1]):
            points[k, column] = tiles[index // TILE, column, index % TILE]
    fill_matrix(formula, points, tiles, out)


@compiled(fastmath=False)
def fill_matrix(formula: Formula, points: Floats, tiles: Floats, out: Floats) -> None:
    """Set `out` (n, m) to the kernels between padded points and the first m tiled vectors."""
    scratch = aligned_zeros(TILE)
    for at in range(len(tiles)):
        for k in range(len(points)):
            evaluate(formula, points[k], tiles[at], scratch, out[k, at * TILE : (at + 1) * TILE])


@compiled(fastmath=False)
def _rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


@compiled(fastmath=False)
def whole_lanes(count: int) -> int:
    """Enough of the processor's vectors for so many values."""
    return _rounded_up(count, _LANES_AT_ONCE)


@compiled(fastmath=False)
def aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line. Vector loads that straddle two are a third slower."""
    memory = np.zeros(size + 8)
    start = (-np.int64(memory.ctypes.data) & 63) // 8
    return memory[start : start + size]


@compiled(fastmath=False)
def _fill_tile(vectors: Floats, start: int, tile: Floats) -> None:
    part = vectors[start : start + tile.shape[1]]
    for column in range(part.shape[1]):
        for lane in range(len(part)):
            tile[column, lane] = part[lane, column]


@compiled(fastmath={"reassoc", "contract"})
def _add_sums(
    formula: Formula, points: Floats, tiles: Floats, coefficients: Floats, sums: Floats
) -> None:
    scratch, values = aligned_zeros(TILE), aligned_zeros(TILE)
    for at in range(len(tiles)):
        factors = coefficients[at * TILE : (at + 1) * TILE]
        values = values[: whole_lanes(len(factors))]
        for row in range(len(points)):
            evaluate(formula, points[row], tiles[at], scratch, values)
            total = 0.0
            for lane in range(len(factors)):
                total += factors[lane] * values[lane]
            sums[row] += total


@compiled(fastmath={"contract"}, forceinline=True)
def evaluate(formula: Formula, point: Floats, tile: Floats, scratch: Floats, out: Floats) -> None:
    """Set `out` to the kernel between a padded point and the first vectors of a tile."""
    kind, gamma, degree, coef0, caps = formula
    for lane in range(len(out)):
        scratch[lane] = 0.0
    for group in range(len(point) // COLUMNS_AT_ONCE):
        first = group * COLUMNS_AT_ONCE
        held = point[first], point[first + 1], point[first + 2], point[first + 3]
        if kind == _LAPLACE:
            most = caps[first], caps[first + 1], caps[first + 2], caps[first + 3]
            for lane in range(len(out)):
                total = scratch[lane]
                for offset in range(COLUMNS_AT_ONCE):
                    total += lesser(abs(held[offset] - tile[first + offset, lane]), most[offset])
                scratch[lane] = total
            continue
        for lane in range(len(out)):
            total = scratch[lane]
            for offset in range(COLUMNS_AT_ONCE):
                a, b = held[offset], tile[first + offset, lane]
                total += (a - b) * (a - b) if kind == _RBF else a * b
            scratch[lane] = total
    if kind != _POLY:
        for lane in range(len(out)):
            out[lane] = exp_of_negative(-gamma * scratch[lane])
        return
    for lane in range(len(out)):
        scratch[lane], out[lane] = gamma * scratch[lane] + coef0, 1.0
    while degree:  # the power, by squaring
        for lane in range(len(out)):
            out[lane] *= scratch[lane] if degree & 1 else 1.0
            scratch[lane] *= scratch[lane]
        degree >>= 1


@compiled(forceinline=True)
def lesser(a: float, b: float) -> float:
    """One instruction, unlike `min`, which looks out for NaN."""
    return a if a < b else b


@compiled(fastmath={"contract"}, forceinline=True)
def exp_of_negative(x: float) -> float:
    """eˣ for x ≤ 0, to two units in the last place, as 2ᵏ eʳ. Unlike libm's, it vectorises."""
    shifted = x * (1 / _LN2_HIGH) + _ROUNDER
    k = shifted - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    series = _EXP_SERIES[0]
    for term in _EXP_SERIES[1:]:
        series = series * r + term
    bits = np.float64(series).view(np.int64) + (np.float64(shifted).view(np.int64) << 52)
    return 0.0 if x < _EXP_FLOOR else np.int64(bits).view(np.float64)
