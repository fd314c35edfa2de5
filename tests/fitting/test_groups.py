"""`by`: each group's model is the one that its rows alone would give."""

import numpy as np
import orjson
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pydantic import ValidationError

from leastwise.errors import Invalid, TooLarge
from leastwise.fitting.groups import batched, plan, search
from leastwise.model.coefficients import describes_its_predictor
from leastwise.model.drift import measure_drift
from leastwise.model.model import Model
from tests.in_process import evaluate, fit, predict, prediction, shops, table_of, take, warnings_of


def alone(data, y, shop):
    own = np.flatnonzero(data["shop"] == shop)
    return own, {name: values[own] for name, values in data.items() if name != "shop"}, y[own]


@pytest.mark.parametrize("weighted", [False, True])
def test_least_squares_and_its_intervals_match_statsmodels(weighted):
    data, y = shops(0)
    weights = np.random.default_rng(0).uniform(1, 2, len(y)) if weighted else np.ones(len(y))
    model = fit(data, y, weights if weighted else None, by="shop")
    sent = data | {"w": weights}
    rows = prediction(model, sent, interval=0.9)
    means = prediction(model, sent, interval=0.9, interval_type="confidence")
    for shop, frame in pd.DataFrame(sent | {"y": y}).groupby("shop"):
        wanted, group = smf.wls("y ~ a + b + day", frame, weights=frame.w).fit(), model.groups[shop]
        named = {name.replace("[T.", "["): value for name, value in wanted.params.items()}
        assert {"Intercept": group.intercept} | group.coefficients == pytest.approx(named, rel=1e-9)
        assert (group.n_rows, group.metrics.train.r2) == (
            len(frame),
            pytest.approx(wanted.rsquared),
        )
        bands, own = wanted.get_prediction(frame, weights=frame.w), frame.index
        assert_allclose(np.c_[rows.lower, rows.upper][own], bands.conf_int(obs=True, alpha=0.1))
        assert_allclose(np.c_[means.lower, means.upper][own], bands.conf_int(alpha=0.1))


CASES = {
    "cubic": {"degree": 3},
    "origin": {"fit_intercept": False},
    "crossed": {"interactions": ["a:day"], "reference": ["day:tue"], "log": ["y", "b"]},
    "positive": {"positive": True},
    "pca": {"pca": 2},
    "ridge": {"algorithm": "ridge", "alpha": 3, "degree": 2},
    "raw ridge": {"algorithm": "ridge", "alpha": 3, "standardize": False},
    "lasso": {"algorithm": "lasso", "alpha": 0.1},
    "elastic_net": {"algorithm": "elastic_net", "alpha": 0.1, "interactions": ["a:day"]},
    "gd": {"algorithm": "gd", "max_iter": 3},
    "huber": {"algorithm": "huber"},
    "quantile": {"algorithm": "quantile", "quantile": 0.77},
    "poisson": {"algorithm": "poisson", "exposure": "b"},
    "svr": {"algorithm": "svr"},
    "gam": {"algorithm": "gam"},
}


@pytest.mark.parametrize("options", CASES.values(), ids=CASES)
def test_each_group_is_fitted_as_if_alone(options):
    data, y = shops(1, n_shops=3)
    data["a"][::17] = np.nan
    model = fit(data, y, by="shop", cv=0, **options)
    model = Model.from_json(model.to_json())
    assert describes_its_predictor(model)
    predictions = predict(model, data)
    for shop, group in model.groups.items():
        own, columns, target = alone(data, y, shop)
        wanted = fit(columns, target, cv=0, **options)
        assert_allclose(predictions[own], predict(wanted, columns), rtol=1e-6)
        assert group.metrics.train.rmse == pytest.approx(wanted.metrics.train.rmse, rel=1e-6)
        if options.get("algorithm") != "lasso":  # whose levels have many equally good effects
            assert group.coefficients == pytest.approx(wanted.coefficients, abs=1e-5)
    everyone = {name: data[name] for name in ("a", "b", "day")}
    pooled = fit(everyone, y, cv=0, **options).metrics.train
    assert model.pooled.metrics.train.rmse == pytest.approx(pooled.rmse)
    if options.get("algorithm") != "svr":
        explained = prediction(model, data, explain=True)
        total = explained.baseline + sum(explained.contributions.values())
        assert_allclose(model.predictor.link.to_target(total), predictions)


def test_a_row_is_explained_as_its_groups_own_model_would():
    data, y = shops(1)
    options = {"algorithm": "ridge", "alpha": 1, "interactions": ["a:b"]}
    explained = prediction(fit(data, y, by="shop", **options), data, explain=True)
    own, columns, target = alone(data, y, "s002")
    wanted = prediction(fit(columns, target, **options), columns, explain=True)
    assert explained.baseline == pytest.approx(y.mean())
    for name, values in (wanted.contributions | {"shop": target.mean() - y.mean()}).items():
        assert_allclose(explained.contributions[name][own], values, atol=1e-9)


