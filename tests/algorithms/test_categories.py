"""Categories in least squares, against statsmodels on 0/1 columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import het_breuschpagan

from leastwise.features.blueprint import Blueprint
from leastwise.fitting import levels
from leastwise.model.model import Model
from tests.in_process import findings_of, fit, predict, prediction, take


def aliased(model):
    return {warning.column for warning in model.warnings if warning.code == "aliased"}


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
@pytest.mark.parametrize("n_firms", [12, 100, 101])
@pytest.mark.parametrize("order", [1, -1])
def test_a_column_fixed_within_each_level_is_aliased(n_firms, covariance, order):
    rng = np.random.default_rng(0)
    firm, x = np.arange(5 * n_firms) // 5, rng.normal(size=5 * n_firms)
    columns = {
        "region": np.char.mod("r%d", firm % 3),
        "size": rng.normal(size=n_firms)[firm],
        "firm": np.char.mod("f%d", firm),
        "x": x,
    }
    y = x + columns["size"] + rng.normal(size=len(x))
    model = fit(dict(list(columns.items())[::order]), y, covariance=covariance, cv=0)
    assert aliased(model) == {"size", "region"}
    for term in ("size", "region[r1]", "region[r2]"):
        assert model.coefficients[term] == 0
        assert model.inference.coefficients[term] is None
    assert model.inference.df_residual == 4 * n_firms - 1


@pytest.fixture
def absorbing(monkeypatch):
    """Absorbs every category of over 10 levels, so that tables can be small."""
    monkeypatch.setattr(levels, "_WORTH_ABSORBING", 10)
    monkeypatch.setattr(levels, "_ALWAYS_AFFORDABLE", 10)
    monkeypatch.setattr(levels, "_MOST_WORK", 0)


def _crossed(rng, n):
    return [rng.integers(size, size=n) for size in (40, 25, 12)]


def _islands(rng, n):
    island = rng.integers(3, size=n)
    return [3 * rng.integers(size, size=n) + island for size in (14, 6)]


def _nested(rng, n):
    shop = rng.integers(48, size=n)
    return [shop % 12, shop, rng.integers(20, size=n)]


def _cohorts(rng, n):
    age, year = rng.integers(15, size=n), rng.integers(12, size=n)
    return [age, year, year - age + 20]


def _trade(rng, n):
    seller, buyer, year = rng.integers(5, size=(3, n))
    return [5 * seller + year, 5 * buyer + year, 5 * seller + buyer]


def _chain(rng, n):
    worker = rng.integers(80, size=n)
    return [worker, (worker + rng.integers(2, size=n)) // 2]


SHAPES = [_crossed, _islands, _nested, _cohorts, _trade, _chain]


def table(shape, n=900):
    """Two numbers that go with the levels, a small category and the large ones."""
    rng = np.random.default_rng(0)
    codes = shape(rng, n)
    a, b, y = sum(rng.normal(size=(3, 100))[:, own] for own in codes) + rng.normal(size=(3, n))
    data = {"a": a + 50, "b": b, "kind": rng.choice(["p", "q", "r"], n)}
    data |= {f"c{place}": np.char.mod("v%02d", own) for place, own in enumerate(codes)}
    return data, 100 + y + 2 * a - b, rng.uniform(0.2, 3, n)


def on_dummies(data, y, weights):
    X = pd.get_dummies(pd.DataFrame(data), drop_first=True, dtype=float)
    return sm.WLS(y, sm.add_constant(X), weights)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("shape", SHAPES)
def test_several_absorbed_categories_give_the_fit_of_their_dummies(absorbing, shape):
    data, y, weights = table(shape)
    model = Model.from_json(fit(data, y, weights).to_json())
    wanted = on_dummies(data, y, weights).fit()
    assert model.predictor.blueprint.layout.n_absorbed == len(data) - 3
    assert_allclose(predict(model, data), wanted.fittedvalues, rtol=1e-11)
    assert model.inference.df_residual == wanted.df_resid
    assert model.inference.f_statistic == pytest.approx(wanted.fvalue, rel=1e-9)
    for ours, theirs in {"a": "a", "b": "b", "kind[q]": "kind_q"}.items():
        assert model.coefficients[ours] == pytest.approx(wanted.params[theirs], rel=1e-9)
        error = model.inference.coefficients[ours].std_error
        assert error == pytest.approx(wanted.bse[theirs], rel=1e-9)
    statistic = het_breuschpagan(np.asarray(wanted.wresid), wanted.model.exog)[0]
    assert model.diagnostics.breusch_pagan.statistic == pytest.approx(statistic)
    assert bool(aliased(model)) == (wanted.df_model + 1 < len(wanted.params))
    assert model.inference.coefficients["c1[v07]"] is None


def test_a_nested_category_and_a_column_that_two_explain_are_aliased(absorbing):
    data, y, _ = table(_nested)
    data["b"] = np.sqrt([int(p[1:]) for p in data["c1"]]) + [int(p[1:]) for p in data["c2"]]
    model = fit(data, y)
    assert aliased(model) == {"b", "c0"}
    assert not any(value for name, value in model.coefficients.items() if name.startswith("c0"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"degree": 3},
        {"positive": True},
        {"algorithm": "gd", "tol": 1e-9},
        {"algorithm": "huber", "cv": 2},
        {"algorithm": "poisson", "cv": 2},
        {"algorithm": "ridge", "alpha": 2},
        {"algorithm": "lasso", "alpha": 0.003},
        {"algorithm": "elastic_net", "alpha": 0.003},
    ],
    ids=str,
)
def test_absorbing_several_categories_changes_no_model(options, request):
    data, y, weights = table(_crossed)
    data["c0"][:2] = "v98", "v99"  # levels that a fold has not seen
    weights = weights if options else None
    dense = fit(data, y, weights, **options)
    request.getfixturevalue("absorbing")
    absorbed = fit(data, y, weights, **options)
    assert absorbed.solver.converged
    assert absorbed.coefficients == pytest.approx(dense.coefficients, abs=2e-4)
    assert absorbed.metrics.cv.rmse == pytest.approx(dense.metrics.cv.rmse, rel=1e-5)
    new = take(data, [3, 4]) | {"c0": ["v01", "new"], "c1": ["new", "new"]}
    ours, theirs = (prediction(m, new, unseen="average", explain=True) for m in (absorbed, dense))
    assert_allclose(ours.predictions, theirs.predictions, atol=1e-4)
    for name in data:
        assert_allclose(ours.contributions[name], theirs.contributions[name], atol=1e-4)
    shares = [{own.column: own.share for own in m.importance} for m in (absorbed, dense)]
    assert shares[0] == pytest.approx(shares[1], abs=0.04)
    if not options:
        for name, test in dense.inference.columns.items():
            assert dict(absorbed.inference.columns[name]) == pytest.approx(dict(test))
        for test in ("breusch_pagan", "reset"):
            wanted = dict(getattr(dense.diagnostics, test))
            assert dict(getattr(absorbed.diagnostics, test)) == pytest.approx(wanted)


@pytest.mark.parametrize("algorithm", ["ridge", "lasso"])
@pytest.mark.parametrize("shape", [_nested, _islands])
def test_a_penalty_is_tuned_as_it_is_on_dummies(algorithm, shape, request):
    data, y, weights = table(shape, n=400)
    dense = fit(data, y, weights, algorithm=algorithm, cv=2)
    request.getfixturevalue("absorbing")
    absorbed = fit(data, y, weights, algorithm=algorithm, cv=2)
    best = [min(trial.rmse for trial in m.tuning.candidates) for m in (absorbed, dense)]
    assert best[0] == pytest.approx(best[1], rel=5e-3)
    same = fit(data, y, weights, algorithm=algorithm, alpha=dense.params["alpha"], cv=0)
    assert_allclose(predict(same, data), predict(dense, data), atol=1e-3)


@pytest.mark.parametrize("covariance", ["HC3", "HAC", "cluster"])
def test_robust_errors_beside_several_absorbed_categories(absorbing, covariance):
    """Leverage is approximate, except in a balanced panel such as this."""
    data, y, _ = table(lambda _, n: np.divmod(np.arange(n), 15), n=600)
    options, theirs = {
        "HC3": ({"covariance": "hc3"}, {}),
        "HAC": ({"covariance": "newey_west"}, {"maxlags": 5}),
        "cluster": ({"cluster": "c0"}, {"groups": np.arange(600) // 15}),
    }[covariance]
    model = fit(data, y, features=list(data), **options)
    wanted = on_dummies(data, y, 1).fit(cov_type=covariance, cov_kwds=theirs)
    assert model.inference.coefficients["a"].std_error == pytest.approx(wanted.bse["a"])


def test_a_large_fit_of_two_categories_lumps_no_level():
    rng = np.random.default_rng(0)
    shop, item, x = *rng.integers(1500, size=(2, 45_000)), rng.normal(size=45_000)
    y = 2 * x + rng.normal(size=1500)[shop] + rng.normal(size=1500)[item] + x[::-1] / 10
    model = fit({"shop": shop, "item": item, "x": x}, y, categorical=["shop", "item"])
    assert (model.warnings, len(model.coefficients)) == ([], 2999)
    assert model.metrics.cv.rmse < 0.11


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"interactions": ["a:kind"]}], ids=str)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_small_categories_are_summed_and_scored_by_code(options, is_weighted, monkeypatch):
    data, y, weights = table(_crossed)
    terms = "a + b + kind + c0 + c1 + c2" + " + a:kind" * ("interactions" in options)
    terms += " + I(a**2) + a:b + I(b**2)" * ("degree" in options)
    wanted = smf.wls(
        f"y ~ {terms}", pd.DataFrame(data | {"y": y}), weights=weights if is_weighted else 1
    ).fit()
    with monkeypatch.context() as patch:
        patch.delattr(Blueprint, "design")  # which writes the 0/1 columns
        model = fit(data, y, weights if is_weighted else None, **options)
        assert_allclose(predict(model, data), wanted.fittedvalues, rtol=1e-10)
    error = model.inference.coefficients["c1[v03]"].std_error
    assert error == pytest.approx(wanted.bse["c1[T.v03]"], rel=1e-8)
    X, residuals = wanted.model.wexog, np.asarray(wanted.wresid)
    leverage = (np.linalg.qr(X)[0] ** 2).sum(axis=1)
    assert_allclose(model.sample.leverage, leverage[model.sample.rows], rtol=1e-4)
    statistic = het_breuschpagan(residuals, wanted.model.exog)[0]
    assert model.diagnostics.breusch_pagan.statistic == pytest.approx(statistic)


def test_a_level_that_fills_a_fold_is_constant_there_whatever_the_weights():
    rng = np.random.default_rng(0)
    x, kind = rng.normal(size=5000), np.where(np.arange(5000) == 7, "rare", "common")
    model = fit({"x": x, "kind": kind, "twin": kind}, x + rng.normal(size=5000), np.full(5000, 0.1))
    assert aliased(model) == {"twin"}
    assert model.metrics.cv.rmse == pytest.approx(1, abs=0.03)


def test_an_absorbed_category_that_holds_the_target_is_named_as_the_leak(absorbing):
    data, _, _ = table(_crossed)
    y = data["a"] + np.sin([int(level[1:]) for level in data["c1"]])
    assert "'a', 'c1'" in findings_of(fit(data, y))["leakage"].message.replace(" and", ",")


@pytest.mark.parametrize("n_firms", [30, 150])
@pytest.mark.parametrize("blur", [0, 1e-8])
def test_a_large_fit_takes_qr_only_for_a_column_that_is_not_quite_aliased(
    n_firms, blur, monkeypatch
):
    rng = np.random.default_rng(0)
    firm, year = rng.integers([n_firms, 40], size=(10_000, 2)).T
    x, own, noise = rng.normal(size=(3, 10_000))
    data = {"firm": firm, "year": year, "x": x, "age": np.sqrt(firm) + year / 7 + x + blur * own}
    if not blur:
        monkeypatch.delattr(Blueprint, "design")  # which QR needs
    model = fit(data, x + own + noise / 10, categorical=["firm", "year"], cv=0)
    assert aliased(model) == (set() if blur else {"age"})
    assert model.metrics.train.rmse == pytest.approx(0.1 if blur else 1, rel=0.05)
