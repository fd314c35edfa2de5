"""Least squares on the levels of several categories at once, with no column for any level.

Let D be the 0/1 matrix of rows × strata, with a 1 for each category in every row. Its Gram matrix
DᵀWD has the strata's weights on the diagonal. Off it is the weight that two strata share, which
`Crossing` keeps as a list of cells. So a product with it costs one look at each cell.

The first category's block is diagonal, and is eliminated exactly. Conjugate gradients solve for the
others. The system is singular, since a constant can move from one category's effects to another's,
but it is consistent, and from a start at zero they find the solution of least weighted length.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from leastwise.arrays import Codes, Floats, Indices, Mask, compiled
from leastwise.cores import unlocked_property
from leastwise.errors import Invalid

TOLERANCE = 1e-11  # of a residual, as a share of its column's length
_FLAT = 1e-12  # a direction with less relative curvature changes no fitted value
_FEW_CELLS, _FEW_CHUNKS = 1 << 22, 200  # up to these, equal cells are not worth adding up
_QUICK_ITERATIONS = 20  # nor are they for a solve that ends this soon
_FEWEST_PROBES, _MOST_PROBES = 2, 256


class Cells(NamedTuple):
    """Combinations of levels. One may be listed more than once."""

    strata: Codes  # (categories, cells)
    weights: Floats


@dataclass(frozen=True)
class Crossing:
    """How the strata of two or more categories overlap. They are numbered through all of them."""

    sizes: tuple[int, ...]
    weights: Floats  # (strata,)
    chunks: tuple[Cells, ...]  # not joined, so that folds can share those of their parts

    @classmethod
    def merged(cls, parts: Sequence[Self], weights: Floats) -> Self:
        """A running total is condensed now and then, so that its memory goes by the distinct
        combinations of levels, however many rows there are. A fold's parts are left as they are."""
        chunks = tuple(chunk for part in parts for chunk in part.chunks)
        lengths = [len(chunk.weights) for chunk in chunks]
        has_grown = len(chunks) > _FEW_CHUNKS or sum(lengths) > _FEW_CELLS + 4 * max(lengths)
        if has_grown and len(parts) == 2:
            chunks = (_distinct(chunks),)
        return cls(parts[0].sizes, weights, chunks)

    @unlocked_property
    def spans(self) -> list[slice]:
        return spans_of(self.sizes)

    @property
    def others(self) -> range:
        """The categories after the first."""
        return range(1, len(self.sizes))

    def among(self, kept: Sequence[int]) -> "Crossing":
        """Of these categories alone."""
        sizes, spans = tuple(self.sizes[c] for c in kept), [self.spans[c] for c in kept]
        moves = [[new.start - old.start] for new, old in zip(spans_of(sizes), spans, strict=True)]
        chunks = (Cells(s[list(kept)] + np.array(moves, np.int32), w) for s, w in self.chunks)
        return Crossing(sizes, np.concatenate([self.weights[s] for s in spans]), tuple(chunks))

    def overlap(self, effects: Floats, into: Iterable[int], of: Sequence[int]) -> Floats:
        """For each stratum of the categories `into`: Σ weight × effect over its rows, for the
        effects of the other categories among `of`. Both arrays are (strata, columns)."""
        effects = np.ascontiguousarray(effects)
        sums = np.zeros_like(effects)
        for target in into:
            for source in (category for category in of if category != target):
                for strata, weights in self.chunks:
                    _add_shared(strata[target], strata[source], weights, effects, sums)
        return sums

    def solve(self, sums: Floats, floors: Floats) -> tuple[Floats, Floats]:
        """Effects (strata, columns) with DᵀWD·effects = `sums`, to a residual of `floors`.

        Also the scatter (columns, columns) that they explain beyond what the first category does.
        """
        return self._solve(sums, floors, self._is_free)

    def _solve(self, sums: Floats, floors: Floats, is_free: Mask) -> tuple[Floats, Floats]:
        crossing, first, others = self, self.spans[0], self.others
        rest = slice(first.stop, None)
        weights = self.weights[:, None]
        inverse = np.divide(1, weights, out=np.zeros_like(weights), where=is_free[:, None])

        def with_first(effects: Floats, own_sums: Floats | float) -> Floats:
            """The first category's best effects, given the others'."""
            both = np.vstack([np.zeros((first.stop, effects.shape[1])), effects])
            both[first] = (own_sums - crossing.overlap(both, [0], others)[first]) * inverse[first]
            return both

        def pressure(both: Floats) -> Floats:
            shared = crossing.overlap(both, others, range(len(self.sizes)))
            return np.asarray(shared[rest] + weights[rest] * both[rest])

        right = sums[rest] - self.overlap(sums * inverse, others, [0])[rest]
        effects, residual = np.zeros_like(right), right.copy()
        direction = residual * inverse[rest]
        sizes = _dots(residual, direction)
        for iteration in range(1000 + 10 * len(right)):
            if not len(live := np.flatnonzero(sizes > floors**2)):
                # This form's error is the square of that in the effects.
                explained = effects.T @ (right + residual)
                return with_first(effects, sums[first]), (explained + explained.T) / 2
            if iteration == _QUICK_ITERATIONS:
                crossing = self._condensed
            own = direction.take(live, axis=1)
            image = pressure(with_first(own, 0.0))
            curvature = _dots(own, image)
            bends = curvature > _FLAT * _dots(own, own * weights[rest])
            steps = np.divide(sizes[live], curvature, out=np.zeros(len(live)), where=bends)
            effects[:, live] += steps * own
            residual[:, live] = left = residual.take(live, axis=1) - steps * image
            scaled = left * inverse[rest]
            new_sizes = _dots(left, scaled) * bends
            direction[:, live] = scaled + new_sizes / sizes[live] * own
            sizes[live] = new_sizes
        raise Invalid(
            "The categories' levels are linked by too little weight to tell their effects apart. "
            "Use algorithm=ridge, or leave one category out."
        )

    @unlocked_property
    def _condensed(self) -> "Crossing":
        """Levels that are slow to solve are thinly linked, so most of their cells are repeats."""
        return Crossing(self.sizes, self.weights, (_distinct(self.chunks),))

    @unlocked_property
    def _is_linked(self) -> Mask:
        """The strata that have rows, less one for each set of them that is cut off from the rest.

        Rows link a category's strata through those of an earlier one. The indicators of a linked
        set add up to the same on both sides, so one of them is redundant.
        """
        present = self.weights > 0
        kept = present.copy()
        for category in self.others:
            span = self.spans[category]
            roots = (self._roots(earlier, category)[span] for earlier in range(category))
            kept[span] &= ~max(roots, key=lambda is_root: np.count_nonzero(is_root & present[span]))
        return kept

    def _roots(self, earlier: int, category: int) -> Mask:
        """By union-find: of each linked set, the last stratum, which is one of `category`."""
        parents = np.arange(len(self.weights))
        n_sets = sum(
            int(np.count_nonzero(self.weights[self.spans[c]])) for c in (earlier, category)
        )
        for strata, _ in self.chunks:
            n_sets = _link(strata[earlier], strata[category], parents, n_sets)
        return np.asarray(parents == np.arange(len(parents)))

    @unlocked_property
    def _is_free(self) -> Mask:
        """A category that is fixed within each level of an earlier one gets no effects at all."""
        matters = [self._is_linked[span].any() for span in self.spans]
        return np.asarray((self.weights > 0) & np.repeat(matters, self.sizes))

    @unlocked_property
    def ranks(self) -> list[int]:
        """For each category, the parameters that it adds. Their sum is the rank of D."""
        kept = self._is_linked.copy()
        if sum(kept[span].any() for span in self.spans) > 2:
            for redundant in self._unweighted()._redundant(kept):
                kept[redundant] = False
        return [int(np.count_nonzero(kept[span])) for span in self.spans]

    def _unweighted(self) -> "Crossing":
        """The rank does not depend on the weights, and equal ones show it most clearly."""
        chunks = tuple(Cells(strata, np.ones(len(weights))) for strata, weights in self.chunks)
        counts = [np.bincount(strata.ravel(), minlength=len(self.weights)) for strata, _ in chunks]
        return Crossing(self.sizes, np.sum(counts, axis=0, dtype=float), chunks)

    def _redundant(self, kept: Mask) -> Iterator[Indices]:
        """Three categories can depend on each other where no two do, as age, year and cohort.

        Random effects are fitted to their own fitted values. What does not come back changed no
        fitted value, so those differences span the dependencies, up to the number of probes.
        """
        random, n_probes = np.random.default_rng(0), _FEWEST_PROBES
        everything, start = range(len(self.sizes)), self.sizes[0]
        kept, roots = kept.copy(), np.sqrt(np.maximum(self.weights, 1))[:, None]
        while True:
            probes = random.normal(size=(len(kept), n_probes)) * kept[:, None] / roots
            sums = self.weights[:, None] * probes + self.overlap(probes, everything, everything)
            found, _ = self._solve(sums, np.full(n_probes, TOLERANCE * np.sqrt(len(kept))), kept)
            lost = ((probes - found) * roots)[start:].T
            triangle, pivots = linalg.qr(lost, mode="r", pivoting=True)
            redundant = start + pivots[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-5)]
            yield redundant
            if len(redundant) < n_probes:
                return
            kept[redundant], n_probes = False, min(4 * n_probes, _MOST_PROBES)


