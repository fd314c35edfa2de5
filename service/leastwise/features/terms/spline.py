"""A spline as terms: for each knot a hat, which is 1 there and falls to 0 at its neighbours.

A weighted sum of hats is the straight pieces through the points (knot, weight).
"""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.arrays import Codes, Floats, Indices, compiled
from leastwise.features.calendar import PERIODS, part_expression, part_label, part_of
from leastwise.features.expressions import Expression, Input, Lookup, Side, interpolate
from leastwise.features.spline import Cycle
from leastwise.features.terms.block import Factor, NumberExpressions, Scales, Term, TermBlock
from leastwise.solvers.additive.grids import Axis
from leastwise.tables.table import Column


@dataclass(frozen=True, eq=False)
class _Hats(TermBlock):
    column: Column
    place: int  # among the numbers
    knots: Floats

    @abstractmethod
    def _labels(self) -> list[str]: ...

    def terms(self) -> list[Term]:
        name, labels = self.column.name, enumerate(self._labels())
        return [Term((), (Factor(self.start, code, name, label),)) for code, label in labels]

    def _write(
        self, values: Floats, axis: Axis, terms: Indices, gap: float, design: Floats
    ) -> bool:
        """`terms` gives each of the axis's slots its place in this block, or −1 for none."""
        low, share = axis.locate(values[:, None])
        unknown = _write_hats(low, share, terms, gap, self.start, self.size, design)
        return unknown and math.isnan(gap)

    def _heights(self, weights: Mapping[int, Expression]) -> Floats:
        return np.array([weights.get(place, 0.0) for place in range(self.size)], np.float64)


@dataclass(frozen=True, eq=False)
class Bends(_Hats):
    """How far a curve lies above the column's own straight term, at each inner knot.

    The outer knots have no hat. So that term's slope is the curve's mean slope over the training
    range, and beyond the range it is all that is left.
    """

    is_logged: bool

    @property
    def size(self) -> int:
        return len(self.knots) - 2

    @property
    def is_numeric(self) -> bool:
        return True

    def _labels(self) -> list[str]:
        knots = np.exp(np.minimum(self.knots, 700)) if self.is_logged else self.knots
        if self.column.type == "date":
            minutes = np.rint(knots[1:-1] * 1440).astype(np.int64).astype("M8[m]")
            return list(np.datetime_as_string(minutes, "auto"))
        # With enough digits to tell each knot well from its neighbours.
        nearest = np.minimum(np.diff(knots)[1:], np.diff(knots)[:-1])
        digits = 3 + np.log10(1 + np.abs(knots[1:-1]) / np.maximum(nearest, 1e-300))
        rounded = (
            float(f"{k:.{min(int(d), 17)}g}") for k, d in zip(knots[1:-1], digits, strict=True)
        )
        return [f"{knot:.15g}" for knot in rounded]

    @cached_property
    def _slots(self) -> tuple[Axis, Indices]:
        return Axis(0, self.knots), np.array([-1, -1, *range(self.size), -1])

    def expand(self, numbers: Floats, codes: Codes, scales: Scales, design: Floats) -> bool:
        cells = numbers[:, self.place]
        filled = np.where(np.isnan(cells), scales.fills[self.place], cells)
        return self._write(filled, *self._slots, np.nan, design)

    def weighted_sum(
        self, weights: Mapping[int, Expression], numbers: NumberExpressions
    ) -> Expression:
        heights = np.pad(self._heights(weights), 1)
        return interpolate(numbers.filled(self.place), self.knots, heights) if weights else 0.0


@dataclass(frozen=True, eq=False)
class Recurring(_Hats):
    """A date's weekday, season or hour. The last knot is joined to the first.

    The hats sum to 1, as a category's indicators do, and where every row is at a knot they are
    those indicators. A gap has an equal share of each.
    """

    cycle: Cycle

    @property
    def size(self) -> int:
        return len(self.knots)

    @property
    def is_numeric(self) -> bool:
        return False

    def _labels(self) -> list[str]:
        if self.cycle == "hour":
            return ["{:02}:{:02}".format(*divmod(round(60 * knot), 60)) for knot in self.knots]
        return [str(part_label(knot, self.cycle)) for knot in self.knots]

    @cached_property
    def _slots(self) -> tuple[Axis, Indices]:
        knots, period = self.knots, PERIODS[self.cycle]
        wrapped = np.concatenate([knots[-1:] - period, knots, knots[:1] + period])
        return Axis(0, wrapped), np.array([-1, self.size - 1, *range(self.size), 0])

    def expand(self, numbers: Floats, codes: Codes, scales: Scales, design: Floats) -> bool:
        gap = np.nan if math.isnan(scales.fills[self.place]) else 1 / self.size
        return self._write(part_of(numbers[:, self.place], self.cycle), *self._slots, gap, design)

    def weighted_sum(
        self, weights: Mapping[int, Expression], numbers: NumberExpressions
    ) -> Expression:
        (axis, terms), heights = self._slots, self._heights(weights)
        x = part_expression(numbers.filled(self.place), self.cycle)
        side = Side(x, axis.knots, cell=Input(self.column.name))
        return Lookup((side,), np.append(heights.mean(), heights[terms[1:]])) if weights else 0.0


@compiled()
def _write_hats(
    low: Codes, share: Floats, terms: Indices, gap: float, start: int, size: int, design: Floats
) -> bool:
    any_gap = False
    for i in range(len(low)):
        own, is_gap = design[i, start : start + size], low[i] == 0 and share[i] == 0
        own[:] = gap if is_gap else 0.0
        any_gap |= is_gap
        left, right = terms[low[i]], terms[low[i] + 1]
        if left >= 0:
            own[left] = 1 - share[i]
        if right >= 0 and not is_gap:
            own[right] = share[i]
    return any_gap
