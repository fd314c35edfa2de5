"""What every term block can do. Fitting, prediction and the exports ask for nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from leastwise.arrays import Codes, Floats, Indices
from leastwise.features.expressions import Expression


class Factor(NamedTuple):
    """A part of a term that is not a numeric column itself, such as one level's indicator."""

    rank: int  # orders the factors in a term's name
    code: int
    column: str
    label: str


class Term(NamedTuple):
    """A product of numeric columns and other factors: `area^2`, `area*town[York]`."""

    numbers: tuple[int, ...] = ()  # places in `Layout.numbers`, sorted; a repeat is a power
    factors: tuple[Factor, ...] = ()

    def times(self, other: Self) -> "Term":
        numbers, factors = self.numbers + other.numbers, self.factors + other.factors
        return Term(tuple(sorted(numbers)), tuple(sorted(factors)))


class Scales(NamedTuple):
    """What one set of training rows taught of each numeric column: see `Blueprint`."""

    centres: Floats
    factors: Floats
    fills: Floats  # what stands in for a gap; NaN in a column that had none


class NumberExpressions(NamedTuple):
    """A numeric column by its place, for exports: with gaps filled, and then also scaled."""

    filled: Callable[[int], Expression]
    scaled: Callable[[int], Expression]


@dataclass(frozen=True)
class TermBlock(ABC):
    start: int  # of its terms among all the model's

    @property
    @abstractmethod
    def size(self) -> int:
        """Counted without listing the terms, so that too many can be refused at once."""

    @property
    @abstractmethod
    def is_numeric(self) -> bool:
        """A penalty sees numeric terms in standard deviations, and indicators as they are."""

    @abstractmethod
    def terms(self) -> list[Term]: ...

    @abstractmethod
    def expand(self, numbers: Floats, codes: Codes, scales: Scales, design: Floats) -> bool:
        """Write its columns of `design` (rows, width), in which earlier blocks' are written.

        A term that rests on something that training never saw is NaN. Returns whether it met any
        such thing; a product of earlier terms need not say so again.
        """

    @abstractmethod
    def weighted_sum(
        self, weights: Mapping[int, Expression], numbers: NumberExpressions
    ) -> Expression:
        """Σ weight × term. `weights` go by the term's place in this block, and omit zeros."""

    def moved(self, new_places: Indices) -> Self:
        """The same block, in a design that has each term at its new place."""
        return replace(self, start=int(new_places[self.start]))

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def products(self) -> Indices:
        """Rows (term, left, right), for its terms that are the product of two earlier ones."""
        return np.empty((0, 3), np.int64)
