"""Sums over the Laplace kernel with no exponential for each pair of a row and a vector.

Since |a − b| = a + b − 2 min(a, b), a column's share of the kernel is

    exp(−|a − b|) = e⁻ᵃ × e⁻ᵇ × min(e²ᵃ, e²ᵇ),

whose exponentials each belong to a row or to a vector alone. That does not hold under a cap, and
would overflow in a very wide column. Such columns go by the plain formula. They are mostly codes of
levels, so the rows are sorted by them, and a run of equal rows needs the formula only once.
"""

from typing import NamedTuple

import numpy as np

from leastwise.arrays import Floats, Indices, compiled, writable
from leastwise.cores import unlocked_property
from leastwise.solvers.kernels import (
    COLUMNS_AT_ONCE,
    TILE,
    Expansion,
    Formula,
    Laplace,
    aligned_zeros,
    evaluate,
    exp_of_negative,
    lesser,
    tiled,
)

_NO_CAP = 750  # exp(−750) is 0
_WIDEST = 150  # the factored columns' ranges, summed
_CACHED_COLUMNS = 16  # with more, only a tile of half the width stays in the first cache


class _Factored(NamedTuple):
    formula: Formula  # of the plain columns
    plain: Indices
    plain_tiles: Floats
    columns: Indices  # the others, in which a and b are measured from the `highs`
    highs: Floats  # among the vectors
    ranges: Floats
    tiles: Floats  # of e²ᵇ, padded with columns of 1 to two groups or more
    coefficients: Floats  # times Π e⁻ᵇ


class LaplaceExpansion(Expansion[Laplace]):
    @property
    def work(self) -> int:
        return super().work // 3

    def _add(self, rows: Floats, sums: Floats) -> None:
        order = np.argsort(rows @ self._mix)
        _add_sums(writable(rows), order, *self._factored, sums)

    @unlocked_property
    def _mix(self) -> Floats:
        """Rows that differ in the plain columns very likely differ in their product with this."""
        mix = np.zeros(self.vectors.shape[1])
        mix[self._factored.plain] = np.exp(np.sin(self._factored.plain))
        return mix

    @unlocked_property
    def _factored(self) -> _Factored:
        vectors, caps = self.vectors, self.kernel.caps
        highs, ranges = vectors.max(axis=0), np.ptp(vectors, axis=0)
        is_open = (caps >= _NO_CAP) & (ranges <= _WIDEST)
        is_open &= np.cumsum(np.where(is_open, ranges, 0)) <= _WIDEST
        columns, plain = np.flatnonzero(is_open), np.flatnonzero(~is_open)
        lanes = TILE if len(caps) <= _CACHED_COLUMNS else TILE // 2
        b = vectors[:, columns] - highs[columns]
        widened = np.pad(
            b,
            ((0, 0), (0, max(2 * COLUMNS_AT_ONCE - len(columns), -len(columns) % COLUMNS_AT_ONCE))),
        )
        return _Factored(
            Laplace(caps[plain]).formula,
            plain,
            tiled(vectors[:, plain], lanes),
            columns,
            highs[columns],
            ranges[columns],
            tiled(np.exp(2 * widened), lanes),
            self.coefficients * np.exp(-b.sum(axis=1)),
        )


@compiled(fastmath={"reassoc", "contract"})
def _add_sums(
    rows: Floats,
    order: Indices,
    formula: Formula,
    plain: Indices,
    plain_tiles: Floats,
    columns: Indices,
    highs: Floats,
    ranges: Floats,
    tiles: Floats,
    coefficients: Floats,
    sums: Floats,
) -> None:
    n, lanes = len(rows), tiles.shape[2]
    points, heights = np.zeros((n, plain_tiles.shape[1])), np.zeros((n, tiles.shape[1]))
    exponents, totals, starts_run = np.zeros(n), np.zeros(n), np.zeros(n, np.bool_)
    starts_run[0] = True
    for i, row in enumerate(order):
        for j, column in enumerate(plain):
            points[i, j] = rows[row, column]
            starts_run[i] |= points[i, j] != points[i - 1, j]
        for j, column in enumerate(columns):
            # Beyond all the vectors, a further distance is the same for each of them.
            a = rows[row, column] - highs[j]
            heights[i, j] = min(max(a, -ranges[j]), 0.0)
            exponents[i] += heights[i, j] + abs(a - heights[i, j])
    cells = heights.reshape(-1)
    for cell in range(len(cells)):
        cells[cell] = exp_of_negative(2 * cells[cell])
    shared, products = aligned_zeros(lanes), aligned_zeros(lanes)
    for at in range(len(tiles)):
        tile, factors = tiles[at], coefficients[at * lanes : (at + 1) * lanes]
        for i in range(n):
            if starts_run[i]:
                evaluate(formula, points[i], plain_tiles[at], products, shared)
                for lane in range(len(factors)):
                    shared[lane] *= factors[lane]
                shared[len(factors) :] = 0
            totals[i] += _sum_of_products(heights, i, tile, shared, products)
    for i, row in enumerate(order):
        sums[row] += totals[i] * np.exp(-exponents[i])


@compiled(fastmath={"reassoc", "contract"}, forceinline=True)
def _sum_of_products(
    heights: Floats, row: int, tile: Floats, factors: Floats, products: Floats
) -> float:
    """Σ over the lanes of factor × Π over the columns of min(height, tile)."""
    last, total = len(tile) - COLUMNS_AT_ONCE, 0.0
    held = _group(heights, row, 0)
    for lane in range(len(factors)):
        products[lane] = _times_group(factors[lane], held, tile, 0, lane)
    for group in range(1, last // COLUMNS_AT_ONCE):
        first = group * COLUMNS_AT_ONCE
        held = _group(heights, row, first)
        for lane in range(len(factors)):
            products[lane] = _times_group(products[lane], held, tile, first, lane)
    held = _group(heights, row, last)
    for lane in range(len(factors)):
        total += _times_group(products[lane], held, tile, last, lane)
    return total


@compiled(forceinline=True)
def _group(heights: Floats, row: int, at: int) -> tuple[float, ...]:
    return heights[row, at], heights[row, at + 1], heights[row, at + 2], heights[row, at + 3]


@compiled(forceinline=True)
def _times_group(
    product: float, held: tuple[float, ...], tile: Floats, first: int, lane: int
) -> float:
    for offset in range(COLUMNS_AT_ONCE):
        product *= lesser(tile[np.uint64(first + offset), lane], held[offset])
    return product
