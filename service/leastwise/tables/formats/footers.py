"""What Parquet and Arrow files say of their own size, which polars does not pass on.

A few kilobytes of either can unpack to gigabytes, so this is read before any data.
"""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

ARROW_FILE = b"ARROW1"
PARQUET = b"PAR1"


@dataclass(frozen=True)
class Batch:
    """A Parquet row group or an Arrow record batch."""

    n_rows: int
    n_cells: int
    n_bytes: int  # unpacked


def parquet_batches(file: BinaryIO) -> list[Batch]:
    """Field numbers are those of `FileMetaData` and what it holds, in parquet.thrift."""
    file.seek(-8, io.SEEK_END)
    length, magic = struct.unpack("<I4s", file.read(8))
    if magic != PARQUET:
        raise ValueError("no Parquet footer")
    file.seek(-8 - length, io.SEEK_END)
    batches = []
    for group in _thrift(iter(file.read(length)), _STRUCT).get(4, []):
        chunks = [chunk[3] for chunk in group[1]]
        n_cells = sum(max(chunk[5], group[3]) for chunk in chunks)
        batches.append(Batch(group[3], n_cells, sum(chunk[6] for chunk in chunks)))
    return batches


_TRUE, _FALSE, _BYTE, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 1, 2, 3, 7, 8, 9, 10, 12


def _thrift(stream: Iterator[int], kind: int) -> Any:
    """One value in Thrift's compact protocol. Only structs, lists and integers are kept."""
    if _BYTE < kind < _DOUBLE:
        zigzag = _varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == _STRUCT:
        fields, number = {}, 0
        while tag := next(stream):
            number = number + (tag >> 4) if tag >> 4 else _thrift(stream, _BYTE + 1)
            fields[number] = None if tag & 15 in (_TRUE, _FALSE) else _thrift(stream, tag & 15)
        return fields
    if kind in (_LIST, _SET):
        tag = next(stream)
        length = _varint(stream) if tag >> 4 == 15 else tag >> 4
        return [_thrift(stream, tag & 15) for _ in range(length)]
    for _ in range(_varint(stream) if kind == _BINARY else 8 if kind == _DOUBLE else 1):
        next(stream)
    return None


def _varint(stream: Iterator[int]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = next(stream)
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    raise ValueError("a varint of more than 64 bits")


@dataclass(frozen=True)
class _Flat:
    """A FlatBuffers table, whose fields are asked for by their slots."""

    data: bytes
    start: int

    def _read(self, code: str, position: int) -> int:
        return int(struct.unpack_from("<" + code, self.data, position)[0])

    def position(self, slot: int) -> int:
        """Where a field is, or 0 if it is absent."""
        slots = self.start - self._read("i", self.start)
        offset = (
            self._read("H", slots + 4 + 2 * slot) if 4 + 2 * slot < self._read("H", slots) else 0
        )
        return offset and self.start + offset

    def number(self, slot: int, code: str) -> int:
        return (position := self.position(slot)) and self._read(code, position)

    def table(self, slot: int) -> "_Flat":
        return _Flat(self.data, self.position(slot) + self.number(slot, "I"))

    def tables(self, slot: int) -> list["_Flat"]:
        start = self.table(slot).start + 4
        offsets = enumerate(self.structs(slot, "I"))
        return [_Flat(self.data, start + 4 * index + offset) for index, (offset,) in offsets]

    def text(self, slot: int) -> str:
        return self._vector(slot, 1).decode()

    def structs(self, slot: int, code: str) -> list[tuple[int, ...]]:
        return list(struct.iter_unpack("<" + code, self._vector(slot, struct.calcsize("<" + code))))

    def _vector(self, slot: int, item_size: int) -> bytes:
        if not (position := self.position(slot)):
            return b""
        start = position + self._read("I", position) + 4
        return self.data[start : start + self._read("I", start - 4) * item_size]


def _flat_root(data: bytes) -> _Flat:
    return _Flat(data, struct.unpack_from("<I", data)[0])


def arrow_batches(file: BinaryIO) -> list[Batch]:
    """Slots are those of Arrow's File.fbs, Message.fbs and Schema.fbs."""
    if (footer := _footer(file)) is None:
        return [_batch(message, file) for message in iter(lambda: _message(file), None)]
    batches = []
    for offset, *_ in footer.structs(2, "qqq") + footer.structs(3, "qqq"):
        file.seek(offset)
        if message := _message(file):
            batches.append(_batch(message, file))
    return batches


def arrow_names(file: BinaryIO) -> list[str]:
    if footer := _footer(file):
        schema = footer.table(1)
    elif message := _message(file):
        schema = message.table(2)
    else:
        return []
    return [field.text(0) for field in schema.tables(1)]


def _footer(file: BinaryIO) -> _Flat | None:
    """A file's footer. A stream has none, and is left at its start."""
    file.seek(0)
    if file.read(len(ARROW_FILE)) != ARROW_FILE:
        file.seek(0)
        return None
    file.seek(-10, io.SEEK_END)
    (length,) = struct.unpack("<I", file.read(4))
    file.seek(-10 - length, io.SEEK_END)
    return _flat_root(file.read(length))


def _message(file: BinaryIO) -> _Flat | None:
    if (prefix := file.read(4)) == b"\xff" * 4:
        prefix = file.read(4)
    length = int.from_bytes(prefix, "little")
    return _flat_root(file.read(min(length, 1 << 26))) if length else None


_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3


def _batch(message: _Flat, file: BinaryIO) -> Batch:
    """The size of the message whose body comes next in `file`, which is left after that body."""
    kind, body, body_length = message.number(1, "B"), file.tell(), message.number(3, "Q")
    n_rows, n_cells, n_bytes = 0, 0, body_length
    if kind in (_DICTIONARY_BATCH, _RECORD_BATCH):
        batch = message.table(2) if kind == _RECORD_BATCH else message.table(2).table(1)
        if kind == _RECORD_BATCH:
            n_rows = batch.number(0, "Q")
            n_cells = sum(max(cells, n_rows) for cells, _ in batch.structs(1, "QQ"))
        buffers = batch.structs(2, "QQ")
        if any(offset + size > body_length for offset, size in buffers):
            raise ValueError("a buffer outside its message")
        if batch.position(3):  # compressed: each buffer starts with its unpacked length
            n_bytes = 0
            for offset, size in buffers:
                file.seek(body + offset)
                n_bytes += size and max(struct.unpack("<q", file.read(8))[0], size)
    if body + body_length > file.seek(0, io.SEEK_END):
        raise ValueError("a message that is cut short")
    file.seek(body + body_length)
    return Batch(n_rows, n_cells, n_bytes)
