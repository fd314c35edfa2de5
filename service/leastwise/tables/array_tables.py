"""Tables over arrays and lists. Small, plain requests are answered without a call to polars."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwise.arrays import Codes, Floats
from leastwise.cores import in_parallel
from leastwise.errors import Invalid, counted, quote
from leastwise.tables.cells.dates import read_date
from leastwise.tables.cells.numerals import beyond_doubt
from leastwise.tables.frame_table import plain_series
from leastwise.tables.inferring_table import InferringTable, has_telling_name
from leastwise.tables.limits import check_width
from leastwise.tables.names import refuse_repeats
from leastwise.tables.series_table import is_plain, whole_if_possible
from leastwise.tables.table import Column, Table, Unusable

Cells = NDArray[Any] | list[Any]

NUMBER_TYPES = frozenset((float, int, type(None)))  # `bool` is not among them
_HELD_NUMBERS = NUMBER_TYPES | {np.float64, np.int64}
_MOST_STACKED = 1 << 19  # cells; more are copied by blocks, in threads
_FEW_ROWS = 256  # up to here, plain Python is faster than polars
_MOST_LOOKED_UP = 10_000  # rows whose levels are found sooner one by one than through polars


class ListTable(InferringTable):
    """Columns of JSON values, or arrays."""

    def __init__(self, columns: Mapping[str, Cells]) -> None:
        self.names = list(columns)
        lengths = set(map(len, columns.values()))
        if len(lengths) > 1:
            _refuse_lengths(columns, len(columns[self.names[0]]), quote(self.names[0]))
        self.n_rows = lengths.pop() if lengths else 0
        self._columns = columns
        self._series: dict[str, pl.Series] = {}

    def find(self, name: str) -> str:
        return name if name in self._columns else super().find(name)

    def series(self, name: str) -> pl.Series:
        if name not in self._series:
            self._series[name] = series_of(self._columns[name])
        return self._series[name]

    def sent_values(self, name: str) -> list[Any]:
        cells = self._columns[self.find(name)]
        if not isinstance(cells, list):
            return super().sent_values(name)
        # The reply's encoder stops at 64 bits.
        return [str(c) if type(c) is int and not -(2**63) <= c < 2**64 else c for c in cells]

    def _supported(self, name: str) -> pl.Series:
        if self.row_errors is not None and not is_plain(self.series(name)):
            cells = self._columns[name]
            nested = np.array([isinstance(cell, list | dict) for cell in cells])
            self._refuse_cells(name, nested, "is not a number, text or a date")
            plain = [None if is_so else cell for cell, is_so in zip(cells, nested, strict=True)]
            self._series[name] = series_of(plain)
        return super()._supported(name)

    def _numbers(self, columns: Sequence[Column]) -> Floats:
        by_column = self._plain_numbers(columns)
        if by_column is not None and not np.count_nonzero(np.isinf(by_column)):
            return np.ascontiguousarray(by_column.T)
        return super()._numbers(columns)

    def _plain_numbers(self, columns: Sequence[Column]) -> Floats | None:
        """As (columns, rows), if they are few and no cell needs polars to read it."""
        held, shape = self._columns, (len(columns), self.n_rows)
        if np.ndarray in map(type, held.values()) and math.prod(shape) <= _MOST_STACKED:
            arrays: list[Any] = [c.type == "number" and held.get(c.name) for c in columns]
            are_arrays = set(map(type, arrays)) == {np.ndarray}
            if are_arrays and {cells.dtype.kind for cells in arrays} <= set("fiu"):
                return np.array(arrays, np.float64)
        if self.n_rows > _FEW_ROWS:
            return None
        cells = [
            cell if column.type == "number" else _plain_days(cell)
            for column in columns
            for cell in held.get(column.name, ())
        ]
        if len(cells) == math.prod(shape) and _HELD_NUMBERS.issuperset(map(type, cells)):
            return np.array(cells, np.float64).reshape(shape)
        return None

    def codes(self, column: Column, levels: Mapping[str, int]) -> Codes:
        if self.n_rows <= _MOST_LOOKED_UP and not self.spelling.gaps:
            try:  # text that spells a level exactly, or a whole number that does
                cells = self._columns[column.name]
                return np.array([levels[str(c) if type(c) is int else c] for c in cells], np.int32)
            except (KeyError, TypeError):
                pass
        return super().codes(column, levels)


class MatrixTable(InferringTable):
    """A matrix with NaN for a gap. Without `names`, its columns are matched by position."""

    def __init__(
        self,
        X: Floats,
        names: Sequence[str] | None = None,
        extras: Mapping[str, Cells] | None = None,
    ) -> None:
        self._X = np.ascontiguousarray(X, np.float64)
        self.n_rows, width = X.shape
        self.positional = names is None
        self._own = matrix_names(names, width)
        self._extras = extras or {}
        self.extras = list(self._extras)
        self.names = self._own + self.extras
        if extras:
            check_extras(self._own, extras, self.n_rows)
        self._index: dict[str, int] | None = None

    def _position(self, name: str) -> int | None:
        """The column's place in the matrix, if it is there under exactly this name."""
        if self._index is None:
            self._index = {own: index for index, own in enumerate(self._own)}
        return self._index.get(name)

    def find(self, name: str) -> str:
        return name if self._position(name) is not None else super().find(name)

    def series(self, name: str) -> pl.Series:
        index = self._position(name)
        return series_of(self._extras[name] if index is None else self._X[:, index])

    def kept(self, name: str) -> pl.Series:
        cells = super().kept(name)
        return whole_if_possible(cells.fill_nan(None)) if cells.dtype.is_float() else cells

    def unusable(self, name: str, excluded: Collection[str] = ()) -> Unusable | None:
        index = self._position(name)
        if (
            index is None
            or has_telling_name(name)
            or not self.n_rows
            or math.isnan(self._X[0, index])
        ):
            return super().unusable(name, excluded)
        return None

    def _typed(self, name: str) -> Column:
        if self._position(name) is None:
            return super()._typed(name)
        return Column(name=name, type="number", gaps=self.spelling.gaps)

    def ends(self, name: str) -> Sequence[Any]:
        index = self._position(name)
        return super().ends(name) if index is None else self._ends[index]

    @cached_property
    def _ends(self) -> list[tuple[float, float]]:
        # Many rows are laid end to end, since numpy is slow along a short axis.
        width = self._X.shape[1]
        step = 2048 // width + 1
        whole = self.n_rows // step * step
        long_rows = self._X[:whole].reshape(-1, step * width)

        def end(pick: np.ufunc) -> list[float]:
            folded = pick.reduce(long_rows, initial=np.nan).reshape(step, width)
            return list(pick.reduce(np.vstack([folded, self._X[whole:]])).tolist())

        picks: list[np.ufunc] = [np.fmin, np.fmax]
        return list(zip(*in_parallel(end, picks), strict=True))

    def _numbers(self, columns: Sequence[Column]) -> Floats:
        names = [column.name for column in columns]
        if names == self._own:
            chosen = self._X
        elif None not in (indices := list(map(self._position, names))):
            chosen = self._X.take(np.array(indices, np.intp), axis=1)
        else:
            return super()._numbers(columns)
        has_days = not self.positional and any(column.type == "date" for column in columns)
        if has_days or np.count_nonzero(np.isinf(chosen)):
            return super()._numbers(columns)  # which says what is wrong
        return chosen


