"""The knots that `smooth` and `calendar` give a column, and how they are chosen."""

import math
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import FiniteFloat, model_validator

from leastwise.arrays import Floats
from leastwise.features.calendar import PERIODS, part_of, recurring_parts
from leastwise.features.rows import Schema
from leastwise.fields import Stored, require
from leastwise.solvers.additive.bases import choose_knots

Cycle = Literal["weekday", "season", "hour"]

# Where each stretch of a cycle starts. A season's are the months, from 1 March.
_STRETCHES: dict[Cycle, Floats] = {
    "weekday": np.arange(7.0),
    "season": np.ceil(30.6 * np.arange(12) - 0.5),
    "hour": np.arange(24.0),
}
_MOST_KNOTS = 30


class Spline(Stored):
    """Straight pieces that join at the knots: along a column, or round a cycle of a date."""

    column: str
    cycle: Cycle | None
    knots: list[FiniteFloat]

    @model_validator(mode="after")
    def _knots_rise(self) -> Self:
        require(len(self.knots) > 1 and (np.diff(self.knots) > 0).all(), "the knots must rise")
        if self.cycle:
            require(self.knots[0] >= 0 and self.knots[-1] < PERIODS[self.cycle], "bad knots")
        return self


def learn_splines(schema: Schema, numbers: Floats) -> list[Spline]:
    """From the numeric columns of some training rows. The target plays no part."""
    splines: list[Spline] = []
    for column, cells in zip(schema.numbers, numbers.T, strict=True):
        if column.name not in (*schema.smooth, *schema.calendar):
            continue
        values = np.sort(cells[~np.isnan(cells)])
        cycles = list(_cycles(column.name, values)) if column.name in schema.calendar else []
        most = min(3 + int(math.cbrt(len(values))), _MOST_KNOTS)
        if any(spline.cycle == "season" for spline in cycles):  # or the trend would take it over
            most = min(most, 1 + int(np.ptp(values) / 365))
        if column.name in schema.smooth and len(values):
            knots = choose_knots(values, most)
            splines += (
                [Spline(column=column.name, cycle=None, knots=knots.tolist())]
                if len(knots) > 2
                else []
            )
        splines += cycles
    return splines


def _cycles(name: str, days: Floats) -> Iterator[Spline]:
    """A knot at the first value in each stretch that has rows, so that every knot has some."""
    shown = recurring_parts(days)
    for cycle in (cycle for cycle in _STRETCHES if cycle in shown):
        values = np.unique(part_of(days, cycle))
        stretches = np.searchsorted(_STRETCHES[cycle], values, side="right")
        if len(knots := values[np.diff(stretches, prepend=0) > 0]) > 1:
            yield Spline(column=name, cycle=cycle, knots=knots.tolist())
