"""CSV and its kin. polars reads a regular file; an irregular one is walked record by record."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
import polars as pl

from leastwise.arrays import Indices, Mask
from leastwise.errors import Invalid, Notice, counted
from leastwise.tables.cells.numerals import is_gap
from leastwise.tables.formats.bounds import count_notes, empty_rows, skipped_lines
from leastwise.tables.formats.dialect import Dialect, end_of_lines, records, sniff
from leastwise.tables.formats.encoding import decode
from leastwise.tables.frame_table import FrameTable
from leastwise.tables.limits import Limits, check_width, count_byte
from leastwise.tables.options import ReadOptions

# polars unpacks, with no bound, whatever starts like gzip, zlib or zstd.
_PACKED = (b"\x1f\x8b", b"x\x01", b"x^", b"x\x9c", b"x\xda", b"(\xb5/\xfd")
_LONE_RETURN = re.compile(rb"\r(?!\n|$)")
_BATCH_CELLS = 1 << 18


@dataclass(frozen=True)
class Stretch:
    """Where some text stands in its file, and its rows in their table."""

    first_line: int = 1
    first_row: int = 0
    ends_file: bool = True
    file: str = ""  # ends in a comma and a space


def read_delimited(content: bytes, options: ReadOptions, limits: Limits) -> FrameTable:
    content = with_newlines(content)
    if last := options.line_span[1]:
        content = content[: end_of_lines(content, last)]
    dialect = sniff(content, options)
    check_width(width := len(dialect.numeric), limits.max_columns)
    if len(content) * width > limits.max_cells:
        lines = count_byte(content, "\n") + (not content.endswith(b"\n")) - dialect.skip_lines
        limits.check_cells(lines * width)
    return read_records(content, dialect, options, Stretch())


def with_newlines(content: bytes) -> bytes:
    """Mend the line ends of old Macs, and the doubled ones of Python's `csv` on Windows."""
    if b"\r" in (head := content[: 1 << 16]) and _LONE_RETURN.search(head):
        return re.sub(rb"(?<!\r)\r++\n", b"\n", content).replace(b"\r", b"\n")
    return content


def read_records(
    content: bytes, dialect: Dialect, options: ReadOptions, stretch: Stretch
) -> FrameTable:
    if content.startswith(_PACKED):
        content = b"\n" + content
        dialect = replace(dialect, skip_lines=dialect.skip_lines + 1)
        stretch = replace(stretch, first_line=stretch.first_line - 1)
    notes: list[Notice] = []
    n_empty = 0
    if stretch.ends_file:
        content, notes, n_empty = _without_end(content, dialect, options, stretch)
    columns, blank = _read_regular(content, dialect) or _walk(content, dialect, stretch)
    # In a file of one column, a blank line is that column's gap.
    rows = np.flatnonzero(~blank) if len(columns) > 1 and blank.any() else None
    n_empty += 0 if rows is None else len(blank) - len(rows)

    @cache
    def breaks_in_cells() -> Indices:
        """Those above each record. They are counted once, since every row may need locating."""
        counts = np.zeros(len(blank) + 1, np.int64)
        for cells in columns:
            if cells.dtype == pl.String:
                counts[1:] += cells.str.count_matches("\n").fill_null(0).to_numpy()
        return counts.cumsum()

    def locate(row: int) -> str:
        record = row if rows is None else int(rows[row])
        line = stretch.first_line + dialect.skip_lines + record + breaks_in_cells()[record]
        return f"{stretch.file}line {line} (row {stretch.first_row + row})"

    def as_text() -> pl.LazyFrame:
        scan = _scan(content, dialect, ())
        return scan if rows is None else scan.select(pl.all().gather(rows))

    kept = columns if rows is None else [cells.gather(rows) for cells in columns]
    table = FrameTable(dialect.header.names, kept, dialect.spelling, locate, as_text)
    table.notices, table.has_lines = [*dialect.notices, *empty_rows(n_empty), *notes], True
    return table


