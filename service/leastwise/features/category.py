"""A column of levels, and the code that each level has."""

from functools import cached_property

from leastwise.fields import Stored
from leastwise.tables.table import Column

GAP_LABEL, RARE_LABEL = "(missing)", "(other)"


class Category(Stored):
    """Codes run: each of `levels`, then one for all the `rare` ones, then one for the gap."""

    column: Column
    levels: list[str]
    rare: list[str]
    has_gaps: bool

    @property
    def size(self) -> int:
        return len(self.levels) + bool(self.rare) + self.has_gaps

    @cached_property
    def labels(self) -> list[str]:
        return self.levels + [RARE_LABEL] * bool(self.rare) + [GAP_LABEL] * self.has_gaps

    @property
    def distinct_labels(self) -> list[str]:
        """A label that a real level has taken gets a mark: `(missing)'`."""
        labels: dict[str, None] = {}
        for label in self.labels:
            while label in labels:
                label += "'"
            labels[label] = None
        return list(labels)

    @cached_property
    def codes(self) -> dict[str, int]:
        own = {level: code for code, level in enumerate(self.levels)}
        return own | dict.fromkeys(self.rare, len(self.levels))
