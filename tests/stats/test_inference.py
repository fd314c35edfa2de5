"""Standard errors and tests, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
from statsmodels.stats.outliers_influence import OLSInfluence, variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson, jarque_bera

from leastwise.errors import Invalid
from leastwise.solvers import summary
from tests.in_process import correlated, fit, mixed, panel, predict, warnings_of

COVARIANCES = {
    "classical": {},
    "hc3": {"cov_type": "HC3"},
    "newey_west": {"cov_type": "HAC", "cov_kwds": {"maxlags": 9}},
}


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(summary, "_BLOCK_CELLS", 1)


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_inference(covariance, weighted, intercept):
    X, y = correlated(0, n=5000)
    y = y / 20 + np.convolve(np.random.default_rng(1).normal(size=5000), np.ones(3), "same")
    weights = np.random.default_rng(2).uniform(0.1, 3, 5000) if weighted else None
    reference = sm.WLS(y, sm.add_constant(X) if intercept else X, weights if weighted else 1.0)
    wanted = reference.fit(use_t=True, **COVARIANCES[covariance])
    got = fit(X, y, weights, covariance=covariance, fit_intercept=intercept).inference
    rows = [dict(row).values() for row in (got.intercept, *got.coefficients.values()) if row]
    table = np.c_[wanted.bse, wanted.tvalues, wanted.pvalues, wanted.conf_int()]
    assert_allclose(list(map(list, rows)), table, rtol=1e-7)
    assert_allclose(
        [got.r2, got.adjusted_r2, got.f_statistic, got.f_p_value, got.aic, got.bic],
        [
            wanted.rsquared,
            wanted.rsquared_adj,
            wanted.fvalue,
            wanted.f_pvalue,
            wanted.aic,
            wanted.bic,
        ],
        rtol=1e-7,
    )
    assert (got.df_residual, got.residual_sd**2) == pytest.approx((wanted.df_resid, wanted.scale))


@pytest.mark.parametrize("weighted", [False, True])
def test_diagnostics(weighted):
    X, y = correlated(1, n=15_000)
    weights = np.random.default_rng(2).uniform(0.1, 3, len(y)) if weighted else np.ones(len(y))
    design, roots = sm.add_constant(X), np.sqrt(weights)
    wanted = sm.OLS(y * roots, design * roots[:, None]).fit()
    got = fit(X, y, weights if weighted else None).diagnostics
    assert got.durbin_watson == pytest.approx(durbin_watson(wanted.resid))
    assert_allclose(list(dict(got.jarque_bera).values()), jarque_bera(wanted.resid)[:2], atol=1e-9)
    reference = het_breuschpagan(wanted.resid, design)[:2]
    assert_allclose(list(dict(got.breusch_pagan).values()), reference, rtol=1e-6)
    influence = OLSInfluence(wanted)
    rows = np.argsort(-influence.cooks_distance[0])[:5]
    assert_allclose(
        [list(dict(row).values()) for row in got.influential],
        np.c_[rows, influence.cooks_distance[0][rows], influence.hat_matrix_diag[rows]],
    )
    if not weighted:
        reset = linear_reset(wanted, power=3, use_f=True)
        assert_allclose(list(dict(got.reset).values()), [reset.fvalue, reset.pvalue], rtol=1e-5)
        assert got.vif["x2"] == pytest.approx(variance_inflation_factor(design, 3))
        assert got.condition_number == pytest.approx(np.linalg.cond((X - X.mean(0)) / X.std(0)))


@pytest.mark.parametrize(
    "options", [{"positive": True}, {"pca": 2}, {"algorithm": "ridge"}, {"algorithm": "huber"}]
)
def test_no_inference_where_it_would_be_false(options):
    assert fit(*correlated(0), **options).inference is None


def test_filled_gaps_withhold_inference_and_dropped_ones_do_not():
    X, y = correlated(0)
    X[3, 0] = np.nan
    filled = fit(X, y)
    assert (filled.inference, warnings_of(filled)) == (None, {"imputed", "no_inference"})
    assert fit(X, y, missing="drop").inference.df_residual == len(y) - 6


def test_a_level_with_one_row_has_no_robust_error():
    data, y = mixed(0)
    data["town"][0] = "zzz"
    terms = fit(data, y, covariance="hc3").inference.coefficients
    assert terms["town[zzz]"] is None
    assert terms["a"].p_value < 1e-9


def assert_joint_test(got, wanted, chosen):
    test = wanted.f_test(np.eye(len(wanted.params))[chosen])
    assert (got.f_statistic, got.df, got.p_value) == pytest.approx(
        (test.fvalue, test.df_num, test.pvalue), rel=1e-6
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n_firms", "effects"), [(40, False), (40, True), (300, False), (300, True)]
)
def test_clustered_errors(n_firms, effects, weighted):
    data, y = panel(0, n_firms)
    rng = np.random.default_rng(1)
    order, weights = rng.permutation(len(y)), rng.uniform(0.2, 3, len(y)) ** weighted
    data, y = {name: values[order] for name, values in data.items()}, y[order]
    groups = {"groups": np.unique(data["firm"], return_inverse=True)[1]}
    reference = smf.wls(
        "y ~ x + year" + " + firm" * effects, pd.DataFrame(data | {"y": y}), weights=weights
    )
    wanted = reference.fit(cov_type="cluster", cov_kwds=groups, use_t=True)
    named = {"features": list(data)} if effects else {}
    model = fit(data, y, weights if weighted else None, cluster="firm", **named)
    got = model.inference
    assert ("firm" in got.columns, got.n_clusters) == (effects, n_firms)
    row = [wanted.bse.x, wanted.tvalues.x, wanted.pvalues.x, *wanted.conf_int().loc["x"]]
    assert_allclose(list(dict(got.coefficients["x"]).values()), row, rtol=1e-7)
    assert_joint_test(got.columns["year"], wanted, wanted.params.index.str.startswith("year"))
    if effects:  # each rests on one cluster, and statsmodels' errors for them are far too small
        assert [got.intercept, got.coefficients["firm[f001]"], got.columns["firm"]] == [None] * 3
    else:
        assert got.intercept.std_error == pytest.approx(wanted.bse.Intercept)
        assert (got.f_statistic, got.f_p_value) == pytest.approx((wanted.fvalue, wanted.f_pvalue))


def test_clustered_intervals_cover_where_others_do_not():
    def coverage(**options):
        fits = (fit(*panel(seed), cv=0, diagnostics=False, **options) for seed in range(200))
        slopes = [model.inference.coefficients["x"] for model in fits]
        return np.mean([slope.lower < 0.5 < slope.upper for slope in slopes])

    assert coverage(cluster="firm") == pytest.approx(0.95, abs=0.04)
    assert coverage(covariance="hc3", exclude=["firm"]) < 0.8


@pytest.mark.parametrize("n_firms", [12, 150])
def test_a_treatment_of_one_cluster_has_no_p_value(n_firms):
    data, y = panel(0, n_firms)
    for name, firms in {"one": ["f003"], "two": ["f004", "f005"]}.items():
        data[name] = 1.0 * (np.isin(data["firm"], firms) & (data["year"] > "y3"))
    model = fit(data, y, cluster="firm", features=["x", "firm", "one", "two"])
    assert [name for name, test in model.inference.columns.items() if test] == ["x", "two"]
    assert warnings_of(model) == {"no_inference"} | ({"few_clusters"} if n_firms < 20 else set())


def test_more_terms_than_clusters_have_no_joint_test():
    got = fit(*panel(0, n_firms=5), cluster="firm").inference
    assert (got.columns["year"], got.f_statistic) == (None, None)
    assert got.coefficients["year[y1]"].std_error > 0


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
def test_joint_tests_of_columns_powers_and_interactions(covariance):
    data, y = mixed(0, levels=4)
    formula = "y ~ a + I(a**2) + b + I(b**2) + a:b + town + town:a"
    wanted = smf.ols(formula, pd.DataFrame(data | {"y": y})).fit(
        use_t=True, **COVARIANCES[covariance]
    )
    got = fit(data, y, degree=2, interactions=["town:a"], covariance=covariance).inference.columns
    terms = {
        "a": r"a|I\(a.*",
        "b": r"b|I\(b.*",
        "town": r"town[^:]*",
        "a:b": "a:b",
        "town:a": "town.*:a",
    }
    assert list(got) == list(terms)
    for name, pattern in terms.items():
        assert_joint_test(got[name], wanted, wanted.params.index.str.fullmatch(f"(?:{pattern})"))


def test_the_joint_test_of_an_absorbed_category():
    data, y = mixed(0, n=900, levels=150)
    wanted = smf.ols("y ~ a + b + town", pd.DataFrame(data | {"y": y})).fit()
    got = fit(data, y).inference.columns["town"]
    assert_joint_test(got, wanted, wanted.params.index.str.startswith("town"))


def test_a_joint_test_keeps_its_digits_far_from_the_origin():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    near, far = (fit({"x": x + shift}, x / 5 + noise, degree=6).inference for shift in (0, 1e4))
    assert far.columns["x"].f_statistic == pytest.approx(near.f_statistic)


@pytest.mark.parametrize("options", [{}, {"covariance": "hc3"}, {"cluster": "year"}], ids=str)
def test_an_aliased_column_has_no_test(options):
    data, y = panel(0)
    got = fit(data | {"twice": 2 * data["x"]}, y, **options).inference
    assert (got.coefficients["twice"], got.columns["twice"]) == (None, None)


@pytest.mark.parametrize("options", [{}, {"covariance": "hc3"}, {"degree": 3}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_rounding_noise_in_an_exact_fit_has_no_p_value(options, seed):
    data, _ = mixed(seed)
    got = fit(data, 0.1 + data["a"] / 3, **options).inference
    tested = [name for name, term in got.coefficients.items() if term and term.p_value is not None]
    assert tested == [name for name, test in got.columns.items() if test and test.p_value == 0]
    assert (tested, got.columns["town"], got.aic) == (["a"], None, None)


def test_the_aic_of_a_logged_target_is_that_of_a_lognormal():
    X, y = correlated(0)
    y = np.exp(y / 5)
    line = sm.OLS(np.log(y), sm.add_constant(X)).fit()
    density = stats.lognorm(np.sqrt(line.ssr / len(y)), scale=np.exp(line.fittedvalues))
    logged = fit(X, y, log=["y"]).inference
    assert logged.aic == pytest.approx(2 * 5 - 2 * density.logpdf(y).sum())
    assert logged.bic < fit(X, y).inference.bic


@pytest.mark.parametrize(("levels", "algorithm"), [(4, "ols"), (150, "ols"), (4, "huber")])
def test_a_chosen_reference_level(levels, algorithm):
    data, y = mixed(0, n=900, levels=levels)
    plain, model = (fit(data, y, algorithm=algorithm, reference=r) for r in ([], ["town:t002"]))
    assert "town[t002]" not in model.coefficients
    assert model.coefficients["town[t000]"] == pytest.approx(-plain.coefficients["town[t002]"])
    assert_allclose(predict(model, data), predict(plain, data))
    if algorithm == "ols":
        wanted = smf.ols(
            "y ~ a + b + C(town, Treatment('t002'))", pd.DataFrame(data | {"y": y})
        ).fit()
        got = model.inference.coefficients["town[t001]"]
        assert got.std_error == pytest.approx(wanted.bse.iloc[2])


def test_a_reference_may_be_rare_numeric_or_hold_a_colon():
    data, y = mixed(0)
    data = {"a:b": np.where(data["b"] > 1.1, np.round(data["b"]), 9), "at": ["9:00", "8:00"] * 120}
    model = fit(data, y, categorical=["a:b"], max_levels=2, reference=["a:b:9.0", "at:9:00"])
    assert [feature.levels[0] for feature in model.features] == ["9", "9:00"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"reference": ["year:y9"]}, "'y9'.*levels 'y0'"),
        ({"reference": ["x:1"]}, "categories are 'firm', 'year'"),
        ({"reference": ["year:y1", "year:y2"]}, "two levels"),
        ({"reference": ["year:y1"], "algorithm": "ridge"}, "no penalty"),
        ({"cluster": "firm", "algorithm": "lasso"}, "does not use `cluster`"),
        ({"cluster": "firm", "covariance": "hc3"}, "`covariance` has no effect"),
        ({"cluster": "firm", "pca": 2}, "`cluster` has no effect"),
        ({"cluster": "y"}, "both `target` and `cluster`"),
        ({"cluster": "same"}, "at least 2 values"),
        ({"cluster": "gappy"}, "row 1.*needs a cluster"),
    ],
    ids=str,
)
def test_a_cluster_or_reference_that_makes_no_sense_is_refused(options, said):
    data, y = panel(0)
    data |= {"same": np.ones(len(y)), "gappy": np.tile([1, np.nan, 2, 3], 80)}
    with pytest.raises((Invalid, ValueError), match=said):
        fit(data, y, features=["x", "firm", "year"], **options)
