"""Which rows are held out, and which fold each of the others falls in.

A row's part depends only on the seed and its position among the kept rows, or on its group or its
date. It never depends on how the rows are cut into blocks.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from heapq import heapreplace
from typing import Self

import numpy as np

from leastwise.arrays import Codes, Floats, Indices, compiled
from leastwise.data.dataset import RowCounts
from leastwise.data.options import SplitOptions
from leastwise.data.timeline import Timeline, ordering
from leastwise.errors import Invalid, counted
from leastwise.features.rows import HELD_OUT, Rows

Parts = tuple[int, ...]

_IN_CACHE = 1024  # positions that are permuted together
USUAL_FOLDS = 5
_ROWS_FOR_USUAL_FOLDS = 10


@dataclass(frozen=True)
class DateBorders:
    """The parts of a forecast. Rows with no date go in the first, which is never held out."""

    column: str
    place: int  # among the numeric columns
    starts: Floats  # of each part but the first, and then of the test rows

    def parts(self, rows: Rows) -> Codes:
        dates = np.nan_to_num(rows.numbers[:, self.place], nan=-np.inf)
        parts = np.searchsorted(self.starts, dates, side="right").astype(np.int32)
        parts[parts == len(self.starts)] = HELD_OUT
        return parts


@dataclass(frozen=True)
class Split:
    strategy: str
    seed: int
    n_rows: int
    n_test: int
    n_folds: int
    group_parts: Codes | None = None
    timeline: DateBorders | None = None  # set if the fit is a forecast
    most_fitted: int | None = None  # a costly fit runs only so many folds, the last ones

    @classmethod
    def plan(
        cls,
        options: SplitOptions,
        counts: RowCounts,
        *,
        needs_folds: bool,
        folds_to_fit: Callable[[bool], int],
    ) -> Self:
        """Without `cv`, a fit gets the usual folds, unless it has few rows and nothing to tune.

        `folds_to_fit` is told whether they go by time.
        """
        n_rows, group_sizes = counts.n_rows, counts.group_sizes
        timeline = ordering(counts.timelines)
        strategy = options.cv_strategy or ("time" if timeline else "shuffle")
        n_test = math.ceil(round(n_rows * (options.test_size or 0), 9))
        if n_rows - n_test < 2:
            raise Invalid(
                f"A fit needs at least 2 rows, and has {n_rows - n_test}"
                + f" after `test_size` holds out {n_test}" * (n_test > 0)
                + ". Rows with no target or a weight under 1e-200 do not count, nor those with a "
                "gap if missing=drop."
            )
        order = np.random.default_rng(options.seed).permutation(np.flatnonzero(group_sizes))
        held = _hold_out_groups(order, group_sizes, n_test) if options.group else 0
        units = len(order) - held if options.group else n_rows - n_test
        most = units - (strategy == "time")
        n_folds = options.cv
        if n_folds is None:
            enough = n_rows - n_test >= _ROWS_FOR_USUAL_FOLDS and most >= 2
            n_folds = max(min(USUAL_FOLDS, most), 2) if needs_folds or enough else 0
        if n_folds > most:
            available = counted(units, "group" if options.group else "row")
            raise Invalid(
                f"{n_folds} folds can't be made of {available}. Lower `cv`; with cv=0, give "
                "`alpha` and every `auto` option a value."
            )
        parts = _deal_groups(order, held, group_sizes, n_folds) if options.group else None
        fitted = folds_to_fit(strategy == "time") if options.cv is None else None
        split = cls(strategy, options.seed, n_rows, n_test, n_folds, parts, None, fitted)
        return split._along(timeline) if timeline and strategy == "time" else split

    def _along(self, timeline: Timeline) -> Self:
        starts, ticks = timeline.borders(self.n_test, self.n_folds), timeline.ticks
        return replace(
            self,
            n_test=int(ticks.counts[ticks.starts >= starts[-1]].sum()),
            n_folds=len(starts) - 1,
            timeline=DateBorders(timeline.column, timeline.place, starts),
        )

    @property
    def n_parts(self) -> int:
        """Folds in time need one more part: the first is never held out."""
        return self.n_folds + (self.strategy == "time") if self.n_folds else 1

    @property
    def parts(self) -> Parts:
        """Those of the training rows."""
        return tuple(range(self.n_parts))

    @property
    def folds(self) -> list[tuple[Parts, int]]:
        """For each fold: the parts that it learns from, and the one that it is scored on."""
        parts = self.parts
        if self.strategy == "time":
            folds = [(parts[:held], held) for held in parts[1:]]
        else:
            folds = [(parts[:held] + parts[held + 1 :], held) for held in range(self.n_folds)]
        return folds[-self.most_fitted :] if self.most_fitted else folds

    def assign(self, rows: Rows) -> Rows:
        n_train = self.n_rows - self.n_test
        if self.group_parts is not None:
            return replace(rows, part=self.group_parts[rows.part])
        if self.n_parts == 1 and not self.n_test:
            return rows
        if self.timeline:
            return replace(rows, part=self.timeline.parts(rows))
        ranks = rows.position
        if self.strategy == "shuffle":
            ranks = _shuffled(ranks, self.n_rows, 2 * self.seed)
        return replace(rows, part=_stretches(ranks, n_train, self.n_parts))

    def spread(self, groups: Codes, rows: Rows) -> Rows:
        """Deal all the rows' random folds again, so that each has its share of every group."""
        if self.strategy != "shuffle":
            return rows
        order = np.argsort(groups * np.int64(self.n_rows) + self.tickets(rows))
        order, parts = order[rows.part[order] != HELD_OUT], rows.part.copy()
        parts[order] = np.arange(len(order)) % self.n_parts
        return replace(rows, part=parts)

    def tickets(self, rows: Rows) -> Indices:
        """Each row's place in another random order, for drawing samples."""
        return _shuffled(rows.position, self.n_rows, 2 * self.seed + 1)


