"""How an export recognises a category's levels, without the service's table readers."""

import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from leastwise.features.category import Category
from leastwise.tables.cells.labels import label, look_up


def spellings(category: Category) -> dict[str, int]:
    """The code of each level, also as other tools print it: `3.0`, `True`. Empty is a gap."""
    texts = (text for level in category.codes for text in variants(level))
    return accepted(category, texts) | category.codes | gap_spellings(category)


def gap_spellings(category: Category) -> dict[str, int]:
    texts = ["", *(text for gap in category.column.gaps for text in variants(gap))]
    return dict.fromkeys(texts, category.size - 1) if category.has_gaps else {}


def accepted(category: Category, texts: Iterable[str]) -> dict[str, int]:
    """Those that `/predict` takes for a level, with its code."""
    listed = list(texts)
    found = look_up(list(map(label, listed)), category.codes, category.column.loose)
    return {text: code for text, code in zip(listed, found, strict=True) if code >= 0}


def variants(level: str) -> list[str]:
    """What Python, a database or a spreadsheet may print the level as, or people type it as."""
    with suppress(ValueError):
        printed = repr(float(level))
        as_in_sqlite = printed if "." in printed else printed.replace("e", ".0e")
        return [level, f"{level}.0", printed, as_in_sqlite, printed.removesuffix(".0")]
    cases = [level, level.lower(), level.title(), level.upper()]
    return list(dict.fromkeys(cases + [unicodedata.normalize("NFD", text) for text in cases]))
