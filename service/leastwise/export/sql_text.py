"""Pieces of SQL that SQLite, DuckDB and PostgreSQL all read."""

from collections.abc import Sequence
from typing import TypeVar

from leastwise.errors import Invalid, quote

Item = TypeVar("Item")

# SQLite refuses an expression that is 1,000 deep, as a long chain is, or has 30 nested brackets.
_FAN_OUT = 64


def number(value: float) -> str:
    """With an exponent, or DuckDB would read a DECIMAL and compute with its few digits."""
    digits = repr(float(value))
    return digits if "e" in digits else digits + "e0"


def as_double(expression: str) -> str:
    return f"CAST({expression} AS FLOAT8)"


def identifier(name: str) -> str:
    return _quoted(name, '"')


def text(value: str) -> str:
    return _quoted(value, "'")


def chain(operator: str, operands: Sequence[str]) -> str:
    if len(operands) > _FAN_OUT:
        operands = [f"({chain(operator, part)})" for part in _parts(operands)]
    return f"\n  {operator} ".join(operands)


def search(key: str, cases: Sequence[tuple[str, str]]) -> str:
    """The value for the key's text, or NULL. A tree over sorted cases, so that a row meets few."""
    if len(cases) <= _FAN_OUT:
        branches = " ".join(f"WHEN {text(own)} THEN {value}" for own, value in cases)
        return f"CASE {key} {branches} END"
    branches = "\n".join(
        f"WHEN {key} <= {text(part[-1][0])} THEN {search(key, part)}" for part in _parts(cases)
    )
    return f"CASE {branches} END"


def _parts(items: Sequence[Item]) -> list[Sequence[Item]]:
    """At most _FAN_OUT runs of the items."""
    size = max(_FAN_OUT, -(-len(items) // _FAN_OUT))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _quoted(value: str, mark: str) -> str:
    if "\0" in value:
        raise Invalid(f"SQL can't hold the NUL character in {quote(value)}. Use format=onnx.")
    return mark + value.replace(mark, 2 * mark) + mark
