"""The rules that every table shares, written over one polars series a column."""

import re
import weakref
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from leastwise.arrays import Codes, Floats, Indices
from leastwise.cores import in_parallel
from leastwise.errors import Invalid, Notice, quote, quote_all
from leastwise.tables.cells import numerals
from leastwise.tables.cells.dates import HOURS_FIRST, SECONDS_LAST, clock, days_of, seconds_of
from leastwise.tables.cells.gap_codes import Suspect, gap_notice, is_code, may_be_code, suspects
from leastwise.tables.cells.labels import codes_of, levels_of
from leastwise.tables.cells.text_column import Spelling, TextColumn, cite
from leastwise.tables.limits import HEAD_ROWS
from leastwise.tables.options import DecimalMark
from leastwise.tables.table import Column, Table, Unusable

_UNNAMED = re.compile(r"\s*|Unnamed: \d+(\.\d+)?")
_INDEX = re.compile(r"__index_level_\d+__")
_ID_LIKE = re.compile(
    r"(?i:(.*[ _.-])?(id|idx|index|no\.?|nr\.?)|row[ _.]?(id|num|number|names?)?|obs|serial|#|序号)"
    r"|.*[a-z]I[dD]"
)
_DATES = (pl.Date, pl.Datetime)
_PLAIN = (pl.String, pl.Boolean, pl.Null, pl.Time, pl.Duration, *_DATES)
_BLOCK_CELLS = 1 << 19


