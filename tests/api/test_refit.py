"""A model's `request` and `data`, and the option `like`."""

import gzip
import hashlib
import io
import json

import pandas as pd
import pytest

from leastwise.algorithms.registry import APPROACHES
from tests.api.samples import ASYNC, HOUSES, HOUSES_CSV, line
from tests.in_process import mixed
from tests.service import expect, refusal
from tests.stored_models import FOLDER

DATA, Y = mixed(0, n=60)
TABLE = DATA | {"y": Y, "leak": Y}


@pytest.mark.parametrize("algorithm", APPROACHES)
def test_a_request_fits_the_same_model_again(api, algorithm):
    options = {"algorithm": algorithm, "target": "y", "exclude": ["leak"], "seed": 3}
    first = api.fit(data=TABLE, **options)
    assert first["request"] == options
    again = api.fit(data=TABLE, like=first["id"])
    for field in ("request", "params", "metrics", "warnings"):
        assert again[field] == first[field]


def test_given_options_win_and_those_they_idle_are_dropped(api):
    first = api.fit(
        data=TABLE, target="y", algorithm="ridge", alpha_rule="1se", exclude=["b", "leak"]
    )

    def request(**given):
        return api.fit(data=TABLE, like=first["id"], **given)["request"]

    shared = {"target": "y", "exclude": ["b", "leak"]}
    assert request(alpha=2) == shared | {"algorithm": "ridge", "alpha": 2}
    assert request(algorithm="huber") == shared | {"algorithm": "huber"}
    assert request(features=["a", "b"])["exclude"] == ["leak"]
    assert "`kernel`" in refusal(api.post("/fit", data=TABLE, like=first["id"], kernel="poly"))


def test_a_table_with_other_columns_is_pointed_out(api, houses):
    changed = {"area": HOUSES["area"], "rooms": [1, 1, 2, 3, 2, 5], "price": HOUSES["price"]}
    warnings = api.fit(data=changed, like=houses)["warnings"]
    said = [warning["message"] for warning in warnings if warning["code"] == "other_features"]
    assert "also uses 'rooms'" in said[0]
    assert "does not use 'town'" in said[1]


def test_options_for_one_kind_of_file_do_not_misread_another(api):
    headless = HOUSES_CSV.partition("\n")[2]
    first = expect(api.send("/fit", headless, columns=list(HOUSES), target="price"), 201)
    pd.DataFrame(HOUSES).to_parquet(file := io.BytesIO())
    for reply in (
        api.send("/fit", headless, like=first["id"]),
        api.send("/fit", file.getvalue(), "application/vnd.apache.parquet", like=first["id"]),
        api.post("/fit", data=HOUSES, like=first["id"]),
    ):
        assert expect(reply, 201)["coefficients"] == pytest.approx(first["coefficients"])


def test_a_list_of_weights_is_never_silently_left_out(api):
    first = api.fit(**line(2), weights=[1, 2, 3])
    assert first["request"] == {}
    assert "list of `weights`" in refusal(api.post("/fit", **line(2), like=first["id"]))
    assert api.fit(**line(2), like=first["id"], weights=[3, 2, 1])


def test_the_digest_is_the_files_however_it_is_sent(api):
    content = HOUSES_CSV.encode()
    for reply in (
        api.send("/fit", content, target="price"),
        api.send(
            "/fit", gzip.compress(content), headers={"content-encoding": "gzip"}, target="price"
        ),
        api.http.post("/fit", files={"data": ("a.csv", content)}, data={"target": "price"}),
    ):
        assert expect(reply, 201)["data"]["sha256"] == hashlib.sha256(content).hexdigest()


def test_what_cannot_be_fitted_alike(api):
    jobs = expect(api.http.get("/jobs"))
    for headers in ({}, ASYNC):
        assert refusal(api.post("/fit", headers, **line(2), like="nothing"), 404)
    assert expect(api.http.get("/jobs")) == jobs
    old = expect(
        api.http.post("/models", json=json.loads((FOLDER / "v1/gd.json").read_text())), 201
    )
    assert (old["request"], old["data"]) == (None, None)
    assert "not known" in refusal(api.post("/fit", data=TABLE, like=old["id"]))
    api.http.delete(f"/models/{old['id']}")
