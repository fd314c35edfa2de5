"""Correct digits, against NIST's certified values and arbitrary precision."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.nist import CERTIFIED, correct_digits, load
from tests.in_process import correlated, fit, predict, slopes, warnings_of


def exact_least_squares(columns, y, weights=None):
    with mpmath.workdps(200):
        roots = mpmath.diag(
            [mpmath.sqrt(w) for w in (np.ones(len(y)) if weights is None else weights)]
        )
        X = roots * mpmath.matrix(columns()).T
        return [float(v) for v in mpmath.lu_solve(X.T * X, X.T * roots * mpmath.matrix(y.tolist()))]


@pytest.mark.parametrize("name", CERTIFIED)
def test_nist(name):
    wanted = CERTIFIED[name]
    model = fit(*load(name), degree=wanted["degree"], fit_intercept=wanted["intercept"])
    first = not wanted["intercept"]
    estimates = [model.intercept, *slopes(model)][first:]
    rows = [model.inference.intercept, *model.inference.coefficients.values()][first:]
    assert correct_digits(estimates, wanted["coefficients"]) >= 13
    assert correct_digits([row.std_error for row in rows], wanted["std_errors"]) >= 10


@pytest.mark.parametrize("seed", range(3))
def test_a_weighted_polynomial_of_timestamps_keeps_its_digits(seed):
    rng = np.random.default_rng(seed)
    time, y, weights = 1.7e9 + rng.uniform(0, 1e5, 40), rng.normal(size=40), rng.uniform(1, 9, 40)
    wanted = exact_least_squares(
        lambda: [[mpmath.mpf(t) ** power for t in time] for power in range(6)], y, weights
    )
    model = fit(time[:, None], y, weights, degree=5)
    assert correct_digits([model.intercept, *slopes(model)], wanted) >= 14


def test_raw_powers_sent_as_columns_lose_no_term():
    x, y = load("Filip")
    X = x ** np.arange(1, 11)
    model = fit(X, y)
    wanted = exact_least_squares(lambda: [[1] * len(y), *X.T.tolist()], y)
    assert correct_digits([model.intercept, *slopes(model)], wanted) >= 13


def test_a_large_fit_of_nearly_dependent_columns_is_refined():
    rng = np.random.default_rng(0)
    a, wobble = rng.integers(-(2**30), 2**30, size=40_000), rng.integers(-9, 9, size=40_000)
    X = np.c_[a, a + wobble].astype(float)
    assert_allclose(slopes(fit(X, X @ [3, -2] + 7)), [3, -2], rtol=1e-14)


def test_one_huge_outlier_spoils_no_other_fold():
    X, y = correlated(0, 100, 1)
    X[-1] = 1e10
    model = fit(X, y, cv=4, cv_strategy="time", diagnostics=True)
    early = predict(fit(X[:20], y[:20]), X[20:40])
    assert_allclose(model.sample.out_of_fold[20:40], early, rtol=1e-5)


@pytest.mark.parametrize("algorithm", ["ols", "gd", "huber"])
def test_dependent_and_constant_columns_are_named(algorithm):
    X, y = correlated(0, p=2)
    seconds = 1.7e9 + X[:, 0] / X[:, 0].std() * 100
    data = {"s": seconds, "days": seconds / 86400, "b": X[:, 1], "flat": np.full(len(y), 0.1)}
    model = fit(data, y, algorithm=algorithm)
    assert [w.column for w in model.warnings if w.code == "aliased"] == ["days", "flat"]
    assert model.coefficients["days"] == model.coefficients["flat"] == 0
    assert_allclose(predict(model, data), predict(fit(X, y, algorithm=algorithm), X), atol=1e-4)
    if algorithm == "ols":
        assert model.inference.coefficients["days"] is None
        assert model.inference.df_residual == len(y) - 3


def test_more_terms_than_rows_points_to_ridge():
    model = fit(*correlated(0, 10, 60))
    assert warnings_of(model) == {"underdetermined", "aliased"}
    assert "ridge" in model.warnings[0].message
    assert (model.inference, model.metrics.train.r2) == (None, pytest.approx(1))
    assert len(model.warnings) < 30
