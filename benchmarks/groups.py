"""A model for each of 2,000 groups: one /fit, beside a pandas loop over statsmodels.

Both start from the same Parquet file. Leastwise is called over HTTP, and also makes its folds and
stores the model. The loop runs in this process, and does neither.
"""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from benchmarks.results import Row, same_predictions
from benchmarks.serving import service
from benchmarks.setting import Setting
from benchmarks.timing import best_of
from benchmarks.traffic import Call, as_file

_ROWS_A_GROUP, _FEATURES = 50, ["x0", "x1", "x2"]


def many_groups(setting: Setting) -> Iterator[Row]:
    import statsmodels.api as sm

    count = 200 if setting.quick else 2000
    content = as_file(_table(count), "parquet")
    with service(setting) as api:
        send = partial(Call("/fit?target=y&by=store", content, "parquet").send, api.http)
        send()
        ours, reply = best_of(send, setting.budget)
    slopes = [list(group["coefficients"].values()) for group in reply.json()["groups"].values()]
    loops: dict[str, Callable[[Any], Any]] = {
        "`ols` with a formula": lambda rows: sm.formula.ols("y ~ x0 + x1 + x2", rows),
        "`OLS`": lambda rows: sm.OLS(rows["y"], sm.add_constant(rows[_FEATURES])),
    }
    work = f"`/fit`, OLS for each of {count:,} groups of {_ROWS_A_GROUP} × {len(_FEATURES)}"
    for name, model_of in loops.items():
        theirs, wanted = best_of(partial(_loop, content, model_of), setting.budget)
        peer = f"A pandas loop over statsmodels' {name}"
        yield Row(work, 20, peer, ours, theirs, same_predictions(slopes, wanted, 1e-9))


def _loop(content: bytes, model_of: Callable[[Any], Any]) -> list[Any]:
    import pandas as pd

    groups = pd.read_parquet(io.BytesIO(content)).groupby("store")
    return [model_of(rows).fit().params.to_numpy()[1:] for _, rows in groups]


def _table(count: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    store = random.permutation(count * _ROWS_A_GROUP) % count
    X, slopes = (random.normal(size=(n, len(_FEATURES))) for n in (len(store), count))
    y = (X * slopes[store]).sum(axis=1) + random.normal(size=len(store))
    numbers = dict(zip(_FEATURES, X.T, strict=True))
    return pl.DataFrame({**numbers, "store": np.char.mod("store %04d", store), "y": y})
