"""Functions of one or two columns, held as values at knots and joined by straight lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.arrays import Codes, Floats, Indices, Mask, compiled, read_only

_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Axis:
    """The places, called slots, at which a function of one column has a value.

    Slot 0 is for a gap, and each knot has the next. A number beyond the knots counts as the
    nearest. The knots of a discrete axis are codes of levels, and any other code takes slot 0.
    """

    column: int
    knots: Floats  # rising, and at least one
    discrete: bool = False

    @property
    def size(self) -> int:
        return len(self.knots) + 1

    def locate(self, columns: Floats) -> "Cells":
        """Where each row of columns (n, p) falls."""
        cells = Cells(np.empty(len(columns), np.int32), np.empty(len(columns)))
        _locate(read_only(columns), self.column, read_only(self.knots), self.discrete, *cells)
        return cells


class Cells(NamedTuple):
    """Each row lies `share` of the way from the slot `low` to the next."""

    low: Codes
    share: Floats


@dataclass(frozen=True, eq=False)
class Grid:
    axes: tuple[Axis, ...]  # one for a curve, two for a pair
    values: Floats  # a dimension for each axis, by slot


class _Packed(NamedTuple):
    """Grids as flat arrays, so that one compiled call evaluates them all."""

    columns: Indices  # by axis
    discrete: Mask
    knot_starts: Indices
    knots: Floats
    axes: Indices  # (grids, 2), with -1 for the second of a curve
    value_starts: Indices
    values: Floats


class Grids:
    """Many grids, evaluated together. A row's values do not depend on the rows sent with it."""

    def __init__(self, grids: Sequence[Grid]) -> None:
        self.grids = list(grids)

    def total(self, columns: Floats) -> Floats:
        """The sum of the grids, (n,), for columns (n, p)."""
        return self.sums(columns, self._together, 1)[:, 0]

    def each(self, columns: Floats) -> Floats:
        """(n, grids)."""
        return self.sums(columns, np.arange(len(self.grids)), len(self.grids))

    def sums(self, columns: Floats, groups: Indices, n_groups: int) -> Floats:
        """(n, n_groups), where each grid adds to the group that `groups` gives it."""
        sums = np.zeros((len(columns), n_groups))
        if self.grids:
            _add_values(read_only(columns), *self.packed, groups, sums)
        return sums

    @cached_property
    def _together(self) -> Indices:
        return np.zeros(len(self.grids), np.int64)

    @cached_property
    def packed(self) -> _Packed:
        axes = list(dict.fromkeys(axis for grid in self.grids for axis in grid.axes))
        places = {axis: place for place, axis in enumerate(axes)}
        return _Packed(
            np.array([axis.column for axis in axes]),
            np.array([axis.discrete for axis in axes]),
            np.cumsum([0, *(len(axis.knots) for axis in axes)]),
            read_only(np.concatenate([axis.knots for axis in axes])),
            np.array([[*(places[axis] for axis in grid.axes), -1][:2] for grid in self.grids]),
            np.cumsum([0, *(grid.values.size for grid in self.grids)]),
            np.concatenate([grid.values.ravel() for grid in self.grids]),
        )


class GridSets:
    """Many sets of grids that share no axis. Each row takes the total of its own set."""

    def __init__(self, sets: Sequence[Sequence[Grid]]) -> None:
        counts = [(len({axis for grid in own for axis in grid.axes}), len(own)) for own in sets]
        self._firsts = np.cumsum([(0, 0), *counts], axis=0)  # each set's first axis and grid
        self._all = Grids([grid for own in sets for grid in own])

    def total(self, columns: Floats, sets: Indices) -> Floats:
        """(n,), for columns (n, p) whose `sets` (n,) are in order."""
        sums = np.zeros((len(columns), 1))
        if self._all.grids:
            _add_by_set(read_only(columns), sets, self._firsts, *self._all.packed, sums)
        return sums[:, 0]


def histogram(axes: Sequence[Axis], cells: Sequence[Cells], amounts: Floats) -> Floats:
    """Each row's amount, shared among the slots around it. It is shaped like a grid's values."""
    sums = np.zeros([axis.size for axis in axes])
    if len(axes) == 1:
        _spread_on_line(*cells[0], amounts, sums)
    else:
        _spread_on_plane(*cells[0], *cells[1], amounts, sums)
    return sums


@compiled()
def _locate(
    columns: Floats, column: int, knots: Floats, discrete: bool, low: Codes, share: Floats
) -> None:
    for start in range(0, len(low), _ROWS_AT_ONCE):
        own = slice(start, start + _ROWS_AT_ONCE)
        _locate_some(columns[own], column, knots, discrete, low[own], share[own])


