"""Dates as people write them, as days from 1970-01-01 UTC, and elapsed times, as seconds."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import get_args

import numpy as np
import polars as pl

from leastwise.arrays import Floats, Indices, Mask
from leastwise.tables.cells.distinct import Distinct
from leastwise.tables.options import DateOrder

ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
SECONDS_A_DAY = 86_400
# The units of elapsed times. They differ in what `12:30` means: hours, or minutes.
HOURS_FIRST, SECONDS_LAST = "h:mm", "h:mm:ss"

_FEW_CELLS = 300  # up to here, reading them one by one is as fast as any other way
_EPOCH = date(1970, 1, 1).toordinal()
_NO_DATE = (np.nan,) * len(ORDERS)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
# The words that a date may start with, by their first letters.
FIRST_WORDS = "|".join([_WEEKDAYS, *(name[:3] for name in _MONTH_NAMES.split())])
_DATE = re.compile(
    rf"(?:(?:{_WEEKDAYS})[a-z]*,? )?"
    r"(?P<first>\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/.年, ]|(?=[a-z]{3}\d)) ?"
    r"(?:(?P<middle>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.月, ]{1,2}|(?<=[a-z])))?"
    r"(?P<last>\d{4}|\d\d?)[日月]?",
    re.ASCII,
)
_TIME_STARTS = re.compile(r"(?:[tT]|,?\s{1,20})[0-9]{1,2}:")
_TIME = re.compile(
    r"(?:t|,? ?)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r"\s?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+][01]\d):?(?P<zone_minute>[0-5]\d)?)?",
    re.ASCII,
)
_PERIODS = (
    re.compile(r"(?P<year>\d{4})[-/:. ]?(?P<kind>[qmw])(?P<number>\d\d?)", re.ASCII),
    re.compile(r"(?P<kind>q)(?P<number>\d)[-/ ] ?(?P<year>\d{4})", re.ASCII),
    re.compile(r"(?P<number>\d)(?P<kind>q) ?(?P<year>\d{4})", re.ASCII),
)
_ELAPSED = (
    r"^(?:(?<days>-?[0-9]+) days?,? \+?|(?<minus>-))?(?<first>[0-9]+):(?<second>[0-5][0-9])"
    r"(?::(?<third>[0-5][0-9]))?(?:[.,](?<fraction>[0-9]+))?$"
)
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%+")


@dataclass(frozen=True)
class Dates:
    """A column of text, read in each order. NaN where a cell is no date that way."""

    by_order: dict[DateOrder, Floats]

    @property
    def readable(self) -> Mask:
        mask: Mask = np.isfinite(np.fmax.reduce(list(self.by_order.values())))
        return mask

    def best_orders(self, counts: Indices) -> list[DateOrder]:
        """The orders that read the most rows, where each cell stands for `counts` of them."""
        n_read = {order: counts.sum(where=np.isfinite(self.by_order[order])) for order in ORDERS}
        return [order for order in ORDERS if n_read[order] == max(n_read.values())]

    def span(self, order: DateOrder) -> float:
        days = self.by_order[order]
        return float(np.fmax.reduce(days) - np.fmin.reduce(days))

    def ambiguous(self, orders: list[DateOrder]) -> Mask:
        readings = np.array([self.by_order[order] for order in orders])
        mask: Mask = np.fmax.reduce(readings) > np.fmin.reduce(readings)
        return mask


def read_dates(text: pl.Series) -> Dates:
    """Read text that has been through `without_gaps`."""
    if len(text) > _FEW_CELLS and text.str.contains(r"^[0-9]{4}-").all():
        for spelling in _ISO_FORMATS:  # a long column of timestamps is too slow cell by cell
            if text.drop_nulls().head(1).str.to_datetime(spelling, strict=False).null_count() == 0:
                moments = text.str.to_datetime(spelling, strict=False, time_unit="us")
                if moments.null_count() == text.null_count():
                    return Dates(dict.fromkeys(ORDERS, days_of(moments)))
    if len(text) <= _FEW_CELLS:
        readings = np.array([read_date(cell or "") for cell in text.to_list()]).reshape(-1, 3)
    else:  # however many moments there are, their days and their times of day are few
        days = Distinct(text.str.replace(f"(?s){_TIME_STARTS.pattern}.*", ""))
        times = Distinct(text.str.slice(days.cells.str.len_chars()))
        readings = np.array([_read_day(cell or "") for cell in days.values.to_list()])[days.places]
        shares = np.array([_time_of_day(cell or "") for cell in times.values.to_list()])
        readings += shares[times.places, None]
    return Dates(dict(zip(ORDERS, readings.T.copy(), strict=True)))


def days_of(moments: pl.Series) -> Floats:
    """A column that is typed as dates or times, in days. A time without a zone counts as UTC."""
    return _in_units(moments, SECONDS_A_DAY)


def seconds_of(durations: pl.Series) -> Floats:
    return _in_units(durations, 1)


def _in_units(cells: pl.Series, seconds: int) -> Floats:
    ticks = {"ms": 1e3, "us": 1e6, "ns": 1e9}
    kind = cells.dtype
    per_unit = seconds * ticks[kind.time_unit] if isinstance(kind, pl.Datetime | pl.Duration) else 1
    values: Floats = cells.to_physical().cast(pl.Float64).to_numpy() / per_unit
    return values


def read_elapsed(text: pl.Series, unit: str) -> Floats:
    """`1:02:03.5` or `2 days 01:00:00`, in seconds. NaN where a cell is neither."""
    parts = text.str.extract_groups(_ELAPSED).struct.unnest()
    days, first, second, third = (
        pl.col(name).cast(pl.Float64) for name in ("days", "first", "second", "third")
    )
    pair = 60 * first + second
    clock = pl.coalesce(60 * pair + third, pair * (60 if unit == HOURS_FIRST else 1))
    clock += ("0." + pl.col("fraction")).cast(pl.Float64).fill_null(0)
    signed = pl.when(pl.col("minus").is_null()).then(clock).otherwise(-clock)
    return parts.select(signed + SECONDS_A_DAY * days.fill_null(0)).to_series().to_numpy()


def clock(elapsed: timedelta) -> str:
    """As `read_elapsed` reads it."""
    minutes, seconds = divmod(abs(elapsed.total_seconds()), 60)
    text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(".")
    return "-" * (elapsed.days < 0) + text


def looks_like_date(cell: str) -> bool:
    return any(days == days for days in read_date(cell))


def read_date(cell: str) -> tuple[float, ...]:
    """The cell's days in each of `ORDERS`. One that shows its own order is the same in all."""
    if (time := _TIME_STARTS.search(cell)) is None:
        return _read_day(cell)
    share = _time_of_day(cell[time.start() :])
    return tuple(days + share for days in _read_day(cell[: time.start()]))


