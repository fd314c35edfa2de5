"""Which columns a model reads, and the terms that it makes of them."""

from collections import defaultdict
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import sparse

from leastwise.arrays import Indices, Mask
from leastwise.features.category import Category
from leastwise.features.compact import Compact
from leastwise.features.spline import Spline
from leastwise.features.terms.absorbed import Absorbed
from leastwise.features.terms.block import Term, TermBlock
from leastwise.features.terms.levels import Levels
from leastwise.features.terms.number import Numbers
from leastwise.features.terms.product import Interaction, Powers
from leastwise.features.terms.spline import Bends, Recurring
from leastwise.fields import Stored, require
from leastwise.solvers.summary import block_rows
from leastwise.tables.table import Column


class Layout(Stored):
    """The structure of a model, which all its folds share. `blocks` lists its terms in order."""

    target: Column
    numbers: list[Column]
    categories: list[Category]
    order: list[str]  # the features' names, as the table had them
    logged: list[str]  # the target may be among them
    degree: int = Field(ge=1, le=30)
    interactions: list[tuple[str, str]]
    n_absorbed: int = Field(ge=0)  # they are the last of the categories, the largest first
    splines: list[Spline] = Field(default_factory=list)
    exposure: str | None = None  # a column in `logged`, whose terms are all 0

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
        require(self.exposure in {None, *numeric.intersection(self.logged)}, "a bad exposure")
        require(self.n_absorbed <= len(self.categories), "no category to absorb")
        dense = numeric | {category.column.name for category in self.dense_categories}
        for pair in self.interactions:
            require(len(dense.intersection(pair)) == 2, "an interaction needs two columns")
            require(self.degree == 1 or not numeric.issuperset(pair), "a term is repeated")
        require(len(set(map(frozenset, self.interactions))) == len(self.interactions), "repeats")
        dates = {column.name for column in self.numbers if column.type == "date"}
        for spline in self.splines:
            require(spline.column in (dates if spline.cycle else numeric), "a spline has no column")
        return self

    def grouped_by(self, category: Category, order: list[str]) -> "Layout":
        """With a last category that says whose model a row gets. It adds no design column."""
        categories = [*self.categories, category]
        return self._with(categories=categories, order=order, n_absorbed=self.n_absorbed + 1)

    @cached_property
    def ungrouped(self) -> "Layout":
        """The other way: each group's own layout."""
        *others, by = self.categories
        order = [name for name in self.order if name != by.column.name]
        return self._with(categories=others, order=order, n_absorbed=self.n_absorbed - 1)

    def _with(self, **changes: Any) -> "Layout":
        return Layout(**{name: getattr(self, name) for name in Layout.model_fields} | changes)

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
        return self.categories[: len(self.categories) - self.n_absorbed]

    @cached_property
    def blocks(self) -> list[TermBlock]:
        """Numeric columns, powers, splines, levels, interactions, and last absorbed categories."""
        blocks: list[TermBlock] = [Numbers(0, len(self.numbers))]

        def end() -> int:
            return int(blocks[-1].span.stop)

        def block_of(name: str) -> TermBlock:
            return by_category.get(name) or Numbers(self.number_places[name], 1)

        blocks.append(Powers(end(), len(self.numbers), self.degree))
        for spline in self.splines:
            place = self.number_places[spline.column]
            own = end(), self.numbers[place], place, np.array(spline.knots)
            is_logged = spline.column in self.logged
            blocks.append(Recurring(*own, spline.cycle) if spline.cycle else Bends(*own, is_logged))
        by_category = {}
        for place, category in enumerate(self.dense_categories):
            blocks.append(Levels(end(), category, place))
            by_category[category.column.name] = blocks[-1]
        for first, second in self.interactions:
            blocks.append(Interaction(end(), block_of(first), block_of(second)))
        for place in range(len(self.dense_categories), len(self.categories)):
            blocks.append(Absorbed(end(), self.categories[place], place))
        return [block for block in blocks if block.size]

    @cached_property
    def level_blocks(self) -> list[Levels]:
        """One for each category, in their order."""
        return [block for block in self.blocks if isinstance(block, Levels)]

    @cached_property
    def level_starts(self) -> Indices:
        return np.array([block.start for block in self.level_blocks], np.int64)

    @cached_property
    def absorbed(self) -> list[Absorbed]:
        return [block for block in self.blocks if isinstance(block, Absorbed)]

    @cached_property
    def strata_sizes(self) -> tuple[int, ...]:
        return tuple(block.size for block in self.absorbed) or (1,)

    @cached_property
    def compact(self) -> Compact:
        return Compact.of(self.blocks, self.products)

    @cached_property
    def has_products(self) -> bool:
        return (self.degree > 1 and bool(self.numbers)) or bool(self.interactions)

    @cached_property
    def n_terms(self) -> int:
        return int(self.blocks[-1].span.stop)

    @cached_property
    def width(self) -> int:
        """The columns of the design matrix: all the terms but the absorbed ones."""
        return self.absorbed[0].start if self.absorbed else self.n_terms

    @cached_property
    def block_rows(self) -> int:
        """For a pass that writes the whole design."""
        return block_rows(self.width, sum(self.strata_sizes))

    @cached_property
    def compact_rows(self) -> int:
        """For one that writes only the compact design."""
        return self.summary_rows(n_parts=1)

    def summary_rows(self, n_parts: int) -> int:
        """For one that sums the compact design of each part by itself."""
        compact, n_strata = self.compact, sum(self.strata_sizes)
        return block_rows(len(compact.places), n_strata, len(compact.level_places), n_parts)

    @cached_property
    def terms(self) -> list[Term]:
        return [term for block in self.blocks for term in block.terms()]

    @cached_property
    def places(self) -> dict[Term, int]:
        return {term: place for place, term in enumerate(self.terms)}

    @cached_property
    def products(self) -> Indices:
        """Rows (term, left, right): each term that is the product of two earlier ones."""
        return np.vstack([block.products for block in self.blocks])

    @cached_property
    def is_numeric(self) -> Mask:
        """For each design column: does it measure something, and not just mark rows?"""
        kinds, sizes = zip(*((block.is_numeric, block.size) for block in self.blocks), strict=True)
        return np.repeat(kinds, sizes)[: self.width]

    def columns_of(self, term: Term) -> list[str]:
        """The names of the distinct columns in a term."""
        names = [self.numbers[place].name for place in dict.fromkeys(term.numbers)]
        return names + [factor.column for factor in term.factors]

    @cached_property
    def terms_of(self) -> dict[str, list[int]]:
        """For each column, the places of the terms that it is part of."""
        places = defaultdict(list)
        for place, term in enumerate(self.terms):
            for name in self.columns_of(term):
                places[name].append(place)
        return places

    @cached_property
    def term_shares(self) -> sparse.csr_array:
        """(width, features): the columns of a term have equal shares in it."""
        order = {name: place for place, name in enumerate(self.order)}
        columns = map(self.columns_of, self.terms[: self.width])
        shares = [(i, order[name], 1 / len(own)) for i, own in enumerate(columns) for name in own]
        terms, features, values = np.reshape(shares, (-1, 3)).T
        places = terms.astype(int), features.astype(int)
        return sparse.csr_array((values, places), (self.width, len(order)))

    @cached_property
    def compact_shares(self) -> sparse.csr_array:
        """Its rows for the compact design."""
        return self.term_shares[self.compact.places]

    @cached_property
    def names(self) -> list[str]:
        """A name for each term. One that a column already has gets a mark: `a^2'`."""
        logged = set(self.logged)
        numbers = [f"log({c.name})" if c.name in logged else c.name for c in self.numbers]
        names: dict[str, None] = {}
        for term in self.terms:
            powers = ((place, term.numbers.count(place)) for place in dict.fromkeys(term.numbers))
            factors = [numbers[place] + f"^{power}" * (power > 1) for place, power in powers]
            factors += [f"{factor.column}[{factor.label}]" for factor in term.factors]
            name = "*".join(factors)
            while name in names:
                name += "'"
            names[name] = None
        return list(names)
