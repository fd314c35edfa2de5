"""How every table gives its cells as a `Column` asks, written over one polars series a column."""

import weakref
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from leastwise.arrays import Codes, Floats, Mask
from leastwise.cores import in_parallel
from leastwise.errors import Invalid, Notice, quote, quote_all
from leastwise.tables.cells import numerals
from leastwise.tables.cells.dates import HOURS_FIRST, SECONDS_LAST, clock, days_of, seconds_of
from leastwise.tables.cells.distinct import Distinct
from leastwise.tables.cells.gap_codes import is_code
from leastwise.tables.cells.labels import Labelled
from leastwise.tables.cells.text_column import Spelling, TextColumn, cite
from leastwise.tables.limits import HEAD_ROWS
from leastwise.tables.table import Column, Table

DATE_TYPES = (pl.Date, pl.Datetime)
_PLAIN = (pl.String, pl.Boolean, pl.Null, pl.Time, pl.Duration, *DATE_TYPES)
_GAPS_OF = attrgetter("gaps")
_BLOCK_CELLS = 1 << 19


class SeriesTable(Table):
    """A subclass supplies the series, and may answer the plainest questions sooner."""

    spelling = Spelling()
    parsed_from_text = False  # its numeric series were text, and were read with a decimal point

    @abstractmethod
    def series(self, name: str) -> pl.Series:
        """The column that has exactly this name."""

    def sent(self, name: str) -> pl.Series:
        return self.series(self.find(name))

    def kept(self, name: str) -> pl.Series:
        if not is_plain(cells := self.sent(name)):
            raise Invalid(f"Column {quote(name)} is not numbers, text or dates, so cannot be kept.")
        return cells

    @cached_property
    def may_group_by_points(self) -> bool:
        texts = (cells for cells in map(self.series, self.names) if cells.dtype == pl.String)
        return numerals.may_group_by_points(
            cell for cells in texts for cell in cells.head(HEAD_ROWS).to_list() if cell
        )

    def sent_values(self, name: str) -> list[Any]:
        cells = self.kept(name)
        if cells.dtype.is_float():
            return cells.set(~cells.is_finite().fill_null(False), None).to_list()
        if cells.dtype in (pl.Int128, pl.UInt128) or not (
            cells.dtype.is_integer() or cells.dtype == pl.Boolean
        ):
            cells = self._as_text(self.find(name))
        return cells.to_list()

    def cell(self, name: str, row: int) -> str:
        value = self.sent(name).slice(row, 1)
        if not is_plain(value):
            return f"<{value.dtype.base_type()}>"
        return _written(value)[0] or ""

    def first_cells(self, name: str) -> list[str]:
        cells = self.sent_head(self.find(name))
        return [cell or "" for cell in _written(cells)] if is_plain(cells) else []

    def sent_head(self, name: str) -> pl.Series:
        return self.series(name).head(HEAD_ROWS)

    def numbers(self, columns: Sequence[Column]) -> Floats:
        matrix = self._numbers(columns)
        if self.spelling.gaps:
            columns = list(map(self._with_gaps, columns))
        if any(map(_GAPS_OF, columns)):
            matrix = matrix.copy()  # it may be the table's own
            for place, column in enumerate(columns):
                for code in column.gap_codes if column.type == "number" else ():
                    matrix[is_code(matrix[:, place], code), place] = np.nan
        return matrix

    def _with_gaps(self, column: Column) -> Column:
        """A request's gaps count beside those that a model has kept."""
        more = [gap for gap in self.spelling.gaps if gap not in column.gaps]
        return column.model_copy(update={"gaps": (*column.gaps, *more)}) if more else column

    def _numbers(self, columns: Sequence[Column]) -> Floats:
        names = self._find_all(columns)
        if not columns:
            return np.empty((self.n_rows, 0))
        series = [self._numeric(name, column) for name, column in zip(names, columns, strict=True)]
        matrix, has_infinity = _as_matrix(series)
        if has_infinity:
            infinite = np.isinf(matrix)
            for place in np.flatnonzero(infinite.any(axis=0)):
                self._refuse_cells(names[place], infinite[:, place], "is not a finite number")
            matrix[infinite] = np.nan
        return matrix

    def levels(self, column: Column) -> list[str]:
        levels, merged = self._labelled(column).levels(self._with_gaps(column))
        if merged:
            message = (
                f"In {quote(column.name)}, {quote_all(merged, 4)} joined a level that differs "
                "only in case, spacing or a closing mark."
            )
            self._note(Notice(code="merged_levels", column=column.name, message=message))
        return levels

    def _note(self, notice: Notice) -> None:
        if notice not in self.notices:
            self.notices = [*self.notices, notice]

    def codes(self, column: Column, levels: Mapping[str, int]) -> Codes:
        return self._labelled(column).codes(self._with_gaps(column), levels)

    @cached_property
    def _labelled_columns(self) -> dict[str, Labelled]:
        return {}

    def _labelled(self, column: Column) -> Labelled:
        name = self.find(column.name)
        if name not in self._labelled_columns:
            self._labelled_columns[name] = Labelled(self.distinct(name))
        return self._labelled_columns[name]

    @cached_property
    def _distinct_columns(self) -> dict[str, Distinct]:
        return {}

    def distinct(self, name: str) -> Distinct:
        if name not in self._distinct_columns:
            # Writing out every cell of a long column of ids would take longer than its fit.
            cells = self.sent(name)
            is_whole = cells.dtype.is_integer()
            self._distinct_columns[name] = Distinct(cells if is_whole else self._as_text(name))
        return self._distinct_columns[name]

    def _find_all(self, columns: Sequence[Column]) -> list[str]:
        """Each column's name here. One column never stands in for both `x` and `X`."""
        asked: dict[str, str] = {}
        names = [self.find(column.name) for column in columns]
        for name, column in zip(names, columns, strict=True):
            if asked.setdefault(name, column.name) != column.name:
                both = quote_all([asked[name], column.name])
                raise Invalid(f"The table has only {quote(name)} for {both}. Send each of them.")
        return names

    def _numeric(self, name: str, column: Column) -> pl.Series:
        cells = self.series(name)
        other_spelling = column.type == "date" or (self.spelling.decimal or column.decimal) == ","
        if isinstance(cells.dtype, pl.Float64) and not other_spelling:
            return cells
        kind = (cells := self._supported(name)).dtype
        if kind == pl.String or (self.parsed_from_text and other_spelling):
            return pl.Series(self._text(name, self._with_gaps(column).gaps).values(column))
        if kind == pl.Duration and column.unit in (HOURS_FIRST, SECONDS_LAST):
            return pl.Series(seconds_of(cells))
        if isinstance(kind, DATE_TYPES) and column.type == "date":
            return pl.Series(days_of(cells))
        # Only a bare matrix gives dates as days. Elsewhere 45000 may be Excel's, or seconds.
        if kind.is_numeric() and (column.type == "number" or self.positional):
            return cells.cast(pl.Float64)
        if not self._is_empty(name, cells):
            example = " such as 2024-01-31" if column.type == "date" else ""
            filled = cells.is_not_null().to_numpy()
            self._refuse_cells(name, filled, f"is not a {column.type}{example}")
        return pl.Series(np.full(self.n_rows, np.nan))

    @cached_property
    def _texts(self) -> dict[tuple[str, tuple[str, ...]], TextColumn]:
        return {}

    def _text(self, name: str, gaps: tuple[str, ...] = ()) -> TextColumn:
        key = name, gaps or self.spelling.gaps
        if key not in self._texts:
            # A weak link, since a cycle would keep a large table alive after its request.
            table = weakref.proxy(self)
            self._texts[key] = TextColumn(name, self.distinct(name), self.spelling, table, key[1])
        return self._texts[key]

    def _as_text(self, name: str) -> pl.Series:
        self._supported(name)
        cells = self.sent(name)
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        text = _written(cells)
        if cells.dtype == pl.Datetime:  # as it would be written in a text file
            return text.str.replace(r"( 00:00:00)?\.0+$", "")
        return text

    def _supported(self, name: str) -> pl.Series:
        cells = self.series(name)
        if not is_plain(cells):
            raise Invalid(
                f"Column {quote(name)} holds cells that are not numbers, text or dates, such as "
                "lists or objects. Send one plain value a cell, or name it in `exclude`."
            )
        return cells

    def _is_empty(self, name: str, cells: pl.Series) -> bool:
        if cells.null_count() == len(cells):
            return True
        if cells.dtype.is_float():
            first = cells.item(0)
            return (first is None or first != first) and cells.is_nan().all()
        return cells.dtype == pl.String and self._text(name).is_empty

    def _refuse_cells(self, name: str, rows: Mask, fault: str) -> None:
        def message(row: int) -> str:
            where = cite(name, self.locate(row), self.cell(name, row))
            return f"{where} {fault}. Correct it or leave it empty."

        self.refuse(rows, message)