def spans_of(sizes: Sequence[int]) -> list[slice]:
    """Where each category's strata are among all of them."""
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist())]


def _dots(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", left, right))


def _distinct(chunks: Sequence[Cells]) -> Cells:
    strata = np.hstack([chunk.strata for chunk in chunks])
    cells = strata[0].astype(np.int64)
    for own in strata[1:]:  # numbering the combinations afresh each time keeps the keys small
        keys, cells = np.unique((cells << 32) + own, return_inverse=True)
    distinct = np.empty((len(strata), len(keys)), np.int32)
    distinct[:, cells] = strata
    weights = np.bincount(cells, np.concatenate([chunk.weights for chunk in chunks]))
    return Cells(distinct, weights.astype(float))


@compiled(fastmath={"contract"})
def _add_shared(
    targets: Codes, sources: Codes, weights: Floats, effects: Floats, sums: Floats
) -> None:
    width = effects.shape[1]
    for cell in range(len(weights)):
        target, source, weight = np.uint32(targets[cell]), np.uint32(sources[cell]), weights[cell]
        for j in range(width):
            sums[target, j] += weight * effects[source, j]


@compiled()
def _link(lefts: Codes, rights: Codes, parents: Indices, n_sets: int) -> int:
    """Join the sets of each pair, under the higher root. Returns how many sets are left."""
    for cell in range(len(lefts)):
        if n_sets == 1:
            break
        left, right = np.int64(lefts[cell]), np.int64(rights[cell])
        while parents[left] != left:
            parents[left] = parents[parents[left]]
            left = parents[left]
        while parents[right] != right:
            parents[right] = parents[parents[right]]
            right = parents[right]
        parents[min(left, right)] = max(left, right)
        n_sets -= left != right
    return n_sets
