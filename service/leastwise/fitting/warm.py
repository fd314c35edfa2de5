"""Compiles every kernel, or loads it from numba's cache, so that no request waits for that.

The problems are too small to start a thread and none calls polars, so a process may then fork.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from leastwise.features.blueprint import Blueprint
from leastwise.features.calendar import part_of
from leastwise.features.category import Category
from leastwise.features.expanded import Expanded
from leastwise.features.group_scales import GroupScales
from leastwise.features.layout import Layout
from leastwise.features.spline import Spline
from leastwise.model.functions.grouped import GroupedLinear
from leastwise.model.functions.linear import Linear
from leastwise.model.group_warnings import add_group_warnings
from leastwise.model.inputs import Inputs, read_inputs
from leastwise.model.predictor import Predictor
from leastwise.solvers.additive.grids import Axis, Grid, Grids, GridSets
from leastwise.solvers.kernels import Expansion, Kernel, Laplace
from leastwise.solvers.laplace_sums import LaplaceExpansion
from leastwise.stats.group_intervals import ExactGroupIntervals
from leastwise.stats.links import IdentityLink
from leastwise.stats.losses import SquaredLoss
from leastwise.stats.metrics import ErrorSums
from leastwise.stats.whitening import Whitening
from leastwise.tables.array_tables import ListTable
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
    {"algorithm": "gam", "remainder": True, "cv": 0},
]


def warm_up_prediction() -> None:
    """A column of each kind and their product, so that every term block's kernel is reached."""
    one, five = np.ones(1), np.ones(5)
    levels = [Column(name=name, type="category") for name in ("x1", "x2")]
    layout = Layout(
        target=_TARGET,
        numbers=[Column(name="x0", type="number")],
        categories=[Category(column=own, levels=["1"], rare=[], has_gaps=False) for own in levels],
        order=["x0", "x1", "x2"],
        logged=[],
        degree=1,
        interactions=[("x0", "x1")],
        n_absorbed=0,
        splines=[Spline(column="x0", cycle=None, knots=[0, 1, 2])],
    )
    vectors = dict.fromkeys(("centres", "factors", "means", "lows", "highs"), one)
    predictor = Predictor(
        blueprint=Blueprint(layout=layout, imputed=[True], **vectors),
        term_means=five,
        term_sds=five,
        function=Linear(intercept=0, weights=five),
        link=IdentityLink(),
        loss=SquaredLoss(),
    )
    table = ListTable(
        {"x0": [None], "x1": ["1"], "x2": ["1"]}
    )  # one short, plain row needs no polars
    inputs = read_inputs(predictor, table, average_unseen=False)
    responses = predictor.respond(inputs.numbers, inputs.codes)
    ErrorSums.of(one, responses, one, one > 0, predictor.loss)
    Whitening(means=one[None], inverse=one[None], mean_variances=one).apply(
        one[None], np.zeros((1, 1), np.int32)
    )
    Expansion(Kernel("rbf", 1.0), one[None], one)(one[None])
    grids = [Grid((Axis(0, one),), np.ones(2))]
    Grids(grids).total(one[None])
    GridSets([grids]).total(one[None], np.zeros(1, np.int64))
    LaplaceExpansion(Laplace(one), one[None], one)(one[None])
    part_of(one, "weekday")
    _predict_by_group(predictor, inputs)


def _predict_by_group(alone: Predictor, inputs: Inputs) -> None:
    """Its last category stands for the groups."""
    layout = alone.blueprint.layout
    layout = Layout(**layout.model_dump() | {"n_absorbed": 1})
    one, terms, members = np.ones((1, 1)), np.ones((1, layout.width)), np.zeros(1, np.int64)
    scales = GroupScales(centres=one, factors=one, means=one)
    function = GroupedLinear(
        intercept=0, owners=[0], scales=scales, term_means=terms, intercepts=one[0], weights=terms
    )
    blueprint = alone.blueprint.model_copy(update={"layout": layout})
    function.respond(Expanded(blueprint, terms[0], inputs.numbers, inputs.codes), members)
    add_group_warnings(function, layout, inputs, None, None)
    exact = ExactGroupIntervals(sds=one[0], df=one[0], inverses=one, mean_variances=one[0])
    exact.leverages(one, one, members)


def warm_up() -> None:
    from leastwise.algorithms.registry import FitOptions
    from leastwise.data.context import RunContext
    from leastwise.data.dataset import InMemory, RowCounts
    from leastwise.features.rows import Rows, Schema
    from leastwise.fitting.fit import fit_rows
    from leastwise.fitting.scan import Scanned
    from leastwise.solvers.landmark_svr import Tube
    from leastwise.solvers.least_squares import solve_least_squares
    from leastwise.solvers.summary import summarise

    warm_up_prediction()
    count, random = 12, np.random.default_rng(0)
    X, y, index = random.normal(size=(count, 2)), random.normal(size=count), np.arange(count)
    Tube(Expansion(Kernel("rbf", 1.0), X, y), 0.1, (-1, 1)).loss_and_slopes(X, y, np.ones(count))
    strata = np.column_stack([index % 2, 2 + index % 3]).astype(np.int32)
    twins = X.take([0, 0], axis=1)  # so that one is aliased
    solve_least_squares(summarise(twins, y, np.ones(count), strata, (2, 3), factored=False))
    parts, codes = np.zeros(count, np.int32), np.zeros((count, 0), np.int32)
    rows = Rows(X, codes, y, y, np.ones(count), index, index, parts, parts)
    dataset = InMemory(RowCounts(count, Counter(), [], index[:0]), rows)
    features = [Column(name=name, type="number") for name in "ab"]
    schema = Schema(_TARGET, features, [], None, None, [], "impute")
    for options in _FITS:
        fit_rows(Scanned(schema, dataset, []), FitOptions(**options).approach(), RunContext())
    rows = replace(rows, codes=strata[:, :1].copy())
    dataset = InMemory(RowCounts(count, Counter(), [["p", "q"]], index[:0]), rows)
    schema = replace(schema, features=[*features, Column(name="c", type="category")])
    fit_rows(Scanned(schema, dataset, []), FitOptions(cv=0).approach(), RunContext())
    by_group = Scanned(replace(schema, by="c"), dataset, [])
    for options in ({"algorithm": "ols"}, {"algorithm": "lasso", "alpha": 0.1}):
        fit_rows(by_group, FitOptions(by="c", cv=0, **options).approach(), RunContext())