def test_a_group_far_from_the_others_keeps_its_digits():
    x = np.r_[np.linspace(0, 1, 20), np.linspace(1e6, 2e6, 20)]
    data, y = {"x": x, "shop": ["near"] * 20 + ["far"] * 20}, 1 + x - 2 * x**2 + 3 * x**4
    found = fit(data, y, by="shop", degree=4).groups["near"].coefficients
    assert list(found.values()) == pytest.approx([1, -2, 0, 3], abs=1e-10)


def test_batches_of_any_size_give_the_same_model(monkeypatch):
    data, y = shops(2)
    whole = [fit(data, y, by="shop", algorithm=key).groups for key in ("ols", "ridge")]
    monkeypatch.setattr(batched, "_BATCH_CELLS", 700)
    assert [fit(data, y, by="shop", algorithm=key).groups for key in ("ols", "ridge")] == whole


@pytest.mark.parametrize("algorithm", ["ols", "huber"])
def test_held_out_metrics_are_those_of_models_that_never_saw_the_rows(algorithm):
    data, y = shops(3, n_shops=3)
    data["a"][::11] = np.nan
    model = fit(data, y, by="shop", algorithm=algorithm, cv=3, test_size=0.2)
    sample = model.sample
    train = np.flatnonzero(~np.array(sample.test))
    again = fit(take(data, train), y[train], by="shop", algorithm=algorithm, cv=0)
    test = np.flatnonzero(sample.test)
    wanted = evaluate(again, take(data, test), y[test], by="shop")
    assert model.metrics.test.rmse == pytest.approx(wanted.metrics.rmse)
    for shop, group in model.groups.items():
        assert group.metrics.test.rmse == pytest.approx(wanted.groups[shop].rmse)
        assert group.metrics.cv.n == group.n_rows
        assert group.metrics.cv.rmse > group.metrics.train.rmse
    assert sum(group.metrics.cv.sse for group in model.groups.values()) == pytest.approx(
        model.metrics.cv.sse
    )


@pytest.mark.parametrize("n_rows", [4, 5])
def test_folds_take_one_row_from_each_small_group(n_rows):
    data, y = shops(4, n_shops=7, n_rows=n_rows)
    del data["day"]
    model = fit(data, y, by="shop")
    for shop, frame in pd.DataFrame(data | {"y": y}).groupby("shop"):
        press = smf.ols("y ~ a + b", frame).fit().get_influence().ess_press
        assert model.groups[shop].metrics.cv.sse == pytest.approx(press)


@pytest.mark.parametrize("algorithm", ["ridge", "lasso", "elastic_net"])
def test_a_tuned_alpha_is_shared_and_each_group_says_its_own(algorithm):
    data, y = shops(5, n_shops=40, n_rows=14)
    data |= {f"noise{j}": np.random.default_rng(j).normal(size=len(y)) for j in range(4)}
    model = fit(data, y, by="shop", algorithm=algorithm)
    best = min(model.tuning.candidates, key=lambda trial: trial.rmse)
    assert best.params["alpha"] == model.params["alpha"]
    assert model.metrics.cv.rmse < fit(data, y, by="shop").metrics.cv.rmse
    own, columns, target = alone(data, y, "s001")
    alpha = (model.params | model.groups["s001"].params)["alpha"]
    wanted = fit(columns, target, algorithm=algorithm, alpha=alpha)
    assert_allclose(predict(model, data)[own], predict(wanted, columns), rtol=1e-6)


def test_a_tuned_lasso_keeps_the_slopes_of_a_group_in_small_units():
    rng = np.random.default_rng(0)
    x, units = rng.normal(size=200), np.repeat([1e-3, 1e3], 100)
    y = units * (2 * x + rng.normal(size=200) / 4)
    model = fit({"x": x, "shop": np.repeat(["a", "b"], 100)}, y, by="shop", algorithm="lasso")
    assert [group.coefficients["x"] for group in model.groups.values()] == pytest.approx(
        [2e-3, 2e3], 0.05
    )


def test_the_degree_and_the_algorithm_are_chosen_by_the_groups_errors():
    rng = np.random.default_rng(0)
    x, shop = rng.uniform(-1, 1, 240), np.arange(240) % 4
    y = (-1) ** shop * x**2 + rng.normal(size=240) / 20  # pooled, the curves cancel
    assert fit({"x": x, "shop": shop}, y, by="shop", degree="auto").params["degree"] == 2
    model = fit({"x": x, "shop": shop}, y, by="shop", algorithm="auto", cv=2)
    assert model.metrics.cv.rmse < 0.06
    assert len(model.leaderboard) > 3


