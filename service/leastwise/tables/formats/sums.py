"""Rows that only sum up the others: a total at either end, a mean at the foot, and subtotals.

Arithmetic decides. A label such as "Total" only lowers the evidence that is needed.
"""

import math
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
_SUBTOTAL = rf"(?i)^\s*(?:{_SUM})[ :]*$"
_LABEL = re.compile(
    rf"(?P<sum>{_SUM}|all|overall)|(?P<mean>mean|average|avg\.?|mittelwert|moyenne|平均[值値]?)"
)
_STATISTIC = re.compile(
    r"(?i)\s*(?:n|s\.?[de]\.?m?|cv|min\w*|max\w*|median\w?|mode|range|count|var(?:iance)?"
    r"|st(?:an)?d.*|st\.? ?dev\w*|[ée]cart.type)[ :.]*"
)
_AMOUNT = re.compile(r"\W{0,4}(?:[A-Z]{1,3}\W{0,3})?\d[\d.,\s'’]{0,30}\D{0,12}")  # $5, 5 kg
_LABEL_COLUMNS = 20
_FOOT_ROWS = 6  # a total or a mean, and rows such as the SD under it
_END_ROWS = 500  # at each end, in which subtotals are found with no label
_MOST_SUBTOTALS = 8  # as many tell as much as all
_LONG_ODDS = 50_000  # against chance, where any of those rows might be one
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
            if row and not all(_is_statistic(frame, below) for below in range(row + 1, n_rows)):
                raise _subtotals(table, row)
            data = table.part(rest)
            n_below = n_rows - 1 - data.n_rows
            below = f", and {counted(n_below, 'row')} below it" if n_below else ""
            message = f"Skipped {table.locate(row)}, which is the {kind} of the other rows{below}."
            data.notices = [*table.notices, Notice(code="total_row", message=message)]
            return data
    if subtotals := _called_subtotals(table, frame) or _plain_subtotals(frame):
        raise _subtotals(table, subtotals[0])
    return table


