"""RBF SVR beside libsvm and oneDAL, on standardised columns and a standardised target."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from benchmarks.fits import Fit, Problem, compared
from benchmarks.results import Agreement, Row, no_worse, same_predictions
from benchmarks.setting import Setting, standardized
from benchmarks.timing import best_of
from leastwise.arrays import Floats
from leastwise.model.functions.kernel import KernelExpansion
from leastwise.model.options import PredictOptions
from leastwise.model.predict import predict
from leastwise.solvers.kernels import Expansion, Kernel
from leastwise.tables.array_tables import MatrixTable

_PEERS = {"libsvm": ("sklearn.svm.SVR", 10), "oneDAL": ("sklearnex.svm.SVR", 4)}
_C, _EPSILON = 1.0, 0.1
_CACHE_MB = 4000  # holds the whole kernel matrix


def friedman_data(n: int) -> tuple[Floats, Floats]:
    random = np.random.default_rng(0)
    X = random.random((n, 10))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    y += 10 * X[:, 3] + 5 * X[:, 4] + random.normal(size=len(X))
    return X, y


def friedman(setting: Setting) -> Iterator[Row]:
    X, y = friedman_data(setting.rows(20_000))
    yield from _rows("Friedman #1", Problem(setting, standardized(X), standardized(y)), True)


def california(setting: Setting) -> Iterator[Row]:
    if setting.california is None:
        for peer, (_, target) in _PEERS.items():
            yield Row("Fit: RBF SVR, California housing", target, peer)
        return
    frame = pl.read_csv(setting.california).select(pl.selectors.numeric()).drop_nulls()
    columns = standardized(frame.head(setting.rows(len(frame))).to_numpy(order="c"))
    problem = Problem(setting, columns[:, :-1].copy(), columns[:, -1].copy())
    yield from _rows("California housing", problem, False)


def _rows(data: str, problem: Problem, predicts: bool) -> Iterator[Row]:
    X, y = problem.X, problem.y
    kernel = Kernel("rbf", 1 / X.shape[1])
    options: dict[str, Any] = {"C": _C, "epsilon": _EPSILON, "gamma": kernel.gamma}
    ours = problem.leastwise(algorithm="svr", cv=0, **options)
    function = ours.model and ours.model.predictor.function
    assert isinstance(function, KernelExpansion)
    ours = replace(ours, weights=function.dual, support=KDTree(X).query(function.vectors)[1])

    def negated_dual(fit: Fit) -> float:
        beta, vectors = np.asarray(fit.weights), X[fit.support]
        curvature = beta @ Expansion(kernel, vectors, beta)(vectors)
        return float(curvature / 2 + _EPSILON * np.abs(beta).sum() - y[fit.support] @ beta)

    def check(ours: Fit, theirs: Fit) -> Agreement:
        return no_worse("dual objective", negated_dual(ours), negated_dual(theirs), 1e-5)

    fits = {}
    for peer, (name, target) in _PEERS.items():
        is_timed = predicts and peer == "libsvm"
        fits[peer] = problem.estimator(name, predicts=is_timed, cache_size=_CACHE_MB, **options)
        work = f"Fit: RBF SVR, {data}, {problem.shape}"
        yield compared(work, target, ours, peer, fits[peer], check)
    if predicts:
        yield _prediction_row(problem, ours, fits["libsvm"])


def _prediction_row(problem: Problem, ours: Fit, theirs: Fit | None) -> Row:
    model = ours.model
    assert model
    options = PredictOptions(model_id=model.id)
    seconds, found = best_of(
        lambda: predict(model, MatrixTable(problem.X), options), problem.setting.budget
    )
    row = Row(f"Predict in process: RBF SVR, {problem.shape}", 8, "libsvm", seconds)
    if theirs is None or theirs.predictions is None:
        return row
    agreement = same_predictions(found.predictions, theirs.predictions, 0.01)
    return replace(row, theirs=theirs.predict_seconds, agreement=agreement)
