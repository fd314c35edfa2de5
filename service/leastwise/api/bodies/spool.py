"""Bytes as they arrive: bounded, and on disk once there are many."""

from pathlib import Path

from leastwise.errors import TooLarge
from leastwise.settings import MB
from leastwise.store.disk import Disk, Scratch

SMALL_BYTES = MB

Content = bytes | Path


def body_too_large(max_bytes: int) -> TooLarge:
    return TooLarge(
        f"The body, or what it decompresses to, is over the limit of {max_bytes / MB:,g} MB. "
        "Send less, or raise LEASTWISE_MAX_BODY_MB."
    )


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


class Spool:
    def __init__(self, disk: Disk, max_bytes: int) -> None:
        self._disk = disk
        self._max_bytes = max_bytes
        self._size = 0
        self._chunks: list[bytes | memoryview] = []
        self._scratch: Scratch | None = None

    @property
    def content(self) -> Content:
        return self._scratch.path if self._scratch else b"".join(self._chunks)

    def write(self, *chunks: bytes | memoryview) -> None:
        self._size += sum(map(len, chunks))
        if self._size > self._max_bytes:
            raise body_too_large(self._max_bytes)
        self._chunks += chunks
        if self._size > SMALL_BYTES:
            self._scratch = self._scratch or self._disk.scratch("body")
            self._scratch.write(*self._chunks)
            self._chunks = []

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()
