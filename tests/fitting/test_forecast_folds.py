"""Rows in the order of a date are held out by that date."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastwise.algorithms.registry import FitOptions
from leastwise.data import timeline
from leastwise.data.context import RunContext
from leastwise.fitting.fit import fit as fit_source
from tests.in_process import fit, take, warnings_of

START = np.datetime64("2024-01-01")


def sales(days):
    """A curved trend, so that each choice of rows gives another error."""
    days = np.asarray(days)
    return {"day": START + days}, (days / 30) ** 2 + np.sin(days)


def errors_after(days, y, first, stop=np.inf):
    line = np.polyfit(days[days < first], y[days < first], 1)
    return (y - np.polyval(line, days))[(days >= first) & (days < stop)]


ORDERS = {
    "sorted": np.arange(100),
    "ties": np.repeat(np.arange(100), 3),
    "newest first": np.repeat(np.arange(100), 3)[::-1],
    "panel": np.tile(np.arange(100), 7),
    "panel, newest first": np.tile(np.arange(100)[::-1], 2),
    "a late entry": np.append(np.delete(np.arange(100), 30), 30),
    "unsorted within pairs": np.arange(100) + np.tile([1, -1], 50),
}


@pytest.mark.parametrize("days", ORDERS.values(), ids=ORDERS)
def test_folds_and_test_rows_go_by_date(days):
    data, y = sales(days)
    model = fit(data, y, test_size=0.2)
    assert model.params["cv_strategy"] == "time"
    assert not warnings_of(model)
    assert_allclose(model.metrics.test.mse, np.mean(errors_after(days, y, 80) ** 2))
    folds = [errors_after(days, y, first, first + 8) for first in range(40, 80, 8)]
    assert_allclose(model.metrics.cv.mse, np.mean(np.concatenate(folds) ** 2))


@pytest.mark.parametrize("algorithm", ["ridge", "huber", "svr", "gd"])
def test_every_algorithm_holds_out_the_last_dates(algorithm):
    model = fit(*sales(np.arange(60)[::-1]), algorithm=algorithm, test_size=0.1)
    assert np.array(model.sample.rows)[model.sample.test].tolist() == list(range(6))


def test_rows_of_one_date_stay_together():
    days = np.repeat(np.arange(4), [10, 10, 13, 7])
    model = fit(*sales(days), test_size=0.25, cv=5)
    assert (model.n_rows, model.params["cv"]) == (33, 2)
    assert warnings_of(model) == {"fewer_folds"}


def test_rows_with_no_date_are_never_held_out():
    data, y = sales(np.arange(100))
    data["day"][[3, 95]] = np.datetime64("NaT")
    model = fit(data, y, test_size=0.1)
    assert model.n_rows == 90
    assert np.array(model.sample.rows)[model.sample.test].tolist() == sorted(
        {*range(89, 100)} - {95}
    )


@pytest.mark.parametrize("n_dates", [2, 5, 30, 1000])
@pytest.mark.parametrize("n_rows", [12, 40, 500])
def test_shuffled_dates_are_no_forecast(n_dates, n_rows):
    rng = np.random.default_rng(0)
    for _ in range(100):
        dates = rng.integers(n_dates, size=n_rows).astype(float)
        assert not timeline.Timeline.of("day", 0, dates).orders_rows


def test_an_explicit_strategy_wins():
    data, y = sales(np.arange(60))
    model = fit(data, y, cv_strategy="shuffle")
    assert model.params["cv_strategy"] == "shuffle"
    assert "time_ordered" in warnings_of(model)
    order = np.random.default_rng(0).permutation(60)
    assert fit(take(data, order), y[order]).params["cv_strategy"] == "shuffle"
    in_row_order = fit(take(data, order), y[order], cv_strategy="time", test_size=0.1).sample
    assert np.array(in_row_order.rows)[in_row_order.test].tolist() == list(range(54, 60))


def test_files_give_the_folds_of_an_upload(tmp_path):
    data, y = sales(np.tile(np.arange(90), 4))
    frame = pl.DataFrame(data | {"y": y})
    for number, part in enumerate(frame.iter_slices(50)):
        part.write_csv(tmp_path / f"{number}.csv")
    options = FitOptions(source="*.csv", target="y", test_size=0.2)
    streamed = fit_source(None, options, RunContext(source_root=tmp_path)).metrics
    uploaded = fit(data, y, test_size=0.2).metrics
    assert_allclose([streamed.cv.mse, streamed.test.mse], [uploaded.cv.mse, uploaded.test.mse])


def test_many_dates_are_counted_in_bounded_memory_however_they_are_cut(monkeypatch):
    monkeypatch.setattr(timeline, "_MOST_TICKS", 50)
    dates = np.random.default_rng(0).uniform(-10, 30, 2000)
    whole = timeline.Ticks.of(dates)
    first, *rest = map(timeline.Ticks.of, np.split(dates, [0, 20, 45, 900]))
    merged = sum(rest, first)
    assert_array_equal(whole.starts, np.arange(-10, 30))
    assert_array_equal([merged.starts, merged.counts], [whole.starts, whole.counts])
