"""A model as one SQL expression, in the dialect that SQLite and DuckDB share."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import Invalid, quote, quote_all
from leastwise.export.levels import spellings
from leastwise.features.blueprint import Blueprint
from leastwise.features.category import Category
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

Item = TypeVar("Item")

# SQLite refuses an expression that is 1,000 deep, as a long chain is, or has 30 nested brackets.
_FAN_OUT = 64
_PIECES_A_CASE = 32
# Against a cast, SQLite reads text as a number if it can, and otherwise ranks it above them all.
_IS_FINITE = "BETWEEN CAST(-1e308 AS DOUBLE) AND CAST(1e308 AS DOUBLE)"
_FUNCTIONS = {"log": "LN", "fill": "COALESCE"}  # the others have their own names


def to_sql(predictor: Predictor) -> str:
    blueprint, layout = predictor.blueprint, predictor.blueprint.layout
    prediction = _render(predictor.expression())
    _refuse_twins(layout.order)
    total = (
        f"MOD({prediction}, 9e999)"  # modulo infinity, a number is itself and an overflow is none
    )
    if not layout.numbers:
        return total + "\n"
    checks = [_is_accepted(blueprint, place) for place in range(len(layout.numbers))]
    return f"CASE WHEN {_chain('AND', checks)}\nTHEN {total}\nEND\n"


def _render(expression: Expression) -> str:
    match expression:
        case Input(name):
            return _identifier(name)
        case Operation("add", operands):
            return f"({_chain('+', list(map(_render, operands)))})"
        case Operation("multiply", operands):
            return f"({' * '.join(map(_render, operands))})"
        case Operation("clip", (value, float(low), float(high))):
            return _clipped(_render(value), low, high)
        case Operation(name, operands):
            return f"{_FUNCTIONS.get(name, name.upper())}({', '.join(map(_render, operands))})"
        case Select(category, options):  # with no ELSE, so an unseen level makes the sum NULL
            entries = [_render(options.get(code, 0.0)) for code in range(category.size)]
            cases = [(text, entries[code]) for text, code in _spellings(category)]
            return _search(_label(category), cases)
        case Lookup(sides, values):
            # A level's code is a long expression, and the first side's is written only once.
            order = sorted(range(len(sides)), key=lambda place: not sides[place].discrete)
            return _lookup([sides[place] for place in order], values.transpose(order))
        case LaplaceSum():
            raise Invalid(
                "SQL can't hold a remainder, which compares each row with thousands of others. "
                "Use format=onnx, or fit algorithm=gam without `remainder`."
            )
        case KernelSum():
            raise Invalid(
                "SQL is for linear models, and this one has a non-linear kernel. Use format=onnx."
            )
    return _number(expression)


def _is_accepted(blueprint: Blueprint, place: int) -> str:
    """Whether the service would accept the cell of this numeric column."""
    name = blueprint.layout.numbers[place].name
    column = _identifier(name)
    sound = f"{column} {_IS_FINITE}"
    if name in blueprint.layout.logged:
        sound += f" AND {column} > CAST(0 AS DOUBLE)"
    return f"({column} IS NULL OR {sound})" if blueprint.imputed[place] else sound


def _search(label: str, cases: Sequence[tuple[str, str]]) -> str:
    """A tree over sorted cases, so that a row meets few of thousands of levels."""
    if len(cases) <= _FAN_OUT:
        branches = " ".join(f"WHEN {_text(text)} THEN {value}" for text, value in cases)
        return f"CASE {label} {branches} END"
    branches = "\n".join(
        f"WHEN {label} <= {_text(part[-1][0])} THEN {_search(label, part)}"
        for part in _parts(cases)
    )
    return f"CASE {branches} END"


def _clipped(value: str, low: float, high: float) -> str:
    """A subquery names the value. GREATEST would hide a NULL, and SQLite lacks it."""
    limits = [(sign, _number(at)) for sign, at in (("<", low), (">", high)) if math.isfinite(at)]
    branches = " ".join(f"WHEN v {sign} {at} THEN {at}" for sign, at in limits)
    return f"(SELECT CASE {branches} ELSE v END FROM (SELECT {value} AS v) AS unclipped)"


def _lookup(sides: list[Side], values: Floats) -> str:
    if not sides or not values.any():
        return _number(values.flat[0])
    (side, *others), knots = sides, sides[0].knots.tolist()
    x, elsewhere = _render(side.x), _lookup(others, values[0])
    if side.discrete:
        cases = zip(knots, values[1:], strict=True)
        branches = " ".join(f"WHEN {knot:.0f} THEN {_lookup(others, own)}" for knot, own in cases)
        # Only a date's parts have gaps. A level that is NULL is unseen, and must stay NULL.
        rest = f"ELSE {elsewhere}" if side.cell else f"WHEN 0 THEN {elsewhere}"
        return f"CASE {x} {branches} {rest} END"
    pieces = [(-math.inf, _lookup(others, values[1]))]
    for knot, width, own, later in zip(knots, np.diff(knots), values[1:], values[2:], strict=False):
        slope = _lookup(others, (later - own) / width)
        pieces.append((knot, f"{_lookup(others, own)} + ({x} - {_number(knot)}) * {slope}"))
    curve = _piecewise(x, [*pieces, (knots[-1], _lookup(others, values[-1]))])
    if side.cell is None:
        return curve
    return f"CASE WHEN {_render(side.cell)} IS NULL THEN {elsewhere} ELSE {curve} END"


def _piecewise(x: str, pieces: list[tuple[float, str]]) -> str:
    """A tree over (start, value), so that a row meets few of them."""
    if len(pieces) == 1:
        return pieces[0][1]
    size = -(-len(pieces) // _PIECES_A_CASE)
    *runs, last = (pieces[start : start + size] for start in range(0, len(pieces), size))
    branches = " ".join(
        f"WHEN {x} < {_number(later[0][0])} THEN {_piecewise(x, run)}"
        for run, later in zip(runs, [*runs[1:], last], strict=True)
    )
    return f"CASE {branches} ELSE {_piecewise(x, last)} END"


def _chain(operator: str, operands: Sequence[str]) -> str:
    if len(operands) > _FAN_OUT:
        operands = [f"({_chain(operator, part)})" for part in _parts(operands)]
    return f"\n  {operator} ".join(operands)


def _parts(items: Sequence[Item]) -> list[Sequence[Item]]:
    """At most _FAN_OUT runs of the items."""
    size = max(_FAN_OUT, -(-len(items) // _FAN_OUT))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _spellings(category: Category) -> list[tuple[str, int]]:
    codes = spellings(category)
    if set(category.levels) <= {"false", "true"}:  # SQLite stores these as 0 and 1
        codes |= {str(int(level == "true")): code for level, code in category.codes.items()}
    return sorted(codes.items())


def _label(category: Category) -> str:
    return f"COALESCE(TRIM(CAST({_identifier(category.column.name)} AS TEXT)), '')"


def _number(value: float) -> str:
    """With an exponent, or DuckDB would read a DECIMAL and compute with its few digits."""
    digits = repr(float(value))
    return digits if "e" in digits else digits + "e0"


def _identifier(name: str) -> str:
    return _quoted(name, '"')


def _text(value: str) -> str:
    return _quoted(value, "'")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise Invalid(f"SQL can't hold the NUL character in {quote(text)}. Use format=onnx.")
    return mark + text.replace(mark, 2 * mark) + mark


def _refuse_twins(names: list[str]) -> None:
    """SQL ignores the case of ASCII letters in a name, quoted or not."""
    seen: dict[bytes, str] = {}
    for name in names:
        if (twin := seen.setdefault(name.encode().lower(), name)) != name:
            raise Invalid(
                f"SQL can't tell the columns {quote_all([twin, name])} apart. Rename one and fit "
                "again, or use format=onnx."
            )
