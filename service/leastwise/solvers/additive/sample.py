"""The rows that an additive model learns from."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from leastwise.arrays import Floats, Indices
from leastwise.solvers.additive.grids import Axis, Cells, histogram

# trend: a date, whose curve carries on. cycle: its last value is next to its first.
# level: the codes of a category. holiday: the same, but too sparse to be part of a pair.
Kind = Literal["number", "trend", "cycle", "level", "holiday"]


@dataclass(frozen=True)
class Sample:
    columns: Floats  # (rows, columns), with NaN for a gap
    target: Floats
    weights: Floats
    _cells: dict[Axis, Cells] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, which: slice | Indices) -> Self:
        return type(self)(self.columns[which], self.target[which], self.weights[which])

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def thinned(self, most: int) -> Self:
        """At most so many rows, at random: a stride could fall in step with the weekdays."""
        if len(self) <= most:
            return self
        return self[np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))]

    def blocks(self, most: int) -> list[Self]:
        """Consecutive blocks of about equal length."""
        if len(self) <= most:
            return [self]
        size = -(-len(self) // -(-len(self) // most))
        return [self[start : start + size] for start in range(0, len(self), size)]

    def cells(self, axis: Axis) -> Cells:
        if axis not in self._cells:
            self._cells[axis] = axis.locate(self.columns)
        return self._cells[axis]

    def histogram(self, axes: tuple[Axis, ...], amounts: Floats) -> Floats:
        return histogram(axes, [self.cells(axis) for axis in axes], amounts)
