"""How a text file is written: its encoding, separator, header and decimal mark."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import chardet

from leastwise.errors import Invalid, Notice, Unreadable, quote
from leastwise.tables.cells.numerals import looks_like_number, marks_shown, may_group_by_points
from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.formats.bounds import find_header
from leastwise.tables.limits import HEAD_ROWS
from leastwise.tables.options import DecimalMark, ReadOptions

EVIDENCE_BYTES = 1 << 22  # how much of a file tells its encoding

_LEGACY_ENCODINGS = ("cp1252", "gb18030")
# Given more to choose from, chardet takes a table's few accented letters for another code page.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *_LEGACY_ENCODINGS,
)
_CLAIMED_FOR_ANY_TEXT = ("ascii", "iso8859-1")  # by clients, as UTF-8 is too
_SEPARATORS = "\t;|,"  # where two fit equally, the comma is the likelier one to be inside cells
_WORD = re.compile(r'"[^"]*"|\S+')
_DECIMAL_COMMA_LINE = re.compile(r"(-?[\d.]+(,\d+)?)?")


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: list[str]
    n_named: int  # a row may lack the columns past these
    skip_lines: int  # titles and the header
    numeric: tuple[bool, ...]  # for each cell of a row, whether the first rows hold plain numbers
    spelling: Spelling


def encoding_of(content: bytes, options: ReadOptions, charset: str | None = None) -> str:
    """`charset` is what the client claims. It stands in for a guess, but never for Unicode."""
    detect = partial(chardet.detect, max_bytes=EVIDENCE_BYTES, include_encodings=_ENCODINGS)
    found = options.encoding or detect(content)["encoding"]
    if found is None:
        raise Unreadable("The file is not text. Set `format` to what it is, or save it as CSV.")
    if (name := _codec(found)) is None:
        raise Invalid(f"{quote(found)} is no encoding. Set `encoding` to utf-8, say.")
    if charset and not options.encoding and name in _LEGACY_ENCODINGS:
        claimed = _codec(charset)
        if claimed and not claimed.startswith("utf") and claimed not in _CLAIMED_FOR_ANY_TEXT:
            return claimed
    return name


def _codec(label: str) -> str | None:
    """Python's name for a text encoding, or None if it has no such thing."""
    try:
        "".encode(label)
    except (LookupError, ValueError):
        return None
    return codecs.lookup(label).name


def encoding_notices(encoding: str, options: ReadOptions) -> list[Notice]:
    """Outside Unicode, the bytes do not prove their encoding, so say which one was taken."""
    if options.encoding or encoding not in _LEGACY_ENCODINGS:
        return []
    message = f"The file was read as {encoding}. If names or levels look wrong, set `encoding`."
    return [Notice(code="encoding", message=message)]


def as_utf8(content: bytes, encoding: str) -> bytes:
    if encoding not in ("ascii", "utf-8"):
        content = decode(content, encoding).encode()
    return content.removeprefix(codecs.BOM_UTF8)


def decode(content: bytes, encoding: str = "utf-8", first_line: int = 1) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = first_line + content.count(b"\n", 0, error.start)
        raise Unreadable(
            f"Line {line} is not {encoding} text. Set `encoding` to the file's own, "
            "such as cp1252, or save it as UTF-8."
        ) from None


