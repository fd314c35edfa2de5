"""A model as one SQL expression. SQLite and DuckDB read the same text; PostgreSQL has its own."""

import math
from typing import Literal

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import Invalid, quote_all
from leastwise.export.sql_cells import LevelReader, is_accepted, numeric_value
from leastwise.export.sql_text import as_double, chain, number
from leastwise.features.blueprint import Blueprint
from leastwise.features.expressions import (
    Expression,
    Input,
    KernelSum,
    LaplaceSum,
    Lookup,
    Operation,
    Select,
    Side,
)
from leastwise.model.predictor import Predictor

Dialect = Literal["sqlite", "duckdb", "postgresql"]

_PIECES_A_CASE = 32
_FUNCTIONS = {"log": "LN", "fill": "COALESCE"}  # the others have their own names
_LARGEST_INPUT = 1e308


def to_sql(predictor: Predictor, dialect: Dialect | None = None) -> str:
    blueprint, layout = predictor.blueprint, predictor.blueprint.layout
    writer = (_PostgresWriter if dialect == "postgresql" else _Writer)(blueprint)
    prediction = writer.finished(writer.render(predictor.expression()))
    checks = [
        is_accepted(column, writer.largest(place), column.name in layout.logged, is_imputed)
        for place, (column, is_imputed) in enumerate(
            zip(layout.numbers, blueprint.imputed, strict=True)
        )
    ]
    return (
        f"CASE WHEN {chain('AND', checks)}\nTHEN {prediction}\nEND\n"
        if checks
        else prediction + "\n"
    )


class _Writer:
    collation = "binary"

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint, layout = blueprint, blueprint.layout
        self._numbers = {column.name: numeric_value(column) for column in layout.numbers}
        self._levels = {c.column.name: LevelReader(c, self.collation) for c in layout.categories}

    def largest(self, place: int) -> float:
        """The size of a cell in this numeric column beyond which its row is NULL."""
        return _LARGEST_INPUT

    def finished(self, prediction: str) -> str:
        _refuse_twins(self.blueprint.layout.order)
        return (
            f"MOD({prediction}, 9e999)"  # modulo infinity, a number is itself and infinity is none
        )

    def call(self, name: str, operands: list[str]) -> str:
        return f"{_FUNCTIONS.get(name, name.upper())}({', '.join(operands)})"

    def clipped(self, value: str, low: float, high: float) -> str:
        """GREATEST would hide a NULL, and a subquery would make DuckDB reorder the rows.

        This writes the value only twice, and is exact to the rounding of the value and the limits.
        """
        rising = falling = value
        if math.isfinite(low):
            rising = f"({number(low)} + ABS({value} - {number(low)}))"
        if math.isfinite(high):
            falling = f"({number(high)} - ABS({value} - {number(high)}))"
        return f"(({rising} + {falling}) / 2)"

    def render(self, expression: Expression) -> str:
        match expression:
            case Input(name):
                return self._numbers[name]
            case Operation("add", operands):
                return f"({chain('+', list(map(self.render, operands)))})"
            case Operation("multiply", operands):
                return f"({' * '.join(map(self.render, operands))})"
            case Operation("clip", (value, float(low), float(high))):
                return self.clipped(self.render(value), low, high)
            case Operation(name, operands):
                return self.call(name, list(map(self.render, operands)))
            case Select(category, options):  # an unseen level makes it NULL, and so the whole sum
                entries = [self.render(options.get(code, 0.0)) for code in range(category.size)]
                return self._levels[category.column.name].choose(entries)
            case Lookup((side,), values):
                return self._curve(side, values)
            case Lookup(sides, values):
                return self._surface(sides[0], sides[1], values)
            case LaplaceSum():
                raise Invalid(
                    "SQL can't hold a remainder, which compares each row with thousands of others. "
                    "Use format=onnx, or fit algorithm=gam without `remainder`."
                )
            case KernelSum():
                raise Invalid("SQL can't hold a non-linear kernel. Use format=onnx.")
        return number(expression)

    def _curve(self, side: Side, values: Floats) -> str:
        options, x = list(map(number, values)), self.render(side.x)
        slopes = np.zeros(0) if side.discrete else np.diff(values[1:]) / np.diff(side.knots)
        for slot, (knot, slope) in enumerate(zip(side.knots, slopes, strict=False), 1):
            options[slot] += f" + ({x} - {number(knot)}) * {number(slope)}" * bool(slope)
        return self._by_slot(side, options, before=number(values[1]))

    def _surface(self, first: Side, second: Side, values: Floats) -> str:
        """The corner's value, plus a share of the rise to the next knot along each side."""

        def along_first(table: Floats) -> str:
            corner = self._entry(first, second, table)
            if first.discrete:
                return corner
            rise = self._entry(first, second, np.diff(table, axis=0, append=table[-1:]))
            return f"({corner} + {self._share(first)} * {rise})"

        if second.discrete:
            return along_first(values)
        rises = np.diff(values, axis=1, append=values[:, -1:])
        return f"({along_first(values)} + {self._share(second)} * {along_first(rises)})"

    def _entry(self, first: Side, second: Side, table: Floats) -> str:
        """Each row of the table is one text, in columns of equal width.

        With a constant for each entry, SQLite and DuckDB take half a minute to plan a large model.
        """
        cells = [[f"{value:.13g}" for value in row] for row in table.tolist()]
        width = 1 + max(len(cell) for row in cells for cell in row)
        texts = ["'" + "".join(cell.rjust(width) for cell in row) + "'" for row in cells]
        starts = [str(1 + width * slot) for slot in range(table.shape[1])]
        row, start = self._by_slot(first, texts), self._by_slot(second, starts)
        return as_double(f"SUBSTR({row}, {start}, {width})")

    def _share(self, side: Side) -> str:
        x, spans = self.render(side.x), zip(side.knots, np.diff(side.knots), strict=False)
        shares = [f"({x} - {number(knot)}) / {number(width)}" for knot, width in spans]
        return self._by_slot(side, ["0", *shares, "0"], before="0")

    def _by_slot(self, side: Side, options: list[str], before: str | None = None) -> str:
        """The option of the last knot that x has reached. Short of the first, it is `before`."""
        x, knots, (elsewhere, *at_knots) = self.render(side.x), side.knots.tolist(), options
        pieces = list(zip(knots, at_knots, strict=True))
        if side.discrete:
            branches = " ".join(f"WHEN {knot:.0f} THEN {option}" for knot, option in pieces)
            # Only a date's parts have gaps. A level that is NULL is unseen, and must stay NULL.
            rest = f"ELSE {elsewhere}" if side.cell else f"WHEN 0 THEN {elsewhere}"
            return f"CASE {x} {branches} {rest} END"
        chosen = _piecewise(x, pieces if before is None else [(-math.inf, before), *pieces])
        if side.cell is None:
            return chosen
        return f"CASE WHEN {self.render(side.cell)} IS NULL THEN {elsewhere} ELSE {chosen} END"


