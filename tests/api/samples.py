"""Tables and steps that the tests of the API share."""

import contextlib

import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.service import expect, until

WRITE_KEY, READ_KEY = "write-key-of-the-tests", "read-key-of-the-tests"
ASYNC = {"prefer": "respond-async"}

HOUSES = {
    "area": [1, 2, 3, 4, 5, 6],
    "town": ["Leeds", "York"] * 3,
    "price": [2, 14, 6, 18, 10, 22],
}
HOUSES_CSV = "area,town,price\n" + "".join(
    f"{area},{town},{price}\n" for area, town, price in zip(*HOUSES.values(), strict=True)
)

_NOISE = np.random.default_rng(0).normal(size=(500, 3))
# A small request that runs until it is stopped.
ENDLESS = {"X": _NOISE[:, 1:], "y": _NOISE[:, 0], "algorithm": "gd", "method": "stochastic"}
ENDLESS |= {"max_iter": 10**7, "tol": 0}


def line(slope):
    return {"X": [[1], [2], [3]], "y": [slope, 2 * slope, 3 * slope]}


def long_csv(n_rows):
    return "x,y\n" + "".join(f"{row % 997}.25,{2 * (row % 997)}.5\n" for row in range(n_rows))


def start_job(api, **body):
    reply = api.post("/fit", headers=ASYNC, **body)
    assert reply.headers["location"] == f"/jobs/{expect(reply, 202)['id']}"
    return reply.headers["location"]


def job_when(api, job, status):
    def reached():
        state = expect(api.http.get(job))
        assert state["status"] in (status, "queued", "running"), state
        return state if state["status"] == status else None

    return until(reached)


def metric(api, name, **labels):
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(api.http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def running_fits(api):
    return metric(api, "leastwise_work", pool="fits", state="running")


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def busy_worker(api):
    """The worker process that is computing."""
    workers = [process for process in api.descendants() if process.nice() > psutil.Process().nice()]
    return until(lambda: next((p for p in workers if p.cpu_percent(0.1) > 0), None))
