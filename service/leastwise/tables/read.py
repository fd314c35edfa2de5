"""From a file's bytes to a table: which format it is in, and which reader takes it."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

from leastwise.errors import Invalid, Unreadable, UnsupportedFormat, quote
from leastwise.tables.formats.columnar import (
    ARROW_FILE,
    PARQUET,
    open_binary,
    read_arrow,
    read_parquet,
)
from leastwise.tables.formats.delimited import read_delimited
from leastwise.tables.formats.encoding import as_utf8, encoding_notices, encoding_of
from leastwise.tables.formats.json_file import read_json_file
from leastwise.tables.formats.sums import without_sums
from leastwise.tables.formats.workbook import read_workbook
from leastwise.tables.frame_table import FrameTable
from leastwise.tables.limits import Limits, as_bytes, reading
from leastwise.tables.options import ReadOptions
from leastwise.tables.table import NoRows, Table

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
    "application/vnd.ms-excel.sheet.macroenabled.12": "xlsx",
    "application/vnd.ms-excel.sheet.binary.macroenabled.12": "xlsb",
    "application/vnd.oasis.opendocument.spreadsheet": "ods",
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
    "xls": BY_CONTENT,  # many programs give this name to text
    "ndjson": "jsonl",
    **dict.fromkeys(("arrows", "feather", "ipc"), "arrow"),
}
GZIP = b"\x1f\x8b"
_WORKBOOKS = ("xlsx", "xlsb", "xls", "ods")
_SIGNATURES = {
    PARQUET: "parquet",
    ARROW_FILE: "arrow",
    b"\xff" * 4: "arrow",
    b"PK\3\4": "xlsx",
    b"\xd0\xcf\x11\xe0": "xls",
}
_NOT_READ = {
    "an SPSS file": rb"\$FL[23]",
    "a Stata file": rb"<stata_dta>|[\x68-\x73][\1\2]\x01\0",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data file": rb"RD[XA][23]\n|X\n\0\0\0",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "an HDF5 or NetCDF file": rb"\x89HDF|CDF[\1\2\5]",
    "a NumPy array or a pickle": rb"\x93NUMPY|\x80[\4\5]\x95",
    "an SQLite database": rb"SQLite format 3",
    "an Avro, ORC or Feather 1 file": rb"Obj\x01|ORC[\0-\x08\x11]|FEA1\0",
    "encrypted Parquet": rb"PARE.*\0",
    "packed with zstd, xz, bzip2 or 7-Zip": rb"\(\xb5/\xfd|\xfd7zXZ|BZh\d1AY|7z\xbc\xaf",
    "a PDF": rb"%PDF-",
    "HTML or XML": rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table))",
}
_ANY_NOT_READ = re.compile(b"|".join(b"(%s)" % start for start in _NOT_READ.values()), re.DOTALL)
_CHOICES = "Send CSV, TSV, Parquet, Arrow IPC, a workbook, JSON or JSON Lines, plain or in gzip."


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
    for option in ("columns", "lines") if format not in ("csv", "tsv", *_WORKBOOKS) else ():
        if getattr(options, option) is not None:
            raise Invalid(f"`{option}` is for a text file or a sheet. Leave it out for {format}.")
    table: Table
    if format in ("parquet", "arrow"):
        table = (read_parquet if format == "parquet" else read_arrow)(content, options, limits)
    elif format in _WORKBOOKS:
        table = read_workbook(as_bytes(content), options, limits)
    else:
        table = _read_text(as_bytes(content), format, options, limits, charset)
    if isinstance(table, FrameTable) and table.has_lines and not options.keeps_every_row:
        table = without_sums(table)
    if table.n_rows == 0:
        raise NoRows(header=table.names)
    return table


def _read_text(
    content: bytes, format: str, options: ReadOptions, limits: Limits, charset: str | None
) -> Table:
    encoding = encoding_of(content, options.encoding or charset)
    is_json = format in ("json", "jsonl")
    with reading("JSON" if is_json else "CSV"):
        content = as_utf8(content, encoding)
        table: Table
        if is_json:
            table = read_json_file(content, format, options, limits)
        else:
            table = read_delimited(content, options, limits)
    if not options.encoding:
        table.notices = [*encoding_notices(encoding, content), *table.notices]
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
    if (other := _ANY_NOT_READ.match(start)) and other.lastindex:
        kind = list(_NOT_READ)[other.lastindex - 1]
        raise UnsupportedFormat(f"The file is {kind}, which is not read. {_CHOICES}")
    for signature, found in _SIGNATURES.items():
        # A header such as "PAR1,PAR2" is text, where a real signature has binary after it.
        if start.startswith(signature) and b"\0" in start:
            return found
    if format != BY_CONTENT:
        return format
    opening = start.translate(None, b" \t\r\n\0\xef\xbb\xbf\xff\xfe")  # in UTF-8 or UTF-16
    return "json" if opening.startswith((b'{"', b"[{")) else "csv"
