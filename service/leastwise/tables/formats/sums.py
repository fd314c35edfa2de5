"""A first or last row that only adds up the others."""

import re
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np
import polars as pl

from leastwise.arrays import Floats
from leastwise.errors import Notice
from leastwise.tables.cells.numerals import read_numerals, without_gaps
from leastwise.tables.formats.bounds import is_value
from leastwise.tables.frame_table import FrameTable

_TOTAL = re.compile(
    r"(grand |sub)?tota+le?s?( .*)?|all|overall|sum(me)?|(ins)?gesamt(summe)?|合计|总计|合計|итого"
)
_NEIGHBOURS = 500
_STANDS_OUT = 1.5  # times the largest of the other rows
_ROUNDING = 1e-3
# How many cells must add up, in all, before chance is ruled out. 1, 2, 3, 4 and 10 may be data.
_NEEDED_IF_CALLED_TOTAL, _NEEDED_IF_LABELLED, _NEEDED = 2, 6, 12


def without_sums(
    table: FrameTable,
    starts_file: bool = True,
    ends_file: bool = True,
    other_pieces: Callable[[], Iterable[FrameTable]] = tuple,
) -> tuple[slice, list[Notice]]:
    """The rows that are data. The file's other pieces are read only for a row that stands out."""
    edges = [(table.n_rows - 1, slice(0, -1))] * ends_file + [(0, slice(1, None))] * starts_file
    for row, rest in edges if table.n_rows else ():
        if _is_sum(table, row, other_pieces):
            message = f"Skipped {table.locate(row)}, which is the sum of the other rows."
            return rest, [Notice(code="total_row", message=message)]
    return slice(None), []


def _is_sum(table: FrameTable, row: int, other_pieces: Callable[[], Iterable[FrameTable]]) -> bool:
    frame = table.frame
    cells = dict(zip(frame.columns, frame.row(row), strict=True))
    labels = {
        k: c or "" for k, c in cells.items() if c is None or (type(c) is str and not is_value(c))
    }
    is_called_total = any(
        _TOTAL.fullmatch(label.strip(" :").lower()) and (frame[key] == label).sum() == 1
        for key, label in labels.items()
    )
    keys = [k for k, c in cells.items() if type(c) in (int, float) or _has_digit(c)]
    if not keys:
        return False
    start = max(row - _NEIGHBOURS, 0)
    near = _readings(frame.slice(start, _NEIGHBOURS + 1)[keys])
    edge, largest = near[:, row - start].copy(), np.abs(np.delete(near, row - start, 1))
    bar = 0 if is_called_total else _STANDS_OUT
    suspect = (np.abs(edge) > bar * largest.max(axis=1, initial=0)).any(axis=0)
    if not suspect.any():
        return False
    keys, edge = [key for key, is_so in zip(keys, suspect, strict=True) if is_so], edge[:, suspect]
    rest = frame.slice(0, row) if row else frame.slice(1)
    sums, counts, largest = np.zeros((3, *edge.shape))
    for piece in chain([rest], (other.frame for other in other_pieces())):
        values = _readings(piece[keys])
        sums, counts = sums + values.sum(axis=1), counts + np.count_nonzero(values, axis=1)
        largest = np.maximum(largest, np.abs(values).max(axis=1, initial=0))
    # A doubling series all but sums to its last term, so there only an exact sum counts.
    tolerance = np.where(is_called_total | (np.abs(edge) > 2.5 * largest), _ROUNDING, 1e-12)
    adds_up = (np.abs(sums - edge) < tolerance * np.abs(edge)) & (np.abs(edge) > bar * largest)
    evidence = np.where(adds_up & (counts > 1), counts, 0).max(axis=0).sum()
    needed = _NEEDED_IF_CALLED_TOTAL if is_called_total else _NEEDED_IF_LABELLED
    return bool(evidence >= (needed if labels else _NEEDED))


def _has_digit(cell: object) -> bool:
    return type(cell) is str and any(map(str.isdigit, cell[:20]))


def _readings(frame: pl.DataFrame) -> Floats:
    """(decimal marks, rows, columns), with 0 for a cell that is no number."""
    values = np.zeros((2, *frame.shape))
    is_text = np.array([kind == pl.String for kind in frame.dtypes])
    if not is_text.all():
        values[:, :, ~is_text] = frame[:, np.flatnonzero(~is_text).tolist()].to_numpy()
    if is_text.any():
        text = pl.concat(frame[:, np.flatnonzero(is_text).tolist()].get_columns())
        # Columns differ in their units, which do not matter here.
        digits = text.str.replace_all(r"^[^-−(\d.,]+|\p{Sc}|[^\d)]+$", "")
        numerals = read_numerals(without_gaps(digits))
        both = np.array([numerals.values("."), numerals.values(",")])
        values[:, :, is_text] = both.reshape(2, is_text.sum(), len(frame)).transpose(0, 2, 1)
    return np.where(np.abs(values) < 1e100, values, 0)
