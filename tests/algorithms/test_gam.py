"""gam against known truths."""

import numpy as np
import orjson
import pytest
from numpy.testing import assert_allclose
from pydantic import ValidationError

from leastwise.data.context import RunContext
from leastwise.errors import Invalid
from leastwise.model.model import Model, to_json
from leastwise.solvers import laplace
from leastwise.solvers.additive.fit import Fit
from leastwise.training import additive
from tests.in_process import fit, predict, prediction, take, warnings_of


def curved(seed=0, n=1500):
    rng = np.random.default_rng(seed)
    data = {name: rng.uniform(-3, 3, n) for name in ("a", "b", "c", "noise")}
    data["kind"] = rng.choice(list("pqr"), n)
    truth = 2 * np.sin(2 * data["a"]) + np.tanh(data["b"]) * data["c"] + (data["kind"] == "q")
    return data, truth + rng.normal(size=n) / 4, truth


def pairs_of(model):
    return [sorted(effect.columns) for effect in model.effects if len(effect.columns) == 2]


def error(model, data, truth, **options):
    return np.sqrt(np.mean((predict(model, data, **options) - truth) ** 2))


@pytest.fixture(scope="module")
def model():
    return fit(*curved()[:2], algorithm="gam")


def test_finds_the_curves_and_the_pair(model):
    data, _, truth = curved(1)
    assert error(model, data, truth) < 0.11
    assert pairs_of(model)[0] == ["b", "c"]
    assert model.importance[-1].column == "noise"
    strengths = [effect.strength for effect in model.effects]
    assert strengths == sorted(strengths, reverse=True)
    (curve,) = (effect for effect in model.effects if effect.columns == ["a"])
    assert np.std(curve.values - 2 * np.sin(2 * np.array(curve.grid[0]))) < 0.08


def test_held_out_metrics_and_intervals_are_those_of_new_rows(model):
    data, y, _ = curved(2, 5000)
    assert model.metrics.cv.rmse == pytest.approx(error(model, data, y), rel=0.08)
    bounds = prediction(model, data, interval=0.9)
    assert 0.87 < np.mean((bounds.lower <= y) & (y <= bounds.upper)) < 0.94


def test_a_curve_does_not_run_away(model):
    data = curved(3, 50)[0]
    far, further = (predict(model, data | {"a": data["a"] * 0 + at}) for at in (10, 1e12))
    assert_allclose(far, further)
    assert np.abs(far).max() < 10


def test_importance_among_many_columns():
    X = np.random.default_rng(0).normal(size=(600, 50))
    model = fit(X, 2 * np.abs(X[:, 40]) + X[:, 7] + X[:, 0] / 100, algorithm="gam", cv=0)
    shares = {entry.column: entry.share for entry in model.importance}
    assert (shares["x40"], shares["x7"]) == pytest.approx((0.59, 0.41), abs=0.06)


def test_pairs_can_be_limited_and_forced():
    data, y, _ = curved(n=600)
    assert pairs_of(fit(data, y, algorithm="gam", pairs=0, cv=0)) == []
    forced = fit(data, y, algorithm="gam", pairs=1, interactions=["kind:noise"], cv=0)
    assert pairs_of(forced) == [["b", "c"], ["kind", "noise"]]


@pytest.mark.parametrize("option", [{"degree": 2}, {"pca": 2}, {"fit_intercept": False}])
def test_options_of_linear_terms_are_refused(option):
    with pytest.raises(ValidationError, match=f"leave `{next(iter(option))}` out"):
        fit(*curved(n=20)[:2], algorithm="gam", **option)


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_not_learned(seed):
    noise = np.random.default_rng(seed).normal(size=(300, 21))
    model = fit(noise[:, 1:], noise[:, 0], algorithm="gam")
    assert model.metrics.cv.r2 < 0.03
    assert predict(model, -noise[:, 1:]).std() < 0.25


def test_effects_that_multiply_get_a_log_scale_and_predict_means():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 4))
    means = np.exp(X.sum(axis=1))
    model = fit(X, rng.gamma(8, means / 8), algorithm="gam", cv=0)
    assert model.params["scale"] == "log"
    assert predict(model, X).mean() == pytest.approx(means.mean(), rel=0.03)
    assert error(model, X, means) < means.std() / 8
    assert predict(model, np.full((1, 4), -50)) >= 0


