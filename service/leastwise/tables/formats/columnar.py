"""Parquet and Arrow IPC."""

import io
import os
import re
from pathlib import Path
from typing import BinaryIO

import polars as pl

from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.formats.footers import (
    ARROW_FILE,
    Batch,
    arrow_batches,
    arrow_names,
    parquet_batches,
)
from leastwise.tables.frame_table import FrameTable, Locate
from leastwise.tables.limits import Limits, check_width, reading
from leastwise.tables.names import header_names, refuse_repeats
from leastwise.tables.options import ReadOptions

_BYTES_A_CELL = 16  # numbers are bounded by the limit on cells; only long text goes past this
_ODD_TYPES = " It may also have a column of intervals, or of decimals with over 38 digits."

# polars knows no zone such as +05:30. The moments are in UTC whatever their zone is called.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def open_binary(content: bytes | Path) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def read_parquet(content: bytes | Path, options: ReadOptions, limits: Limits) -> FrameTable:
    with reading("Parquet"), open_binary(content) as file:
        _check_size(parquet_batches(file), limits)
    with reading("Parquet", _ODD_TYPES):
        return _checked_table(scan_parquet(content).collect(), options, limits)


def scan_parquet(content: bytes | Path) -> pl.LazyFrame:
    scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
    try:
        scan.collect_schema()
    except pl.exceptions.DuplicateError as error:
        refuse_repeats(re.findall("'(.*)'", str(error))[:1] * 2)
    return scan


def read_arrow(content: bytes | Path, options: ReadOptions, limits: Limits) -> FrameTable:
    with reading("Arrow IPC"), open_binary(content) as file:
        is_file = file.read(len(ARROW_FILE)) == ARROW_FILE
        _check_size(arrow_batches(file), limits)
        check_width(len(names := arrow_names(file)), limits.max_columns)
        refuse_repeats(names)  # polars would panic
    with reading("Arrow IPC", _ODD_TYPES):
        frame = (
            pl.scan_ipc(content, glob=False).collect() if is_file else pl.read_ipc_stream(content)
        )
        return _checked_table(frame, options, limits)


def _checked_table(frame: pl.DataFrame, options: ReadOptions, limits: Limits) -> FrameTable:
    """A dictionary holds a long text once, and so does polars until the cells are worked on."""
    table = table_of(frame, options)
    texts = [cells for cells in map(table.series, table.names) if cells.dtype == pl.String]
    size = sum(int(cells.str.len_bytes().cast(pl.Int64).sum()) for cells in texts)
    limits.check_bytes(size - _BYTES_A_CELL * table.n_rows * len(texts))
    return table


def _check_size(batches: list[Batch], limits: Limits) -> None:
    cells = sum(batch.n_cells for batch in batches)
    limits.check_cells(cells)
    limits.check_bytes(sum(batch.n_bytes for batch in batches) - _BYTES_A_CELL * cells)


def table_of(frame: pl.DataFrame, options: ReadOptions, locate: Locate | None = None) -> FrameTable:
    spelling = Spelling(options.decimal, options.date_order)
    return FrameTable(header_names(frame.columns), frame.get_columns(), spelling, locate)