def test_a_small_or_unseen_group_gets_the_pooled_model_and_a_warning():
    data, y = shops(6)
    data["shop"][:2] = "tiny"
    model, everyone = fit(data, y, by="shop"), {name: data[name] for name in ("a", "b", "day")}
    pooled = fit(everyone, y)
    (warning,) = model.warnings
    assert warning.code == "small_groups"
    assert "'tiny'" in warning.message
    assert [shop for shop, group in model.groups.items() if group.pooled] == ["tiny"]
    assert model.groups["tiny"].coefficients == pytest.approx(pooled.coefficients)

    rows = take(data, [0, 5, 6]) | {"shop": ["tiny", "new", None]}
    with pytest.raises(Invalid, match="'new' is not a level"):
        predict(model, rows)
    reply = prediction(model, rows, unseen="average", interval=0.9)
    assert_allclose(reply.predictions, predict(pooled, rows))
    assert warnings_of(reply) == {"pooled", "unseen"}
    assert all("The pooled model was used" in warning.message for warning in reply.warnings)


def test_what_a_group_never_saw_is_warned_of():
    data, y = shops(7)
    own = data["shop"] == "s000"
    data["day"][own & (data["day"] == "mon")] = "wed"
    data["b"][own] = 2
    model = fit(data, y, by="shop")
    assert list(model.groups["s000"].coefficients) == ["a", "b", "day[wed]"]
    assert [(warning.code, warning.column) for warning in model.warnings] == [("aliased", "b")]
    assert not prediction(model, data).warnings
    rows = {"a": [0.0], "b": [3.0], "day": ["mon"], "shop": ["s000"]}
    reply, (_, columns, target) = prediction(model, rows), alone(data, y, "s000")
    assert [(w.code, w.column) for w in reply.warnings] == [
        ("extrapolation", "b"),
        ("unseen", "day"),
    ]
    assert_allclose(reply.predictions, predict(fit(columns, target), rows, unseen="average"))


def test_a_group_that_cannot_be_fitted_gets_the_pooled_model():
    data, y = shops(8)
    model = fit(data, y * (data["shop"] != "s001"), by="shop", algorithm="poisson", cv=0)
    assert model.groups["s001"].pooled
    assert "pooled" in warnings_of(model)


def test_folds_that_are_too_small_for_a_group_are_warned_of():
    data, y = shops(4, n_shops=7, n_rows=4)
    model = fit(data, y, by="shop", features=["a", "b"], cv=2)
    assert model.metrics.cv.rmse == pytest.approx(model.pooled.metrics.cv.rmse)
    assert "Some folds had too few rows of 7 groups" in model.warnings[0].message


def test_groups_that_do_not_differ_are_told_so():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    model = fit({"x": x, "shop": np.arange(400) % 40}, x + rng.normal(size=400), by="shop")
    assert "no_gain" in warnings_of(model)


@pytest.mark.parametrize(
    ("options", "noise"),
    [({}, "normal"), ({"algorithm": "ridge"}, "normal"), ({"algorithm": "lasso"}, "laplace")],
)
def test_intervals_cover_quiet_and_noisy_groups_of_any_size(options, noise):
    rng = np.random.default_rng(0)
    sizes, sds = np.tile([12, 60], 300), np.repeat([0.1, 10], 300)
    slopes = rng.normal(size=600) * sds * 3

    def draw(shop):
        x = rng.normal(size=len(shop))
        y = slopes[shop] * x + sds[shop] * getattr(rng, noise)(size=len(shop))
        return {"x": x, "shop": shop}, y

    model = fit(*draw(np.repeat(np.arange(600), sizes)), by="shop", **options)
    data, y = draw(np.repeat(np.arange(600), 50))
    reply = prediction(model, data, interval=0.9)
    covered = ((reply.lower <= y) & (y <= reply.upper)).reshape(2, 150, 2, 50).mean(axis=(1, 3))
    assert_allclose(covered, 0.9, atol=0.03)


def test_a_reading_is_calibrated_backwards_by_its_own_sensor():
    data, y = shops(9)
    model = fit(data, y, by="shop")
    rows = {name: data[name] for name in ("b", "day", "shop")} | {"y": predict(model, data)}
    assert_allclose(prediction(model, rows, solve_for="a").predictions, data["a"], atol=1e-8)


def test_each_shop_is_forecast_from_its_own_past():
    rng = np.random.default_rng(0)
    day, shop = np.divmod(np.arange(800 * 3), 3)
    y = (shop - 1) * 5 * (day % 7 == 2) + shop * day / 100 + rng.normal(size=len(day))
    data = {"date": (np.datetime64("2020-01-01") + day).astype(str), "shop": shop}
    model = fit(data, y, by="shop", calendar=["date"], test_size=0.1)
    assert model.params["cv_strategy"] == "time"
    assert model.forecast
    assert model.metrics.test.rmse < 1.15 < 2 < model.pooled.metrics.test.rmse


