import contextlib
import struct

import numpy as np
import orjson
import pytest
import tritonclient.http as triton
from numpy.testing import assert_allclose
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.api.samples import READ_KEY, line, metric
from tests.service import expect

AREA = {"name": "area", "datatype": "FP64", "shape": [2], "data": [1, 2]}
TOWN = {"name": "town", "datatype": "BYTES", "shape": [2], "data": ["Leeds", "York"]}


@pytest.fixture(scope="module")
def client(api):
    with contextlib.closing(triton.InferenceServerClient(f"127.0.0.1:{api.port}")) as client:
        yield client


@pytest.fixture(scope="module")
def plane(api):
    """The id of a model in which y = x0 + 2 × x1."""
    return api.fit(X=[[0, 0], [1, 0], [0, 1], [9, 9]], y=[0, 1, 2, 27])["id"]


def tensor(name, array, binary=True):
    sent = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return sent.set_data_from_numpy(array, binary)


def infer(api, model, *inputs, **fields):
    return api.post(f"/v2/models/{model}/infer", inputs=inputs, **fields)


def predictions(reply):
    (output,) = expect(reply)["outputs"]
    assert output["name"] == "predictions"
    assert (output["datatype"], output["shape"]) == ("FP64", [len(output["data"]), 1])
    return pytest.approx(output["data"])


def test_health_and_metadata(api, client, houses):
    assert client.is_server_live()
    assert expect(api.http.get("/v2/health/ready")) == {"live": True, "ready": True}
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert expect(api.http.get(f"/v2/models/{houses}/ready")) == {"name": houses, "ready": True}
    assert not client.is_model_ready("absent")
    metadata = client.get_model_metadata(houses)
    assert metadata["versions"] == [houses]
    assert metadata["inputs"] == [
        {"name": "area", "datatype": "FP64", "shape": [-1, 1]},
        {"name": "town", "datatype": "BYTES", "shape": [-1, 1]},
    ]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "i1", "u4"])
def test_one_tensor_of_any_name(client, plane, dtype, binary):
    sent = tensor("anything", np.array([[1, 2], [3, 4]], dtype), binary)
    result = client.infer(plane, [sent], request_id="7")
    assert_allclose(result.as_numpy("predictions"), [[5], [11]])
    assert result.get_response()["id"] == "7"


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("repeats", [1, 300])
def test_a_tensor_a_column_in_any_order(client, houses, binary, repeats):
    town = tensor("town", np.array([["York"], ["Leeds"]] * repeats, object), binary)
    area = tensor("area", np.array([1, 2] * repeats, np.float32))
    extra = tensor("extra", np.array([True, False] * repeats))
    wanted = [triton.InferRequestedOutput("predictions", binary)]
    result = client.infer(houses, [town, extra, area], outputs=wanted)
    assert_allclose(result.as_numpy("predictions").ravel(), [12, 4] * repeats)
    assert ("data" in result.get_output("predictions")) != binary


def test_one_tensor_of_text_and_numbers(client, houses):
    sent = tensor("X", np.array([["1.5", "York"], ["2", "Leeds"]], object))
    assert_allclose(client.infer(houses, [sent]).as_numpy("predictions"), [[13], [4]])


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_large_requests_give_the_bits_of_predict(api, client, plane, compression):
    X = np.random.default_rng(0).uniform(0, 9, (70_000, 2))
    before = metric(api, "leastwise_rows_predicted_total")
    result = client.infer(plane, [tensor("X", X)], request_compression_algorithm=compression)
    assert metric(api, "leastwise_rows_predicted_total") == before + len(X)
    assert result.as_numpy("predictions").ravel().tolist() == api.predict(plane, X=X)


def test_payloads_as_mlserver_and_kserve_send_them(api, plane, houses):
    X = {"name": "input-0", "shape": [2, 2], "datatype": "INT64", "data": [1, 2, 3, 4]}
    numpy = {"parameters": {"content_type": "np"}}
    assert predictions(infer(api, plane, X | numpy, **numpy, id=None, outputs=None)) == [5, 11]
    assert predictions(infer(api, plane, X | {"data": [[1, 2], [3, 4]]}, model_name="m")) == [5, 11]
    town = TOWN | {"shape": [2, 1], "parameters": {"content_type": "str"}}
    pandas = infer(api, houses, AREA | {"shape": [2, 1]}, town, parameters={"content_type": "pd"})
    assert predictions(pandas) == [2, 14]


def test_an_alias_is_a_name_and_its_ids_are_versions(api, client, plane):
    old, new = (api.fit(**line(slope))["id"] for slope in (2, 3))
    for model in (old, new):
        expect(api.http.put("/aliases/versioned", json={"model_id": model}))
    for version, served, wanted in (("", new, 3), (old, old, 2)):
        result = client.infer("versioned", [tensor("X", np.ones(1))], model_version=version)
        assert_allclose(result.as_numpy("predictions"), [[wanted]])
        assert result.get_response()["model_name"] == "versioned"
        assert result.get_response()["model_version"] == served
    assert client.get_model_metadata("versioned", old)["versions"] == [old]
    assert client.is_model_ready(old, old)
    with pytest.raises(InferenceServerException, match="has no version"):
        client.get_model_metadata("versioned", plane)


