"""Compiles every kernel, or loads it from numba's cache, so that no request waits for that.

The problems are too small to start a thread and none calls polars, so a process may then fork.
"""

from collections import Counter
from typing import Any

import numpy as np

from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Layout
from leastwise.models.inputs import read_inputs
from leastwise.models.predictor import Linear, Predictor
from leastwise.solvers.kernels import Kernel, kernel_sums
from leastwise.stats.metrics import ErrorSums
from leastwise.stats.whitening import Whitening
from leastwise.tables.array_tables import MatrixTable
from leastwise.tables.table import Column

_TARGET = Column(name="y", type="number")
_FITS: list[dict[str, Any]] = [
    {"algorithm": "ols", "cv": 2},
    {"algorithm": "ols", "degree": 4, "cv": 0},  # more terms than rows
    {"algorithm": "gd"},
    {"algorithm": "gd", "method": "minibatch", "max_iter": 2},
    {"algorithm": "lasso", "alpha": 0.1, "cv": 0},
    {"algorithm": "svr"},
    {"algorithm": "svr", "kernel": "linear"},
]


def warm_up_prediction() -> None:
    one = np.ones(1)
    layout = Layout(
        target=_TARGET,
        numbers=[Column(name="x0", type="number")],
        categories=[],
        order=["x0"],
        logged=[],
        degree=1,
        interactions=[],
        grouped=False,
    )
    vectors = dict.fromkeys(("centres", "factors", "means", "lows", "highs"), one)
    blueprint = Blueprint(layout=layout, imputed=[True], **vectors)
    function = Linear(intercept=0, weights=one)
    predictor = Predictor(blueprint=blueprint, term_means=one, term_sds=one, function=function)
    inputs = read_inputs(blueprint, MatrixTable(np.full((1, 1), np.nan)), average_unseen=False)
    ErrorSums.of(one, predictor.respond(inputs.numbers, inputs.codes), one, one > 0)
    Whitening(means=one[None], inverse=one[None], mean_variances=one).apply(
        one[None], np.zeros(1, np.int32)
    )
    kernel_sums(Kernel("rbf", 1.0), np.ones((1, 1)), np.ones((1, 1)), one)


def warm_up() -> None:
    from leastwise.features.rows import Rows, Schema
    from leastwise.models.dataset import Census, InMemory
    from leastwise.models.fit import fit_dataset
    from leastwise.models.options import FitOptions
    from leastwise.models.supervision import Supervision

    warm_up_prediction()
    count, random = 12, np.random.default_rng(0)
    X, y, index = random.normal(size=(count, 2)), random.normal(size=count), np.arange(count)
    parts, codes = np.zeros(count, np.int32), np.zeros((count, 0), np.int32)
    rows = Rows(X, codes, y, y, np.ones(count), index, index, parts)
    dataset = InMemory(Census(count, Counter(), [], index[:0]), rows)
    features = [Column(name=name, type="number") for name in "ab"]
    schema = Schema(_TARGET, features, [], None, None, [], "impute")
    for options in _FITS:
        fit_dataset(dataset, schema, FitOptions(**options), [], Supervision())