def _read_day(cell: str) -> tuple[float, ...]:
    cell = " ".join(cell.lower().split())
    if (match := _DATE.fullmatch(cell)) is None:
        return (_start_of_period(cell),) * len(ORDERS)
    first, mark, middle, last = match.group("first", "mark", "middle", "last")
    if middle is None:  # a month: "2024-03" or "Mar-24", but not "2024.10" or "March 24"
        if first in _MONTHS and (len(last) == 4 or mark == "-"):
            return (_days(last, first, "1"),) * len(ORDERS)
        is_month = len(first) == 4 and (mark == "年" or (mark in "-/" and len(last) == 2))
        return (_days(first, last, "1"),) * len(ORDERS) if is_month else _NO_DATE
    if first in _MONTHS:
        return (_days(last, first, middle),) * len(ORDERS)
    if len(first) == 4:
        return (_days(first, middle, last),) * len(ORDERS)
    if middle in _MONTHS:
        return (_days(last, middle, first),) * len(ORDERS)
    if mark in ", " or (mark == "." and len(first + middle + last) < 6):  # 1.2.10 is a version
        return _NO_DATE
    return (
        _days(last, middle, first),
        _days(last, first, middle),
        _days(first, middle, last) if len(last) < 4 else np.nan,
    )


def _start_of_period(cell: str) -> float:
    """The first day of a quarter, month or ISO week: `2024-Q1`, `Q1 2024`, `2024M03`."""
    match = next(filter(None, (period.fullmatch(cell) for period in _PERIODS)), None)
    if match is None or not "1500" < match["year"] < "2200":  # 4711M01 is a part's number
        return np.nan
    year, number = match["year"], int(match["number"])
    if match["kind"] != "w":
        return _days(year, str(3 * number - 2 if match["kind"] == "q" else number), "1")
    try:
        return float(date.fromisocalendar(int(year), number, 1).toordinal() - _EPOCH)
    except ValueError:
        return np.nan


def _days(year: str, month: str, day: str) -> float:
    try:
        century = {2: 1900 if year >= "69" else 2000, 4: 0}[len(year)]
        moment = date(century + int(year), int(_MONTHS.get(month, month)), int(day))
    except (KeyError, ValueError):
        return np.nan
    return float(moment.toordinal() - _EPOCH)


def _time_of_day(text: str) -> float:
    """The share of a day from midnight UTC, by what follows the date."""
    if (match := _TIME.fullmatch(" ".join(text.lower().split()))) is None:
        return np.nan if text else 0.0
    hour = int(match["hour"])
    if hour > (12 if match["half"] else 24):
        return np.nan
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    minute = int(match["minute"])
    if zone := match["zone"]:
        hour -= int(zone)
        minute -= int(zone[0] + (match["zone_minute"] or "0"))
    second = float((match["second"] or "0").replace(",", "."))
    return (3600 * hour + 60 * minute + second) / SECONDS_A_DAY
