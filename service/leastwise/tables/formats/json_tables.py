"""JSON values as tables: a matrix, a list of records, or an object of columns."""

import json
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import orjson

from leastwise.errors import Invalid, Unreadable, counted, quote
from leastwise.tables.array_tables import (
    NUMBER_TYPES,
    Cells,
    ListTable,
    MatrixTable,
    check_extras,
    has_long_ids,
    matrix_names,
)
from leastwise.tables.limits import check_cells, check_width, count_byte
from leastwise.tables.names import folded
from leastwise.tables.series_table import SeriesTable
from leastwise.tables.table import NoRows

_CELL_TYPES = NUMBER_TYPES | {str}
_NESTED = (dict, list)
# Each digit becomes 0, and whatever may stand before a whole number becomes a space.
_DIGITS = bytes.maketrans(b"123456789[,:-\n\t", b"000000000      ")
_PAST_64_BITS = b" " + b"0" * 20


def parse_json(content: bytes, first_line: int = 1) -> Any:
    try:
        parsed = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        word = error.doc[error.pos : error.pos + 9].lstrip("-")
        is_not_finite = word.startswith(("NaN", "Inf")) or "infinity" in error.msg
        advice = "Numbers must be finite: write null for a gap." if is_not_finite else "Correct it."
        raise Unreadable(
            f"The JSON is not valid at line {first_line + error.lineno - 1}, "
            f"column {error.colno}: {error.msg}. {advice}"
        ) from None
    if not _kept_every_key(content, parsed) or _has_long_integers(content):
        with suppress(RecursionError):  # nothing so deep is a table or an option
            return json.loads(content, object_pairs_hook=_object_with_one_value_a_key)
    return parsed


def parse_records(content: bytes, lines: list[bytes]) -> list[Any] | None:
    """The lines of `content`, a record each. None if `parse_json` must look at them one by one."""
    with suppress(orjson.JSONDecodeError):
        records = list(map(orjson.loads, lines))
        if _are_records(records) and _kept_every_key(content, records):
            return None if _PAST_64_BITS in content.translate(_DIGITS) else records
    return None


def _has_long_integers(content: bytes) -> bool:
    """orjson rounds those past 64 bits. Samples of a large body find a column of them."""
    if (step := len(content) >> 8) > 1024:
        content = b".".join(content[at : at + 1024] for at in range(0, len(content), step))
    return _PAST_64_BITS in content.translate(_DIGITS)


def _kept_every_key(content: bytes, parsed: Any) -> bool:
    """orjson keeps only the last of a repeated key. Then the result lacks some of the colons."""
    colons = count_byte(content, ":")
    try:
        return colons == _keys_in_sight(parsed) or colons == count_byte(orjson.dumps(parsed), ":")
    except (orjson.JSONEncodeError, RecursionError):
        return False


def _keys_in_sight(value: Any) -> int:
    """The keys of objects, and of records in a list, without a look at the records' cells."""
    if type(value) is dict:
        return len(value) + sum([_keys_in_sight(v) for v in value.values() if type(v) in _NESTED])
    return sum(map(len, value)) if type(value) is list and _are_records(value) else 0


def _are_records(items: list[Any]) -> bool:
    return bool(items) and type(items[0]) is dict and set(map(type, items)) == {dict}


def _object_with_one_value_a_key(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) != value:
            raise Invalid(
                f"A JSON object has the key {quote(key)} twice, with different values. "
                "Remove one, or rename it."
            )
    return members


def check_json_size(content: bytes, max_cells: int) -> None:
    """Refuse before parsing where the commas alone show that there are far too many cells."""
    if len(content) > 4 * max_cells and (commas := count_byte(content, ",")) > 2 * max_cells + 100:
        check_cells(commas, max_cells)


