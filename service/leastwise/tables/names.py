"""Column names: how they are tidied, checked and matched."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from leastwise.errors import Invalid, quote, quote_all


def tidy(text: str) -> str:
    """Text without the differences that nobody can see."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    return text.strip("\0\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}").strip()


def folded(name: str) -> str:
    """What is left of a name when case and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def header_names(cells: Iterable[str]) -> list[str]:
    """A name for each cell of a header. A blank one is named as pandas would name it."""
    names = [tidy(cell) or f"Unnamed: {index}" for index, cell in enumerate(cells)]
    refuse_repeats(names)
    return names


def refuse_repeats(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise Invalid(
            f"More than one column is named {quote_all(repeated)}. Give each a name of its own."
        )


def match_name(name: str, names: list[str], hint: str = "") -> str:
    """The one of `names` that is `name` but for case, spacing and a comment's `#`."""
    wanted = folded(name)
    matches = [other for other in names if folded(other) == wanted] or [
        other for other in names if folded(other).lstrip("# ") == wanted.lstrip("# ")
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise Invalid(f"The column {quote(name)} could be {quote_all(matches)}. Spell it exactly.")
    spellings = {folded(other)[:100]: other for other in names[:5000]}
    near = difflib.get_close_matches(wanted[:100], spellings, n=1)
    advice = f"Did you mean {quote(spellings[near[0]])}? " if near else ""
    raise Invalid(
        f"The table has no column {quote(name)}. {advice}Its columns are {quote_all(names)}.{hint}"
    )