class _PostgresWriter(_Writer):
    """An overflow would end the whole query there, so it is ruled out before it can happen."""

    collation = "C"

    def largest(self, place: int) -> float:
        blueprint, layout = self.blueprint, self.blueprint.layout
        if not blueprint.factors[place] or layout.numbers[place].name in layout.logged:
            return _LARGEST_INPUT
        reach = 1e150 ** (1 / (layout.degree + 1)) / float(blueprint.factors[place])
        return min(abs(float(blueprint.centres[place])) + reach, _LARGEST_INPUT)

    def finished(self, prediction: str) -> str:
        return as_double(prediction)

    def clipped(self, value: str, low: float, high: float) -> str:
        """OFFSET keeps the planner from writing the value out again for each use."""
        named = f"(SELECT {value} AS v OFFSET 0) AS unclipped"
        limits = [(sign, number(at)) for sign, at in (("<", low), (">", high)) if math.isfinite(at)]
        branches = " ".join(f"WHEN v {sign} {at} THEN {at}" for sign, at in limits)
        return f"(SELECT CASE {branches} ELSE v END FROM {named})"

    def call(self, name: str, operands: list[str]) -> str:
        if name == "mod":  # of whole numbers, and it takes no floats
            operands = [f"CAST({operand} AS NUMERIC)" for operand in operands]
        if name == "exp":
            exponent, highest = self.clipped(as_double(operands[0]), -700, 709), as_double("709")
            return f"NULLIF(EXP({exponent}), EXP({highest}))"
        return super().call(name, operands)


def _piecewise(x: str, pieces: list[tuple[float, str]]) -> str:
    """A tree over (start, value), so that a row meets few of them."""
    if len(pieces) == 1:
        return pieces[0][1]
    size = -(-len(pieces) // _PIECES_A_CASE)
    *runs, last = (pieces[start : start + size] for start in range(0, len(pieces), size))
    branches = " ".join(
        f"WHEN {x} < {number(later[0][0])} THEN {_piecewise(x, run)}"
        for run, later in zip(runs, [*runs[1:], last], strict=True)
    )
    return f"CASE {branches} ELSE {_piecewise(x, last)} END"


def _refuse_twins(names: list[str]) -> None:
    """SQLite and DuckDB ignore the case of ASCII letters in a name, quoted or not."""
    seen: dict[bytes, str] = {}
    for name in names:
        if (twin := seen.setdefault(name.encode().lower(), name)) != name:
            raise Invalid(
                f"SQL can't tell the columns {quote_all([twin, name])} apart. Rename one and fit "
                "again, or use format=onnx."
            )
