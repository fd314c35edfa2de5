"""Some parts of a dataset: all the training rows, or one side of a fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np

from leastwise.arrays import Indices, Progress, no_progress
from leastwise.data.dataset import Dataset, InMemory
from leastwise.data.splits import Parts, Split
from leastwise.features.rows import Rows

Result = TypeVar("Result")

_DRAWING_BLOCK_ROWS = 1 << 18


@dataclass(frozen=True)
class Subset:
    dataset: Dataset
    split: Split
    parts: Parts

    def total(self, work: Callable[[Rows], Result], size: int, progress: Progress) -> Result:
        """As `Dataset.total`, in bounded memory. A block may be left with no rows."""
        return self.dataset.total(partial(_on_parts, self.parts, work), size, progress)

    def load(self) -> Rows:
        """All of them at once. An algorithm that calls this must say that it `needs_rows`."""
        return _in_parts(self.parts, self.dataset.loaded("This fit"))

    def sample(self, most: int) -> Rows:
        """At most this many at random, in their order. Only those are ever held in memory."""
        draw = partial(_Draw.of, self.split, most)
        return self.total(draw, _DRAWING_BLOCK_ROWS, no_progress).rows

    def thinned(self, most: int) -> Self:
        """A sample that is drawn once and kept in memory."""
        return replace(self, dataset=InMemory(self.dataset.counts, self.sample(most)))


def _in_parts(parts: Parts, rows: Rows) -> Rows:
    return rows.where(rows.are_in(parts))


def _on_parts(parts: Parts, work: Callable[[Rows], Result], rows: Rows) -> Result:
    return work(_in_parts(parts, rows))


@dataclass(frozen=True)
class _Draw:
    """The rows with the lowest tickets so far."""

    rows: Rows
    tickets: Indices
    most: int

    @classmethod
    def of(cls, split: Split, most: int, rows: Rows) -> "_Draw":
        return cls(rows, split.tickets(rows), most)._thinned()

    def __add__(self, later: Self) -> "_Draw":
        rows, tickets = Rows.joined([self.rows, later.rows]), np.append(self.tickets, later.tickets)
        return _Draw(rows, tickets, self.most)._thinned()

    def _thinned(self) -> "_Draw":
        if len(self.tickets) <= self.most:
            return self
        kept = self.tickets < np.partition(self.tickets, self.most)[self.most]
        return _Draw(self.rows.where(kept), self.tickets[kept], self.most)
