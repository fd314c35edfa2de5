"""Results as a file, beside the columns that the request asked to keep."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import polars as pl
from numpy.typing import NDArray

from leastwise.errors import Invalid, quote
from leastwise.tables.table import Table

WriteFormat = Literal["csv", "parquet", "arrow", "arrow_stream"]

# A spreadsheet runs a cell that starts so as a formula, unless all of it is a number.
_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_NUMBER = r"^\s*[-+][$€£]?[0-9.,]*[0-9]([eE][-+]?[0-9]+)?\s*[%€]?\s*$"


def kept_values(table: Table, keep: Sequence[str]) -> dict[str, list[Any]]:
    """The columns named in `keep`, as they were sent, for a JSON reply."""
    return {name: table.sent_values(name) for name in _found(table, keep)}


def write_table(
    columns: Mapping[str, NDArray[Any]], format: WriteFormat, table: Table, keep: Sequence[str]
) -> bytes:
    """The columns of `table` that are named in `keep`, and then `columns`."""
    copied = {name: table.kept(name) for name in _found(table, keep)}
    for name in copied:
        if name in columns:
            raise Invalid(f"The reply has its own column {quote(name)}. Rename the one in `keep`.")
    series = copied | {name: pl.Series(values) for name, values in columns.items()}
    file = io.BytesIO()
    if format == "csv":
        _write_csv(series, file)
    elif format == "parquet":
        pl.DataFrame(series).write_parquet(file)
    else:
        frame = pl.DataFrame(series)
        write = frame.write_ipc if format == "arrow" else frame.write_ipc_stream
        write(file, compat_level=pl.CompatLevel.oldest())  # not every client reads string views
    return file.getvalue()


def _found(table: Table, names: Sequence[str]) -> dict[str, None]:
    return dict.fromkeys(map(table.find, dict.fromkeys(names)))


def _write_csv(series: dict[str, pl.Series], file: io.BytesIO) -> None:
    header = [f"'{name}" if re.match(_FORMULA, name) else name for name in series]
    if len(set(header)) < len(header):
        raise Invalid("Two columns would have the same name in CSV. Rename the one in `keep`.")
    pl.DataFrame(dict(zip(header, map(_defused, series.values()), strict=True))).write_csv(file)


def _defused(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return ("'" + cells).zip_with(is_formula.fill_null(False), cells)
