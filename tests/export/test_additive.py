"""A gam's exports, in each engine, against the service's own predictions."""

import sqlite3

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leastwise.errors import Invalid
from leastwise.export import export
from tests.in_process import fit, predict

PAIRS = ["a:size", "a:town", "town:kind"]


def table(seed, n, stretch=1):
    rng = np.random.default_rng(seed)
    days = 18_000 + stretch * rng.integers(-450 * 24, 450 * 24, n) / 24
    a, size, town = stretch * rng.normal(size=n), rng.lognormal(size=n), rng.integers(12, size=n)
    y = (
        np.sin(2 * a)
        + np.log(size) * (town % 3) / 3
        + (days % 7 < 2)
        + np.sin(days / 58)
        + days % 1
    )
    a[::7], days[::31] = np.nan, np.nan
    when = np.rint(days * 24).astype("M8[h]").astype("M8[s]").astype(str)
    data = {
        "a": a,
        "size": size,
        "town": np.char.mod("t%d", town),
        "kind": rng.choice(["p", "q"], n),
    }
    sent = data | {"when": [None if text == "NaT" else text for text in when.tolist()]}
    return sent, pd.DataFrame(data | {"when": days}), y + rng.normal(size=n) / 5


def by_onnx(model, frame):
    session = onnxruntime.InferenceSession(export(model, "onnx").content)
    feed = {
        name: frame[[name]].to_numpy(object if name in ("town", "kind") else float)
        for name in frame
    }
    return session.run(None, feed)[0].ravel()


def by_sql(model, frame):
    query = f"SELECT {export(model, 'sql').content.decode()} FROM t"
    lite, duck = sqlite3.connect(":memory:"), duckdb.connect()
    frame.to_sql("t", lite)
    duck.register("t", frame)
    for database in (lite, duck):
        yield np.array(database.execute(query).fetchall(), float).ravel()
        database.close()


@pytest.mark.parametrize(
    ("undo", "scale"),
    [(np.negative, "identity"), (lambda y: (y + 3) ** 2, "root"), (np.exp, "log")],
)
def test_curves_pairs_and_calendars(undo, scale):
    sent, _, y = table(0, 800)
    model = fit(sent, undo(y), algorithm="gam", log=["size"], interactions=PAIRS, cv=0)
    assert model.params["scale"] == scale
    sent, frame, _ = table(1, 200, stretch=3)
    wanted = predict(model, sent)
    frame.loc[0, "town"], frame.loc[1, "kind"], frame.loc[2, "size"] = "new", "new", np.nan
    wanted[:3] = np.nan  # the service would refuse these rows
    for values in (by_onnx(model, frame), *by_sql(model, frame)):
        assert_allclose(values, wanted, rtol=1e-9, atol=1e-9)


def test_a_remainder_exports_to_onnx_only():
    sent, _, y = table(0, 300)
    model = fit(sent, np.exp(y), algorithm="gam", remainder=True, cv=0)
    sent, frame, _ = table(1, 200, stretch=2)
    assert_allclose(by_onnx(model, frame), predict(model, sent), rtol=1e-9)
    with pytest.raises(Invalid, match="can't hold a remainder"):
        export(model, "sql")
