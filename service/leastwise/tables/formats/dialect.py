"""How a text file is written: its separator, header and decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from leastwise.errors import Notice, Unreadable
from leastwise.tables.cells.numerals import looks_like_number, marks_shown, may_group_by_points
from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.formats.bounds import COMMENT, MOST_NOTES, Header, find_header, skipped_lines
from leastwise.tables.formats.encoding import decode
from leastwise.tables.limits import HEAD_ROWS
from leastwise.tables.options import DecimalMark, ReadOptions

_SEPARATORS = "\t;|,"  # where two fit equally, the comma is the likelier one to be inside cells
_WORD = re.compile(r'"[^"]*"|\S+')
_DECIMAL_COMMA_LINE = re.compile(r"(-?[\d.]+(,\d+)?)?")
_TWO_NUMBERS = re.compile(r"(?:^|\t) *[-+\d.]+ +[-+\d.]+(?:\s|$)", re.MULTILINE)
# The comments at the top but the last three, among which may be the header. `#12,` is a cell.
_COMMENT_LINE = rf"(?:(?:{'|'.join(COMMENT)})(?![^\s,;]*[,;\t]).*|\r?)\n"
_MANY_BLANK_LINES = re.compile(rb"(?:[ \t\r,;|]*+\n){100,}+")
_EARLY_COMMENTS = re.compile(
    rf"(?:{_COMMENT_LINE}(?=(?:{_COMMENT_LINE}){{3}})){{0,10000}}+".encode()
)


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of spaces and tabs
    header: Header
    skip_lines: int  # titles, the header and its labels
    numeric: tuple[bool, ...]  # for each cell of a row, whether the first rows hold plain numbers
    spelling: Spelling
    notices: list[Notice]


def records(
    text: str, separator: str, first_line: int = 1, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each record with the line that it starts on, read as leniently as a spreadsheet would."""
    if separator == " ":
        text = text.replace("\t", " ")
    elif '" ' in text:
        text = re.sub(rf'" +(?=[{re.escape(separator)}\r\n]|$)', '"', text)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for record in reader:
            yield line, record[:-1] if separator == " " and record[-1:] == [""] else record
            line = first_line + reader.line_num
    except csv.Error:
        raise Unreadable(
            f"On line {line}, a cell has a quote that is not closed, or is too long. Inside a "
            'quoted cell, write a quote twice (""). If the quotes are right, set `separator`.'
        ) from None


def sniff(content: bytes, options: ReadOptions) -> Dialect:
    """The dialect of UTF-8 text, from its first lines."""
    n_above = (options.line_span[0] or 1) - 1
    top = start = end_of_lines(content, n_above)
    if blank := _MANY_BLANK_LINES.match(content, top):  # they would fill all that is looked at
        top = start = blank.end()
        n_above += blank[0].count(b"\n")
    if not options.line_span[0] and (early := _EARLY_COMMENTS.match(content, top)):
        start = early.end()
    comments = decode(content[top:start]).split("\n")[:-1]
    first_line = n_above + len(comments) + 1
    text = decode(content[start : end_of_lines(content, HEAD_ROWS, start)], first_line=first_line)
    if not _starts_plainly(text):
        text = decode(
            content[start : end_of_lines(content, MOST_NOTES, start)], "utf-8", first_line
        )
    named = {"tab": "\t", "space": " "}.get(options.separator or "", options.separator)
    separator = named or _separator(text, options)
    numbered = [(line, [comment]) for line, comment in enumerate(comments, n_above + 1)]
    numbered += records(text, separator, first_line, strict=False)
    head, lines = [record for _, record in numbered], [line for line, _ in numbered]
    for row in head if separator == " " else ():
        if len(row) > 1 and row[0] in COMMENT:  # the sign is no cell of its own
            row[:2] = [f"# {row[1]}"]
    # With commas, one cell too many may come of a decimal comma. Row numbers rule that out.
    if _has_row_names(text, head) and (separator != "," or head[1][0].isdecimal()):
        head[0].insert(0, "")
    header = find_header(head, lines, options)
    body = [record for record in head[header.first_data :] if record][:HEAD_ROWS]
    spelling = _spelling(body, separator, options)
    # Rows may end in separators that the header lacks, or the other way round.
    width = max(header.n_named, *map(len, body[:1] or [header.names]))
    header, numeric = replace(header, names=header.names[:width]), [False] * width
    if spelling.is_point:
        whole_rows = (record for record in body if len(record) == width)
        for index, cells in enumerate(zip(*whole_rows, strict=True)):
            numeric[index] = _is_plain(cells)
    end = first_line + text.count("\n") + (not text.endswith("\n"))
    skip_lines = [*lines, end][header.first_data] - 1
    first = " ".join(head[lines.index(header.skipped[0])]).strip() if header.skipped else ""
    notices = skipped_lines(header.skipped, first, "above")
    return Dialect(separator, header, skip_lines, tuple(numeric), spelling, notices)


