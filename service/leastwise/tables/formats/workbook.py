"""One sheet of an xlsx workbook."""

import io
import logging
import re
import zipfile
from functools import cache

import fastexcel
import polars as pl

from leastwise.errors import Invalid, quote, quote_all
from leastwise.tables.cells.numerals import beyond_doubt
from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.formats.bounds import blank_rows, data_rows, find_header
from leastwise.tables.frame_table import FrameTable, no_rows
from leastwise.tables.limits import HEAD_ROWS, Limits, reading
from leastwise.tables.names import folded
from leastwise.tables.options import ReadOptions
from leastwise.tables.series_table import whole_if_possible

_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,9})(\d{1,12})["'][^>/]*>""")
_BOOLEAN_CELL = re.compile(rb""" t=["']b["']""")
_CHUNK_BYTES = 1 << 22

logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it warns of every empty column


def read_workbook(content: bytes, options: ReadOptions, limits: Limits) -> FrameTable:
    with reading("an xlsx workbook"):
        has_booleans = _survey(content, limits)
        book = fastexcel.read_excel(content)
        sheet = _choose_sheet(book, options.sheet)
        top = book.load_sheet(
            sheet, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string"
        )
        head = [[cell or "" for cell in row] for row in pl.DataFrame(top).rows()]
        header = find_header(head, range(1, len(head) + 1), options.columns)
        if header.first_data >= top.total_height:
            raise no_rows()
        columns = _load_columns(book, sheet, header.first_data, has_booleans)[: len(header.names)]
    rows, notices = data_rows(columns, blank_rows(columns))

    def locate(row: int) -> str:
        line = header.first_data + 1 + (row if rows is None else rows[row])
        return f"line {line} of sheet {quote(sheet)} (row {row})"

    kept = [cells if rows is None else cells.gather(rows) for cells in columns]
    table = FrameTable(header.names, kept, Spelling(options.decimal, options.date_order), locate)
    table.notices = notices
    if others := [name for name in book.sheet_names if name != sheet]:
        table.hint = f" That is sheet {quote(sheet)}; `sheet` can choose {quote_all(others)}."
    return table


def _survey(content: bytes, limits: Limits) -> bool:
    """Check the size of every sheet, and tell whether any cell is a boolean.

    A sheet is loaded as a full rectangle, so two far corners are enough to exhaust memory.
    """
    has_booleans = False
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if "worksheets/" not in name:
                continue
            height, width, chunk = 1, 0, b""
            with archive.open(name) as sheet:
                while more := sheet.read(_CHUNK_BYTES):
                    chunk = chunk[-200:] + more
                    has_booleans |= bool(_BOOLEAN_CELL.search(chunk))
                    if cells := _FILLED_CELL.findall(chunk):
                        height = max(height, *map(int, {row for _, row in cells}))
                        width = max(width, *map(_column_number, {column for column, _ in cells}))
            limits.check_cells((height - 1) * width)
    return has_booleans


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(book: fastexcel.ExcelReader, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is None:
        return names[0]
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if chosen := (by_number | {folded(name): name for name in names}).get(folded(wanted)):
        return chosen
    raise Invalid(f"There is no sheet {quote(wanted)}. Set `sheet` to one of {quote_all(names)}.")


def _load_columns(
    book: fastexcel.ExcelReader, sheet: str, skip_rows: int, has_booleans: bool
) -> list[pl.Series]:
    """Typed columns, and text for those that hold more than one kind of cell."""

    @cache
    def load(dtypes: fastexcel.DType | None) -> list[pl.Series]:
        loaded = book.load_sheet(
            sheet, header_row=None, skip_rows=skip_rows, schema_sample_rows=None, dtypes=dtypes
        )
        return pl.DataFrame(loaded).get_columns()

    def as_saved(index: int, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_numeric() and (has_booleans or cells.has_nulls()):
            # Among numbers, fastexcel turns TRUE into 1, and a word such as "None" into null.
            text = load("string")[index]
            is_number = text.cast(pl.Float64, strict=False).is_not_null()
            if text.count() > is_number.sum():
                return _with_exact_numbers(text, cells, is_number)
        elif cells.dtype == pl.String and (shown := cells.cast(pl.Float64, strict=False)).count():
            # Text such as "1.234" reads as a float too, but only a real number as a boolean.
            is_number = shown.is_not_null() & load("boolean")[index].is_not_null()
            return _with_exact_numbers(cells, load("float")[index], is_number)
        return whole_if_possible(cells)

    try:
        columns = load(None)
    except fastexcel.CalamineCellError:  # it can find no type for #NAME?
        columns = load("string")
    return [as_saved(index, cells) for index, cells in enumerate(columns)]


def _with_exact_numbers(text: pl.Series, numbers: pl.Series, is_number: pl.Series) -> pl.Series:
    """As text, fastexcel rounds a number to nine decimals."""
    exact = numbers.filter(is_number).cast(pl.String).str.strip_suffix(".0")
    return text.clone().scatter(is_number.arg_true(), list(map(beyond_doubt, exact)))
