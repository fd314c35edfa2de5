"""Folds, hold-outs, and choices made by cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.data.context import RunContext
from leastwise.data.splits import _shuffled
from leastwise.errors import Invalid
from tests.in_process import correlated, fit, mixed, predict, prediction, take, warnings_of

LEAKY_STEPS = [
    {},
    {"pca": 2},
    {"algorithm": "ridge", "alpha": 30, "degree": 2},
    {"algorithm": "lasso", "alpha": 0.1, "interactions": ["a:town"]},
    {"algorithm": "huber"},
    {"algorithm": "svr", "gamma": 0.2, "tol": 1e-8},
]


@pytest.mark.parametrize("options", LEAKY_STEPS, ids=str)
@pytest.mark.parametrize("gaps", [False, True], ids=["complete", "gaps"])
def test_each_fold_is_a_whole_fit_of_its_own_rows(options, gaps):
    data, y = mixed(0, n=120)
    data["town"][[50, 100]] = "a", "z"  # levels that early folds never see, first and last in order
    data["a"][:: 5 if gaps else None] += np.nan if gaps else np.linspace(0, 3, 120)
    model = fit(data, y, cv=3, cv_strategy="time", **options)
    wanted = [
        predict(
            fit(take(data, slice(end)), y[:end], **options),
            take(data, slice(end, end + 30)),
            unseen="average",
        )
        for end in (30, 60, 90)
    ]
    assert_allclose(model.sample.out_of_fold[30:], np.concatenate(wanted), atol=1e-4)
    assert model.metrics.cv.n == 90


@pytest.mark.parametrize("algorithm", ["ridge", "lasso", "elastic_net"])
@pytest.mark.parametrize("levels", [40, 130])
def test_the_tuning_curve_agrees_with_fits_at_each_alpha(algorithm, levels):
    data, y = mixed(1, n=400, levels=levels)
    data["town"][0] = "lone"
    model = fit(data, y, algorithm=algorithm)
    best = min(model.tuning.candidates, key=lambda trial: trial.rmse)
    assert (best.params["alpha"], best.rmse) == pytest.approx(
        (model.params["alpha"], model.metrics.cv.rmse)
    )
    place = len(model.tuning.candidates) // 2
    trial = model.tuning.candidates[place]
    given = fit(data, y, algorithm=algorithm, **trial.params)
    assert given.metrics.cv.rmse == pytest.approx(trial.rmse, rel=1e-4)
    assert model.tuning.path.coefficients["a"][place] == pytest.approx(
        given.coefficients["a"], rel=1e-3
    )
    cautious = fit(data, y, algorithm=algorithm, alpha_rule="1se")
    assert cautious.params["alpha"] > model.params["alpha"]


@pytest.mark.parametrize("algorithm", ["ridge", "lasso"])
def test_the_grid_extends_when_its_edge_wins(algorithm):
    X, _ = correlated(0)
    y = X / X.std(axis=0) @ [1, 1, 1, 1e-5]
    assert fit(X, y, algorithm=algorithm).metrics.cv.rmse < 1e-6


@pytest.mark.parametrize("algorithm", ["ridge", "lasso"])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(200, 42), (1000, 312)])
def test_the_search_crosses_a_plateau(algorithm, n_rows, n_columns):
    rng = np.random.default_rng(1)
    X, difference = rng.normal(size=(n_rows, n_columns)), rng.normal(size=n_rows)
    X[:, 1] = X[:, 0] + difference / 100
    model = fit(X, 3 * difference + rng.normal(size=n_rows), algorithm=algorithm)
    assert model.metrics.cv.r2 > 0.8


def test_the_search_gets_past_a_column_that_stands_in_for_the_intercept():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2007, 2010, 300), rng.normal(size=300)])
    y = 4000 + 800 * X[:, 1] + 300 * rng.normal(size=300)
    assert fit(X, y, algorithm="lasso", fit_intercept=False).metrics.cv.r2 > 0.8


def test_a_small_alpha_converges_on_many_dependent_levels():
    rng = np.random.default_rng(0)
    data = {f"c{i}": np.char.mod("l%d", rng.geometric(0.7, 800)) for i in range(60)}
    data["area"] = rng.lognormal(9, 1, 800)
    y = data["area"] + 2e4 * rng.normal(size=800)
    model = fit(data, y, algorithm="lasso", alpha=0.05, standardize=False, cv=0, max_iter=500)
    assert model.solver.converged


@pytest.mark.parametrize("options", [{"degree": "auto"}, {"algorithm": "auto"}], ids=str)
def test_one_outlier_does_not_make_every_candidate_equal(options):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (500, 1))
    y = np.append(300, 3 * x[1:, 0] ** 2 + rng.normal(size=499))
    assert np.abs(predict(fit(x, y, **options), x) - 3 * x[:, 0] ** 2).mean() < 1


def test_svr_defaults_withstand_a_typo_and_any_scale_of_weights():
    X, y = correlated(0, p=1)
    wanted = predict(fit(X, y, algorithm="svr"), X)
    mistyped = fit(X, np.append(1e4 * y[0], y[1:]), algorithm="svr")
    assert np.abs(predict(mistyped, X) - wanted).mean() < y.std() / 10
    lightly = fit(X, y, np.full(len(y), 1e-9), algorithm="svr")
    assert_allclose(predict(lightly, X), wanted, atol=y.std() / 100)


@pytest.mark.parametrize("n_large", [4, 50])
def test_svr_defaults_take_no_explained_value_for_a_typo(n_large):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=1000), "plan": np.where(np.arange(1000) < n_large, "big", "small")}
    y = 2 * data["x"] + 500 * (data["plan"] == "big") + rng.normal(size=1000)
    assert fit(data, y, algorithm="svr").params["C"] == pytest.approx(y.std())


@pytest.mark.parametrize("options", [{}, {"test_size": 0.3, "max_rows": 100}], ids=str)
def test_a_kernels_reported_fit_is_what_it_predicts(options):
    X, y = correlated(0)
    y[3] = np.nan
    model = fit(X, y, algorithm="svr", **options)
    assert_allclose(model.sample.predicted, predict(model, X[model.sample.rows]), rtol=1e-6)


def test_a_wide_lasso_finds_the_few_columns_that_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 600))
    model = fit(X, X[:, :3] @ [3, -3, 3] + rng.normal(size=80), algorithm="lasso")
    assert {name for name, w in model.coefficients.items() if abs(w) > 1} == {"x0", "x1", "x2"}


@pytest.mark.parametrize(("curve", "degree"), [("x", 1), ("x**2", 2), ("x**3 - 5.4 * x", 3)])
def test_the_degree_is_the_lowest_that_does_as_well(curve, degree):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 300)
    assert (
        fit(x[:, None], eval(curve) + rng.normal(size=300), degree="auto").params["degree"]
        == degree
    )


def test_svr_settings_are_tuned():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, size=(300, 1))
    y = np.sin(6 * X[:, 0]) + rng.normal(size=300) / 10
    tuned = fit(X, y, algorithm="svr", C="auto", gamma="auto", epsilon="auto")
    assert tuned.metrics.cv.rmse < 0.13 < 0.5 < fit(X, y, algorithm="svr", cv=5).metrics.cv.rmse
    assert tuned.params["gamma"] > 1


def test_auto_keeps_the_simplest_that_is_as_good():
    X, y = correlated(0, 600, p=6)
    assert fit(X, y, algorithm="auto").algorithm in ("ols", "lasso")
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    bent = fit(X, y + 3 * np.abs(Z[:, 0]), algorithm="auto")
    assert (bent.algorithm, bent.params["remainder"]) == ("gam", False)
    tangled = fit(X, np.sin(Z[:, 0] + Z[:, 1] - 3 * Z[:, 2]), algorithm="auto")
    assert (tangled.algorithm, tangled.params["remainder"]) == ("gam", True)
    assert tangled.leaderboard[0].params == {"remainder": True}
    assert tangled.leaderboard[0].rmse == pytest.approx(tangled.metrics.cv.rmse)


def test_auto_says_what_it_left_out():
    model = fit(*correlated(0), algorithm="auto", pca=2)
    assert "gam" not in {entry.algorithm for entry in model.leaderboard}
    assert "not_tried" in warnings_of(model)


def test_grouped_folds_expose_what_shuffled_ones_hide():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(20), 10)
    data = {f"x{i}": rng.normal(size=20)[patient] for i in range(15)} | {"patient": patient}
    y = rng.normal(size=20)[patient]
    shuffled = fit(data, y, exclude=["patient"])
    grouped = fit(data, y, cv_strategy="group", group="patient", test_size=0.2)
    assert shuffled.metrics.cv.r2 > 0.5 > 0 > grouped.metrics.cv.r2
    held = np.array(grouped.sample.test)
    assert held.sum() == 40
    assert not set(patient[held]) & set(patient[~held])
    assert "patient" not in grouped.coefficients


def test_held_out_rows_teach_the_model_nothing():
    data, y = mixed(0, n=100)
    data["a"][::6] = np.nan
    data["town"][95] = "late"
    options = {"algorithm": "ridge", "degree": 2, "cv_strategy": "time"}
    model, early = (
        fit(data, y, test_size=0.2, **options),
        fit(take(data, slice(80)), y[:80], **options),
    )
    assert (model.features, model.metrics.test.n) == (early.features, 20)
    assert model.coefficients == pytest.approx(early.coefficients)
    assert "unseen" in warnings_of(model)


@pytest.mark.parametrize("count", [1, 2, 3, 64, 65, 1000, 100_003])
def test_the_shuffle_is_a_permutation_that_keeps_no_order(count):
    ranks = _shuffled(np.arange(count), count, seed=0)
    assert sorted(ranks) == list(range(count))
    if count >= 1000:
        others = [np.arange(count), np.roll(ranks, 1), _shuffled(np.arange(count), count, seed=1)]
        assert np.abs(np.corrcoef(ranks, others)[0, 1:]).max() < 4 / np.sqrt(count)


def test_too_few_rows_for_the_folds():
    with pytest.raises(Invalid, match="10 folds can't be made of 6 rows"):
        fit(*correlated(0, 6), cv=10)


@pytest.mark.parametrize("algorithm", ["ols", "lasso", "huber", "svr", "auto"])
def test_progress_rises_to_the_end(algorithm):
    shares = []
    fit(*correlated(0), algorithm=algorithm, context=RunContext(progress=shares.append))
    assert 0 < shares[0] < 0.5
    assert max(shares) == pytest.approx(1) == shares[-1]


@pytest.mark.parametrize("algorithm", ["gd", "huber", "svr", "quantile"])
def test_every_model_has_a_held_out_error_and_intervals(algorithm):
    X, y = correlated(0, 300)
    model = fit(X, y, algorithm=algorithm)
    assert (model.metrics.cv.n, model.params["folds_fitted"]) == (300, 5)
    assert (prediction(model, X, interval=0.9).upper > predict(model, X)).all()


@pytest.mark.parametrize("algorithm", ["huber", "svr"])
def test_a_costly_fit_runs_one_fold_unless_asked(algorithm):
    X, y = correlated(0, 4000, 20 if algorithm == "huber" else 2)
    model, new = fit(X[:1500], y[:1500], algorithm=algorithm), slice(1500, None)
    assert (model.metrics.cv.n, model.params["folds_fitted"]) == (300, 1)
    reply = prediction(model, X[new], interval=0.9)
    assert np.mean((reply.lower <= y[new]) & (y[new] <= reply.upper)) == pytest.approx(
        0.9, abs=0.05
    )
    assert fit(X[:1500], y[:1500], algorithm=algorithm, cv=2).metrics.cv.n == 1500
