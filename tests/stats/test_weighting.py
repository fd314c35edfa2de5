"""A weighted model's intervals: exact with a row's weight, and of the right size without."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from leastwise.errors import Invalid
from leastwise.model.model import Model
from tests.in_process import correlated, evaluate, findings_of, fit, prediction, standards

NEW = np.array([1.0, 30, 1000, 2000])


def ends(reply):
    return np.column_stack([reply.lower, reply.upper])


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("kind", ["prediction", "confidence"])
def test_intervals_are_those_of_statsmodels(repeats, kind):
    data, y, weights = standards(0, (1, 2, 5, 10, 50, 100, 500, 1000) * repeats)
    line = sm.WLS(y, sm.add_constant(data["conc"]), weights).fit()
    wanted = line.get_prediction(sm.add_constant(NEW), weights=NEW**-2).conf_int(
        kind == "prediction"
    )
    model = Model.from_json(fit(data, y, weights).to_json())
    gappy = np.where(NEW == 30, np.nan, NEW**-2)
    for columns, named in [({"w": NEW**-2}, None), ({"v": gappy, "w": NEW}, "v"), ({}, None)]:
        options = {"interval": 0.95, "interval_type": kind, "weights": named}
        reply = prediction(model, {"conc": NEW} | columns, **options)
        assert_allclose(ends(reply), wanted, rtol=1e-6)


def test_an_unweighted_fit_takes_a_weight_as_a_number_of_replicates():
    X, y = correlated(0)
    wanted = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(weights=np.full(len(y), 3.0))
    data = {f"x{place}": column for place, column in enumerate(X.T)} | {"n": [3] * len(y)}
    reply = prediction(fit(X, y), data, interval=0.95, weights="n")
    assert_allclose(ends(reply), wanted.conf_int(obs=True))


def simulate(seed, n, law):
    rng = np.random.default_rng(seed)
    x, z, lab = rng.lognormal(1, 1, n), rng.normal(size=n), rng.integers(3, size=n)
    mean = 5 + 2 * x + z + lab
    spread = {
        "a power of x": x,
        "a floor, then x": np.hypot(2, x),
        "x and the lab": x**0.5 * 4.0**lab,
        "the mean": np.abs(mean) + 1,
        "replicates": rng.lognormal(0, 1, n),
        "a survey": np.ones(n),
    }[law] / 10
    weights = rng.lognormal(0, 1.5, n) if law == "a survey" else spread**-2
    data = {"x": x, "z": z, "lab": np.char.mod("lab %d", lab)}
    return data, mean + spread * rng.normal(size=n), weights


LAWS = ["a power of x", "a floor, then x", "x and the lab", "the mean", "replicates", "a survey"]


@pytest.mark.parametrize("algorithm", ["ols", "ridge"])
@pytest.mark.parametrize("law", LAWS)
def test_coverage_among_heavy_and_light_rows(algorithm, law):
    models = [fit(*simulate(seed, 300, law), algorithm=algorithm) for seed in range(8)]
    data, y, weights = simulate(99, 3000, law)
    for sent in ({"w": weights}, {}):
        replies = [prediction(model, data | sent, interval=0.9) for model in models]
        inside = np.mean([(own.lower <= y) & (y <= own.upper) for own in replies], axis=0)
        # Without its weight, nothing tells a row of few replicates from one of many.
        n_parts = 1 if law == "replicates" and not sent else 3
        parts = np.array_split(inside[np.argsort(weights)], n_parts)
        assert_allclose([part.mean() for part in parts], 0.9, atol=0.04)


def test_survey_weights_call_for_robust_errors_and_then_bound_the_mean():
    data, y, weights = simulate(0, 300, "a survey")
    advice = findings_of(fit(data, y, weights))["heteroscedastic"].advice
    assert advice[0].options == {"covariance": "hc3"}
    model = fit(data, y, weights, covariance="hc3")
    reply = prediction(model, data, interval=0.95, interval_type="confidence")
    assert 0 < np.median(reply.upper - reply.lower) < 0.15


def test_evaluating_coverage_uses_the_weights():
    model = fit(*simulate(0, 500, "replicates"))
    data, y, weights = simulate(1, 3000, "replicates")
    heavy = np.where(weights > np.median(weights), weights, 0)
    assert evaluate(model, data, y, heavy, interval=0.8).coverage == pytest.approx(0.8, abs=0.05)


def test_weights_that_can_have_no_effect_are_refused():
    data, y, weights = standards(0)
    with pytest.raises(Invalid, match="need `interval`"):
        prediction(fit(data, y, weights), data | {"w": weights}, weights="w")
    with pytest.raises(Invalid, match="take no `weights`"):
        prediction(
            fit(data, y, algorithm="ridge"), data | {"w": weights}, weights="w", interval=0.5
        )
    with pytest.raises(Invalid, match=r"'w', row 0.*below 0"):
        prediction(fit(data, y, weights), data | {"w": -weights}, interval=0.5)
