"""The parts of a date that come round again: its weekday, season, hour and so on.

Each is a sum of chains of one step, floor(x × factor + offset) modulo a number, on days from 1970.
Predictions and the exports both follow those chains, so they can't disagree. The year starts on
1 March, which puts a leap day last and gives every other date the same number each year (Neri and
Schneider, 2023).
"""

from datetime import date, timedelta
from typing import Literal

import numpy as np

from leastwise.arrays import Floats, compiled, read_only
from leastwise.features.expressions import Expression, Operation, product, total

Part = Literal["hour", "weekday", "day_of_month", "season", "calendar_day", "nth_weekday"]
_Chain = list[tuple[float, float, float]]  # factor, offset, and modulus or 0

_FROM_YEAR_0 = 719_468  # days to 1970, which keep every step positive
_MINUTE: _Chain = [(1440, 1440 * _FROM_YEAR_0 + 0.01, 1440)]
_WEEKDAY: _Chain = [(1, _FROM_YEAR_0 + 2, 7)]
_DAY_OF_CENTURY: _Chain = [(1, _FROM_YEAR_0, 0), (4, 3, 146_097), (0.25, 0, 0)]
_DAY_OF_YEAR: _Chain = [*_DAY_OF_CENTURY, (4, 3, 1461), (0.25, 0, 0)]
_MONTH: _Chain = [*_DAY_OF_YEAR, (5 / 153, 2.5 / 153, 0)]
_DAY_OF_MONTH: _Chain = [*_DAY_OF_YEAR, (5, 2, 153), (0.2, 1.1, 0)]
_WEEK_OF_MONTH: _Chain = [*_DAY_OF_MONTH, (1 / 7, -0.5 / 7, 0)]

_SUMS: dict[Part, list[tuple[float, _Chain]]] = {
    "hour": [(1 / 60, _MINUTE)],
    "weekday": [(1, _WEEKDAY)],  # Monday is 0
    "day_of_month": [(1, _DAY_OF_MONTH)],
    "season": [(1, _DAY_OF_YEAR)],  # 1 March is 0
    "calendar_day": [(1, _DAY_OF_YEAR)],  # the same, but each day on its own
    "nth_weekday": [(35, _MONTH), (7, _WEEK_OF_MONTH), (1, _WEEKDAY)],
}
_STEPS = {
    part: [(float(weight), np.array(chain, np.float64)) for weight, chain in chains]
    for part, chains in _SUMS.items()
}
# Each part is from 0 to under this.
PERIODS: dict[Part, int] = {
    "hour": 24,
    "weekday": 7,
    "day_of_month": 32,
    "season": 366,
    "calendar_day": 366,
    "nth_weekday": 420,
}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "Jan", "Feb")
_OVER_A_YEAR = 400  # days: with fewer, a season can't be told from a trend


def part_of(days: Floats, part: Part) -> Floats:
    """A gap stays a gap."""
    values, days = np.zeros(len(days)), read_only(days)
    for weight, steps in _STEPS[part]:
        _add_chain(days, steps, weight, values)
    return values


def part_expression(days: Expression, part: Part) -> Expression:
    def followed(chain: _Chain) -> Expression:
        value = days
        for factor, offset, modulus in chain:
            value = Operation("floor", (total([product(value, float(factor)), float(offset)]),))
            value = Operation("mod", (value, float(modulus))) if modulus else value
        return value

    return total(product(followed(chain), float(weight)) for weight, chain in _SUMS[part])


def part_label(value: float, part: Part) -> str | float:
    if part == "weekday":
        return _WEEKDAYS[int(value)]
    if part in ("season", "calendar_day"):
        return f"{date(1999, 3, 1) + timedelta(int(value)):%m-%d}"
    if part == "nth_weekday":
        month, day = divmod(int(value), 35)
        nth = ("1st", "2nd", "3rd", "4th", "5th")[day // 7]
        return f"{nth} {_WEEKDAYS[day % 7]} of {_MONTHS[month]}"
    return value


def recurring_parts(days: Floats) -> list[Part]:
    """Those that these dates are close enough together, and far enough apart, to show."""
    days = days[~np.isnan(days)]
    distinct = np.unique(np.floor(days))
    if len(distinct) < 2:
        return []
    span, step = distinct[-1] - distinct[0], np.quantile(np.diff(distinct), 0.25)
    is_daily = step < 5
    shown: dict[Part, bool] = {
        "hour": bool(np.ptp(part_of(days, "hour"))),
        "weekday": is_daily and span >= 13,
        "day_of_month": is_daily and span >= 90,
        "season": step < 300 and span >= _OVER_A_YEAR,
        "calendar_day": is_daily and span >= _OVER_A_YEAR,
        "nth_weekday": is_daily and span >= _OVER_A_YEAR,
    }
    return [part for part, is_shown in shown.items() if is_shown]


@compiled()
def _add_chain(days: Floats, steps: Floats, weight: float, sums: Floats) -> None:
    values = days.copy()
    for step in range(len(steps)):  # a step at a time, so that the loop over the rows vectorises
        factor, offset, modulus = steps[step, 0], steps[step, 1], steps[step, 2]
        for row in range(len(values)):
            value = np.floor(values[row] * factor + offset)
            values[row] = value - modulus * np.floor(value / modulus) if modulus else value
    for row in range(len(values)):
        sums[row] += weight * values[row]
