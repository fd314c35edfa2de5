"""A whole /fit of a realistic file, beside a library behind a plain FastAPI route.

Leastwise also makes its folds and diagnostics, unless a row says otherwise. The peers make neither.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from benchmarks.peers.servers import plain_api
from benchmarks.results import Row, same_predictions
from benchmarks.serving import service
from benchmarks.setting import Setting, linear_data
from benchmarks.timing import best_of
from benchmarks.traffic import Call, as_file


@dataclass(frozen=True)
class Contest:
    work: str
    frame: pl.DataFrame
    format: str
    targets: dict[str, float]  # by the options of our request
    peer: str
    route: str
    environment: str = "sklearn"
    tolerance: float = 1e-6

    def call(self) -> Call:
        """The query and the body that both sides get."""
        named = [f"&categorical={name}" for name in self.frame.columns if name.startswith("c")]
        return Call("?target=y" + "".join(named), as_file(self.frame, self.format), self.format)

    def rows(self, setting: Setting) -> Iterator[Row]:
        call, numbers = self.call(), self.frame.select("^x.*$").head(1000)
        theirs = wanted = None
        with plain_api(setting.folder, self.environment) as peer:
            if peer:
                send = partial(replace(call, path=self.route + call.path).send, peer)
                send()  # the first call may compile, or import
                theirs, reply = best_of(send, setting.budget)
                wanted = numbers.to_numpy() @ reply.json()["weights"]
        with service(setting) as api:
            for options, target in self.targets.items():
                send = partial(replace(call, path=f"/fit{call.path}{options}").send, api.http)
                send()
                ours, reply = best_of(send, setting.budget)
                slopes = list(map(reply.json()["coefficients"].get, numbers.columns))
                agreement = None
                if wanted is not None:
                    agreement = same_predictions(
                        numbers.to_numpy() @ slopes, wanted, self.tolerance
                    )
                work = f"`/fit`, {self.work}" + ", no folds or diagnostics" * ("cv=0" in options)
                yield Row(work, target, f"FastAPI and {self.peer}", ours, theirs, agreement)


def _table(n: int, p: int, sizes: tuple[int, ...] = ()) -> pl.DataFrame:
    """Numbers, and categories of these sizes. Their levels are of unequal frequency, and move both
    the target and the first number."""
    (X, y), random, categories = linear_data(n, p), np.random.default_rng(1), {}
    for place, size in enumerate(sizes):
        shares, effects = random.lognormal(0, 0.7, size), random.normal(size=size)
        codes = categories[f"c{place}"] = random.choice(size, n, p=shares / shares.sum())
        X[:, 0] += effects[codes] / 2
        y += effects[codes]
    numbers = {f"x{place}": column.round(6) for place, column in enumerate(X.T)}
    return pl.DataFrame({**numbers, **categories, "y": y.round(6)})


def large_categories(setting: Setting) -> Contest:
    n = setting.rows(1_000_000)
    sizes = n // 200, n // 500
    work = "OLS, {:,} × 10 and categories of {:,} and {:,} levels, Parquet".format(n, *sizes)
    targets = {"": 1.0, "&cv=0&diagnostics=false": 2.0}
    frame = _table(n, 10, sizes)
    return Contest(work, frame, "parquet", targets, "pyfixest", "/fit/pyfixest", "categories")


def small_categories(setting: Setting) -> Contest:
    n = setting.rows(1_000_000)
    frame = _table(n, 10, (8, 20, 40)).with_columns(
        pl.format("level {}", name).alias(name) for name in ("c0", "c1", "c2")
    )
    work = f"OLS, {n:,} × 10 and categories of 8, 20 and 40 levels, Parquet"
    return Contest(work, frame, "parquet", {"": 2}, "glum", "/fit/glum", "categories")


def csv(setting: Setting) -> Contest:
    n = setting.rows(300_000)
    work, peer = f"OLS, {n:,} × 15, CSV", "pandas with scikit-learn"
    return Contest(work, _table(n, 15), "csv", {"": 2}, peer, "/fit/csv")


def lasso(setting: Setting) -> Contest:
    n = setting.rows(400_000)
    work, targets = f"lasso by CV, {n:,} × 45, Parquet", {"&algorithm=lasso": 5.0}
    # The folds and grids differ, and so does the alpha that each chooses.
    return Contest(
        work, _table(n, 45), "parquet", targets, "`LassoCV`", "/fit/lasso", tolerance=0.02
    )
