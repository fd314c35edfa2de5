"""A small Arrow stream of plain numbers and text, read in the server process.

Compression, dictionaries and shared buffers let a few kilobytes of Arrow unpack to gigabytes, so
the general reader runs only in worker processes. This one takes a single uncompressed batch with no
nulls, whose values are no larger than its bytes. Whatever else it meets is left to the general
reader, which also words the errors.

Field numbers are those of Message.fbs and Schema.fbs in the Arrow specification.
"""

import struct
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from leastwise.errors import LeastwiseError
from leastwise.tables.array_tables import Cells, ListTable
from leastwise.tables.limits import Limits
from leastwise.tables.names import header_names

_MARKER = b"\xff" * 4  # before each message
_END = _MARKER + bytes(4)
_SCHEMA, _RECORD_BATCH = 1, 3
_INTEGER, _FLOAT = 2, 3
_FLOATS = {1: "<f4", 2: "<f8"}  # by precision
_TEXT_OFFSETS = {5: "<i4", 20: "<i8"}  # Utf8 and LargeUtf8
_MOST_METADATA_BYTES = 1 << 17


class _NotPlain(ValueError):
    pass


class _Field(NamedTuple):
    name: str
    dtype: np.dtype[Any]  # of the values, or of a text's offsets
    is_text: bool


class _Place(NamedTuple):
    """Where a column is in the stream."""

    name: str
    dtype: np.dtype[Any]
    start: int
    text: slice | None


def read_plain_arrow(content: bytes, limits: Limits) -> ListTable | None:
    try:
        body = _end_of_metadata(content, _end_of_metadata(content, 0))
        _require(body <= _MOST_METADATA_BYTES)
        n_rows, end, places = _layout(content[:body])
        _require(end <= len(content) and content[end:] in (b"", _END))
        _require(len(places) <= limits.max_columns and n_rows * len(places) <= limits.max_cells)
        return ListTable({place.name: _cells(content, place, n_rows) for place in places})
    except (ValueError, LookupError, OverflowError, struct.error, LeastwiseError):
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _NotPlain


class _Record(NamedTuple):
    """A FlatBuffers table, whose fields are asked for by number."""

    data: bytes
    start: int

    def _read(self, code: str, position: int) -> Any:
        _require(position >= 0)
        return struct.unpack_from(code, self.data, position)[0]

    def position(self, field: int) -> int:
        """Where a field is, or 0 if it is absent."""
        index, entry = self.start - self._read("<i", self.start), 4 + 2 * field
        offset: int = entry < self._read("<H", index) and self._read("<H", index + entry)
        return offset and self.start + offset

    def number(self, field: int, code: str) -> int:
        return (position := self.position(field)) and self._read(code, position)

    def record(self, field: int) -> "_Record":
        _require(position := self.position(field))
        return _Record(self.data, position + self._read("<I", position))

    def vector(self, field: int, item_size: int) -> tuple[int, int]:
        """Where its items start, and how many there are."""
        if not self.position(field):
            return 0, 0
        start = self.record(field).start
        count = self._read("<I", start)
        _require(start + 4 + count * item_size <= len(self.data))
        return start + 4, count

    def pairs(self, field: int) -> list[tuple[int, int]]:
        start, count = self.vector(field, 16)
        return list(struct.iter_unpack("<QQ", self.data[start : start + 16 * count]))


def _end_of_metadata(content: bytes, start: int) -> int:
    marker, length = struct.unpack_from("<4sI", content, start)
    _require(marker == _MARKER)
    return start + 8 + int(length)


def _header(metadata: bytes, kind: int) -> tuple[_Record, int]:
    """A message's header, and the length of its body."""
    message = _Record(metadata, 8 + struct.unpack_from("<I", metadata, 8)[0])
    _require(message.number(1, "B") == kind)
    return message.record(2), message.number(3, "<Q")


@lru_cache(maxsize=64)  # a client sends the same schema again and again
def _fields(metadata: bytes) -> list[_Field]:
    schema, body_length = _header(metadata, _SCHEMA)
    _require(not body_length and not schema.number(0, "<h"))  # little-endian
    start, count = schema.vector(1, 4)
    fields, name_bytes = [], 0
    for at in range(start, start + 4 * count, 4):
        fields.append(_field(_Record(metadata, at + struct.unpack_from("<I", metadata, at)[0])))
        _require((name_bytes := name_bytes + len(fields[-1].name)) <= len(metadata))
    names = [field.name for field in fields]
    _require(names and header_names(names) == names)
    return fields


def _field(field: _Record) -> _Field:
    _require(not field.position(4) and not field.vector(6, 4)[1])  # no dictionary, no extension
    start, length = field.vector(0, 1)
    name, kind = field.data[start : start + length].decode(), field.number(2, "B")
    if kind == _INTEGER:
        bits, is_signed = field.record(3).number(0, "<i"), field.record(3).number(1, "B")
        _require(bits in (8, 16, 32, 64))
        return _Field(name, np.dtype(f"<{'i' if is_signed else 'u'}{bits // 8}"), False)
    if kind == _FLOAT:
        return _Field(name, np.dtype(_FLOATS[field.record(3).number(0, "<h")]), False)
    return _Field(name, np.dtype(_TEXT_OFFSETS[kind]), True)


@lru_cache(maxsize=64)  # and often the same number of rows
def _layout(metadata: bytes) -> tuple[int, int, list[_Place]]:
    """The number of rows, where the batch ends, and where each column is."""
    start, body = _end_of_metadata(metadata, 0), len(metadata)
    fields = _fields(metadata[:start])
    batch, body_length = _header(metadata[start:], _RECORD_BATCH)
    _require(n_rows := batch.number(0, "<Q"))
    _require(not batch.position(3))  # not compressed
    _require(batch.pairs(1) == [(n_rows, 0)] * len(fields))  # each column's length and nulls

    buffers, used = batch.pairs(2), 0
    for offset, size in buffers:  # in order, so that no bytes are used twice
        _require(used <= offset and (used := offset + size) <= body_length)
    places, first = [], 0
    for name, dtype, is_text in fields:  # the buffers of each: validity, values, and any text
        offset, size = buffers[first + 1]
        _require((n_rows + is_text) * dtype.itemsize <= size)
        text_offset, text_size = buffers[first + 1 + is_text]
        text = slice(body + text_offset, body + text_offset + text_size) if is_text else None
        places.append(_Place(name, dtype, body + offset, text))
        first += 2 + is_text
    _require(first == len(buffers))
    return n_rows, body + body_length, places


def _cells(content: bytes, place: _Place, n_rows: int) -> Cells:
    if place.text is None:
        return np.frombuffer(content, place.dtype, n_rows, place.start)
    text, ends = content[place.text], np.frombuffer(content, place.dtype, n_rows + 1, place.start)
    _require(ends[0] >= 0 and ends[-1] <= len(text) and (ends[:-1] <= ends[1:]).all())
    return [text[start:end].decode() for start, end in pairwise(ends.tolist())]
