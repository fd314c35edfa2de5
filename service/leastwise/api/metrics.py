"""Prometheus metrics. The only label that a user chose is the name of an alias that exists."""

import os
from functools import cache
from pathlib import Path

import psutil
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)

from leastwise.api import metrics_folder

_registry = CollectorRegistry()

_REQUESTS = Counter(
    "leastwise_requests", "Requests answered.", ["method", "route", "status"], registry=_registry
)
_REQUEST_SECONDS = Histogram(
    "leastwise_request_seconds",
    "Time from a request's headers to the end of its reply.",
    ["method", "route"],
    buckets=(0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60),
    registry=_registry,
)
FITS = Counter("leastwise_fits", "Fits that have ended.", ["outcome"], registry=_registry)
FIT_SECONDS = Histogram(
    "leastwise_fit_seconds",
    "Time to read a table and fit it, for fits that succeed.",
    ["algorithm"],
    buckets=(0.01, 0.1, 1, 10, 60, 600, 3600),
    registry=_registry,
)
WORK = Gauge(
    "leastwise_work",
    "Tasks in the worker pools.",
    ["pool", "state"],
    multiprocess_mode="livesum",
    registry=_registry,
)
_ROWS = {
    kind: Counter(f"leastwise_rows_{kind}", meaning, ["alias"], registry=_registry)
    for kind, meaning in {
        "predicted": "Rows predicted.",
        "outside_range": "Rows predicted far outside the training range.",
        "filled": "Rows predicted with a gap in a feature.",
        "unseen": "Rows predicted with a new level, or a gap in a column that had none.",
        "failed": "Rows that got null for a prediction, with on_error=null.",
    }.items()
}


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    requests, durations = _series(method, route, status)
    requests.inc()
    durations.observe(seconds)


def count_rows(alias: str, predicted: int, unusual: dict[str, int]) -> None:
    counters = _row_counters(alias)
    counters["predicted"].inc(predicted)
    for kind, count in unusual.items():
        counters[kind].inc(count)


def exposition() -> bytes:
    """With several server processes, the sum over all of them."""
    if not (shared := os.environ.get(metrics_folder.VARIABLE)):
        return generate_latest(_registry)
    for path in Path(shared).glob("gauge_livesum_*.db"):
        if not psutil.pid_exists(int(path.stem.rpartition("_")[2])):
            path.unlink(missing_ok=True)
    return generate_latest(multiprocess.MultiProcessCollector(None))  # type: ignore[no-untyped-call]


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _REQUEST_SECONDS.labels(method, route)


@cache
def _row_counters(alias: str) -> dict[str, Counter]:
    """All are made at once: Prometheus sees no rise in a series that did not start at zero."""
    return {kind: counter.labels(alias) for kind, counter in _ROWS.items()}


_row_counters("")
