"""Where the table is in a text file or a sheet: below its titles, and above its total."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.arrays import Indices, Mask
from leastwise.errors import Invalid, Notice, counted, quote_all
from leastwise.tables.dates import looks_like_date
from leastwise.tables.frame import no_rows
from leastwise.tables.limits import check_width
from leastwise.tables.names import header_names
from leastwise.tables.numerals import GAPS, looks_like_number, read_numerals, without_gaps

HEAD_ROWS = 40  # how many rows are looked at to find the header

Row = Sequence[str]

_TOTAL = re.compile(r"(grand |sub)?totale?s?|sum(me)?|gesamt(summe)?|totaal|合计|总计|合計|итого")


@dataclass(frozen=True)
class Header:
    names: list[str]
    n_named: int  # the columns past these stand behind a trailing separator
    first_data: int  # the index of the first row below it


def find_header(head: Sequence[Row], lines: Sequence[int], given: list[str] | None) -> Header:
    """The header among the first rows, which start on `lines`. `given` stands in for one."""
    check_width(max(map(len, head), default=0))
    if not any("".join(row).strip() for row in head):
        raise no_rows()
    index = _skip_titles(head, has_header=given is None)
    row = head[index]
    if given is not None:
        if not _extent(row) <= len(given) <= len(row):
            raise Invalid(
                f"`columns` has {counted(len(given), 'name')}, but line {lines[index]} has "
                f"{counted(len(row), 'cell')}. Give one name for each."
            )
        repeats_names = [cell.strip() for cell in row[: len(given)]] == given
        return Header(header_names(given), len(given), index + repeats_names)
    if _is_data(row, head[index + 1 :]):
        raise Invalid(
            f"The file has no header: line {lines[index]} holds values ({quote_all(list(row), 3)})."
            " Add a line of column names, or give them in `columns`."
        )
    return Header(header_names(row), _extent(row), index + 1)


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _extent(row: Row) -> int:
    """The length of a row without its trailing empty cells."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or (not cell.isidentifier() and looks_like_date(cell))


def _is_wordy(row: Row) -> bool:
    return not any(_is_value(cell) or cell.strip().lower() in GAPS - {""} for cell in row)


def _skip_titles(head: Sequence[Row], has_header: bool) -> int:
    """The index of the table's first row."""
    if _filled(head[0]) == max(map(len, head)) and not head[0][0].startswith("#"):
        return 0
    filled = list(map(_filled, head))
    if not has_header:  # a first row with gaps is still data: only words with no separator are not
        is_title = [len(row) == 1 < max(filled) and _is_wordy(row) for row in head]
        return next(index for index, count in enumerate(filled) if count and not is_title[index])

    def lacks_only_index(index: int) -> bool:
        return filled[index] == max(filled) - 1 > 0 and not head[index][0].strip()

    first = next(i for i, n in enumerate(filled) if 2 * n > max(filled) or lacks_only_index(i))
    # Notes such as "Source,Census" may stand above a header, which is then the fuller row.
    needed = filled[first] + (not head[first][0].startswith("#"))
    for index in range(first + 1, len(head) - 1):
        if filled[index] >= needed and not head[index][0].startswith("#"):
            below = next((row for row in head[index + 1 :] if _filled(row)), ())
            return index if _is_wordy(head[index]) and any(map(_is_value, below)) else first
    return first


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row has values wherever the rows below it do, and they are not names."""
    values = [cell.strip() for cell in row if _is_value(cell)]
    if not values:
        return False
    if len(values) > 1 and all(map(str.isdecimal, values)) and max(map(len, values)) < 6:
        numbers = list(map(int, values))
        is_rising = numbers == sorted(set(numbers))
        if is_rising and (
            numbers == list(range(len(row))) or 1900 < numbers[0] < numbers[-1] < 2100
        ):
            return False  # pandas' default names, or years
    return not any(
        _is_value(cell) and not _is_value(name) and name.strip().lower() not in GAPS
        for other in below[:5]
        for name, cell in zip(row, other, strict=False)
    )


def blank_rows(columns: Sequence[pl.Series]) -> Mask:
    blank = np.ones(len(columns[0]), dtype=bool)
    # A column of numbers with no gap settles it at no cost.
    if any(cells.dtype != pl.String and not cells.has_nulls() for cells in columns):
        return ~blank
    for cells in columns:
        is_filled = cells.str.contains(r"\S") if cells.dtype == pl.String else cells.is_not_null()
        blank &= ~is_filled.fill_null(False).to_numpy()
        if not blank.any():
            break
    return blank


def data_rows(
    columns: Sequence[pl.Series], blank: Mask, ends_file: bool = True
) -> tuple[Indices | None, list[Notice]]:
    """The rows that hold data, or None if all do, and what the user should know of the others."""
    notices = []
    rows = np.flatnonzero(~blank)
    if len(columns) == 1 and (len(rows) or not ends_file):  # an empty line is this column's gap
        rows = np.arange(rows[-1] + 1 if ends_file else len(blank))
    if len(rows) and (skipped := int(rows[-1]) + 1 - len(rows)):
        message = f"Skipped {counted(skipped, 'empty row')} inside the table."
        notices.append(Notice(code="empty_rows", message=message))
    if ends_file and len(rows) > 2 and _is_total(columns, int(rows[-1])):
        rows = rows[:-1]
        notices.append(Notice(code="total_row", message="Skipped the last row, which is a total."))
    return (None if len(rows) == len(blank) else rows), notices


def _is_total(columns: Sequence[pl.Series], row: int) -> bool:
    """Whether a row says that it is a total, and one of its cells bears that out."""
    words = (cells[row] or "" for cells in columns if cells.dtype == pl.String)
    if not any(_TOTAL.fullmatch(word.strip(" :").lower()) for word in words):
        return False
    for cells in columns:
        numerals = read_numerals(without_gaps(cells.head(row + 1).cast(pl.String)))
        for values in (numerals.values("."), numerals.values(",")):
            if values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3, atol=0):
                return True
    return False
