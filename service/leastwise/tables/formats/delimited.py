"""CSV and its kin. polars reads a regular file; an irregular one is walked record by record."""

import re
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from leastwise.arrays import Mask
from leastwise.errors import Invalid, counted
from leastwise.tables.cells.numerals import GAPS
from leastwise.tables.formats.bounds import blank_rows, data_rows
from leastwise.tables.formats.dialect import (
    Dialect,
    as_utf8,
    decode,
    encoding_notices,
    encoding_of,
    end_of_lines,
    records,
    sniff,
)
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


def read_delimited(
    content: bytes, options: ReadOptions, limits: Limits, charset: str | None
) -> FrameTable:
    encoding = encoding_of(content, options, charset)
    content = with_newlines(as_utf8(content, encoding))
    dialect = sniff(content, options)
    check_width(len(dialect.names), limits.max_columns)
    if len(content) * len(dialect.names) > limits.max_cells:
        lines = count_byte(content, "\n") + (not content.endswith(b"\n")) - dialect.skip_lines
        limits.check_cells(lines * len(dialect.names))
    table = read_records(content, dialect, Stretch())
    for notice in encoding_notices(encoding, options):
        table.notices = [notice, *table.notices]
        table.hint = f" {notice.message}"
    return table


def with_newlines(content: bytes) -> bytes:
    """Mend the line ends of old Macs, and the doubled ones of Python's `csv` on Windows."""
    if b"\r" in (head := content[: 1 << 16]) and _LONE_RETURN.search(head):
        return re.sub(rb"\r+\n|\r", b"\n", content)
    return content


def read_records(content: bytes, dialect: Dialect, stretch: Stretch) -> FrameTable:
    if content.startswith(_PACKED):
        content = b"\n" + content
        dialect = replace(dialect, skip_lines=dialect.skip_lines + 1)
        stretch = replace(stretch, first_line=stretch.first_line - 1)
    columns, blank = _read_regular(content, dialect) or _walk(content, dialect, stretch)
    n_spare = _empty_lines_at_end(content)
    if len(columns) == 1 and content[-100:].rstrip().endswith(b'""'):  # a gap, as pandas writes it
        blank[-1 - n_spare] = False
    elif len(columns) > 1 and n_spare:  # with no separators, nobody meant these as rows
        columns, blank = [cells.head(-n_spare) for cells in columns], blank[:-n_spare]
    rows, notices = data_rows(columns, blank, stretch.first_line <= 1, stretch.ends_file)

    def kept(cells: pl.Series) -> pl.Series:
        return cells if rows is None else cells.gather(rows)

    texts = [cells for cells in columns if cells.dtype == pl.String]

    def locate(row: int) -> str:
        record = row if rows is None else int(rows[row])
        inside = sum(int(cells.head(record).str.count_matches("\n").sum()) for cells in texts)
        line = stretch.first_line + dialect.skip_lines + record + inside
        return f"{stretch.file}line {line} (row {stretch.first_row + row})"

    def reread(index: int) -> pl.Series:
        cells = _scan(content, dialect, ()).select(str(index)).collect().to_series()
        return kept(cells.head(len(blank)))

    table = FrameTable(dialect.names, list(map(kept, columns)), dialect.spelling, locate, reread)
    table.notices = notices
    return table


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
    """The columns and the blank rows, or None if any record is not as polars expects."""
    if dialect.separator == " ":  # a run of spaces is one separator
        return None
    for numeric in (dialect.numeric, ()) if any(dialect.numeric) else ((),):
        try:
            columns = _scan(content, dialect, numeric).collect().get_columns()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            continue
        blank = blank_rows(columns)
        columns, surplus = columns[: len(dialect.names)], columns[len(dialect.names) :]
        if (
            (surplus and not blank_rows(surplus).all())
            or _has_odd_quotes(columns, dialect.separator)
            or not _has_no_short_row(content, dialect, columns, blank)
        ):
            break
        return list(map(_floats_if_plain, columns)) if dialect.spelling.is_point else columns, blank
    return None