@pytest.mark.parametrize("seed", range(8))
def test_a_very_long_tail_is_fitted_no_worse_than_by_its_mean(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(200, 2)), rng.lognormal(0, 3, 200)
    model = fit(X, np.minimum(y, 5 * np.sort(y)[-3]), algorithm="gam", cv=0)
    assert model.metrics.train.r2 > -0.05


def test_a_target_that_was_never_negative_is_never_predicted_so():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (400, 2))
    model = fit(X, X.sum(axis=1), algorithm="gam", cv=0)
    assert model.params["scale"] == "identity"
    assert_allclose(predict(model, X), X.sum(axis=1), atol=2e-3)
    assert predict(model, [[-9, -9]]) == 0
    assert (
        prediction(fit(X, np.floor(X.sum(axis=1)), algorithm="gam"), X, interval=0.9).lower.min()
        == 0
    )


@pytest.mark.parametrize("remainder", [False, True])
@pytest.mark.parametrize("undo", [lambda y: y, lambda y: np.exp(y / 2)], ids=["sum", "product"])
def test_contributions_add_up_to_the_prediction(undo, remainder):
    data, y, _ = curved(n=400)
    model = fit(data, undo(y), algorithm="gam", remainder=remainder, cv=0)
    reply = prediction(model, data, explain=True)
    assert list(reply.contributions) == [*data, *["(remainder)"] * remainder]
    assert_allclose(
        reply.baseline + sum(reply.contributions.values()), reply.predictions, atol=1e-12
    )
    assert reply.contributions["noise"].std() < reply.contributions["a"].std() / 10


def test_a_gap_has_its_own_effect_and_an_unseen_level_the_average():
    data, y, truth = curved()
    lost = np.arange(len(y)) % 5 == 0
    shift = np.where(lost, 3 - 2 * np.sin(2 * data["a"]), 0)
    data["a"][lost] = np.nan
    model = fit(data, y + shift, algorithm="gam", cv=0)
    assert error(model, data, truth + shift) < 0.12
    each = [predict(model, data | {"kind": np.full(len(y), k)}, unseen="average") for k in "pqrs"]
    assert np.mean(each[:3]) == pytest.approx(each[3].mean(), abs=0.03)


@pytest.mark.parametrize("fill", [300, -1e20])
def test_a_wild_target_leaves_the_curves(fill):
    data, y, truth = curved()
    y[7] = fill
    model = fit(data, y, algorithm="gam", cv=0)
    assert error(model, data, truth) < 0.14
    assert "wild_target" in warnings_of(model)
    long_tail = np.exp(3 * np.delete(y, 7))
    assert not warnings_of(fit(take(data, slice(1, None)), long_tail, algorithm="gam", cv=0))


def test_rows_count_by_their_weights():
    data, y, truth = curved()
    spoilt = np.arange(len(y)) % 2 == 0
    y = y + spoilt * np.random.default_rng(0).normal(size=len(y)) * 10
    weights = np.where(spoilt, 1e-3, 1.6)
    model = fit(data, y, weights, algorithm="gam", cv=0)
    assert error(model, data, truth) < 0.16
    rescaled = fit(data, y, weights * 1e40, algorithm="gam", cv=0)
    assert_allclose(predict(rescaled, data), predict(model, data), atol=1e-2)


def test_categories_with_thousands_of_levels():
    rng = np.random.default_rng(0)
    n, effects = 20_000, rng.normal(size=(2, 1000))
    shop, item, x = rng.integers(1000, size=n), rng.integers(600, size=n), rng.normal(size=n)
    truth = effects[0, shop] + effects[1, item] + np.abs(x)
    data = {"shop": np.char.mod("s%d", shop), "item": np.char.mod("i%d", item), "x": x}
    model = fit(data, truth + rng.normal(size=n), algorithm="gam", cv=0)
    assert error(model, data, truth) < 0.3  # the noise alone leaves √(1600 / n) = 0.28


