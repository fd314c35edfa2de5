"""A table as it was sent, and how its columns are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from leastwise.arrays import Codes, Floats, Mask
from leastwise.errors import Invalid, Notice
from leastwise.tables.names import match_name
from leastwise.tables.options import DateOrder, DecimalMark

# In place of a level's code.
GAP = -1
UNSEEN = -2


class Column(BaseModel):
    """How a column's cells are read. A model keeps this, so later tables read the same way."""

    model_config = ConfigDict(frozen=True)

    name: str
    type: Literal["number", "category", "date"]
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    unit: str | None = None  # what stood beside the numbers: "$", "%", "kg"; or "h:mm:ss"
    gaps: tuple[str, ...] = ()  # spellings of a gap beyond the usual, in lower case: "-200"
    loose: bool = False  # whether `YORK` and `York.` are the level `York`

    @property
    def gap_codes(self) -> list[float]:
        """Those of `gaps` that are numbers, which match by value."""
        codes = []
        for gap in self.gaps:
            with suppress(ValueError):
                codes.append(float(gap))
        return list(filter(isfinite, codes))


@dataclass(frozen=True)
class Unusable:
    """A column that is no feature unless the user asks for it."""

    code: Literal["unnamed", "empty", "row_index", "identifier", "unsupported"]
    reason: str  # completes "It was left out because …"


class NoRows(Invalid):
    def __init__(
        self, message: str = "", errors: list[str] | None = None, header: Sequence[str] = ()
    ) -> None:
        self.header = list(header)
        advice = "Send at least one, below the header if it is a file."
        super().__init__(message or f"The table has no rows. {advice}", errors)


class Table(ABC):
    """Named columns of cells whose types are not yet decided."""

    names: list[str]
    n_rows: int
    positional: bool = False  # a bare `X`: its columns are matched by position
    flat: bool = False  # a bare `X` that was one list of numbers
    extras: list[str] = []  # noqa: RUF012  (never changed in place) `y` and `weights`, in `names`
    notices: Sequence[Notice] = ()  # what was skipped or guessed; `infer` and `levels` add to them
    sheets: list[str] | None = None  # all those of its workbook
    has_lines: bool = False  # a text file or a sheet, which `lines` can narrow
    rows_above: int = 0  # 1 if the first row was left out as a row of sums
    row_errors: dict[int, str] | None = None  # set it to {} to have bad cells listed, not raised

    def find(self, name: str) -> str:
        """The table's own spelling of `name`. Raises `Invalid`, with a suggestion, if absent."""
        if name in self.names:
            return name
        guesses = (n for n in self.notices if n.code in ("encoding", "sheet", "skipped_lines"))
        return match_name(name, self.names, "".join(f" {notice.message}" for notice in guesses))

    @abstractmethod
    def unusable(self, name: str, excluded: Collection[str] = ()) -> Unusable | None:
        """Why the column should be left out, if the user named neither it nor the `excluded`."""

    @abstractmethod
    def category(self, name: str) -> Column:
        """The column as a category, whatever its cells are."""

    @abstractmethod
    def infer(self, name: str) -> Column:
        """The column's type, from all its cells. Raises `Invalid` where that is ambiguous."""

    @abstractmethod
    def numbers(self, columns: Sequence[Column]) -> Floats:
        """Number and date columns as a C-ordered (rows, columns) matrix, with NaN for a gap.

        Columns are looked up by `find`. An unreadable or infinite cell goes to `refuse`.
        """

    @abstractmethod
    def levels(self, column: Column) -> list[str]:
        """The distinct values of a category, without the gap, in no particular order."""

    @abstractmethod
    def codes(self, column: Column, levels: Mapping[str, int]) -> Codes:
        """Each cell's code in `levels`, or GAP, or UNSEEN."""

    @property
    @abstractmethod
    def may_group_by_points(self) -> bool:
        """Whether the first cells of its text suggest that `1.234` is above a thousand."""

    @abstractmethod
    def cell(self, name: str, row: int) -> str:
        """One cell as it was sent, for a message."""

    @abstractmethod
    def first_cells(self, name: str) -> list[str]:
        """A few cells as they were sent, without the cost of reading the whole column again."""

    @abstractmethod
    def kept(self, name: str) -> pl.Series:
        """A column as it was sent, to copy into a file."""

    @abstractmethod
    def sent_values(self, name: str) -> list[Any]:
        """A column as it was sent, to copy into a JSON reply."""

    def refuse(
        self, rows: Mask, message: Callable[[int], str], errors: list[str] | None = None
    ) -> None:
        """Raise for the first of these rows, or else add each to `row_errors`."""
        for row in np.flatnonzero(rows).tolist():
            if self.row_errors is None:
                raise Invalid(message(row), errors)
            if row not in self.row_errors:
                self.row_errors[row] = message(row)

    def locate(self, row: int) -> str:
        """Where a row is, for a message: "row 3", or in a file "line 5 (row 3)"."""
        return f"row {row}"
