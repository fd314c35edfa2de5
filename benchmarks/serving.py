"""The real server on loopback, beside MLServer and a plain FastAPI route."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.fits import Fit, Problem
from benchmarks.peers.servers import MLSERVER_MODEL, mlserver, mlserver_folder, plain_api
from benchmarks.results import Row, same_predictions
from benchmarks.setting import Setting, linear_data, shape_of
from benchmarks.timing import best_of
from benchmarks.traffic import MEDIA_TYPES, Call, as_file, as_json
from leastwise.api.v2.tensors import BINARY, JSON_LENGTH
from leastwise.arrays import Floats
from tests.service import Service

X, Y = linear_data(1000, 20)


def one_row(setting: Setting) -> Iterator[Row]:
    yield from _beside_mlserver(setting, X[:1], {"`/predict`, JSON": (5, _by_json)})


def many_rows(setting: Setting) -> Iterator[Row]:
    ways = {"`/predict`, JSON": (2.5, _by_json), "`/predict`, Arrow": (8, _by_arrow)}
    yield from _beside_mlserver(setting, X, ways | {"`/v2`, binary tensors": (10, _by_tensor)})


def record(setting: Setting) -> Iterator[Row]:
    data = {f"x{place}": X[:, place].tolist() for place in range(16)}
    for place in range(16, 20):
        data[f"x{place}"] = [f"level {round(cell)}" for cell in X[:, place]]
    with service(setting) as api:
        model = api.fit(data=data | {"y": Y}, target="y")["id"]
        first = {name: cells[0] for name, cells in data.items()}
        ours = rate(setting, api.http, Call("/predict", as_json(model_id=model, data=[first])))
        theirs = rate(setting, api.http, _one_row_call(api))
    work = "`/predict`, one record of 16 numbers and 4 categories"
    yield Row(work, 0.7, "Leastwise, 1 × 20 matrix", ours, theirs, unit="rate")


def fit_route(setting: Setting) -> Iterator[Row]:
    with service(setting) as api, plain_api(setting.folder) as peer:
        for format, n, target in (("json", 100_000, 5), ("csv", 500_000, 2)):
            call, rows = _fit_call(setting.rows(n), format)
            seconds, reply = best_of(partial(call.send, api.http), setting.budget)
            work = f"`/fit`, OLS with folds and diagnostics, {shape_of(rows)}, {format.upper()}"
            row = Row(work, target, "FastAPI, pandas and scikit-learn", seconds)
            if peer:
                ours = api.predict(reply.json()["id"], X=X)
                call = replace(call, path=f"/fit/{format}?target=y")
                seconds, reply = best_of(partial(call.send, peer), setting.budget)
                agreement = same_predictions(ours, Fit(seconds, **reply.json()).predict(X), 1e-9)
                row = replace(row, theirs=seconds, agreement=agreement)
            yield row


def latency(setting: Setting) -> Iterator[Row]:
    upload, rows = _fit_call(setting.rows(500_000), "csv")
    svr, svr_rows = _fit_call(setting.rows(30_000), "csv")
    burdens = {
        f"CSV uploads of {shape_of(rows)}": upload,
        f"RBF SVR fits of {shape_of(svr_rows)}": replace(svr, path=svr.path + "&algorithm=svr"),
    }

    def repeat(call: Call, client: httpx.Client, done: Event) -> None:
        while not done.is_set():
            call.send(client)

    with service(setting) as api, ThreadPoolExecutor(1) as pool:
        probe = _one_row_call(api)
        for name, burden in burdens.items():
            repeating = pool.submit(repeat, burden, api.http, done := Event())
            try:
                load = probe.load(api.http, setting, connections=1, seconds=8)
            finally:
                done.set()
            repeating.result()
            work = f"p99 of `/predict`, 1 × 20, during {name}"
            yield Row(work, 1, "A fixed bound", load and load.p99, 0.05, is_ceiling=True)


def memory(setting: Setting) -> Iterator[Row]:
    for format in ("parquet", "arrow"):
        call, rows = _fit_call(setting.rows(2_000_000), format)
        with service(setting) as api:
            _fit_call(100, format)[0].send(api.http)  # so that a worker is there, and warm
            growth = _peak_growth(api, call)
        work = f"Peak memory of `/fit`, OLS, {shape_of(rows)}, {format.title()}"
        size = rows.nbytes + 8 * len(rows)
        yield Row(work, 3, "The table as float64", growth, size, unit="bytes", is_ceiling=True)


def start(setting: Setting) -> Iterator[Row]:
    def seconds_to_enter(server: Callable[[], AbstractContextManager[Any]]) -> float:
        began = time.perf_counter()
        with server():
            return time.perf_counter() - began

    folder, runs = mlserver_folder(Problem(setting, X, Y)), range(1 if setting.quick else 4)
    ours = min(seconds_to_enter(lambda: service(setting)) for _ in runs)
    theirs = min(seconds_to_enter(lambda: mlserver(folder)) for _ in runs) if folder else None
    yield Row("Start to ready, kernels cached", 2, "MLServer", ours, theirs)


def service(setting: Setting) -> Service:
    return Service(tempfile.mkdtemp(dir=setting.folder), access_log=False, debug=False)


def _frame(rows: Floats) -> pl.DataFrame:
    return pl.DataFrame(rows, [f"x{place}" for place in range(rows.shape[1])], orient="row")


def _fit_call(n: int, format: str) -> tuple[Call, Floats]:
    rows, y = (values.round(6) for values in linear_data(n, 20))
    if format == "json":
        return Call("/fit", as_json(X=rows, y=y)), rows
    return Call("/fit?target=y", as_file(_frame(rows).with_columns(y=y), format), format), rows


def _peak_growth(api: Service, call: Call) -> int:
    """How far the resident memory of the service's processes rises, sampled each millisecond."""
    processes = [psutil.Process(api.process.pid), *api.descendants()]

    def resident() -> int:
        with suppress(psutil.NoSuchProcess):  # a worker retires after a large fit
            return sum(process.memory_info().rss for process in processes)
        return 0

    peak = before = resident()
    with ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(call.send, api.http)
        while not fitting.done():
            peak = max(peak, resident())
            time.sleep(0.001)
    fitting.result()
    return peak - before


