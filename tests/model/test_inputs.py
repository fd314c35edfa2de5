"""Columns, gaps, unseen values and options that make no sense."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.algorithms.registry import FitOptions
from leastwise.data.context import RunContext
from leastwise.errors import Invalid, TooLarge
from tests.in_process import (
    correlated,
    evaluate,
    fit,
    mixed,
    predict,
    prediction,
    take,
    warnings_of,
)


def test_terms_are_ordered_and_never_share_a_name():
    rng = np.random.default_rng(0)
    data = {"town": ["x", "y", None] * 10, "a": rng.normal(size=30), "a^2": rng.normal(size=30)}
    names = ["a", "a^2", "a^2'", "a*a^2", "a^2^2", "town[x]", "town[y]", "town[(missing)]"]
    y = rng.normal(size=30)
    assert list(fit(data, y, degree=2, algorithm="ridge").coefficients) == names
    names.remove("town[x]")
    assert list(fit(data, y, degree=2).coefficients) == names


def test_numeric_levels_are_ordered_by_value():
    model = fit({"hour": [10, 2, -1, 2.5] * 3}, np.arange(12.0), categorical=["hour"])
    assert list(model.coefficients) == ["hour[2]", "hour[2.5]", "hour[10]"]


def test_gaps():
    data = {"a": [1, None, 3, 4, 8, 2], "town": ["x", "y", None, "x", "y", "x"]}
    y = [1, 2, 3, 4, 6, None]
    filled = fit(data, y)
    assert (filled.n_rows, warnings_of(filled)) == (5, {"imputed", "dropped_rows", "no_inference"})
    assert_allclose(*predict(filled, {"a": [None, 4], "town": [None, None]}))
    assert fit(data, y, missing="drop").n_rows == 3
    assert fit(data, y, missing="drop", features=["a"]).n_rows == 4
    with pytest.raises(Invalid, match=r"'a', row 1.*missing=impute"):
        fit(data, y, missing="error")


@pytest.mark.parametrize("column", ["a", "town"])
def test_an_unseen_value_is_refused_or_averaged(column):
    data, y = mixed(0)
    model = fit(data, y, degree=2, features=[column])
    new = {"a": [0.0, None], "town": ["t000", "Hull"]}
    with pytest.raises(Invalid, match=f"'{column}', row 1.*unseen=average"):
        predict(model, new)
    reply = prediction(model, new, unseen="average")
    assert (reply.predictions[1], warnings_of(reply)) == (pytest.approx(y.mean()), {"unseen"})


def test_values_far_outside_the_training_range_warn():
    model = fit([[0], [5], [10]], [1, 2, 4])
    assert not prediction(model, [[-4], [14]]).warnings
    reply = prediction(model, [[3], [40], [-30]])
    assert (warnings_of(reply), reply.unusual["outside_range"]) == ({"extrapolation"}, 2)
    with pytest.raises(Invalid, match="row 1 overflows"):
        predict(fit([[0], [5], [10]], [1, 2, 4], log=["y"]), [[1], [1e300]])


def test_contributions_sum_to_the_prediction_and_average_zero():
    data, y = mixed(0)
    model = fit(data, y, degree=2, interactions=["a:town"], log=["y"], algorithm="lasso")
    reply = prediction(model, data, explain=True)
    parts = np.array(list(reply.contributions.values()))
    assert list(reply.contributions) == list(data)
    assert_allclose(reply.baseline + parts.sum(axis=0), np.log(reply.predictions))
    assert_allclose(parts.mean(axis=1), 0, atol=1e-12)
    with pytest.raises(Invalid, match="linear models"):
        prediction(fit(data, y, algorithm="svr"), data, explain=True)


def test_evaluation_weighs_rows_and_skips_those_that_do_not_count():
    data, y = mixed(0)
    model, weights = fit(data, y), np.arange(len(y)) % 3.0
    errors = y - predict(model, data)
    data["town"][:2], y[1] = "Hull", np.nan
    got = evaluate(model, data, y, weights, residuals=True)
    counted = (weights > 0) & ~np.isnan(y)
    assert got.metrics.n == counted.sum()
    assert got.metrics.mae == pytest.approx(np.average(abs(errors), weights=weights * counted))
    assert_allclose(got.residuals, np.where(counted, errors, np.nan))
    with pytest.raises(Invalid, match="No row can be scored"):
        evaluate(model, take(data, [1]), y[1:2])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"alpha": 1}, "ols does not use `alpha`"),
        ({"algorithm": "svr", "kernel": "linear", "gamma": 1}, "`gamma` has no effect"),
        ({"algorithm": "gd", "batch_size": 8}, "method=batch"),
        ({"algorithm": "lasso", "cv": 0}, "nothing to tune by"),
        ({"algorithm": "lasso", "alpha": 1, "alpha_rule": "1se"}, "alpha_rule"),
        ({"algorithm": "svr", "fit_intercept": False}, "always has an intercept"),
        ({"positive": True, "degree": 2}, "`degree` above 1"),
        ({"positive": True, "pca": 2}, "`pca`"),
        ({"pca": 2, "covariance": "hc3"}, "no standard errors"),
        ({"group": "town"}, "cv_strategy=group"),
        ({"pca": 1.5}, "whole number"),
        ({"cv": 1}, "at least 2"),
    ],
)
def test_options_that_make_no_sense(options, words):
    with pytest.raises(ValueError, match=words):
        FitOptions(**options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"log": ["a"]}, r"'a', row \d+.*no logarithm"),
        ({"log": ["town"]}, "numeric features"),
        ({"interactions": ["a"]}, "pairs such as"),
        ({"interactions": ["a:twon"]}, "Did you mean 'town'"),
        ({"interactions": ["a:b"], "exclude": ["b"]}, "not a feature"),
        ({"features": ["a", "y"]}, "can't be a feature"),
        ({"exclude": ["a", "b", "town"]}, "No column is left"),
        ({"pca": 9}, "more than the 5 terms"),
        ({"test_size": 0.999}, "at least 2 rows"),
        ({"weights": -np.ones(240)}, "can't be a weight"),
    ],
)
def test_options_that_do_not_suit_the_table(options, words):
    with pytest.raises(Invalid, match=words):
        fit(*mixed(0), **options)


def test_limits_are_checked_before_the_work():
    with pytest.raises(TooLarge, match="LEASTWISE_MAX_TERMS"):
        fit(*correlated(0, p=60), degree=9)
    estimates = []
    fit(*correlated(0, 2000, 30), degree=2, context=RunContext(reserve_memory=estimates.append))
    assert max(estimates) > 8 * 2000 * 495
