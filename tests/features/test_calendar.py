import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastwise.features.calendar import part_label, part_of, recurring_parts

DAYS = np.arange(-100_000.0, 100_000, 3)  # 1696 to 2243, so three centuries skip a leap day
DATES = pd.to_datetime(DAYS, unit="D")


def test_parts_agree_with_pandas():
    assert_array_equal(part_of(DAYS + 0.99, "weekday"), DATES.day_of_week)
    assert_array_equal(part_of(DAYS, "day_of_month"), DATES.day)
    days = [part_label(value, "calendar_day") for value in part_of(DAYS, "calendar_day")]
    assert days == list(DATES.strftime("%m-%d"))
    nths = np.take(["1st", "2nd", "3rd", "4th", "5th"], (DATES.day - 1) // 7)
    wanted = [f"{nth} {rest}" for nth, rest in zip(nths, DATES.strftime("%a of %b"), strict=True)]
    assert [part_label(value, "nth_weekday") for value in part_of(DAYS, "nth_weekday")] == wanted


def test_an_hour_is_the_same_number_on_every_day():
    hours = np.arange(100_000)
    values = part_of(15_000 + hours / 24, "hour")
    assert_allclose(values, hours % 24)
    assert len(np.unique(values)) == 24
    assert np.isnan(part_of(np.array([np.nan]), "hour")).all()


@pytest.mark.parametrize(
    ("step", "count", "wanted"),
    [
        (1 / 24, 100, ["hour"]),
        (1, 60, ["weekday"]),
        (1, 800, ["weekday", "day_of_month", "season", "calendar_day", "nth_weekday"]),
        (7, 200, ["season"]),
        (30, 10, []),
        (365, 50, []),
    ],
)
def test_only_parts_that_the_dates_can_show_recur(step, count, wanted):
    assert recurring_parts(18_000 + step * np.arange(float(count))) == wanted
