"""How an export recognises a category's levels, without the service's table readers."""

from contextlib import suppress

from leastwise.features.category import Category
from leastwise.tables.cells.labels import label, look_up


def spellings(category: Category) -> dict[str, int]:
    """The code of each level, also as other tools print it: `3.0`, `True`. Empty is a gap."""
    texts = [text for level in category.codes for text in _variants(level)]
    found = look_up(list(map(label, texts)), category.codes)
    codes = {text: code for text, code in zip(texts, found, strict=True) if code >= 0}
    gap = {"": category.size - 1} if category.has_gaps else {}
    return codes | category.codes | gap


def _variants(level: str) -> list[str]:
    """What Python, DuckDB, SQLite or a spreadsheet may print the level as."""
    with suppress(ValueError):
        printed = repr(float(level))
        as_in_sqlite = printed if "." in printed else printed.replace("e", ".0e")
        return [f"{level}.0", printed, as_in_sqlite]
    return [level.title(), level.upper()]
