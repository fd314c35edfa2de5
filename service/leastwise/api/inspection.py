"""The reply of `/inspect`: how each column of a table would be read."""

from leastwise.api.replies import InspectedColumn
from leastwise.errors import Invalid
from leastwise.model.drift import measure_drift
from leastwise.model.model import Model, to_json
from leastwise.tables.table import Table

_EXAMPLES = 3


def inspection_of(table: Table, model: Model | None) -> bytes:
    """With a model, each of its features also gets its drift."""
    columns = [_inspect_column(table, name) for name in table.names]
    drifts = measure_drift(model, table) if model else {}
    for column in columns:
        column.drift = drifts.get(column.name)
    fields = {"n_rows": table.n_rows, "columns": columns, "sheets": table.sheets}
    return to_json(fields | {"warnings": table.notices})


def _inspect_column(table: Table, name: str) -> InspectedColumn:
    kind = unusable = error = None
    try:
        unusable = table.unusable(name)
        kind = table.infer(name).type
    except Invalid as fault:
        error = str(fault)
    cells = (cell[:60] for cell in table.first_cells(name))
    return InspectedColumn(
        name=name,
        type=kind,
        unusable=unusable.reason if unusable else None,
        error=error,
        examples=list(dict.fromkeys(filter(None, cells)))[:_EXAMPLES],
        drift=None,
    )
