"""Mixed traffic on two server processes, one of which is killed midway.

    python -m benchmarks.soak [SECONDS]

Prints counts and memory as it goes. Fails on a 500, a wrong reply, a lost model or growing memory.
"""

import argparse
import contextlib
import gzip
import random
import statistics
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import numpy as np
import psutil

from tests.service import Service, until

CLIENTS = 4
CACHE_MB = 4  # fills early, so that later growth means a leak
ALLOWED_GROWTH = 1.15
ALGORITHMS = ("ols", "ridge", "lasso", "elastic_net", "gd", "huber", "svr", "quantile", "gam")

X = np.random.default_rng(0).normal(size=(200, 5))
Y = X @ [1, 2, 3, 4, 5] + np.random.default_rng(1).normal(size=200)
SMALL_CSV = "".join(",".join(map(str, row)) + "\n" for row in np.c_[X, Y]).encode()
HEADER = b"x0,x1,x2,x3,x4,y\n"
LARGE_CSV = HEADER + SMALL_CSV * 150


class Traffic:
    def __init__(self, api: Service) -> None:
        self.api = api
        self.statuses: Counter[str] = Counter()
        self.faults: list[str] = []
        self.models: deque[str] = deque()  # acknowledged, and not deleted
        self.killed_at = float("inf")
        self.switch()

    def run(self, seed: int, deadline: float) -> None:
        weights: dict[Callable[[], Any], int] = {
            self.predict: 120,
            self.fit: 16,
            self.bad_input: 20,
            self.read: 10,
            self.switch: 4,
            self.job: 2,
            self.delete: 8,
            self.large_file: 1,
        }
        choices = random.Random(seed).choices
        while (start := time.monotonic()) < deadline:
            (action,) = choices(list(weights), list(weights.values()))
            try:
                action()
            except httpx.TransportError as error:
                self.statuses["cut off"] += 1
                if not start - 1 < self.killed_at < time.monotonic():
                    self.faults.append(f"{action.__name__}: {error!r}")
            except AssertionError as error:
                self.faults.append(f"{action.__name__}: {error}")

    def check(self, reply: httpx.Response, *allowed: int) -> Any:
        self.statuses[str(reply.status_code)] += 1
        assert reply.status_code in allowed, f"{reply.status_code} {reply.text[:300]}"
        return reply.json() if reply.content else None

    def new_model(self) -> str:
        reply = self.api.post("/fit", X=X, y=Y, algorithm=random.choice(ALGORITHMS))
        return str(self.check(reply, 201)["id"])

    def fit(self) -> None:
        self.models.append(self.new_model())

    def predict(self) -> None:
        rows = X[: random.choice((1, 1, 200))]
        reply = self.check(self.api.post("/predict", model_id="live", X=rows), 200)
        assert len(reply["predictions"]) == len(rows)

    def switch(self) -> None:
        model_id = self.new_model()
        self.check(self.api.http.put("/aliases/live", json={"model_id": model_id}), 200)
        self.models.append(model_id)

    def read(self) -> None:
        path = random.choice(("/models?limit=20", "/models/live", "/aliases"))
        # New connections spread the load again after the kill.
        self.check(self.api.http.get(path, headers={"connection": "close"}), 200)

    def delete(self) -> None:
        if len(self.models) > 50:
            self.check(self.api.http.delete(f"/models/{self.models.popleft()}"), 204, 409)

    def job(self) -> None:
        reply = self.api.post("/fit", {"prefer": "respond-async"}, X=X, y=Y, algorithm="auto")
        path = f"/jobs/{self.check(reply, 202)['id']}"
        if random.random() < 0.3:
            self.check(self.api.http.delete(path), 200)
        until(
            lambda: self.check(self.api.http.get(path), 200)["status"] not in ("queued", "running")
        )
        if model_id := self.check(self.api.http.get(path), 200)["model_id"]:
            self.models.append(model_id)

    def large_file(self) -> None:
        self.models.append(self.check(self.api.send("/fit", LARGE_CSV, target="y"), 201)["id"])
        self.check(self.api.send("/predict", LARGE_CSV, model_id="live"), 200)

    def bad_input(self) -> None:
        json = b'{"X": [[1, 2, 3, 4, 5], [5, 4, 3, 2, 1]], "y": [1, 2]}'
        content, media_type = random.choice(
            [
                (json, "application/json"),
                (HEADER + SMALL_CSV[:2000], "text/csv"),
                (gzip.compress(HEADER + SMALL_CSV[:2000]), "application/octet-stream"),
            ]
        )
        at = random.randrange(len(content))
        content = content[:at] + random.randbytes(3) + content[at + 3 :]
        path, options = random.choice(
            [("/fit", {"target": "y"}), ("/predict", {"model_id": "live"})]
        )
        self.check(
            self.api.send(path, content, media_type, **options), 200, 201, 400, 413, 415, 422
        )


def megabytes(api: Service) -> float:
    """Proportional set size, which counts the pages that processes share once."""
    total = 0
    for process in [psutil.Process(api.process.pid), *api.descendants()]:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20


def kill_a_server_process(api: Service) -> None:
    next(p for p in psutil.Process(api.process.pid).children() if p.children()).kill()


def soak(api: Service, seconds: float) -> list[str]:
    traffic, memory, start = Traffic(api), [], time.monotonic()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(traffic.run, seed, start + seconds) for seed in range(CLIENTS)]
        for step in range(1, 21):
            time.sleep(max(0, start + seconds * step / 20 - time.monotonic()))
            memory.append(megabytes(api))
            counts = "  ".join(f"{key}: {n:,}" for key, n in sorted(traffic.statuses.items()))
            print(f"{time.monotonic() - start:5.0f} s {memory[-1]:6.0f} MB  {counts}", flush=True)
            if step == 10:
                print("killing one server process")
                traffic.killed_at = time.monotonic()
                kill_a_server_process(api)
    for client in clients:
        client.result()
    lost = [
        id for id in traffic.models if not api.post("/predict", model_id=id, X=X[:1]).is_success
    ]
    early, late = statistics.median(memory[5:10]), statistics.median(memory[15:])
    print(f"{len(traffic.models):,} models checked, {len(lost)} lost")
    print(f"memory: {early:.0f} MB before the kill, {late:.0f} MB at the end")
    growth = ["memory grew"] if late > ALLOWED_GROWTH * early else []
    return traffic.faults + [f"lost {id}" for id in lost] + growth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seconds", type=float, nargs="?", default=600)
    seconds = parser.parse_args().seconds
    settings = {"workers": 2, "cache_mb": CACHE_MB, "access_log": False}
    with tempfile.TemporaryDirectory() as folder, Service(folder, **settings) as api:
        faults = soak(api, seconds)
    print("\n".join(faults[:20]) or "no faults")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
