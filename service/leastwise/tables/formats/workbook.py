"""One sheet of a workbook: xlsx, xlsb, xls or ods."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import chain
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import polars as pl

from leastwise.errors import Invalid, Notice, UnsupportedFormat, quote, quote_all
from leastwise.tables.array_tables import series_of, text_of
from leastwise.tables.cells.dates import clock
from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.formats.bounds import (
    COMMENT,
    MOST_NOTES,
    count_notes,
    filled,
    find_header,
    is_reading,
    is_value,
    skipped_lines,
)
from leastwise.tables.frame_table import FrameTable
from leastwise.tables.limits import HEAD_ROWS, Limits, reading
from leastwise.tables.names import folded
from leastwise.tables.options import ReadOptions
from leastwise.tables.series_table import whole_if_possible
from leastwise.tables.table import NoRows

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

Range = tuple[tuple[int, int], tuple[int, int]]  # its first and last cell, as (row, column)

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_XML_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_DAY_ZERO = date(1899, 12, 31)  # a cell that shows only a time is a moment of this day


def read_workbook(content: bytes, options: ReadOptions, limits: Limits) -> FrameTable:
    import python_calamine as calamine  # only a worker that meets a workbook needs it

    with reading("a workbook"):
        is_ods, may_merge = _check_archive(content, limits)
        try:
            book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        except calamine.PasswordError:
            raise UnsupportedFormat("The workbook has a password. Save it without one.") from None
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        visible = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
        best, best_rank = None, -1
        for name in [_named(names, options.sheet)] if options.sheet else visible or names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=may_merge)
            limits.check_cells((sheet.height - 1) * sheet.width)
            if (rank := _likeness_to_a_table(sheet, options)) > best_rank:
                best, best_rank = sheet, rank
            if rank == 2:
                break
        if best is None:
            raise Invalid("The workbook has no sheet of cells.")
        merged = best.merged_cell_ranges if may_merge else []
        merged += _merged_in_ods(content, best.name) if is_ods else ()
    others = [name for name in names if name != best.name]
    choice = f"Sheet {quote(best.name)} was read; `sheet` can choose {quote_all(others)}."
    try:
        table = _read_sheet(best, merged, options)
    except Invalid as error:
        raise type(error)(f"{error} {choice}" if others else str(error)) from None
    table.sheets = names
    if others and not options.sheet:
        table.notices = [Notice(code="sheet", message=choice), *table.notices]
    return table


def _check_archive(content: bytes, limits: Limits) -> tuple[bool, bool]:
    """Refuse a zip archive that is too large or is no workbook.

    Tells whether it is ods, and whether calamine should look for merged cells.
    """
    if not content.startswith(b"PK"):
        return False, True
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        if not {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            raise UnsupportedFormat("The file is a zip archive. Send the table that is in it.")
        is_ods = "content.xml" in archive.namelist()
        return is_ods, not is_ods and _may_have_merged_cells(archive)


def _may_have_merged_cells(archive: zipfile.ZipFile) -> bool:
    """calamine parses a sheet again to find them. A search of the text takes a third as long."""
    sheets = [member for member in archive.infolist() if _XML_SHEET.fullmatch(member.filename)]
    sizes = [member.file_size for member in sheets]
    if 2 * max(sizes, default=0) <= sum(sizes):  # most of that text is in sheets that are not read
        return True
    for member in sheets:
        with archive.open(member) as file:
            text = b""
            while block := file.read(1 << 18):
                if b"mergeCell" in (text := text[-8:] + block):
                    return True
    return False


def _named(names: list[str], wanted: str) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if chosen := (by_number | {folded(name): name for name in names}).get(folded(wanted)):
        return chosen
    raise Invalid(f"There is no sheet {quote(wanted)}. Set `sheet` to one of {quote_all(names)}.")


def _likeness_to_a_table(sheet: "CalamineSheet", options: ReadOptions) -> int:
    """2 for rows of values, 1 for rows of words, as a cover sheet has too, and 0 for no rows."""
    n_rows = n_with_values = 0
    for row in map(_as_text, sheet.to_python(nrows=MOST_NOTES, empty_as_none=True)):
        n_rows += filled(row) > 0
        has_value = any(is_value(cell) or is_reading(cell) for cell in row)
        # A table to predict from may be all categories.
        n_with_values += has_value or (options.keeps_every_row and filled(row) > 1)
        if n_with_values > 1:
            return 2
    return 0 if n_rows < 2 else 2 if n_with_values == n_rows - 1 else 1


def _read_sheet(sheet: "CalamineSheet", merged: list[Range], options: ReadOptions) -> FrameTable:
    top, left = sheet.start or (0, 0)
    first, last = options.line_span
    rows = sheet.to_python(empty_as_none=True)[: last and max(last - top, 0)]
    del rows[: max((first or 0) - 1 - top, 0)]
    while rows and not filled(_as_text(rows[-1])):
        rows.pop()
    top = max(top, (first or 0) - 1)  # the lines above `rows`
    is_plain = rows and None not in rows[0] and not str(rows[0][0]).startswith(COMMENT)
    head = list(map(_as_text, rows[: HEAD_ROWS if is_plain else MOST_NOTES]))
    header = find_header(head, range(top + 1, top + len(head) + 1), options)
    above = " ".join(head[header.skipped[0] - top - 1]).strip() if header.skipped else ""
    n_above = header.first_data
    # A header's merged cells may reach down over lines that hold nothing else.
    reach = max((last for (row, _), (last, _) in merged if row < top + n_above), default=-1)
    while top + n_above <= reach and n_above < len(rows) and not filled(_as_text(rows[n_above])):
        n_above += 1
    rows, top = rows[n_above:], top + n_above
    end = len(rows) - count_notes(map(_as_text, reversed(rows)), header, options)
    notes = {top + 1 + end + n: _as_text(row) for n, row in enumerate(rows[end:])}
    notes = {line: row for line, row in notes.items() if filled(row)}
    below = " ".join(next(iter(notes.values()), ())).strip()
    del rows[end:]
    by_row = list(chain.from_iterable(rows))
    columns = [by_row[index :: sheet.width] for index in range(len(header.names))]
    for (row, column), (last_row, last_column) in merged:
        if top <= row < top + end and 0 <= column - left < len(columns):
            start, stop = row - top, min(last_row + 1 - top, end)
            for cells in columns[column - left : last_column + 1 - left]:
                cells[start:stop] = [columns[column - left][start]] * (stop - start)
    name = quote(sheet.name)
    table = FrameTable(
        header.names,
        list(map(_typed, columns)),
        Spelling.of(options),
        lambda row: f"line {top + 1 + row} of sheet {name} (row {row})",
    )
    if not table.n_rows:
        raise NoRows(header=table.names)
    table.has_lines = True
    table.notices = [
        *skipped_lines(header.skipped, above, "above"),
        *skipped_lines(list(notes), below, "below"),
    ]
    return table


def _merged_in_ods(content: bytes, sheet: str) -> Iterator[Range]:
    """calamine reads the merged cells of every other format."""
    xml = zipfile.Path(io.BytesIO(content), "content.xml").read_bytes()
    tables = ElementTree.fromstring(xml).iter(f"{_ODS}table") if b"-spanned=" in xml else ()
    top = 0
    for row in (
        r for t in tables if t.get(f"{_ODS}name") == sheet for r in t.iter(f"{_ODS}table-row")
    ):
        left = 0
        for cell in row:
            height, width, repeats = (
                int(cell.get(f"{_ODS}number-{what}", 1))
                for what in ("rows-spanned", "columns-spanned", "columns-repeated")
            )
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += repeats
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _as_text(row: Sequence[Any]) -> list[str]:
    return ["" if cell is None else _shown(cell) for cell in row]


def _shown(cell: Any) -> str:
    if isinstance(cell, timedelta):
        return clock(cell)
    text = text_of(cell) or ""
    return text.removesuffix(".0") if isinstance(cell, float) else text


def _typed(cells: list[Any]) -> pl.Series:
    """One type for the whole column: text, if its cells are of several kinds."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {int, float}:
        return whole_if_possible(pl.Series(cells, dtype=pl.Float64))
    if types in ({date}, {datetime}, {timedelta}):
        return pl.Series(cells)
    if types <= {date, datetime, time}:
        return pl.Series([cell and _moment(cell) for cell in cells], dtype=pl.Datetime)
    if types in ({str}, {bool}):
        return series_of(cells)
    return pl.Series([None if cell is None else _shown(cell) for cell in cells], dtype=pl.String)


def _moment(cell: date | time) -> datetime:
    if isinstance(cell, time):
        return datetime.combine(_DAY_ZERO, cell)
    return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
