"""A table that was read from a file."""

from collections.abc import Callable, Sequence

import polars as pl

from leastwise.errors import Invalid
from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.limits import check_width
from leastwise.tables.series_table import SeriesTable

Locate = Callable[[int], str]


class FrameTable(SeriesTable):
    """`reread` gives a column's text by its index, for a file whose numbers were text."""

    def __init__(
        self,
        names: list[str],
        columns: Sequence[pl.Series],
        spelling: Spelling,
        locate: Locate | None = None,
        reread: Callable[[int], pl.Series] | None = None,
    ) -> None:
        check_width(len(names))
        self.names = names
        self.n_rows = len(columns[0]) if columns else 0
        self.spelling = spelling
        self.parsed_from_text = reread is not None
        self._columns = dict(zip(names, map(plain_series, columns), strict=True))
        self._locate = locate
        self._reread = reread
        self._sent: dict[str, pl.Series] = {}

    def find(self, name: str) -> str:
        return name if name in self._columns else super().find(name)

    def series(self, name: str) -> pl.Series:
        return self._columns[name]

    def sent(self, name: str) -> pl.Series:
        name = self.find(name)
        if self._reread is None or self._columns[name].dtype == pl.String:
            return self._columns[name]
        if name not in self._sent:
            self._sent[name] = self._reread(self.names.index(name))
        return self._sent[name]

    def locate(self, row: int) -> str:
        return self._locate(row) if self._locate else super().locate(row)


def plain_series(cells: pl.Series) -> pl.Series:
    """Text as plain text, and no zone that polars lacks or name that it takes for a pattern."""
    if cells.name.startswith(("^", "*")):
        cells = cells.alias("")
    kind = cells.dtype
    if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-")):
        return cells.to_physical().cast(pl.Datetime(kind.time_unit, "UTC"))
    return cells.cast(pl.String) if isinstance(kind, pl.Categorical | pl.Enum) else cells


def no_rows() -> Invalid:
    return Invalid("The table has no rows. Send at least one, below the header if it is a file.")