def _starts_plainly(text: str) -> bool:
    """Whether the first line has cells from end to end, as the last does, and so is no title."""
    first, last = text.partition("\n")[0].rstrip("\r"), text.rstrip().rpartition("\n")[2]
    return any(0 < first.count(s) <= last.count(s) and first[-1] != s for s in _SEPARATORS)


def _has_row_names(text: str, head: list[list[str]]) -> bool:
    """R's `write.table` starts each row with its quoted name, and gives that column no heading."""
    if not text.startswith('"') or '\n"' not in text:
        return False
    header, *rows = head[: HEAD_ROWS - 1]  # the last may be cut short
    widths, first_cells = set(map(len, rows)), {"".join(row[:1]) for row in rows}
    is_one_wider = widths == {len(header) + 1} and any(row[-1].strip() for row in rows)
    return is_one_wider and len(first_cells) == len(rows)


def end_of_lines(content: bytes, n_lines: int, end: int = 0) -> int:
    """Where the next `n_lines` end, counted from `end`."""
    for _ in range(n_lines):
        if not (end := content.find(b"\n", end) + 1):
            return len(content)
    return end


def _is_plain(cells: tuple[str, ...]) -> bool:
    """A cheap guess: if it is wrong, the file is only read a second time."""
    return not "".join(cells).encode().translate(None, b"0123456789.-+eE") and looks_like_number(
        max(cells)
    )


def _separator(text: str, options: ReadOptions) -> str:
    """The separator that splits the most lines into the same number of cells."""
    lines = [line for line in text.splitlines() if line.strip()]
    plain = [line for line in lines if not line.startswith(COMMENT)] or lines
    first, *rest = plain or [""]
    text = "\n".join(plain)
    present = [separator for separator in _SEPARATORS if separator in text]
    has_one_name = present == [","] and len(options.columns or "x") == 1 and "," not in first
    if has_one_name and all(_DECIMAL_COMMA_LINE.fullmatch(line.strip()) for line in rest):
        return ";"  # one column, with decimal commas
    spaces_too = "\t" in present and _TWO_NUMBERS.search(text) is not None  # between two tabs
    if len(present) == 1 and not spaces_too:
        counts = {line.count(present[0]) for line in plain}
        if 0 not in counts and (len(counts) == 1 or present != ["\t"]):
            return present[0]

    def agreeing(separator: str) -> int:
        widths = Counter(len(row) for _, row in records(text, separator, strict=False))
        return max((count for width, count in widths.items() if width > 1), default=0)

    scores = {separator: agreeing(separator) for separator in present}
    best = max(scores, key=scores.__getitem__, default=",")
    # Spaces win if they split more lines evenly, or as many where tabs leave two numbers in a cell.
    bar = scores.get(best, 0) - (best == "\t" and spaces_too)
    if bar < len(plain) and _n_spaced(lines, options) > bar:
        return " "
    return best if scores.get(best, 0) > 1 or best in first else ","


def _n_spaced(lines: list[str], options: ReadOptions) -> int:
    """How many lines spaces split into a header and rows with numbers. 0 if most are left over."""
    rows = [_WORD.findall(line.lstrip("".join(COMMENT))) for line in lines]
    has_number = [any(map(looks_like_number, row)) for row in rows]
    widths = Counter(len(row) for row, is_so in zip(rows, has_number, strict=True) if is_so)
    width, count = (widths.most_common(1) or [(0, 0)])[0]
    named = width - _has_row_names("\n".join(lines), rows)
    headers = [n for n, row in enumerate(rows) if len(row) == named and not has_number[n]]
    if (
        width > 1
        and headers
        and 2 * count >= len(rows) - 1 - min(headers[-1], has_number.index(True))
    ):
        return count + 1
    is_all = count >= sum(not line.startswith(COMMENT) for line in lines)
    return count if width > 1 and (is_all or len(options.columns or ()) == width) else 0


def _spelling(body: list[list[str]], separator: str, options: ReadOptions) -> Spelling:
    cells = list(map("\n".join, body))
    marks = marks_shown(cells)
    shown: DecimalMark | None = "." if marks == {"."} else None
    if marks == {","} and separator != ",":
        shown = ","
    doubted = "," in marks or (not marks and separator != "," and may_group_by_points(cells))
    usually_point = separator != ";" and not doubted
    commas_separate = separator == "," and any(len(record) > 1 for record in body)
    return replace(
        Spelling.of(options),
        shown_decimal=shown,
        usually_point=usually_point,
        commas_separate=commas_separate,
    )
