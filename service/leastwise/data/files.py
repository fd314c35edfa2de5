"""Rows that stay in files, and are read again on each pass: by threads, or on a Dask cluster."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np

from leastwise.cores import in_parallel
from leastwise.data.cluster import Runner, cluster_runner
from leastwise.data.context import RunContext
from leastwise.data.dataset import Dataset, RowCounts, add_up, codes_of, count_rows, cut, in_order
from leastwise.data.options import SourceOption
from leastwise.data.timeline import Timeline
from leastwise.errors import Invalid, counted
from leastwise.features.rows import Rows, Schema
from leastwise.tables.cells.labels import one_spelling_each
from leastwise.tables.source.pieces import Piece, open_source
from leastwise.tables.table import Table

Result = TypeVar("Result")


@contextmanager
def opened(
    table: Table | None, options: SourceOption, context: RunContext
) -> Iterator[tuple[list[Piece], Runner]]:
    """The pieces of the request's `source` and what will read them; no pieces if a table came."""
    if (table is None) == (options.source is None):
        raise Invalid(
            "Send a table or name a `source`, not both."
            if table
            else "There is no table. Send `X` and `y`, or `data`, or a file as the body."
        )
    if options.source is None:
        yield [], in_parallel
        return
    if context.source_root is None:
        raise Invalid("`source` is off until the operator sets LEASTWISE_SOURCE_ROOT.")
    pieces = open_source(context.source_root, options.source, options)
    if context.dask_scheduler is None:
        yield pieces, in_parallel
        return
    with cluster_runner(context.dask_scheduler) as runner:
        yield pieces, runner


@dataclass(frozen=True)
class _Reading:
    """All that a worker needs to turn a piece into rows."""

    schema: Schema
    codes: list[dict[str, int]]
    steps: tuple[Callable[[Rows], Rows], ...] = ()

    def rows(self, place: tuple[Piece, int]) -> Rows:
        piece, first_position = place
        rows, _ = self.schema.read(piece.read(), self.codes, piece.first_row)
        rows = replace(rows, position=rows.position + first_position)
        for step in self.steps:
            rows = step(rows)
        return rows

    def total(self, work: Callable[[Rows], Result], size: int, place: tuple[Piece, int]) -> Result:
        return add_up(map(work, cut(self.rows(place), size)))


@dataclass(frozen=True)
class InFiles(Dataset):
    places: list[tuple[Piece, int]]  # each piece, and the rows that were kept before it
    reading: _Reading
    run: Runner
    context: RunContext

    @classmethod
    def count(cls, pieces: list[Piece], schema: Schema, run: Runner, context: RunContext) -> Self:
        places, kept, dropped = [], 0, Counter[str]()
        levels = [Counter[str]() for _ in schema.labelled]  # how many pieces have each
        group_sizes = Counter[str]()
        timelines: list[Timeline] = []
        by_piece = zip(pieces, run(partial(_count_piece, schema), pieces), strict=True)
        for done, (piece, counts) in enumerate(by_piece, 1):
            places += [(piece, kept)] * (counts.n_rows > 0)
            kept += counts.n_rows
            dropped += counts.dropped
            timelines = list(map(Timeline.__add__, timelines, counts.timelines)) or counts.timelines
            for seen, more in zip(levels, counts.levels, strict=True):
                seen.update(more)
            if schema.group:
                group_sizes.update(dict(zip(counts.levels[-1], counts.group_sizes, strict=True)))
            context.reserve_memory(200 * sum(map(len, levels)))
            context.progress(done / len(pieces))
        ordered = [
            in_order(one_spelling_each(seen) if column.loose else seen)
            for column, seen in zip(schema.labelled, levels, strict=True)
        ]
        sizes = np.array([group_sizes[label] for label in in_order(group_sizes)], np.int64)
        reading = _Reading(schema, list(map(codes_of, ordered)))
        whole = RowCounts(kept, dropped, ordered, sizes, timelines)
        return cls(whole, places, reading, run, context)

    def prepared(self, step: Callable[[Rows], Rows]) -> Self:
        return replace(self, reading=replace(self.reading, steps=(*self.reading.steps, step)))

    def loaded(self, why: str) -> Rows:
        columns, limit = len(self.reading.schema.features) + 1, self.context.max_cells
        if (cells := self.counts.n_rows * columns) > limit:
            raise Invalid(
                f"{why} needs every row in memory, and the source's {counted(cells, 'cell')} are "
                f"past LEASTWISE_MAX_CELLS ({limit:,}). Choose ols, ridge, lasso, elastic_net or "
                "batch gd, which stream unless `by` is given; or narrow `source` or `features`; "
                "or raise the limit."
            )
        self.context.reserve_memory(16 * (cells + 5 * self.counts.n_rows))
        return Rows.joined(list(in_parallel(self.reading.rows, self.places)))

    def _results(self, work: Callable[[Rows], Result], size: int) -> tuple[Iterator[Result], int]:
        return self.run(partial(self.reading.total, work, size), self.places), len(self.places)


def _count_piece(schema: Schema, piece: Piece) -> RowCounts:
    return count_rows(piece.read(), schema)[1]