class SeriesTable(Table):
    """A subclass supplies the series, and may answer the plainest questions sooner."""

    spelling = Spelling()
    parsed_from_text = False  # its numeric series were text, and were read with a decimal point

    @abstractmethod
    def series(self, name: str) -> pl.Series:
        """The column that has exactly this name."""

    def row_numbers(self) -> Indices:
        """Each row's place in the whole table, of which this may be a sample."""
        return np.arange(self.n_rows)

    def sent(self, name: str) -> pl.Series:
        return self.series(self.find(name))

    def kept(self, name: str) -> pl.Series:
        if not _is_plain(cells := self.sent(name)):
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
        if not _is_plain(value):
            return f"<{value.dtype.base_type()}>"
        return _written(value)[0] or ""

    def first_cells(self, name: str) -> list[str]:
        cells = self.sent_head(self.find(name))
        return [cell or "" for cell in _written(cells)] if _is_plain(cells) else []

    def sent_head(self, name: str) -> pl.Series:
        return self.series(name).head(HEAD_ROWS)

    def unusable(self, name: str, excluded: Collection[str] = ()) -> Unusable | None:
        name = self.find(name)
        cells = self.series(name)
        if _INDEX.fullmatch(name):
            return Unusable("row_index", "it is a row index")
        if _UNNAMED.fullmatch(name):
            return Unusable("unnamed", "it has no name")
        if not _is_plain(cells):
            return Unusable("unsupported", "its cells are not numbers, text or dates")
        if self._is_empty(name, cells):
            return Unusable("empty", "it is empty")
        if self._is_counter(cells):
            if looks_like_id(name):
                return Unusable("row_index", "it only counts the rows")
            if dates := [other for other in self._dates_in_order if other not in excluded]:
                return Unusable(
                    "row_index", f"it only counts the rows, in step with {quote(dates[0])}"
                )
        if cells.dtype == pl.String and self._text(name).type == "category":
            filled, distinct = cells.count(), cells.drop_nulls().n_unique()
            # In a short table, a real category may have few rows for each level.
            if distinct > 0.7 * filled if filled > 20 else distinct == filled > 4:
                return Unusable("identifier", "its text is different in nearly every row")
        return None

    def category(self, name: str) -> Column:
        return Column(name=name, type="category", gaps=self.spelling.gaps, loose=True)

    def infer(self, name: str) -> Column:
        column = self._typed(name := self.find(name))
        if column.type != "number" or not self.spelling.guesses_codes:
            return column
        found = [
            suspect
            for suspect in self._suspects(name)
            if suspect.is_proven or (suspect.is_apart and suspect.code in self._proven_codes)
        ]
        if not found:
            return column
        self._note(gap_notice(name, found))
        return column.model_copy(update={"gaps": (*column.gaps, *(s.code for s in found))})

    def _typed(self, name: str) -> Column:
        kind, gaps = self._supported(name).dtype, self.spelling.gaps
        if kind == pl.String and self._text(name).type != "category":
            return self._text(name).inferred
        if kind.is_numeric() or kind == pl.Null:
            mark: DecimalMark | None = "." if self.parsed_from_text else None
            return Column(name=name, type="number", decimal=mark, gaps=gaps)
        if kind == pl.Duration:
            return Column(name=name, type="number", unit=SECONDS_LAST)
        return Column(name=name, type="date") if isinstance(kind, _DATES) else self.category(name)

    def ends(self, name: str) -> Sequence[Any]:
        """The least and the greatest of a column of numbers."""
        cells = self.series(name)
        if not cells.dtype.is_numeric():
            cells = self._numeric(name, self._typed(name))
        return cells.min(), cells.max()

    def _suspects(self, name: str) -> list[Suspect]:
        if not any(end is not None and may_be_code(float(end)) for end in self.ends(name)):
            return []
        return suspects(self.numbers([self._typed(name)])[:, 0])

    @cached_property
    def _proven_codes(self) -> set[str]:
        """A file has one code for a gap, so a column that shows it speaks for the others."""
        names = [column.name for column in self._readable if column.type == "number"]
        return {s.code for name in names for s in self._suspects(name) if s.is_proven}

    @cached_property
    def _dates_in_order(self) -> list[str]:
        dates = [column for column in self._readable if column.type == "date"]
        steps = (np.diff(days[~np.isnan(days)]) for days in self.numbers(dates).T)
        return [
            column.name
            for column, step in zip(dates, steps, strict=True)
            if step.any() and ((step >= 0).all() or (step <= 0).all())
        ]

    @cached_property
    def _readable(self) -> list[Column]:
        """The columns whose type is beyond doubt. The others are refused if they are used."""
        columns = []
        for name in self.names:
            with suppress(Invalid):
                columns.append(self._typed(name))
        return columns

    def numbers(self, columns: Sequence[Column]) -> Floats:
        matrix = self._numbers(columns)
        if self.spelling.gaps:
            columns = list(map(self._with_gaps, columns))
        if coded := [(place, column) for place, column in enumerate(columns) if column.gaps]:
            matrix = matrix.copy()  # it may be the table's own
            for place, column in coded:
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
            row, index = np.argwhere(np.isinf(matrix))[0]
            raise self._refusal(names[index], int(row), "is not a finite number")
        return matrix

    def levels(self, column: Column) -> list[str]:
        levels, merged = levels_of(self._as_text(self.find(column.name)), self._with_gaps(column))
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
        return codes_of(self._as_text(self.find(column.name)), self._with_gaps(column), levels)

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
        kind = cells.dtype
        other_spelling = column.type == "date" or (self.spelling.decimal or column.decimal) == ","
        if isinstance(kind, pl.Float64) and not other_spelling:
            return cells
        self._supported(name)
        if kind == pl.String or (self.parsed_from_text and other_spelling):
            return pl.Series(self._text(name, self._with_gaps(column).gaps).values(column))
        if kind == pl.Duration and column.unit in (HOURS_FIRST, SECONDS_LAST):
            return pl.Series(seconds_of(cells))
        if isinstance(kind, _DATES) and column.type == "date":
            return pl.Series(days_of(cells))
        # Only a bare matrix gives dates as days. Elsewhere 45000 may be Excel's, or seconds.
        if kind.is_numeric() and (column.type == "number" or self.positional):
            return cells.cast(pl.Float64)
        if self._is_empty(name, cells):
            return pl.Series(np.full(self.n_rows, np.nan))
        row = int(cells.is_not_null().arg_max() or 0)
        example = " such as 2024-01-31" if column.type == "date" else ""
        raise self._refusal(name, row, f"is not a {column.type}{example}")

    @cached_property
    def _texts(self) -> dict[tuple[str, tuple[str, ...]], TextColumn]:
        return {}

    def _text(self, name: str, gaps: tuple[str, ...] = ()) -> TextColumn:
        key = name, gaps or self.spelling.gaps
        if key not in self._texts:
            # A weak link, since a cycle would keep a large table alive after its request.
            table = weakref.proxy(self)
            self._texts[key] = TextColumn(name, self.sent(name), self.spelling, table, key[1])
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
        if not _is_plain(cells):
            raise Invalid(
                f"Column {quote(name)} holds cells that are not numbers, text or dates, such as "
                "lists or objects. Send one plain value a cell, or name it in `exclude`."
            )
        return cells

    def _is_empty(self, name: str, cells: pl.Series) -> bool:
        if cells.null_count() == len(cells):
            return True
        if cells.dtype.is_float():
            first = cells[0]
            return (first is None or first != first) and cells.is_nan().all()
        return cells.dtype == pl.String and self._text(name).is_empty

    def _is_counter(self, cells: pl.Series) -> bool:
        if self.n_rows < 3 or not (cells.dtype.is_numeric() or cells.dtype == pl.String):
            return False
        if cells.dtype.is_numeric() and not _may_count(cells[0], cells[1]):
            return False
        if cells.dtype == pl.String and not (cells[0] or "").isdecimal():
            return False
        numbers, rows = cells.cast(pl.Float64, strict=False).to_numpy(), self.row_numbers()
        if cells.has_nulls():  # an empty row among the others may or may not have been counted
            kept = numbers[cells.is_not_null().to_numpy()]
            return len(kept) > max(0.7 * self.n_rows, 2) and set(np.diff(kept)) <= {1, 2}
        return bool((numbers - rows == numbers[0] - rows[0]).all())

    def _refusal(self, name: str, row: int, fault: str) -> Invalid:
        where = cite(name, self.locate(row), self.cell(name, row))
        return Invalid(f"{where} {fault}. Correct it or leave it empty.")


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


def _is_plain(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or isinstance(cells.dtype, _PLAIN)


def whole_if_possible(cells: pl.Series) -> pl.Series:
    """A sheet or a matrix holds every number as a float, but an id is copied as 7, not 7.0."""
    if cells.dtype == pl.Float64 and (whole := cells.cast(pl.Int64, strict=False)).equals(cells):
        return whole
    return cells


def _may_count(first: Any, second: Any) -> bool:
    """Whether a column that starts so may count the rows. This rules out most, at no cost."""
    return first is not None and first % 1 == 0 and (second is None or second > first)


def looks_like_id(name: str) -> bool:
    return len(name) < 100 and _ID_LIKE.fullmatch(name) is not None


def has_telling_name(name: str) -> bool:
    """Whether the name alone may make a column of numbers unusable."""
    return bool(_UNNAMED.fullmatch(name) or _INDEX.fullmatch(name)) or looks_like_id(name)
