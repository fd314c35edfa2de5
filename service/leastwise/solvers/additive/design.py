"""Terms evaluated on rows, and the sums of their products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leastwise.arrays import Codes, Floats, Indices, compiled
from leastwise.solvers import singles
from leastwise.solvers.additive.bases import Basis
from leastwise.solvers.additive.grids import Grid
from leastwise.solvers.additive.sample import Sample
from leastwise.solvers.singles import Singles

_ROWS_AT_ONCE = 384  # their terms stay in the cache


@dataclass(frozen=True, eq=False)
class Effect:
    """A curve or a pair. Its terms are its basis's functions, or the products of two bases'."""

    bases: tuple[Basis, ...]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(basis.functions.shape[1] for basis in self.bases)

    @cached_property
    def spectra(self) -> Floats:
        """(terms, 4). A pair may be smooth or rough along each of its sides."""
        if len(self.bases) == 1:
            return self.bases[0].spectra
        first, second = (basis.side_spectra for basis in self.bases)
        return (first[:, None, :, None] * second[None, :, None, :]).reshape(-1, 4)

    def products(self, sample: Sample, amounts: Floats, *, squared: bool = False) -> Floats:
        """Σ amount × term for each term, or nearly Σ amount × term², from one histogram."""
        sums = sample.histogram(tuple(basis.axis for basis in self.bases), amounts)
        for basis in self.bases:
            sums = sums.T @ (basis.squares if squared else basis.functions)
        return sums.ravel()

    def sizes(self, sample: Sample) -> Floats:
        """Nearly each term's weighted mean square."""
        return self.products(sample, sample.weights, squared=True) / len(sample)

    def grid(self, coefficients: Floats) -> Grid:
        values = coefficients.reshape(self.shape)
        for basis in self.bases:
            values = values.T @ basis.functions.T
        return Grid(tuple(basis.axis for basis in self.bases), values)


@dataclass(frozen=True)
class Products:
    """Weighted sums over rows, for m terms Z and k responses Y."""

    gram: Floats  # (m, m): the lower triangle of ZᵀWZ, and zeros above it
    moments: Floats  # (k, m): YᵀWZ
    squares: Floats  # (k,): of each response
    count: int

    def __add__(self, other: Self) -> "Products":
        return Products(
            self.gram + other.gram,
            self.moments + other.moments,
            self.squares + other.squares,
            self.count + other.count,
        )


class Design:
    """A constant, then the chosen terms of some effects. It holds no rows."""

    def __init__(self, effects: Sequence[Effect], chosen: Sequence[Indices]) -> None:
        bases = list(dict.fromkeys(basis for effect in effects for basis in effect.bases))
        counts = [basis.functions.shape[1] for basis in bases]
        firsts = dict(zip(bases, np.cumsum([1, *counts]).tolist(), strict=False))
        factors = np.zeros((2, 1 + sum(map(len, chosen))), np.int64)  # function 0 is the constant
        at = 1
        for effect, terms in zip(effects, chosen, strict=True):
            places = np.unravel_index(terms, effect.shape)
            for side, basis in enumerate(effect.bases):
                factors[side, at : at + len(terms)] = firsts[basis] + places[side]
            at += len(terms)
        used, places_in_used = np.unique(factors, return_inverse=True)
        owners = np.repeat(np.arange(len(bases)), counts)
        starts = np.cumsum(np.append(0, np.array([b.axis.size for b in bases], np.int64)[owners]))
        self._axes = [basis.axis for basis in bases]
        self._factors = places_in_used.reshape(factors.shape)
        self._owners, self._starts = owners[used[1:] - 1], starts[used[1:] - 1]
        values = [np.zeros(0), *(basis.functions.T.ravel() for basis in bases)]
        self._values = np.concatenate(values, dtype=np.float32)
        self.size = at

    def blocks(self, sample: Sample) -> Iterator[tuple[slice, Singles]]:
        """Consecutive rows, and their terms (m, rows) times the root of each row's weight."""
        low = np.empty((len(self._axes), len(sample)), np.int32)
        share = np.empty(low.shape, np.float32)
        for place, axis in enumerate(self._axes):
            low[place], share[place] = sample.cells(axis)
        roots = np.sqrt(sample.weights).astype(np.float32)
        functions = self._owners, self._starts, self._values
        for start in range(0, len(sample), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            yield rows, _terms(low, share, start, roots[rows], *functions, self._factors)

    def products(self, sample: Sample, responses: Floats) -> Products:
        """For responses (k, rows). It sums in float32, so give it a few thousand rows at most."""
        gram = np.zeros((self.size, self.size), np.float32)
        moments = np.zeros((len(responses), self.size))
        weighted = responses * np.sqrt(sample.weights)
        narrow = weighted.astype(np.float32)
        for rows, terms in self.blocks(sample):
            singles.add_gram(gram, terms)
            for moment, response in zip(moments, narrow, strict=True):
                moment += terms @ response[rows]
        return Products(gram.astype(np.float64), moments, (weighted**2).sum(axis=1), len(sample))


@compiled(fastmath={"contract"})
def _terms(
    low: Codes,
    share: Singles,
    start: int,
    roots: Singles,
    owners: Indices,
    starts: Indices,
    values: Singles,
    factors: Indices,
) -> Singles:
    n = len(roots)
    functions = np.empty((1 + len(owners), n), np.float32)
    functions[0] = 1
    for k in range(len(owners)):
        own, out = values[starts[k] :], functions[k + 1]
        slots, shares = low[owners[k], start:], share[owners[k], start:]
        for row in range(n):
            at = np.uint32(slots[row])
            out[row] = own[at] + shares[row] * (own[at + np.uint32(1)] - own[at])
    terms = np.empty((factors.shape[1], n), np.float32)
    for term in range(len(terms)):
        first, second, out = functions[factors[0, term]], functions[factors[1, term]], terms[term]
        for row in range(n):
            out[row] = first[row] * second[row] * roots[row]
    return terms
