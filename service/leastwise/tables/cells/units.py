"""Units of measure as text, to tell a row of them from data, and `mPa` from `MPa`."""

import re

from leastwise.tables.names import folded

# Symbols that take a prefix, in lower case.
_SHORT = "[gjlmnstvwω]"
_LONG = "pa|wh|hz|ev|sv|gy|bq|ah|va|ohm|bar|mol|cal|eq|rad|sec"
_BYTES = "[kmgt]i?b(?:ps|it|/s)?"
_NAMES = (
    "deg(?:ree)?|pct|percent|pp[mbt]|ps[iu]|[mk]ph|[mk]pg|[br]pm|b?hp|mmhg|atm|db|lux|ha|ft|lb|oz|"
    "kt|knot|mile|inch(?:es)?|feet|acre|ton(?:ne)?|(?:kilo|centi|milli)?(?:met(?:er|re)|gram|"
    "lit(?:er|re))|volt|amp|watt|celsius|kelvin|fahrenheit|second|min(?:ute)?|hr|hour|day|week|"
    "month|yr|year|count|unit|thousand|million|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|dollar|euro"
)
# One letter alone is no unit here: `M` is also "missing", and `T` "a trace".
_CLEAR = re.compile(
    rf"[%‰$€£¥°]|/[a-z]?[hlms]\b|\b(?:[kmcuμ]{_SHORT}|n[glm]|[dh]l|[kmghdcuμn]?(?:{_LONG})|{_BYTES}"
    rf"|(?:{_NAMES})s?|deg[cfk])\b"
)
_REST = re.compile(r"(?:\W|\b(?:[^\W\d]|per|in)\b)*+")

# Matches lower-case text in which case alone tells milli from mega, or bits from bytes.
CASE_MATTERS = (
    rf".*?(?:(?<![^\W\d])(?:m(?:{_LONG})|{_BYTES})|\d ?m{_SHORT}|\bm{_SHORT}(?=/))(?![^\W\d]).*"
)


def is_unit(cell: str) -> bool:
    """Whether a cell is a unit and nothing else: `kg`, `(m/s²)`, `deg C`, `%`. `5 kg` is not."""
    if len(cell) > 40 or re.match(r"\W*\d", cell):
        return False
    rest, n_found = _CLEAR.subn(" ", re.sub(r"[\d_]", " ", folded(cell)))
    return n_found > 0 and _REST.fullmatch(rest) is not None
