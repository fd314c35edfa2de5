"""Which columns a model reads, and the terms that it makes of them."""

import math
from collections import defaultdict
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from leastwise.arrays import Floats, Indices, Mask
from leastwise.fields import Stored, require
from leastwise.solvers.summary import block_rows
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

    @cached_property
    def codes(self) -> dict[str, int]:
        own = {level: code for code, level in enumerate(self.levels)}
        return own | dict.fromkeys(self.rare, len(self.levels))


class Term(NamedTuple):
    """A product of numeric columns and of 0/1 indicators."""

    numbers: tuple[int, ...] = ()  # places in `Layout.numbers`, sorted; a repeat is a power
    levels: tuple[tuple[int, int], ...] = ()  # (place in `Layout.categories`, code)

    def times(self, other: Self) -> "Term":
        numbers, levels = self.numbers + other.numbers, self.levels + other.levels
        return Term(tuple(sorted(numbers)), tuple(sorted(levels)))


class Layout(Stored):
    """Terms run: numeric columns, their powers and products, levels, interactions.

    If `grouped`, the last category's levels come after all those, and get no design column.
    """

    target: Column
    numbers: list[Column]
    categories: list[Category]
    order: list[str]  # the features' names, as the table had them
    logged: list[str]  # the target may be among them
    degree: int = Field(ge=1, le=30)
    interactions: list[tuple[str, str]]
    grouped: bool

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        names = [column.name for column in self._unordered_columns]
        require(names and sorted(names) == sorted(set(self.order)), "the columns differ")
        require(len(self.order) == len(names), "a column is repeated")
        require(all(column.type != "category" for column in self.numbers), "not numeric")
        for category in self.categories:
            require(category.column.type == "category", "not a category")
            distinct = len(category.codes) == len(category.levels) + len(category.rare)
            require(category.size and distinct, "bad levels")
        numeric = {column.name for column in self.numbers}
        require(set(self.logged) <= numeric | {self.target.name}, "only numbers have logarithms")
        require(self.categories or not self.grouped, "no category to group by")
        dense = numeric | {category.column.name for category in self.dense_categories}
        for pair in self.interactions:
            require(len(dense.intersection(pair)) == 2, "an interaction needs two columns")
            require(self.degree == 1 or not numeric.issuperset(pair), "a term is repeated")
        require(len(set(map(frozenset, self.interactions))) == len(self.interactions), "repeats")
        return self

    @property
    def _unordered_columns(self) -> list[Column]:
        return self.numbers + self.category_columns

    @cached_property
    def columns(self) -> list[Column]:
        by_name = {column.name: column for column in self._unordered_columns}
        return [by_name[name] for name in self.order]

    @cached_property
    def category_columns(self) -> list[Column]:
        return [category.column for category in self.categories]

    @cached_property
    def number_places(self) -> dict[str, int]:
        return {column.name: place for place, column in enumerate(self.numbers)}

    @cached_property
    def category_places(self) -> dict[str, int]:
        return {column.name: place for place, column in enumerate(self.category_columns)}

    @cached_property
    def level_codes(self) -> list[dict[str, int]]:
        return [category.codes for category in self.categories]

    @cached_property
    def by_position(self) -> tuple[list[Column], list[Column]]:
        """The numeric and the categorical columns, under the names that a bare X gives them."""
        names = {name: f"x{place}" for place, name in enumerate(self.order)}
        renamed = [c.model_copy(update={"name": names[c.name]}) for c in self._unordered_columns]
        return renamed[: len(self.numbers)], renamed[len(self.numbers) :]

    @cached_property
    def log_target(self) -> bool:
        return self.target.name in self.logged

    @cached_property
    def dense_categories(self) -> list[Category]:
        return self.categories[:-1] if self.grouped else self.categories

    @cached_property
    def n_groups(self) -> int:
        return self.categories[-1].size if self.grouped else 1

    @cached_property
    def has_products(self) -> bool:
        return (self.degree > 1 and bool(self.numbers)) or bool(self.interactions)

    @cached_property
    def _n_monomials(self) -> int:
        return math.comb(len(self.numbers) + self.degree, self.degree) - 1

    @cached_property
    def width(self) -> int:
        """The columns of the design matrix. It is counted without listing them."""
        sizes = {category.column.name: category.size for category in self.dense_categories}
        crossed = sum(sizes.get(a, 1) * sizes.get(b, 1) for a, b in self.interactions)
        return self._n_monomials + sum(sizes.values()) + crossed

    @cached_property
    def n_terms(self) -> int:
        return self.width + self.n_groups * self.grouped

    @cached_property
    def block_rows(self) -> int:
        return block_rows(self.width, self.n_groups)

    @cached_property
    def offsets(self) -> Indices:
        """Where each dense category's levels start among the terms, and where the last one ends."""
        sizes = [category.size for category in self.dense_categories]
        return np.cumsum([self._n_monomials, *sizes], dtype=np.int64)

    @cached_property
    def terms(self) -> list[Term]:
        crossed = {name for pair in self.interactions for name in pair}
        own = {
            c.name: [Term((place,))] for place, c in enumerate(self.numbers) if c.name in crossed
        }
        for place, category in enumerate(self.categories):
            own[category.column.name] = [Term((), ((place, c),)) for c in range(category.size)]
        terms = [
            Term(factors)
            for degree in range(1, self.degree + 1)
            for factors in combinations_with_replacement(range(len(self.numbers)), degree)
        ]
        terms += [term for category in self.dense_categories for term in own[category.column.name]]
        terms += [a.times(b) for x, y in self.interactions for a, b in product(own[x], own[y])]
        return terms + (own[self.categories[-1].column.name] if self.grouped else [])

    @cached_property
    def places(self) -> dict[Term, int]:
        return {term: place for place, term in enumerate(self.terms)}

    @cached_property
    def products(self) -> Indices:
        """Rows (term, left, right): each term that is the product of two earlier ones."""
        steps = []
        for place, (numbers, levels) in enumerate(self.terms if self.has_products else []):
            if len(numbers) + len(levels) > 1:
                left = Term(numbers, levels[:-1]) if levels else Term(numbers[:-1])
                right = Term((), levels[-1:]) if levels else Term(numbers[-1:])
                steps.append((place, self.places[left], self.places[right]))
        return np.array(steps, np.int64).reshape(-1, 3)

    @cached_property
    def is_numeric(self) -> Mask:
        """For each design column: is there a numeric column in it?"""
        return np.array([bool(term.numbers) for term in self.terms[: self.width]], np.bool_)

    def columns_of(self, term: Term) -> list[str]:
        """The names of the distinct columns in a term."""
        names = [self.numbers[place].name for place in dict.fromkeys(term.numbers)]
        return names + [self.categories[place].column.name for place, _ in term.levels]

    @cached_property
    def term_shares(self) -> tuple[Indices, Floats, Indices]:
        """Design columns listed by feature, the feature's share of each, and where each starts."""
        owned: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for place, term in enumerate(self.terms[: self.width]):
            for name in (names := self.columns_of(term)):
                owned[name].append((place, 1 / len(names)))
        places, shares = np.reshape([pair for own in owned.values() for pair in own], (-1, 2)).T
        return places.astype(int), shares, np.cumsum([0, *map(len, owned.values())])[:-1]

    @cached_property
    def names(self) -> list[str]:
        """A name for each term. One that a column already has gets a mark: `a^2'`."""
        logged = set(self.logged)
        numbers = [f"log({c.name})" if c.name in logged else c.name for c in self.numbers]
        names: dict[str, None] = {}
        for term in self.terms:
            powers = ((place, term.numbers.count(place)) for place in dict.fromkeys(term.numbers))
            factors = [numbers[place] + f"^{power}" * (power > 1) for place, power in powers]
            for place, code in term.levels:
                category = self.categories[place]
                factors.append(f"{category.column.name}[{category.labels[code]}]")
            name = "*".join(factors)
            while name in names:
                name += "'"
            names[name] = None
        return list(names)
