"""The levels of a category, named the same however the table was sent."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from leastwise.arrays import Codes
from leastwise.tables.names import tidy
from leastwise.tables.table import GAP, UNSEEN

_WHOLE = re.compile(r"(0|-?[1-9]\d*)\.0+|-(0)\.0+")
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?([eE][-+]?\d+)?")  # "007" is not one


def label(text: str) -> str:
    """The level that a cell names: `3.0` is `3`, and `TRUE` is `true`. Empty for a gap."""
    text = tidy(text)
    if whole := _WHOLE.fullmatch(text):
        return whole[1] or whole[2]
    return lower if (lower := text.lower()) in ("true", "false") else text


def levels_of(text: pl.Series) -> list[str]:
    return list({label(cell) for cell in text.drop_nulls().unique()} - {""})


def codes_of(text: pl.Series, levels: Mapping[str, int]) -> Codes:
    distinct = text.drop_nulls().unique()
    codes = np.array([*look_up(list(map(label, distinct)), levels), GAP], dtype=np.int32)
    return codes[positions(text, distinct)]


def positions(text: pl.Series, distinct: pl.Series) -> Codes:
    """Where each cell is in `distinct`, or -1 for a null."""
    return text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def look_up(labels: Sequence[str], levels: Mapping[str, int]) -> list[int]:
    """Each label's code. An unseen `2.50` is the level `2.5`, if only one level has that value."""
    codes = [levels.get(name, UNSEEN) if name else GAP for name in labels]
    if UNSEEN not in codes:
        return codes
    by_value: dict[float | None, int] = {None: UNSEEN}
    for name, code in levels.items():
        value = _value(name)
        by_value[value] = UNSEEN if value in by_value else code
    return [
        by_value.get(_value(name), UNSEEN) if code == UNSEEN else code
        for name, code in zip(labels, codes, strict=True)
    ]


def _value(name: str) -> float | None:
    """The number that a label spells, unless it is `1,000` or a long id that a float blurs."""
    if len(name) > 15 or not _DECIMAL.fullmatch(name) or re.search(r",\d{3}$", name):
        return None
    return float(name.replace(",", "."))
