"""What a column of text holds, and which of its readings is the right one."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import polars as pl

from leastwise.arrays import Floats, Indices, Mask
from leastwise.errors import Invalid, counted, quote
from leastwise.tables.cells.dates import (
    FIRST_WORDS,
    HOURS_FIRST,
    ORDERS,
    SECONDS_A_DAY,
    SECONDS_LAST,
    Dates,
    looks_like_date,
    read_dates,
    read_elapsed,
)
from leastwise.tables.cells.distinct import Distinct
from leastwise.tables.cells.labels import label
from leastwise.tables.cells.numerals import Numerals, is_gap, read_numerals, without_gaps
from leastwise.tables.options import DateOrder, DecimalMark, ReadOptions
from leastwise.tables.table import Column, Table

PerCell = TypeVar("PerCell", Floats, Mask)

# Has a digit, and does not start with a word that is too long for a currency and is no date's.
_MAY_BE_VALUE = re.compile(rf"(?is)(?!\s*(?!{FIRST_WORDS})[^\W\d]{{4}})\D*+\d")
_YEAR_2050 = 29_220  # in days from 1970
_DECIMAL_COMMA_CURRENCIES = ("€", "EUR", "R$", "kr", "kr.", "zł", "Kč")


@dataclass(frozen=True)
class Spelling:
    """What is known of a table's way with numbers and dates, apart from any one column."""

    decimal: DecimalMark | None = None  # as the request says
    date_order: DateOrder | None = None  # as the request says
    gaps: tuple[str, ...] = ()  # as the request says
    guesses_codes: bool = True  # as the request says
    shown_decimal: DecimalMark | None = None  # as the first rows show
    usually_point: bool = True  # false where `1.234` may well be above a thousand
    commas_separate: bool = False  # which speaks against a decimal comma

    @classmethod
    def of(cls, options: ReadOptions) -> Self:
        guesses_codes = "none" not in (options.gaps or ())
        return cls(options.decimal, options.date_order, options.more_gaps, guesses_codes)

    @property
    def is_point(self) -> bool:
        """Whether plain digits with a point can be taken at face value."""
        mark = self.decimal or self.shown_decimal
        return mark == "." if mark else self.usually_point


