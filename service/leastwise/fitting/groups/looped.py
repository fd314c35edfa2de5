"""Any algorithm fits groups one by one, through the steps of an ordinary fit."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from leastwise.algorithms.algorithm import Algorithm
from leastwise.arrays import Progress, no_progress
from leastwise.cores import in_parallel
from leastwise.data.context import RunContext
from leastwise.data.dataset import InMemory, RowCounts, timelines_of
from leastwise.data.splits import USUAL_FOLDS, Split
from leastwise.errors import Invalid, Notice
from leastwise.features.blueprint import Blueprint
from leastwise.features.column_stats import ColumnStats
from leastwise.features.rows import Rows
from leastwise.fitting.groups.members import Members
from leastwise.fitting.groups.sorted_rows import SortedRows
from leastwise.fitting.knots import Knots
from leastwise.fitting.plan import Plan
from leastwise.fitting.summarise import Summariser

_WORTH_THREADS = 500  # rows in a group. With fewer, the time is all spent in Python.


def fit_one_by_one(
    plan: Plan, algorithm: Algorithm, pooled: Blueprint, rows: SortedRows, progress: Progress
) -> tuple[Members | None, dict[int, Notice]]:
    """Those that could be fitted, and for each of the other groups, why not."""
    count = len(rows.groups)
    run = in_parallel if len(rows) > _WORTH_THREADS * count else map
    fitted, failures = [], {}
    for place, result in enumerate(run(partial(_fit, plan, algorithm, pooled, rows), range(count))):
        if isinstance(result, Members):
            fitted.append(result)
        else:
            failures[int(rows.groups[place])] = result
        progress((place + 1) / count)
    return Members.joined(fitted) if fitted else None, failures


def _fit(
    plan: Plan, algorithm: Algorithm, pooled: Blueprint, rows: SortedRows, place: int
) -> Members | Notice:
    group, own = int(rows.groups[place]), rows.stretch(place, place + 1).rows
    algorithm = algorithm.for_rows(len(own))
    try:
        alone = _plan_alone(plan, algorithm, pooled, own)
        context = RunContext(max_terms=pooled.layout.width)
        candidate = Summariser(alone, context).search(algorithm, no_progress)
        solution = candidate.solve(no_progress)
    except Invalid as fault:
        return Notice(code="pooled", message=str(fault))
    params = candidate.tuned | solution.params
    member = Members.of(group, solution.predictor, solution.report.converged, params)
    return replace(member, notices=[(group, notice) for notice in solution.notices])


def _plan_alone(plan: Plan, algorithm: Algorithm, pooled: Blueprint, rows: Rows) -> Plan:
    """With the shared levels and knots. It has folds only if there is something to tune."""
    count, is_blank = len(rows), np.isnan(rows.numbers).all(axis=0)
    rows = replace(
        rows,
        numbers=np.where(is_blank, pooled.means, rows.numbers),
        codes=np.ascontiguousarray(rows.codes[:, :-1]),
        position=np.arange(count),
        part=np.zeros(count, np.int32),
    )
    counts = RowCounts(count, Counter(), [], np.zeros(0, int), timelines_of(plan.schema, rows))
    options = algorithm.changed(
        cv=(algorithm.cv and min(algorithm.cv, count - 1)) if algorithm.tunes else 0,
        cv_strategy=None if algorithm.group else algorithm.cv_strategy,
        test_size=None,
        group=None,
    )
    split = Split.plan(
        options, counts, needs_folds=algorithm.tunes, folds_to_fit=lambda _: USUAL_FOLDS
    )
    rows = split.assign(rows)
    return replace(
        plan,
        split=split,
        dataset=InMemory(counts, rows),
        stats=ColumnStats.of(split.n_parts, [], rows),
        knots=Knots(pooled.layout.splines),
    )
