"""Where the table is among the lines of a text file or a sheet.

One rule finds both ends. Some columns hold values (numbers or dates). A row with a value there
is data, and a row with words there is not: above the data it names or labels the columns, and
below it is a note. What this leaves in doubt is refused, with the line and the option `lines`.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from statistics import median_high

from leastwise.errors import Invalid, Notice, counted, quote, quote_all
from leastwise.tables.cells.dates import looks_like_date
from leastwise.tables.cells.numerals import is_gap, looks_like_number
from leastwise.tables.cells.units import is_unit
from leastwise.tables.limits import HEAD_ROWS, check_width
from leastwise.tables.names import header_names
from leastwise.tables.options import ReadOptions
from leastwise.tables.table import NoRows

Row = Sequence[str]

COMMENT = ("#", "%", "!", "//")
MOST_NOTES = 500  # lines that are searched at either end, apart from comments
_SET_LINES = "Set `lines` to the table's first and last line, as in 5:40"

_TYPING_ROWS = 10
_PLAIN_ROWS = 5
_MOST_LABELS = 8
_SENTENCE = re.compile(r"\s*+(?:[#*©(\[=`-]|.*:(?:\s|$)|\S++\s++\S++\s++\S)")
_RULE = re.compile(r"[-=+:| ]{5,}")  # drawn under a header
_READING = re.compile(
    r"(?i)\s*(?:[<>≤≥].*|[-+~$€£]?(?:\d[\d.,]* ?\w*|inf(?:inity)?)|true|false)\s*"
)
_QUESTION = re.compile(r'(?s)\w.* .*\?\s*|\{".*\}')  # or its id, in a survey's export
_COMMENTED = tuple(f"{sign} " for sign in COMMENT)
_TAGGED = re.compile(r"\s*(?:[#*©]|[^\W\d][\w ]*:\s)")  # "Source: the census, 2021"


@dataclass(frozen=True)
class Header:
    names: list[str]
    n_named: int  # the columns past these stand behind a trailing separator
    first_data: int  # the index of the first row below it and its labels
    value_columns: list[int]
    skipped: list[int]  # the lines above the data that hold something else


def is_value(cell: str) -> bool:
    return not cell.isidentifier() and (looks_like_number(cell) or looks_like_date(cell))


def is_reading(cell: str) -> bool:
    """Whether a cell that is no plain number is data all the same: `<LOD`, `5 kg`, `inf`."""
    return len(cell) < 100 and _READING.fullmatch(cell) is not None


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def find_header(head: Sequence[Row], lines: Sequence[int], options: ReadOptions) -> Header:
    """The header among the first rows, which start on `lines`."""
    check_width(max(map(len, head), default=0))
    if not (places := [index for index, row in enumerate(head) if any(map(str.strip, row))]):
        raise NoRows
    if len(places) == len(head) and _is_plain(head):
        places = places[:_PLAIN_ROWS]  # these are enough to judge by
    top = _Top(head, lines, places, options)
    names: Row
    if given := options.columns:
        index = top.first_row()
        if not _extent(head[index]) <= len(given) <= len(head[index]):
            raise Invalid(
                f"`columns` has {counted(len(given), 'name')}, but line {lines[index]} has "
                f"{counted(len(head[index]), 'cell')}. Give one name for each, or set `lines`."
            )
        is_header = [cell.strip() for cell in head[index][: len(given)]] == given
        names, first_data = given, top.below_labels(index if is_header else index - 1)
    else:
        index, is_header = places[0] if options.line_span[0] else top.header(), True
        names, first_data = _uncommented(head[index]), top.below_labels(index)
        top.refuse_tiers(index, names, first_data)
    skipped = [lines[i] for i in places if i < first_data and not (is_header and i == index)]
    return Header(header_names(names), _extent(names), first_data, top.value_columns, skipped)


def _is_plain(head: Sequence[Row]) -> bool:
    """Whether rows of one length start with a full header and full rows of data."""
    first = head[:_PLAIN_ROWS]
    is_full = len(set(map(len, head))) == 1 and all(map(all, first))
    has_values = all(any(map(is_value, row)) for row in first[1:])
    return is_full and has_values and not first[0][0].startswith(COMMENT)


def _count_comments(rows: Sequence[Row]) -> int:
    """How many rows at the top are comments. `#12,3` is data if a row like `A7,4` comes next."""
    count = next((n for n, row in enumerate(rows) if not row[0].startswith(COMMENT)), 0)

    def is_named_data(row: Row) -> bool:
        return not is_value(row[0]) and row[0][1:2] != " " and any(map(is_value, row[1:]))

    while count and len(rows[count - 1]) == len(rows[count]):
        if not (is_named_data(rows[count - 1]) and is_named_data(rows[count])):
            break
        count -= 1
    return count


class _Top:
    """A table's first rows, judged by the data that they lead up to.

    Rows are known by their index in `head`:
    - `comments` are those at the very top, and `places` are the others that are not empty;
    - `start` is the highest row that may be the header;
    - `data` is the first typical row of data. Such a row has `width` cells, `fullness` filled.
    """

    def __init__(
        self, head: Sequence[Row], lines: Sequence[int], places: list[int], options: ReadOptions
    ) -> None:
        self.head, self.lines, self.options = head, lines, options
        n_comments = _count_comments([head[i] for i in places])
        self.comments, self.places = places[:n_comments], places[n_comments:]
        with_values = [i for i in self.places if any(map(is_value, head[i]))]
        # Settings such as "Slit,2" may stand above an empty row and a header.
        half = with_values[len(with_values) // 2] if with_values else 0
        self.start = max((i for i in self.places[1:] if i < half and self._opens(i)), default=0)
        with_values = [i for i in with_values if i >= self.start]
        typical = [head[i] for i in with_values or self.places]
        self.width = median_high(map(len, typical))
        self.fullness = median_high(map(filled, typical))
        extent = median_high(map(_extent, typical))
        even = [i for i in with_values if len(head[i]) == self.width]
        whole = (i for i in even if _extent(head[i]) >= extent)
        self.data = next(whole, with_values[0] if with_values else len(head))
        body = [head[i] for i in even if i >= self.data]
        self.value_columns = [
            column
            for column, cells in enumerate(zip(*body[:_TYPING_ROWS], strict=True))
            if (values := sum(map(is_value, cells)))
            and (values == len(cells) or 2 * values >= sum(not is_gap(cell) for cell in cells))
        ]

    def _opens(self, index: int) -> bool:
        """Whether a row is all words, with an empty row above it and values below."""
        above, row, below = self.head[index - 1 : index + 2]
        is_settled = self.options.line_span[0] or self.options.columns
        if is_settled or any(map(str.strip, above)) or filled(row) < 2:
            return False
        is_wordy = len(_words(row, range(len(row)), self.options)) == filled(row)
        heads_a_value = any(c.strip() and is_value(v) for c, v in zip(row, below, strict=False))
        return is_wordy and heads_a_value and not self._recurs(index)

    def _recurs(self, index: int) -> bool:
        """Whether rows of data repeat a word of this row in its column, as they do a level."""
        row = self.head[index]
        words = set(_words(row, range(len(row)), self.options))
        later = (other for other in self.head[index + 1 :][:HEAD_ROWS] if any(map(is_value, other)))
        return any(
            a == b and a in words for other in later for a, b in zip(row, other, strict=False)
        )

    def first_row(self) -> int:
        """Where there is no header. A row with gaps is data; a lone cell of words is a title."""
        rows = ((index, self.head[index]) for index in self.places)
        data = (i for i, row in rows if len(row) > 1 or self.width == 1 or is_value(row[0]))
        return next(data, self.places[0])

    def header(self) -> int:
        head = self.head
        above = (i for i in self.places if self.start <= i <= self.data)
        fitting = [i for i in above if _extent(head[i]) <= self.width]
        full = [i for i in fitting if 2 * _as_header(head[i]) > self.fullness]
        index = (full or fitting or self.places)[0]
        # Notes such as "Source,Census" may stand above the header. So a later row wins if it
        # names more columns, or as many and has an empty row above it.
        for later in full[1:]:
            is_apart = not filled(head[later - 1]) and not any(map(is_value, head[later]))
            is_fuller = _as_header(head[later]) + is_apart > _as_header(head[index])
            if is_fuller and self._heads_values(head[later]):
                index = later
        # The best of these may be data already. Then the header is one that was passed over.
        if self._is_data(head[index]) or (self.comments and not self._words(head[index])):
            index = self._header_above(index)
        self._refuse_another_table(index)
        return index

    def below_labels(self, header: int) -> int:
        """The first row that is not the header, nor units or labels under it."""
        first = max([header, *self.comments]) + 1
        for index in [i for i in self.places if i > header][:_MOST_LABELS]:
            row = self.head[index]
            if not _RULE.fullmatch("".join(row)) and not self._is_labels(row, header):
                break
            first = index + 1
        return first

    def _is_labels(self, row: Row, header: int) -> bool:
        """Words alone may be bad data, as `lost` is. Then they stay, and are refused if used."""
        if any(map(is_value, row)) or not (words := self._words(row)):
            return False
        names = set(map(_letters, self.head[header])) - {""} if header >= 0 else ()
        return row[0].startswith(_COMMENTED) or any(
            is_unit(word) or _QUESTION.fullmatch(word) or _letters(word) in names for word in words
        )

    def refuse_tiers(self, header: int, names: Row, first_data: int) -> None:
        """Refuse names that are complete only together with the line above or below them."""
        if header == 0 and first_data == 1:
            return
        tiers = [row for row in self.head[max(header - 1, 0) : first_data] if filled(row) > 1]
        named = [name.strip() for name in names if name.strip()]
        lacks_a_name = any(
            cell.strip() and not name.strip()
            for row in tiers
            if len(row) == len(names) and not row[0].startswith(COMMENT)
            for cell, name in zip(row, names, strict=True)
        )
        if len(tiers) > 1 and (lacks_a_name or len(set(named)) < len(named)):
            raise Invalid(
                f"The header has several tiers, around line {self.lines[header]}. {_SET_LINES}, "
                "or start `lines` below the header and give the names in `columns`."
            )

    def _heads_values(self, row: Row) -> bool:
        """Whether a row names the columns of values: in words, by years, or as 0, 1, 2."""
        values = [cell.strip() for cell in row if is_value(cell)]
        if len(values) > 1 and all(map(str.isdecimal, values)) and max(map(len, values)) < 6:
            numbers = list(map(int, values))
            is_years = numbers == sorted(set(numbers)) and 1900 < numbers[0] < numbers[-1] < 2100
            if is_years or numbers == list(range(len(row))):
                return True
        return bool(self._words(row))

    def _words(self, row: Row) -> list[str]:
        return _words(row, self.value_columns, self.options)

    def _is_data(self, row: Row) -> bool:
        return any(map(is_value, row)) and not self._heads_values(row)

    def _header_above(self, data: int) -> int:
        """A header that is a comment, or is much emptier or wider than the rows below it."""
        row = self.head[data]
        above = [i for i in self.places if i < data and filled(self.head[i]) > 1][-1:]
        last_comments = self.comments[-3:]
        attached = [i for i in last_comments if self.head[i][0][1:2].isalpha()]  # `#name`
        # Those are tried from the top, since in `#YY WSPD` over `#yr m/s` the units come second.
        for index in (above if self._is_data(row) else []) + attached + last_comments[::-1]:
            names = [cell for cell in _uncommented(self.head[index]) if cell.strip()]
            fits = index in above or len(set(names)) in (_extent(row), self.width)
            # Above a row of words, a comment is a remark, unless it starts as `#name` does.
            is_remark = not any(map(is_value, row)) and index not in attached
            if fits and not is_remark and not self._is_data(names):
                return index
        if not self._is_data(row):
            return data
        raise Invalid(
            f"The file has no header: line {self.lines[data]} holds values "
            f"({quote_all(list(self.head[data]), 3)}). Add a line of column names, or give them in "
            f"`columns`. If these are the names, set `lines` to {self.lines[data]}:."
        )

    def _refuse_another_table(self, header: int) -> None:
        """Lines such as "Year,2026" may be notes. Rows that are mostly values, or many, are not."""
        rows = [self.head[i] for i in self.places if i < header and filled(self.head[i]) > 1]
        counts = [(sum(map(is_value, row)), filled(row)) for row in rows]
        names = set(self.head[header])
        shares_names = any(names.issuperset(filter(None, row)) for row in rows)
        n_records = sum(2 * values > cells for values, cells in counts)
        n_pairs = sum(2 * values == cells for values, cells in counts)
        fits_the_data = self.width > 2 and any(
            filled(row) == self.width and any(map(is_value, row)) and not self._words(row)
            for row in rows
        )
        if fits_the_data or n_records > 1 or n_pairs > 15 or (shares_names and n_records + n_pairs):
            raise Invalid(
                f"There seem to be two tables: line {self.lines[header]} is a header with rows of "
                f"values above it. {_SET_LINES}."
            )


def count_notes(upward: Iterable[Row], header: Header, options: ReadOptions) -> int:
    """How many of the last rows, which come from the bottom up, are empty or are notes.

    Below the last row of data, the notes start at the first row that shows two of three signs:
    it reads as a sentence, it stands under an empty row, it could not be a row of this table.
    """
    below: list[Row] = []
    for row in islice(upward, MOST_NOTES):
        if _is_record(row, header, options):
            break
        below.append(row)
    is_apart, n_kept = False, 0
    for place, row in enumerate(reversed(below), 1):
        if filled(row):
            is_sentence = _SENTENCE.match(next(filter(str.strip, row))) is not None
            # A row with no value is of no use to a fit, but it does get a prediction.
            is_useless = filled(row) == 1 or 0 in header.value_columns or _TAGGED.match(row[0])
            is_misfit = _is_ragged(row, header) or bool(is_useless and not options.keeps_every_row)
            if is_sentence + is_apart + is_misfit > 1:
                break
            n_kept = place
        is_apart = is_apart or not filled(row)
    return len(below) - n_kept


def _is_record(row: Row, header: Header, options: ReadOptions) -> bool:
    """Whether a row is data beyond doubt, which ends the search for notes."""
    if header.value_columns[:1] == [0] and row and is_value(row[0]):
        return True
    cells = [row[i] for i in header.value_columns if i < len(row) and row[i].strip()]
    n_words = len(_words(row, header.value_columns, options))
    if n_words or _is_ragged(row, header):
        # In a column of names, "Mission: Impossible" is one more.
        starts_with_name = 0 not in header.value_columns and not _is_ragged(row, header)
        return len(cells) > n_words and (starts_with_name or not _TAGGED.match(row[0]))
    return bool(cells) or filled(row) > 1 or (len(header.names) == 1 and len(row) == 1)


def _is_ragged(row: Row, header: Header) -> bool:
    return len(row) < header.n_named or _extent(row) > len(header.names)


def _words(row: Row, columns: Iterable[int], options: ReadOptions) -> list[str]:
    """A row's cells in these columns that are neither values nor gaps."""
    cells = (row[column] for column in columns if column < len(row))
    return [cell for cell in cells if not is_value(cell) and not is_gap(cell, options.more_gaps)]