@dataclass
class TextColumn:
    """Where cells repeat, its arrays have an entry for each distinct one, not for each row."""

    name: str
    sent: Distinct
    spelling: Spelling
    table: Table
    gaps: tuple[str, ...]

    @cached_property
    def _cells(self) -> pl.Series:
        return self.sent.values if self.sent.saves_work else self.sent.cells

    @cached_property
    def _counts(self) -> Indices:
        return self.sent.counts if self.sent.saves_work else np.ones(len(self._cells), np.int64)

    def _by_row(self, by_cell: PerCell) -> PerCell:
        return by_cell.take(self.sent.places) if self.sent.saves_work else by_cell

    def _n_rows(self, cells: Mask) -> int:
        return int(self._counts.sum(where=cells))

    @cached_property
    def _text(self) -> pl.Series:
        return without_gaps(self._cells, self.gaps)

    @cached_property
    def _filled(self) -> Mask:
        return self._text.is_not_null().to_numpy()

    @cached_property
    def _numerals(self) -> Numerals:
        return read_numerals(self._text, self._counts)

    @cached_property
    def _dates(self) -> Dates:
        return read_dates(self._text)

    @cached_property
    def is_empty(self) -> bool:
        """Whether every cell spells the same gap. `NA` beside `None` may be two levels."""
        if not is_gap(self.sent.cells[0] or "", self.gaps) or self._filled.any():
            return False
        return len(set(map(label, self._cells.drop_nulls().unique())) - {""}) < 2

    def _is_plainly_words(self) -> bool:
        """This settles most categories at little cost. Of cells that all differ, a sample tells."""
        sent = self.sent
        cells = sent.values.drop_nulls() if sent.saves_work else sent.sampled
        if not any(map(_MAY_BE_VALUE.match, cells.to_list())):
            return True
        if sent.saves_work or len(sent.cells) < 20_000:
            return False
        sample = replace(self, sent=Distinct(cells))
        return sample.type == "category" and not sample._numerals.readable.any()

    @cached_property
    def _elapsed_unit(self) -> str:
        return SECONDS_LAST if self._text.str.contains(r":.*[:.,]").any() else HOURS_FIRST

    @cached_property
    def _is_elapsed(self) -> bool:
        """Times of day that recur, as hours or quarter hours do, are better left as levels."""
        if not self._text.str.contains(":", literal=True).any():
            return False
        seconds = read_elapsed(self._text, self._elapsed_unit)
        if not self._is_mostly(readable := np.isfinite(seconds)):
            return False
        n_distinct = len(np.unique(seconds := seconds[readable]))
        most_levels = min(0.7 * self._n_rows(readable), 300)
        return bool(n_distinct > most_levels or seconds.max() > SECONDS_A_DAY)

    @cached_property
    def type(self) -> str:
        """Numbers or dates if the column is mostly that, even with a few cells that are not."""
        if self._is_plainly_words():
            return "category"
        sample = self._sample()
        are_dates = len(sample) > 0 and all(map(looks_like_date, sample[::10]))
        if not are_dates and self._is_mostly(self._numerals.readable):  # which is slow on dates
            return "number"
        if any(map(looks_like_date, sample)) and self._is_mostly(self._dates.readable):
            return "date"
        if are_dates and self._is_mostly(self._numerals.readable):
            return "number"
        return "elapsed" if self._is_elapsed else "category"

    def _sample(self) -> list[str]:
        """The text of up to 50 rows that are no gaps."""
        ends = np.cumsum(self._counts * self._filled)
        rows = np.arange(0, ends[-1], 1 + ends[-1] // 50)
        return self._text.gather(ends.searchsorted(rows, "right")).to_list()

    @cached_property
    def inferred(self) -> Column:
        column = Column(name=self.name, type="number", gaps=self.gaps)
        found: dict[str, object]
        if self.type == "date":
            found = {"type": "date", "date_order": self._date_order(None)}
        elif self.type == "elapsed":
            found = {"unit": self._elapsed_unit}
        else:
            found = {"decimal": self._decimal(self._numerals, None), "unit": self._numerals.unit}
        column = column.model_copy(update=found)
        self._read(column, " Or name the column in `categorical` or `exclude`.")
        return column

    def values(self, column: Column) -> Floats:
        """Each row as a number or days, with `column` settling what the cells leave open."""
        return self._by_row(self._read(column))

    def _read(self, column: Column, way_out: str = "") -> Floats:
        if column.type == "date":
            values = self._dates.by_order[self._date_order(column.date_order) or "dmy"]
            self._refuse_unsure_centuries(values)
        elif column.unit in (HOURS_FIRST, SECONDS_LAST):
            values = read_elapsed(self._text, column.unit)
        else:
            numerals = self._numerals
            has_word = any(map(str.isalpha, numerals.unit or ""))  # "2 million" is not 2
            if column.unit != numerals.unit and (column.unit or has_word):
                numerals = read_numerals(self._text, self._counts, column.unit or "")
            values = numerals.values(self._decimal(numerals, column.decimal))
        if (unread := self._filled & np.isnan(values)).any():
            rows = np.flatnonzero(unread := self._by_row(unread))
            kind = f"a {column.type}" + (f" in {quote(column.unit)}" if column.unit else "")
            is_alone = len(rows) == 1 or self.table.row_errors is not None
            others = "" if is_alone else f", nor can {counted(len(rows) - 1, 'other cell')}"
            if self.table.has_lines:
                way_out += " If that line is not part of the table, remove it or set `lines`."
            fault = (
                f"cannot be read as {kind} like the rest{others}. "
                f"Correct it, leave it empty or name it in `gaps`.{way_out}"
            )
            errors = [self._cite(row) for row in rows[:10]] if others else None
            self.table.refuse(unread, lambda row: f"{self._cite(row)} {fault}", errors)
        return values

    def _refuse_unsure_centuries(self, days: Floats) -> None:
        """Two-digit years from 50 to 68 are as likely to be births as to be plans."""
        if (late := days >= _YEAR_2050).any():
            late &= ~self._text.str.contains(r"[2-9]\d{3}").to_numpy().astype(bool)
            fault = "does not show its century. Write the years in full."
            self.table.refuse(self._by_row(late), lambda row: f"{self._cite(row)} {fault}")

    def _is_mostly(self, readable: Mask) -> bool:
        """Whether the unreadable cells are slips, and not levels as in `1`, `2`, `3+`."""
        unread = self._filled & ~readable
        good, bad = self._n_rows(readable), self._n_rows(unread)
        if good == 0 or good >= 4 * bad or (bad == 1 and good > 1):
            return good > 0
        good_kinds, bad_kinds = (self._text.filter(rows).n_unique() for rows in (readable, unread))
        return good_kinds >= (4 if good > bad else 10) * bad_kinds

    def _decimal(self, numerals: Numerals, trained: DecimalMark | None) -> DecimalMark | None:
        """The mark that the request names, or the column shows, or its file and training share."""
        if self.spelling.decimal:
            return self.spelling.decimal
        marks = numerals.marks or {mark for mark in (trained, self.spelling.shown_decimal) if mark}
        has_commas = self._text.str.contains(",", literal=True).any()
        if marks and not numerals.marks and self.spelling.commas_separate and not has_commas:
            marks.add(".")
        if len(marks) == 1:
            return marks.pop()
        if not (ambiguous := numerals.ambiguous).any():
            return None
        if not marks and self._is_usually_point(numerals.unit, has_commas):
            return "."
        raise Invalid(
            f"{self._cite_first(ambiguous)} could have a decimal mark or a thousands "
            "separator. Set `decimal` to '.' or ',' to say which the decimal mark is."
        )

    def _is_usually_point(self, unit: str | None, has_commas: bool) -> bool:
        if has_commas:
            return unit in ("$", "£")
        return (
            self.spelling.usually_point
            and unit not in _DECIMAL_COMMA_CURRENCIES
            and not self.table.may_group_by_points
        )

    def _date_order(self, trained: DateOrder | None) -> DateOrder | None:
        """The order that the request names, or the column shows, or training had."""
        if self.spelling.date_order:
            return self.spelling.date_order
        orders = self._dates.best_orders(self._counts)
        if trained in orders:
            return trained
        if orders == list(ORDERS) and not self._dates.ambiguous(orders).any():
            return None
        if len(orders) > 1 and "ymd" in orders and not self._may_start_with_years(orders):
            orders = [order for order in orders if order != "ymd"]
        if len(orders) == 1:
            return orders[0]
        if not (ambiguous := self._dates.ambiguous(orders)).any():
            return None if "dmy" in orders else orders[0]
        if orders == ["dmy", "mdy"] and self._text.str.contains(r"^\d+\.").all():
            return "dmy"  # nobody writes 12.31.2024
        raise Invalid(
            f"{self._cite_first(ambiguous)} does not show which part is the day. "
            f"Set `date_order` to {' or '.join(orders)}."
        )

    def _may_start_with_years(self, orders: list[DateOrder]) -> bool:
        """`24-01-31` may. So may `24/01/31`, if days that are read as years scatter the dates."""
        if self._text.str.contains(r"^\d\d-\d").any():
            return True
        return self._dates.span(orders[0]) > max(20 * 365, 4 * self._dates.span("ymd"))

    def _cite(self, row: int | np.integer) -> str:
        return cite(self.name, self.table.locate(int(row)), self.sent.cells[int(row)])

    def _cite_first(self, cells: Mask) -> str:
        return self._cite(np.argmax(self._by_row(cells)))


def cite(name: str, place: str, cell: object) -> str:
    """The start of a message about one cell."""
    return f"In column {quote(name)}, {place}, {quote(cell)}"
