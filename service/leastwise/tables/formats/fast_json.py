"""The lists of a long JSON text straight into arrays, where simdjson is installed.

Each outermost list is lifted out and read by itself, and what is left is short. Whatever is unusual
or wrong is left to the general parser, which also words the errors.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.tables.array_tables import Cells, may_blur_ids
from leastwise.tables.formats import json_numbers
from leastwise.tables.formats.json_cells import FRACTION, NULL, OTHER, WHOLE, Rows, Split, Splitter
from leastwise.tables.formats.json_numbers import flat_numbers, rows_of_numbers
from leastwise.tables.formats.json_tables import CELL_TYPES, Columns, parse_json
from leastwise.tables.names import folded

Shape = Literal["cells", "rows", "records"]

_WORTHWHILE_BYTES = 2000
_WORTH_SPLITTING_BYTES = 1 << 15  # fewer rows are read sooner as Python objects
_MOST_BYTES_BETWEEN_LISTS = 1 << 14
_MOST_GAPS_A_CELL = 20
_NEXT_LIST = re.compile(rb'(?:[^"\[]++|"(?:[^"\\]++|\\.)*+")*+(\[)[ \t\r\n]*+(.)', re.DOTALL)
_BETWEEN_LINES = re.compile(rb"\}\s*\n\s*\{")
_SHAPES: dict[bytes, Shape] = {b"[": "rows", b"{": "records"}
_UNUSUAL = (ValueError, RecursionError, LeastwiseError)


class _List(NamedTuple):
    span: slice
    shape: Shape
    value: Any  # None if it is left to the general parser


def parse_body(content: bytes) -> dict[str, Any] | None:
    """A request, with arrays or `Columns` in place of the lists of its table."""
    if json_numbers.simdjson is None or len(content) < _WORTHWHILE_BYTES:
        return None
    with suppress(*_UNUSUAL):
        text = _Text(content)
        if isinstance(body := text.outline(), dict):
            return {key: text.member(key, value) for key, value in body.items()}
    return None


def parse_file(content: bytes) -> tuple[Any, Sequence[int]] | None:
    """A file of records or of columns, and for JSON Lines each record's line."""
    if json_numbers.simdjson is None or len(content) < _WORTH_SPLITTING_BYTES:
        return None
    with suppress(*_UNUSUAL):
        text, line_end = _Text(content), content.find(b"\n")
        if content[:1] == b"{" and _BETWEEN_LINES.search(content, line_end - 4, line_end + 9):
            split = text.splitter.split(0, Rows.ON_LINES)
            return _table(split), split.lines.tolist()
        outline = text.outline()
        if isinstance(outline, list) or (outline and text.is_columns(outline)):
            return text.member("data", outline), ()
    return None


def warm_up_json() -> None:
    """Compile the kernels, or load them."""
    parse_body(b'{"X": [[0%s]], "y": ["a"]}' % (b" " * _WORTHWHILE_BYTES))


