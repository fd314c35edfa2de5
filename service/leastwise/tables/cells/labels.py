"""The levels of a category, named the same however the table was sent."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from leastwise.arrays import Codes
from leastwise.tables.cells.distinct import Distinct
from leastwise.tables.cells.units import CASE_MATTERS
from leastwise.tables.names import folded, tidy
from leastwise.tables.table import GAP, UNSEEN, Column

_WHOLE = re.compile(r"(0|-?[1-9]\d*)\.0+|-(0)\.0+")
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?([eE][-+]?\d+)?")  # "007" is not one
# In a code, case may be all that differs: the grade `a`, the genotype `AAbb`, the key `x7Qp`,
# the unit `mPa`.
_CODE = re.compile(
    rf"(?!(?:no|ja|sí|да)$)(?:[\0-\u2e7f]{{0,2}}|(?:(.)\1++)++|\S*\d\S*|{CASE_MATTERS})"
)


def label(text: str) -> str:
    """The level that a cell names: `3.0` is `3`, and `TRUE` is `true`. Empty for a gap."""
    text = tidy(text)
    if whole := _WHOLE.fullmatch(text):
        return whole[1] or whole[2]
    return lower if (lower := text.lower()) in ("true", "false") else text


def loose_key(level: str) -> str:
    """What the spellings of one level share: `york` for `York`, `YORK` and `York.`."""
    word = level.rstrip(".,; ")
    key = folded(word)
    if len(key) < 200 and _CODE.fullmatch(key):
        return word if len(word) > 2 else level  # `>50K.` is `>50K`
    return key


def one_spelling_each(counts: Mapping[str, int]) -> list[str]:
    """Of the spellings of a level, the commonest; or else the shortest, in mixed case."""

    def rank(level: str) -> tuple[int, int, bool, str]:
        return -counts[level], len(level), level.isupper() or level.islower(), level

    return list({loose_key(level): level for level in sorted(counts, key=rank)[::-1]}.values())


class Labelled:
    """A column of text or whole numbers, with each distinct cell labelled once."""

    def __init__(self, distinct: Distinct) -> None:
        self._distinct = distinct
        spell = label if distinct.values.dtype == pl.String else str
        self._labels = [*map(spell, distinct.values.to_list()[:-1]), ""]

    def levels(self, column: Column) -> tuple[list[str], list[str]]:
        """The levels, and the other spellings that were taken for one of them."""
        each = self._without_gaps(column)
        labels = set(each) - {""}
        if not column.loose or len(set(map(loose_key, labels))) == len(labels):
            return list(labels), []
        counts = Counter[str]()
        for level, count in zip(each, self._distinct.counts.tolist(), strict=True):
            counts[level] += count
        levels = one_spelling_each({level: counts[level] for level in labels})
        return levels, sorted(labels.difference(levels))

    def codes(self, column: Column, levels: Mapping[str, int]) -> Codes:
        found = look_up(self._without_gaps(column), levels, column.loose)
        return np.array(found, dtype=np.int32).take(self._distinct.places)

    def _without_gaps(self, column: Column) -> list[str]:
        if not column.gaps:
            return self._labels
        return ["" if level.lower() in column.gaps else level for level in self._labels]


def look_up(labels: Sequence[str], levels: Mapping[str, int], loose: bool = False) -> list[int]:
    """Each label's code. An unseen `2.50` is the level `2.5`, if only one level has that value."""
    codes = [levels.get(name, UNSEEN) if name else GAP for name in labels]
    for key_of in (_value, loose_key) if loose else (_value,):
        if UNSEEN not in codes:
            break
        by_key: dict[object, int] = {None: UNSEEN}
        for name, code in levels.items():
            key = key_of(name)
            by_key[key] = UNSEEN if key in by_key else code
        codes = [
            by_key.get(key_of(name), UNSEEN) if code == UNSEEN else code
            for name, code in zip(labels, codes, strict=True)
        ]
    return codes


def _value(name: str) -> float | None:
    """The number that a label spells, unless it is `1,000` or a long id that a float blurs."""
    if len(name) > 15 or not _DECIMAL.fullmatch(name) or re.search(r",\d{3}$", name):
        return None
    return float(name.replace(",", "."))
