"""Large numeric JSON straight into arrays, where simdjson is installed.

Whatever is unusual is left to the general parser, which also words the errors.
"""

import re
import threading
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import orjson

from leastwise.arrays import Floats
from leastwise.tables.array_tables import may_blur_ids
from leastwise.tables.limits import count_byte

simdjson: Any = import_module("simdjson") if find_spec("simdjson") else None

_WORTHWHILE_BYTES = 2000
_RECORDS = re.compile(rb'"data"\s*:\s*\[')
_REUSED_BYTES = 1 << 20
_MOST_KEYS = 1000  # simdjson finds a key by scanning them all

_this_thread = threading.local()


def parse_numeric_body(content: bytes) -> dict[str, Any] | None:
    """The body, with arrays in place of the lists of numbers in its table."""
    if simdjson is None or len(content) < _WORTHWHILE_BYTES:
        return None
    if _RECORDS.search(content, 0, _WORTHWHILE_BYTES):  # as below, but it saves a parse
        return None
    try:
        document = _parser(len(content)).parse(content)
        body = _members(document)
        if len(body) != len(document) or isinstance(body.get("data"), simdjson.Array):
            return None
        for key, value in body.items():
            if key == "X":
                body[key] = _matrix(value)
            elif key == "data":
                body[key] = {name: _column(cells) for name, cells in _members(value).items()}
            else:
                body[key] = _column(value) if key in ("y", "weights") else _plain(value)
        if "X" in body and may_blur_ids(body["X"]):
            return None
        # A buffer flattens any nesting, which only a count of the brackets then shows.
        count = count_byte(content, "[")
        return body if count == _least_brackets(body) or count == _brackets(body) else None
    except (ValueError, TypeError, RuntimeError, LookupError, AttributeError):
        return None


def _parser(n_bytes: int) -> Any:
    """A parser keeps its buffers. Reusing them halves the time, but large ones must be let go."""
    if n_bytes > _REUSED_BYTES:
        return simdjson.Parser()
    if not hasattr(_this_thread, "parser"):
        _this_thread.parser = simdjson.Parser()
    return _this_thread.parser


def _members(value: Any) -> dict[str, Any]:
    if len(value) > _MOST_KEYS:
        raise LookupError
    return {key: value[key] for key in value}


def _numbers(array: Any) -> Floats:
    return np.frombuffer(array.as_buffer(of_type="d"), np.float64)


def _matrix(rows: Any) -> Floats:
    if not isinstance(rows[0], simdjson.Array):
        return _numbers(rows).reshape(len(rows))
    (width,) = set(map(len, rows))
    return _numbers(rows).reshape(len(rows), width)


def _column(cells: Any) -> Any:
    """An array if the cells are numbers. Whole numbers stay whole, since they may be ids."""
    if isinstance(cells, simdjson.Array):
        for code, dtype in (("i", np.int64), ("d", np.float64)):
            try:
                values = np.frombuffer(cells.as_buffer(of_type=code), dtype).reshape(len(cells))
            except (TypeError, ValueError, RuntimeError):
                continue
            if code == "i" or not may_blur_ids(values):
                return values
    return _plain(cells)


def _plain(value: Any) -> Any:
    """One value, or a flat list. `as_list` would overrun its buffer beyond 2**24 - 1 items."""
    items = list(value) if (is_list := isinstance(value, simdjson.Array)) else [value]
    if not {simdjson.Array, simdjson.Object}.isdisjoint(map(type, items)):
        raise LookupError
    return items if is_list else value


def _least_brackets(value: Any) -> int:
    """How many `[` it takes to write the value, if its text holds none."""
    if isinstance(value, np.ndarray):
        return 1 + len(value) * (value.ndim - 1)
    if isinstance(value, dict):
        return sum(map(_least_brackets, value.values()))
    return isinstance(value, list)


def _brackets(value: Any) -> int:
    """How many it takes in truth, which is slow to find for a long list."""
    if isinstance(value, dict):
        return sum(key.count("[") + _brackets(item) for key, item in value.items())
    is_array = isinstance(value, np.ndarray)
    return _least_brackets(value) if is_array else orjson.dumps(value).count(b"[")
