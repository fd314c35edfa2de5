"""`solve_for`: a model read backwards."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from leastwise.errors import Invalid
from tests.in_process import fit, mixed, prediction, standards, take, warnings_of


def line(seed, slope, n=12):
    x = np.linspace(0, 10, n)
    return {"x": x}, 3 + slope * x + np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize("slope", [2, -2])
def test_a_line_gives_fiellers_interval(slope):
    data, y = line(0, slope)
    fitted, targets = sm.OLS(y, sm.add_constant(data["x"])).fit(), 3 + slope * np.array([-7, 4, 30])
    reply = prediction(fit(data, y), {"y": targets}, solve_for="x", interval=0.9)
    (a, b), V, t = fitted.params, fitted.cov_params(), stats.t(len(y) - 2).ppf(0.95)
    assert_allclose(reply.predictions, (targets - a) / b, rtol=1e-12)
    for gap, *ends in zip(targets - a, reply.lower, reply.upper, strict=True):
        band = t**2 * np.array([V[1, 1], 2 * V[0, 1], V[0, 0] + fitted.scale])
        assert_allclose(ends, np.sort(np.roots([b * b, -2 * b * gap, gap * gap] - band)), rtol=1e-9)
    assert "in 2 rows" in reply.warnings[0].message


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 2},
        {"log": ["b", "y"]},
        {"interactions": ["b:town"]},
        {"algorithm": "huber"},
        {"algorithm": "svr", "kernel": "poly", "kernel_degree": 1},
    ],
    ids=str,
)
def test_the_ends_are_where_the_band_meets_the_target(options):
    data, y = mixed(0)
    model, rows = fit(data, y + 12 * data["b"], **options), take(data, slice(20))
    targets, b = prediction(model, rows).predictions, rows.pop("b")
    reply = prediction(model, rows | {"y": targets}, solve_for="b", interval=0.9)
    assert_allclose(reply.predictions, b, rtol=1e-9)
    assert_allclose(prediction(model, rows | {"b": reply.lower}, interval=0.9).upper, targets)
    assert_allclose(prediction(model, rows | {"b": reply.upper}, interval=0.9).lower, targets)


def test_a_weighted_calibration_covers_at_both_ends():
    truth, covered = np.repeat([1.5, 30, 800], 20), []
    for seed in range(40):
        model = fit(*standards(seed, (1, 2, 5, 10, 50, 100, 500, 1000)))
        unknowns = {"y": standards(seed + 100, truth)[1]}
        reply = prediction(model, unknowns, solve_for="conc", interval=0.9)
        covered.append((reply.lower <= truth) & (truth <= reply.upper))
    assert_allclose(np.reshape(covered, (40, 3, 20)).mean(axis=(0, 2)), 0.9, atol=0.06)


def test_a_slope_that_may_be_zero_leaves_the_interval_open():
    reply = prediction(fit(*line(1, 0)), {"y": [3]}, solve_for="x", interval=0.99)
    assert np.isnan([reply.lower, reply.upper]).all()
    assert "unbounded" in warnings_of(reply)


def test_an_exact_line_has_an_interval_of_no_width():
    x = np.arange(10.0)
    reply = prediction(fit({"x": x}, 2 * x), {"y": [0, 7, 18]}, solve_for="x", interval=0.9)
    assert_allclose([reply.lower, reply.predictions, reply.upper], [[0, 3.5, 9]] * 3, atol=1e-9)
    assert not reply.warnings


def test_rows_with_no_answer_fail_alone_on_request():
    x = np.arange(10.0)
    model, table = fit({"x": x}, 100 - (x - 10) ** 2, degree=2), {"y": [75, 101, None, 99.75]}
    reply = prediction(model, table, solve_for="x", interval=0.9, on_error="null")
    assert_allclose(reply.predictions, [5, np.nan, np.nan, 9.5])
    assert ("at no 'x'" in reply.errors[1], "is a gap" in reply.errors[2]) == (True, True)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"solve_for": "a"}, "monotonic.*rises and falls"),
        ({"solve_for": "same"}, "does not change"),
        ({"solve_for": "town"}, "numeric feature, not 'town'"),
        ({"solve_for": "bb"}, "'b'"),
        ({"solve_for": "b", "explain": True}, "can't go with"),
    ],
    ids=str,
)
def test_what_cannot_be_solved_is_refused(options, said):
    data, y = mixed(0)
    data["same"] = np.ones(len(y))
    model = fit(data, y + 3 * data["a"] ** 2, degree=2)
    with pytest.raises(Invalid, match=said):
        prediction(model, data | {"y": y}, **options)
