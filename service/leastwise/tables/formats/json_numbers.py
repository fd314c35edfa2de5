"""A JSON list of numbers, or of rows of them, as an array. It needs simdjson.

Each function raises ValueError for any other text.
"""

import threading
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from leastwise.arrays import Floats, compiled

simdjson: Any = import_module("simdjson") if find_spec("simdjson") else None

_PIECE_BYTES = 1 << 19  # so that the parser's buffers stay small, and in the cache
_BLOCK = 64  # bytes that are compared at once
_COMMA, _LIST, _LIST_END = b",[]"

_this_thread = threading.local()


def flat_numbers(text: bytes, start: int, end: int, code: str = "d") -> NDArray[Any]:
    """The list from `start` to `end`, as floats or, with the code "i", as integers."""
    if text.find(b"[", start + 1, end) >= 0:
        raise ValueError
    return _numbers(text, start, end, code, b",")


def rows_of_numbers(text: bytes, start: int, end: int) -> Floats:
    if end - start < _BLOCK + 2:
        raise ValueError
    width = text.count(b",", start, text.find(b"]", start)) + 1
    n_rows = _count_rows(np.frombuffer(text, np.uint8)[start + 1 : end - 1], width)
    if not n_rows:
        raise ValueError
    return _numbers(text, start, end, "d", b"]").reshape(n_rows, width)


def _numbers(text: bytes, start: int, end: int, code: str, item_end: bytes) -> NDArray[Any]:
    """All the numbers of a list, however they are nested."""
    if not hasattr(_this_thread, "parser"):
        _this_thread.parser = simdjson.Parser()
    kind, parts = np.float64 if code == "d" else np.int64, []
    for piece in _pieces(text, start, end, item_end):
        parser = _this_thread.parser if len(piece) < 2 * _PIECE_BYTES else simdjson.Parser()
        try:
            parts.append(np.frombuffer(parser.parse(piece).as_buffer(of_type=code), kind))
        except (TypeError, RuntimeError):
            raise ValueError from None
        if not len(parts[-1]):  # such as what follows a comma too many
            raise ValueError
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _pieces(text: bytes, start: int, end: int, item_end: bytes) -> Iterator[bytes | memoryview]:
    """A long list as several, cut at commas between its items."""
    view, at = memoryview(text), start
    while (near := text.find(item_end, at + _PIECE_BYTES, end)) >= 0:
        if (comma := text.find(b",", near, end)) < 0:
            break
        yield b"".join((b"[", view[at + 1 : comma], b"]"))
        at = comma
    yield view[start:end] if at == start else b"".join((b"[", view[at + 1 : end]))


@compiled()
def _count_rows(text: NDArray[np.uint8], width: int) -> int:
    """The number of lists in `[…], […]`, or 0 unless each has `width` cells and no list.

    Then each bracket has a known number of commas before it, which is all that is checked.
    """
    n_commas = n_brackets = 0
    for start in range(0, len(text), _BLOCK):
        at = min(start, len(text) - _BLOCK)  # the last block overlaps the one before it
        seen = np.uint64(start - at)
        commas = _bits_where(text, at, _COMMA) >> seen
        opens = _bits_where(text, at, _LIST) >> seen
        brackets = opens | _bits_where(text, at, _LIST_END) >> seen
        while brackets:
            below = ~brackets & (brackets - np.uint64(1))
            is_end, first = n_brackets % 2, brackets & (below + np.uint64(1))
            due = n_brackets // 2 * width + is_end * (width - 1)
            if n_commas + _count_bits(commas & below) != due or bool(opens & first) == is_end:
                return 0
            brackets, n_brackets = brackets ^ first, n_brackets + 1
        n_commas += _count_bits(commas)
    return n_brackets // 2


def _compare_block(_context: Any, text: Any, at: Any, _byte: Any) -> Any:
    """A bit for each of the 64 bytes from `at`, set where it is `byte`. numba has no such step."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, place, byte = arguments
        vector = ir.VectorType(ir.IntType(8), _BLOCK)
        first = builder.gep(context.make_array(text)(context, builder, array).data, [place])
        block = builder.load(builder.bitcast(first, vector.as_pointer()), align=1)
        one = builder.insert_element(vector(None), byte, ir.IntType(32)(0))
        each = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _BLOCK)(None))
        return builder.bitcast(builder.icmp_unsigned("==", block, each), ir.IntType(_BLOCK))

    return numba.uint64(text, at, numba.uint8), generate


def _population_count(_context: Any, _bits: Any) -> Any:
    return numba.int64(numba.uint64), lambda _, builder, __, arguments: builder.ctpop(*arguments)


_bits_where, _count_bits = intrinsic(_compare_block), intrinsic(_population_count)
