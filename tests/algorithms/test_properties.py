"""What must hold for every algorithm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastwise.model.model import Model
from leastwise.solvers import summary
from tests.in_process import correlated, evaluate, fit, mixed, predict, prediction, slopes, take

# Options, and how closely two routes to the same optimum agree, in units of y.
ALGORITHMS = {
    "ols": ({}, 1e-6),
    "positive": ({"positive": True}, 1e-6),
    "pca": ({"pca": 2}, 1e-6),
    "polynomial": ({"degree": 3}, 1e-5),
    "gd": ({"algorithm": "gd"}, 1e-4),
    "stochastic": ({"algorithm": "gd", "method": "stochastic"}, 0.1),
    "minibatch": ({"algorithm": "gd", "method": "minibatch"}, 0.1),
    "ridge": ({"algorithm": "ridge"}, 1e-6),
    "polynomial ridge": ({"algorithm": "ridge", "degree": 2}, 1e-5),
    "lasso": ({"algorithm": "lasso"}, 1e-4),
    "elastic_net": ({"algorithm": "elastic_net"}, 1e-4),
    "huber": ({"algorithm": "huber"}, 1e-5),
    "rbf": ({"algorithm": "svr"}, 0.02),
    "linear svr": ({"algorithm": "svr", "kernel": "linear"}, 1e-3),
    "poly svr": ({"algorithm": "svr", "kernel": "poly", "kernel_degree": 2}, 0.02),
    "quantile": ({"algorithm": "quantile", "quantile": 0.6}, 1e-5),
    "gam": ({"algorithm": "gam"}, 1e-2),
    "gam with a remainder": ({"algorithm": "gam", "remainder": True}, 0.05),
    "auto": ({"algorithm": "auto"}, 1e-4),
}
every_algorithm = pytest.mark.parametrize(
    ("options", "tolerance"), ALGORITHMS.values(), ids=ALGORITHMS
)


@every_algorithm
@pytest.mark.parametrize("seed", range(3))
def test_shifts_units_and_column_order_change_nothing(options, tolerance, seed):
    X, y = correlated(seed)
    moved = (X / X.std(axis=0) * [1e4, 1e-120, 1e90, 1] + [1.7e9, 0, 0, -3])[:, ::-1]
    if "degree" in options or options.get("algorithm") == "auto":  # cubes of those would overflow
        moved = (X / X.std(axis=0) * [1e4, 1e-20, 1e20, 1] + [1.7e9, 0, 0, -3])[:, ::-1]
    # The elastic net's two penalties scale differently with y, by its definition.
    unit = 1 if options.get("algorithm") in ("elastic_net", "auto") else 1e-7
    other = fit(moved, (y + 1000) * unit, **options)
    assert_allclose(
        predict(other, moved) / unit - 1000, predict(fit(X, y, **options), X), atol=tolerance
    )


@every_algorithm
def test_a_zero_weight_is_a_dropped_row(options, tolerance):
    data, y = mixed(0)
    weights = np.arange(len(y)) % 4 * 0.5
    y[0], data["a"][4], data["town"][8] = 1e9, 1e9, "lone"
    kept = weights > 0
    weighted = fit(data, y, weights, **options)
    dropped = fit(take(data, kept), y[kept], weights[kept], **options)
    assert (weighted.n_rows, weighted.features) == (kept.sum(), dropped.features)
    assert weighted.metrics == dropped.metrics
    assert_array_equal(predict(weighted, take(data, kept)), predict(dropped, take(data, kept)))


@every_algorithm
def test_a_json_round_trip_predicts_bit_for_bit(options, tolerance):
    data, y = mixed(1)
    data["a"][::9] = np.nan
    model = fit(data, y, cv=4, test_size=0.1, **options)
    reloaded = Model.from_json(model.to_json())
    assert reloaded.to_json() == model.to_json()
    before, after = (prediction(m, data, interval=0.9) for m in (model, reloaded))
    assert_array_equal([before.predictions, before.lower], [after.predictions, after.lower])


@every_algorithm
def test_coefficients_and_metrics_describe_the_predictions(options, tolerance):
    X, y = correlated(4)
    model = fit(X, y, **options)
    assert model.solver.converged
    assert dict(evaluate(model, X, y).metrics) == pytest.approx(dict(model.metrics.train))
    if model.coefficients and model.params["degree"] == 1:
        assert_allclose(model.intercept + X @ slopes(model), predict(model, X), atol=1e-9)


@every_algorithm
def test_the_size_of_blocks_changes_nothing(options, tolerance, monkeypatch):
    data, y = mixed(2, n=5000 if options.get("algorithm") not in ("svr", "auto") else 2100)
    whole = fit(data, y, test_size=0.2, **options)
    monkeypatch.setattr(summary, "_BLOCK_CELLS", 1)
    blocked = fit(data, y, test_size=0.2, **options)
    assert_allclose(predict(blocked, data), predict(whole, data), atol=tolerance)
    assert blocked.sample.rows == whole.sample.rows
    assert blocked.diagnostics.durbin_watson == pytest.approx(
        whole.diagnostics.durbin_watson, abs=tolerance
    )


FIXED = {
    "ols": {},
    "gd": {"algorithm": "gd", "tol": 1e-10},
    "ridge": {"algorithm": "ridge", "alpha": 20, "degree": 2},
    "lasso": {"algorithm": "lasso", "alpha": 0.1},
    "elastic_net": {"algorithm": "elastic_net", "alpha": 0.1, "pca": 3},
    "svr": {"algorithm": "svr", "epsilon": 0.2, "tol": 1e-8},
}


@pytest.mark.parametrize("options", FIXED.values(), ids=FIXED)
def test_whole_weights_are_repeated_rows_in_any_order(options):
    data, y = mixed(3)
    data["b"][::7] = np.nan
    counts = np.arange(len(y)) % 3 + 1
    repeats = np.random.default_rng(0).permutation(np.repeat(np.arange(len(y)), counts))
    weighted = fit(data, y, counts.astype(float), **options)
    repeated = fit(take(data, repeats), y[repeats], **options)
    assert_allclose(predict(weighted, data), predict(repeated, data), atol=1e-5)
    assert weighted.metrics.train.mae == pytest.approx(repeated.metrics.train.mae, rel=1e-5)


@every_algorithm
@pytest.mark.parametrize("case", ["constant target", "constant columns", "three rows", "wide"])
def test_degenerate_tables_give_a_model_or_a_reason(options, tolerance, case):
    X, y = correlated(
        5, n={"three rows": 3, "wide": 12}.get(case, 30), p=20 if case == "wide" else 3
    )
    if case == "constant target":
        y[:] = 0.1
    if case == "constant columns":
        X[:] = 0.3
        X[::2] = 0.1 + 0.2
    model = Model.from_json(fit(X, y, **options).to_json())
    predictions = predict(model, X)
    assert np.mean((predictions - y) ** 2) <= 1.3 * y.var() + 1e-30
    if case.startswith("constant"):
        assert np.ptp(predictions) < 1e-15
