"""The cells of a JSON table, told apart in one pass with no Python object for a row or a number.

Only the punctuation between cells is checked here. The cells are copied out as two flat lists, of
numbers and of all else, for a JSON library to check and to read.
"""

from enum import IntEnum
from string import ascii_letters, digits
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastwise.arrays import Codes, Indices, compiled
from leastwise.tables.limits import MAX_COLUMNS, count_byte

Bytes = NDArray[np.uint8]

# The kinds of cell, a bit each. OTHER is text, a boolean, a long id or something nested.
NULL, WHOLE, FRACTION, OTHER = 1, 2, 4, 8

_QUOTE, _ESCAPE, _COMMA, _COLON, _ZERO, _N, _U, _L = b'"\\,:0nul'
_NEWLINE, _LIST, _LIST_END, _OBJECT, _OBJECT_END = b"\n[]{}"
_FAILED = (0, 0, 0, 0, 0, False)  # a kernel that raised would never let go of its arrays
_EXACT_DIGITS = 15  # a float holds every whole number that is no longer
_IS_SPACE, _IS_BREAK, _OPENS, _CLOSES, _STARTS_NUMBER, _IN_FRACTION, _IN_WORD = (
    np.array([chr(byte) in members for byte in range(256)])
    for members in (" \t", "\r\n", "[{", "]}", f"-{digits}", ".eE", f"+-.{digits}{ascii_letters}")
)


class Rows(IntEnum):
    """How the rows stand, each of which is a list or a record."""

    ONE = 0
    IN_A_LIST = 1
    ON_LINES = 2


class Split(NamedTuple):
    """Its arrays are overwritten by the next split of the same text."""

    end: int
    numbers: Bytes  # a JSON list of every cell, with 0 for those that are no number
    others: Bytes  # a JSON list of the cells of the kind OTHER
    kinds: Bytes  # of each cell
    columns: Codes  # of each cell
    row_ends: Codes  # how many cells there are, up to the end of each row
    lines: Codes  # of each row
    keys: list[bytes]  # of each column, in quotes, if the rows are records
    is_regular: bool  # whether every row has every column, in order


class Splitter:
    def __init__(self, content: bytes) -> None:
        self._content, self._text = content, np.frombuffer(content, np.uint8)
        most_cells = count_byte(content, ",") + count_byte(content, "\n") + 1
        # Only the pages that are written to take up memory.
        self._numbers, self._others = (np.empty(len(content) + 1, np.uint8) for _ in range(2))
        self._kinds = np.empty(most_cells, np.uint8)
        self._columns, self._row_ends, self._lines = np.empty((3, most_cells), np.int32)
        self._keys = np.empty((min(most_cells, MAX_COLUMNS), 3), np.int64)

    def split(self, at: int, rows: Rows) -> Split:
        """From the first row's bracket. Raises ValueError unless all rows are of its kind."""
        end, numbers_end, others_end, n_rows, n_keys, is_regular = _split(
            self._text,
            at,
            int(rows),
            self._numbers,
            self._others,
            self._kinds,
            self._columns,
            self._row_ends,
            self._lines,
            self._keys,
        )
        if not n_rows:
            raise ValueError
        n_cells = self._row_ends[n_rows - 1]
        return Split(
            end,
            _closed(self._numbers, numbers_end),
            _closed(self._others, others_end),
            self._kinds[:n_cells],
            self._columns[:n_cells],
            self._row_ends[:n_rows],
            self._lines[:n_rows],
            [self._content[start:stop] for start, stop, _ in self._keys[:n_keys].tolist()],
            is_regular,
        )


def _closed(cells: Bytes, end: int) -> Bytes:
    """A list, of cells that each have a comma before them."""
    end = max(end, 1)
    cells[0], cells[end] = _LIST, _LIST_END
    return cells[: end + 1]


