"""Numbers that stand for a gap, such as -999, told from measurements by where they lie."""

import re
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.errors import Notice, counted, quote

# Nines and their kin, and the ends of 16-bit and of floating-point numbers.
_CUSTOMARY = re.compile(
    r"-?(9{2,}(\.9+)?|9\.99+|9+[78]|77+|88+|999\.25|32767|65535|1e\+3\d|9\.96921e\+36)|-32768"
)
# Or a round negative number. Not -100, which is often a real loss, in per cent or of a stake.
_CODE = re.compile(rf"{_CUSTOMARY.pattern}|-(?!100$)[1-9]00+")
_FAR = 5  # times the span of the other values
_MOST_CODES = 3  # at either end, as in 97, 98 and 99


@dataclass(frozen=True)
class Suspect:
    """A value at the end of a column that is spelled as codes are."""

    code: str
    count: int
    is_proven: bool  # by this column alone
    is_apart: bool  # enough to be a code here if another column proves it

    @property
    def family(self) -> str:
        """A file has one negative code, or else fills each column's width with nines."""
        return "nines" if not self.code.strip("9.") else self.code


def may_be_code(value: float) -> bool:
    # This rules out most values, and is cheaper than `_spelled`.
    if -9.9 < value < 77 or (value % 1 and not _CODE.fullmatch(f"{value:.7g}")):
        return False
    return _CODE.fullmatch(_spelled(value)) is not None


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
    # A sale of 9.99 beside -9.99 shows that it is a refund.
    if not len(rest) or any(code % 1 and -code in values for code, _ in ends if code < 0):
        return []
    others = _Others(rest)
    return [others.judge(code, count) for code, count in ends]


class _Others:
    """What is left of a column without the values that are spelled as codes."""

    def __init__(self, values: Floats) -> None:
        self.low, self.high, self.count = float(values.min()), float(values.max()), len(values)
        self.distinct = np.unique(values[:: 1 + len(values) // 10_000])
        self.is_scale = len(self.distinct) > 1 and bool((np.diff(self.distinct) == 1).all())
        # Beside so many values, or a scale such as 1 to 5, a void is no accident.
        self.are_many = self.is_scale or len(self.distinct) >= 10

    def judge(self, code: float, count: int) -> Suspect:
        distance, span = max(self.low - code, code - self.high), self.high - self.low
        is_apart = distance > span and abs(code) > 2 * max(-self.low, self.high)
        is_far = is_apart and distance > _FAR * span
        is_customary = _CUSTOMARY.fullmatch(_spelled(code)) is not None
        if code > 0:
            # Among prices that end in 9 or .99, 999 is one more.
            are_prices = (
                np.mean([f"{v:.7g}"[-1] == "9" or v // 1 % 10 == 9 for v in self.distinct]) > 0.5
            )
            # One alone may be an outlier, unless the others keep to a few steps.
            is_no_outlier = count > 1 or (self.is_scale and self.count >= 4 * len(self.distinct))
            is_apart &= self.are_many and is_no_outlier and not are_prices
            return Suspect(_spelled(code), count, is_apart and is_far, is_apart)
        is_varied = self.is_scale or len(self.distinct) >= 5
        is_only_negative = self.low >= 0 and count > 1
        if not is_customary:
            is_proven = is_far and count > 2 and len(self.distinct) >= 10
        elif code > -100:  # -99 and -9.99 may be refunds
            is_set_off = is_apart or (is_only_negative and self.are_many)
            is_proven = is_varied and is_set_off and (count > 1 or code <= -99.9)
        else:
            is_proven = is_far or (is_varied and (is_apart or is_only_negative))
        return Suspect(_spelled(code), count, is_proven, is_apart or is_only_negative)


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
