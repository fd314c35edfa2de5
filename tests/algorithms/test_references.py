"""Agreement with scikit-learn, statsmodels and exact arithmetic."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR

from leastwise.errors import Invalid
from leastwise.fitting import levels
from tests.in_process import correlated, fit, mixed, predict, prediction, slopes, warnings_of

EXACT = {"tol": 1e-13, "max_iter": 10**6}


def squares():
    return PolynomialFeatures(2, include_bias=False)


PIPELINES = [
    ({"algorithm": "ridge", "alpha": 7}, [StandardScaler(), Ridge(7)]),
    ({"algorithm": "ridge", "alpha": 7, "standardize": False}, [Ridge(7)]),
    (
        {"algorithm": "ridge", "alpha": 7, "fit_intercept": False},
        [StandardScaler(with_mean=False), Ridge(7, fit_intercept=False)],
    ),
    (
        {"algorithm": "ridge", "alpha": 7, "degree": 2},
        [StandardScaler(), squares(), StandardScaler(), Ridge(7)],
    ),
    (
        {"algorithm": "ridge", "alpha": 7, "degree": 2, "standardize": False},
        [squares(), Ridge(7, solver="svd")],
    ),
    ({"algorithm": "ridge", "alpha": 7, "pca": 0.8}, [StandardScaler(), PCA(0.8), Ridge(7)]),
    ({"pca": 2, "standardize": False}, [PCA(2), LinearRegression()]),
    ({"algorithm": "lasso", "alpha": 0.2}, [StandardScaler(), Lasso(0.2, **EXACT)]),
    ({"algorithm": "lasso", "alpha": 0.2, "standardize": False}, [Lasso(0.2, **EXACT)]),
    ({"algorithm": "lasso", "alpha": 0}, [StandardScaler(), LinearRegression()]),
    (
        {"algorithm": "elastic_net", "alpha": 0.1, "l1_ratio": 0.3, "positive": True},
        [StandardScaler(), ElasticNet(0.1, l1_ratio=0.3, positive=True, **EXACT)],
    ),
    ({"algorithm": "elastic_net", "alpha": 0.1, "l1_ratio": 0}, [StandardScaler(), Ridge(20)]),
    ({"positive": True}, [StandardScaler(), LinearRegression(positive=True)]),
    ({"algorithm": "gd", "fit_intercept": False}, [LinearRegression(fit_intercept=False)]),
    ({"algorithm": "gd", "degree": 2}, [StandardScaler(), squares(), LinearRegression()]),
    (
        {"algorithm": "svr", "C": 2, "epsilon": 0.3, "pca": 3, "tol": 1e-7},
        [StandardScaler(), PCA(3), SVR(C=2, epsilon=0.3, gamma=1 / 3, tol=1e-8)],
    ),
    (
        {"algorithm": "svr", "kernel": "poly", "C": 0.2, "epsilon": 0.3, "tol": 1e-7},
        [StandardScaler(), SVR(kernel="poly", C=0.2, epsilon=0.3, gamma=0.25, coef0=1, tol=1e-8)],
    ),
]


@pytest.mark.parametrize(("options", "steps"), PIPELINES, ids=[str(case[0]) for case in PIPELINES])
@pytest.mark.parametrize("seed", [0, 1])
def test_pipelines(options, steps, seed):
    X, y = correlated(seed)
    wanted = make_pipeline(*steps).fit(X, y).predict(X)
    assert_allclose(predict(fit(X, y, **options), X), wanted, atol=1e-4 * y.std())


@pytest.mark.parametrize("shape", [(200, 30), (40, 300)], ids=["long", "wide"])
@pytest.mark.parametrize("alpha", [0.3, 0.01, 1e-4])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_the_elastic_net_meets_its_optimality_conditions(shape, alpha, l1_ratio):
    X, y = correlated(2, *shape)
    X[:, 1] = X[:, 0] + 1e-3 * X[:, 0].std() * np.random.default_rng(0).normal(size=len(y))
    model = fit(X, y, algorithm="elastic_net", alpha=alpha, l1_ratio=l1_ratio, cv=0)
    w, residuals = slopes(model) * X.std(axis=0), y - predict(model, X)
    force = StandardScaler().fit_transform(X).T @ residuals / len(y) - alpha * (1 - l1_ratio) * w
    assert model.solver.converged
    assert residuals.mean() == pytest.approx(0, abs=1e-9)
    assert_allclose(force[w != 0], alpha * l1_ratio * np.sign(w[w != 0]), atol=1e-6)
    assert (np.abs(force[w == 0]) <= alpha * l1_ratio + 1e-6).all()
    assert (w == 0).any() or alpha < 0.3


def test_wide_ridge():
    X, y = correlated(3, 30, 200)
    wanted = make_pipeline(StandardScaler(), Ridge(5)).fit(X[:20], y[:20]).predict(X)
    assert_allclose(predict(fit(X[:20], y[:20], algorithm="ridge", alpha=5), X), wanted)


def test_huber_matches_statsmodels_and_resists_outliers():
    X, y = correlated(0)
    y[::20] += 50
    wanted = sm.RLM(y, sm.add_constant(X), M=sm.robust.norms.HuberT()).fit(tol=1e-12)
    model = fit(X, y, algorithm="huber")
    assert_allclose(predict(model, X), wanted.fittedvalues, atol=1e-4)
    assert model.params["scale"] == pytest.approx(wanted.scale, rel=1e-3)


def test_descent_reaches_the_optimum_of_a_narrow_valley_with_a_falling_loss():
    x = np.random.default_rng(0).uniform(0, 1, size=(300, 1))
    y = np.sin(6 * x[:, 0])
    model = fit(x, y, algorithm="gd", degree=8)
    assert_allclose(predict(model, x), predict(fit(x, y, degree=8), x), atol=1e-4 * y.std())
    assert (np.diff(model.solver.loss_history) <= 0).all()
    assert model.solver.loss_history[-1] == pytest.approx(model.metrics.train.mse, abs=1e-12)


def test_a_given_step_is_plain_descent():
    X, y = correlated(0)
    Z, w = StandardScaler().fit_transform(X), np.zeros(4)
    for epoch in range(5):
        w -= 0.1 / (1 + 0.5 * epoch) * 2 * Z.T @ (Z @ w - y) / len(y)
    model = fit(X, y, algorithm="gd", learning_rate=0.1, decay=0.5, max_iter=5)
    assert_allclose(slopes(model) * X.std(axis=0), w)
    assert (model.solver.converged, warnings_of(model)) == (False, {"not_converged"})
    with pytest.raises(Invalid, match="learning_rate"):
        fit(X, y, algorithm="gd", learning_rate=1)


@pytest.mark.parametrize(
    ("options", "formula"),
    [
        ({"interactions": ["a:town", "a:b"]}, "y ~ a * town + a * b"),
        ({"fit_intercept": False}, "y ~ 0 + town + a + b"),
        (
            {"log": ["b", "y"], "degree": 2},
            "np.log(y) ~ a*np.log(b) + I(a**2) + I(np.log(b)**2) + town",
        ),
        ({"interactions": ["town:c"], "categorical": ["c"]}, "y ~ a + b + town * C(c)"),
    ],
)
def test_formulas(options, formula):
    data, y = mixed(0)
    data |= {"c": np.arange(len(y)) % 4} if "categorical" in options else {}
    wanted = smf.ols(formula, pd.DataFrame(data | {"y": y})).fit()
    model = fit(data, y, **options)
    rows = [model.inference.intercept, *model.inference.coefficients.values()]
    estimates = [model.intercept, *model.coefficients.values()][rows[0] is None :]
    assert_allclose(sorted(estimates), sorted(wanted.params), rtol=1e-8)
    assert_allclose(sorted(row.std_error for row in rows if row), sorted(wanted.bse), rtol=1e-8)
    fitted = np.exp(wanted.fittedvalues) if "log" in options else wanted.fittedvalues
    assert_allclose(predict(model, data), fitted)
    assert model.metrics.train.sse == pytest.approx(((y - fitted) ** 2).sum())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"positive": True},
        {"algorithm": "gd", "cv": 5},
        {"algorithm": "huber", "cv": 3},
        {"algorithm": "ridge", "alpha": 2},
        {"algorithm": "lasso", "alpha": 0.003},
        {"algorithm": "elastic_net", "alpha": 0.003},
    ],
    ids=str,
)
def test_a_category_fitted_as_groups_gives_the_same_model_as_its_columns(options, monkeypatch):
    data, y = mixed(0, n=900, levels=150)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    grouped = fit(data, y, weights, **options)
    monkeypatch.setattr(levels, "_WORTH_ABSORBING", 1000)
    dense = fit(data, y, weights, **options)
    assert grouped.predictor.blueprint.layout.absorbed
    assert not dense.predictor.blueprint.layout.absorbed
    assert grouped.coefficients == pytest.approx(dense.coefficients, abs=5e-4)
    assert [v == 0 for v in grouped.coefficients.values()] == list(slopes(dense) == 0)
    assert grouped.metrics.cv.rmse == pytest.approx(dense.metrics.cv.rmse, rel=1e-4)
    new = {"a": [1.0, 2.0], "b": [2.0, 3.0], "town": ["t007", "nowhere"]}
    ours, theirs = (prediction(m, new, unseen="average", explain=True) for m in (grouped, dense))
    assert_allclose(ours.predictions, theirs.predictions, atol=1e-4)
    assert_allclose(ours.contributions["town"], theirs.contributions["town"], atol=1e-4)
    if not options:
        for name, term in dense.inference.coefficients.items():
            assert grouped.inference.coefficients[name].std_error == pytest.approx(term.std_error)
        for test in ("breusch_pagan", "reset"):
            wanted = dict(getattr(dense.diagnostics, test))
            assert dict(getattr(grouped.diagnostics, test)) == pytest.approx(wanted)
        assert grouped.inference.f_statistic == pytest.approx(dense.inference.f_statistic)
        assert grouped.diagnostics.vif["a"] == pytest.approx(dense.diagnostics.vif["a"])


def test_a_polynomial_kernel_sees_levels_as_0_and_1():
    data, y = mixed(0, n=100)
    scaled = StandardScaler().fit_transform(np.column_stack([data["a"], data["b"]]))
    terms = np.hstack([scaled, pd.get_dummies(data["town"])])
    settings = {"kernel": "poly", "C": 1, "epsilon": 0.1, "gamma": 0.2, "coef0": 1, "tol": 1e-7}
    model = fit(data, y, algorithm="svr", **settings)
    assert_allclose(predict(model, data), SVR(**settings).fit(terms, y).predict(terms), atol=1e-3)


def test_positive_holds_for_the_columns_of_an_interaction():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 10, (2, 200))
    y = a * b - 3 * a + 2 * b + rng.normal(size=200)
    model = fit({"a": a, "b": b}, y, positive=True, interactions=["a:b"])
    wanted = LinearRegression(positive=True).fit(np.column_stack([a, b, a * b]), y)
    assert_allclose(slopes(model), wanted.coef_, atol=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_raw_powers_of_years_fit_a_few_rows_exactly(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers([1950, 30, 1, 2006], [2020, 200, 30, 2011], (20, 4))
    y = 5 * X[:, 1] + 50 * rng.normal(size=20)
    twice = np.arange(20 + 3 * seed) % 20  # from fewer rows than terms to more
    model = fit(X[twice], y[twice], degree=3, fit_intercept=False)
    assert np.count_nonzero(slopes(model)) <= 20
    assert model.metrics.train.rmse < 1
