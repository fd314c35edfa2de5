"""Predictions for tables with bad rows, with no rows, and in files on the server."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.api.samples import HOUSES, READ_KEY, WRITE_KEY, metric
from tests.service import Service, expect, refusal

READERS = {
    "text/csv": lambda content: pd.read_csv(io.BytesIO(content)),
    "application/vnd.apache.parquet": lambda content: pd.read_parquet(io.BytesIO(content)),
    "application/vnd.apache.arrow.file": lambda content: pa.ipc.open_file(content).read_pandas(),
    "application/vnd.apache.arrow.stream": lambda body: pa.ipc.open_stream(body).read_pandas(),
}
ROWS = [
    (2, "York", None),
    ("two", "York", "'two'"),
    ("inf", "York", "'inf'"),
    (None, "York", "gap"),
    (2, "Hull", "not a level"),
    (2, None, "gap"),
    (-1, "York", "logarithm"),
    (1e308, "York", "overflows"),
    ([1], "York", "not a number"),
    (3, "Leeds", None),
]


def test_each_bad_row_gets_null_and_its_reason(api):
    steep = HOUSES | {"price": [1, 5, 9, 17, 24, 37]}
    model = api.fit(data=steep, target="price", log=["area", "price"])["id"]
    data = [{"area": area, "town": town} for area, town, _ in ROWS]
    options = {"model_id": model, "interval": 0.9, "explain": True}
    reply = expect(api.post("/predict", data=data, on_error="null", **options))
    clean = expect(api.post("/predict", data=[data[0], data[-1]], **options))
    for got, wanted in (
        *((reply[name], clean[name]) for name in ("predictions", "lower", "upper")),
        *zip(reply["contributions"].values(), clean["contributions"].values(), strict=True),
    ):
        assert got == pytest.approx([wanted[0], *[None] * 8, wanted[1]])
    assert [error["row"] for error in reply["errors"]] == list(range(1, 9))
    assert all(ROWS[error["row"]][2] in error["message"] for error in reply["errors"])
    assert "errors" not in clean
    assert "'town'" in refusal(api.post("/predict", data=[{"area": 1}], on_error="null", **options))


@pytest.mark.parametrize("accept", READERS)
def test_a_file_has_a_column_of_errors(api, houses, accept):
    table, options = 'id,area,town\n"a\na",1,York\nb,?!,York\n', {"on_error": "null", "keep": "id"}
    reply = api.send("/predict", table, headers={"accept": accept}, model_id=houses, **options)
    frame = READERS[accept](reply.content)
    assert list(frame) == ["id", "prediction", "error"]
    assert list(frame.prediction.isna()) == list(frame.error.notna()) == [False, True]
    assert "line 4" in frame.error[1]


def test_no_rows_give_an_empty_reply(api, houses):
    options = {"model_id": houses, "interval": 0.9, "keep": ["area"], "on_error": "null"}
    empty = {"predictions": [], "lower": [], "upper": [], "kept": {"area": []}, "errors": []}
    for reply in (
        api.post("/predict", data=[], **options),
        api.post("/predict", X=[], **options),
        api.send("/predict", "area,town\n", **options),
    ):
        assert expect(reply) == empty | {"model_id": houses, "warnings": []}
    for accept, read in READERS.items():
        frame = read(api.post("/predict", {"accept": accept}, data=[], **options).content)
        assert (len(frame), list(frame)) == (0, ["area", "prediction", "lower", "upper", "error"])
    assert "no rows" in refusal(api.send("/predict", "area,town1,York2,Leeds", **options))
    assert "no fields" in refusal(api.post("/predict", data=[{}, {}], **options))
    assert "no table" in refusal(api.post("/predict", **options))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A service, a model, and the rows of its source, which end in a bad row with a long id."""
    root, rng = tmp_path_factory.mktemp("source"), np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": np.arange(300), "x": rng.normal(size=300), "town": ["a", "b"] * 150}
    )
    frame["y"] = frame.x + rng.normal(size=300)
    frame.loc[299, ["id", "town"]] = 2**40, "new"
    for part, kind in enumerate(["int16", "int32", "int64"]):
        rows = frame[100 * part : 100 * part + 100].astype({"id": kind})
        rows.to_parquet(root / f"{part}.parquet", index=False)
    (root / "empty.csv").write_text("id,x,town\n")
    keys = {"api_key": WRITE_KEY, "read_key": READ_KEY}
    with Service(tmp_path_factory.mktemp("data"), source_root=root, **keys) as api:
        yield api, api.fit(source="[01].parquet", target="y", exclude=["id"]), frame


