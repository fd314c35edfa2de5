"""Where the table is in a text file or a sheet: below its titles, and above its total."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.arrays import Indices, Mask
from leastwise.errors import Invalid, Notice, counted, quote_all
from leastwise.tables.cells.dates import looks_like_date
from leastwise.tables.cells.numerals import GAPS, looks_like_number, read_numerals, without_gaps
from leastwise.tables.frame_table import no_rows
from leastwise.tables.limits import check_width
from leastwise.tables.names import header_names

Row = Sequence[str]

_TOTAL = re.compile(
    r"(grand |sub)?tota+le?s?( .*)?|all|overall|sum(me)?|(ins)?gesamt(summe)?|合计|总计|合計|итого"
)
_MOST_FOOTNOTES = 8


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
        if (above := _header_above(head, index)) is None:
            raise Invalid(
                f"The file has no header: line {lines[index]} holds values "
                f"({quote_all(list(row), 3)}). Add a line of column names, or give them in "
                "`columns`."
            )
        index, row = above, head[above]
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


def _header_above(head: Sequence[Row], index: int) -> int | None:
    """A note beside the table makes its row the fullest. The header is then further up."""
    fewest = min(filter(None, map(_filled, head[index:])))
    for above in range(index - 1, -1, -1):
        if _filled(head[above]) < max(fewest, 2):
            break
        if _is_wordy(head[above]):
            return above
    return None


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
    columns: Sequence[pl.Series], blank: Mask, starts_file: bool = True, ends_file: bool = True
) -> tuple[Indices | None, list[Notice]]:
    """The rows that hold data, or None if all do, and what the user should know of the others."""
    notices = []
    rows = np.flatnonzero(~blank)
    if len(columns) == 1 and (len(rows) or not ends_file):  # an empty line is this column's gap
        rows = np.arange(rows[-1] + 1 if ends_file else len(blank))
    if skipped := len(blank) - len(rows):
        message = (
            f"Skipped {counted(skipped, 'empty row')}. To have a row of nothing but gaps read, "
            "add a column such as an id."
        )
        notices.append(Notice(code="empty_rows", message=message))
    if ends_file and (n_footer := _footer_length(columns, rows, starts_file)):
        rows = rows[:-n_footer]
        notes = f", and {counted(n_footer - 1, 'note')} below it" if n_footer > 1 else ""
        notices.append(Notice(code="total_row", message=f"Skipped a total at the end{notes}."))
    return (None if len(rows) == len(blank) else rows), notices


def _footer_length(columns: Sequence[pl.Series], rows: Indices, starts_file: bool) -> int:
    """How many of the last rows are a total and the notes below it. None are, with no total."""
    texts = [cells for cells in columns if cells.dtype == pl.String]
    for length, row in enumerate(rows[:1:-1][: _MOST_FOOTNOTES + 1].tolist(), 1):
        if any(_says_total(cells, row) for cells in texts) and any(
            _ends_in_a_sum(cells.head(row + 1), starts_file) for cells in columns
        ):
            return length
        words = [cells[row] or "" for cells in texts]
        numbers = (cells[row] for cells in columns if cells.dtype != pl.String)
        if _filled(words) != 1 or any(number is not None for number in numbers):
            break
    return 0


def _says_total(cells: pl.Series, row: int) -> bool:
    """A word that other rows have too is a level, as "All" may be."""
    word = cells[row] or ""
    return bool(_TOTAL.fullmatch(word.strip(" :").lower())) and (cells == word).sum() == 1


def _ends_in_a_sum(cells: pl.Series, starts_file: bool) -> bool:
    """Where the file's earlier rows are not at hand, a sum shows by dwarfing the others."""
    if cells.dtype.is_numeric():
        readings = [cells.to_numpy()]
    else:
        numerals = read_numerals(without_gaps(cells.cast(pl.String)))
        readings = [numerals.values("."), numerals.values(",")]
    for values in map(np.nan_to_num, readings):
        others, last = values[:-1], values[-1]
        is_sum = np.count_nonzero(others) > 1 and np.isclose(others.sum(), last, rtol=1e-3, atol=0)
        if starts_file and last and is_sum:
            return True
        if not starts_file and abs(last) > 10 * np.abs(others).max() > 0:
            return True
    return False
