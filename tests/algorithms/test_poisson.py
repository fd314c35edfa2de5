"""Counts, against statsmodels' GLM and by simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.metrics import mean_poisson_deviance

from leastwise.errors import Invalid
from leastwise.model.coefficients import describes_its_predictor
from leastwise.model.model import Model
from tests.in_process import claims, evaluate, findings_of, fit, predict, prediction, warnings_of

POISSON = {"algorithm": "poisson", "exposure": "years"}


def glm(formula, data, y, weights=None, **options):
    frame = pd.DataFrame(data | {"y": y})
    family = sm.families.Poisson()
    model = smf.glm(formula, frame, family=family, exposure=frame.years, var_weights=weights)
    return model.fit(tol=1e-13, use_t=True, **options)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_plans", [3, 110])
def test_a_fit_is_that_of_statsmodels(n_plans, weighted):
    data, y = claims(0, 1500, n_plans, rate=3, spread=0.3)
    weights = np.random.default_rng(0).uniform(0.8, 1.5, len(y)) if weighted else None
    wanted = glm("y ~ age + I(age**2) + plan", data, y, weights, scale="X2")
    model = Model.from_json(fit(data, y, weights, degree=2, **POISSON).to_json())
    order = [-2, -1, *range(1, n_plans)]
    got, terms = model.inference, model.inference.coefficients.values()
    assert_allclose(list(model.coefficients.values()), wanted.params.iloc[order], rtol=1e-7)
    assert_allclose([term.std_error for term in terms], wanted.bse.iloc[order], rtol=1e-6)
    assert_allclose([term.p_value for term in terms], wanted.pvalues.iloc[order], rtol=1e-5)
    assert (model.intercept, got.dispersion) == pytest.approx((wanted.params.iloc[0], wanted.scale))
    plans = wanted.f_test(np.eye(len(wanted.params))[1:n_plans])
    assert got.columns["plan"].f_statistic == pytest.approx(plans.fvalue)
    assert list(got.columns) == ["age", "plan"]
    assert got.aic == pytest.approx(glm("y ~ age + I(age**2) + plan", data, y, weights).aic)
    assert_allclose(predict(model, data), wanted.fittedvalues, rtol=1e-7)
    deviance = mean_poisson_deviance(y, wanted.fittedvalues, sample_weight=weights)
    assert model.metrics.train.deviance == pytest.approx(deviance)
    assert describes_its_predictor(model)


def test_clustered_errors_and_the_interval_of_the_mean():
    data, y = claims(0, 1000, 40, spread=0.5)
    groups = {"groups": np.unique(data["plan"], return_inverse=True)[1]}
    wanted = glm("y ~ age", data, y, cov_type="cluster", cov_kwds=groups)
    model = fit(data, y, cluster="plan", **POISSON)
    got = model.inference.coefficients["age"]
    assert (got.std_error, got.p_value) == pytest.approx((wanted.bse.age, wanted.pvalues.age))
    row = {"age": [0], "years": [2]}
    reply = prediction(model, row, interval=0.95, interval_type="confidence")
    assert_allclose([*reply.lower, *reply.upper], 2 * np.exp(wanted.conf_int().iloc[0]), rtol=1e-6)


def test_folds_are_fits_of_their_own_rows():
    data, y = claims(0, 600)
    model = fit(data, y, cv=2, cv_strategy="time", **POISSON)
    losses = []
    for stop in (200, 400):
        past, coming = (
            {k: v[rows] for k, v in data.items()} for rows in np.s_[:stop, stop : stop + 200]
        )
        fold = fit(past, y[:stop], cv=0, **POISSON)
        losses.append(evaluate(fold, coming, y[stop : stop + 200]).metrics.deviance)
    assert model.metrics.cv.deviance == pytest.approx(np.mean(losses), rel=1e-4)


@pytest.mark.parametrize(("rate", "spread"), [(0.1, 0), (2, 0), (2, 0.7), (300, 0.2)])
def test_intervals_cover_small_and_large_counts(rate, spread):
    data, y = claims(99, 6000, rate=rate, spread=spread)
    models = [fit(*claims(seed, 1000, rate=rate, spread=spread), **POISSON) for seed in range(4)]
    replies = [prediction(model, data, interval=0.9) for model in models]
    inside = np.mean([(own.lower <= y) & (y <= own.upper) for own in replies], axis=0)
    thirds = np.array_split(inside[np.argsort(replies[0].predictions)], 3)
    assert_allclose([third.mean() for third in thirds], 0.9, atol=0.035)
    assert replies[0].lower.min() >= 0


def test_standard_errors_allow_for_overdispersion():
    def covers(seed):
        data, _ = claims(seed, 300)
        lumpy = 4 * np.random.default_rng(seed).poisson(
            data["years"] * np.exp(data["age"] / 40 - 2)
        )
        term = fit(data, lumpy, cv=0, diagnostics=False, **POISSON).inference.coefficients["age"]
        return term.lower < 1 / 40 < term.upper

    assert np.mean([covers(seed) for seed in range(100)]) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("rate", [0.05, 1, 50])
def test_true_counts_seldom_raise_a_finding(rate):
    alarms = [
        findings_of(fit(*claims(seed, 400, rate=rate), cv=0, **POISSON)) for seed in range(40)
    ]
    assert np.mean(list(map(bool, alarms))) <= 0.05


def test_a_bend_is_found_and_the_degree_chosen_by_deviance():
    data, _ = claims(0)
    y = np.random.default_rng(0).poisson(data["years"] * np.exp(1 - ((data["age"] - 45) / 20) ** 2))
    assert findings_of(fit(data, y, **POISSON))["nonlinear"].column == "age"
    model = fit(data, y, degree="auto", **POISSON)
    assert model.params["degree"] == 2
    assert model.tuning.candidates[1].deviance == pytest.approx(model.metrics.cv.deviance)


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
@pytest.mark.parametrize(("n_plans", "empty"), [(3, "p001"), (3, "p000"), (110, "p001")])
def test_a_level_with_only_zeros_has_no_p_value_and_changes_nothing(n_plans, empty, covariance):
    data, y = claims(0, 1500, n_plans, rate=3)
    others = data["plan"] != empty
    model = fit(data, y * others, covariance=covariance, **POISSON)
    assert (model.solver.converged, warnings_of(model)) == (True, {"only_zeros"})
    assert model.inference.coefficients["plan[p001]"] is None
    wanted = fit(data, y, 1.0 * others, covariance=covariance, **POISSON).inference
    got = model.inference.coefficients["age"]
    assert (got.std_error, got.t) == pytest.approx(
        (wanted.coefficients["age"].std_error, wanted.coefficients["age"].t), rel=1e-5
    )


def test_the_exposure_has_a_share_of_the_importance():
    data, y = claims(0, n_plans=1, rate=100)
    variances = {"years": np.log(data["years"]).var(), "age": (data["age"] / 40).var(), "plan": 0}
    shares = {entry.column: entry.share for entry in fit(data, y, **POISSON).importance}
    wanted = {name: own / sum(variances.values()) for name, own in variances.items()}
    assert shares == pytest.approx(wanted, abs=0.01)


def test_no_count_in_no_exposure_is_no_information():
    data, y = claims(0)
    data["years"][0] = y[0] = 0
    model = fit(data, y, **POISSON)
    assert (model.n_rows, warnings_of(model)) == (len(y) - 1, {"dropped_rows"})


def test_steep_and_exact_curves_converge():
    x = np.linspace(0, 30, 200)
    for y in (np.exp(x), np.round(np.exp(x - 10)), np.where(x == 30, 1e9, x.round() % 3)):
        model = fit({"x": x}, y, algorithm="poisson", cv=0)
        assert model.solver.converged
        assert (y - predict(model, {"x": x})) @ x / (y @ x) == pytest.approx(0, abs=1e-8)


def test_an_exposure_that_never_varied_still_scales_predictions_and_is_explained():
    data, y = claims(0)
    model = fit(data | {"years": np.ones(len(y))}, y, **POISSON)
    reply = prediction(
        model, {"age": [40, 40], "plan": ["p000"] * 2, "years": [1, 3]}, explain=True
    )
    assert reply.predictions[1] == pytest.approx(3 * reply.predictions[0])
    assert_allclose(reply.baseline + sum(reply.contributions.values()), np.log(reply.predictions))


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        (lambda data, y: y.__setitem__(7, -1), {}, "row 7: -1 is below 0"),
        (lambda data, y: y.fill(0), {}, "Every count"),
        (
            lambda data, y: (data["years"].__setitem__(3, 0), y.fill(1)),
            {},
            "row 3.*can't be an exposure",
        ),
        (lambda data, y: data["years"].__setitem__(3, np.nan), {}, "row 3.*can't be an exposure"),
        (lambda data, y: y.fill(1), {"log": ["y"]}, "log link already"),
        (lambda data, y: None, {"features": ["age", "years"]}, "is the `exposure`"),
    ],
)
def test_what_is_no_count_or_exposure_is_refused(change, options, said):
    data, y = claims(0)
    change(data, y)
    with pytest.raises(Invalid, match=said):
        fit(data, y, **POISSON, **options)
