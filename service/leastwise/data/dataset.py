"""The rows of a fit, wherever they are, and the one way to pass over them."""

import operator
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self, TypeVar

import numpy as np

from leastwise.arrays import Indices, Progress
from leastwise.cores import in_parallel
from leastwise.data.timeline import Timeline
from leastwise.features.rows import Rows, Schema
from leastwise.tables.table import Table

Result = TypeVar("Result")

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")


@dataclass(frozen=True)
class RowCounts:
    """What must be known of all the rows before folds are drawn."""

    n_rows: int  # that were kept
    dropped: Counter[str]
    levels: list[list[str]]  # sorted, for each category
    group_sizes: Indices
    timelines: list[Timeline] = field(default_factory=list)  # one for each date feature


def count_rows(table: Table, schema: Schema, first_row: int = 0) -> tuple[Rows, RowCounts]:
    """Read a table, with codes by its own levels. The levels of `group` come last."""
    levels = [in_order(table.levels(column)) for column in schema.labelled]
    rows, dropped = schema.read(table, list(map(codes_of, levels)), first_row)
    sizes = np.bincount(rows.part, minlength=len(levels[-1])) if schema.group else np.zeros(0, int)
    return rows, RowCounts(len(rows), dropped, levels, sizes, timelines_of(schema, rows))


def timelines_of(schema: Schema, rows: Rows) -> list[Timeline]:
    return [
        Timeline.of(column.name, place, rows.numbers[:, place])
        for place, column in enumerate(schema.numbers)
        if column.type == "date"
    ]


def in_order(levels: Iterable[str]) -> list[str]:
    """Sorted as text or, if every one is a number, by value: hour 2 comes before hour 10."""
    ordered = sorted(levels)
    return sorted(ordered, key=float) if all(map(_NUMBER.fullmatch, ordered)) else ordered


def codes_of(levels: list[str]) -> dict[str, int]:
    return {level: code for code, level in enumerate(levels)}


@dataclass(frozen=True)
class Dataset(ABC):
    counts: RowCounts

    @abstractmethod
    def prepared(self, step: Callable[[Rows], Rows]) -> Self:
        """The same rows, as `step` changes them."""

    @abstractmethod
    def loaded(self, why: str) -> Rows:
        """All the rows at once. If they are too many, the error says `why` they were needed."""

    @abstractmethod
    def _results(self, work: Callable[[Rows], Result], size: int) -> tuple[Iterator[Result], int]:
        """`work` on consecutive blocks of at most `size` rows, and how many results will come."""

    def total(self, work: Callable[[Rows], Result], size: int, progress: Progress) -> Result:
        """The sum of `work` over blocks of rows, added in their order.

        `work` may be sent to another machine, so it must hold no rows itself.
        """
        results, count = self._results(work, size)
        return add_up(_reporting(results, count, progress))


@dataclass(frozen=True)
class InMemory(Dataset):
    rows: Rows

    def prepared(self, step: Callable[[Rows], Rows]) -> Self:
        return replace(self, rows=step(self.rows))

    def loaded(self, why: str) -> Rows:
        return self.rows

    def _results(self, work: Callable[[Rows], Result], size: int) -> tuple[Iterator[Result], int]:
        blocks = cut(self.rows, size)
        return in_parallel(work, blocks), len(blocks)


def cut(rows: Rows, size: int) -> list[Rows]:
    """Blocks of equal length, of at most `size` rows."""
    if len(rows) <= size:
        return [rows]
    size = -(-len(rows) // -(-len(rows) // size))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def add_up(results: Iterable[Result]) -> Result:
    return reduce(operator.add, results)


def _reporting(results: Iterator[Result], count: int, progress: Progress) -> Iterator[Result]:
    for done, result in enumerate(results, 1):
        progress(done / count)
        yield result
