import httpx
import orjson
import pytest

from tests.api.samples import (
    ASYNC,
    ENDLESS,
    busy_worker,
    has_ended,
    job_when,
    line,
    long_csv,
    running_fits,
    start_job,
)
from tests.service import Service, expect, refusal, until


def test_a_job_yields_a_model(api, replica):
    job = start_job(api, **line(2))
    state = job_when(replica, job, "succeeded")
    assert (state["progress"], state["error"]) == (1, None)
    assert replica.predict(state["model_id"], X=[[4]]) == pytest.approx([8])
    assert expect(api.http.delete(job)) == state


def test_a_job_keeps_its_large_body(api):
    reply = api.send("/fit", long_csv(150_000), headers=ASYNC, target="y")
    assert job_when(api, reply.headers["location"], "succeeded")["model_id"]


def test_a_failed_job_holds_the_problem(api):
    body = {"data": {"a": [1, 2], "price": [1, 2]}, "target": "prise"}
    error = job_when(api, start_job(api, **body), "failed")["error"]
    assert error == expect(api.post("/fit", **body), 422)


def test_bad_options_never_become_a_job(api):
    assert "alpah" in refusal(api.post("/fit", ASYNC, **line(2), alpah=1))
    assert "alpah" in refusal(api.send("/fit", long_csv(150_000), headers=ASYNC, alpah=1))
    assert refusal(api.http.get("/jobs/" + "0" * 24), 404)


def test_another_replica_cancels_a_job_and_its_process_ends(api, replica):
    job = start_job(api, **ENDLESS, name="cancelled")
    job_when(replica, job, "running")
    worker = busy_worker(api)
    assert expect(replica.http.delete(job))["status"] == "cancelled"
    until(lambda: has_ended(worker))
    assert expect(api.http.get(job))["status"] == "cancelled"
    assert expect(api.http.get("/models?name=cancelled"))["models"] == []


def test_progress_comes_from_the_solver(api):
    job = start_job(api, **ENDLESS | {"max_iter": 10**6})
    assert 0 < until(lambda: expect(api.http.get(job))["progress"]) < 1
    api.http.delete(job)
    until(lambda: not running_fits(api))


def test_a_plain_fit_stops_when_its_client_leaves(api):
    content = orjson.dumps(ENDLESS, default=lambda array: array.tolist())
    with pytest.raises(httpx.ReadTimeout):
        api.http.post("/fit", content=content, timeout=0.5)
    until(lambda: not running_fits(api))


def test_a_workers_death_fails_only_its_own_fit(api):
    job = start_job(api, **ENDLESS)
    job_when(api, job, "running")
    busy_worker(api).kill()
    error = job_when(api, job, "failed")["error"]
    assert (error["status"], "memory" in error["detail"]) == (413, True)
    assert api.fit(**line(2))


def test_a_full_queue_refuses_fits_and_nothing_else(strict):
    model = strict.fit(data={"x": [1, 2, 3], "y": [2, 4, 6]}, target="y")
    running, waiting = start_job(strict, **ENDLESS), start_job(strict, **line(2))
    job_when(strict, running, "running")
    assert "LEASTWISE_QUEUE_SIZE" in refusal(reply := strict.post("/fit", **line(2)), 429)
    assert int(reply.headers["retry-after"]) > 0
    assert expect(strict.send("/predict", long_csv(150_000), model_id=model["id"]))
    assert expect(strict.http.get(waiting))["status"] == "queued"
    strict.http.delete(running)
    assert job_when(strict, waiting, "succeeded")


def test_time_and_memory_limits_name_their_settings(tmp_path):
    with Service(tmp_path, max_fit_seconds=1.5, max_memory_mb=8) as api:
        assert "LEASTWISE_MAX_FIT_SECONDS" in refusal(api.post("/fit", **ENDLESS), 413)
        large = api.send("/fit", long_csv(400_000), target="y")
        assert "LEASTWISE_MAX_MEMORY_MB" in refusal(large, 413)
        assert api.fit(**line(2))
