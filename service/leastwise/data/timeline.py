"""Whether the rows follow a date feature, which makes the fit a forecast."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.arrays import Floats, Indices

FEWEST_DATES = 4  # one to hold out, and three to make two folds of
_MOST_UNDATED = 0.2  # of the rows
_MOST_TICKS = 1 << 18


@dataclass(frozen=True)
class Ticks:
    """How many rows each date has.

    Past `_MOST_TICKS` dates, they are rounded down to the smallest power of two days that leaves
    few enough. Those intervals nest, so the result does not depend on how the rows were cut.
    """

    starts: Floats  # rising
    counts: Indices
    width: float = 0.0  # 0 while the dates are exact

    @classmethod
    def of(cls, dates: Floats) -> "Ticks":
        return cls(*np.unique(dates, return_counts=True))._bounded()

    def __add__(self, other: Self) -> "Ticks":
        starts, counts = np.append(self.starts, other.starts), np.append(self.counts, other.counts)
        order = np.argsort(starts, kind="stable")
        return Ticks(starts[order], counts[order])._rounded(max(self.width, other.width))._bounded()

    def _rounded(self, width: float) -> "Ticks":
        starts = np.floor(self.starts / width) * width if width else self.starts
        firsts = np.flatnonzero(np.diff(starts, prepend=-np.inf))
        return Ticks(starts[firsts], np.add.reduceat(self.counts, firsts), width)

    def _bounded(self) -> "Ticks":
        ticks = self
        while len(ticks.starts) > _MOST_TICKS:
            # Dates that are a width apart stay apart, so the width must be more than this step.
            step = np.partition(np.diff(ticks.starts), -_MOST_TICKS)[-_MOST_TICKS]
            ticks = ticks._rounded(max(2 * ticks.width, math.ldexp(1, math.frexp(step)[1])))
        return ticks


@dataclass(frozen=True)
class Timeline:
    """A date feature over consecutive rows: its dates, and its steps from row to row."""

    column: str
    place: int  # among the numeric columns
    ticks: Ticks
    undated: int  # rows
    ends: Floats  # the first row's date and the last one's; empty if all are gaps
    steps: Floats  # how many rise, how many fall, and their total length in days

    @classmethod
    def of(cls, column: str, place: int, cells: Floats) -> Self:
        dates = cells[~np.isnan(cells)]
        ends, undated = np.append(dates[:1], dates[-1:]), len(cells) - len(dates)
        return cls(column, place, Ticks.of(dates), undated, ends, _steps(dates))

    def __add__(self, later: Self) -> "Timeline":
        ends = np.append(self.ends, later.ends)
        return Timeline(
            self.column,
            self.place,
            self.ticks + later.ticks,
            self.undated + later.undated,
            np.append(ends[:1], ends[-1:]),
            self.steps + later.steps + _steps(ends[1:3]),
        )

    @property
    def against(self) -> float:
        """The share of steps that go against the rest: 0 if sorted either way, ½ if shuffled."""
        return float(self.steps[:2].min() / self.steps[:2].sum())

    @property
    def orders_rows(self) -> bool:
        starts, counts = self.ticks.starts, self.ticks.counts
        if len(starts) < FEWEST_DATES or self.undated > _MOST_UNDATED * (
            counts.sum() + self.undated
        ):
            return False
        # A panel, sorted by store and then by date, goes back once for each store. Among n steps
        # of shuffled rows, the number that fall has a variance of n / 12.
        n_steps = self.steps[:2].sum()
        beyond_chance = (0.5 - self.against) * math.sqrt(12 * n_steps) > 4
        one_way = self.against == 0 or (self.against <= 0.25 and beyond_chance)
        # Rows that are sorted by day, but not within it, go both ways in small steps.
        deviation = np.average(np.abs(starts - np.average(starts, weights=counts)), weights=counts)
        return bool(one_way or self.steps[2] / n_steps < deviation / 10)

    def borders(self, n_test: int, n_folds: int) -> Floats:
        """The first date of each fold's held-out rows, and then that of the test rows.

        The folds share the later half of the training rows. One that learned from less would say
        little of the final model, and might never have seen a whole year. Borders move to the
        nearest change of date, so there are fewer folds than `n_folds` if dates run out.
        """
        starts = np.append(self.ticks.starts, np.inf)
        before = self.undated + np.append(0, np.cumsum(self.ticks.counts))  # rows, at each start

        def nearest(rows: Floats) -> Indices:
            return np.searchsorted((before[1:] + before[:-1]) / 2, rows)

        end = len(starts) - 1
        if n_test:
            end = int(np.clip(nearest(before[-1] - n_test), FEWEST_DATES - 1, end - 1))
        folds = np.arange(n_folds := min(n_folds, end - 1))
        wanted = nearest(before[end] * (1 + folds / max(n_folds, 1)) / 2)
        # Each border leaves a date for every part before it, and for every part after it.
        slack = np.maximum.accumulate(np.clip(wanted - folds, 1, end - n_folds))
        return np.asarray(starts[np.append(slack + folds, end)])


def ordering(timelines: Iterable[Timeline]) -> Timeline | None:
    """The date feature that the rows follow most closely, if they follow any."""
    followed = (timeline for timeline in timelines if timeline.orders_rows)
    return min(followed, key=lambda own: (own.against, -len(own.ticks.starts)), default=None)


def _steps(dates: Floats) -> Floats:
    steps = np.diff(dates)
    return np.array([np.count_nonzero(steps > 0), np.count_nonzero(steps < 0), np.abs(steps).sum()])
