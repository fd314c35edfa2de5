"""Files of JSON, and of JSON Lines."""

from collections.abc import Sequence
from itertools import islice

from leastwise.errors import Invalid, Unreadable
from leastwise.tables.array_tables import ListTable
from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.formats.fast_json import parse_file
from leastwise.tables.formats.json_tables import check_json_size, named_columns, parse_json
from leastwise.tables.limits import Limits
from leastwise.tables.options import ReadOptions


class _FileTable(ListTable):
    lines: Sequence[int] = ()

    def locate(self, row: int) -> str:
        return f"line {self.lines[row]} (row {row})" if self.lines else super().locate(row)


def read_json_file(content: bytes, format: str, options: ReadOptions, limits: Limits) -> ListTable:
    """Either kind, whatever `format` says, since each is often saved under the other's name."""
    check_json_size(content, limits.max_cells)
    data, lines = parse_file(content) or _parse_any(content, format, limits)
    table = _FileTable(named_columns(data, limits.max_cells))
    table.lines, table.spelling = lines, Spelling.of(options)
    return table


def _parse_any(content: bytes, format: str, limits: Limits) -> tuple[object, list[int]]:
    lines: list[int] = []
    try:
        data = parse_json(content)
    except Unreadable:
        first_line = content.lstrip().split(b"\n", 1)[0].rstrip()
        if not (first_line.startswith(b"{") and first_line.endswith(b"}")):
            raise
        data, lines = _parse_lines(content, limits)
    if isinstance(data, dict):
        nested = [value for value in data.values() if isinstance(value, list | dict)]
        is_wrapper = len(nested) == 1 and dict in map(type, islice(nested[0], 1))
        if is_wrapper and (format == "json" or len(data) == 1):
            data = nested[0]  # the records of {"data": [...], "count": 2}
        elif len(nested) < len(data):
            data = [data]  # JSON Lines of one line
    return data, lines


def _parse_lines(content: bytes, limits: Limits) -> tuple[list[object], list[int]]:
    records: list[object] = []
    lines = []
    for number, line in enumerate(content.splitlines(), 1):
        if line.strip():
            record = parse_json(line, number)
            if not isinstance(record, dict):
                raise Invalid(f'In the file, line {number} is not a record such as {{"area": 80}}.')
            records.append(record)
            lines.append(number)
            limits.check_cells(len(records))
    return records, lines