def records(
    text: str, separator: str, first_line: int = 1, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each record with the line that it starts on, read as leniently as a spreadsheet would."""
    if '" ' in text and separator != " ":
        text = re.sub(rf'" +(?=[{re.escape(separator)}\r\n]|$)', '"', text)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for record in reader:
            yield line, record
            line = first_line + reader.line_num
    except csv.Error:
        raise Unreadable(
            f"On line {line}, a cell has a quote that is not closed, or is too long. Inside a "
            'quoted cell, write a quote twice (""). If the quotes are right, set `separator`.'
        ) from None


def sniff(content: bytes, options: ReadOptions) -> Dialect:
    """The dialect of UTF-8 text, from its first lines."""
    text = decode(content[: end_of_lines(content, HEAD_ROWS)])
    named = {"tab": "\t", "space": " "}.get(options.separator or "", options.separator)
    separator = named or _separator(text, options)
    numbered = list(islice(records(text, separator, strict=False), HEAD_ROWS))
    head, lines = [record for _, record in numbered], [line for line, _ in numbered]
    # With commas, the further cell may be a decimal comma's, unless the names count the rows.
    if _has_row_names(text, head) and (separator != "," or head[1][0].isdecimal()):
        head[0].insert(0, "")
    header = find_header(head, lines, options.columns)
    body = [record for record in head[header.first_data :] if record]
    spelling = _spelling(body, separator, options)
    # Rows may end in separators that the header lacks, or the other way round.
    width = max(header.n_named, *map(len, body[:1] or [header.names]))
    names, numeric = header.names[:width], [False] * width
    if spelling.is_point:
        whole_rows = (record for record in body if len(record) == width)
        for index, cells in enumerate(zip(*whole_rows, strict=True)):
            numeric[index] = _is_plain(cells)
    skip_lines = [*lines, text.count("\n") + 1 + (not text.endswith("\n"))][header.first_data] - 1
    return Dialect(separator, names, header.n_named, skip_lines, tuple(numeric), spelling)


def _has_row_names(text: str, head: list[list[str]]) -> bool:
    """R's `write.table` starts each row with its quoted name, and gives that column no heading."""
    if not text.startswith('"') or '\n"' not in text:
        return False
    header, *rows = head[: HEAD_ROWS - 1]  # the last may be cut short
    widths, first_cells = set(map(len, rows)), {"".join(row[:1]) for row in rows}
    is_one_wider = widths == {len(header) + 1} and any(row[-1].strip() for row in rows)
    return is_one_wider and len(first_cells) == len(rows)


def end_of_lines(content: bytes, n_lines: int) -> int:
    end = 0
    for _ in range(n_lines):
        end = content.find(b"\n", end) + 1 or len(content)
    return end


def _is_plain(cells: tuple[str, ...]) -> bool:
    """A cheap guess: if it is wrong, the file is only read a second time."""
    return not "".join(cells).encode().translate(None, b"0123456789.-+eE") and looks_like_number(
        max(cells)
    )


def _separator(text: str, options: ReadOptions) -> str:
    """The separator that splits the most lines into the same number of cells."""
    present = [separator for separator in _SEPARATORS if separator in text]
    first, *rest = text.strip().splitlines() or [""]
    has_one_name = present == [","] and len(options.columns or "x") == 1 and "," not in first
    if has_one_name and all(_DECIMAL_COMMA_LINE.fullmatch(line.strip()) for line in rest):
        return ";"  # one column, with decimal commas
    if len(present) == 1 and present[0] in first:
        return present[0]

    def agreeing(separator: str) -> int:
        widths = Counter(len(row) for _, row in records(text, separator, strict=False))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(present, key=agreeing, default=",")
    if agreeing(best) > 1 or best in first:
        return best
    header, *rows = (_WORD.findall(line) for line in [first, *filter(str.strip, rest)])
    width = len(header) + _has_row_names(text, [header, *rows])
    is_spaced = rows and all(len(row) == width > 1 for row in rows)
    return " " if is_spaced and all(any(map(looks_like_number, row)) for row in rows) else ","


def _spelling(body: list[list[str]], separator: str, options: ReadOptions) -> Spelling:
    cells = list(map("\n".join, body))
    marks = marks_shown(cells)
    shown: DecimalMark | None = "." if marks == {"."} else None
    if marks == {","} and separator != ",":
        shown = ","
    doubted = "," in marks or (not marks and separator != "," and may_group_by_points(cells))
    usually_point = separator != ";" and not doubted
    commas_separate = separator == "," and any(len(record) > 1 for record in body)
    return Spelling(options.decimal, options.date_order, shown, usually_point, commas_separate)
