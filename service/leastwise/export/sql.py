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
        """GREATEST would hide a NULL, and a subquery would make DuckDB reorder the rows."""
        limits = [(sign, number(at)) for sign, at in (("<", low), (">", high)) if math.isfinite(at)]
        branches = " ".join(f"WHEN {value} {sign} {at} THEN {at}" for sign, at in limits)
        return f"CASE {branches} ELSE {value} END"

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
            case Lookup(sides, values):
                # A level's code is a long expression, and the first side's is written only once.
                order = sorted(range(len(sides)), key=lambda place: not sides[place].discrete)
                return self._lookup([sides[place] for place in order], values.transpose(order))
            case LaplaceSum():
                raise Invalid(
                    "SQL can't hold a remainder, which compares each row with thousands of others. "
                    "Use format=onnx, or fit algorithm=gam without `remainder`."
                )
            case KernelSum():
                raise Invalid("SQL can't hold a non-linear kernel. Use format=onnx.")
        return number(expression)

    def _lookup(self, sides: list[Side], values: Floats) -> str:
        if not sides or not values.any():
            return number(values.flat[0])
        (side, *others), knots = sides, sides[0].knots.tolist()

        def along_others(own: Floats) -> str:
            return self._lookup(others, own)

        x, elsewhere = self.render(side.x), along_others(values[0])
        if side.discrete:
            cases = zip(knots, values[1:], strict=True)
            branches = " ".join(f"WHEN {knot:.0f} THEN {along_others(own)}" for knot, own in cases)
            # Only a date's parts have gaps. A level that is NULL is unseen, and must stay NULL.
            rest = f"ELSE {elsewhere}" if side.cell else f"WHEN 0 THEN {elsewhere}"
            return f"CASE {x} {branches} {rest} END"
        pieces = [(-math.inf, along_others(values[1]))]
        for knot, width, own, later in zip(
            knots, np.diff(knots), values[1:], values[2:], strict=False
        ):
            slope = along_others((later - own) / width)
            pieces.append((knot, f"{along_others(own)} + ({x} - {number(knot)}) * {slope}"))
        curve = _piecewise(x, [*pieces, (knots[-1], along_others(values[-1]))])
        if side.cell is None:
            return curve
        return f"CASE WHEN {self.render(side.cell)} IS NULL THEN {elsewhere} ELSE {curve} END"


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
        return f"(SELECT {super().clipped('v', low, high)} FROM {named})"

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
