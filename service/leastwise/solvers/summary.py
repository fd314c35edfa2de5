"""All that least squares needs to know about a set of rows, in a form that merges.

Rows may fall into strata: the levels of one category, too many to give each a 0/1 column. The
scatter is taken about each stratum's own mean, so a level costs one row of means, not a row and a
column of the scatter. Without such a category there is one stratum.

If several categories are absorbed so, each row is in one stratum of each. The scatter is about the
means of the first category's, and a `Crossing` says how the strata overlap.

Merging follows Chan, Golub and LeVeque (1979). Nothing is ever subtracted from a total.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from leastwise.arrays import EPSILON, Codes, Floats, Indices, compiled
from leastwise.cores import in_parallel, unlocked_property
from leastwise.solvers.crossing import TOLERANCE, Cells, Crossing
from leastwise.solvers.indicators import Coded, indicator_moments

_BLOCK_CELLS = 1 << 19


def block_rows(width: int, n_strata: int = 1, n_coded: int = 0, n_parts: int = 1) -> int:
    """Rows that stay in cache together, yet are enough to pay for merging their summaries.

    They make one for each part, with `n_coded` more columns than the rows have: see `Coded`.
    """
    in_cache = _BLOCK_CELLS // max(width, 8)
    worth_merging = min(n_parts * (4 * n_strata + n_coded**2 // 4), 8 * in_cache)
    return max(2048, in_cache, worth_merging, 8 * n_strata)


class Sweep(NamedTuple):
    """Each column of [X y], fitted by the strata alone."""

    effects: Floats  # (strata, columns): a row's fitted value is the sum of its strata's
    within: Floats  # what is left, in the form of `Summary.within`


@dataclass(frozen=True)
class Summary:
    """Weighted moments of the columns [X y]: the target is always the last."""

    count: int
    weights: Floats  # (strata,)
    means: Floats  # (strata, columns)
    # The scatter about those means or, if `factored`, rows R with RᵀR equal to it. The factor keeps
    # twice the digits, and is smaller when there are fewer rows than columns.
    within: Floats
    factored: bool
    crossing: Crossing | None = None  # then it is never factored

    @property
    def width(self) -> int:
        """The columns of X."""
        return int(self.means.shape[1]) - 1

    @property
    def stratified(self) -> bool:
        return len(self.weights) > 1

    @property
    def sizes(self) -> tuple[int, ...]:
        """The strata of each absorbed category."""
        return self.crossing.sizes if self.crossing else (len(self.weights),)

    @property
    def n_intercepts(self) -> int:
        """The parameters that the strata amount to."""
        return sum(self.crossing.ranks) if self.crossing else int(np.count_nonzero(self.weights))

    @property
    def _first(self) -> tuple[Floats, Floats]:
        """The weights and means of the first category's strata, which hold each row once."""
        return self.weights[: self.sizes[0]], self.means[: self.sizes[0]]

    @unlocked_property
    def weight(self) -> float:
        return float(self._first[0].sum())

    @unlocked_property
    def mean(self) -> Floats:
        weights, means = self._first
        origin = means[weights.argmax()]
        return np.asarray(origin + weights @ (means - origin) / self.weight)

    @unlocked_property
    def squares(self) -> Floats:
        """Each column's sum of squares about its overall mean."""
        within, (weights, means) = self.within, self._first
        diagonal = np.einsum("ij,ij->j", within, within) if self.factored else within.diagonal()
        return np.asarray(diagonal + weights @ (means - self.mean) ** 2)

    @unlocked_property
    def swept(self) -> Sweep:
        if self.crossing is None:
            return Sweep(self.means, self.within)
        # A mean is rounded to its own size, which may be far more than the column's spread.
        rounding = 8 * EPSILON * np.abs(self.mean) * np.sqrt(self.weight)
        sums = self.weights[:, None] * (self.means - self.mean)
        effects, explained = self.crossing.solve(sums, TOLERANCE * np.sqrt(self.squares) + rounding)
        effects[: self.sizes[0]] += self.mean
        return Sweep(effects, self.within - explained)

    def scatter(self) -> Floats:
        """What the strata leave unexplained."""
        return self.within.T @ self.within if self.factored else self.swept.within

    def absorbing(self, kept: Sequence[int]) -> "Summary":
        """As if only these of the absorbed categories had been. With none, it is `pooled`."""
        if not kept:
            return self.pooled()
        if self.crossing is None or list(kept) == list(range(len(self.sizes))):
            return self
        spans, within = self.crossing.spans, self.within
        if kept[0]:
            within = within + self._between(spans[0]) - self._between(spans[kept[0]])
        strata = np.r_[tuple(spans[category] for category in kept)]
        crossing = self.crossing.among(kept) if len(kept) > 1 else None
        return Summary(
            self.count, self.weights[strata], self.means[strata], within, False, crossing
        )

    def _between(self, span: slice) -> Floats:
        rows = np.sqrt(self.weights[span])[:, None] * (self.means[span] - self.mean)
        return np.asarray(rows.T @ rows)

    def means_of(self, effects: Floats) -> Floats:
        """Each stratum's means of columns that are given as `effects` (strata, columns)."""
        if self.crossing is None:
            return effects
        everything = range(len(self.sizes))
        shared = self.crossing.overlap(effects, everything, everything)
        return np.asarray(effects + shared / np.maximum(self.weights, 1e-300)[:, None])

    def with_effects(self, effects: Floats) -> Self:
        """With such columns after the last."""
        means, added = np.hstack([self.means, self.means_of(effects)]), effects.shape[1]
        within = np.pad(self.within, ((0, 0 if self.factored else added), (0, added)))
        if self.crossing:
            first = self.crossing.spans[0]
            sums = self.weights[:, None] * (
                means - self.weights[first] @ means[first] / self.weight
            )
            within[-added:] = effects.T @ sums - means[first, -added:].T @ sums[first]
            within[:, -added:] = within[-added:].T
        return replace(self, means=means, within=within)

    def with_rows(self, rows: Floats) -> Self:
        """Add `rows`ᵀ`rows` to the scatter."""
        if self.factored:
            return replace(self, within=_compress(np.vstack([self.within, rows])))
        return replace(self, within=self.within + rows.T @ rows)

    def pooled(self, pulls: Floats | None = None) -> "Summary":
        """One stratum, in which each old stratum's mean counts as a row of weight `pulls`."""
        if not self.stratified:
            return self
        if self.crossing:
            return self.absorbing([0]).pooled(pulls)
        between = replace(self, weights=self.weights if pulls is None else pulls)
        rows = np.sqrt(between.weights)[:, None] * (self.means - between.mean)
        single = replace(self, weights=np.array([self.weight]), means=between.mean[None])
        return single.with_rows(rows)

    def uncentred(self) -> Self:
        """Moments about zero, for a fit through the origin."""
        rows = np.sqrt(self.weights)[:, None] * self.means
        return replace(self.with_rows(rows), means=np.zeros_like(self.means))

    def select(self, columns: Indices, scales: Floats | float = 1.0) -> Self:
        """These columns, divided by `scales`. The last of them is the new target."""
        within = self.within.take(columns, axis=1)
        within /= scales
        if not self.factored:
            within = within[columns] / np.reshape(scales, (-1, 1))
        return replace(self, means=self.means[:, columns] / scales, within=within)

    def rotate(self, rotation: Floats) -> Self:
        """The summary of [X·rotation y]."""

        def turn(rows: Floats) -> Floats:
            return np.column_stack([rows[:, :-1] @ rotation, rows[:, -1]])

        within = turn(self.within)
        within = _compress(within) if self.factored else turn(within.T)
        return replace(self, means=turn(self.means), within=within)

    def spectrum(self) -> tuple[Floats, Floats]:
        """Eigenvalues of X's scatter, largest first, and their vectors as columns."""
        if self.factored:
            _, roots, vectors = np.linalg.svd(self.within[:, :-1], full_matrices=False)
            return roots**2, vectors.T
        values, vectors = np.linalg.eigh(self.within[:-1, :-1])
        return np.maximum(values[::-1], 0), vectors[:, ::-1]

    def mean_residuals(self, slopes: Floats) -> Floats:
        """Each stratum's mean of y − X·slopes: (fits, strata) for slopes of shape (fits, width)."""
        return self.means[:, -1] - slopes @ self.means[:, :-1].T

    def squared_errors(self, slopes: Floats, intercepts: Floats, effects: Floats) -> Floats:
        """The SSE of several fits: slopes (fits, width), and effects (fits, strata)."""
        contrasts = np.column_stack([slopes, np.full(len(slopes), -1.0)])
        images = contrasts @ self.within.T
        within = np.einsum("ij,ij->i", images, images if self.factored else contrasts)
        residuals, first = self.mean_residuals(slopes) - intercepts[:, None], self.sizes[0]
        total = within + (residuals - effects)[:, :first] ** 2 @ self.weights[:first]
        if crossing := self.crossing:
            # For residuals r so far and the other categories' effects u: (r − u)² = r² + u(u − 2r).
            twice_first = effects.copy()
            twice_first[:, :first] *= 2
            shared = crossing.overlap(twice_first.T, crossing.others, range(len(self.sizes))).T
            own = effects * (self.weights * (effects - 2 * residuals) + shared)
            total += own[:, first:].sum(axis=1)
        return np.asarray(np.maximum(total, 0))


