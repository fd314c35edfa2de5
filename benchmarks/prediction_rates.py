"""Predictions from a gam and from a model for each group, beside a linear model of one table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.results import Row
from benchmarks.serving import rate, service
from benchmarks.setting import Setting
from benchmarks.traffic import MEDIA_TYPES, Call, as_file, as_json

_NUMBERS, _GROUPS, _TRAINING_ROWS = 10, 200, 20_000
MODELS = {
    "`gam`": {"algorithm": "gam"},
    "`gam` with a remainder": {"algorithm": "gam", "remainder": True},
    "`ols` with `by`": {"by": "store"},
    "`gam` with `by`": {"by": "store", "algorithm": "gam", "cv": 0},
}


def prediction_rates(setting: Setting) -> Iterator[Row]:
    training = as_file(_table(setting.rows(_TRAINING_ROWS)), "parquet")
    with service(setting) as api:

        def fitted(**options: object) -> str:
            reply = api.send("/fit", training, MEDIA_TYPES["parquet"], target="y", **options)
            return str(reply.raise_for_status().json()["id"])

        linear, others = fitted(), {name: fitted(**options) for name, options in MODELS.items()}
        for n, form in ((1, "JSON"), (1000, "JSON"), (setting.rows(100_000), "Arrow")):
            rows = _table(n).drop("y")
            theirs = rate(setting, api.http, _call(linear, rows, form))
            for name, model in others.items():
                ours = rate(setting, api.http, _call(model, rows, form))
                work = f"`/predict`, {name}, {form}, {n:,} × {rows.width}"
                yield Row(work, 0.5, "Leastwise, `ols`", ours, theirs, unit="rate")


def _call(model: str, rows: pl.DataFrame, form: str) -> Call:
    if form == "JSON":
        return Call("/predict", as_json(model_id=model, data=rows.to_dict(as_series=False)))
    accept = {"accept": MEDIA_TYPES["arrow"]}
    return Call(f"/predict?model_id={model}", as_file(rows, "arrow"), "arrow", accept)


def _table(n: int) -> pl.DataFrame:
    """Curves, pairs and a product of three columns, so that every part of a gam has work to do."""
    random = np.random.default_rng(n)
    X, store = random.uniform(-2, 2, (_NUMBERS, n)).round(6), random.integers(_GROUPS, size=n)
    y = np.sin(2 * X).sum(axis=0) + (X[:5] * X[5:]).sum(axis=0) + X[:3].prod(axis=0) + np.sin(store)
    numbers = {f"x{place}": cells for place, cells in enumerate(X)}
    stores = np.char.mod("store %03d", store)
    return pl.DataFrame(numbers | {"store": stores, "y": y + random.normal(size=n)})