def _as_matrix(series: list[pl.Series]) -> tuple[Floats, bool]:
    """A C-ordered matrix, and whether any of it is infinite."""
    n_rows, step = len(series[0]), max(_BLOCK_CELLS // len(series), 4096)
    if n_rows <= step:  # making a frame would cost more than it saves
        matrix = np.array([cells.to_numpy() for cells in series]).T.copy()
        return matrix, bool(np.isinf(matrix).any())
    frame = pl.DataFrame([cells.alias(str(place)) for place, cells in enumerate(series)])
    matrix = np.empty((n_rows, len(series)))

    def fill(start: int) -> bool:
        matrix[start : start + step] = block = frame.slice(start, step).to_numpy()
        return bool(np.isinf(block).any())

    # By blocks, so that no third copy of the table is ever made.
    return matrix, sum(in_parallel(fill, range(0, n_rows, step))) > 0


def _written(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Duration:
        return pl.Series([None if cell is None else clock(cell) for cell in cells], dtype=pl.String)
    return cells if cells.dtype == pl.String else cells.cast(pl.String)


def is_plain(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or isinstance(cells.dtype, _PLAIN)


def whole_if_possible(cells: pl.Series) -> pl.Series:
    """A sheet or a matrix holds every number as a float, but an id is copied as 7, not 7.0."""
    if cells.dtype == pl.Float64 and (whole := cells.cast(pl.Int64, strict=False)).equals(cells):
        return whole
    return cells
