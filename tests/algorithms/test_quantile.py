import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog
from sklearn.metrics import mean_pinball_loss

from tests.in_process import evaluate, findings_of, fit, predict
from tests.service import expect


def deliveries(n, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.uniform(1, 30, n), rng.integers(2, size=n)])
    return X, 10 + X[:, 0] * (1 + rng.exponential(size=n)) + 5 * X[:, 1]


def least_pinball(X, y, weights, quantile):
    """The optimum of the dual linear programme, by HiGHS."""
    terms, bounds = sm.add_constant(X).T, [(w * (quantile - 1), w * quantile) for w in weights]
    return -linprog(-y, A_eq=terms, b_eq=np.zeros(len(terms)), bounds=bounds).fun / weights.sum()


@pytest.mark.parametrize("quantile", [0.02, 0.5, 0.9])
@pytest.mark.parametrize(("n", "ties"), [(15, False), (400, True), (6000, False)])
def test_it_reaches_the_optimum(quantile, n, ties):
    X, y = map(np.round, deliveries(n)) if ties else deliveries(n)
    weights = np.random.default_rng(1).uniform(0.1, 3, n)
    model = fit(X, y, weights, algorithm="quantile", quantile=quantile, cv=0)
    ours = mean_pinball_loss(y, predict(model, X), alpha=quantile, sample_weight=weights)
    assert model.solver.converged
    assert ours == pytest.approx(least_pinball(X, y, weights, quantile), rel=1e-8)
    assert model.metrics.train.pinball == pytest.approx(ours)
    assert evaluate(model, X, y, weights).metrics.pinball == pytest.approx(ours)


def test_a_fill_value_moves_nothing():
    X, y = deliveries(301)
    near, far = (fit(X[:, :1], np.append(top, y[1:]), algorithm="quantile") for top in (1e3, 1e20))
    assert far.coefficients == pytest.approx(near.coefficients, rel=1e-6)


def test_the_degree_is_chosen_by_pinball_loss():
    """The mean is flat, so squared error would see no reason for a curve."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1500, 1))
    y = (0.1 + x[:, 0] ** 2) * rng.normal(size=1500)
    model = fit(x, y, algorithm="quantile", quantile=0.95, degree="auto")
    straight, curved = model.tuning.candidates[:2]
    assert model.params["degree"] == 2
    assert curved.pinball == pytest.approx(model.metrics.cv.pinball)
    assert curved.pinball < 0.8 * straight.pinball


def test_lopsided_residuals_are_no_sign_of_a_curve():
    X, y = deliveries(3000)
    model = fit({"km": X[:, 0], "zone": X[:, 1].astype(str)}, y, algorithm="quantile", quantile=0.9)
    assert not {"nonlinear", "non_normal"} & findings_of(model).keys()


def test_over_http(api):
    X, y = deliveries(200)
    model = expect(api.post("/fit", X=X.tolist(), y=y.tolist(), algorithm="quantile"), 201)
    assert model["metrics"]["cv"]["pinball"] == pytest.approx(model["metrics"]["cv"]["mae"] / 2)
    assert "Quantile regression" in api.http.get(f"/models/{model['id']}/report").text
    for format in ("sql", "onnx"):
        api.http.get(f"/models/{model['id']}/export?format={format}").raise_for_status()
    assert (
        "pinball" not in expect(api.post("/fit", X=X.tolist(), y=y.tolist()), 201)["metrics"]["cv"]
    )