def test_a_date_has_a_trend_a_week_a_season_and_holidays():
    days = np.arange("2016-01-01", "2021-07-01", dtype="M8[D]")
    t, is_holiday = days.astype(float), np.char.endswith(days.astype(str), "05-01")
    truth = t / 200 + 5 * (t % 7 == 2) + 3 * np.sin(2 * np.pi * t / 365.25) - 8 * is_holiday
    y, data = truth + np.random.default_rng(0).normal(size=len(t)) / 2, {"day": days.astype(str)}
    past, future = slice(1700), slice(1700, None)
    model = fit(take(data, past), y[past], algorithm="gam", cv=0)
    assert error(model, take(data, future), truth[future]) < 0.4
    effects = {effect.parts[0]: effect for effect in model.effects if len(effect.parts) == 1}
    assert effects["weekday"].grid[0][np.argmax(effects["weekday"].values)] == "Sat"
    assert effects["calendar_day"].grid[0][np.argmin(effects["calendar_day"].values)] == "05-01"
    assert effects["season"].grid[0] == sorted(effects["season"].grid[0])
    assert effects["trend"].grid[0][0] == "2016-01-01"


@pytest.mark.parametrize("few_landmarks", [False, True])
def test_a_remainder_finds_what_three_columns_do_together(few_landmarks, monkeypatch):
    if few_landmarks:
        monkeypatch.setattr(laplace, "MOST_LANDMARKS", 400)
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-1, 1, (2, 1200, 4))
    y = 5 * X[:, :3].prod(axis=1) + rng.normal(size=1200) / 10
    without, within = (fit(X, y, algorithm="gam", remainder=r, cv=0) for r in (False, True))
    truth = 5 * new[:, :3].prod(axis=1)
    assert error(within, new, truth) < error(without, new, truth) / 2
    assert within.predictor.function.holds_training_rows
    assert not without.predictor.function.holds_training_rows


def test_a_remainder_is_not_blown_up_by_the_log_scale(monkeypatch):
    monkeypatch.setattr(Fit, "_best_scale", lambda _, scales: len(scales) - 1)
    rng = np.random.default_rng(0)
    people, habit = rng.uniform(-1, 1, (300, 4)), rng.lognormal(0, 0.8, 300)
    X, means = np.tile(people, (5, 1)), np.tile(habit * np.exp(people[:, :3].sum(axis=1)), 5)
    model = fit(X, means * rng.gamma(10, 0.1, 1500), algorithm="gam", remainder=True, cv=0)
    assert model.params["scale"] == "log"
    assert error(model, X, means) < means.std() / 3


@pytest.mark.parametrize("sampled", [50_000, 5500, 2000], ids=["resumed", "both", "streamed"])
def test_a_long_table_has_one_fold_and_the_final_fit_has_every_row(sampled, monkeypatch):
    monkeypatch.setattr(additive, "_SAMPLE_ROWS", sampled)
    data, y, truth = curved(n=6000)
    shares = []
    model = fit(data, y, algorithm="gam", context=RunContext(progress=shares.append))
    assert np.diff(shares).min() > -1e-12
    assert model.metrics.cv.rmse == pytest.approx(0.256, abs=0.015)
    assert error(model, data, truth) < 0.06
    assert abs(np.mean(predict(model, data) - y)) < 1e-5  # as only the fitted rows' can be


@pytest.mark.parametrize("remainder", [False, True])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1], [2]], [1, 3]),
        ([[5]] * 12, np.arange(12)),
        (np.arange(30)[:, None], [7] * 30),
        (np.arange(30)[:, None], [0] * 29 + [1]),
        (np.random.default_rng(0).normal(size=(12, 300)), np.arange(12)),
        (np.arange(40)[:, None] * 1e150, np.arange(40) * 1e130),
        (np.arange(40)[:, None] * 1e-150, np.arange(40) ** 2 * 1e-130),
    ],
    ids=["two rows", "constant x", "constant y", "one event", "wide", "huge", "tiny"],
)
def test_degenerate_tables_fit_no_worse_than_the_mean(X, y, remainder):
    model = fit(X, np.array(y, float), algorithm="gam", remainder=remainder)
    model = Model.from_json(model.to_json())
    assert error(model, X, y) <= np.std(y) * 1.001


@pytest.mark.parametrize(
    "damage",
    [
        lambda own: own["axes"][0].update(reading=99),
        lambda own: own["axes"][0]["knots"].reverse(),
        lambda own: own["axes"][0].update(discrete=True),
        lambda own: own["effects"][0]["values"].pop(),
        lambda own: own["effects"][0].update(axes=[-1]),
        lambda own: own["readings"].update(calendar=[[0, "hour"]]),
    ],
)
def test_a_damaged_import_is_refused(model, damage):
    fields = orjson.loads(model.to_json())
    damage(fields["predictor"]["function"])
    with pytest.raises(Invalid, match="damaged"):
        Model.from_json(to_json(fields))