def test_parameters_are_the_options_of_predict(api):
    data = {"x": list(range(30)), "y": [row + row % 3 for row in range(30)]}
    model, options = api.fit(data=data, target="y")["id"], {"interval": 0.9, "unseen": "average"}
    wanted = expect(api.post("/predict", model_id=model, X=[4, None], **options))
    reply = expect(infer(api, model, AREA | {"data": [4, None]}, parameters=options))
    assert {output["name"]: output["data"] for output in reply["outputs"]} == {
        name: wanted[name] for name in ("predictions", "lower", "upper")
    }
    assert reply["parameters"] == {"unseen": wanted["warnings"][0]["message"]}


@pytest.mark.parametrize(
    ("inputs", "fields", "words"),
    [
        ([], {}, "'inputs'"),
        ([AREA], {}, "no column 'town'"),
        ([AREA, AREA, TOWN], {}, "More than one"),
        ([AREA | {"name": "X"}], {}, "2 features"),
        ([AREA, TOWN | {"data": ["Leeds", "Paris"]}], {}, "'Paris'"),
        ([AREA, TOWN | {"shape": [1], "data": ["York"]}], {}, "has 1 value"),
        ([AREA | {"shape": [3]}, TOWN], {}, "do not fill"),
        ([AREA | {"shape": [1, 2]}, TOWN], {}, "tensor for each column"),
        ([AREA | {"shape": [-2]}, TOWN], {}, "shape.0"),
        ([AREA | {"shape": [1, 1, 2]}], {}, "shape"),
        ([AREA | {"shape": [0, 2**62], "data": []}], {}, "no rows"),
        ([AREA | {"datatype": "FP128"}, TOWN], {}, "datatype"),
        ([AREA | {"data": None}, TOWN], {}, "needs a list"),
        ([AREA | {"data": [1, {}]}, TOWN], {}, "not numbers"),
        ([AREA | {"shape": [2, 2], "data": [[1], [2, 3, 4]]}], {}, "rows of"),
        ([AREA | {"shape": [1, 2], "data": [1, [2]]}], {}, "nested"),
        ([AREA | {"name": "X", "data": [1, [2]]}], {}, "nested"),
        ([AREA, TOWN], {"outputs": [{"name": "lower"}]}, "no output 'lower'"),
        ([AREA, TOWN], {"parameters": {"interval": 2}}, "`interval`"),
    ],
)
def test_a_wrong_request_gets_the_protocols_error(api, houses, inputs, fields, words):
    assert words in expect(infer(api, houses, *inputs, **fields), 422)["error"]


@pytest.mark.parametrize(
    ("datatype", "size", "binary", "json_length", "status"),
    [
        ("FP64", 16, bytes(16), None, 200),
        ("FP64", 16, bytes(16), "²", 400),
        ("FP64", 16, bytes(16), "9999", 400),
        ("FP64", 16, bytes(16), "5", 400),
        ("FP64", 16, bytes(15), None, 400),
        ("FP64", 16, bytes(17), None, 400),
        ("FP64", 15, bytes(15), None, 400),
        ("FP64", 8, bytes(8), None, 422),
        ("FP64", 16, struct.pack("<2d", 1, np.inf), None, 422),
        ("FP64", 16, struct.pack("<2d", 1, np.nan), None, 422),
        ("BOOL", 2, b"\1\7", None, 422),
        ("BYTES", 9, b"\xff\xff\xff\xff1\0\0\0\0", None, 400),
        ("BYTES", 9, b"\1\0\0\0\xff\0\0\0\0", None, 400),
    ],
)
def test_damaged_binary_tensors(api, plane, datatype, size, binary, json_length, status):
    sent = {"name": "X", "shape": [1, 2], "datatype": datatype}
    head = orjson.dumps({"inputs": [sent | {"parameters": {"binary_data_size": size}}]})
    headers = {"inference-header-content-length": (json_length or str(len(head))).encode("latin-1")}
    reply = api.http.post(f"/v2/models/{plane}/infer", content=head + binary, headers=headers)
    assert ("error" in expect(reply, status)) == (status != 200)


def test_keys_and_limits(strict):
    path = f"/v2/models/{strict.fit(**line(2))['id']}/infer"

    def status(key, sent):
        return strict.post(path, {"authorization": f"Bearer {key}"}, inputs=[sent]).status_code

    assert status("wrong", AREA) == 401
    assert status(READ_KEY, AREA) == 200
    assert status(READ_KEY, AREA | {"shape": [10**6]}) == 413
    assert strict.http.get("/v2/health/ready", headers={"authorization": ""}).is_success
