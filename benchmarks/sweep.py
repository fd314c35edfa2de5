"""Times every algorithm, option and input form through the real server, to find slow corners.

    python -m benchmarks.sweep [--quick] [--rows N ...] [--forms FORM ...] [NAME ...]

Each case is sent as Arrow, and `ols` and `categories` in every form; --forms sends all in those.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl

from benchmarks.setting import linear_data, use_native_blas
from benchmarks.timing import best_of, duration
from benchmarks.traffic import MEDIA_TYPES, Call, as_file, as_json
from leastwise.model.model import Model, new_identity
from tests.service import Service

FORMS = ["matrix", "columns", "records", "form", *(name for name in MEDIA_TYPES if name != "json")]
_LARGEST_WORKBOOK = 100_000  # rows; more take minutes to write
_PREDICT_OPTIONS = ("interval", "unseen", "explain")

# `table` names the columns that join or replace ten numeric ones. The rest are options.
CASES: dict[str, dict[str, Any]] = {
    **{name: {"algorithm": name} for name in ("ols", "ridge", "lasso", "elastic_net", "huber")},
    **{name: {"algorithm": "gd", "method": name} for name in ("batch", "stochastic", "minibatch")},
    **{f"svr-{name}": {"algorithm": "svr", "kernel": name} for name in ("linear", "rbf", "poly")},
    "svr-tuned": {"algorithm": "svr", "C": "auto", "gamma": "auto", "max_rows": 20_000},
    **{name: {"algorithm": name} for name in ("quantile", "gam", "auto")},
    "remainder": {"algorithm": "gam", "remainder": True},
    "poisson": {"algorithm": "poisson", "table": "counts"},
    "forecast": {"algorithm": "gam", "table": "series", "interval": 0.9},
    "smooth": {"smooth": ["x0", "x1"]},
    "calendar": {"table": "series", "calendar": ["day"]},
    "two-levels": {"table": "two-levels"},
    "cluster": {"table": "levels", "cluster": "shop"},
    **{
        f"by-{name}": {"table": "levels", "by": "shop", "algorithm": name}
        for name in ("ols", "ridge")
    },
    **{name: {"table": name} for name in ("categories", "levels", "gaps", "dates", "correlated")},
    **{
        f"{algorithm}-{table}": {"algorithm": algorithm, "table": table}
        for algorithm in ("ridge", "lasso", "huber", "gd", "gam", "auto")
        for table in ("categories", "levels", "gaps", "correlated")
    },
    "drop-gaps": {"table": "gaps", "missing": "drop", "unseen": "average"},
    "weights": {"table": "weights", "weights": "w"},
    "log": {"table": "weights", "log": ["w"]},
    **{f"degree-{degree}": {"degree": degree} for degree in (2, 3, "auto")},
    "lasso-degree-2": {"algorithm": "lasso", "degree": 2},
    "interactions": {"table": "categories", "interactions": ["town:kind", "x0:town"]},
    "pca": {"pca": 0.9},
    "positive": {"positive": True},
    "no-intercept": {"fit_intercept": False},
    "unscaled": {"algorithm": "lasso", "standardize": False, "alpha_rule": "1se"},
    "bare": {"cv": 0, "diagnostics": False},
    "hold-out": {"test_size": 0.2, "cv": 10},
    "time-folds": {"cv_strategy": "time"},
    "group-folds": {"table": "levels", "cv_strategy": "group", "group": "shop"},
    **{name: {"covariance": name} for name in ("hc3", "newey_west")},
    "interval": {"interval": 0.95},
    "conformal": {"algorithm": "ridge", "interval": 0.95},
    "explain": {"table": "categories", "explain": True},
}


@cache
def table(kind: str, n: int) -> pl.DataFrame:
    (X, y), random = linear_data(n, 10), np.random.default_rng(1)

    def labels(count: int) -> pl.Series:
        return "level " + pl.Series(random.integers(count, size=n)).cast(pl.String)

    if kind == "gaps":
        X[random.random(X.shape) < 0.02] = np.nan
    elif kind == "correlated":
        X = X[:, :1] + 0.01 * X
    elif kind == "counts":
        y = random.poisson(np.exp(y / y.std() / 2)).astype(float)
    extras: dict[str, Callable[[], dict[str, Any]]] = {
        "categories": lambda: {"town": labels(min(30, n // 20)), "kind": labels(3)},
        "levels": lambda: {"shop": labels(min(5000, n // 10))},
        "dates": lambda: {"day": random.integers(15_000, 20_000, n).astype("M8[D]").astype(str)},
        "two-levels": lambda: {
            "shop": labels(min(5000, n // 20)),
            "item": labels(min(2000, n // 20)),
        },
        "series": lambda: {"day": (15_000 + np.arange(n) * 2000 // n).astype("M8[D]").astype(str)},
        "weights": lambda: {"w": random.uniform(0.1, 3, n)},
    }
    columns = {f"x{place}": cells.round(6) for place, cells in enumerate(X.T)}
    return pl.DataFrame(columns | extras.get(kind, dict)() | {"y": y.round(6)}).fill_nan(None)


def sender(api: Service, form: str, frame: pl.DataFrame) -> Callable[..., httpx.Response]:
    """Posts the table, encoded once, to a path with options."""
    headers = {}
    if form == "form":
        request = httpx.Request("POST", "", files={"data": ("table.csv", as_file(frame, "csv"))})
        content, headers = request.read(), {"content-type": request.headers["content-type"]}
    elif form == "matrix":
        content = as_json(X=frame.rows(), columns=frame.columns)
    elif form in ("columns", "records"):
        content = as_json(
            data=frame.to_dicts() if form == "records" else frame.to_dict(as_series=False)
        )
    else:
        content = as_file(frame, form)
    format = form if form in MEDIA_TYPES else "json"
    return lambda path, **options: Call(path, content, format, headers).post(api.http, **options)


def timed(request: Callable[[], httpx.Response]) -> tuple[str, httpx.Response]:
    seconds, reply = best_of(request, budget=1.5)
    refusal = "" if reply.is_success else f" **{reply.status_code}** {reply.json()['detail'][:70]}"
    return duration(seconds) + refusal, reply


def time_case(api: Service, name: str, form: str, n: int) -> list[str]:
    options = dict(CASES[name])
    send = sender(api, form, table(options.pop("table", "numbers"), n))
    asked = {key: options.pop(key) for key in _PREDICT_OPTIONS if key in options}
    fitting, reply = timed(partial(send, "/fit", target="y", **options))
    if not reply.is_success:
        return [fitting, "", ""]
    shared = {"model_id": reply.json()["id"], "unseen": asked.pop("unseen", "error")}
    predicting, _ = timed(partial(send, "/predict", **shared, **asked))
    return [fitting, predicting, timed(partial(send, "/evaluate", **shared))[0]]


def time_store(api: Service, count: int) -> Iterator[tuple[str, str]]:
    send = sender(api, "arrow", table("numbers", 100))
    export = api.http.get(send("/fit", target="y").headers["location"] + "/export")
    model = Model.from_json(export.content)
    copies = [model.model_copy(update=new_identity()) for _ in range(count)]
    for copy in copies:
        Path(api.data_dir, "models", f"{copy.id}.json").write_bytes(copy.to_json())
    cold = (copy.id for copy in copies)
    requests: dict[str, Callable[[], httpx.Response]] = {
        "list a page": partial(api.http.get, "/models"),
        "search by name": partial(api.http.get, "/models?name=absent"),
        "predict, not loaded": lambda: send("/predict", model_id=next(cold)),
        "fit": partial(send, "/fit", target="y"),
    }
    for work, request in requests.items():
        yield work, timed(request)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time every algorithm, option and input form.")
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(CASES)}, store")
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 100_000, 1_000_000])
    parser.add_argument("--forms", nargs="+", choices=FORMS)
    parser.add_argument("--seconds", type=int, default=30, help="the longest fit; default: 30")
    parser.add_argument("--quick", action="store_true", help="100 rows and 100 stored models")
    arguments = parser.parse_args()
    names = arguments.names or [*CASES, "store"]
    if unknown := set(names) - {*CASES, "store"}:
        parser.error(f"no case is named {', '.join(unknown)}; --help lists them")
    use_native_blas()
    limits = {"max_fit_seconds": arguments.seconds, "access_log": False}
    with tempfile.TemporaryDirectory() as folder, Service(folder, **limits) as api:
        print("| Case | Form | Rows | Fit | Predict | Evaluate |\n|---|---|--:|--:|--:|--:|")
        for n in [100] if arguments.quick else arguments.rows:
            for name in filter(CASES.__contains__, names):
                usual = FORMS if name in ("ols", "categories") else ["arrow"]
                for form in arguments.forms or usual:
                    if form != "xlsx" or n <= _LARGEST_WORKBOOK:
                        print_row(name, form, f"{n:,}", *time_case(api, name, form, n))
        if "store" in names:
            count = 100 if arguments.quick else 10_000
            print(f"\n| With {count:,} stored models | Time |\n|---|--:|")
            for cells in time_store(api, count):
                print_row(*cells)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
