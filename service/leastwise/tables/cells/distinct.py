"""A column as its distinct cells, so that each is read once however many rows hold it."""

from functools import cached_property

import numpy as np
import polars as pl

from leastwise.arrays import Indices
from leastwise.cores import in_parallel

_SAMPLE_ROWS = 4096
_THREAD_ROWS = 1 << 17


class Distinct:
    """Of text or whole numbers. `values[places]` is `cells`, and the last value is a null."""

    def __init__(self, cells: pl.Series) -> None:
        self.cells = cells

    def __len__(self) -> int:
        """The number of values, without the null."""
        if len(self.cells) <= _SAMPLE_ROWS:
            return len(self.sampled)
        return len(self.values) - 1 if self.saves_work else self.cells.drop_nulls().n_unique()

    @property
    def saves_work(self) -> bool:
        """Whether there are enough repeats to pay for finding them."""
        return len(self.cells) > _SAMPLE_ROWS and len(self.sampled) < 0.99 * _SAMPLE_ROWS

    @property
    def values(self) -> pl.Series:
        return self._coded[0]

    @property
    def places(self) -> Indices:
        return self._coded[1]

    @cached_property
    def counts(self) -> Indices:
        """How many rows hold each value."""
        return np.bincount(self.places, minlength=len(self.values))

    def rows_matching(self, pattern: str) -> Indices:
        is_coded = self.saves_work
        matches = (self.values if is_coded else self.cells).str.contains(pattern)
        if not matches.any():
            return np.empty(0, np.int64)
        is_match = matches.fill_null(False).to_numpy()
        return np.flatnonzero(is_match[self.places] if is_coded else is_match)

    @cached_property
    def sampled(self) -> pl.Series:
        """The values of some rows, or of all in a short column."""
        # Not at even steps, which might fall in with a cycle in the rows.
        if (n_rows := len(cells := self.cells)) > _SAMPLE_ROWS:
            cells = cells.gather(np.random.default_rng(0).choice(n_rows, _SAMPLE_ROWS, False))
        return cells.drop_nulls().unique()

    @cached_property
    def _coded(self) -> tuple[pl.Series, Indices]:
        cells = self.cells
        values, places = self._of_text() if cells.dtype == pl.String else _of_whole_numbers(cells)
        return values.extend_constant(None, 1), places

    def _of_text(self) -> tuple[pl.Series, Indices]:
        """A sample has most of a few levels, and that saves a look at all the cells."""
        cells, values = self.cells, self.sampled
        if len(values) > _SAMPLE_ROWS // 10:
            values = cells.drop_nulls().unique()
        places = _places(cells, values)
        if len(rows := np.flatnonzero(places == len(values))) > cells.null_count():
            more = (missed := cells.gather(rows)).drop_nulls().unique()
            places[rows] += _places(missed, more)
            values = pl.concat([values, more], rechunk=True)
        return values, places


def _places(text: pl.Series, values: pl.Series) -> Indices:
    """Where each cell is in `values`, or else their number."""
    places, kind = np.empty(len(text), np.int64), pl.Enum(values)
    step = max(_THREAD_ROWS, 100 * len(values))  # each step builds a table of the values

    def fill(start: int) -> None:
        part = text.slice(start, step).cast(kind, strict=False).to_physical()
        part = part.cast(pl.Int64).fill_null(len(values)) if part.has_nulls() else part
        places[start : start + step] = part.to_numpy()

    list(in_parallel(fill, range(0, len(text), step)))
    return places


def _of_whole_numbers(cells: pl.Series) -> tuple[pl.Series, Indices]:
    low, high = cells.min(), cells.max()
    if isinstance(low, int) and isinstance(high, int) and -len(cells) < low <= high < len(cells):
        # Small numbers are their own places in a table, so nothing need be hashed.
        offsets = cells.cast(pl.Int64).fill_null(high + 1).to_numpy() - low
        is_present = np.zeros(high - low + 2, np.bool_)
        is_present[offsets] = is_present[-1] = True
        values = pl.Series(np.flatnonzero(is_present[:-1]) + low)
        return values, (is_present.cumsum() - 1).take(offsets)
    values = cells.drop_nulls().unique()
    places = cells.replace_strict(values, np.arange(len(values)), default=len(values))
    return values, places.cast(pl.Int64).to_numpy()
