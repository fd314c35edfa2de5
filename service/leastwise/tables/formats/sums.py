"""Rows that only sum up the others: a total at either end, a mean at the foot, and subtotals.

Arithmetic decides. A label such as "Total" only lowers the evidence that is needed.
"""

import re
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np
import polars as pl

from leastwise.arrays import Floats, Mask
from leastwise.errors import Invalid, Notice, counted
from leastwise.tables.cells.numerals import read_numerals, without_gaps
from leastwise.tables.formats.bounds import is_value
from leastwise.tables.frame_table import FrameTable

Pieces = Callable[[], Iterable[FrameTable]]

_SUM = r"(.* )?(sub-?)?tota+le?s?( .*)?|sum(me)?|(ins)?gesamt(summe)?|[合总小][计計]|итого"
_LABEL = re.compile(
    rf"(?P<sum>{_SUM}|all|overall)|(?P<mean>mean|average|avg\.?|mittelwert|moyenne|平均[值値]?)"
)
_AMOUNT = re.compile(r"\W{0,4}(?:[A-Z]{1,3}\W{0,3})?\d[\d.,\s'’]{0,30}\D{0,12}")  # $5, 5 kg
_FOOT_ROWS = 6  # a total or a mean, and rows such as the SD under it
_STANDS_OUT = 1.5  # times the largest of the other rows
# How many cells must add up, in all, before chance is ruled out. 1, 2, 3, 4 and 10 may be data.
_FEW_CELLS, _SOME_CELLS, _MANY_CELLS = 2, 6, 12


def without_sums(
    table: FrameTable, starts_file: bool = True, ends_file: bool = True, others: Pieces = tuple
) -> FrameTable:
    """The rows that are data. The file's `others` are read only for a row that is suspect."""
    if not (n_rows := table.n_rows):
        return table
    foot = range(max(n_rows - _FOOT_ROWS, min(2, n_rows - 1)), n_rows) if ends_file else ()
    candidates = [(row, slice(0, row)) for row in foot] + [(0, slice(1, n_rows))] * starts_file
    frame = _judged_columns(table)
    for row, rest in candidates:
        if kind := _summary_kind(table, frame, row, rest, others):
            data = table.part(rest)
            n_below = n_rows - 1 - data.n_rows
            below = f", and {counted(n_below, 'row')} below it" if n_below else ""
            message = f"Skipped {table.locate(row)}, which is the {kind} of the other rows{below}."
            data.notices = [*table.notices, Notice(code="total_row", message=message)]
            return data
    if ends_file and _ends_in_subtotal(frame):
        raise _subtotals(table, n_rows - 1)
    return table


