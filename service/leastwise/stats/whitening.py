"""The geometry of a least-squares fit, which gives leverage, standard errors and intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from leastwise.arrays import Codes, Floats, compiled
from leastwise.features.compact import Compact
from leastwise.fields import Matrix, Stored, Vector, require


class Whitening(Stored):
    """(design − Σ means[stratum]) · inverse is orthonormal over the weighted training rows."""

    means: Matrix  # (strata, width); with several absorbed categories, their effects on each term
    inverse: Matrix  # (width, rank)
    mean_variances: Vector  # 1 / each stratum's weight, or 0 without an intercept

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        require(self.means.shape == (len(self.mean_variances), len(self.inverse)), "shapes differ")
        require((self.mean_variances >= 0).all(), "a variance is negative")
        return self

    @cached_property
    def _with_unseen_stratum(self) -> tuple[Floats, Floats]:
        """Stratum −1 stands at the others' mean, and is as uncertain as the smallest of them."""
        centres = np.vstack([self.means, self.means.mean(axis=0)]) @ self.inverse
        return centres, np.append(self.mean_variances, self.mean_variances.max())

    def apply(self, design: Floats, strata: Codes) -> tuple[Floats, Floats]:
        """The rows' coordinates, and the variance of each one's fitted value, over σ²."""
        centres, variances = self._with_unseen_stratum
        coordinates = design @ self.inverse
        return coordinates, variances[strata[:, 0]] + _shift(coordinates, -centres, strata)

    def with_intercept(self, coordinates: Floats) -> Floats:
        """With the intercept's coordinate first. It is 0 if each stratum has its own."""
        constant = np.full(
            len(coordinates), np.sqrt(self.mean_variances[0]) * (len(self.means) == 1)
        )
        return np.column_stack([constant, coordinates])


@dataclass(frozen=True)
class CodedWhitening:
    """The same for training rows, from their compact design and their codes.

    Levels come first in the factorisation, so the first coordinates depend on the codes alone.
    Unless they are asked for, only their length is worked out, and no row of them is kept.
    """

    whitening: Whitening
    compact: Compact
    inverse: Floats  # (compact width, coordinates that are kept)
    # What each term of the design adds in a row that has its level, and then each stratum.
    hidden: Floats  # (width + strata, the first coordinates)
    kept: Floats  # (width + strata, the others)

    @classmethod
    def of(cls, whitening: Whitening, compact: Compact, keeps_all: bool) -> Self:
        inverse = whitening.inverse[compact.places]
        n_hidden = 0 if keeps_all else int(np.append(inverse.any(axis=0), True).argmax())
        shifts = np.vstack([whitening.inverse, -whitening.means @ whitening.inverse])
        hidden, kept = (own.copy() for own in np.split(shifts, [n_hidden], axis=1))
        return cls(whitening, compact, inverse[:, n_hidden:].copy(), hidden, kept)

    @cached_property
    def _hidden_products(self) -> tuple[Floats, Floats]:
        hidden = self.hidden
        return hidden @ hidden[: len(self.whitening.inverse)].T, (hidden * hidden).sum(axis=1)

    def apply(self, design: Floats, ones: Codes, weights: Floats) -> tuple[Floats, Floats]:
        """The coordinates that are kept, and the leverage. `ones` is from `Blueprint.ones`."""
        coordinates, n_levels = design @ self.inverse, len(self.compact.design_lookups)
        squares = _shift(coordinates, self.kept, ones)
        if self.hidden.size:
            squares += _squared_lengths(self.hidden, *self._hidden_products, ones, n_levels)
        # Each absorbed category takes its share of the leverage that the others leave. With more
        # than one, that is exact only in a balanced panel.
        left, width = np.ones(len(weights)), len(self.whitening.inverse)
        for strata in ones.T[n_levels:]:
            left *= 1 - weights * self.whitening.mean_variances.take(strata - width)
        return coordinates, np.minimum(1 - left + weights * squares, 1)

    def products(self, coordinates: Floats, ones: Codes, columns: Floats) -> Floats:
        """(rank, columns): each coordinate times each of `columns` (columns, rows), summed."""
        products = columns.dot(coordinates).T
        if not self.hidden.size:
            return np.asarray(products)
        return np.vstack(
            [self.hidden.T @ _sums_by_place(columns, ones, len(self.hidden)), products]
        )


@compiled(fastmath={"reassoc", "contract"})
def _shift(coordinates: Floats, shifts: Floats, places: Codes) -> Floats:
    """Add to each row, in place, the `shifts` at its `places`. Returns its squared length."""
    squares = np.empty(len(places))
    for i in range(len(places)):
        for k in range(places.shape[1]):
            place = places[i, k]
            for j in range(coordinates.shape[1]):
                coordinates[i, j] += shifts[place, j]
        total = 0.0
        for j in range(coordinates.shape[1]):
            total += coordinates[i, j] ** 2
        squares[i] = total
    return squares


@compiled(fastmath={"reassoc", "contract"})
def _squared_lengths(
    shifts: Floats, products: Floats, squares: Floats, places: Codes, n_levels: int
) -> Floats:
    """Of each row's sum of `shifts`, from their `products` with those of the design's terms and
    their own `squares`. A row's first `n_levels` places are such terms, and the others strata."""
    lengths = np.empty(len(places))
    for i in range(len(places)):
        total = 0.0
        for a in range(places.shape[1]):
            place = np.uint32(places[i, a])
            total += squares[place]
            for b in range(min(a, n_levels)):
                total += 2 * products[place, np.uint32(places[i, b])]
            for b in range(n_levels, a):  # two strata: there are too many pairs for a table
                for j in range(shifts.shape[1]):
                    total += 2 * shifts[place, j] * shifts[places[i, b], j]
        lengths[i] = max(total, 0.0)
    return lengths


@compiled()
def _sums_by_place(columns: Floats, places: Codes, n_places: int) -> Floats:
    sums = np.zeros((n_places, len(columns)))
    for i in range(len(places)):
        for k in range(places.shape[1]):
            place = np.uint32(places[i, k])
            for j in range(len(columns)):
                sums[place, j] += columns[j, i]
    return sums
