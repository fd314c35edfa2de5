import json

import numpy as np
import pytest
from scipy import stats

from leastwise.errors import Invalid
from leastwise.model.drift import measure_drift
from leastwise.model.model import Model
from leastwise.stats.shares import Shares
from tests.drifting import CHANGES, false_alarms, fitted, rows
from tests.in_process import fit, mixed, table_of
from tests.stored_models import FOLDER


def drifted(model, data):
    found = measure_drift(model, table_of(data))
    return {name: drift.message for name, drift in found.items() if drift.drifted}


@pytest.fixture(scope="module")
def model():
    return fitted(np.random.default_rng(0), 1000)


@pytest.mark.parametrize(
    ("n_trained", "n_fresh", "trials"), [(100, 100, 40), (3000, 100, 20), (300, 1_000_000, 2)]
)
def test_fresh_rows_seldom_raise_an_alarm(n_trained, n_fresh, trials):
    assert false_alarms(n_trained, n_fresh, trials) <= 0.05


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_found_in_its_column_alone(model, change):
    column, apply = CHANGES[change]
    data = rows(np.random.default_rng(1), 400)
    assert set(drifted(model, data | {column: apply(data[column])})) == {column}


def test_a_change_too_small_to_matter_is_no_drift_however_sure():
    rng = np.random.default_rng(0)
    model = fit({"x": rng.normal(size=5000)}, rng.normal(size=5000))
    assert not drifted(model, {"x": rng.normal(0.05, size=1_000_000)})


def test_messages_say_what_happened(model):
    data = rows(np.random.default_rng(1), 100)
    data |= {"normal": np.zeros(100), "town": np.full(100, "new"), "skewed": [None] * 100}
    said = drifted(model, data)
    assert said["normal"].endswith("Every value is 0.")
    assert said["town"] == "100% of the values are levels that training did not have."
    assert said["skewed"] == "100% of the rows have a gap, against 0% in training."
    merged = np.where(data["style"] == "town 1", "town 3", data["style"])
    assert "of the values are 'town " in drifted(model, data | {"style": merged})["style"]
    assert (
        "100 cells that can't be read" in drifted(model, data | {"count": ["ERR"] * 100})["count"]
    )


def test_dates_may_move_on_but_not_back():
    days = np.datetime64("2026-01-01") + np.arange(200)
    model = fit({"day": days}, np.sin(np.arange(200)))
    assert not drifted(model, {"day": days + 200})
    assert "before 2026-01-01" in drifted(model, {"day": np.full(50, np.datetime64(0, "D"))})["day"]


def test_rows_that_training_dropped_for_a_gap_are_no_drift():
    def draw(n):
        a, b = rng.normal(size=(2, n))
        return {"a": a, "b": np.where(a > 0.3, np.nan, b)}

    rng = np.random.default_rng(0)
    model = fit(draw(1000), rng.normal(size=1000), missing="drop")
    assert not drifted(model, draw(5000))
    assert set(drifted(model, draw(100) | {"b": np.full(100, np.nan)})) == {"b"}


def test_other_spellings_of_the_same_rows_are_no_drift():
    x = np.tile([0.1, 0.2, 0.7], 100)
    model = fit({"x": x, "z": x[::-1] ** 2}, np.arange(300.0), log=["z"])
    assert not drifted(model, {"X": x.astype(np.float32), "z": x**2, "other": x})
    assert not drifted(model, np.column_stack([x, x**2]))
    assert not drifted(model, {"x": [*x[1:].tolist(), "oops"], "z": x**2})
    with pytest.raises(Invalid, match="'z'"):
        drifted(model, {"x": x})


def test_the_profile_holds_no_value_of_a_row():
    x = np.random.default_rng(0).normal(size=40)
    cuts = fit({"x": x}, x).profile.histograms["x"].cuts
    assert np.sort(x)[4] < min(cuts) < max(cuts) < np.sort(x)[-5]
    assert not set(cuts) & set(x)


def test_a_model_of_the_first_release_says_what_it_cannot_compare():
    fields = json.loads((FOLDER / "v1/ridge-pca.json").read_text())
    whole, export = (
        Model.from_json(json.dumps(fields | f).encode()) for f in ({}, {"sample": None})
    )
    data, _ = mixed(0, n=130)
    assert not drifted(whole, data)
    assert not drifted(export, data)
    assert set(drifted(whole, data | {"b": np.full(130, 3.0)})) == {"b"}
    changed = data | {"a": data["a"] + 9, "b": np.full(130, np.nan), "town": np.full(130, "new")}
    assert len(said := drifted(export, changed)) == 3
    assert all("does not hold this column's distribution" in message for message in said.values())


def test_the_tests_agree_with_scipy():
    for old, n_old, new, n_new in [(20, 200, 30, 100), (0, 300, 9, 100), (900, 2000, 25, 100)]:
        table = [[old, n_old - old], [new, n_new - new]]
        wanted = stats.chi2_contingency(table, lambda_="log-likelihood").pvalue
        assert Shares.of(old, n_old, new, n_new).p_values == pytest.approx([wanted])
    counts = np.array([[50, 60, 70, 80], [40, 90, 30, 60]])
    wanted = stats.chi2_contingency(counts).pvalue
    assert Shares.of_risers(*counts).p_values == pytest.approx([wanted])
