"""A table as it was sent, and how its columns are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict

from leastwise.arrays import Codes, Floats
from leastwise.errors import Notice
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
    unit: str | None = None  # what stood beside the numbers: "$", "%", "kg"


@dataclass(frozen=True)
class Unusable:
    """A column that is no feature unless the user asks for it."""

    code: Literal["unnamed", "empty", "row_index", "identifier", "unsupported"]
    reason: str  # completes "It was left out because …"


class Table(ABC):
    """Named columns of cells whose types are not yet decided."""

    names: list[str]
    n_rows: int
    positional: bool = False  # a bare `X`: its columns are matched by position
    flat: bool = False  # a bare `X` that was one list of numbers
    extras: list[str] = []  # noqa: RUF012  (never changed in place) `y` and `weights`, in `names`
    notices: Sequence[Notice] = ()  # rows of the file that are not rows of the table
    hint: str = ""  # where else to look for an absent column

    def find(self, name: str) -> str:
        """The table's own spelling of `name`. Raises `Invalid`, with a suggestion, if absent."""
        return name if name in self.names else match_name(name, self.names, self.hint)

    @abstractmethod
    def unusable(self, name: str) -> Unusable | None:
        """Why the column should be left out when the user did not name it."""

    @abstractmethod
    def infer(self, name: str) -> Column:
        """The column's type, from all its cells. Raises `Invalid` where that is ambiguous."""

    @abstractmethod
    def numbers(self, columns: Sequence[Column]) -> Floats:
        """Number and date columns as a C-ordered (rows, columns) matrix, with NaN for a gap.

        Columns are looked up by `find`. An unreadable or infinite cell raises `Invalid`.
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
    def kept(self, name: str) -> pl.Series:
        """A column as it was sent, to copy into a file."""

    @abstractmethod
    def sent_values(self, name: str) -> list[Any]:
        """A column as it was sent, to copy into a JSON reply."""

    def locate(self, row: int) -> str:
        """Where a row is, for a message: "row 3", or in a file "line 5 (row 3)"."""
        return f"row {row}"