def _letters(cell: str) -> str:
    """What `Start Date` has in common with `StartDate`."""
    return "".join(filter(str.isalnum, cell)).lower()


def _extent(row: Row) -> int:
    """The length of a row without its trailing empty cells."""
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return end


def _as_header(row: Row) -> int:
    """How many columns a row would name. A column of row names needs no name."""
    return filled(row) + (not row[0].strip() and filled(row) == _extent(row) - 1)


def _uncommented(row: Row) -> Row:
    """`# x,y` names x and y. `#` alone, and `# of rooms`, are names."""
    return [re.sub(r"^# +(?!of )(?=\S)", "", row[0]), *row[1:]]


def skipped_lines(lines: Sequence[int], first: str, where: str) -> list[Notice]:
    """`first` is the text of the first of these lines."""
    if not lines:
        return []
    runs = [[n for _, n in run] for _, run in groupby(enumerate(lines), lambda p: p[1] - p[0])]
    spans = [f"{run[0]}" + f" to {run[-1]}" * (len(run) > 1) for run in runs]
    listed = ", ".join(spans if len(spans) < 8 else [*spans[:6], "…", spans[-1]])
    message = (
        f"Skipped line{'s' * (len(lines) > 1)} {listed} {where} the data, from {quote(first)} on. "
        "If the table is on other lines, set `lines`."
    )
    return [Notice(code="skipped_lines", message=message)]


def empty_rows(count: int) -> list[Notice]:
    message = f"Skipped {counted(count, 'empty row')}: blank lines, or empty rows at the end."
    return [Notice(code="empty_rows", message=message)] if count else []
