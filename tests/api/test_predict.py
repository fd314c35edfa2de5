import io

import numpy as np
import polars as pl
import pytest

from tests.api.samples import HOUSES, line
from tests.service import expect, refusal

ROWS = [{"id": "a", "area": 2, "town": "York"}, {"id": "b", "area": 3, "town": "Leeds"}]


def test_a_plain_reply_holds_only_what_was_asked_for(api, houses):
    reply = expect(api.post("/predict", model_id=houses, data=ROWS))
    assert reply == {"model_id": houses, "predictions": pytest.approx([14, 6]), "warnings": []}


def test_intervals_contributions_and_kept_columns(api, houses):
    options = {"interval": 0.9, "explain": True, "keep": "id"}
    reply = expect(api.post("/predict", model_id=houses, data=ROWS, **options))
    assert reply["kept"] == {"id": ["a", "b"]}
    assert reply["lower"] <= reply["predictions"] <= reply["upper"]
    total = reply["baseline"] + np.sum(list(reply["contributions"].values()), axis=0)
    assert total == pytest.approx([14, 6])


@pytest.mark.parametrize(
    ("accept", "read"),
    [
        ("text/csv", pl.read_csv),
        ("application/json;q=0.5, application/vnd.apache.parquet", pl.read_parquet),
        ("application/vnd.apache.arrow.file", pl.read_ipc),
        ("application/vnd.apache.arrow.stream, */*", pl.read_ipc_stream),
    ],
)
def test_predictions_as_a_file(api, houses, accept, read):
    rows = [*ROWS, {"id": "c", "area": 1000, "town": "Leeds"}]
    reply = api.post("/predict", {"accept": accept}, model_id=houses, data=rows, keep=["id"])
    wanted = {"id": ["a", "b", "c"], "prediction": pytest.approx([14, 6, 2000])}
    assert read(io.BytesIO(reply.content)).to_dict(as_series=False) == wanted
    assert reply.headers["content-type"].partition(";")[0] in accept
    assert reply.headers["leastwise-model-id"] == houses
    assert reply.headers["leastwise-warnings"] == "extrapolation"


def test_what_is_absent_is_named(api, houses):
    assert refusal(api.post("/predict", X=[[1]])) == "`model_id` is required."
    assert "no table" in refusal(api.post("/predict", model_id=houses))
    for reference in ("0" * 24, "nobody", "../models/" + houses, "a\0b", ""):
        assert "No model" in refusal(api.post("/predict", model_id=reference, data=ROWS), 404)


def test_evaluate_takes_y_or_the_target_column(api, houses):
    score = expect(api.post("/evaluate", model_id=houses, data=HOUSES))
    assert (score["metrics"]["r2"], "residuals" in score) == (pytest.approx(1), False)
    model = api.fit(**line(2), target="height")
    score = expect(api.post("/evaluate", model_id=model["id"], **line(3), residuals=True))
    assert score["residuals"] == pytest.approx([1, 2, 3])


def test_weights_as_a_list_and_an_open_interval_in_a_file(api):
    data = {"x": [1, 2, 3, 4, 5, 6], "y": [3, 1, 4, 1, 5, 2]}
    model = expect(api.post("/fit", data=data, target="y", weights=[1, 2, 1, 2, 1, 2]), 201)["id"]
    reply = expect(api.post("/predict", model_id=model, X=[3, 3], weights=[1, 9], interval=0.9))
    assert reply["upper"][0] > reply["upper"][1]
    asked = {"model_id": model, "data": {"y": [2]}, "solve_for": "x", "interval": 0.9}
    assert expect(api.post("/predict", **asked))["upper"] == [None]
    file = api.http.post("/predict", json=asked, headers={"Accept": "text/csv"})
    assert file.text.endswith(",,\n")
