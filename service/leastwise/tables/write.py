"""Results as a file, beside the columns that the request asked to keep."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, Literal

import polars as pl
from polars.io.plugins import register_io_source

from leastwise.errors import Invalid, quote
from leastwise.tables.table import Table

WriteFormat = Literal["csv", "parquet", "arrow", "arrow_stream"]

_WIDELY_READ = pl.CompatLevel.oldest()  # not every client reads string views
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"

# A spreadsheet runs a cell that starts so as a formula, unless all of it is a number.
_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_NUMBER = r"^\s*[-+][$€£]?[0-9.,]*[0-9]([eE][-+]?[0-9]+)?\s*[%€]?\s*$"


def kept_values(table: Table, keep: Sequence[str]) -> dict[str, list[Any]]:
    """The columns named in `keep`, as they were sent, for a JSON reply."""
    return {name: table.sent_values(name) for name in _found(table, keep)}


def beside_kept(
    columns: Mapping[str, pl.Series], table: Table, keep: Sequence[str]
) -> pl.DataFrame:
    """The columns of `table` that are named in `keep`, and then `columns`."""
    copied = {name: table.kept(name) for name in _found(table, keep)}
    for name in copied:
        if name in columns:
            raise Invalid(f"The reply has its own column {quote(name)}. Rename the one in `keep`.")
    # The frame's own constructor takes longer than a thousand predictions.
    first, *others = (cells.alias(name) for name, cells in {**copied, **columns}.items())
    return first.to_frame().hstack(others, in_place=True)


def write_table(frame: pl.DataFrame, format: WriteFormat) -> bytes:
    file = io.BytesIO()
    if format == "csv":
        _as_safe_text(frame).write_csv(file)
    elif format == "parquet":
        frame.write_parquet(file)
    else:
        write = frame.write_ipc if format == "arrow" else frame.write_ipc_stream
        write(file, compat_level=_WIDELY_READ)
    return file.getvalue()


def write_parts(
    parts: Iterable[pl.DataFrame], format: WriteFormat, file: BinaryIO, spare: BinaryIO
) -> None:
    """One file of all the parts, with few in memory at a time. `spare` is an empty work file."""
    if format == "csv":
        for place, part in enumerate(parts):
            file.write(_as_safe_text(part).write_csv(include_header=place == 0).encode())
        return
    schema, alike = _with_one_schema(parts, spare)
    if format == "arrow_stream":
        for place, part in enumerate(alike):
            # A stream is its schema's message, its batches, and a mark that ends it.
            stream = write_table(part, format).removesuffix(_END_OF_STREAM)
            file.write(stream[8 + int.from_bytes(stream[4:8], "little") :] if place else stream)
        file.write(_END_OF_STREAM)
        return
    whole = register_io_source(lambda *_: alike, schema=schema)
    if format == "parquet":
        whole.sink_parquet(file)
    else:
        whole.sink_ipc(file, compat_level=_WIDELY_READ)


def _with_one_schema(
    parts: Iterable[pl.DataFrame], spare: BinaryIO
) -> tuple[pl.Schema, Iterator[pl.DataFrame]]:
    """A kept column's type may differ from file to file, so parts wait on disk for the last."""
    sizes, headers = [], []
    for part in parts:
        sizes.append(spare.write(write_table(part, "arrow_stream")))
        headers.append(part.clear())
    try:
        schema = pl.concat(headers, how="vertical_relaxed").schema
    except pl.exceptions.PolarsError:
        raise Invalid("A column in `keep` has unlike types in the files. Ask for CSV.") from None
    spare.seek(0)
    again = (pl.read_ipc_stream(spare.read(size)) for size in sizes)
    return schema, (pl.DataFrame([own.cast(schema[own.name]) for own in part]) for part in again)


def _found(table: Table, names: Sequence[str]) -> dict[str, None]:
    return dict.fromkeys(map(table.find, dict.fromkeys(names)))


def _as_safe_text(frame: pl.DataFrame) -> pl.DataFrame:
    header = [f"'{name}" if re.match(_FORMULA, name) else name for name in frame.columns]
    if len(set(header)) < len(header):
        raise Invalid("Two columns would have the same name in CSV. Rename the one in `keep`.")
    return pl.DataFrame(dict(zip(header, map(_defused, frame), strict=True)))


def _defused(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return ("'" + cells).zip_with(is_formula.fill_null(False), cells)
