"""Rows on their way to a prediction."""

from leastwise.arrays import Codes, Floats
from leastwise.features.blueprint import Blueprint


class Expanded:
    """Typed cells, and their design, which is made only if a function asks for it."""

    __slots__ = ("_compact", "_design", "blueprint", "codes", "numbers", "term_means")

    def __init__(
        self, blueprint: Blueprint, term_means: Floats, numbers: Floats, codes: Codes
    ) -> None:
        self.blueprint, self.term_means = blueprint, term_means
        self.numbers, self.codes = numbers, codes
        self._design: Floats | None = None
        self._compact: Floats | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def design(self) -> Floats:
        """(rows, width)"""
        if self._design is None:
            self._design = self.blueprint.design(self.numbers, self.codes, self.term_means)
        return self._design

    @property
    def compact(self) -> Floats:
        """The design without the columns that codes stand for: see `Compact`."""
        if self._compact is None:
            layout = self.blueprint.layout
            if len(layout.compact.places) == layout.width:
                return self.design
            self._compact = self.blueprint.compact_design(self.numbers, self.codes, self.term_means)
        return self._compact

    @property
    def strata(self) -> Codes:
        return self.blueprint.strata(self.codes)
