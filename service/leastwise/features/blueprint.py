"""The numbers that turn a layout's columns into a design matrix."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, Self, TypeVar

import numpy as np
from pydantic import model_validator

from leastwise.arrays import EPSILON, Codes, Floats, Indices, compiled
from leastwise.features.expressions import Expression, Input, Operation, product, total
from leastwise.features.layout import Layout
from leastwise.features.terms.block import NumberExpressions, Scales, Term, TermBlock
from leastwise.features.unseen import fill_unknown
from leastwise.fields import Stored, Vector, require
from leastwise.solvers.doubled import two_product, two_sum

Number = TypeVar("Number", float, Fraction)


class Blueprint(Stored):
    """A layout, and what one set of training rows taught of its numeric columns.

    A column x (after any logarithm) enters terms as (x − centre) × factor, which keeps its powers
    from overflowing. Factors are powers of two, so they cost no digits. A constant column's is 0.
    """

    layout: Layout
    centres: Vector
    factors: Vector
    means: Vector  # what fills a gap, in the columns that are `imputed`
    imputed: list[bool]
    lows: Vector
    highs: Vector

    @model_validator(mode="after")
    def _has_an_entry_a_column(self) -> Self:
        lengths = {len(getattr(self, name)) for name in Blueprint.model_fields if name != "layout"}
        require(lengths == {len(self.layout.numbers)}, "lengths differ")
        return self

    @cached_property
    def scales(self) -> Scales:
        return Scales(self.centres, self.factors, np.where(self.imputed, self.means, np.nan))

    def design(self, numbers: Floats, codes: Codes, term_means: Floats | None = None) -> Floats:
        """The (rows, width) matrix of terms. Rows that training did not see need `term_means`."""
        layout = self.layout
        design = np.empty((len(numbers), layout.width))
        if self._expand(layout.blocks, numbers, codes, design) and term_means is not None:
            fill_unknown(design, term_means)
        return design

    def compact_design(
        self, numbers: Floats, codes: Codes, term_means: Floats | None = None
    ) -> Floats:
        """The columns of `design` that are among `Compact.places`."""
        compact = self.layout.compact
        design = np.empty((len(numbers), len(compact.places)))
        if self._expand(compact.blocks, numbers, codes, design) and term_means is not None:
            fill_unknown(design, term_means[compact.places])
        return design

    def _expand(
        self, blocks: list[TermBlock], numbers: Floats, codes: Codes, design: Floats
    ) -> bool:
        any_unknown = False
        for block in blocks:
            any_unknown |= block.expand(numbers, codes, self.scales, design)
        return any_unknown

    def strata(self, codes: Codes) -> Codes:
        """(rows, absorbed categories): each row's levels, numbered through all those categories,
        or −1 for one that training never saw. Without any, all rows are one stratum."""
        layout = self.layout
        strata = np.zeros((len(codes), len(layout.strata_sizes)), np.int32)
        for own, block in zip(strata.T, layout.absorbed, strict=False):
            levels = codes[:, block.place]
            own[:] = np.where(levels < 0, -1, levels + (block.start - layout.width))
        return strata

    def ones(self, codes: Codes) -> Codes:
        """For training rows, which have no unseen level: where each has a 1 that the compact design
        leaves out. First come its levels' terms, then its strata, numbered on from the design's."""
        layout = self.layout
        ones = np.full(
            (len(codes), len(layout.compact.coded) + (not layout.absorbed)), layout.width, np.int32
        )
        for own, block in zip(ones.T, layout.compact.coded, strict=False):
            np.add(codes[:, block.place], block.start, out=own)
        return ones

    def number_expressions(self) -> NumberExpressions:
        @cache
        def filled(place: int) -> Expression:
            name = self.layout.numbers[place].name
            value: Expression = Input(name)
            if name in self.layout.logged:
                value = Operation("log", (value,))
            return Operation("fill", (value, self.means[place])) if self.imputed[place] else value

        @cache
        def scaled(place: int) -> Expression:
            return product(total([filled(place), -self.centres[place]]), self.factors[place])

        return NumberExpressions(filled, scaled)

    def rounding_errors(self, numbers: Floats, design: Floats) -> Floats:
        """What must be added to the compact `design` to make it exact to twice the precision."""
        products = self.layout.compact.products
        return _rounding_errors(numbers, design, self.centres, self.factors, products)

    @property
    def noise(self) -> float:
        """The rounding error in the columns as they were sent, as a share of their spread.

        A column such as 1,000,000 ± 1 has six digits fewer than float64 offers, so less of it than
        usual must be taken for independent of the other columns.
        """
        return float(rounding_noise(self.means, self.factors))

    def raw_scales(self) -> Floats:
        """For each design column, the product of the `factors` that it was multiplied by."""
        scales = np.ones(self.layout.width)
        scales[: len(self.factors)] = self.factors
        for term, left, right in self.layout.products:
            scales[term] = scales[left] * scales[right]
        return scales

    def raw_shares(self, number: Callable[[float], Number]) -> Iterator[tuple[int, int, Number]]:
        """Each design column as a sum of raw terms, which are not centred or scaled.

        Say (x − 3)² = x² − 6x + 9. This yields (raw, term, share), where term = Σ share × raw.
        `raw` counts from 1, and 0 is the constant. With `Fraction`, the shares are exact.
        """
        slopes = list(map(number, self.factors.tolist()))
        constants = [-number(c) * s for c, s in zip(self.centres.tolist(), slopes, strict=True)]
        return raw_shares(self.layout, slopes, constants)


def rounding_noise(means: Floats, factors: Floats) -> Floats:
    """As `Blueprint.noise`, along the last axis."""
    return np.asarray(np.fmin(32 * EPSILON * np.abs(means * factors).max(-1, initial=0), 1e-5))


def raw_shares(
    layout: Layout, slopes: list[Any], constants: list[Any]
) -> Iterator[tuple[int, int, Any]]:
    """As `Blueprint.raw_shares`, for columns that enter as slope × x + constant."""
    for place, (slope, constant) in enumerate(zip(slopes, constants, strict=True)):
        yield from ((place + 1, place, slope), (0, place, constant))
    for place in range(len(slopes), layout.width):
        term = layout.terms[place]
        yield from (
            (layout.places.get(Term(monomial, term.factors), -1) + 1, place, share)
            for monomial, share in _multiplied_out(term, slopes, constants).items()
        )


def _multiplied_out(
    term: Term, slopes: list[Any], constants: list[Any]
) -> dict[tuple[int, ...], Any]:
    """The product of (slope × column + constant) over the term's numeric columns."""
    polynomial: dict[tuple[int, ...], Any] = {(): 1}
    for column in term.numbers:
        grown = {(*powers, column): share * slopes[column] for powers, share in polynomial.items()}
        for powers, share in polynomial.items():
            grown[powers] = grown.get(powers, 0) + share * constants[column]
        polynomial = grown
    return polynomial


@compiled()
def _rounding_errors(
    numbers: Floats, design: Floats, centres: Floats, factors: Floats, products: Indices
) -> Floats:
    errors = np.zeros_like(design)
    for i in range(len(numbers)):
        for j in range(len(centres)):
            if not np.isnan(numbers[i, j]):
                errors[i, j] = two_sum(numbers[i, j], -centres[j])[1] * factors[j]
        for step in range(len(products)):
            a, b = products[step, 1], products[step, 2]
            _, error = two_product(design[i, a], errors[i, a], design[i, b], errors[i, b])
            errors[i, products[step, 0]] = error
    return errors
