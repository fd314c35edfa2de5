"""Intervals cover as they claim, across the range of the predictions."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from leastwise.errors import Invalid
from tests.in_process import correlated, fit, mixed, prediction

NOISES = {
    "even": lambda rng, mean: rng.normal(size=len(mean)),
    "growing": lambda rng, mean: rng.standard_t(4, len(mean)) * mean / 10,
}
ALGORITHMS = ["ols", "gd", "ridge", "lasso", "elastic_net", "huber", "svr", "auto"]


def simulate(seed, n, noise):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 5, size=(n, 2))
    mean = 1 + X @ [4, 1]
    return X, mean + NOISES[noise](rng, mean)


def coverage_by_third(model, X, y, level):
    reply = prediction(model, X, interval=level)
    inside = ((reply.lower <= y) & (y <= reply.upper))[np.argsort(reply.predictions)]
    return np.array([third.mean() for third in np.array_split(inside, 3)])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("n", "trials"), [(200, 25), (2000, 3)])
def test_coverage_in_each_third(algorithm, noise, n, trials):
    models = [fit(*simulate(s, n, noise), algorithm=algorithm, cv=5) for s in range(trials)]
    X, y = simulate(99, 6000, noise)
    coverage = np.mean([coverage_by_third(model, X, y, 0.9) for model in models], axis=0)
    assert_allclose(coverage, 0.9, atol=0.035)


def test_coverage_among_the_rare_large_predictions():
    rng = np.random.default_rng(0)
    x = rng.lognormal(sigma=0.6, size=60_000)
    y = 10 * x + x**1.5 * rng.normal(size=len(x))
    reply = prediction(fit(x[:30_000, None], y[:30_000]), x[30_000:, None], interval=0.95)
    inside = (reply.lower <= y[30_000:]) & (y[30_000:] <= reply.upper)
    assert inside[x[30_000:] > np.quantile(x, 0.96)].mean() == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("kind", ["prediction", "confidence"])
def test_exact_intervals_of_a_logged_target(kind):
    X, y = correlated(0)
    design = sm.add_constant(X)
    wanted = sm.OLS(y, design).fit().get_prediction(design).conf_int(kind == "prediction", 0.2)
    reply = prediction(fit(X, np.exp(y), log=["y"]), X, interval=0.8, interval_type=kind)
    assert_allclose(np.c_[reply.lower, reply.upper], np.exp(wanted))


@pytest.mark.parametrize("algorithm", ["ols", "ridge", "svr"])
@pytest.mark.parametrize("column", ["a", "town"])
def test_an_interval_allows_for_a_value_that_was_averaged(algorithm, column):
    data, y = mixed(1, n=1500, levels=20)
    model = fit(data, y, algorithm=algorithm, cv=5)
    reply = prediction(model, data | {column: [None] * len(y)}, interval=0.9, unseen="average")
    assert np.mean((reply.lower <= y) & (y <= reply.upper)) == pytest.approx(0.9, abs=0.05)


def test_turning_diagnostics_off_leaves_the_intervals_alone():
    X, y = simulate(0, 1500, "growing")
    on, off = (prediction(fit(X, y, diagnostics=d), X, interval=0.9) for d in (True, False))
    assert_allclose(off.upper, on.upper)


def test_an_interval_that_cannot_be_given_says_what_to_do():
    X, y = correlated(0, n=15)
    with pytest.raises(Invalid, match="cv=5"):
        prediction(fit(X, y, algorithm="huber", cv=0), X, interval=0.9)
    with pytest.raises(Invalid, match="at least 19 held-out rows"):
        prediction(fit(X, y, algorithm="ridge"), X, interval=0.95)
    with pytest.raises(Invalid, match="needs an ols"):
        prediction(fit(X, y, algorithm="ridge"), X, interval=0.5, interval_type="confidence")


@pytest.mark.parametrize("covariance", ["hc3", "newey_west"])
def test_exact_intervals_use_the_chosen_covariance(covariance):
    X, y = correlated(0)
    model = fit(X, y, covariance=covariance)
    kind = {"cov_type": "HC3"}
    if covariance == "newey_west":
        kind = {"cov_type": "HAC", "cov_kwds": {"maxlags": model.params["lags"]}}
    wanted = sm.OLS(y, sm.add_constant(X)).fit(use_t=True, **kind).get_prediction()
    for interval_type in ("prediction", "confidence"):
        reply = prediction(model, X, interval=0.95, interval_type=interval_type)
        bounds = wanted.conf_int(obs=interval_type == "prediction")
        assert_allclose(np.column_stack([reply.lower, reply.upper]), bounds, rtol=1e-8)


def test_equal_predictions_get_one_width_whatever_the_order_of_the_rows():
    rng = np.random.default_rng(0)
    y = rng.normal(size=4000) * np.repeat([0.1, 10], 2000)
    X = rng.normal(size=(len(y), 1))
    reply = prediction(fit(X, y, algorithm="lasso", alpha=100), X, interval=0.9)
    assert np.mean((reply.lower <= y) & (y <= reply.upper)) == pytest.approx(0.9, abs=0.02)
