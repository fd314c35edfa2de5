"""The numeric columns themselves, centred and scaled."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Codes, Floats, compiled
from leastwise.features.expressions import Expression, product, total
from leastwise.features.terms.block import NumberExpressions, Scales, Term, TermBlock


@dataclass(frozen=True)
class Numbers(TermBlock):
    """They come first, so a column's place among the numbers is its place among the terms."""

    count: int

    @property
    def size(self) -> int:
        return self.count

    @property
    def is_numeric(self) -> bool:
        return True

    def terms(self) -> list[Term]:
        return [Term((place,)) for place in range(self.start, self.start + self.count)]

    def expand(self, numbers: Floats, codes: Codes, scales: Scales, design: Floats) -> bool:
        return _scale(numbers, *scales, design)

    def weighted_sum(
        self, weights: Mapping[int, Expression], numbers: NumberExpressions
    ) -> Expression:
        return total(product(w, numbers.scaled(self.start + i)) for i, w in weights.items())


@compiled()
def _scale(
    numbers: Floats, centres: Floats, factors: Floats, fills: Floats, design: Floats
) -> bool:
    unknown = 0
    for i in range(len(numbers)):
        for j in range(len(centres)):
            value = fills[j] if np.isnan(numbers[i, j]) else numbers[i, j]
            design[i, j] = (value - centres[j]) * factors[j]
            unknown += np.isnan(value)
    return unknown > 0
