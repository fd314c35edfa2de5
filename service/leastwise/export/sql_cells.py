"""SQL that reads a table's cells as `/predict` does: gaps, and the many spellings of a level."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from leastwise.export import levels
from leastwise.export.sql_text import as_double, identifier, number, search, text
from leastwise.features.category import Category
from leastwise.tables.table import Column

_BLANKS = " \t\n\r\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"
_CLOSING = ".,; "


def numeric_value(column: Column) -> str:
    """NULL for a gap."""
    value = as_double(identifier(column.name))
    for code in column.gap_codes:
        value = f"NULLIF({value}, {number(code)})"
    return value


def is_accepted(column: Column, largest: float, is_logged: bool, is_imputed: bool) -> str:
    """Whether the service would accept the cell of a numeric column."""
    cell, is_gap = identifier(column.name), f"{numeric_value(column)} IS NULL"
    # Against a cast, SQLite reads text as a number if it can, and else ranks it above them all.
    sound = f"{cell} BETWEEN {as_double(number(-largest))} AND {as_double(number(largest))}"
    if is_logged:
        sound += f" AND {cell} > {as_double('0')}"
    if is_imputed:
        return f"({is_gap} OR {sound})"
    return f"{sound} AND NOT {is_gap}" if column.gap_codes else sound


class _Matching(NamedTuple):
    """A way to reduce a cell's text to a key, in SQL and here."""

    in_sql: Callable[[str], str]
    keys_of: Callable[[str], set[str]]
    # A spelling that only this way would match. If `/predict` takes that, the way suits the level.
    probe: Callable[[str], str]


def _without_trailing_zeros(cell: str) -> str:
    return cell.rstrip("0").rstrip(".") if "." in cell and "e" not in cell else cell


def _in_lower_case(cell: str) -> set[str]:
    """Some databases change only ASCII letters."""
    return {key.rstrip(_CLOSING) for key in (cell.lower(), cell.encode().lower().decode())}


_BY_VALUE = _Matching(  # a DECIMAL prints 2.5 as 2.50
    lambda cell: (
        f"CASE WHEN REPLACE({cell}, '.', '') = {cell} OR REPLACE({cell}, 'e', '') <> {cell} "
        f"THEN {cell} ELSE RTRIM(RTRIM({cell}, '0'), '.') END"
    ),
    lambda cell: {_without_trailing_zeros(cell)},
    lambda level: level + ("0" if "." in level else ".00"),
)
_LOOSELY = _Matching(
    lambda cell: f"RTRIM(LOWER({cell}), {text(_CLOSING)})",
    _in_lower_case,
    lambda level: level.swapcase() + ".",
)
_EXACTLY = _Matching(lambda cell: cell, lambda cell: {cell}, lambda level: level)


class LevelReader:
    def __init__(self, category: Category, collation: str) -> None:
        """`collation` compares bytes, whatever the column's own does."""
        cell = f"CAST({identifier(category.column.name)} AS TEXT) COLLATE {identifier(collation)}"
        if any(" " in level for level in category.codes):
            cell = f"REPLACE({cell}, '\N{NO-BREAK SPACE}', ' ')"
        cell = f"COALESCE(TRIM({cell}, {text(_BLANKS)}), '')"
        self._searches = [
            (matching.in_sql(cell), sorted(codes.items()))
            for matching, codes in _codes_by_key(category).items()
            if codes
        ]

    def choose(self, entries: Sequence[str]) -> str:
        """The entry for the row's level, by its code. NULL for an unseen one."""
        found = [
            search(key, [(own, entries[code]) for own, code in codes])
            for key, codes in self._searches
        ]
        return found[0] if len(found) == 1 else f"COALESCE({', '.join(found)})"


def _codes_by_key(category: Category) -> dict[_Matching, dict[str, int]]:
    """Each level is under the widest way that suits it."""
    known, left = levels.spellings(category), dict(category.codes)
    by_key: dict[_Matching, dict[str, int]] = {}
    for matching in (_BY_VALUE, _LOOSELY, _EXACTLY):
        probed = levels.accepted(category, map(matching.probe, left))
        keys = by_key.setdefault(matching, {})
        for level, code in list(left.items()):
            if matching is _EXACTLY or probed.get(matching.probe(level)) == code:
                del left[level]
                own = [cell for cell in levels.variants(level) if known.get(cell) == code]
                keys |= {key: code for cell in own for key in matching.keys_of(cell)}
    if set(category.levels) <= {"false", "true"}:  # SQLite stores these as 0 and 1
        keys |= {str(int(level == "true")): code for level, code in category.codes.items()}
    keys |= levels.gap_spellings(category)
    return by_key