def _judged_columns(table: FrameTable) -> pl.DataFrame:
    """A hundred columns tell as much as thousands. Labels stand among the first."""
    names = table.names[:20] + table.names[20 :: len(table.names) // 80 + 1]
    return pl.DataFrame({str(place): table.series(name) for place, name in enumerate(names)})


def _summary_kind(
    table: FrameTable, frame: pl.DataFrame, row: int, rest: slice, others: Pieces
) -> str | None:
    """Whether a row is the "sum" or the "mean" of the `rest`."""
    called, is_edge = _called(frame, row), row in (0, len(frame) - 1)
    if not (names := _amounts(frame, row) if called else is_edge and _standing_out(frame, row)):
        return None
    edge = _readings(frame[row, names])[:, 0]
    sums, n_terms, n_filled, largest = np.zeros((4, *edge.shape))
    for piece in chain([frame[rest]], map(_judged_columns, others())):
        values = _readings(piece[names])
        sums += np.nansum(values, axis=1)
        n_terms += (np.abs(values) > 0).sum(axis=1)
        n_filled += np.isfinite(values).sum(axis=1)
        largest = np.fmax(largest, np.fmax.reduce(np.abs(values), axis=1, initial=0))
    size = np.abs(edge)

    if called:
        is_total = called == "sum"
        needed = _FEW_CELLS if is_edge else _SOME_CELLS
        if is_total and _n_cells(_is_near(sums, edge), n_terms) >= needed:
            return called
        if is_total and _n_cells(_is_near(sums, 2 * edge), n_terms) >= _SOME_CELLS:
            raise _subtotals(table, row)
        # Published figures are rounded, so it is enough that most columns come close.
        varies = (size > 0) & (size != largest)
        is_close = varies & _is_near(sums if is_total else sums / n_filled.clip(1), edge, 0.02)
        is_most = 2 * _n_columns(is_close) > _n_columns(varies)
        return called if is_most and _n_cells(is_close, n_terms) >= _SOME_CELLS else None

    stands_out = size > _STANDS_OUT * largest
    # A doubling series all but sums to its last term, so there only an exact sum counts.
    adds_up = stands_out & _is_near(sums, edge, np.where(size > 2.5 * largest, 1e-3, 1e-12))
    # Small whole numbers often add up by chance, so one such column proves nothing.
    is_telling = _n_columns(adds_up) > 1 or (adds_up & ((size >= 100) | (size % 1 > 0))).any()
    has_label = any(c is None or (isinstance(c, str) and not is_value(c)) for c in frame.row(row))
    is_enough = _n_cells(adds_up, n_terms) >= (_SOME_CELLS if has_label else _MANY_CELLS)
    if is_telling and is_enough and 2 * _n_columns(adds_up) >= _n_columns(stands_out):
        return "sum"
    if _n_columns(stands_out & _is_near(sums, 2 * edge) & (n_terms >= _SOME_CELLS)) > 1:
        raise _subtotals(table, row)
    return None


def _ends_in_subtotal(frame: pl.DataFrame) -> bool:
    """Whether the last row is called a total, and adds up the rows since the total before it."""
    for place, cell in enumerate(frame.row(-1)):
        if _label_kind(cell) == "sum":
            totals = frame[:, place].str.contains(rf"(?i)^\s*(?:{_SUM})[ :]*$").arg_true()
            if len(totals) > 1 and _amounts(frame, -1):
                values = _readings(frame[totals[-2] + 1 :, _amounts(frame, -1)])
                terms, edge = np.nan_to_num(values[:, :-1]), values[:, -1]
                adds_up = _is_near(terms.sum(axis=1), edge)
                return _n_cells(adds_up, np.count_nonzero(terms, axis=1)) >= _SOME_CELLS
    return False


def _subtotals(table: FrameTable, row: int) -> Invalid:
    return Invalid(
        f"In the file, {table.locate(row)} is one of several totals, so rows would count twice. "
        "Remove the subtotals, or set `lines` to a part without them. To fit them as they are, "
        "send the table as Parquet or JSON."
    )


def _label_kind(cell: object) -> str | None:
    is_short_text = isinstance(cell, str) and len(cell) < 100
    found = _LABEL.fullmatch(str(cell).strip(" :").lower()) if is_short_text else None
    return found.lastgroup if found else None


def _called(frame: pl.DataFrame, row: int) -> str | None:
    """What a row's label calls it. A word that other rows have too is a level, such as `All`."""
    for place, cell in enumerate(frame.row(row)):
        if (kind := _label_kind(cell)) and (frame[:, place] == cell).sum() == 1:
            return kind
    return None


def _amounts(frame: pl.DataFrame, row: int) -> list[str]:
    """The columns in which a row has a number."""
    return [name for name, cell in frame.row(row, named=True).items() if any(_sizes(cell))]


def _standing_out(frame: pl.DataFrame, row: int) -> list[str]:
    """The columns where the first or last row dwarfs its neighbours. Only they are added up."""
    for n_near in (8, 200):  # the first look rules out nearly all
        near = frame.tail(n_near).rows()[::-1] if row else frame.head(n_near).rows()
        columns = zip(frame.columns, *near, strict=True)
        if not (names := [name for name, cell, *others in columns if _dwarfs(cell, others)]):
            break
        frame = frame[names]
    return names


def _dwarfs(cell: object, others: list[object]) -> bool:
    return any(
        size and all(size > _STANDS_OUT * _sizes(other)[mark] for other in others)
        for mark, size in enumerate(_sizes(cell))
    )


def _sizes(cell: object) -> tuple[float, float]:
    """How large a cell is, with a decimal point and with a decimal comma. 0 if it is no number."""
    if isinstance(cell, str) and _AMOUNT.fullmatch(cell):
        point, comma = (re.sub(rf"[^\d{mark}]|[{mark}](?=.*[{mark}])", "", cell) for mark in ".,")
        return float(point), float(comma.replace(",", "."))
    return (abs(cell), abs(cell)) if isinstance(cell, int | float) else (0, 0)


def _is_near(figures: Floats, edge: Floats, slack: Floats | float = 1e-3) -> Mask:
    return np.abs(figures - edge) < slack * np.abs(edge)


def _n_columns(columns: Mask) -> int:
    return int(columns.any(axis=0).sum())


def _n_cells(columns: Mask, n_terms: Floats) -> int:
    return int(np.where(columns & (n_terms > 1), n_terms, 0).max(axis=0).sum())


def _readings(frame: pl.DataFrame) -> Floats:
    """The cells as (2, rows, columns): read with each decimal mark, and NaN if no number."""
    values = np.full((2, *frame.shape), np.nan)
    for place, cells in enumerate(frame):
        if cells.dtype.is_numeric():
            values[:, :, place] = cells.to_numpy()
        elif cells.dtype == pl.String:
            # The unit does not matter here.
            digits = cells.str.replace_all(r"^[^-−(\d.,]+|\p{Sc}|[^\d)]+$", "")
            numerals = read_numerals(without_gaps(digits))
            values[:, :, place] = numerals.values("."), numerals.values(",")
    return np.where(np.abs(values) < 1e100, values, np.nan)
