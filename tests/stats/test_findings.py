"""Findings are raised where they are true, and seldom where they are not."""

import re

import numpy as np
import pytest

from tests.in_process import correlated, findings_of, fit, mixed

CLEAN = [{}, {"algorithm": "lasso"}, {"algorithm": "huber"}, {"degree": 2}]
CLEAN += [{"algorithm": "svr", "cv": 0}]  # with folds, it is rightly found to overfit 100 rows
CLEAN += [{"cv_strategy": "time"}, {"algorithm": "lasso", "alpha": 0.2}]


@pytest.mark.parametrize("options", CLEAN, ids=str)
@pytest.mark.parametrize("make", [correlated, mixed])
def test_clean_small_tables_seldom_raise_a_finding(options, make):
    alarms = [findings_of(fit(*make(seed, n=100), **options)) for seed in range(200)]
    assert np.mean(list(map(bool, alarms))) < 0.05


def test_clean_large_tables_seldom_raise_a_finding():
    alarms = [findings_of(fit(*correlated(seed, n=100_000))) for seed in range(40)]
    assert np.mean(list(map(bool, alarms))) < 0.05


def test_a_sure_but_trifling_bend_is_no_finding():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200_000)
    model = fit(x[:, None], x + 0.03 * x**2 + rng.normal(size=len(x)))
    assert model.diagnostics.reset.p_value < 1e-20
    assert not findings_of(model)


FAULTS = {
    "a bend with no slope": (
        "nonlinear",
        "x2",
        "algorithm=gam, or smooth=x2",
        lambda X, e: X[:, 2] ** 2 + e,
    ),
    "a product": ("nonlinear", "x0", "interactions=x", lambda X, e: X[:, 0] * X[:, 1] + e),
    "a funnel": ("heteroscedastic", "x1", "hc3", lambda X, e: e * np.exp(X[:, 1] / 2)),
    "a bow tie": ("heteroscedastic", "x2", "weights", lambda X, e: e * (0.3 + abs(X[:, 2]))),
    "runs": ("autocorrelated", None, "newey_west", lambda X, e: e + np.roll(e, 1)),
    "skew": ("non_normal", None, "huber", lambda X, e: np.exp(e)),
    "a typo": ("outliers", None, "worst: 7", lambda X, e: e + 50 * (np.arange(len(e)) == 7)),
}


@pytest.mark.parametrize(("code", "column", "advice", "noise"), FAULTS.values(), ids=FAULTS)
@pytest.mark.parametrize("n", [300, 30_000])
def test_a_fault_is_named_with_its_column_and_remedy(code, column, advice, noise, n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3))
    model = fit(X, 100 + 2 * X[:, 0] + X[:, 1] + noise(X, rng.normal(size=n)))
    finding = findings_of(model)[code]
    assert finding.column == column
    assert advice in finding.message


@pytest.mark.parametrize("seed", range(5))
def test_one_wild_value_accuses_no_other_row(seed):
    X, y = correlated(seed)
    y[5] = 1000
    found = findings_of(fit(X, y))
    assert found["outliers"].message.startswith("1 row far from the fit (the worst: 5)")
    assert "heteroscedastic" not in found


def test_outliers_do_not_hide_one_another():
    X, y = correlated(0)
    y[::20] += 40
    assert findings_of(fit(X, y))["outliers"].message.startswith("10 rows")


def test_many_small_levels_are_not_unequal_spread():
    assert not findings_of(fit(*mixed(0, n=30_000, levels=6000)))


@pytest.mark.parametrize("other", ["a", "shift"])
def test_an_interaction_with_a_category_is_named_until_it_is_fitted(other):
    data, y = mixed(0, n=1000)
    data["shift"] = np.array(["day", "night"])[np.arange(1000) % 2]
    y += 3 * (data["town"] == "t001") * (data["a"] if other == "a" else data["shift"] == "day")
    pair = re.search(r"interactions=(\w+:\w+)", findings_of(fit(data, y))["nonlinear"].message)[1]
    assert set(pair.split(":")) == {"town", other}
    assert not findings_of(fit(data, y, interactions=[pair]))


def test_unequal_spread_between_levels():
    data, y = mixed(0, n=600)
    y += (data["town"] == "t001") * 4 * np.random.default_rng(1).normal(size=600)
    assert findings_of(fit(data, y))["heteroscedastic"].column == "town"


def test_collinear_columns_are_named_but_powers_are_not():
    X, y = correlated(0)
    assert "collinear" not in findings_of(fit(X, y, degree=5))
    X[:, 1] = X[:, 0] + X[:, 0].std() * np.random.default_rng(1).normal(size=len(y)) / 50
    assert findings_of(fit(X, y))["collinear"].column in ("x0", "x1")
    assert "collinear" not in findings_of(fit(X, y, algorithm="ridge"))


def test_overfitting():
    assert "ridge" in findings_of(fit(*correlated(0, n=60), degree=3))["overfit"].message


@pytest.mark.parametrize("algorithm", ["ols", "lasso", "svr"])
def test_leakage(algorithm):
    X, _ = correlated(0, p=8)
    finding = findings_of(
        fit(X, X[:, 2] / X[:, 2].std() - X[:, 5] / X[:, 5].std(), algorithm=algorithm)
    )
    assert "'x2', 'x5'" in finding["leakage"].message


def test_an_exact_law_is_no_leak_and_its_rounding_errors_are_no_pattern():
    X, _ = correlated(0)
    assert not findings_of(fit(X, X / X.std(axis=0) @ [1, 2, 3, 4]))


def test_independent_rows_are_not_called_autocorrelated():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 400))
    assert "autocorrelated" not in findings_of(fit({"x": x}, 10 + x + noise, fit_intercept=False))
    panel = {"x": x, "firm": np.char.mod("f%d", np.arange(400) // 2)}
    assert "autocorrelated" not in findings_of(fit(panel, x + noise))
    assert "autocorrelated" in findings_of(fit({"x": x}, x + np.diff(noise, prepend=0)))


def test_a_typo_in_a_feature_is_named():
    rng = np.random.default_rng(0)
    x = rng.normal(200, 14, 333)
    y = 50 * x + 400 * rng.normal(size=333)
    x[0] *= 10
    found = findings_of(fit({"x": x}, y))
    assert list(found) == ["outliers"]
    assert re.search(r"worst: 0\b.*features", found["outliers"].message)


def test_a_typo_in_a_minor_feature_hides_no_unequal_spread():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 10, 1000), rng.normal(size=1000)
    y = 3 * x + 2 * z + 0.3 * x**1.5 * rng.normal(size=1000)
    z[0] = 99
    assert {"outliers", "heteroscedastic"} <= set(findings_of(fit({"x": x, "z": z}, y)))


def test_advice_allows_for_filled_gaps():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 500)
    y = 20 * x + x * rng.normal(size=500) / 2
    x[:5] = np.nan
    assert "missing=drop" in findings_of(fit({"x": x}, y))["outliers"].message
    y[:5] = np.nanmean(y)
    assert "hc3" not in findings_of(fit({"x": x}, y))["heteroscedastic"].message
