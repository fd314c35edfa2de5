"""A gam's exports, in each engine, against the service's own predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leastwise.errors import Invalid
from leastwise.export import export
from tests.export.engines import in_onnx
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


def cells_of(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.mark.parametrize(
    ("undo", "scale"),
    [(np.negative, "identity"), (lambda y: (y + 3) ** 2, "root"), (np.exp, "log")],
)
def test_curves_pairs_and_calendars(run, undo, scale):
    sent, _, y = table(0, 800)
    model = fit(sent, undo(y), algorithm="gam", log=["size"], interactions=PAIRS, cv=0)
    assert model.params["scale"] == scale
    sent, frame, _ = table(1, 200, stretch=3)
    wanted = predict(model, sent)
    frame.loc[0, "town"], frame.loc[1, "kind"], frame.loc[2, "size"] = "new", "new", np.nan
    wanted[:3] = np.nan  # the service would refuse these rows
    assert_allclose(run(model, cells_of(frame)), wanted, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("undo", [np.negative, lambda y: (y + 3) ** 2, np.exp])
def test_a_remainder_exports_to_onnx_only(undo):
    sent, _, y = table(0, 300)
    model = fit(sent, undo(y), algorithm="gam", remainder=True, cv=0)
    sent, frame, _ = table(1, 200, stretch=2)
    assert_allclose(in_onnx(model, cells_of(frame)), predict(model, sent), rtol=1e-9)
    with pytest.raises(Invalid, match="can't hold a remainder"):
        export(model, "sql")
