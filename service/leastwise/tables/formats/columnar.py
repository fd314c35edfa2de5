"""Parquet and Arrow IPC."""

import io
import os
import re
from pathlib import Path
from typing import BinaryIO

import polars as pl

from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.frame_table import FrameTable, Locate
from leastwise.tables.limits import Limits, reading
from leastwise.tables.names import header_names, refuse_repeats
from leastwise.tables.options import ReadOptions

ARROW_FILE = b"ARROW1"
PARQUET = b"PAR1"

_CLAMPED = 2**63 - 1  # what polars makes of a moment that nanoseconds cannot hold

# polars knows no zone such as +05:30. The moments are in UTC whatever their zone is called.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def open_binary(content: bytes | Path) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def read_parquet(content: bytes | Path, options: ReadOptions, limits: Limits) -> FrameTable:
    with reading("Parquet"):
        names, n_rows = parquet_shape(content)
        limits.check_shape(n_rows, len(names))
        return table_of(parquet_rows(content, 0, n_rows), options)


def parquet_shape(content: bytes | Path) -> tuple[list[str], int]:
    """The names and the number of rows, from the footer alone."""
    scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
    try:
        return header_names(scan.collect_schema()), scan.select(pl.len()).collect().item()
    except pl.exceptions.DuplicateError as error:
        refuse_repeats(re.findall("'(.*)'", str(error))[:1] * 2)
        raise


def parquet_rows(content: bytes | Path, start: int, n_rows: int) -> pl.DataFrame:
    def load(schema: pl.Schema | None) -> pl.DataFrame:
        casts = pl.ScanCastOptions(datetime_cast="nanosecond-downcast") if schema else None
        scan = pl.scan_parquet(
            content, glob=False, hive_partitioning=False, schema=schema, cast_options=casts
        )
        return scan.slice(start, n_rows).collect()

    # Spark's INT96 moments are read in nanoseconds, which reach only from 1677 to 2262.
    frame = load(None)
    clamped = {
        name: pl.Datetime("us", kind.time_zone)
        for name, kind in frame.schema.items()
        if isinstance(kind, pl.Datetime)
        and kind.time_unit == "ns"
        and frame[name].to_physical().max() == _CLAMPED
    }
    return load(pl.Schema({**frame.schema, **clamped})) if clamped else frame


def read_arrow(content: bytes | Path, options: ReadOptions, limits: Limits) -> FrameTable:
    with (
        reading("Arrow IPC", " Or two of its columns have one name."),
        open_binary(content) as file,
    ):
        if file.read(len(ARROW_FILE)) == ARROW_FILE:
            scan = pl.scan_ipc(content, glob=False)
            limits.check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
            frame = scan.collect()
        else:  # a stream does not say how long it is
            frame = pl.read_ipc_stream(content, n_rows=limits.max_cells + 1)
            limits.check_shape(*frame.shape)
        return table_of(frame, options)


def table_of(frame: pl.DataFrame, options: ReadOptions, locate: Locate | None = None) -> FrameTable:
    names = header_names(frame.columns)
    return FrameTable(names, frame.get_columns(), Spelling.of(options), locate)
