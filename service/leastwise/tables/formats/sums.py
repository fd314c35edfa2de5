"""A first or last row that only adds up the others."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from leastwise.arrays import Floats, Indices
from leastwise.errors import Invalid, Notice, counted
from leastwise.tables.cells.numerals import read_numerals, without_gaps
from leastwise.tables.formats.bounds import is_value
from leastwise.tables.frame_table import FrameTable

Pieces = Callable[[], Iterable[FrameTable]]

_TOTAL = re.compile(
    r"(grand |sub)?tota+le?s?( .*)?|all|overall|sum(me)?|(ins)?gesamt(summe)?|合计|总计|合計|итого"
)
_AMOUNT = re.compile(r"\W{0,4}(?:[A-Z]{1,3}\W{0,3})?\d[\d.,\s'’]{0,30}\D{0,12}")
_NEIGHBOURS = 200
_MOST_BELOW = 3  # rows such as the mean, under one that is called a total
_STANDS_OUT = 1.5  # times the largest of the other rows
_ROUNDING = 1e-3
# How many cells must add up, in all, before chance is ruled out. 1, 2, 3, 4 and 10 may be data.
_NEEDED_IF_CALLED_TOTAL, _NEEDED_IF_LABELLED, _NEEDED = 2, 6, 12


def without_sums(
    table: FrameTable, starts_file: bool = True, ends_file: bool = True, others: Pieces = tuple
) -> FrameTable:
    """The rows that are data. The file's `others` are read only for a row that stands out."""
    n_rows, frame = table.n_rows, table.frame
    above = range(n_rows - 2, max(n_rows - 2 - _MOST_BELOW, 1), -1)
    last = [n_rows - 1, *(row for row in above if _is_called_total(frame, frame.row(row)))]
    candidates = [(row, slice(0, row)) for row in last] * ends_file
    for row, rest in candidates + [(0, slice(1, n_rows))] * starts_file if n_rows else ():
        if _is_sum(table, row, rest, others):
            data = table.part(rest)
            n_below = n_rows - 1 - data.n_rows
            below = f", and {counted(n_below, 'row')} below it" if n_below else ""
            message = f"Skipped {table.locate(row)}, which is the sum of the other rows{below}."
            data.notices = [*table.notices, Notice(code="total_row", message=message)]
            return data
    return table


def _is_called_total(frame: pl.DataFrame, cells: Sequence[object]) -> bool:
    """A word that other rows have too is a level, as "All" may be."""
    return any(
        _TOTAL.fullmatch(cell.strip(" :").lower()) and (frame[:, place] == cell).sum() == 1
        for place, cell in enumerate(cells)
        if isinstance(cell, str)
    )


def _is_sum(table: FrameTable, row: int, rest: slice, others: Pieces) -> bool:
    cells = table.frame.row(row)
    is_called_total = _is_called_total(table.frame, cells)
    bar = 0 if is_called_total else _STANDS_OUT
    if not len(places := _standing_out(table.frame, row, cells, bar)):
        return False
    edge = _readings(table.frame.slice(row, 1), places)[:, 0]
    sums, counts, largest = np.zeros((3, *edge.shape))
    for piece in chain([table.frame[rest]], (other.frame for other in others())):
        values = _readings(piece, places)
        sums, counts = sums + values.sum(axis=1), counts + np.count_nonzero(values, axis=1)
        largest = np.maximum(largest, np.abs(values).max(axis=1, initial=0))
    # A doubling series all but sums to its last term, so there only an exact sum counts.
    slack = np.where(is_called_total | (np.abs(edge) > 2.5 * largest), _ROUNDING, 1e-12)

    def cells_adding_up(to: Floats) -> int:
        adds_up = (np.abs(sums - to) < slack * np.abs(to)) & (np.abs(edge) > bar * largest)
        return int(np.where(adds_up & (counts > 1), counts, 0).max(axis=0).sum())

    if is_called_total and cells_adding_up(2 * edge) >= _NEEDED:
        raise Invalid(
            f"In the file, {table.locate(row)} is a total, and the rows above it count everything "
            "twice. Remove the subtotals, or set `lines` to a part without them."
        )
    has_label = any(c is None or (isinstance(c, str) and not is_value(c)) for c in cells)
    needed = _NEEDED_IF_CALLED_TOTAL if is_called_total else _NEEDED_IF_LABELLED
    return cells_adding_up(edge) >= (needed if has_label else _NEEDED)


def _standing_out(frame: pl.DataFrame, row: int, cells: Sequence[Any], bar: float) -> Indices:
    """The columns in which a row is over `bar` times its neighbours. Only they are added up."""
    start = max(row - _NEIGHBOURS, 0)
    near = frame.slice(start, (row or _NEIGHBOURS) + 1 - start)
    places = [place for place, cell in enumerate(cells) if type(cell) in (int, float) and cell]
    for other in islice(near.iter_rows(buffer_size=8), 1, min(len(near) - 1, 8)):  # a quick look
        places = [p for p in places if abs(cells[p]) > bar * abs(other[p] or 0)]
    found = np.array([*places, *(p for p, cell in enumerate(cells) if _is_amount(cell))], np.intp)
    if not len(found):
        return found
    sizes = np.abs(_readings(near, found))
    largest = np.delete(sizes, row - start, axis=1).max(axis=1, initial=0)
    return found[np.any(sizes[:, row - start] > bar * largest, axis=0)]


def _is_amount(cell: object) -> bool:
    """As `$5`, `EUR 5` and `5 kg` are, and a date or `shop 5` is not."""
    return isinstance(cell, str) and _AMOUNT.fullmatch(cell) is not None


def _readings(frame: pl.DataFrame, places: Indices) -> Floats:
    """These columns as (decimal marks, rows, columns), with 0 for a cell that is no number."""
    values = np.zeros((2, len(frame), len(places)))
    columns = {place: frame.to_series(place) for place in places.tolist()}
    is_text = np.array([columns[place].dtype == pl.String for place in places], np.bool_)
    if not is_text.all():
        values[:, :, ~is_text] = np.array([columns[p].to_numpy() for p in places[~is_text]]).T
    if is_text.any():
        text = pl.concat([columns[place] for place in places[is_text]])
        # Columns differ in their units, which do not matter here.
        digits = text.str.replace_all(r"^[^-−(\d.,]+|\p{Sc}|[^\d)]+$", "")
        numerals = read_numerals(without_gaps(digits))
        both = np.array([numerals.values("."), numerals.values(",")])
        values[:, :, is_text] = both.reshape(2, is_text.sum(), len(frame)).transpose(0, 2, 1)
    return np.where(np.abs(values) < 1e100, values, 0)
