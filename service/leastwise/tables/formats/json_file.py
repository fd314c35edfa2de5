"""Files of JSON, and of JSON Lines."""

import io
from itertools import islice

from leastwise.errors import Invalid, Unreadable
from leastwise.tables.array_tables import ListTable
from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.formats.json_tables import (
    check_json_size,
    named_columns,
    parse_json,
    parse_records,
)
from leastwise.tables.limits import Limits
from leastwise.tables.options import ReadOptions


class _FileTable(ListTable):
    lines: list[int] | None = None

    def locate(self, row: int) -> str:
        return f"line {self.lines[row]} (row {row})" if self.lines else super().locate(row)


def read_json_file(content: bytes, format: str, options: ReadOptions, limits: Limits) -> ListTable:
    """Either kind, whatever `format` says, since each is often saved under the other's name."""
    check_json_size(content, limits.max_cells)
    lines = None
    try:
        data = parse_json(content)
    except Unreadable:
        first_line = io.BytesIO(content.lstrip()).readline().rstrip()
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
    table = _FileTable(named_columns(data, limits.max_cells))
    table.lines, table.spelling = lines, Spelling.of(options)
    return table


def _parse_lines(content: bytes, limits: Limits) -> tuple[list[object], list[int]]:
    lines = content.splitlines()
    numbers = [number for number, line in enumerate(lines, 1) if line and not line.isspace()]
    limits.check_cells(len(numbers))
    lines = [lines[number - 1] for number in numbers]
    return parse_records(content, lines) or list(map(_record, lines, numbers)), numbers


def _record(line: bytes, number: int) -> object:
    if not isinstance(record := parse_json(line, number), dict):
        raise Invalid(f'In the file, line {number} is not a record such as {{"area": 80}}.')
    return record
