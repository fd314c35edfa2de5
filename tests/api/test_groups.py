"""`by` through the service."""

from numpy.testing import assert_allclose

from tests.api.samples import ASYNC, READ_KEY
from tests.in_process import shops
from tests.service import expect, refusal, until

DATA, Y = shops(0)
DATA["shop"][0] = "tiny"
TABLE = DATA | {"y": Y}


def test_a_job_is_refitted_exported_and_imported(api):
    job = expect(api.post("/fit", ASYNC, data=TABLE, target="y", by="shop"), 202)
    first = until(lambda: expect(api.http.get(f"/jobs/{job['id']}"))["model_id"])
    model = api.fit(data=TABLE, like=first)
    assert model["groups"] == expect(api.http.get(f"/models/{first}"))["groups"]

    exported = expect(api.http.get(f"/models/{first}/export"))
    del exported["id"]
    copy = expect(api.http.post("/models", json=exported), 201)
    assert_allclose(api.predict(copy["id"], data=DATA), api.predict(first, data=DATA))
    scored = expect(api.post("/evaluate", model_id=first, data=TABLE, by="shop"))["groups"]
    for shop, group in model["groups"].items():
        assert_allclose(scored[shop]["rmse"], group["metrics"]["train"]["rmse"])


def test_a_read_key_learns_nothing_of_a_single_row(strict):
    reader = {"authorization": f"Bearer {READ_KEY}"}
    model = strict.fit(data=TABLE, target="y", by="shop")
    assert model["groups"]["tiny"]["metrics"]["train"]["n"] == 1
    for path in ("", "/export"):
        shown = expect(strict.http.get(f"/models/{model['id']}{path}", headers=reader))
        assert shown["groups"]["tiny"]["metrics"] is None
    curves = strict.fit(data=TABLE, target="y", by="shop", algorithm="gam", cv=0)
    assert "rows" in refusal(strict.http.get(f"/models/{curves['id']}/export", headers=reader), 403)