def _hold_out_groups(order: Indices, sizes: Indices, n_test: int) -> int:
    """How many of the first groups come closest to `n_test` rows."""
    if not n_test:
        return 0
    if len(order) < 2:
        raise Invalid("`test_size` holds out whole groups, and `group` has only one value.")
    return int(np.abs(np.cumsum(sizes[order])[:-1] - n_test).argmin()) + 1


def _deal_groups(order: Indices, held: int, sizes: Indices, n_folds: int) -> Codes:
    """The largest group first, each to the fold that has the fewest rows so far."""
    parts = np.full(len(sizes), HELD_OUT, np.int32)
    rest = order[held:]
    loads = [(0, part) for part in range(max(n_folds, 1))]
    for group in rest[np.argsort(-sizes[rest], kind="stable")].tolist():
        load, part = loads[0]
        parts[group] = part
        heapreplace(loads, (load + int(sizes[group]), part))
    return parts


@compiled()
def _stretches(ranks: Indices, n_train: int, n_parts: int) -> Codes:
    parts = np.empty(len(ranks), np.int32)
    for i, rank in enumerate(ranks):
        parts[i] = int(rank * n_parts / n_train) if rank < n_train else HELD_OUT
    return parts


def _shuffled(positions: Indices, count: int, seed: int) -> Indices:
    keys = np.random.SeedSequence(seed).generate_state(8, np.uint64) >> np.uint64(1)
    return _permute(positions, count, max((count - 1).bit_length(), 2), keys.astype(np.int64))


@compiled()
def _permute(positions: Indices, count: int, bits: int, keys: Indices) -> Indices:
    """A keyed permutation of range(count), computed for any position alone.

    Each step is one-to-one on numbers of `bits` bits. A result past `count` is sent round again
    (cycle walking: Black and Rogaway, 2002).
    """
    mask, half = (1 << bits) - 1, (bits + 1) // 2
    ranks = np.empty_like(positions)
    moving, owners = np.empty(_IN_CACHE, np.int64), np.empty(_IN_CACHE, np.int64)
    for start in range(0, len(positions), _IN_CACHE):
        left = min(_IN_CACHE, len(positions) - start)
        for i in range(left):
            moving[i], owners[i] = positions[start + i], start + i
        while left:
            for step in range(4):
                factor, offset = keys[step] | 1, keys[step + 4]
                for i in range(left):
                    mixed = (moving[i] * factor + offset) & mask
                    moving[i] = mixed ^ (mixed >> half)
            again = 0
            for i in range(left):
                rank, owner = moving[i], owners[i]
                slot = np.uint64(again)  # unsigned, which spares a check for counting from the end
                ranks[np.uint64(owner)], moving[slot], owners[slot] = rank, rank, owner
                again += rank >= count
            left = again
    return ranks