def _without_end(
    content: bytes, dialect: Dialect, options: ReadOptions, stretch: Stretch
) -> tuple[bytes, list[Notice], int]:
    """The text down to its last row, a word on the notes below, and how many empty rows went."""
    start, end = end_of_lines(content, dialect.skip_lines), len(content)
    blanks = b" \t\r\n\x1a" + dialect.separator.encode()
    while end > start and not content[max(end - 4096, start) : end].strip(blanks):
        end = max(end - 4096, start)  # a spreadsheet may write a million rows of separators
    if end > start:
        block = content[max(end - 4096, start) : end]
        end = end_of_lines(content, 1, end - len(block) + len(block.rstrip(blanks)))
    # A blank line at the end is worth a notice only with one column, where it may be a gap.
    is_single = len(dialect.header.names) == 1
    n_empty = sum(is_single or bool(line.strip(b" \t\x1a")) for line in content[end:].splitlines())
    starts = [end]

    def upward() -> Iterator[list[str]]:
        while (stop := starts[-1]) > start:
            at = stop
            for _ in range(20):  # a quoted cell may hold line ends
                at = max(content.rfind(b"\n", start, at - 1) + 1, start)
                if content.count(b'"', at, stop) % 2 == 0:
                    break
            text = content[at:stop].decode(errors="replace")
            found = list(islice(records(text, dialect.separator, strict=False), 2))
            if len(found) != 1 or text.count('"') % 2:
                return
            starts.append(at)
            yield found[0][1]

    cut = starts[count_notes(upward(), dialect.header, options)]
    notes = [line.strip(blanks + b'"') for line in content[cut:end].split(b"\n")]
    first = stretch.first_line + (count_byte(content[:cut], "\n") if cut < end else 0)
    lines = [line for line, note in enumerate(notes, first) if note]
    text = next(filter(None, notes), b"").decode(errors="replace")
    return content[:cut], skipped_lines(lines, text, "below"), n_empty


def _scan(content: bytes, dialect: Dialect, numeric: tuple[bool, ...]) -> pl.LazyFrame:
    kinds = numeric or (False,) * len(dialect.numeric)
    return pl.scan_csv(
        content,
        has_header=False,
        separator=dialect.separator,
        skip_lines=dialect.skip_lines,
        schema={str(i): pl.Float64 if number else pl.String for i, number in enumerate(kinds)},
        truncate_ragged_lines=False,
    )


def _read_regular(content: bytes, dialect: Dialect) -> tuple[list[pl.Series], Mask] | None:
    """The columns and the blank lines, or None if any record is not as polars expects."""
    if dialect.separator == " ":  # a run of spaces is one separator
        return None
    for numeric in (dialect.numeric, ()) if any(dialect.numeric) else ((),):
        try:
            columns = _scan(content, dialect, numeric).collect().get_columns()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            continue
        width = len(dialect.header.names)
        blank = _blank_lines(content, dialect, columns)
        columns, surplus = columns[:width], columns[width:]
        if blank is None or (surplus and not _empty_rows(surplus).all()):
            break
        if numeric and all(numeric):
            return columns, blank
        if _has_odd_quotes(columns, dialect.separator):
            break
        return list(map(_floats_if_plain, columns)) if dialect.spelling.is_point else columns, blank
    return None


def _floats_if_plain(cells: pl.Series) -> pl.Series:
    """Numbers, if a column was read as text only because of an `NA` in it or in another one."""
    if cells.dtype != pl.String or not (numbers := cells.cast(pl.Float64, strict=False)).count():
        return cells
    others = cells.filter(numbers.is_null()).drop_nulls().unique()
    return numbers if all(map(is_gap, others)) else cells


def _has_odd_quotes(columns: list[pl.Series], separator: str) -> bool:
    """polars keeps a quote that comes after a space, and lets two stray ones join lines of TSV."""
    odd = r'(?s)^ +"|\t.*\n|\n.*\t' if separator == "\t" else '^ +"'
    return any(cells.dtype == pl.String and cells.str.contains(odd).any() for cells in columns)


