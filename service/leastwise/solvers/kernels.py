"""The RBF and polynomial kernels, and sums over them, in float64.

Vectors are transposed into tiles, so that every inner loop runs along TILE adjacent numbers and
vectorises. Distances come from differences, never from ‖a‖² + ‖b‖² − 2a·b, so large offsets cost
no digits. A row's sum does not depend on the rows sent with it.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from leastwise.arrays import Floats, Indices, Progress, compiled, no_progress, read_only
from leastwise.cores import in_parallel

TILE = 256
_COLUMNS_AT_ONCE = 4
_LANES_AT_ONCE = 32
_BLOCK_WORK = 2**25  # multiplications a block of rows: a few milliseconds
_WORK_OF_EXP = 16

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_EXP_FLOOR = -600.0  # lower is taken as zero, which keeps slow subnormals out of the sums

# A kernel as compiled code takes it: is it RBF, gamma, degree, coef0.
Formula = tuple[bool, float, int, float]


@dataclass(frozen=True)
class Kernel:
    """`rbf` is exp(−gamma ‖a − b‖²), and `poly` is (gamma a·b + coef0)^degree."""

    name: Literal["rbf", "poly"]
    gamma: float
    degree: int = 3
    coef0: float = 1.0

    @property
    def formula(self) -> Formula:
        return self.name == "rbf", float(self.gamma), int(self.degree), float(self.coef0)

    def diagonal(self, rows: Floats) -> Floats:
        """K(row, row) for each of rows (n, p); infinite where it overflows."""
        if self.name == "rbf":
            return np.ones(len(rows))
        with np.errstate(over="ignore"):
            bases: Floats = self.gamma * np.einsum("ij,ij->i", rows, rows) + self.coef0
            return bases**self.degree


def kernel_sums(
    kernel: Kernel,
    rows: Floats,
    vectors: Floats,
    coefficients: Floats,
    progress: Progress = no_progress,
) -> Floats:
    """K(rows, vectors) @ coefficients, for rows (n, p), vectors (m, p) and coefficients (m,)."""
    sums = np.zeros(len(rows))
    if len(vectors) == 0:
        return sums
    rows, vectors, coefficients = read_only(rows), read_only(vectors), read_only(coefficients)
    size = max(64, _BLOCK_WORK // (len(vectors) * (rows.shape[1] + _WORK_OF_EXP)))

    def add_block(start: int) -> int:
        block = slice(start, start + size)
        _add_sums(kernel.formula, rows[block], vectors, coefficients, sums[block])
        return start

    for start in in_parallel(add_block, range(0, len(rows), size)):
        progress(start / len(rows))
    return sums


def kernel_matrix(kernel: Kernel, rows: Floats, tiles: Floats) -> Floats:
    """K(rows, vectors), for `tiled` vectors. Columns past the last vector's are padding."""
    out = np.empty((len(rows), len(tiles) * TILE))
    points = np.zeros((len(rows), tiles.shape[1]))
    points[:, : rows.shape[1]] = rows
    _fill_matrix(kernel.formula, points, tiles, out)
    return out


def tiled(vectors: Floats) -> Floats:
    """Vectors (m, p) as tiles (⌈m / TILE⌉, p rounded up, TILE), padded with zeros."""
    count, columns = -(-len(vectors) // TILE), _rounded_up(vectors.shape[1], _COLUMNS_AT_ONCE)
    tiles = _aligned_zeros(count * columns * TILE).reshape(count, columns, TILE)
    vectors = read_only(vectors)
    for index, tile in enumerate(tiles):
        _fill_tile(vectors, index * TILE, tile)
    return tiles


@compiled(fastmath=False)
def fill_kernel_rows(formula: Formula, tiles: Floats, indices: Indices, out: Floats) -> None:
    """Set out[k] (tiles × TILE,) to the kernel between tiled vector indices[k] and all of them."""
    points = np.empty((len(indices), tiles.shape[1]))
    for k, index in enumerate(indices):
        for column in range(tiles.shape[1]):
            points[k, column] = tiles[index // TILE, column, index % TILE]
    _fill_matrix(formula, points, tiles, out)


@compiled(fastmath=False)
def _fill_matrix(formula: Formula, points: Floats, tiles: Floats, out: Floats) -> None:
    scratch = _aligned_zeros(TILE)
    for at in range(len(tiles)):
        for k in range(len(points)):
            _evaluate(formula, points[k], tiles[at], scratch, out[k, at * TILE : (at + 1) * TILE])


@compiled(fastmath=False)
def _rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


@compiled(fastmath=False)
def _aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line. Vector loads that straddle two are a third slower."""
    memory = np.zeros(size + 8)
    start = (-np.int64(memory.ctypes.data) & 63) // 8
    return memory[start : start + size]


@compiled(fastmath=False)
def _fill_tile(vectors: Floats, start: int, tile: Floats) -> None:
    part = vectors[start : start + TILE]
    for column in range(part.shape[1]):
        for lane in range(len(part)):
            tile[column, lane] = part[lane, column]


@compiled(fastmath={"reassoc", "contract"})
def _add_sums(
    formula: Formula, rows: Floats, vectors: Floats, coefficients: Floats, sums: Floats
) -> None:
    point = np.zeros(_rounded_up(rows.shape[1], _COLUMNS_AT_ONCE))
    tile = _aligned_zeros(len(point) * TILE).reshape(len(point), TILE)
    scratch, values = _aligned_zeros(TILE), _aligned_zeros(TILE)
    for start in range(0, len(vectors), TILE):
        _fill_tile(vectors, start, tile)
        factors = coefficients[start : start + TILE]
        values = values[: _rounded_up(len(factors), _LANES_AT_ONCE)]
        for row in range(len(rows)):
            for column in range(rows.shape[1]):
                point[column] = rows[row, column]
            _evaluate(formula, point, tile, scratch, values)
            total = 0.0
            for lane in range(len(factors)):
                total += factors[lane] * values[lane]
            sums[row] += total


@compiled(fastmath={"contract"}, forceinline=True)
def _evaluate(formula: Formula, point: Floats, tile: Floats, scratch: Floats, out: Floats) -> None:
    """Set `out` to the kernel between a padded point and the first vectors of a tile."""
    is_rbf, gamma, degree, coef0 = formula
    for lane in range(len(out)):
        scratch[lane] = 0.0
    for group in range(len(point) // _COLUMNS_AT_ONCE):
        first = group * _COLUMNS_AT_ONCE
        held = point[first], point[first + 1], point[first + 2], point[first + 3]
        for lane in range(len(out)):
            total = scratch[lane]
            for offset in range(_COLUMNS_AT_ONCE):
                a, b = held[offset], tile[first + offset, lane]
                total += (a - b) * (a - b) if is_rbf else a * b
            scratch[lane] = total
    if is_rbf:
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


@compiled(fastmath={"contract"}, forceinline=True)
def exp_of_negative(x: float) -> float:
    """eˣ for x ≤ 0, to two units in the last place, as 2ᵏ eʳ. Unlike libm's, it vectorises."""
    k = np.rint(max(x, _EXP_FLOOR) * (1 / _LN2_HIGH))
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    series = 0.0
    for term in _EXP_SERIES:
        series = series * r + term
    two_to_the_k = np.int64(np.int64(np.int32(k) + 1023) << 52).view(np.float64)
    return 0.0 if x < _EXP_FLOOR else series * two_to_the_k
