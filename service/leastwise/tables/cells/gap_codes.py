"""Numbers that stand for a gap, such as -999, told from measurements by where they lie."""

import re
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.errors import Notice, counted, quote

# Nines and their kin, and the ends of 16-bit and of floating-point numbers.
_CUSTOMARY = re.compile(
    r"-?(9{2,}(\.9+)?|9\.99+|9+[78]|7{3,}|8{3,}|999\.25|3276[78]|65535|1e\+3\d|9\.96921e\+36)"
)
# A loss of 100, in per cent or as a stake, is often real.
_ROUND = re.compile(r"-(?!100$)[1-9]00+")
_FAR = 5  # times the span of the other values
_MOST_CODES = 3  # at either end, as in 97, 98 and 99


@dataclass(frozen=True)
class Suspect:
    """A value at the end of a column that is spelled as codes are."""

    code: str
    count: int
    is_proven: bool  # by this column alone
    is_apart: bool  # enough to be a code here if another column proves it


def may_be_code(value: float) -> bool:
    if abs(value) < 9.9:
        return False
    text = _spelled(value)
    return bool(_CUSTOMARY.fullmatch(text) or _ROUND.fullmatch(text))


def is_code(values: Floats, code: float) -> Mask:
    """A file of 32-bit floats holds -99.9 only nearly."""
    is_rounded = abs(code) < 1e38 and (code % 1 or abs(code) > 1e20)
    return np.isin(values, [code, float(np.float32(code))] if is_rounded else [code])


def suspects(values: Floats) -> list[Suspect]:
    rest, ends = values[np.isfinite(values)], []
    for end_of in (np.min, np.max):
        for _ in range(_MOST_CODES):
            if not len(rest) or not may_be_code(end := float(end_of(rest))):
                break
            others = rest[rest != end]
            ends.append((end, len(rest) - len(others)))
            rest = others
    if not len(rest):
        return []
    low, high = float(rest.min()), float(rest.max())
    distinct = np.unique(rest[:: 1 + len(rest) // 10_000])
    is_scale = len(distinct) > 1 and bool((np.diff(distinct) == 1).all())  # such as 1 to 5
    are_prices = np.mean(np.floor(distinct) % 10 == 9) > 0.5  # among which 9999 is one more
    found = []
    for code, count in ends:
        distance, span = max(low - code, code - high), high - low
        is_only_negative = code < 0 <= low and count > 1
        is_apart = is_only_negative or (distance > span and abs(code) > 2 * max(-low, high))
        is_far = is_apart and distance > _FAR * span and count > 1
        if not _CUSTOMARY.fullmatch(_spelled(code)):
            is_proven = is_far and count > 2 and len(distinct) >= 10
        elif code < 0:
            is_proven = is_apart and (count > 1 or code <= -99.9)
        else:
            is_proven = is_far and not are_prices
        is_varied = is_scale or len(distinct) >= 5
        found.append(Suspect(_spelled(code), count, is_proven and is_varied, is_apart and code < 0))
    return found


def gap_notice(name: str, found: list[Suspect]) -> Notice:
    codes, count = " and ".join(s.code for s in found), sum(s.count for s in found)
    message = (
        f"In {quote(name)}, {codes} stood apart from the other values, and was read as a gap in "
        f"{counted(count, 'row')}. If it is a measurement, set gaps=none."
    )
    return Notice(code="gap_code", column=name, message=message)


def _spelled(value: float) -> str:
    """As it was written, even if it has been through a 32-bit float."""
    short = f"{value:.7g}"
    is_same = abs(value) < 1e38 and float(np.float32(short)) == value
    return short if is_same else repr(value).removesuffix(".0")
