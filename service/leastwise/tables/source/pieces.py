"""Files too large for memory, cut into pieces that any thread or machine can read alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import polars as pl

from leastwise.cores import in_parallel
from leastwise.errors import Invalid, LeastwiseError, Notice, Unreadable, quote, quote_all
from leastwise.tables.formats.columnar import parquet_rows, parquet_shape, table_of
from leastwise.tables.formats.delimited import Stretch, read_records, with_newlines
from leastwise.tables.formats.dialect import Dialect, end_of_lines, sniff
from leastwise.tables.formats.encoding import as_utf8, encoding_notices, encoding_of
from leastwise.tables.formats.sums import without_sums
from leastwise.tables.frame_table import FrameTable
from leastwise.tables.limits import count_byte, reading
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import GZIP
from leastwise.tables.source.paths import SOURCE_FORMATS, find_files, format_of_file, partitions
from leastwise.tables.table import NoRows

PIECE_CELLS = 4_000_000
_PIECE_BYTES = 1 << 25  # of text
_HEAD_BYTES = 1 << 22  # these tell a file's encoding and dialect
_LONGEST_RECORD = 1 << 22


@dataclass(frozen=True)
class _Text:
    """How to read a piece of a text file."""

    dialect: Dialect
    encoding: str
    first_line: int
    ends_file: bool
    rows: slice | None = None  # those that are data, if a row of sums is left out


@dataclass(frozen=True)
class Piece:
    """From `start` to `stop` of one file: rows of Parquet, or bytes of text."""

    path: Path
    name: str  # under the source folder; messages never show `path`
    stamp: tuple[int, int]  # the file's size and its time of change, in nanoseconds
    options: ReadOptions
    start: int
    stop: int
    n_rows: int
    text: _Text | None = None
    first_row: int = 0  # among the rows of all the files
    notices: Sequence[Notice] = ()  # of what was skipped or guessed

    def read(self) -> FrameTable:
        table = self._load()
        if self.text and self.text.rows:
            table = table.part(self.text.rows)
        if table.n_rows != self.n_rows:
            raise self._changed()
        for name, value in partitions(self.name).items():
            table.add(name, pl.repeat(value, self.n_rows, dtype=pl.String, eager=True))
        table.notices = self.notices
        return table

    def _load(self) -> FrameTable:
        try:
            with _reading_file(self.name):
                return self._parse()
        finally:  # after reading, so that no change slips in between
            if _stamp(self.path) != self.stamp:
                raise self._changed()

    def _parse(self) -> FrameTable:
        file = f"file {quote(self.name)}, "
        if self.text is None:
            frame = parquet_rows(self.path, self.start, self.n_rows)
            return table_of(frame, self.options, lambda row: f"{file}row {self.start + row}")
        with self.path.open("rb") as opened:
            opened.seek(self.start)
            content = opened.read(self.stop - self.start)
        content = with_newlines(as_utf8(content, self.text.encoding))
        stretch = Stretch(self.text.first_line, self.first_row, self.text.ends_file, file)
        return read_records(content, self.text.dialect, self.options, stretch)

    def _changed(self) -> Invalid:
        return Invalid(f"{quote(self.name)} changed while it was being read. Try again.")


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return -1, -1
    return status.st_size, status.st_mtime_ns


def open_source(root: Path, pattern: str, options: ReadOptions) -> list[Piece]:
    """The pieces of the files that `pattern` names. Text files are read once, to count rows."""
    with reading("a source folder"):
        files, notices = find_files(root, pattern, any_name=options.format is not None)
    pieces: list[tuple[Piece, list[Piece]]] = []  # each with all those of its file
    columns: dict[str, set[str]] = {}
    for name, path in files.items():
        whole = Piece(path, name, _stamp(path), options, 0, 0, 0)
        with _reading_file(name), path.open("rb") as file:
            format = options.format or format_of_file(path) or "csv"
            if format not in SOURCE_FORMATS or file.read(len(GZIP)) == GZIP:
                raise Invalid("A source is Parquet or uncompressed CSV. Convert or upload it.")
            names, more = _cut_parquet(whole) if format == "parquet" else _cut_text(file, whole)
        columns[name] = {*names, *partitions(name)}
        _refuse_other_columns(next(iter(columns)), name, columns)
        pieces += [(piece, more) for piece in more]
    counted_pieces, first_row = [], 0
    for piece in in_parallel(lambda pair: _with_row_count(*pair), pieces):
        notices += piece.notices
        if piece.n_rows:
            counted_pieces.append(replace(piece, first_row=first_row, notices=notices))
            first_row, notices = first_row + piece.n_rows, []
    if not counted_pieces:
        raise NoRows
    last = counted_pieces[-1]  # it takes the notices of later pieces that had no rows
    counted_pieces[-1] = replace(last, notices=[*last.notices, *notices])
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


def _with_row_count(piece: Piece, of_file: list[Piece]) -> Piece:
    if piece.text is None:
        return piece

    def others() -> Iterator[FrameTable]:
        return (other._load() for other in of_file if other is not piece)

    table, may_skip = piece._load(), not piece.options.keeps_every_row
    is_first, is_last = may_skip and piece is of_file[0], may_skip and piece is of_file[-1]
    data = without_sums(table, is_first, is_last, others) if is_first or is_last else table
    rows = None if data is table else slice(data.rows_above, data.rows_above + data.n_rows)
    notices = [
        notice.model_copy(update={"message": f"{quote(piece.name)}: {notice.message}"})
        for notice in (*piece.notices, *data.notices)
    ]
    return replace(piece, n_rows=data.n_rows, text=replace(piece.text, rows=rows), notices=notices)


def _cut_parquet(whole: Piece) -> tuple[list[str], list[Piece]]:
    if whole.options.lines:
        raise Invalid("`lines` is for a text file. Leave it out for parquet.")
    names, n_rows = parquet_shape(whole.path)
    count = -(-n_rows // max(PIECE_CELLS // len(names), 1))
    stops = [n_rows * (index + 1) // count for index in range(count)]
    return names, [
        replace(whole, start=start, stop=stop, n_rows=stop - start)
        for start, stop in zip([0, *stops], stops, strict=False)
    ]


def _cut_text(file: BinaryIO, whole: Piece) -> tuple[list[str], list[Piece]]:
    options, end = whole.options, whole.stamp[0]
    file.seek(0)
    if last := options.line_span[1]:
        end = sum(map(len, islice(file, last)))
        file.seek(0)
    head = (file.read(_HEAD_BYTES) + file.readline(_LONGEST_RECORD))[:end]
    encoding = encoding_of(head, options.encoding)
    is_wide = encoding.startswith(("utf-16", "utf-32"))
    if is_wide and (len(head) < end or last):
        raise Invalid(f"A file in {encoding} cannot be read in pieces. Save it as UTF-8.")
    utf8 = as_utf8(head, encoding)
    dialect = sniff(with_newlines(utf8), options)
    cells = max(count_byte(head, "\n"), 1) * len(dialect.header.names)
    step = len(head) if is_wide else min(len(head) * PIECE_CELLS * 3 // (4 * cells), _PIECE_BYTES)
    pieces, first_line = [], 1
    notices = [] if options.encoding else encoding_notices(encoding, utf8)
    above = end_of_lines(head, dialect.skip_lines)
    file.seek(0)
    while (start := file.tell()) < end:
        # The lines above the data stay in the first piece, and those below it in the last.
        size = step + (above if start == 0 else 0)
        n_lines = _skip_records(file, size if end - start > 1.25 * size else end - start)
        text = _Text(dialect, encoding, first_line, ends_file=file.tell() >= end)
        stop = min(file.tell(), end)
        pieces.append(replace(whole, start=start, stop=stop, text=text, notices=notices))
        dialect = replace(dialect, skip_lines=0, notices=[])
        first_line, notices = first_line + n_lines, []
    return dialect.header.names, pieces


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
