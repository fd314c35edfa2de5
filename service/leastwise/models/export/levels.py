"""How an export recognises a category's levels, without the service's table readers."""

from leastwise.features.layout import Category
from leastwise.tables.labels import label


def spellings(category: Category) -> dict[str, int]:
    """The code of each level, also as other tools print it: `3.0`, `True`. Empty is a gap."""
    codes = {
        text: code
        for level, code in category.codes.items()
        for text in (f"{level}.0", level.title(), level.upper())
        if label(text) == level
    }
    gap = {"": category.size - 1} if category.has_gaps else {}
    return codes | category.codes | gap
