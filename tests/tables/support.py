"""Short ways to read a table in a test."""

import io
import json

import numpy as np
import openpyxl

from leastwise.tables.formats.json_body import read_json_body
from leastwise.tables.limits import Limits
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import read_table


class ToPredict(ReadOptions):
    keeps_every_row = True


def read(content, format="csv", max_cells=10**7, max_bytes=10**8, keeps_every_row=False, **options):
    content = content.encode() if isinstance(content, str) else content
    kind = ToPredict if keeps_every_row else ReadOptions
    return read_table(content, format, kind(**options), Limits(max_cells, max_bytes))


def from_json(body, target=None, max_cells=10**7, **options):
    text = body if isinstance(body, str) else json.dumps(body)
    return read_json_body(text.encode(), max_cells).table(ReadOptions(**options), target)


def column_of(*cells, **options):
    """A table whose column `x` holds these cells as text."""
    return read("x\tn\n" + "".join(f"{cell}\t1\n" for cell in cells), **options)


def values(table, column):
    """A column's cells, with None for a gap. A name stands for the column as inferred."""
    column = table.infer(column) if isinstance(column, str) else column
    if column.type == "category":
        levels = table.levels(column)
        codes = table.codes(column, {level: code for code, level in enumerate(levels)})
        return [levels[code] if code >= 0 else None for code in codes]
    return [None if np.isnan(value) else value for value in table.numbers([column])[:, 0].tolist()]


def decoded(table):
    return {name: values(table, name) for name in table.names if not table.unusable(name)}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()
