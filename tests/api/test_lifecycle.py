"""Crashes, full disks, shutdowns and several server processes."""

import contextlib
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.api.samples import (
    ENDLESS,
    has_ended,
    job_when,
    line,
    long_csv,
    metric,
    running_fits,
    start_job,
)
from tests.service import Service, expect, refusal, until


def test_a_kill_loses_no_model_fails_its_jobs_and_leaves_no_process(api):
    acknowledged = []

    def keep_fitting():
        with contextlib.suppress(httpx.TransportError):
            while True:
                acknowledged.append(doomed.fit(**line(2)))

    with Service(api.data_dir) as doomed, ThreadPoolExecutor() as pool:
        job = start_job(doomed, **ENDLESS)
        job_when(api, job, "running")
        fitters = [pool.submit(keep_fitting) for _ in range(2)]
        until(lambda: len(acknowledged) > 20 or any(fitter.done() for fitter in fitters))
        children = doomed.descendants()
        doomed.process.kill()
        until(lambda: all(map(has_ended, children)))
    assert [fitter.exception() for fitter in fitters] == [None, None]
    assert [expect(api.http.get(f"/models/{m['id']}")) for m in acknowledged] == acknowledged
    assert "stopped" in job_when(api, job, "failed")["error"]["detail"]


def test_sigterm_drains_and_then_gives_up(api):
    def upload():
        yield b"x,y\n1,2\n"
        os.killpg(leaving.process.pid, signal.SIGTERM)
        until(lambda: "Shutting down" in leaving.log)
        yield b"2,4\n3,6\n"

    with Service(api.data_dir, drain_seconds=2) as leaving:
        job = start_job(leaving, **ENDLESS)
        until(lambda: running_fits(leaving))
        children = leaving.descendants()
        model = expect(leaving.send("/fit", upload(), target="y"), 201)
        assert leaving.process.wait(60) == 0
        until(lambda: all(map(has_ended, children)))
        assert "Traceback" not in leaving.log
    assert api.predict(model["id"], X=[[4]]) == pytest.approx([8])
    assert expect(api.http.get(job))["error"]["status"] == 503


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_server_processes_finish_their_jobs_when_their_parent_stops(api, stop):
    with Service(api.data_dir, workers=2) as leaving:
        until(lambda: leaving.log.count("ready, with models") == 2)
        job = start_job(leaving, **ENDLESS | {"max_iter": 100_000, "cv": 0})
        children = leaving.descendants()
        leaving.process.send_signal(stop)
        until(lambda: all(map(has_ended, children)))
        assert "Traceback" not in leaving.log
    assert expect(api.http.get(job))["status"] == "succeeded"


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limit")
def test_a_full_disk_is_a_507_and_loses_nothing(tmp_path):
    with Service(tmp_path) as api:
        old, new = (api.fit(**line(slope))["id"] for slope in (2, 3))
        api.http.put("/aliases/live", json={"model_id": old})
        server = psutil.Process(api.process.pid)
        soft, hard = server.rlimit(psutil.RLIMIT_FSIZE)
        server.rlimit(psutil.RLIMIT_FSIZE, (20, hard))
        assert refusal(api.post("/fit", **line(4)), 507)
        assert refusal(api.post("/fit", {"prefer": "respond-async"}, **line(4)), 507)
        assert refusal(api.send("/fit", long_csv(150_000), target="y"), 507)
        assert refusal(api.http.put("/aliases/live", json={"model_id": new}), 507)
        assert api.predict("live", X=[[1]]) == pytest.approx([2])
        until(lambda: not list(tmp_path.glob("tmp/*")))
        assert len(expect(api.http.get("/models"))["models"]) == 2
        server.rlimit(psutil.RLIMIT_FSIZE, (soft, hard))
        assert api.fit(**line(4))


def test_metrics_add_up_over_server_processes(replica):
    def counts():
        return (
            metric(replica, "leastwise_requests_total", route="/predict", status="200"),
            metric(replica, "leastwise_request_seconds_count", route="/predict"),
            metric(replica, "leastwise_rows_predicted_total"),
            metric(replica, "leastwise_rows_outside_range_total"),
            metric(replica, "leastwise_fits_total", outcome="succeeded"),
        )

    def predict(_):
        body = {"model_id": model["id"], "X": [[2], [1e6]]}
        return expect(replica.http.post("/predict", json=body, headers={"connection": "close"}))

    until(lambda: replica.log.count("ready, with models") == 2)
    before = counts()
    model = replica.fit(**line(2))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(predict, range(60)))
    until(lambda: [a - b for a, b in zip(counts(), before, strict=True)] == [60, 60, 120, 60, 1])
    replica.http.request("PURGE", "/made-up")
    replica.http.get("/models/made-up")
    assert not any(word in replica.http.get("/metrics").text for word in ("made-up", "PURGE"))
