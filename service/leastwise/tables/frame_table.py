"""A table that was read from a file."""

from collections.abc import Callable, Sequence
from functools import cache
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from leastwise.tables.cells.dates import days_of
from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.inferring_table import InferringTable
from leastwise.tables.limits import HEAD_ROWS, check_width, reading

Locate = Callable[[int], str]

_MOST_DAYS = 50_000_000  # from 1970; polars cannot write a date much beyond


class FrameTable(InferringTable):
    """For a file whose numbers were text, `as_text` scans the same cells again, as text."""

    def __init__(
        self,
        names: list[str],
        columns: Sequence[pl.Series],
        spelling: Spelling,
        locate: Locate | None = None,
        as_text: Callable[[], pl.LazyFrame] | None = None,
    ) -> None:
        check_width(len(names))
        self.names = names
        self.n_rows = len(columns[0]) if columns else 0
        self.spelling = spelling
        self.parsed_from_text = as_text is not None
        self._columns = dict(zip(names, map(plain_series, columns), strict=True))
        self._locate = locate
        self._scan_text = as_text
        self._sent: dict[str, pl.Series] = {}
        self._sent_heads: dict[str, pl.Series] = {}

    def find(self, name: str) -> str:
        return name if name in self._columns else super().find(name)

    def add(self, name: str, cells: pl.Series) -> None:
        """A column of text that the file itself lacks."""
        if name not in self._columns:
            self.names, self._columns[name] = [*self.names, name], cells

    def part(self, rows: slice) -> "FrameTable":
        """The same table, with only these rows."""
        first, scan_text = rows.start or 0, self._scan_text
        part = FrameTable(
            self.names,
            [cells[rows] for cells in self._columns.values()],
            self.spelling,
            lambda row: self.locate(first + row),
            scan_text and (lambda: scan_text()[rows]),
        )
        part.notices, part.sheets, part.has_lines = self.notices, self.sheets, self.has_lines
        part.rows_above = first
        return part

    def series(self, name: str) -> pl.Series:
        return self._columns[name]

    def sent(self, name: str) -> pl.Series:
        name = self.find(name)
        if self._scan_text is None or self._columns[name].dtype == pl.String:
            return self._columns[name]
        if name not in self._sent:
            with reading("CSV"):
                column = pl.nth(self.names.index(name))
                self._sent[name] = self._scan_text().select(column).collect().to_series()
        return self._sent[name]

    def sent_head(self, name: str) -> pl.Series:
        if self._scan_text is None or self._columns[name].dtype == pl.String:
            return super().sent_head(name)
        if not self._sent_heads:
            with reading("CSV"):
                heads = self._scan_text().head(HEAD_ROWS).collect().get_columns()
            self._sent_heads = dict(zip(self.names, heads, strict=False))
        return self._sent_heads[name]

    def locate(self, row: int) -> str:
        return self._locate(row) if self._locate else super().locate(row)


def plain_series(cells: pl.Series) -> pl.Series:
    """Text as plain text, and no name, zone or date that polars would stumble over."""
    if cells.name.startswith(("^", "*")):
        cells = cells.alias("")
    if isinstance(kind := cells.dtype, pl.Float64):
        return cells
    if isinstance(kind, pl.Datetime) and kind.time_zone and kind.time_zone not in _zones():
        cells = cells.to_physical().cast(pl.Datetime(kind.time_unit, "UTC"))
    if isinstance(kind, pl.Date | pl.Datetime):
        days = days_of(cells)
        if (endless := np.abs(days) > _MOST_DAYS).any():  # a database's `infinity`
            rows = np.flatnonzero(endless)
            text = cells.clone().scatter(rows, None).cast(pl.String)
            return text.scatter(rows, np.where(days[rows] > 0, "infinity", "-infinity").tolist())
    return cells.cast(pl.String) if isinstance(kind, pl.Categorical | pl.Enum) else cells


@cache
def _zones() -> set[str]:
    return available_timezones() - {"localtime", "Factory"}
