"""A whole /fit of RBF SVR on a long table, beside Nyström's method with ridge regression."""

from collections.abc import Iterator
from functools import partial

import httpx
import numpy as np
import polars as pl

from benchmarks.kernel_svr import friedman_data
from benchmarks.peers.servers import plain_api
from benchmarks.results import Row, no_worse
from benchmarks.serving import service
from benchmarks.setting import Setting
from benchmarks.timing import best_of
from benchmarks.traffic import Call, as_file


def long_svr(setting: Setting) -> Iterator[Row]:
    n, held_out = setting.rows(400_000), setting.rows(50_000)
    X, y = friedman_data(n + held_out)
    frame = pl.DataFrame(X).with_columns(y=y)
    training, new = (as_file(part, "parquet") for part in (frame[:n], frame[n:]))

    def seconds_to_fit(client: httpx.Client, path: str) -> tuple[float, httpx.Response]:
        return best_of(partial(Call(path, training, "parquet").send, client), setting.budget)

    def error(client: httpx.Client, path: str) -> float:
        predictions = Call(path, new, "parquet").send(client).json()["predictions"]
        return float(np.sqrt(np.mean((predictions - y[n:]) ** 2)))

    with service(setting) as api:
        ours, reply = seconds_to_fit(api.http, "/fit?target=y&algorithm=svr&cv=0")
        our_error = error(api.http, f"/predict?model_id={reply.json()['id']}")
    theirs = agreement = None
    with plain_api(setting.folder) as peer:
        if peer:
            theirs = seconds_to_fit(peer, "/fit/nystroem?target=y")[0]
            agreement = no_worse("held-out RMSE", our_error, error(peer, "/predict/nystroem"), 0)
    work = f"`/fit`, RBF SVR, Friedman #1, {n:,} × 10, Parquet, no folds"
    yield Row(work, 2, "FastAPI and `Nystroem(1000)` with `Ridge`", ours, theirs, agreement)
