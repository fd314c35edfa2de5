"""Each export is run, and must give the numbers that `predict` gives."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.algorithms.registry import FitOptions
from leastwise.data.context import RunContext
from leastwise.errors import Invalid
from leastwise.export import export
from leastwise.fitting.fit import fit
from leastwise.model.model import Model
from leastwise.model.options import PredictOptions
from leastwise.model.predict import predict
from leastwise.tables.array_tables import table_from_arrays
from tests.export.engines import in_duckdb, in_onnx, in_sqlite
from tests.tables.support import from_json


def fitted(data, **options):
    options = FitOptions(target="y", diagnostics=False, **options)
    return fit(table_from_arrays(data), options, RunContext())


def served(model, data):
    return predict(model, table_from_arrays(data), PredictOptions(model_id=model.id)).predictions


def assert_agrees(run, model, data, sent=None):
    wanted = served(model, data)
    assert_allclose(run(model, sent or data), wanted, rtol=0, atol=1e-9 * np.abs(wanted).mean())


def with_gaps(cells, step):
    return [None if row % step == 3 else cell for row, cell in enumerate(cells)]


def houses(n=300):
    random = np.random.default_rng(0)
    area, rooms = random.uniform(30, 200, n), random.integers(1, 8, n)
    town = random.choice(["Leeds", "York", "Hull"], n)
    return {
        "area": area.tolist(),
        "town": town.tolist(),
        "rooms": rooms.tolist(),
        "sold": random.integers(1_700_000_000, 1_700_100_000, n).tolist(),
        "plot": with_gaps(random.uniform(1, 9, n).tolist(), 7),
        "roof": with_gaps(random.choice(["slate", "tile"], n).tolist(), 11),
        "garden": (random.random(n) < 0.5).tolist(),
        "y": (area * (1 + (town == "York")) + rooms**2 + random.uniform(0, 20, n)).tolist(),
    }


HOUSES = houses()
CROSSED = ["area:town", "roof:town", "plot:roof"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": ["area"]},
        {"features": ["town", "roof"], "interactions": ["town:roof"]},
        {"algorithm": "ridge", "degree": 3, "interactions": CROSSED},
        {"algorithm": "lasso", "alpha": 3, "interactions": ["area:rooms", "area:town"]},
        {"log": ["area", "plot", "y"], "categorical": ["rooms"]},
        {"pca": 3, "degree": 2},
        {"max_levels": 1, "interactions": ["town:roof"]},
        {"fit_intercept": False, "exclude": ["sold"]},
        {"algorithm": "svr", "kernel": "linear"},
        {"algorithm": "poisson"},
        {"algorithm": "poisson", "exposure": "rooms", "degree": 2},
    ],
    ids=str,
)
def test_linear_models(run, options):
    assert_agrees(run, fitted(HOUSES, **options), HOUSES)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": ["area"], "gamma": 0.3},
        {"features": ["area"], "pca": 1, "kernel": "poly"},
        {"features": ["town"]},
        {"pca": 4, "log": ["y", "area"], "interactions": CROSSED},
        {"standardize": False, "gamma": 0.1},
        {"kernel": "poly", "kernel_degree": 3, "coef0": 0.3},
        {"epsilon": 1e6},
    ],
    ids=str,
)
def test_kernel_models(options):
    assert_agrees(in_onnx, fitted(HOUSES, algorithm="svr", **options), HOUSES)


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_units_beyond_float32(run, unit):
    data = {name: [unit * cell for cell in HOUSES[name]] for name in ("area", "y")}
    assert_agrees(run, fitted(data), data)


@pytest.mark.parametrize("features", [["shop"], ["shop", "x"], ["day", "shop"]])
def test_thousands_of_levels(run, features):
    x, y = np.random.default_rng(0).normal(size=(2, 10_000)).tolist()
    data = {"shop": with_gaps([f"é{row % 5000}" for row in range(10_000)], 97), "x": x, "y": y}
    data["day"] = [f"d{row % 333}" for row in range(10_000)]
    model = fitted(data, features=features, algorithm="ridge", alpha=1, cv=0)
    assert model.predictor.blueprint.layout.absorbed
    assert_agrees(run, model, data)
    assert np.isnan(run(model, {"shop": ["a", "é1x", "ü"], "x": [0] * 3, "day": ["d1"] * 3})).all()


def test_more_terms_than_sqlite_can_chain(run):
    columns = np.random.default_rng(0).normal(size=(47, 40)).tolist()
    data = {f"x{place}": cells for place, cells in enumerate(columns[1:])} | {"y": columns[0]}
    model = fitted(data, algorithm="ridge", alpha=1, degree=2, cv=0)
    assert len(model.coefficients) > 1100
    assert_agrees(run, model, data)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("town", "Paris"),
        ("town", None),
        ("rooms", None),
        ("rooms", np.inf),
        ("rooms", 1e300),
        ("area", 0.0),
        ("plot", -1.0),
    ],
)
def test_what_predict_refuses_has_no_number(run, column, cell):
    model = fitted(HOUSES, log=["area", "plot"], degree=2)
    data = {name: cells[:2] for name, cells in HOUSES.items()}
    data[column][1] = cell
    with pytest.raises(Invalid):
        served(model, data)
    assert np.isnan(run(model, data)).tolist() == [False, True]


def test_a_column_with_no_effect_is_still_checked(run):
    model = fitted(HOUSES, algorithm="lasso", alpha=1e6, features=["area", "town"])
    predictions = run(model, {"area": [50, None, 50], "town": ["York", "York", "Paris"]})
    assert np.isnan(predictions).tolist() == [False, True, True]


def test_a_logged_target_that_overflows_has_no_number(run):
    model = fitted(HOUSES, features=["area"], log=["y"])
    assert np.isnan(run(model, {"area": [50, 1e9]})).tolist() == [False, True]


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_kernel_of_constant_columns(kernel):
    data = {"x": [1.0] * 300, "y": HOUSES["y"]}
    assert_agrees(in_onnx, fitted(data, algorithm="svr", kernel=kernel), data)


def test_a_kernel_refuses_the_same_rows():
    model = fitted(HOUSES, algorithm="svr", features=["area", "town"])
    data = {"area": [50, None, np.inf, 50], "town": ["York", "York", "York", "Paris"]}
    assert np.isnan(in_onnx(model, data)).tolist() == [False, True, True, True]


def test_sqlite_takes_no_text_or_absent_column_for_zero():
    model = fitted(HOUSES, features=["area", "plot"])
    data = {"area": ["50", "5O", "50"], "plot": ["2.5", "2.5", "none"]}
    wanted = [served(model, {"area": [50], "plot": [2.5]})[0], np.nan, np.nan]
    assert_allclose(in_sqlite(model, data, "TEXT"), wanted, rtol=1e-9)
    assert np.isnan(in_sqlite(model, {"area": [50]})).all()


def test_whole_levels_match_in_a_column_of_floats(run):
    model = fitted(HOUSES, categorical=["rooms"])
    assert_agrees(run, model, HOUSES | {"rooms": list(map(float, HOUSES["rooms"]))})


def test_levels_match_floats_by_value(run):
    doses = ["0.00001", "2.5e-7", "2.50", "0.10", "1e3", "1e20"] * 2
    data = {"dose": doses, "y": [float(row % 6) for row in range(12)]}
    model = fitted(data, categorical=["dose"])
    assert_agrees(run, model, data, {"dose": list(map(float, doses))})


def test_levels_match_decimals(run_sql):
    data = {"dose": ["1", "2.5", "10", "0.25", "100"] * 2, "y": [5.0, 9, 3, 4, 7] * 2}
    model = fitted(data, categorical=["dose"])
    if run_sql is in_sqlite:  # which has no decimals, but may hold them as text
        got = run_sql(model, {"dose": ["1.00", "2.50", "10.00", "0.25", "100.00"]})
    else:
        got = run_sql(model, {"dose": [1, 2.5, 10, 0.25, 100]}, "DECIMAL(6, 2)")
    assert_allclose(got, data["y"][:5])


def test_levels_match_as_they_do_at_predict(run):
    towns = ["São Paulo", "York", "New York", "AA", "aa"]
    model = fitted({"town": towns * 2, "y": [1.0, 2, 3, 4, 5] * 2})
    sent = ["Sa\N{COMBINING TILDE}o Paulo", "SÃO PAULO", "YORK", "new york", "AA", "aa"]
    if run is not in_onnx:
        sent += ["New\N{NO-BREAK SPACE}York", "yORK.", "\tYork "]
    assert_agrees(run, model, {"town": sent})
    assert np.isnan(run(model, {"town": ["Aa", "Yorks"]})).all()


@pytest.mark.parametrize("run", [in_sqlite, in_duckdb])
@pytest.mark.parametrize("count", [1, 40])
def test_a_columns_collation_plays_no_part(run, count):
    grades = [f"{letter}{rank}" for rank in range(count) for letter in "AabB"]
    data = {"grade": grades * 2, "y": list(range(4 * count)) * 2}
    assert_allclose(run(fitted(data), data, "TEXT COLLATE NOCASE"), data["y"], atol=1e-9)


@pytest.mark.parametrize("log", [[], ["x"]])
def test_codes_for_a_gap_are_gaps(run, log):
    data = {
        "x": [-200.0 if row % 5 == 0 else cell for row, cell in enumerate(HOUSES["area"])],
        "rooms": HOUSES["rooms"],
        "town": ["Refused" if row % 7 == 0 else cell for row, cell in enumerate(HOUSES["town"])],
        "y": HOUSES["y"],
    }
    table = from_json({"data": data}, gaps=["-200", "refused"])
    model = fit(table, FitOptions(target="y", log=log), RunContext())
    assert model.predictor.blueprint.imputed == [True, False]
    assert_agrees(run, model, data)
    assert np.isnan(run(model, {"x": [50.0], "rooms": [-200], "town": ["York"]})).all()


def test_a_weight_next_to_one_is_not_dropped(run):
    data = {"x": [-0.4, 0.4, 0.1], "y": [cell * (1 + 2e-8) for cell in (-0.4, 0.4, 0.1)]}
    assert_agrees(run, fitted(data), data)


def test_rows_keep_their_order(run_sql):
    x = np.random.default_rng(0).uniform(0, 3, 5000)
    model = fitted({"x": x[:300], "y": np.sin(x[:300]) ** 2}, algorithm="gam", cv=0)
    assert_agrees(run_sql, model, {"x": x.tolist()})


def test_dates_go_in_as_days(run):
    days = np.arange(19_000, 19_300)
    data = {"day": days.astype("M8[D]").astype(str).tolist(), "y": HOUSES["y"]}
    assert_agrees(run, fitted(data, degree=3), data, sent={"day": days.tolist()})


def test_names_and_levels_stay_data(run):
    levels = ["O'Neil", "'); DROP TABLE t; --", "back\\", '"', "a\nb", "/* ?", "$1", "北京"]
    data = {'a"; --': HOUSES["area"][:80], "predictions": levels * 10, "y": HOUSES["y"][:80]}
    data["_predictions/0"] = HOUSES["rooms"][:80]
    assert_agrees(run, fitted(data), data)


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (HOUSES, {"algorithm": "svr"}, "non-linear kernel"),
        (HOUSES | {"AREA": HOUSES["sold"]}, {}, "apart"),
        (HOUSES | {"town": ["a\0b", "c"] * 150}, {}, "NUL"),
    ],
)
def test_what_sql_cannot_say(data, options, words):
    model = fitted(data, **options)
    with pytest.raises(Invalid, match=words):
        export(model, "sql")


def test_onnx_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    model = fitted(HOUSES)
    with pytest.raises(Invalid, match="`onnx` extra"):
        export(model, "onnx")


def test_json_predicts_the_same_bits_and_holds_no_sample():
    model = fit(table_from_arrays(HOUSES), FitOptions(target="y", degree=2), RunContext())
    copy = Model.from_json(export(model, "json").content)
    assert model.sample is not None
    assert copy.sample is None
    assert served(copy, HOUSES).tolist() == served(model, HOUSES).tolist()
