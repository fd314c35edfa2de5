"""A JSON request: a table as `X` or `data`, with the options beside it."""

import codecs
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from leastwise.errors import Invalid
from leastwise.tables.array_tables import Cells, ListTable, check_extras
from leastwise.tables.cells.text_column import Spelling
from leastwise.tables.formats.fast_json import parse_numeric_body
from leastwise.tables.formats.json_tables import (
    check_json_size,
    matrix_table,
    named_columns,
    parse_json,
)
from leastwise.tables.limits import as_bytes
from leastwise.tables.options import ReadOptions
from leastwise.tables.table import NoRows, Table

_WEIGHTS = "(weights)"


@dataclass(slots=True)
class JsonBody:
    options: dict[str, Any]
    X: Any
    y: Any
    data: dict[str, Cells] | None
    weights: Cells | None
    max_cells: int

    def table(self, options: ReadOptions, target: str | None = None) -> Table | None:
        """The table, with `y` and a list of weights as further columns. None if none was sent."""
        extras: dict[str, Cells] = {}
        if self.y is not None:
            if self.X is None:
                raise Invalid("`y` goes with `X`. With `data`, name a column of it in `target`.")
            extras[target or "y"] = _flat(self.y)
        if self.weights is not None:
            extras[self.options["weights"]] = self.weights
        if self.X is not None:
            if self.data is not None:
                raise Invalid("Both `X` and `data` were sent. Send the table as one of them.")
            table = matrix_table(self.X, options.columns, extras, self.max_cells)
        elif self.data is None:
            return None
        elif options.columns is not None:
            raise Invalid("`columns` names the columns of `X`. `data` has names of its own.")
        elif not any(map(len, self.data.values())):
            raise NoRows
        elif extras:
            check_extras((), extras, len(next(iter(self.data.values()))))
            table = ListTable(self.data | extras)
            table.extras = list(extras)
        else:
            table = ListTable(self.data)
        if options.decimal or options.date_order or options.gaps:
            table.spelling = Spelling.of(options)
        return table


def read_json_body(content: bytes | Path, max_cells: int) -> JsonBody:
    content = as_bytes(content).removeprefix(codecs.BOM_UTF8)
    check_json_size(content, max_cells)
    body = parse_numeric_body(content) or parse_json(content)
    if not isinstance(body, dict):
        raise Invalid('The body must be a JSON object, such as {"data": [{"area": 80}], …}.')
    X, y, data = body.pop("X", None), body.pop("y", None), body.pop("data", None)
    columns = None if data is None else named_columns(data, max_cells)
    weights = body.get("weights")
    if not isinstance(weights, list | np.ndarray):
        return JsonBody(body, X, y, columns, None, max_cells)
    taken = f"{list(columns or ())} {body.get('columns')} {body.get('target')}"
    body["weights"] = _WEIGHTS
    while body["weights"] in taken:
        body["weights"] += "_" * len(body["weights"])
    return JsonBody(body, X, y, columns, weights, max_cells)


def _flat(y: Any) -> Cells:
    """`y` as one list. A column vector is taken as scikit-learn takes it."""
    if isinstance(y, np.ndarray):
        return y
    if isinstance(y, list):
        if list not in map(type, y):
            return y
        if all(type(row) is list and len(row) == 1 for row in y):
            return [row[0] for row in y]
    raise Invalid("`y` must be one list of numbers, with one for each row of `X`.")
