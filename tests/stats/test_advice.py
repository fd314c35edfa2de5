"""A finding's advice is new, /fit accepts it, and following it helps."""

import numpy as np
import pytest

from tests.in_process import claims, correlated, findings_of, fit, mixed, panel, take


def following(options, advice):
    merged = options | {
        name: [*options.get(name, []), *value] if isinstance(value, list) else value
        for name, value in advice.options.items()
    }
    return {name: value for name, value in merged.items() if value is not None}


def with_noise(law, n=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, law(X, rng.normal(size=n))


def wide_and_tilted():
    """Many terms for the rows, and one row that is extreme in a column, as house sales are."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 40))
    y = X[:, :3].sum(axis=1) + rng.normal(size=300) / 5
    X[0, 0] = 60
    return X, y


BENT = with_noise(lambda X, e: X[:, 0] + X[:, 2] ** 2 + e / 2)
CROSSED = with_noise(lambda X, e: X[:, 0] + 2 * X[:, 0] * X[:, 1] + e)
PRICES = with_noise(lambda X, e: np.exp(X[:, 0] / 2 + e / 3))
TYPOS = with_noise(lambda X, e: X[:, 0] + e + 200 * (np.arange(len(e)) % 100 == 7))
CASES = [
    ("overfit", correlated(0, n=60), {"degree": 3, "covariance": "hc3"}),
    ("overfit", correlated(0, n=60, p=45), {"algorithm": "ridge", "alpha": 1e-6}),
    ("overfit", correlated(0, n=100), {"algorithm": "svr", "gamma": 20, "C": 100}),
    ("overfit", wide_and_tilted(), {}),
    ("underfit", correlated(0), {"algorithm": "ridge", "alpha": 1e4}),
    ("underfit", correlated(0), {"algorithm": "lasso", "alpha": 3}),
    ("underfit", correlated(0), {"algorithm": "svr", "C": 1e-3}),
    ("underfit", correlated(0), {"algorithm": "gd", "learning_rate": 1e-4, "max_iter": 9}),
    ("underfit", with_noise(lambda X, e: X.sum(axis=1) + e), {"pca": 1}),
    ("nonlinear", BENT, {"covariance": "hc3"}),
    ("nonlinear", BENT, {"algorithm": "quantile"}),
    ("nonlinear", BENT, {"algorithm": "lasso", "standardize": False}),
    ("nonlinear", CROSSED, {}),
    ("nonlinear", CROSSED, {"algorithm": "gam", "pairs": 0}),
    ("outliers", TYPOS, {"covariance": "hc3"}),
    ("non_normal", PRICES, {}),
]


@pytest.mark.parametrize(
    ("code", "table", "options"),
    CASES,
    ids=lambda own: str(own)[:60] * (not isinstance(own, tuple)),
)
def test_following_advice_lowers_the_held_out_error(code, table, options):
    model = fit(*table, **options)
    finding = findings_of(model)[code]
    assert finding.advice
    for advice in finding.advice:
        assert advice.text[0].isupper()
        assert not set(advice.text) & set("=`")
        assert next(iter(advice.options)) in finding.message
        better = fit(*table, **following(options, advice))
        metric = "mse" if code == "overfit" else "mae"
        assert getattr(better.metrics.cv, metric) < getattr(model.metrics.cv, metric)
        for later in better.diagnostics.findings:
            assert advice.text not in [again.text for again in later.advice]


def advised(model):
    return [advice.options for finding in model.diagnostics.findings for advice in finding.advice]


def test_the_logarithm_is_advised_only_where_errors_multiply():
    assert {"log": ["y"]} in advised(fit(*PRICES))
    assert {"log": ["y"]} not in advised(fit(*with_noise(lambda X, e: 99 + X[:, 0] + np.exp(e))))


@pytest.mark.parametrize(
    "table", [TYPOS, PRICES, correlated(0, n=40, p=30)], ids=["typos", "prices", "wide"]
)
def test_nothing_that_auto_tried_is_advised(table):
    model = fit(*table, algorithm="auto")
    assert model.diagnostics.findings
    for options in advised(model):
        assert options.keys() - {"algorithm", "alpha", "remainder"} or not options


def test_advice_on_what_auto_chose_names_it():
    X, y = with_noise(lambda X, e: 5 * X[:, 0] + e * (2 + np.tanh(3 * X[:, 1])), n=2000)
    assert {"algorithm": "ols", "covariance": "hc3"} in advised(fit(X, y, algorithm="auto"))


def test_counts_are_never_sent_to_another_algorithm():
    data, y = claims(0, rate=20)
    y[5] = 5000
    model = fit(data, y, algorithm="poisson", exposure="years")
    assert "outliers" in findings_of(model)
    assert not any("algorithm" in options for options in advised(model))


@pytest.mark.parametrize("order", ["by firm", "by year", "shuffled"])
@pytest.mark.parametrize(
    "options", [{}, {"covariance": "hc3"}, {"features": ["x", "year"]}], ids=str
)
def test_a_panel_is_told_to_cluster(order, options):
    data, y = panel(0, n_firms=60)
    rows = {
        "by firm": np.arange(len(y)),
        "by year": np.argsort(data["year"], kind="stable"),
        "shuffled": np.random.default_rng(0).permutation(len(y)),
    }[order]
    data, y = take(data, rows), y[rows]
    model = fit(data, y, **options)
    (advice,) = findings_of(model)["clustered"].advice
    assert not any(own.get("covariance") for own in advised(model))
    clustered = fit(data, y, **following(options, advice))
    assert (clustered.params["cluster"], clustered.coefficients) == ("firm", model.coefficients)
    assert not findings_of(clustered).keys() & {"clustered", "autocorrelated"}


def test_without_inference_a_panel_is_tested_on_whole_firms():
    data, y = panel(0)
    options = {"algorithm": "ridge", "features": ["x"]}
    (advice,) = findings_of(fit(data, y, **options))["clustered"].advice
    assert advice.options == {"cv_strategy": "group", "group": "firm"}
    assert "clustered" not in findings_of(fit(data, y, **following(options, advice)))


def test_only_a_twin_that_adds_nothing_is_to_be_left_out():
    a, gap, noise = np.random.default_rng(0).normal(size=(3, 300))
    data = {"a": a + 9, "twin": a + gap / 5 + 9}
    assert {"exclude": ["twin"]} in advised(fit(data, 3 * a + noise))
    assert advised(fit(data, a + gap + noise)) == [{"algorithm": "ridge"}]
    assert {"exclude": ["twin"]} not in advised(fit(data, 3 * a + noise, log=["twin"]))


def test_a_large_panel_with_numbered_firms_is_told_to_cluster():
    data, y = panel(0, n_firms=4000)
    data["firm"] = np.arange(len(y)) // 8
    assert findings_of(fit(data, y))["clustered"].column == "firm"


@pytest.mark.parametrize(("n", "levels"), [(200, 100), (300, 15), (1000, 200), (20_000, 3000)])
def test_independent_rows_are_not_called_clustered(n, levels):
    for seed in range(20_000 // n // 4 + 1):
        assert "clustered" not in findings_of(fit(*mixed(seed, n, levels), cv=0))


def test_one_series_is_not_called_clustered_by_its_days_or_hours():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=2000), np.convolve(rng.normal(size=2000), np.ones(60), "same")
    day, hour = np.divmod(np.arange(2000), 24)
    model = fit({"x": x, "day": day, "hour": np.char.mod("h%d", hour)}, x + y)
    assert {"covariance": "newey_west"} in advised(model)
    assert "clustered" not in findings_of(model)
