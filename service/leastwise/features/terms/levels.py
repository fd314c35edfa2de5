"""A category as terms: an indicator for each level, which is 1 in that level's rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Codes, Floats, compiled
from leastwise.features.category import Category
from leastwise.features.expressions import Expression, Select
from leastwise.features.terms.block import Factor, NumberExpressions, Scales, Term, TermBlock


@dataclass(frozen=True)
class Levels(TermBlock):
    category: Category
    place: int  # among the categories, and so the column of `codes` that it reads

    @property
    def size(self) -> int:
        return self.category.size

    @property
    def is_numeric(self) -> bool:
        return False

    def terms(self) -> list[Term]:
        name, labels = self.category.column.name, enumerate(self.category.labels)
        return [Term((), (Factor(self.place, code, name, label),)) for code, label in labels]

    def expand(self, numbers: Floats, codes: Codes, scales: Scales, design: Floats) -> bool:
        return _indicate(codes, self.place, self.start, self.size, design)

    def weighted_sum(
        self, weights: Mapping[int, Expression], numbers: NumberExpressions
    ) -> Expression:
        return Select(self.category, weights)

    def reference(self, term_means: Floats) -> int:
        """The term of the level that the others are compared with: the first that has rows."""
        return self.start + int((term_means[self.span] > 0).argmax())


@compiled()
def _indicate(codes: Codes, place: int, start: int, size: int, design: Floats) -> bool:
    unknown = False
    for i in range(len(codes)):
        code, own = codes[i, place], design[i, start : start + size]
        for j in range(size):
            own[j] = np.nan if code < 0 else 0.0
        if code >= 0:
            own[code] = 1.0
        unknown |= code < 0
    return unknown