def merge(summaries: Sequence[Summary]) -> Summary:
    """The summary of all their rows together."""
    parts = [summary for summary in summaries if summary.count] or summaries[:1]
    if len(parts) == 1:
        return parts[0]
    weights, means, between = _merge_means(
        np.array([part.weights for part in parts]),
        np.array([part.means for part in parts]),
        parts[0].sizes[0],
    )
    if factored := parts[0].factored:
        within = _compress(np.vstack([*(part.within for part in parts), between]))
    else:
        within = between.T @ between
        for part in parts:
            within += part.within
    crossings = [part.crossing for part in parts if part.crossing]
    crossing = Crossing.merged(crossings, weights) if crossings else None
    return Summary(sum(part.count for part in parts), weights, means, within, factored, crossing)


def summarise(
    X: Floats,
    y: Floats,
    weights: Floats,
    strata: Codes,
    sizes: tuple[int, ...],
    factored: bool,
    rows: Indices | None = None,
    coded: Coded | None = None,
) -> Summary:
    """Summarise `rows` of X and y, or all of them, a block at a time.

    `strata` is (rows, absorbed categories), and `sizes` counts the strata of each. The indicators
    of `coded` become the summary's first columns. It can then not be `factored`.
    """
    chosen = np.arange(len(y)) if rows is None else rows
    size = block_rows(X.shape[1], sum(sizes), int(coded.sizes.sum()) if coded else 0)

    def summarise_block(start: int) -> Summary:
        block, crossing = chosen[start : start + size], None
        totals, means, centred = _centre(X, y, weights, strata, sum(sizes), block)
        within = _compress(centred) if factored else centred.T @ centred
        if coded:
            shares, own, cross = indicator_moments(coded, weights, strata, sizes, block, centred)
            means = np.hstack([shares, means])
            within = np.vstack([np.hstack([own, cross]), np.hstack([cross.T, within])])
        if len(sizes) > 1:
            cells = Cells(strata.take(block, axis=0).T.copy(), weights[block])
            crossing = Crossing(sizes, totals, (cells,))
        return Summary(len(block), totals, means, within, factored, crossing)

    blocks = in_parallel(summarise_block, range(0, max(len(chosen), 1), size))
    total = next(blocks)
    for summary in blocks:
        total = merge([total, summary])
    return total


