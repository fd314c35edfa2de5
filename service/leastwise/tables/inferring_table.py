"""What a fit finds out about columns: their types, their gap codes, and which are of no use."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from leastwise.arrays import Indices
from leastwise.errors import Invalid, quote
from leastwise.tables.cells.dates import SECONDS_LAST
from leastwise.tables.cells.gap_codes import Suspect, gap_notice, may_be_code, suspects
from leastwise.tables.options import DecimalMark
from leastwise.tables.series_table import DATE_TYPES, SeriesTable, is_plain
from leastwise.tables.table import Column, Unusable

_UNNAMED = re.compile(r"\s*|Unnamed: \d+(\.\d+)?")
_INDEX = re.compile(r"__index_level_\d+__")
_ID_LIKE = re.compile(
    r"(?i:(.*[ _.-])?(id|idx|index|no\.?|nr\.?)|row[ _.]?(id|num|number|names?)?|obs|serial|#|序号)"
    r"|.*[a-z]I[dD]"
)


class InferringTable(SeriesTable):
    def row_numbers(self) -> Indices:
        """Each row's place in the whole table, of which this may be a sample."""
        return np.arange(self.n_rows)

    def unusable(self, name: str, excluded: Collection[str] = ()) -> Unusable | None:
        name = self.find(name)
        cells = self.series(name)
        if _INDEX.fullmatch(name):
            return Unusable("row_index", "it is a row index")
        if _UNNAMED.fullmatch(name):
            return Unusable("unnamed", "it has no name")
        if isinstance(cells.dtype, pl.Float64) and self.n_rows and (cells.item(0) or 0) % 1 > 0:
            return None  # a measurement, as most columns are: neither empty nor a count
        if not is_plain(cells):
            return Unusable("unsupported", "its cells are not numbers, text or dates")
        if self._is_empty(name, cells):
            return Unusable("empty", "it is empty")
        if self._is_counter(cells):
            if _looks_like_id(name):
                return Unusable("row_index", "it only counts the rows")
            if dates := [other for other in self._dates_in_order if other not in excluded]:
                return Unusable(
                    "row_index", f"it only counts the rows, in step with {quote(dates[0])}"
                )
        if cells.dtype == pl.String and self._text(name).type == "category":
            filled, distinct = cells.count(), len(self.distinct(name))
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
            if suspect.is_proven or (suspect.is_apart and suspect.family in self._proven_families)
        ]
        if not found:
            return column
        self._note(gap_notice(name, found))
        return column.model_copy(update={"gaps": (*column.gaps, *(s.code for s in found))})

    def _typed(self, name: str) -> Column:
        if (kind := self.series(name).dtype).is_numeric() or kind == pl.Null:
            mark: DecimalMark | None = "." if self.parsed_from_text else None
            return Column(name=name, type="number", decimal=mark, gaps=self.spelling.gaps)
        kind = self._supported(name).dtype
        if kind == pl.String and self._text(name).type != "category":
            return self._text(name).inferred
        if kind == pl.Duration:
            return Column(name=name, type="number", unit=SECONDS_LAST)
        return (
            Column(name=name, type="date") if isinstance(kind, DATE_TYPES) else self.category(name)
        )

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
    def _proven_families(self) -> set[str]:
        """A file marks gaps in one way, so a column that shows it speaks for the others."""
        names = [column.name for column in self._readable if column.type == "number"]
        return {s.family for name in names for s in self._suspects(name) if s.is_proven}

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

    def _is_counter(self, cells: pl.Series) -> bool:
        is_countable = self.n_rows > 2 and (cells.dtype.is_numeric() or cells.dtype == pl.String)
        if not is_countable or not _starts_as_a_count(cells.item(0), cells.item(1)):
            return False
        numbers, rows = cells.cast(pl.Float64, strict=False).to_numpy(), self.row_numbers()
        if cells.has_nulls():  # an empty row among the others may or may not have been counted
            kept = numbers[cells.is_not_null().to_numpy()]
            return len(kept) > max(0.7 * self.n_rows, 2) and set(np.diff(kept)) <= {1, 2}
        return bool((numbers - rows == numbers[0] - rows[0]).all())


def _starts_as_a_count(first: Any, second: Any) -> bool:
    """This rules out most columns without a look at their other cells."""
    if isinstance(first, str):
        return first.isdecimal()
    return first is not None and first % 1 == 0 and (second is None or second > first)


def _looks_like_id(name: str) -> bool:
    return len(name) < 100 and _ID_LIKE.fullmatch(name) is not None


def has_telling_name(name: str) -> bool:
    """Whether the name alone may make a column of numbers unusable."""
    return bool(_UNNAMED.fullmatch(name) or _INDEX.fullmatch(name)) or _looks_like_id(name)
