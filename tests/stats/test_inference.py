"""Standard errors and tests, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
from statsmodels.stats.outliers_influence import OLSInfluence, variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson, jarque_bera

from leastwise.solvers import summary
from tests.in_process import correlated, fit, mixed, warnings_of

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