def _blank_lines(content: bytes, dialect: Dialect, columns: list[pl.Series]) -> Mask | None:
    """polars pads a blank line or a short row with nulls, just as it reads a row with gaps.

    Only a count of the separators tells them apart. None if even that does not.
    """
    last = columns[dialect.header.n_named - 1]
    if not last.has_nulls() or len(columns) == 1:
        return np.zeros(len(last), np.bool_)
    start = end_of_lines(content, dialect.skip_lines)
    separator = dialect.separator
    inside = sum(
        int(cells.str.count_matches(separator, literal=True).sum())
        for cells in columns
        if cells.dtype == pl.String
    )
    between = count_byte(content, separator) - count_byte(content[:start], separator) - inside
    if between == (len(columns) - 1) * len(last):
        return np.zeros(len(last), np.bool_)
    empty = _empty_rows(columns)
    are_all_blank = between == (len(columns) - 1) * np.count_nonzero(~empty)
    return empty if are_all_blank and last.null_count() == empty.sum() else None


def _empty_rows(columns: list[pl.Series]) -> Mask:
    empty = np.ones(len(columns[0]), np.bool_)
    for cells in columns:
        is_filled = cells.str.contains(r"\S") if cells.dtype == pl.String else cells.is_not_null()
        empty &= ~is_filled.fill_null(False).to_numpy()
    return empty


def _walk(content: bytes, dialect: Dialect, stretch: Stretch) -> tuple[list[pl.Series], Mask]:
    """Read stray quotes and uneven trailing separators, and name the line of a ragged row."""
    width, n_named, blank = len(dialect.header.names), dialect.header.n_named, []
    first_line = stretch.first_line + dialect.skip_lines
    text = decode(content[end_of_lines(content, dialect.skip_lines) :], first_line=first_line)
    if dialect.separator == "\t":
        text = _with_stray_quotes_escaped(text, n_named)

    def evened(line: int, record: list[str]) -> list[str]:
        blank.append(len(record) < 2 and not "".join(record).strip())
        if len(record) == width:
            return record
        is_short = len(record) < n_named and "".join(record).strip()
        if is_short or "".join(record[width:]).strip():
            raise Invalid(
                f"In the file, line {line} has {counted(len(record), 'cell')}, but there are "
                f"{counted(n_named, 'column')}. Give every row a cell for each column, "
                f"and put quotes around a cell that holds {dialect.separator!r}. If that line "
                "is not part of the table, set `lines`."
            )
        return (record + [""] * width)[:width]

    numbered = records(text, dialect.separator, first_line)
    rows = (evened(line, record) for line, record in numbered)
    columns = [pl.Series(dtype=pl.String) for _ in range(width)]
    while batch := list(islice(rows, max(_BATCH_CELLS // width, 100))):
        for cells, more in zip(columns, zip(*batch, strict=True), strict=True):
            cells.append(pl.Series([cell or None for cell in more], dtype=pl.String))
    return columns, np.array(blank, np.bool_)


def _with_stray_quotes_escaped(text: str, width: int) -> str:
    """Most programs write TSV with no quoting, so a quote that opens a cell may be its text.

    It is, if nothing closes it at a cell's end, or if what it would enclose is a whole row.
    """
    encloses_row = rf'(?=[^"]*\n)(?:[^"\t]*\t){{{max(width - 1, 1)}}}'
    quoted = rf'"(?!{encloses_row})(?:[^"]|"")*+"(?= *(?:[\t\r\n]|$))'

    def escaped(cell: re.Match[str]) -> str:
        return '"' + cell[1].replace('"', '""') + '"' if cell[1] else cell[0]

    return re.sub(rf'(?<![^\t\n])(?:{quoted}|("[^\t\r\n]*))', escaped, text)