def matrix_table(
    X: Any, names: list[str] | None, extras: dict[str, Cells], max_cells: int
) -> SeriesTable:
    """`X` is a list of rows, one flat list, or either of them already in an array."""
    cells: Any
    if isinstance(X, np.ndarray):
        flat, n_rows, cells = X.ndim == 1, len(X), X.ravel()
    elif not isinstance(X, list):
        raise Invalid("`X` must be a list of rows, such as [[1, 2], [3, 4]].")
    elif not X:
        raise NoRows
    else:
        flat, n_rows = not isinstance(X[0], list), len(X)
        cells = X if flat else _cells_of(X)
    if not (width := len(cells) // n_rows):
        raise Invalid("The rows of `X` are empty. Send at least one value a row.")
    check_cells(len(cells) + n_rows * len(extras), max_cells)
    table: SeriesTable
    types = set(map(type, cells)) if isinstance(cells, list) else set()
    if types and types <= NUMBER_TYPES:
        floats = np.asarray(cells, np.float64)
        cells = cells if int in types and has_long_ids(cells, floats) else floats
    if isinstance(cells, np.ndarray):
        table = MatrixTable(cells.reshape(n_rows, width), names, extras)
    else:
        if not types <= _CELL_TYPES:
            raise _odd_cell(cells, width)
        own = matrix_names(names, width)
        check_extras(own, extras, n_rows)
        table = ListTable({name: cells[index::width] for index, name in enumerate(own)} | extras)
        table.positional, table.extras = names is None, list(extras)
    table.flat = flat
    return table


def _cells_of(rows: list[Any]) -> Any:
    width = len(rows[0])
    if len(rows) == 1:
        return rows[0]
    for index, row in enumerate(rows):
        if type(row) is not list or len(row) != width:
            fault = f"has {counted(len(row), 'value')}" if type(row) is list else "is not a list"
            raise Invalid(
                f"In `X`, row {index} {fault}, but row 0 has {counted(width, 'value')}. "
                "Make every row as long as the first, with null for a gap."
            )
    return list(chain.from_iterable(rows))


def _odd_cell(cells: list[Any], width: int) -> Invalid:
    index, cell = next((i, c) for i, c in enumerate(cells) if type(c) not in _CELL_TYPES)
    kind = str(cell).lower() if isinstance(cell, bool) else "nested"
    return Invalid(
        f"In `X`, row {index // width}, column {index % width} is {kind}. "
        "A cell of `X` is a number, text or null. Named columns go in `data`."
    )


def named_columns(data: Any, max_cells: int) -> dict[str, Cells]:
    """The columns of a list of records, or of an object of columns."""
    if not isinstance(data, list | dict):
        raise Invalid("The table must be a list of records, or an object of columns.")
    columns = _from_records(data, max_cells) if isinstance(data, list) else _from_object(data)
    if data and not columns:
        raise Invalid('The records have no fields. Send each with its values, as in {"area": 80}.')
    n_rows = max(map(len, columns.values()), default=0)
    check_width(len(columns))
    check_cells(n_rows * len(columns), max_cells)
    return columns


def _from_records(records: list[Any], max_cells: int) -> dict[str, Cells]:
    if len(records) == 1 and type(records[0]) is dict:
        return {name: [cell] for name, cell in records[0].items()}
    if records and not _are_records(records):
        index = next(index for index, record in enumerate(records) if type(record) is not dict)
        raise Invalid(
            f'Row {index} is not a record such as {{"area": 80}}. Rows that are lists go in `X`.'
        )
    if len(widths := set(map(len, records))) == 1 and (width := widths.pop()) > 1:
        with suppress(KeyError):  # usually every record has the keys of the first
            cells = list(chain.from_iterable(map(itemgetter(*records[0]), records)))
            return {name: cells[index::width] for index, name in enumerate(records[0])}
    names = dict.fromkeys(chain.from_iterable(records))
    check_width(len(names))
    check_cells(len(records) * len(names), max_cells)
    columns: dict[str, Cells] = {}
    spellings: dict[str, str] = {}
    for name in names:
        first = spellings.setdefault(folded(name), name)
        if first == name or any(first in record and name in record for record in records):
            columns[name] = [record.get(name) for record in records]
        else:  # some records say "Area" where the others say "area"
            pairs = zip(records, columns[first], strict=True)
            columns[first] = [record.get(name, cell) for record, cell in pairs]
    return columns


def _from_object(data: dict[str, Any]) -> dict[str, Cells]:
    first = next(iter(data.values()), None)
    if isinstance(first, dict) and all(
        isinstance(cells, dict) and cells.keys() == first.keys() for cells in data.values()
    ):  # as pandas writes by default: each column keyed by the row index
        return {name: [cells[row] for row in first] for name, cells in data.items()}
    for name, cells in data.items():
        if not isinstance(cells, list | np.ndarray):
            raise Invalid(
                f"Column {quote(name)} is not a list. Send each column as a list, "
                'or a list of records such as [{"area": 80}].'
            )
    return data