@compiled()
def _split(
    text: Bytes,
    at: int,
    rows: int,
    numbers: Bytes,
    others: Bytes,
    kinds: Bytes,
    columns: Codes,
    row_ends: Codes,
    lines: Codes,
    keys: Indices,  # each one's start and end in `text`, and the last row that had it
) -> tuple[int, int, int, int, int, bool]:
    numbers_end = others_end = n_cells = n_rows = n_keys = n_misses = 0
    opening, line, is_regular = _byte(text, at), 1, True
    has_breaks = rows != Rows.ON_LINES.value
    while True:
        if _byte(text, at) != opening:
            return _FAILED
        column = -1
        while column < 0 or _byte(text, at) == _COMMA:
            at, column = _after_spaces(text, at + 1, has_breaks), column + 1
            if opening == _OBJECT:
                # A key is nearly always the one that came next in the first record.
                n_tried = n_keys if n_rows == 0 else 0
                while n_tried < n_keys:
                    column = column if column < n_keys else 0
                    if _repeats(text, keys[column, 0], keys[column, 1], at):
                        break
                    column, n_tried, n_misses = column + 1, n_tried + 1, n_misses + 1
                if n_tried == n_keys:
                    if n_keys == len(keys) or _byte(text, at) != _QUOTE:
                        return _FAILED
                    column, n_keys = n_keys, n_keys + 1
                    keys[column, 0], keys[column, 1] = at, _after_value(text, at, has_breaks)
                elif keys[column, 2] == n_rows:
                    return _FAILED  # a record has it twice
                keys[column, 2] = n_rows
                at = _after_spaces(text, at + keys[column, 1] - keys[column, 0], has_breaks)
                if _byte(text, at) != _COLON or n_misses > len(text):
                    return _FAILED
                at = _after_spaces(text, at + 1, has_breaks)
            end, kind = _after_number(text, at, numbers, numbers_end)
            if kind & (WHOLE | FRACTION):
                numbers_end += 1 + end - at
            else:
                numbers[numbers_end + 1] = _ZERO
                numbers_end += 2
            if kind == OTHER:
                end, others[others_end] = _after_value(text, at, has_breaks), _COMMA
                if end > len(text):
                    return _FAILED
                for place in range(at, end):
                    others[others_end + 1 + place - at] = text[place]
                others_end += 1 + end - at
            kinds[n_cells], columns[n_cells] = kind, column
            at, n_cells = _after_spaces(text, end, has_breaks), n_cells + 1
        if _byte(text, at) != (_OBJECT_END if opening == _OBJECT else _LIST_END):
            return _FAILED
        row_ends[n_rows], lines[n_rows] = n_cells, line
        at, n_rows = at + 1, n_rows + 1
        is_regular = is_regular and n_misses == 0 and n_cells == n_rows * row_ends[0]
        if rows == Rows.ONE.value:
            break
        end = _after_spaces(text, at, True)
        if rows == Rows.ON_LINES.value:
            for place in range(at, end):
                line += text[place] == _NEWLINE
            at = end
            if at == len(text):
                break
            if line == lines[n_rows - 1]:
                return _FAILED
        elif _byte(text, end) == _COMMA:
            at = _after_spaces(text, end + 1, True)
        elif _byte(text, end) == _LIST_END:
            at = end + 1
            break
        else:
            return _FAILED
    return at, numbers_end, others_end, n_rows, n_keys, is_regular


@compiled(forceinline=True)
def _byte(text: Bytes, at: int) -> int:
    return text[np.uint64(at)] if at < len(text) else 0


@compiled(forceinline=True)
def _after_spaces(text: Bytes, at: int, has_breaks: bool) -> int:
    while _IS_SPACE[_byte(text, at)] or (has_breaks and _IS_BREAK[_byte(text, at)]):
        at += 1
    return at


@compiled(forceinline=True)
def _repeats(text: Bytes, start: int, end: int, at: int) -> bool:
    """Whether what stands from `start` to `end` stands at `at` again."""
    while start < end and _byte(text, start) == _byte(text, at):
        start, at = start + 1, at + 1
    return start == end


@compiled(forceinline=True)
def _after_number(text: Bytes, start: int, numbers: Bytes, place: int) -> tuple[int, int]:
    """A cell's kind, and its end unless that is OTHER. A number is copied to `place`."""
    end, is_fraction, first = start, False, _byte(text, start)
    numbers[place], byte = _COMMA, first
    while _IN_WORD[byte]:
        end, is_fraction = end + 1, is_fraction | _IN_FRACTION[byte]
        numbers[np.uint64(place + end - start)] = byte
        byte = _byte(text, end)
    if _STARTS_NUMBER[first] and is_fraction:
        return end, FRACTION
    if _STARTS_NUMBER[first] and end - start <= _EXACT_DIGITS:
        return end, WHOLE
    is_null = end - start == 4 and first == _N and text[start + 1] == _U
    return end, NULL if is_null and text[start + 2] == _L and text[start + 3] == _L else OTHER


@compiled(forceinline=True)
def _after_value(text: Bytes, start: int, has_breaks: bool) -> int:
    """The end of a word, of text in quotes, or of a list or object. Past the text if none."""
    at, depth = start, 0
    while at == start or depth > 0:
        byte, at = _byte(text, at), at + 1
        if byte == _QUOTE:
            while at < len(text) and text[at] != _QUOTE:
                at += 2 if text[at] == _ESCAPE else 1
            at += 1
        elif depth > 0 or _OPENS[byte]:
            depth += _OPENS[byte] - _CLOSES[byte]
        elif _IN_WORD[byte]:
            while _IN_WORD[_byte(text, at)]:
                at += 1
        else:
            return len(text) + 1
        if at > len(text) or (_IS_BREAK[byte] and not has_breaks):
            return len(text) + 1
    return at
