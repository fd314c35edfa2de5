"""The additive functions of many groups, evaluated in one call however their rows are mixed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leastwise.arrays import Codes, Floats, Indices
from leastwise.features.readings import Readings
from leastwise.model.functions.additive import Additive
from leastwise.solvers.additive.grids import Grid, GridSets
from leastwise.solvers.additive.scales import Scale


class AdditiveStack:
    """For members with no remainder. A row gets exactly what its member alone would give it."""

    def __init__(self, members: Sequence[Additive]) -> None:
        self._members = members
        parts = sorted({part for own in members for part in own.readings.calendar})
        self._readings = Readings(calendar=parts)
        self._grids: GridSets | None = None
        self._intercepts = np.array([own.intercept for own in members])
        self._scales = {
            Scale(name): np.array([own.scale == name for own in members])
            for name in {own.scale for own in members} - {"identity"}
        }
        self._shifts = np.array([own.shift * (own.scale == "log") for own in members])
        self._lows = np.array([own.least_response for own in members], float)
        self._highs = np.array([own.greatest_response for own in members], float)

    def respond(self, numbers: Floats, codes: Codes, members: Indices) -> Floats:
        """For rows that are sorted by their `members`."""
        if self._grids is None:  # it takes rows to tell how many plain columns there are
            width = numbers.shape[1] + codes.shape[1]
            self._grids = GridSets([self._on_shared_readings(own, width) for own in self._members])
        sums = self._grids.total(self._readings.of(numbers, codes), members)
        sums += self._intercepts[members]
        with np.errstate(over="ignore"):
            for scale, is_used in self._scales.items():
                sums = np.where(is_used[members], scale.undo(sums), sums)
        sums -= self._shifts[members]
        return np.asarray(np.clip(sums, self._lows[members], self._highs[members]))

    def _on_shared_readings(self, member: Additive, n_columns: int) -> list[Grid]:
        """Members differ in the parts of dates that they read, which follow the plain columns."""
        parts = map(self._readings.calendar.index, member.readings.calendar)
        places = [*range(n_columns), *(n_columns + place for place in parts)]
        grids = member.grids.grids
        moved = {a: replace(a, column=places[a.column]) for grid in grids for a in grid.axes}
        return [Grid(tuple(moved[axis] for axis in grid.axes), grid.values) for grid in grids]