def may_blur_ids(values: NDArray[Any]) -> bool:
    """Whether a whole number among these may have lost its last digits on becoming a float."""
    flat = values.ravel()
    return bool(
        np.fmax.reduce(flat, initial=0) >= 2**53 or np.fmin.reduce(flat, initial=0) <= -(2**53)
    )


def has_long_ids(cells: list[Any], floats: Floats) -> bool:
    """Whether `floats` has rounded a whole number of `cells`."""
    return (len(cells) < 100 or may_blur_ids(floats)) and any(
        type(c) is int and c != float(c) for c in cells
    )


def _plain_days(cell: object) -> float | str:
    """The days of a date that has only one reading. Anything else gives something not a number."""
    first, *others = read_date(cell if isinstance(cell, str) else "")
    return first if all(first == other for other in others) else "unclear"


def table_from_arrays(columns: Mapping[str, Cells]) -> Table:
    """A table of one-dimensional arrays or lists, with NaN or None for a gap."""
    check_width(len(columns))
    return ListTable(columns)


def matrix_names(names: Sequence[str] | None, width: int) -> list[str]:
    check_width(width)
    if names is None:
        return _default_names(width) if width < 1000 else _default_names.__wrapped__(width)
    if len(names) != width:
        raise Invalid(
            f"`columns` has {counted(len(names), 'name')}, but `X` has "
            f"{counted(width, 'column')}. Give one name for each."
        )
    refuse_repeats(names)
    return list(names)


@lru_cache(maxsize=64)
def _default_names(width: int) -> list[str]:
    return [f"x{index}" for index in range(width)]


def check_extras(names: Sequence[str], extras: Mapping[str, Cells], n_rows: int) -> None:
    """The lists that were sent beside a table must fit it."""
    _refuse_lengths(extras, n_rows, "the table")
    for name in extras:
        if name in names:
            raise Invalid(
                f"The target is named {quote(name)}, and so is a column of `X`. "
                "Give `target` another name, or leave out `y` to predict that column."
            )


def _refuse_lengths(columns: Mapping[str, Cells], n_rows: int, other: str) -> None:
    for name, cells in columns.items():
        if len(cells) != n_rows:
            raise Invalid(
                f"{quote(name)} has {counted(len(cells), 'value')}, but {other} has "
                f"{counted(n_rows, 'row')}. Send one value a row, with null for a gap."
            )


def series_of(cells: Cells) -> pl.Series:
    """One type for the whole column: text, if its cells are of several kinds."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind == "M" and cells.dtype != "M8[D]":
            return pl.Series(cells.astype("M8[us]"))
        if cells.dtype.kind not in "OS":
            return plain_series(pl.Series(cells))
        cells = cells.tolist()
    types = set(map(type, cells)) - {type(None)}
    if types & {list, dict}:
        return pl.Series([None] * len(cells), dtype=pl.List(pl.Null))
    if types == {int}:
        whole = pl.Series(cells, dtype=pl.Int64, strict=False)
        if whole.null_count() == cells.count(None):
            return whole
    elif types <= {int, float}:
        floats = np.fromiter(cells, np.float64, len(cells))
        if int not in types or not has_long_ids(cells, floats):
            return pl.Series(floats, nan_to_null=True)
    elif types in ({str}, {bool}):
        return pl.Series(cells, dtype=pl.String if str in types else pl.Boolean)
    return pl.Series(list(map(text_of, cells)), dtype=pl.String)


def text_of(cell: object) -> str | None:
    if cell is None or cell != cell:
        return None
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return beyond_doubt(text) if isinstance(cell, float) else text