class _Text:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._lists: list[_List] = []

    @cached_property
    def splitter(self) -> Splitter:
        return Splitter(self._content)

    def outline(self) -> Any:
        """The value, with `[n]` in place of its nth outermost list."""
        content, lists, parts, at = self._content, self._lists, [], 0
        while found := _NEXT_LIST.match(content, at, at + _MOST_BYTES_BETWEEN_LISTS):
            if len(lists) > 50 + at // 200:  # so short that each costs more than it saves
                raise ValueError
            parts += [content[at : found.start(1)], b"[%d]" % len(lists)]
            lists.append(self._lift(found))
            at = lists[-1].span.stop
        if len(content) - at > _MOST_BYTES_BETWEEN_LISTS:
            raise ValueError
        return parse_json(b"".join([*parts, content[at:]]))

    def is_columns(self, outline: Any) -> bool:
        return isinstance(outline, dict) and all(
            isinstance(value, list) and self._lists[value[0]].shape == "cells"
            for value in outline.values()
        )

    def member(self, key: str, outline: Any) -> Any:
        """What stood under this key of a request. Only a table's lists become arrays."""
        if isinstance(outline, dict):
            inner = "y" if key == "data" else ""  # a column is read as `y` is
            return {name: self.member(inner, value) for name, value in outline.items()}
        if not isinstance(outline, list):
            return outline
        span, shape, value = self._lists[outline[0]]
        if key == "X" and isinstance(value, np.ndarray):
            fits = not may_blur_ids(value)
        else:
            wanted = {"X": "rows", "data": "records", "y": "cells", "weights": "cells"}
            fits = value is not None and shape == wanted.get(key)
        return value if fits else parse_json(self._content[span])

    def _lift(self, found: re.Match[bytes]) -> _List:
        start, shape = found.start(1), _SHAPES.get(found[2], "cells")
        if found[2] == b"]":
            return _List(slice(start, found.end()), shape, None)
        if shape != "records":
            with suppress(ValueError):
                return self._lift_numbers(start, shape)
        elif len(self._content) < _WORTH_SPLITTING_BYTES:
            raise ValueError
        at, rows = (start, Rows.ONE) if shape == "cells" else (found.start(2), Rows.IN_A_LIST)
        split = self.splitter.split(at, rows)
        value: Cells | Columns | None = None
        if shape == "cells" and split.end - start >= _WORTHWHILE_BYTES:
            value = _column(split.kinds, *_values(split))
        elif split.end - start >= _WORTH_SPLITTING_BYTES:
            value = _table(split)
        return _List(slice(start, split.end), shape, value)

    def _lift_numbers(self, start: int, shape: Shape) -> _List:
        """The quickest way, for a list that holds nothing else."""
        content = self._content
        next_text = content.find(b'"', start)
        end = content.rfind(b"]", start, next_text if next_text > 0 else len(content)) + 1
        has_nulls = content.find(b"n", start, end) >= 0
        if has_nulls and shape == "cells" and end - start < _WORTHWHILE_BYTES:
            return _List(slice(start, end), shape, None)
        if has_nulls or not end:
            raise ValueError
        if shape == "rows":
            return _List(slice(start, end), shape, rows_of_numbers(content, start, end))
        if content.find(b".", start, end) < 0:  # whole numbers stay whole, since they may be ids
            values = flat_numbers(content, start, end, "i")
        elif may_blur_ids(values := flat_numbers(content, start, end)):
            raise ValueError
        return _List(slice(start, end), shape, values)


def _values(split: Split) -> tuple[Floats, NDArray[np.object_]]:
    """Each cell's number, and the cells of the kind OTHER. Their number is their place in those."""
    numbers = flat_numbers(text := split.numbers.tobytes(), 0, len(text))
    others = parse_json(split.others.tobytes())
    if others:
        numbers[split.kinds == OTHER] = np.arange(len(others))
    return numbers, np.fromiter(others, object, len(others))


def _table(split: Split) -> Columns | Floats:
    """Records or lists, by column. Lists of numbers and nulls make a matrix."""
    names = [parse_json(key) for key in split.keys]
    n_rows, width = len(split.row_ends), len(names) or int(split.row_ends[0])
    numbers, others = _values(split)
    if split.is_regular and len(set(names)) == len(names):
        kinds, numbers = split.kinds.reshape(n_rows, width), numbers.reshape(n_rows, width)
    elif len(set(map(folded, names))) == width and n_rows * width < _MOST_GAPS_A_CELL * len(
        numbers
    ):
        rows = np.arange(n_rows).repeat(np.diff(split.row_ends, prepend=0))
        places, present = rows * width + split.columns, numbers
        kinds, numbers = np.full((n_rows, width), NULL, np.uint8), np.zeros((n_rows, width))
        kinds.put(places, split.kinds)
        numbers.put(places, present)
    else:
        raise ValueError
    if not names:
        if not len(others):
            numbers[kinds == NULL] = np.nan
            return numbers
        if str not in (types := set(map(type, others))) or not types <= CELL_TYPES:
            raise ValueError
    by_column = zip(kinds.T.copy(), numbers.T.copy(), strict=True)
    return Columns([_column(*cells, others) for cells in by_column], names)


def _column(kinds: NDArray[np.uint8], numbers: Floats, others: NDArray[np.object_]) -> Cells:
    present = np.bitwise_or.reduce(kinds)
    if present & OTHER:
        cells, is_other, is_whole = np.full(len(kinds), None), kinds == OTHER, kinds == WHOLE
        cells[is_other] = others[numbers[is_other].astype(np.int64)]
        cells[is_whole] = numbers[is_whole].astype(np.int64)
        cells[kinds == FRACTION] = numbers[kinds == FRACTION]
        return list(cells.tolist())
    if not present & NULL:
        return numbers if present & FRACTION else numbers.astype(np.int64)
    gapped = pl.Series(np.where(kinds == NULL, np.nan, numbers), nan_to_null=True)
    return gapped.cast(pl.Int64) if present == NULL | WHOLE else gapped
