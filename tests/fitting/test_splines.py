"""`smooth` and `calendar`, against designs that pandas and numpy build."""

import sqlite3

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pydantic import ValidationError

from leastwise.algorithms.registry import FitOptions
from leastwise.data.context import RunContext
from leastwise.errors import Invalid
from leastwise.export.onnx import to_onnx
from leastwise.export.sql import to_sql
from leastwise.fitting.fit import fit as fit_source
from leastwise.model.model import Model
from tests.in_process import findings_of, fit, predict, prediction, slopes, take, warnings_of

TERMS = {"smooth": ["heat"], "calendar": ["day"]}


def demand(count, seed=0):
    rng = np.random.default_rng(seed)
    days, heat = pd.date_range("2020-01-01", periods=count), rng.uniform(1, 30, count)
    season = 3 * np.sin(2 * np.pi * days.day_of_year.to_numpy() / 365.25)
    y = np.arange(count) / 100 + 5 * (days.day_of_week == 5) + season + abs(heat - 18) / 2
    return {"day": days.to_numpy("M8[D]"), "heat": heat}, y + rng.normal(size=count) / 2


def test_a_spline_is_least_squares_on_hats_with_a_joint_test():
    x = np.random.default_rng(0).uniform(0, 6, 500)
    y = np.sin(x) + np.random.default_rng(1).normal(size=500) / 4
    model = fit({"x": x}, y, smooth=["x"])
    knots = np.array(model.predictor.blueprint.layout.splines[0].knots)
    hats = [np.interp(x, knots, unit) for unit in np.eye(len(knots))[1:-1]]
    reference = sm.OLS(y, np.column_stack([np.ones(500), x, *hats])).fit()
    assert_allclose(slopes(model), reference.params[1:])
    errors = [term.std_error for term in model.inference.coefficients.values()]
    assert_allclose(errors, reference.bse[1:])
    assert_allclose(model.inference.columns["x"].f_statistic, reference.fvalue)
    assert_allclose([float(name[2:-1]) for name in [*model.coefficients][1:]], knots[1:-1], 0, 0.01)


def test_beyond_its_range_a_spline_goes_on_at_its_mean_slope():
    x = np.linspace(0, 10, 200)
    model = fit({"x": x}, x**2, smooth=["x"])
    before, first, last, after = predict(model, {"x": [-10, 0, 10, 20]})
    assert_allclose([first - before, after - last], last - first)


def test_weekdays_and_hours_are_their_indicators():
    times = pd.date_range("2024-03-04", periods=24 * 21, freq="h")
    y = np.random.default_rng(0).normal(size=len(times))
    model = fit({"at": times.to_numpy()}, y, calendar=["at"])
    levels = pd.DataFrame({"day": times.day_of_week, "hour": times.hour}).astype("category")
    design = np.column_stack([np.arange(len(y)) / 24, pd.get_dummies(levels, drop_first=True)])
    assert_allclose(slopes(model), sm.OLS(y, sm.add_constant(design)).fit().params[1:], atol=1e-10)
    assert [*model.coefficients][:8:3] == ["at", "at[Thu]", "at[Sun]"]
    assert [*model.coefficients][-1] == "at[23:00]"


@pytest.mark.parametrize(
    ("frequency", "count", "n_terms"),
    [("MS", 60, 11), ("ME", 60, 11), ("QS", 30, 3), ("W", 200, 11), ("B", 60, 4), ("YS", 30, 0)],
)
def test_a_calendar_has_only_the_terms_that_the_dates_can_show(frequency, count, n_terms):
    days = pd.date_range("2020-01-01", periods=count, freq=frequency).to_numpy()
    model = fit({"day": days}, np.random.default_rng(0).normal(size=count), calendar=["day"])
    assert len(model.coefficients) == 1 + n_terms
    assert warnings_of(model) == (set() if n_terms else {"no_terms"})


@pytest.mark.parametrize(
    "options",
    [{"algorithm": name} for name in ("ols", "ridge", "lasso", "elastic_net", "huber", "quantile")]
    + [{"algorithm": "svr", "kernel": "linear"}, {"fit_intercept": False}, {"log": ["heat"]}],
    ids=str,
)
def test_each_algorithm_forecasts_with_them(options):
    data, y = demand(1200)
    model = fit(take(data, slice(1000)), y[:1000], **TERMS, **options)
    model = Model.from_json(model.to_json())
    reply = prediction(model, take(data, slice(1000, None)), explain=True)
    assert np.sqrt(np.mean((reply.predictions - y[1000:]) ** 2)) < 0.6
    assert not reply.warnings
    assert_allclose(reply.baseline + sum(reply.contributions.values()), reply.predictions)


