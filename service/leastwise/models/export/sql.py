"""A linear model as one SQL expression, in the dialect that SQLite and DuckDB share."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import Invalid, quote, quote_all
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Category, Layout
from leastwise.models.export.levels import spellings
from leastwise.models.predictor import Linear, Predictor

Item = TypeVar("Item")
Places = tuple[int, ...]

# SQLite refuses an expression that is 1,000 deep, as a long chain is, or has 30 nested brackets.
_FAN_OUT = 64
# Against a cast, SQLite reads text as a number if it can, and otherwise ranks it above them all.
_IS_FINITE = "BETWEEN CAST(-1e308 AS DOUBLE) AND CAST(1e308 AS DOUBLE)"


def to_sql(predictor: Predictor) -> str:
    function, layout = predictor.function, predictor.blueprint.layout
    if not isinstance(function, Linear):
        raise Invalid(
            "SQL is for linear models, and this one has a non-linear kernel. Use format=onnx."
        )
    _refuse_twins(layout.order)
    blueprint, places = predictor.blueprint, range(len(layout.numbers))
    scaled = [_scaled(blueprint, place) for place in places]
    effects = [_number(function.intercept)]
    for (numbers, categories), terms in _families(layout).items():
        chosen = [layout.categories[place] for place in categories]
        weights = function.weights[terms].reshape([category.size for category in chosen])
        if weights.any() or not numbers:  # a look-up also makes an unseen level NULL
            effects.append(" * ".join([_look_up(chosen, weights), *(scaled[n] for n in numbers)]))
    total = f"EXP({_chain('+', effects)})" if layout.log_target else _chain("+", effects)
    total = f"MOD({total}, 9e999)"  # modulo infinity, a number is itself and an overflow is none
    if not places:
        return total + "\n"
    checks = [_is_accepted(blueprint, place) for place in places]
    return f"CASE WHEN {_chain('AND', checks)}\nTHEN {total}\nEND\n"


def _families(layout: Layout) -> dict[tuple[Places, Places], list[int]]:
    """The terms that differ only in their levels, by their numeric columns and categories."""
    families = defaultdict(list)
    for term in sorted(layout.terms, key=lambda term: term.levels):
        categories = tuple(place for place, _ in term.levels)
        families[term.numbers, categories].append(layout.places[term])
    return families


def _is_accepted(blueprint: Blueprint, place: int) -> str:
    """Whether the service would accept the cell of this numeric column."""
    name = blueprint.layout.numbers[place].name
    column = _identifier(name)
    sound = f"{column} {_IS_FINITE}"
    if name in blueprint.layout.logged:
        sound += f" AND {column} > CAST(0 AS DOUBLE)"
    return f"({column} IS NULL OR {sound})" if blueprint.imputed[place] else sound


def _scaled(blueprint: Blueprint, place: int) -> str:
    name = blueprint.layout.numbers[place].name
    value = f"LN({_identifier(name)})" if name in blueprint.layout.logged else _identifier(name)
    if blueprint.imputed[place]:
        value = f"COALESCE({value}, {_number(blueprint.means[place])})"
    centre, factor = _number(blueprint.centres[place]), _number(blueprint.factors[place])
    return f"(({value} - {centre}) * {factor})"


def _look_up(categories: list[Category], weights: Floats) -> str:
    """The entry of `weights`, which has an axis for each category, at the row's levels."""
    if not categories:
        return _number(float(weights))
    first, *others = categories
    entries = [_look_up(others, np.asarray(part)) for part in weights]
    return _search(_label(first), [(text, entries[code]) for text, code in _spellings(first)])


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
