"""A bounded table of rows from across a source's pieces, for deciding the columns' types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from leastwise.arrays import Indices
from leastwise.tables.cells.numerals import without_gaps
from leastwise.tables.frame_table import FrameTable
from leastwise.tables.source.paths import partitions
from leastwise.tables.source.pieces import Piece
from leastwise.tables.table import Table

_SAMPLE_CELLS = 2_000_000
_FEWEST_PIECES, _MOST_PIECES = 8, 500
_FEWEST_ROWS = 100  # from a piece


@dataclass(frozen=True)
class _Part:
    piece: Piece
    rows: Indices
    columns: dict[str, pl.Series]

    @classmethod
    def of(cls, piece: Piece, table: FrameTable, rows: Indices) -> Self:
        columns = {name: table.series(name).gather(rows).alias("") for name in table.names}
        return cls(piece, rows, columns)


class _Sample(FrameTable):
    rows: Indices

    def row_numbers(self) -> Indices:
        return self.rows


def sample_table(pieces: Sequence[Piece]) -> Table:
    first = pieces[0].read()
    # A folder such as year=2024 that holds all the files tells nothing about their rows.
    shared = set.intersection(*(set(partitions(piece.name).items()) for piece in pieces))
    names = [name for name in first.names if name not in dict(shared)]
    if len(pieces) == 1 and not shared:
        return first
    parts = list(_spread(pieces, first))
    parts += _with_values(pieces, _names_without_values(parts))
    columns = [_joined([part.columns[name] for part in parts]) for name in names]

    def locate(row: int) -> str:
        for part in parts:
            if row < len(part.rows):
                return part.piece.read().locate(int(part.rows[row]))
            row -= len(part.rows)
        raise IndexError(row)

    sample = _Sample(names, columns, first.spelling, locate)
    sample.notices = [notice for piece in pieces for notice in piece.notices]
    sample.has_lines = first.has_lines
    sample.rows = np.concatenate([part.piece.first_row + part.rows for part in parts])
    return sample


def _spread(pieces: Sequence[Piece], first: FrameTable) -> Iterator[_Part]:
    """All of a small source, or some rows of a few pieces of a large one."""
    width = len(first.names)
    cells = width * sum(piece.n_rows for piece in pieces)
    count = np.clip(len(pieces) * _SAMPLE_CELLS // cells, _FEWEST_PIECES, _MOST_PIECES)
    chosen = np.unique(np.linspace(0, len(pieces) - 1, count).round().astype(int))
    share = max(_SAMPLE_CELLS // (len(chosen) * width), _FEWEST_ROWS)
    for piece in (pieces[index] for index in chosen):
        wanted = piece.n_rows if cells <= _SAMPLE_CELLS else min(piece.n_rows, share)
        # At random, since every nth row could keep in step with the days of a month.
        rows = np.sort(np.random.default_rng(0).choice(piece.n_rows, wanted, replace=False))
        yield _Part.of(piece, first if piece is pieces[0] else piece.read(), rows)


def _names_without_values(parts: list[_Part]) -> list[str]:
    return [
        name
        for name in parts[0].columns
        if not any(len(_filled_rows(part.columns[name])) for part in parts)
    ]


def _with_values(pieces: Sequence[Piece], names: list[str]) -> Iterator[_Part]:
    """Rows that show what these columns hold. One is empty only if it is so in every piece."""
    for piece in pieces:
        if not names:
            return
        table = piece.read()
        filled = {name: _filled_rows(table.series(name))[:_FEWEST_ROWS] for name in names}
        names = [name for name, rows in filled.items() if not len(rows)]
        if len(names) < len(filled):
            yield _Part.of(piece, table, np.unique(np.concatenate(list(filled.values()))))


def _filled_rows(cells: pl.Series) -> Indices:
    if cells.dtype == pl.String:
        cells = without_gaps(cells)
    elif cells.dtype.is_float():
        cells = cells.fill_nan(None)
    return np.flatnonzero(cells.is_not_null().to_numpy())


def _joined(parts: list[pl.Series]) -> pl.Series:
    """One column from several files, which may have typed it differently."""
    frames = [_without_zone(part).to_frame() for part in parts]
    try:
        return pl.concat(frames, how="vertical_relaxed").to_series()
    except pl.exceptions.PolarsError:
        return pl.Series([None] * sum(map(len, parts)), dtype=pl.List(pl.Null))  # unsupported


def _without_zone(cells: pl.Series) -> pl.Series:
    kind = cells.dtype
    if isinstance(kind, pl.Datetime):
        return cells.to_physical().cast(pl.Datetime(kind.time_unit))
    return cells
