"""From a file's bytes to a table: which format it is in, and which reader takes it."""

import gzip
from collections.abc import Iterator
from pathlib import Path

from leastwise.errors import Invalid, Unreadable, UnsupportedFormat, quote
from leastwise.tables.formats.columnar import open_binary, read_arrow, read_parquet
from leastwise.tables.formats.delimited import read_delimited
from leastwise.tables.formats.footers import ARROW_FILE, PARQUET
from leastwise.tables.formats.json_file import read_json_file
from leastwise.tables.formats.workbook import read_workbook
from leastwise.tables.frame_table import no_rows
from leastwise.tables.limits import Limits, as_bytes, reading
from leastwise.tables.options import ReadOptions
from leastwise.tables.table import Table

BY_CONTENT = "auto"  # in place of a format, where only the first bytes can tell

MEDIA_TYPES = {
    "text/csv": "csv",
    "application/csv": "csv",
    "text/x-csv": "csv",
    "text/comma-separated-values": "csv",
    "text/tab-separated-values": "tsv",
    "text/tsv": "tsv",
    "application/vnd.apache.parquet": "parquet",
    "application/parquet": "parquet",
    "application/x-parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.arrow.stream": "arrow",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "application/json": "json",
    "application/jsonl": "jsonl",
    "application/jsonlines": "jsonl",
    "application/x-jsonlines": "jsonl",
    "application/ndjson": "jsonl",
    "application/x-ndjson": "jsonl",
}
_VAGUE_MEDIA_TYPES = {
    *("", "text/plain", "application/octet-stream", "application/x-www-form-urlencoded"),
    *("application/gzip", "application/x-gzip"),
    "application/vnd.ms-excel",  # what browsers on Windows call a CSV file
}
_EXTENSIONS = {
    **{name: name for name in MEDIA_TYPES.values()},
    "tab": "tsv",
    "pq": "parquet",
    "xlsm": "xlsx",
    "ndjson": "jsonl",
    **dict.fromkeys(("arrows", "feather", "ipc"), "arrow"),
}
GZIP = b"\x1f\x8b"
_SIGNATURES = {PARQUET: "parquet", ARROW_FILE: "arrow", b"\xff" * 4: "arrow", b"PK\3\4": "xlsx"}
_UNSUPPORTED_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"(\xb5/\xfd": "packed with zstd",
    b"\xfd7zXZ": "packed with xz",
    b"%PDF-": "a PDF",
}
_CHOICES = "Send CSV, TSV, Parquet, Arrow IPC, xlsx, JSON or JSON Lines, plain or in gzip."


def format_of(media_type: str | None, filename: str | None, options: ReadOptions) -> str:
    """What to pass to `read_table`: by the option, else the file's name, else its media type."""
    media_type = (media_type or "").partition(";")[0].strip().lower()
    if known := options.format or format_by_name(filename or "") or MEDIA_TYPES.get(media_type):
        return known
    if media_type in _VAGUE_MEDIA_TYPES:
        return BY_CONTENT
    raise UnsupportedFormat(
        f"A table cannot be read from {quote(media_type)}. {_CHOICES} "
        "Name it by its media type, or in `format`."
    )


def format_by_name(filename: str) -> str | None:
    _, dot, extension = filename.lower().removesuffix(".gz").rpartition(".")
    return _EXTENSIONS.get(extension) if dot else None


def read_table(
    content: bytes | Path,
    format: str,
    options: ReadOptions,
    limits: Limits,
    charset: str | None = None,
) -> Table:
    if _first_bytes(content).startswith(GZIP):
        content = _gunzip(content, limits)
    format = _confirmed(format, _first_bytes(content))
    if options.columns is not None and format not in ("csv", "tsv", "xlsx"):
        raise Invalid(f"`columns` is for a file with no header, and {format} has names of its own.")
    table: Table
    if format in ("parquet", "arrow"):
        table = (read_parquet if format == "parquet" else read_arrow)(content, options, limits)
    elif format == "xlsx":
        table = read_workbook(as_bytes(content), options, limits)
    elif format in ("json", "jsonl"):
        with reading("JSON"):
            table = read_json_file(as_bytes(content), format, options, limits)
    else:
        with reading("CSV"):
            table = read_delimited(as_bytes(content), options, limits, charset)
    if table.n_rows == 0:
        raise no_rows()
    return table


def _first_bytes(content: bytes | Path) -> bytes:
    with open_binary(content) as file:
        return file.read(64)


def gunzipped(content: bytes | Path) -> Iterator[bytes]:
    """A megabyte at a time, so that the caller can stop at its limit."""
    with reading("gzip"), open_binary(content) as packed, gzip.open(packed) as file:
        while chunk := file.read(1 << 20):
            yield chunk


def _gunzip(content: bytes | Path, limits: Limits) -> bytes:
    chunks, size = [], 0
    for chunk in gunzipped(content):
        limits.check_bytes(size := size + len(chunk))
        chunks.append(chunk)
    return b"".join(chunks)


def _confirmed(format: str, start: bytes) -> str:
    """The format, checked against the file's first bytes or found from them."""
    if not start:
        raise Unreadable("The file is empty. Send a header and at least one row.")
    for signature, kind in _UNSUPPORTED_SIGNATURES.items():
        if start.startswith(signature):
            raise UnsupportedFormat(f"The file is {kind}. {_CHOICES}")
    if format != BY_CONTENT:
        return format
    for signature, found in _SIGNATURES.items():
        # A header such as "PAR1,PAR2" is text, where a real signature has binary after it.
        if start.startswith(signature) and b"\0" in start:
            return found
    opening = b"".join(start.removeprefix(b"\xef\xbb\xbf").split())
    return "json" if opening.startswith((b'{"', b"[{")) else "csv"