@pytest.mark.parametrize("accept", READERS)
def test_a_source_is_predicted_as_its_rows_would_be(served, accept):
    api, model, frame = served
    options = {"model_id": model["id"], "keep": ["id"], "interval": 0.9, "on_error": "null"}
    before = metric(api, "leastwise_rows_predicted_total")
    reply = api.post("/predict", {"accept": accept}, source="*.parquet", **options)
    assert metric(api, "leastwise_rows_predicted_total") == before + 299
    wanted = expect(api.post("/predict", data=frame.to_dict("list"), **options))
    got = READERS[accept](reply.content)
    assert (list(got.id), reply.headers["leastwise-model-id"]) == (list(frame.id), model["id"])
    assert list(got.upper[:-1]) == pytest.approx(wanted["upper"][:-1], rel=1e-12)
    assert "'2.parquet', row 99" in got.error[299]
    assert not list(api.data_dir.glob("tmp/[rp]*"))


def test_a_source_of_no_rows_gives_a_header(served):
    api, model, _ = served
    assert api.post("/predict", model_id=model["id"], source="empty.csv").text == "prediction\n"


def test_what_a_source_is_refused_for(served, api, houses):
    service, model, _ = served
    body = {"model_id": model["id"], "source": "*.parquet"}
    assert "'2.parquet'" in refusal(service.post("/predict", **body))  # before any row is sent
    assert "text/csv" in refusal(service.post("/predict", {"accept": "application/json"}, **body))
    assert "not both" in refusal(service.post("/predict", **body, X=[[1, 2]]))
    assert refusal(service.post("/predict", **body | {"source": "../*/*.parquet"}))
    assert "SOURCE_ROOT" in refusal(api.post("/predict", **body | {"model_id": houses}))
    reader = {"authorization": f"Bearer {READ_KEY}"}
    for padding in ({}, {"keep": ["id" + " " * 2**21]}):  # read by the server, and by a worker
        assert "API key" in refusal(service.post("/predict", reader, **body, **padding), 403)


def test_a_model_of_a_source_names_its_files_and_is_refitted_from_them(served):
    api, model, frame = served
    assert [file["name"] for file in model["data"]["files"]] == ["0.parquet", "1.parquet"]
    assert api.fit(like=model["id"])["data"] == model["data"]
    assert "source" not in api.fit(like=model["id"], data=frame.to_dict("list"))["request"]
    reader = {"authorization": f"Bearer {READ_KEY}"}
    for ending in ("", "/export"):
        seen = expect(api.http.get(f"/models/{model['id']}{ending}", headers=reader))
        assert seen["data"] == {"source": "[01].parquet"}


def test_a_source_is_compared_as_its_rows_would_be(served):
    api, model, frame = served
    rival = api.fit(like=model["id"], features=["town"])["id"]
    options = {"model_id": model["id"], "against": rival, "by": "town", "interval": 0.8}
    got = expect(api.post("/evaluate", source="[01].parquet", **options))
    wanted = expect(api.post("/evaluate", data=frame[:200].to_dict("list"), **options))
    assert got["coverage"] == wanted["coverage"]
    assert got["against"]["lower"] == pytest.approx(wanted["against"]["lower"])
    assert got["groups"]["b"] == pytest.approx(wanted["groups"]["b"])