def test_a_large_category_is_absorbed_within_each_group():
    rng = np.random.default_rng(0)
    x, item, shop = rng.normal(size=1200), np.arange(1200) // 2 % 150, np.arange(1200) % 2
    data = {"x": x, "item": np.char.mod("i%d", item), "shop": shop}
    y = (1 + shop) * (x + item % 5) + rng.normal(size=1200)
    _, columns, target = alone(data, y, 1)
    wanted = fit(columns, target).coefficients
    assert fit(data, y, by="shop").groups["1"].coefficients == pytest.approx(wanted)


def test_the_groups_may_be_any_column_of_a_bare_matrix():
    X = np.column_stack([np.arange(40) % 2, np.arange(40.0)])
    y = X[:, 1] * (1 + X[:, 0])
    assert_allclose(predict(fit(X, y, by="x0"), X), y, atol=1e-9)


def test_drift_in_the_mix_of_groups_is_seen():
    data, y = shops(10, n_rows=100)
    model = fit(data, y, by="shop")
    assert not any(drift.drifted for drift in measure_drift(model, table_of(data)).values())
    assert measure_drift(model, table_of(take(data, data["shop"] == "s000")))["shop"].drifted


def test_a_reader_gets_no_errors_of_a_few_rows():
    data, y = shops(11)
    data["shop"][0] = "tiny"
    shown = Model.from_json(fit(data, y, by="shop", test_size=0.01).for_readers().to_json())
    assert shown.groups["tiny"].metrics is None
    assert shown.groups["s000"].metrics.cv
    assert not shown.groups["s000"].metrics.test


def test_an_edited_export_is_noticed():
    fields = orjson.loads(fit(*shops(12), by="shop").to_json())
    fields["groups"]["s001"]["coefficients"]["a"] += 1
    assert not describes_its_predictor(Model.from_json(orjson.dumps(fields)))
    fields["predictor"]["function"]["owners"][0] = 99
    with pytest.raises(Invalid, match="no such member"):
        Model.from_json(orjson.dumps(fields))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "y"}, "both `target` and `by`"),
        ({"by": "nothing"}, "nothing"),
        ({"by": "a"}, "No group of 'a' has enough rows"),
        ({"by": "shop", "features": ["shop"]}, "No column is left"),
        ({"by": "shop", "interactions": ["shop:a"]}, "not a feature"),
        ({"by": "shop", "group": "shop", "cv_strategy": "group"}, "both `group` and `by`"),
        ({"by": "shop", "covariance": "hc3"}, "no standard errors"),
    ],
)
def test_what_makes_no_sense_is_refused(options, message):
    with pytest.raises((Invalid, ValidationError), match=message):
        fit(*shops(13), **options)


@pytest.mark.parametrize(
    ("module", "name"), [(plan, "MOST_GROUPS"), (search, "_MOST_COEFFICIENTS")]
)
def test_too_large_a_model_is_refused(monkeypatch, module, name):
    monkeypatch.setattr(module, name, 4)
    with pytest.raises(TooLarge, match="`by` takes up to 4"):
        fit(*shops(14), by="shop")


def test_mixed_rows_of_unlike_gams_get_exactly_their_own_members_predictions():
    rng, row = np.random.default_rng(0), np.arange(1500)
    shop, a, kind = row % 5, rng.uniform(0, 3, 1500), rng.integers(3, size=1500)
    days = np.choose(shop, [row // 5, 7 * (row // 5), row % 3, row // 5, row // 5])
    noise = rng.normal(size=1500) / 10
    each = [
        a + 3 * (days % 7 == 2),
        np.sin(days / 58),
        np.exp(a + kind + noise),
        (a + kind) ** 2,
        7,
    ]
    y = np.choose(shop, each) + noise * (shop < 2)
    data = {"a": np.where(row % 17, a, np.nan), "kind": np.char.mod("k%d", kind)}
    data |= {"day": (18_000 + days).astype("M8[D]").astype(str), "shop": np.char.mod("s%d", shop)}
    model = fit(data, y, algorithm="gam", by="shop", cv=0)
    members = model.predictor.function.functions
    assert len({own.scale for own in members}) > 1
    assert len({tuple(own.readings.calendar) for own in members}) > 2
    data["shop"][:3], data["a"] = "s9", 2 * data["a"]
    together = predict(model, data, unseen="average")
    one_by_one = Model.from_json(model.to_json())
    vars(one_by_one.predictor.function)["_stackable"] = []
    assert together.tolist() == predict(one_by_one, data, unseen="average").tolist()