def test_a_fold_in_time_is_the_model_of_its_own_rows():
    data, y = demand(600)
    options = {"smooth": ["heat", "day"], "calendar": ["day"]}
    errors = [
        y[end : end + 150]
        - predict(
            fit(take(data, slice(end)), y[:end], **options), take(data, slice(end, end + 150))
        )
        for end in (300, 450)
    ]
    assert_allclose(fit(data, y, cv=2, **options).metrics.cv.mse, np.mean(np.square(errors)))


def test_an_unseen_gap_gets_the_average_effect():
    data, y = demand(500)
    gaps = {"day": np.array(["NaT"], "M8[D]"), "heat": [np.nan]}
    assert_allclose(predict(fit(data, y, **TERMS), gaps, unseen="average"), y.mean())


def test_files_give_the_model_of_an_upload(tmp_path):
    data, y = demand(900)
    frame = pd.DataFrame(data | {"y": y})
    for start in range(0, 900, 300):
        frame[start : start + 300].to_csv(tmp_path / f"{start}.csv", index=False)
    options = FitOptions(source="*.csv", target="y", **TERMS)
    streamed, uploaded = (
        fit_source(None, options, RunContext(source_root=tmp_path)),
        fit(data, y, **TERMS),
    )
    assert streamed.coefficients == pytest.approx(uploaded.coefficients)
    assert_allclose(streamed.metrics.cv.mse, uploaded.metrics.cv.mse)


@pytest.mark.parametrize("options", [{}, {"algorithm": "ridge", "log": ["heat"]}])
def test_exports_predict_alone_with_gaps_and_beyond_the_range(options):
    rng = np.random.default_rng(0)

    def rows(count, reach):
        seconds = rng.integers(-reach * 4e7, reach * 4e7, count)
        day, heat = seconds.astype("M8[s]"), rng.uniform(5 / reach, 20 * reach, count)
        day[::17], heat[::13] = np.datetime64("NaT"), np.nan
        return {"day": day, "heat": heat}, np.where(np.isnat(day), np.nan, seconds / 86400)

    terms = {"smooth": ["day", "heat"], "calendar": ["day"]}
    model = fit(rows(600, 1)[0], rng.normal(size=600), **terms, **options)
    data, days = rows(300, 3)
    wanted, frame = predict(model, data), pd.DataFrame({"day": days, "heat": data["heat"]})
    feed = {name: frame[[name]].to_numpy() for name in frame}
    found = [onnxruntime.InferenceSession(to_onnx(model)).run(None, feed)[0]]
    query = f"SELECT {to_sql(model.predictor)} FROM frame"
    frame.to_sql("frame", database := sqlite3.connect(":memory:"))
    found += [database.execute(query).fetchall(), duckdb.sql(query).fetchall()]
    database.close()
    for values in found:
        assert_allclose(np.ravel(values), wanted, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"calendar": ["heat"]}, "takes a date, and 'heat' is a number"),
        ({"smooth": ["y"]}, "'y' is not a feature"),
        ({"smooth": ["heat"], "categorical": ["heat"]}, "is a category"),
        ({"smooth": ["heat"], "positive": True}, "can't go with `smooth`"),
        ({"calendar": ["day"], "algorithm": "gam"}, "leave `calendar` out"),
    ],
)
def test_refusals_name_their_cause(options, fault):
    with pytest.raises((Invalid, ValidationError), match=fault):
        fit(*demand(30), **options)


@pytest.mark.parametrize("options", [{}, {"algorithm": "ridge", "alpha": 1, "standardize": False}])
@pytest.mark.parametrize("code", ["nonlinear", "autocorrelated"])
def test_advice_on_curves_can_be_followed_and_helps(code, options):
    data, y = demand(900)
    y = y if code == "autocorrelated" else (data["heat"] - 15) ** 2 / 10 + y
    model = fit(data, y, **options)
    advice = [
        one.options for one in findings_of(model)[code].advice if "covariance" not in one.options
    ]
    own = {"smooth": ["heat"]} if code == "nonlinear" else {"calendar": ["day"]}
    assert [advice[0]["algorithm"], *advice[1:]] == ["gam", own]
    for more in advice:
        assert fit(data, y, **options | more).metrics.cv.mse < 0.8 * model.metrics.cv.mse
