"""Terms that are the product of two earlier ones: polynomials and interactions."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from leastwise.arrays import Codes, Floats, Indices, compiled
from leastwise.features.expressions import Expression, product, total
from leastwise.features.terms.block import NumberExpressions, Scales, Term, TermBlock


@dataclass(frozen=True)
class _Products(TermBlock):
    def expand(self, numbers: Floats, codes: Codes, scales: Scales, design: Floats) -> bool:
        _multiply(self.products, design)
        return False


@dataclass(frozen=True)
class Powers(_Products):
    """Every product of 2 to `degree` numeric columns. They directly follow the columns."""

    n_numbers: int
    degree: int

    @property
    def size(self) -> int:
        return math.comb(self.n_numbers + self.degree, self.degree) - 1 - self.n_numbers

    @property
    def is_numeric(self) -> bool:
        return True

    @cached_property
    def _monomials(self) -> list[tuple[int, ...]]:
        """From degree 1, so that a monomial's place here is its place among the terms."""
        return [
            columns
            for degree in range(1, self.degree + 1)
            for columns in combinations_with_replacement(range(self.n_numbers), degree)
        ]

    def terms(self) -> list[Term]:
        return list(map(Term, self._monomials[self.span]))

    @cached_property
    def products(self) -> Indices:
        places = {columns: place for place, columns in enumerate(self._monomials)}
        steps = [(places[own], places[own[:-1]], own[-1]) for own in self._monomials[self.span]]
        return np.array(steps, np.int64)

    def weighted_sum(
        self, weights: Mapping[int, Expression], numbers: NumberExpressions
    ) -> Expression:
        return total(
            product(weight, *map(numbers.scaled, self._monomials[self.start + place]))
            for place, weight in weights.items()
        )


@dataclass(frozen=True)
class Interaction(_Products):
    """Each term of one block times each term of another."""

    left: TermBlock
    right: TermBlock

    @property
    def size(self) -> int:
        return self.left.size * self.right.size

    @property
    def is_numeric(self) -> bool:
        return self.left.is_numeric or self.right.is_numeric

    def moved(self, new_places: Indices) -> Self:
        left, right = self.left.moved(new_places), self.right.moved(new_places)
        return replace(super().moved(new_places), left=left, right=right)

    def terms(self) -> list[Term]:
        rights = self.right.terms()
        return [left.times(right) for left in self.left.terms() for right in rights]

    @cached_property
    def products(self) -> Indices:
        places = np.arange(self.size)
        lefts, rights = np.divmod(places, self.right.size)
        starts = [self.start, self.left.start, self.right.start]
        return np.asarray(np.column_stack([places, lefts, rights]) + starts)

    def weighted_sum(
        self, weights: Mapping[int, Expression], numbers: NumberExpressions
    ) -> Expression:
        """Σᵢ outerᵢ × (Σⱼ weightᵢⱼ × innerⱼ). The smaller block is the outer, for fewer sums."""
        order = 1 if self.left.size <= self.right.size else -1
        outer, inner = (self.left, self.right)[::order]
        rows: dict[int, dict[int, Expression]] = defaultdict(dict)
        for place, weight in weights.items():
            i, j = divmod(place, self.right.size)[::order]
            rows[i][j] = weight
        sums = {i: inner.weighted_sum(row, numbers) for i, row in rows.items()}
        return outer.weighted_sum(sums, numbers)


@compiled()
def _multiply(products: Indices, design: Floats) -> None:
    for row in design:
        for step in range(len(products)):
            row[products[step, 0]] = row[products[step, 1]] * row[products[step, 2]]