# A way to ask for predictions: the request, and how to read them from its reply.
Way = tuple[Call, Callable[[httpx.Response], Any]]


def _by_json(model: str, rows: Floats) -> Way:
    call = Call("/predict", as_json(model_id=model, X=rows))
    return call, lambda reply: reply.json()["predictions"]


def _by_arrow(model: str, rows: Floats) -> Way:
    content, accept = as_file(_frame(rows), "arrow"), {"accept": MEDIA_TYPES["arrow"]}
    call = Call(f"/predict?model_id={model}", content, "arrow", accept)
    return call, lambda reply: pl.read_ipc_stream(reply.content).to_numpy()


def _by_tensor(model: str, rows: Floats) -> Way:
    inputs = _inputs(rows, parameters={"binary_data_size": rows.nbytes})
    head = as_json(inputs=inputs, parameters={"binary_data_output": True})
    headers = {"content-type": BINARY, JSON_LENGTH: str(len(head))}
    call = Call(f"/v2/models/{model}/infer", head + rows.tobytes(), headers=headers)
    return call, lambda reply: np.frombuffer(reply.content[int(reply.headers[JSON_LENGTH]) :])


def _inputs(rows: Floats, **fields: Any) -> list[dict[str, Any]]:
    return [{"name": "X", "datatype": "FP64", "shape": rows.shape, **fields}]


def _one_row_call(api: Service) -> Call:
    return _by_json(api.fit(X=X, y=Y)["id"], X[:1])[0]


def rate(setting: Setting, client: httpx.Client, call: Call) -> float | None:
    runs = range(1 if setting.quick else 3)
    loads = [call.load(client, setting, connections=8, seconds=2) for _ in runs]
    return max((load.rate for load in loads if load), default=None)


def _beside_mlserver(
    setting: Setting, rows: Floats, ways: dict[str, tuple[float, Callable[[str, Floats], Way]]]
) -> Iterator[Row]:
    theirs = wanted = None
    with mlserver(mlserver_folder(Problem(setting, X, Y))) as peer:
        if peer:
            call = Call(f"{MLSERVER_MODEL}/infer", as_json(inputs=_inputs(rows, data=rows.ravel())))
            wanted, theirs = (
                call.send(peer).json()["outputs"][0]["data"],
                rate(setting, peer, call),
            )
    with service(setting) as api:
        model = api.fit(X=X, y=Y)["id"]
        for name, (target, way) in ways.items():
            call, read = way(model, rows)
            agreement = wanted and same_predictions(read(call.send(api.http)), wanted, 1e-9)
            work, ours = f"{name}, {shape_of(rows)}", rate(setting, api.http, call)
            yield Row(work, target, "MLServer, JSON", ours, theirs, agreement, "rate")
