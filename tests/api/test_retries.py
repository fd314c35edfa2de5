"""Idempotency-Key, and the list of jobs."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import orjson
import pytest

from tests.api.samples import ASYNC, ENDLESS, HOUSES_CSV, job_when, line, long_csv, start_job
from tests.service import expect, refusal, until


def keyed(key, **more):
    return {"idempotency-key": key} | more


def test_racing_retries_on_two_replicas_make_one_model(api, replica):
    def send(service):
        return expect(service.post("/fit", keyed("race"), **line(2), name="raced"), 201)

    with ThreadPoolExecutor(6) as pool:
        first, *others = pool.map(send, [api, replica] * 3)
    assert others == [first] * 5
    assert len(expect(api.http.get("/models?name=raced"))["models"]) == 1
    job = expect(api.post("/fit", keyed("race", **ASYNC), **line(2), name="raced"), 202)
    assert (job["model_id"], job["idempotency_key"]) == (first["id"], "race")


@pytest.mark.parametrize("content", [HOUSES_CSV.replace("price", "y"), long_csv(90_000)], ids=len)
def test_a_form_is_the_same_request_under_a_new_boundary(api, content):
    def send(content, **fields):
        headers, files = keyed(f"form {size}"), {"data": ("a.csv", content)}
        return api.http.post("/fit", files=files, data={"target": "y"} | fields, headers=headers)

    size = len(content)
    assert expect(send(content), 201) == expect(send(content), 201)
    for reply in (send(content, seed="1"), send(content.replace("2", "3", 1))):
        assert "Idempotency-Key" in refusal(reply)


def test_a_keyed_fit_outlives_its_client_and_can_be_found(api, replica):
    body = orjson.dumps(ENDLESS, default=lambda array: array.tolist())
    headers = keyed("lost", **{"content-type": "application/json"})
    with pytest.raises(httpx.ReadTimeout):
        api.http.post("/fit", content=body, headers=headers, timeout=1)
    job = until(lambda: expect(replica.http.get("/jobs?status=running"))["jobs"])[0]
    assert job["idempotency_key"] == "lost"
    assert expect(replica.post("/fit", keyed("lost", **ASYNC), **ENDLESS), 202)["id"] == job["id"]
    replica.http.delete(f"/jobs/{job['id']}")
    assert "cancelled" in refusal(replica.post("/fit", keyed("lost"), **ENDLESS), 409)


def test_a_failure_or_a_deletion_frees_the_key(api):
    assert "'z'" in refusal(api.post("/fit", keyed("free"), **line(2), features=["z"]))
    first = expect(api.post("/fit", keyed("free"), **line(2)), 201)
    api.http.delete(f"/models/{first['id']}")
    assert expect(api.post("/fit", keyed("free"), **line(2)), 201)["id"] != first["id"]
    for key in ("", "k" * 256):
        assert "255" in refusal(api.post("/fit", keyed(key), **line(2)))


def test_jobs_are_paged_from_the_newest(api):
    jobs = [job_when(api, start_job(api, **line(slope)), "succeeded") for slope in (1, 2, 3)][::-1]
    page = expect(api.http.get("/jobs?limit=2"))
    assert page["jobs"] == jobs[:2]
    assert expect(api.http.get("/jobs", params={"cursor": page["next"]}))["jobs"][0] == jobs[2]
