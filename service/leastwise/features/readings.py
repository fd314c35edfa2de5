"""The columns that an additive model reads: numbers, categories' codes, and dates' parts."""

from typing import Self

import numpy as np

from leastwise.arrays import Codes, Floats
from leastwise.features.calendar import PERIODS, Part, part_of, recurring_parts
from leastwise.features.layout import Layout
from leastwise.fields import Stored
from leastwise.solvers.additive.sample import Kind
from leastwise.tables.table import Column

_KINDS: dict[Part, Kind] = {
    "hour": "cycle",
    "weekday": "cycle",
    "day_of_month": "cycle",
    "season": "cycle",
    "calendar_day": "holiday",
    "nth_weekday": "holiday",
}


class Readings(Stored):
    calendar: list[tuple[int, Part]]  # each with its date's place among the numbers

    @classmethod
    def learn(cls, layout: Layout, numbers: Floats) -> Self:
        dates = [place for place, column in enumerate(layout.numbers) if column.type == "date"]
        return cls(
            calendar=[(at, part) for at in dates for part in recurring_parts(numbers[:, at])]
        )

    def of(self, numbers: Floats, codes: Codes) -> Floats:
        """(rows, readings)"""
        if not (codes.size or self.calendar):
            return numbers
        parts = (part_of(numbers[:, place], part)[:, None] for place, part in self.calendar)
        return np.concatenate([numbers, codes, *parts], axis=1)

    def sources(self, layout: Layout) -> list[tuple[Column, Part | None]]:
        """For each reading, its feature, and its part if it is a date's."""
        own = [(column, None) for column in layout.numbers + layout.category_columns]
        return [*own, *((layout.numbers[place], part) for place, part in self.calendar)]

    def kinds(self, layout: Layout) -> list[Kind]:
        by_type: dict[str, Kind] = {"number": "number", "date": "trend", "category": "level"}
        return [_KINDS[part] if part else by_type[own.type] for own, part in self.sources(layout)]

    def n_levels(self, layout: Layout) -> list[int]:
        """0 for a reading that is not a code."""
        of_parts = [PERIODS[part] * (_KINDS[part] == "holiday") for _, part in self.calendar]
        return [0] * len(layout.numbers) + [own.size for own in layout.categories] + of_parts