def _floats_if_plain(cells: pl.Series) -> pl.Series:
    """A column that was read as text only for its `NA`, or another column's, as numbers."""
    if cells.dtype != pl.String or not (numbers := cells.cast(pl.Float64, strict=False)).count():
        return cells
    others = cells.filter(numbers.is_null()).drop_nulls().unique()
    return numbers if all(cell.lower() in GAPS for cell in others) else cells


def _has_odd_quotes(columns: list[pl.Series], separator: str) -> bool:
    """polars keeps a quote that comes after a space, and lets two stray ones join lines of TSV."""
    odd = r'(?s)^ +"|\t.*\n|\n.*\t' if separator == "\t" else '^ +"'
    return any(cells.dtype == pl.String and cells.str.contains(odd).any() for cells in columns)


def _has_no_short_row(
    content: bytes, dialect: Dialect, columns: list[pl.Series], blank: Mask
) -> bool:
    """polars pads a short row with nulls. Only a count of the separators tells them from gaps."""
    last = columns[dialect.n_named - 1]
    if not last.has_nulls() or not (last.is_null().to_numpy() & ~blank).any():
        return True
    start = end_of_lines(content, dialect.skip_lines)
    separator = dialect.separator
    inside = sum(
        int(cells.str.count_matches(separator, literal=True).sum())
        for cells in columns
        if cells.dtype == pl.String
    )
    between = count_byte(content, separator) - count_byte(content[:start], separator) - inside
    n_blank = int(blank.sum())
    expected = (len(dialect.numeric) - 1) * (len(blank) - n_blank)
    return between == expected and n_blank == _empty_lines_at_end(content)


def _empty_lines_at_end(content: bytes) -> int:
    end = content[-100:]
    return max(end.count(b"\n", len(end.rstrip(b"\r\n"))) - 1, 0)


def _walk(content: bytes, dialect: Dialect, stretch: Stretch) -> tuple[list[pl.Series], Mask]:
    """Read stray quotes and uneven trailing separators, and name the line of a ragged row."""
    width = len(dialect.names)
    first_line = stretch.first_line + dialect.skip_lines
    text = decode(content[end_of_lines(content, dialect.skip_lines) :], first_line=first_line)
    if dialect.separator == "\t":
        text = _with_stray_quotes_escaped(text, dialect.n_named)

    def evened(line: int, record: list[str]) -> list[str]:
        if len(record) == width:
            return record
        is_short = len(record) < dialect.n_named and "".join(record).strip()
        if is_short or "".join(record[width:]).strip():
            raise Invalid(
                f"In the file, line {line} has {counted(len(record), 'cell')}, but there are "
                f"{counted(dialect.n_named, 'column')}. Give every row a cell for each column, "
                f"and put quotes around a cell that holds {dialect.separator!r}."
            )
        return (record + [""] * width)[:width]

    numbered = records(text, dialect.separator, first_line)
    rows = (evened(line, record) for line, record in numbered)
    columns = [pl.Series(dtype=pl.String) for _ in range(width)]
    while batch := list(islice(rows, max(_BATCH_CELLS // width, 100))):
        for cells, more in zip(columns, zip(*batch, strict=True), strict=True):
            cells.append(pl.Series([cell or None for cell in more], dtype=pl.String))
    return columns, blank_rows(columns)


def _with_stray_quotes_escaped(text: str, width: int) -> str:
    """Most programs write TSV with no quoting, so a quote that opens a cell may be its text.

    It is, if nothing closes it at a cell's end, or if what it would enclose is a whole row.
    """
    encloses_row = rf'(?=[^"]*\n)(?:[^"\t]*\t){{{max(width - 1, 1)}}}'
    quoted = rf'"(?!{encloses_row})(?:[^"]|"")*+"(?= *(?:[\t\r\n]|$))'

    def escaped(cell: re.Match[str]) -> str:
        return '"' + cell[1].replace('"', '""') + '"' if cell[1] else cell[0]

    return re.sub(rf'(?<![^\t\n])(?:{quoted}|("[^\t\r\n]*))', escaped, text)
