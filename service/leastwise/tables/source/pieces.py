"""Files too large for memory, cut into pieces that any thread or machine can read alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from leastwise.cores import in_parallel
from leastwise.errors import Invalid, LeastwiseError, Notice, Unreadable, quote, quote_all
from leastwise.tables.formats.columnar import scan_parquet, table_of
from leastwise.tables.formats.delimited import Stretch, read_records, with_newlines
from leastwise.tables.formats.dialect import (
    EVIDENCE_BYTES,
    Dialect,
    as_utf8,
    encoding_notices,
    encoding_of,
    sniff,
)
from leastwise.tables.formats.footers import parquet_batches
from leastwise.tables.frame_table import FrameTable, no_rows
from leastwise.tables.limits import count_byte, reading
from leastwise.tables.names import header_names
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import GZIP
from leastwise.tables.source.paths import SOURCE_FORMATS, find_files, format_of_file

PIECE_CELLS = 4_000_000
_PIECE_BYTES = 1 << 25  # of text
_LONGEST_RECORD = 1 << 22


@dataclass(frozen=True)
class _Text:
    """How to read a piece of a text file."""

    dialect: Dialect
    encoding: str
    first_line: int
    ends_file: bool


@dataclass(frozen=True)
class Piece:
    """From `start` to `stop` of one file: rows of Parquet, or bytes of text."""

    path: Path
    name: str  # under the source folder; messages never show `path`
    options: ReadOptions
    start: int
    stop: int
    n_rows: int
    text: _Text | None = None
    first_row: int = 0  # among the rows of all the files
    notices: Sequence[Notice] = ()  # of what was skipped or guessed

    def read(self) -> FrameTable:
        table = self._load()
        if table.n_rows != self.n_rows:
            raise Invalid(f"{quote(self.name)} changed while it was being read. Try again.")
        table.notices = self.notices
        return table

    def _load(self) -> FrameTable:
        file = f"file {quote(self.name)}, "
        with _reading_file(self.name):
            if self.text is None:
                frame = scan_parquet(self.path).slice(self.start, self.n_rows).collect()
                return table_of(frame, self.options, lambda row: f"{file}row {self.start + row}")
            with self.path.open("rb") as opened:
                opened.seek(self.start)
                content = opened.read(self.stop - self.start)
            content = with_newlines(as_utf8(content, self.text.encoding))
            stretch = Stretch(self.text.first_line, self.first_row, self.text.ends_file, file)
            return read_records(content, self.text.dialect, stretch)


def open_source(root: Path, pattern: str, options: ReadOptions) -> list[Piece]:
    """The pieces of the files that `pattern` names. Text files are read once, to count rows."""
    with reading("a source folder"):
        files, notices = find_files(root, pattern, any_name=options.format is not None)
    pieces: list[Piece] = []
    columns: dict[str, set[str]] = {}
    for name, path in files.items():
        with _reading_file(name), path.open("rb") as file:
            format = options.format or format_of_file(path) or "csv"
            if format not in SOURCE_FORMATS or file.read(len(GZIP)) == GZIP:
                raise Invalid("A source is Parquet or uncompressed CSV. Convert or upload it.")
            cut = _cut_parquet if format == "parquet" else _cut_text
            names, more = cut(file, Piece(path, name, options, 0, 0, 0))
        columns[name] = set(names)
        _refuse_other_columns(next(iter(columns)), name, columns)
        pieces += more
    counted_pieces, first_row = [], 0
    for piece in in_parallel(_with_row_count, pieces):
        notices += piece.notices
        if piece.n_rows:
            counted_pieces.append(replace(piece, first_row=first_row, notices=notices))
            first_row, notices = first_row + piece.n_rows, []
    if not counted_pieces:
        raise no_rows()
    return counted_pieces


@contextmanager
def _reading_file(name: str) -> Iterator[None]:
    try:
        with reading("Parquet or CSV"):
            yield
    except LeastwiseError as error:
        raise type(error)(f"{quote(name)}: {error}", error.errors) from error


def _refuse_other_columns(first: str, name: str, columns: dict[str, set[str]]) -> None:
    if differing := sorted(columns[first] ^ columns[name]):
        raise Invalid(
            f"{quote(first)} and {quote(name)} have different columns: only one of them has "
            f"{quote_all(differing)}. Narrow `source` to files with the same columns."
        )


def _with_row_count(piece: Piece) -> Piece:
    if piece.text is None:
        return piece
    table = piece._load()
    guessed = encoding_notices(piece.text.encoding, piece.options) if piece.start == 0 else []
    notices = [
        notice.model_copy(update={"message": f"{quote(piece.name)}: {notice.message}"})
        for notice in (*guessed, *table.notices)
    ]
    return replace(piece, n_rows=table.n_rows, notices=notices)


def _cut_parquet(file: BinaryIO, whole: Piece) -> tuple[list[str], list[Piece]]:
    """Small row groups are joined, and only one that is too large for a piece is split."""
    groups = parquet_batches(file)
    names = header_names(scan_parquet(whole.path).collect_schema())
    most = max(PIECE_CELLS // len(names), 1)
    sizes = [0]
    for group in groups:
        if sizes[-1] + group.n_rows <= most:
            sizes[-1] += group.n_rows
        elif parts := -(-group.n_rows // most):
            sizes += [(group.n_rows + part) // parts for part in range(parts)]
    stops = np.cumsum(sizes).tolist()
    return names, [
        replace(whole, start=stop - size, stop=stop, n_rows=size)
        for stop, size in zip(stops, sizes, strict=True)
    ]


def _cut_text(file: BinaryIO, whole: Piece) -> tuple[list[str], list[Piece]]:
    file.seek(0)
    head = file.read(EVIDENCE_BYTES) + file.readline(_LONGEST_RECORD)
    encoding = encoding_of(head, whole.options)
    file_size = whole.path.stat().st_size
    is_wide = encoding.startswith(("utf-16", "utf-32"))
    if is_wide and len(head) < file_size:
        raise Invalid(f"A large file in {encoding} cannot be read in pieces. Save it as UTF-8.")
    dialect = sniff(with_newlines(as_utf8(head, encoding)), whole.options)
    cells = max(count_byte(head, "\n"), 1) * len(dialect.names)
    step = len(head) if is_wide else min(len(head) * PIECE_CELLS * 3 // (4 * cells), _PIECE_BYTES)
    pieces, first_line = [], 1
    file.seek(0)
    while (start := file.tell()) < file_size:
        n_lines = _skip_records(file, step)
        text = _Text(dialect, encoding, first_line, ends_file=file.tell() >= file_size)
        pieces.append(replace(whole, start=start, stop=file.tell(), text=text))
        dialect, first_line = replace(dialect, skip_lines=0), first_line + n_lines
    return dialect.names, pieces


def _skip_records(file: BinaryIO, n_bytes: int) -> int:
    """Go on by `n_bytes` and then to a line end outside quotes. Returns the lines passed."""
    block, rest = file.read(n_bytes), file.readline(_LONGEST_RECORD)
    if len(rest) == _LONGEST_RECORD:
        raise Unreadable("A line is megabytes long. Save the file with ordinary line ends.")
    n_lines, quotes = count_byte(block, "\n") + 1, count_byte(block, '"') + rest.count(b'"')
    line_end, more_lines = file.tell(), 0
    while quotes % 2 and file.tell() - line_end < _LONGEST_RECORD:
        if not (line := file.readline(_LONGEST_RECORD)):
            break
        quotes, more_lines = quotes + line.count(b'"'), more_lines + 1
    if quotes % 2:  # a stray quote, as in 5" pipe. A cut inside a cell would fail when read.
        file.seek(line_end)
        return n_lines
    return n_lines + more_lines