@compiled(forceinline=True)
def _locate_some(
    columns: Floats,
    column: int,
    knots: Floats,
    discrete: bool,
    low: Codes,
    share: Floats,
) -> None:
    """Each step is a loop over the rows, with no branch to mispredict."""
    n, last = len(low), len(knots) - 1
    for row in range(n):
        low[row], share[row] = 0, columns[row, column]
    span = last + 1
    while span > 1:  # bisection, for the last knot that is not above the value
        half = span >> 1
        ahead = knots[half:]
        for row in range(n):
            low[row] += np.int32(half * (ahead[np.uint32(low[row])] <= share[row]))
        span -= half
    if discrete:
        for row in range(n):
            is_known = knots[np.uint32(low[row])] == share[row]
            low[row], share[row] = low[row] * is_known, is_known
        return
    for row in range(n):
        x, at = share[row], low[row]
        left, right = knots[np.uint32(at)], knots[np.uint32(min(at + 1, last))]
        is_between = (left <= x) & (x < right)
        low[row] = at + is_between
        share[row] = (x - left) / (right - left) if is_between else x == x


@compiled()
def _add_values(
    rows: Floats,
    columns: Indices,
    discrete: Mask,
    knot_starts: Indices,
    knots: Floats,
    axes: Indices,
    value_starts: Indices,
    values: Floats,
    groups: Indices,
    sums: Floats,
) -> None:
    shape = len(columns), min(len(rows), _ROWS_AT_ONCE)
    low, share = np.empty(shape, np.int32), np.empty(shape)
    totals = np.empty((sums.shape[1], shape[1]))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = rows[start : start + _ROWS_AT_ONCE]
        n = len(block)
        for a in range(len(columns)):
            own = knots[knot_starts[a] : knot_starts[a + 1]]
            _locate_some(block, columns[a], own, discrete[a], low[a, :n], share[a, :n])
        totals[:] = 0
        for grid in range(len(axes)):
            a, b, out = axes[grid, 0], axes[grid, 1], totals[groups[grid]]
            v = values[value_starts[grid] :]
            if b < 0:
                for row in range(n):
                    out[row] += _between(v, low[a, row], share[a, row])
                continue
            width = knot_starts[b + 1] - knot_starts[b] + 1
            for row in range(n):
                at, f, g = low[a, row] * width + low[b, row], share[a, row], share[b, row]
                out[row] += (1 - f) * _between(v, at, g) + f * _between(v, at + width, g)
        for row in range(n):
            for group in range(len(totals)):
                sums[start + row, group] = totals[group, row]


@compiled()
def _add_by_set(
    rows: Floats,
    sets: Indices,
    firsts: Indices,
    columns: Indices,
    discrete: Mask,
    knot_starts: Indices,
    knots: Floats,
    axes: Indices,
    value_starts: Indices,
    values: Floats,
    sums: Floats,
) -> None:
    start = 0
    for end in range(1, len(rows) + 1):
        if end < len(rows) and sets[end] == sets[start]:
            continue
        own = sets[start]
        a, b, first, last = firsts[own, 0], firsts[own + 1, 0], firsts[own, 1], firsts[own + 1, 1]
        _add_values(
            rows[start:end],
            columns[a:b],
            discrete[a:b],
            knot_starts[a:],
            knots,
            axes[first:last] - a,
            value_starts[first:],
            values,
            np.zeros(last - first, np.int64),
            sums[start:end],
        )
        start = end


@compiled(forceinline=True)
def _between(values: Floats, at: int, share: float) -> float:
    """An unsigned index spares the check for a negative one."""
    return float((1 - share) * values[np.uint64(at)] + share * values[np.uint64(at + 1)])


@compiled()
def _spread_on_line(low: Codes, share: Floats, amounts: Floats, sums: Floats) -> None:
    for row in range(len(amounts)):
        far = amounts[row] * share[row]
        sums[low[row]] += amounts[row] - far
        sums[low[row] + 1] += far


@compiled(fastmath={"contract"})
def _spread_on_plane(
    low: Codes, share: Floats, low2: Codes, share2: Floats, amounts: Floats, sums: Floats
) -> None:
    for row in range(len(amounts)):
        i, j, one = np.uint32(low[row]), np.uint32(low2[row]), np.uint32(1)
        far, g = amounts[row] * share[row], share2[row]
        near = amounts[row] - far
        sums[i, j] += near - near * g
        sums[i, j + one] += near * g
        sums[i + one, j] += far - far * g
        sums[i + one, j + one] += far * g
