"""How much a table may hold, and the guard that stands around every reading library."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leastwise.cores import in_parallel
from leastwise.errors import LeastwiseError, TooLarge, Unreadable, UnsupportedFormat

MAX_COLUMNS = 100_000
HEAD_ROWS = 40  # how many rows are looked at to find the header and the decimal mark
_FEW_BYTES = 1 << 13
_CACHED_BYTES = 1 << 19
_THREAD_BYTES = 1 << 23
_NOT_SUPPORTED = re.compile(r"(?i)not (yet )?(support|implemented)|precision must be")


@dataclass(frozen=True)
class Limits:
    max_cells: int
    max_bytes: int
    max_columns: int = MAX_COLUMNS

    def check_cells(self, cells: int) -> None:
        check_cells(cells, self.max_cells)

    def check_shape(self, n_rows: int, width: int) -> None:
        check_width(width, self.max_columns)
        check_cells(n_rows * width, self.max_cells)

    def check_bytes(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLarge(
                f"The file unpacks to more than {self.max_bytes / 2**20:,.4g} MB. "
                "Send less, or raise LEASTWISE_MAX_BODY_MB."
            )


def check_cells(cells: int, max_cells: int) -> None:
    if cells > max_cells:
        raise TooLarge(
            f"The table has about {cells:,} cells, and the limit is {max_cells:,}. "
            "Send fewer rows or columns, or raise LEASTWISE_MAX_CELLS."
        )


def check_width(width: int, most: int = MAX_COLUMNS) -> None:
    if width > most:
        raise TooLarge(f"The table has {width:,} columns. Send at most {most:,}.")


def as_bytes(content: bytes | Path) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def count_byte(content: bytes, character: str) -> int:
    """As `bytes.count`, but several times as fast on a large file."""
    if len(content) < _FEW_BYTES:
        return content.count(ord(character))
    codes = np.frombuffer(content, np.uint8)

    def count_from(start: int) -> int:
        blocks = range(start, min(start + _THREAD_BYTES, len(codes)), _CACHED_BYTES)
        return sum(
            int(np.count_nonzero(codes[at : at + _CACHED_BYTES] == ord(character))) for at in blocks
        )

    return sum(in_parallel(count_from, range(0, len(codes), _THREAD_BYTES)))


@contextmanager
def reading(kind: str, other_causes: str = "") -> Iterator[None]:
    """Turn whatever a library raises on bad bytes into `Unreadable`.

    Its own words are left out, since they can hold the input or a path on the server.
    """
    try:
        yield
    except (LeastwiseError, MemoryError):
        raise
    except BaseException as error:
        # Each Rust library has a class of its own for a panic, and none is an `Exception`.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if kind.startswith(("Parquet", "Arrow")) and _NOT_SUPPORTED.search(str(error)):
            raise UnsupportedFormat(
                "The file uses an encoding or a column type that is not read, such as run "
                "ends, list views, unions, intervals or decimals of over 38 digits. Save it with "
                "the default encodings and without those columns."
            ) from error
        raise Unreadable(
            f"The file cannot be read as {kind}: it is damaged, cut short or in another format."
            f"{other_causes} Save it again, or set `format`."
        ) from error
