"""Kernel SVR on landmarks, against the exact solver."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from leastwise.algorithms import svr
from leastwise.algorithms.registry import FitOptions
from leastwise.data.context import RunContext
from leastwise.fitting import fit as fitting
from tests.in_process import fit, predict, prediction


def ripples(n, noise=0.3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    return X, np.sin(2 * X[:, 0]) * X[:, 1] + noise * rng.standard_t(3, n)


def objective(model, X, y, weights):
    function, params = model.predictor.function, model.params
    norm = function.dual @ (function.expansion(function.vectors) - function.intercept)
    beyond = np.maximum(np.abs(y - predict(model, X)) - params["epsilon"], 0)
    return norm / 2 + params["C"] * weights @ beyond


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("noise", [0.01, 0.3])
def test_it_reaches_the_exact_solvers_objective(kernel, noise):
    X, y = ripples(3000, noise)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    options = {"algorithm": "svr", "kernel": kernel}
    exact = fit(X, y, weights, landmarks=0, cv=0, **options)
    model = fit(X, y, weights, landmarks=300, cv=0, **options)
    assert model.solver.converged
    assert model.solver.n_support <= 300
    assert objective(model, X, y, weights) <= 1.003 * objective(exact, X, y, weights)


def test_a_long_table_gets_landmarks_by_default(monkeypatch):
    monkeypatch.setattr(svr, "_EXACT_ROWS", 1500)
    X, y = ripples(2000)
    model = fit(X, y, algorithm="svr", gamma="auto", cv=2)
    assert (model.params["landmarks"], model.n_rows) == (1250, 2000)
    assert model.predictor.function.holds_training_rows
    assert len(prediction(model, X, interval=0.9).lower) == 2000
    assert fit(X[:1500], y[:1500], algorithm="svr", cv=0).params["landmarks"] == 0


def test_fill_values_and_units_change_little():
    X, y = ripples(12_000)
    usual = predict(fit(X, y, algorithm="svr", landmarks=100, cv=0), X)
    y[::1000] = 1e20
    other = predict(fit(X * 1e9, y * 1e-9, algorithm="svr", landmarks=100, cv=0), X * 1e9)
    assert np.median(np.abs(other * 1e9 - usual)) < 0.01


@pytest.mark.parametrize("X", [np.ones((30, 1)), np.arange(30.0)[:, None]], ids=["flat", "line"])
def test_a_constant_target(X):
    model = fit(X, np.full(30, 0.1), algorithm="svr", landmarks=10)
    assert_allclose(predict(model, X), 0.1)


def test_a_source_too_large_for_memory(tmp_path):
    X, y = ripples(3000)
    frame = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    for part in range(3):
        frame[1000 * part : 1000 * (part + 1)].write_parquet(tmp_path / f"{part}.parquet")
    options = {"algorithm": "svr", "landmarks": 50}
    context = RunContext(source_root=tmp_path, max_cells=100)
    streamed = fitting.fit(None, FitOptions(source="*.parquet", target="y", **options), context)
    data = {"a": X[:, 0], "b": X[:, 1]}
    assert_allclose(predict(streamed, data), predict(fit(data, y, **options), data), atol=1e-6)
