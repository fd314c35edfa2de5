"""The numbers that turn a layout's columns into a design matrix."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from pydantic import model_validator

from leastwise.arrays import EPSILON, Codes, Floats, Indices, compiled
from leastwise.features.layout import Layout, Term
from leastwise.fields import Stored, Vector, require
from leastwise.solvers.doubled import two_product, two_sum

Number = TypeVar("Number", float, Fraction)


class Blueprint(Stored):
    """A numeric column x (after any logarithm) enters terms as (x − centre) × factor.

    Factors are powers of two, so they cost no digits; one is 0 for a constant column.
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
        lengths = {len(values) for name, values in self if name != "layout"}
        require(lengths == {len(self.layout.numbers)}, "lengths differ")
        return self

    @cached_property
    def _fills(self) -> Floats:
        return np.where(self.imputed, self.means, np.nan)

    def design(self, numbers: Floats, codes: Codes, term_means: Floats | None = None) -> Floats:
        """The (rows, width) matrix of terms.

        Given `term_means`, they stand in wherever a term rests on what training never saw: a gap
        that is not imputed, a negative code, or a level whose own mean is zero.
        """
        layout = self.layout
        return _expand(
            numbers,
            codes,
            self.centres,
            self.factors,
            self._fills,
            layout.offsets,
            layout.products,
            np.ones(layout.width) if term_means is None else term_means,
            layout.width,
        )

    def groups(self, codes: Codes) -> Codes:
        """Each row's group, or −1 for one that training never saw."""
        if self.layout.grouped:
            return np.maximum(codes[:, -1], -1)
        return np.zeros(len(codes), np.int32)

    def rounding_errors(self, numbers: Floats, design: Floats) -> Floats:
        """What must be added to `design` to make it exact to twice the precision."""
        return _rounding_errors(numbers, design, self.centres, self.factors, self.layout.products)

    @property
    def noise(self) -> float:
        """The input's rounding error against its spread, which a large offset magnifies."""
        offset = np.abs(self.means * self.factors).max(initial=0)
        return min(32 * EPSILON * float(offset), 1e-5)

    def raw_scales(self) -> Floats:
        """For each design column: its values over those of the same term without `factors`."""
        scales = np.ones(self.layout.width)
        scales[: len(self.factors)] = self.factors
        for term, left, right in self.layout.products:
            scales[term] = scales[left] * scales[right]
        return scales

    def raw_shares(self, number: Callable[[float], Number]) -> Iterator[tuple[int, int, Number]]:
        """Multiply out the design columns: (raw, term, share), where term = Σ share × raw.

        `raw` counts from 1, and 0 is the constant. With `Fraction`, the shares are exact.
        """
        layout = self.layout
        slopes = list(map(number, self.factors.tolist()))
        constants = [-number(c) * s for c, s in zip(self.centres.tolist(), slopes, strict=True)]
        for place, (slope, constant) in enumerate(zip(slopes, constants, strict=True)):
            yield from ((place + 1, place, slope), (0, place, constant))
        for place in range(len(slopes), layout.width):
            term = layout.terms[place]
            yield from (
                (layout.places.get(Term(monomial, term.levels), -1) + 1, place, share)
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
def _expand(
    numbers: Floats,
    codes: Codes,
    centres: Floats,
    factors: Floats,
    fills: Floats,
    offsets: Indices,
    products: Indices,
    term_means: Floats,
    width: int,
) -> Floats:
    design = np.empty((len(numbers), width))
    for i in range(len(numbers)):
        # What is unknown is marked NaN, which spreads to every product that it is part of.
        unknown = 0
        for j in range(len(centres)):
            value = fills[j] if np.isnan(numbers[i, j]) else numbers[i, j]
            design[i, j] = (value - centres[j]) * factors[j]
            unknown += np.isnan(value)
        for c in range(len(offsets) - 1):
            known = codes[i, c] >= 0 and term_means[offsets[c] + codes[i, c]] != 0
            for j in range(offsets[c], offsets[c + 1]):
                design[i, j] = 0.0 if known else np.nan
            if known:
                design[i, offsets[c] + codes[i, c]] = 1.0
            unknown += not known
        for step in range(len(products)):
            left, right = design[i, products[step, 1]], design[i, products[step, 2]]
            design[i, products[step, 0]] = left * right
        for j in range(width if unknown else 0):
            if np.isnan(design[i, j]):
                design[i, j] = term_means[j]
    return design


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