def triangular_factor(rows: Floats) -> Floats:
    return np.asarray(np.linalg.qr(rows, mode="r"))


def _compress(rows: Floats) -> Floats:
    return triangular_factor(rows) if len(rows) > rows.shape[1] else rows


@compiled()
def _centre(
    X: Floats, y: Floats, weights: Floats, strata: Codes, n_strata: int, rows: Indices
) -> tuple[Floats, Floats, Floats]:
    """Each stratum's weight and means, and the rows of [X y] about the first's, times √weight."""
    count, width = len(rows), X.shape[1] + 1
    centred, own_weights = np.empty((count, width)), np.empty(count)
    own_strata = np.empty((strata.shape[1], count), np.uint32)
    for i in range(count):  # a loop that only fetches has many rows on their way at once
        row = np.uint64(rows[i])
        for j in range(width - 1):
            centred[i, j] = X[row, j]
        centred[i, width - 1], own_weights[i] = y[row], weights[row]
        for category in range(len(own_strata)):
            own_strata[category, i] = strata[row, category]
    totals, means = np.zeros(n_strata), np.zeros((n_strata, width))
    # Summing distances from a stratum's first row loses no digits to a large offset.
    origins = np.zeros((n_strata, width))
    for category in range(len(own_strata)):
        for i in range(count):
            stratum, weight = own_strata[category, i], own_weights[i]
            if totals[stratum] == 0:
                for j in range(width):
                    origins[stratum, j] = centred[i, j]
            totals[stratum] += weight
            for j in range(width):
                means[stratum, j] += weight * (centred[i, j] - origins[stratum, j])
    for place in range(n_strata):
        for j in range(width):
            means[place, j] /= max(totals[place], 1e-300)
    for i in range(count):
        stratum, root = own_strata[0, i], np.sqrt(own_weights[i])
        for j in range(width):
            centred[i, j] = (centred[i, j] - origins[stratum, j] - means[stratum, j]) * root
    return totals, means + origins, centred


@compiled()
def _merge_means(weights: Floats, means: Floats, n_first: int) -> tuple[Floats, Floats, Floats]:
    """Merged weights and means, and rows whose scatter is what lies between the parts."""
    n_parts, n_strata, width = means.shape
    totals, merged = np.zeros(n_strata), np.zeros((n_strata, width))
    between = np.empty(((n_parts - 1) * n_first, width))
    count = 0
    for part in range(n_parts):
        for stratum in range(n_strata):
            before, added = totals[stratum], weights[part, stratum]
            if added == 0:
                continue
            totals[stratum] += added
            share, is_apart = added / totals[stratum], before > 0 and stratum < n_first
            for j in range(width):
                step = means[part, stratum, j] - merged[stratum, j]
                merged[stratum, j] += share * step
                if is_apart:
                    between[count, j] = np.sqrt(before * share) * step
            count += is_apart
    return totals, merged, between[:count]