def _judged_columns(table: FrameTable) -> pl.DataFrame:
    """A hundred columns tell as much as thousands. Labels stand among the first."""
    names = table.names[:_LABEL_COLUMNS] + table.names[_LABEL_COLUMNS :: len(table.names) // 80 + 1]
    return pl.DataFrame({str(place): table.series(name) for place, name in enumerate(names)})


def _summary_kind(
    table: FrameTable, frame: pl.DataFrame, row: int, rest: slice, others: Pieces
) -> str | None:
    """Whether a row is the "sum" or the "mean" of the `rest`."""
    called, is_edge = _called(frame, row), row in (0, len(frame) - 1)
    if not (names := _amounts(frame, row) if called else is_edge and _standing_out(frame, row)):
        return None
    tally = _Tally(frame[row, names], chain([frame[rest]], map(_judged_columns, others())))
    if called == "mean":
        return called if tally.is_close_to(tally.sums / tally.n_filled.clip(1)) else None
    if called:
        n_needed = _FEW_CELLS if is_edge else _SOME_CELLS
        is_sum = tally.n_cells(tally.is_near(tally.sums)) >= n_needed
        is_sum = is_sum or tally.is_close_to(tally.sums)
    else:
        cells = frame.row(row)
        has_label = any(c is None or (isinstance(c, str) and not is_value(c)) for c in cells)
        is_sum = tally.adds_up_beyond_chance(_SOME_CELLS if has_label else _MANY_CELLS)
    if is_sum:
        return "sum"
    halves = tally.is_near(tally.sums / 2)  # as a total is of the rows and their subtotals
    if tally.n_cells(halves) >= _SOME_CELLS and (called or _count(halves & tally.stands_out) > 1):
        raise _subtotals(table, row)
    return None


class _Tally:
    """A row beside the figures of other rows. Each array is (2 decimal marks, columns)."""

    def __init__(self, row: pl.DataFrame, others: Iterable[pl.DataFrame]) -> None:
        self.row = _readings(row.get_columns())[:, 0]
        self.sums, self.n_terms, self.n_filled, self.largest = np.zeros((4, *self.row.shape))
        for piece in others:
            values = _readings(list(map(piece.get_column, row.columns)))
            self.sums += np.nansum(values, axis=1)
            self.n_terms += (np.abs(values) > 0).sum(axis=1)
            self.n_filled += np.isfinite(values).sum(axis=1)
            self.largest = np.fmax(self.largest, np.fmax.reduce(np.abs(values), axis=1, initial=0))
        self.size = np.abs(self.row)
        self.stands_out = self.size > _STANDS_OUT * self.largest

    def is_near(self, figures: Floats, slack: Floats | float = 1e-3) -> Mask:
        return np.abs(figures - self.row) < slack * self.size

    def n_cells(self, columns: Mask) -> int:
        """How many cells went into the figures of these columns."""
        return int(np.where(columns & (self.n_terms > 1), self.n_terms, 0).max(axis=0).sum())

    def is_close_to(self, figures: Floats) -> bool:
        """Published figures are rounded, so it is enough that most columns come within 2%."""
        varies = (self.size > 0) & (self.size != self.largest)
        close = varies & self.is_near(figures, 0.02)
        return 2 * _count(close) > _count(varies) and self.n_cells(close) >= _SOME_CELLS

    def adds_up_beyond_chance(self, n_cells: int) -> bool:
        # A doubling series all but sums to its last term, so there only an exact sum counts.
        slack = np.where(self.size > 2.5 * self.largest, 1e-3, 1e-12)
        adds_up = self.stands_out & self.is_near(self.sums, slack)
        return _is_telling(adds_up, self.stands_out, self.size) and self.n_cells(adds_up) >= n_cells


def _is_telling(adds_up: Mask, stands_out: Mask, sizes: Floats) -> bool:
    """Whether most of a row's large cells add up, beyond what chance would give."""
    # Small whole numbers often add up by chance, so one such column proves nothing.
    is_rare = _count(adds_up) > 1 or any(size >= 100 or size % 1 for size in sizes[adds_up])
    return is_rare and 2 * _count(adds_up) >= _count(stands_out)


def _count(columns: Mask) -> int:
    """The columns that hold with either decimal mark."""
    return int(columns.any(axis=0).sum())


def _is_statistic(frame: pl.DataFrame, row: int) -> bool:
    """Whether a row under a total can go with it, since it is plainly no observation."""
    texts = [cell for cell in frame.row(row) if isinstance(cell, str)]
    is_named = any(_label_kind(cell) or _STATISTIC.fullmatch(cell) for cell in texts)
    return is_named or not _amounts(frame, row)


def _called_subtotals(table: FrameTable, frame: pl.DataFrame) -> list[int]:
    """Rows that are called totals, and add up those back to the one before, or on to the next."""
    for name in table.names[:_LABEL_COLUMNS]:
        if table.series(name).dtype != pl.String:
            continue
        rows = table.distinct(name).rows_matching(_SUBTOTAL)[: _MOST_SUBTOTALS + 1].tolist()
        edges, called = [-1, *rows, len(frame)], rows[:_MOST_SUBTOTALS]
        for side in (0, 1):
            n_cells = {}
            for place, row in enumerate(called, side):
                if names := _amounts(frame, row):
                    tally = _Tally(frame[row, names], [frame[edges[place] + 1 : edges[place + 1]]])
                    n_cells[row] = tally.n_cells(tally.is_near(tally.sums))
            # Among many rows of this name, a few may add up by chance.
            adding = [row for row in n_cells if n_cells[row]]
            if 2 * len(adding) >= len(n_cells) and sum(n_cells.values()) >= _SOME_CELLS:
                return adding
    return []


def _plain_subtotals(frame: pl.DataFrame) -> list[int]:
    """Whatever they are called: under their rows from the top, or over them from the bottom."""
    names = dict.fromkeys(_amounts(frame, 0) + _amounts(frame, len(frame) // 2))
    if not (columns := list(map(frame.get_column, names))):
        return []
    head = tail = _readings([cells.head(_END_ROWS) for cells in columns])
    if len(frame) > _END_ROWS:
        tail = _readings([cells.tail(_END_ROWS) for cells in columns])
    return _ends_of_runs(head) or [len(frame) - 1 - row for row in _ends_of_runs(tail[:, ::-1])]


def _ends_of_runs(values: Floats) -> list[int]:
    """Rows that are each the exact sum of those since the last, if too many for chance."""
    values, ends, n_cells, odds = np.nan_to_num(values), [-1], 0, 1
    while n_cells < _MANY_CELLS or odds < _LONG_ODDS:
        run = values[:, ends[-1] + 1 :]
        sizes, n_terms = np.abs(run), np.cumsum(run != 0, axis=1) - 1
        adds_up = (np.abs(run.cumsum(axis=1) - 2 * run) < 1e-12 * sizes) & (n_terms > 1)
        adds_up[:, :-1] &= sizes[:, 1:] < sizes[:, :-1]  # or it is a series that keeps growing
        if not adds_up.any():
            return []
        stands_out = np.zeros_like(adds_up)
        stands_out[:, 1:] = sizes[:, 1:] > _STANDS_OUT * np.maximum.accumulate(sizes, 1)[:, :-1]
        rows = np.flatnonzero((adds_up & stands_out).any(axis=(0, 2))).tolist()
        found = (r for r in rows if _is_telling(adds_up[:, r], stands_out[:, r], sizes[:, r]))
        if (row := next(found, None)) is None:
            return []
        n_cells += int((n_terms[:, row] * adds_up[:, row]).max(axis=0).sum())
        # A sum such as 12.75 is hit by chance once in 1,275 times or so.
        sums = sizes[:, row][adds_up[:, row]]
        odds *= math.prod({int(re.sub(r"\.|e.*", "", f"{size:.12g}")) for size in sums})
        ends.append(ends[-1] + 1 + row)
    return ends[1:]


def _subtotals(table: FrameTable, row: int) -> Invalid:
    return Invalid(
        f"In the file, {table.locate(row)} sums up some of the other rows, which would count "
        "twice. Remove the subtotals, or set `lines` to a part without them. To fit them as they "
        "are, send the table as Parquet or JSON."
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


def _readings(columns: list[pl.Series]) -> Floats:
    """The cells as (2, rows, columns): read with each decimal mark, and NaN if no number."""
    values = np.full((2, len(columns[0]), len(columns)), np.nan)
    texts = {}
    for place, cells in enumerate(columns):
        if cells.dtype.is_numeric():
            values[:, :, place] = cells.to_numpy()
        elif cells.dtype == pl.String:
            texts[place] = cells
    if texts:  # all at once, since the unit does not matter here
        digits = pl.concat(texts.values()).str.replace_all(r"^[^-−(\d.,]+|\p{Sc}|[^\d)]+$", "")
        numerals = read_numerals(without_gaps(digits))
        both = np.array([numerals.values("."), numerals.values(",")])
        values[:, :, list(texts)] = both.reshape(2, len(texts), len(columns[0])).swapaxes(1, 2)
    return np.where(np.abs(values) < 1e100, values, np.nan)
