"""`importance`, against refits in every order and against what the data was made from."""

from itertools import permutations

import numpy as np
import pytest

from leastwise.algorithms.registry import APPROACHES
from tests.in_process import correlated, fit, mixed, predict


def shares_of(model):
    return {entry.column: entry.share for entry in model.importance}


def average_gains(blocks, y, orders):
    """`blocks` maps each tuple of column names to the design columns that they make."""
    gains = {}
    for order in orders:
        before = y.var()
        for count, name in enumerate(order, 1):
            present = [own for names, own in blocks.items() if set(names) <= set(order[:count])]
            X = np.column_stack([np.ones(len(y)), *present])
            after = (y - X @ np.linalg.lstsq(X, y)[0]).var()
            gains[name], before = gains.get(name, 0) + before - after, after
    return {name: gain / sum(gains.values()) for name, gain in gains.items()}


@pytest.mark.parametrize(
    ("levels", "interactions", "tolerance"), [(4, [], 1e-6), (4, ["a:town"], 1e-6), (120, [], 0.01)]
)
def test_least_squares_shares_are_average_gains_in_r2(levels, interactions, tolerance):
    data, y = mixed(0, n=600, levels=levels)
    towns = 1.0 * (data["town"][:, None] == np.unique(data["town"]))
    blocks = {("a",): data["a"], ("b",): data["b"], ("town",): towns}
    if interactions:
        y = y + 3 * data["a"] * towns[:, 1]
        blocks["a", "town"] = towns * data["a"][:, None]
    wanted = average_gains(blocks, y, permutations(data))
    assert shares_of(fit(data, y, interactions=interactions)) == pytest.approx(
        wanted, abs=tolerance
    )


def test_sampled_orders_come_close():
    X, y = correlated(1, p=9)
    blocks = {(f"x{place}",): column for place, column in enumerate(X.T)}
    names, rng = [name for (name,) in blocks], np.random.default_rng(0)
    orders = [np.roll(own, k) for own in rng.permuted([names] * 60, axis=1) for k in range(9)]
    assert shares_of(fit(X, y)) == pytest.approx(average_gains(blocks, y, orders), abs=0.025)


@pytest.mark.parametrize("algorithm", APPROACHES)
def test_every_algorithm_ranks_columns_whatever_their_units_and_spelling(algorithm):
    data, y = mixed(0)
    data["noise"], y = (
        np.random.default_rng(1).normal(size=len(y)),
        np.round(y + 3 * data["a"] + 20),
    )
    shares = shares_of(fit(data, y, algorithm=algorithm))
    assert (next(iter(shares)), list(shares)[-1]) == ("a", "noise")
    assert sum(shares.values()) == pytest.approx(1, abs=1e-5)
    other = data | {"b": data["b"] * 1000, "town": np.char.replace(data["town"], "t000", "z")}
    assert shares_of(fit(other, y, algorithm=algorithm)) == pytest.approx(shares, abs=2e-3)


def test_twins_that_cancel_do_not_lead():
    a, twin, gap, noise = np.random.default_rng(0).normal(size=(4, 300))
    data = {"twin": twin, "other": twin + gap / 1e4, "a": a}
    assert shares_of(fit(data, a + gap / 5 + noise))["a"] > 0.9


def test_a_column_that_the_lasso_drops_has_no_share():
    a, noise = np.random.default_rng(0).normal(size=(2, 300))
    model = fit({"a": a, "echo": a + noise}, a, algorithm="lasso", alpha=0.1)
    assert shares_of(model) == {"a": 1, "echo": 0}


@pytest.mark.parametrize("n_columns", [4, 40])
def test_a_kernel_credits_a_pure_interaction(n_columns):
    X = np.random.default_rng(0).normal(size=(500, n_columns)) * 0.1
    X[:, 1:3] *= 10
    y = X[:, 1] * X[:, 2] + (X[:, 1] + X[:, 2]) * (n_columns > 30)
    shares = shares_of(fit(X, y, algorithm="svr", standardize=False, cv=0))
    assert shares["x1"] == pytest.approx(0.5, abs=0.15)
    assert shares["x1"] + shares["x2"] > 0.95


def test_gam_splits_a_pair_between_its_columns():
    X = np.random.default_rng(0).normal(size=(1000, 4))
    shares = shares_of(fit(X, X[:, 0] ** 2 / 2**0.5 + X[:, 1] * X[:, 2], algorithm="gam", cv=0))
    assert shares == pytest.approx({"x0": 0.5, "x1": 0.25, "x2": 0.25, "x3": 0}, abs=0.07)


@pytest.mark.parametrize("n_rows", [300, 2000])
def test_hundreds_of_columns(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 450))
    model = fit(X, X[:, [7, 400]] @ [2, 1], algorithm="ridge", alpha=1, cv=0, diagnostics=False)
    shares = shares_of(model)
    assert list(shares)[:2] == ["x7", "x400"]
    assert len(shares) == 450
    assert shares["x7"] / shares["x400"] == pytest.approx(4, rel=0.3)


def test_hundreds_of_terms_in_a_few_columns():
    data, y = mixed(0, n=3000, levels=450)
    model = fit(data, y, algorithm="ridge", alpha=1, fit_intercept=False, cv=0, diagnostics=False)
    of_a = (model.coefficients["a"] * data["a"]).var() / predict(model, data).var()
    assert shares_of(model)["a"] == pytest.approx(of_a, abs=0.05)


def test_a_constant_prediction_gives_no_shares():
    X, y = correlated(0)
    assert set(shares_of(fit(X, y, algorithm="lasso", alpha=1e6)).values()) == {0}
