"""The second step: draw the folds, and learn the columns' means and levels in one pass."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from leastwise.algorithms.algorithm import Approach
from leastwise.arrays import Codes, Progress
from leastwise.data.dataset import Dataset
from leastwise.data.splits import Split
from leastwise.data.subset import Subset
from leastwise.errors import Notice
from leastwise.features.column_stats import ColumnStats
from leastwise.features.layout import Layout
from leastwise.features.rows import Schema
from leastwise.fitting.knots import Knots
from leastwise.fitting.levels import LevelChoice, can_absorb
from leastwise.fitting.scan import Scanned
from leastwise.solvers.summary import block_rows
from leastwise.tables.table import Table


@dataclass(frozen=True)
class Plan:
    """What every candidate of a fit shares."""

    schema: Schema
    split: Split
    dataset: Dataset  # whose rows have their part, and the codes of `levels`
    stats: ColumnStats
    levels: LevelChoice
    knots: Knots
    notices: list[Notice]
    asked: Approach
    table: Table | None

    def layout(self, approach: Approach) -> Layout:
        schema, degree = self.schema, approach.degree if isinstance(approach.degree, int) else 1
        numeric = {column.name for column in schema.numbers}
        return Layout(
            target=schema.target,
            numbers=schema.numbers,
            categories=self.levels.categories,
            order=[column.name for column in schema.features],
            logged=schema.logged,
            exposure=schema.exposure,
            degree=degree,
            # A polynomial already has the product of each two numeric columns.
            interactions=[p for p in schema.interactions if degree == 1 or not numeric >= set(p)],
            n_absorbed=self.levels.n_absorbed * can_absorb(approach),
            splines=self.knots.splines if approach.takes_splines else [],
        )


def make_plan(
    scanned: Scanned, approach: Approach, progress: Progress, groups: Codes | None = None
) -> Plan:
    """With `by`, `groups` holds each row's, and the rows are in memory."""
    schema, counts = scanned.schema, scanned.dataset.counts
    n_models = 1 if groups is None else max(len(np.unique(groups)), 1)
    split = Split.plan(
        approach,
        counts,
        needs_folds=approach.tunes,
        folds_to_fit=partial(
            approach.folds_to_fit, counts.n_rows // n_models, len(schema.features)
        ),
    )
    dataset = scanned.dataset.prepared(split.assign)
    if groups is not None:
        dataset = dataset.prepared(partial(split.spread, groups))
    labels = counts.levels[: len(schema.categories)]
    look = partial(ColumnStats.of, split.n_parts, list(map(len, labels)))
    stats = dataset.total(look, block_rows(len(schema.features)), progress)
    levels = LevelChoice.make(schema, labels, stats.level_counts, approach)
    knots = Knots.place(schema, Subset(dataset, split, split.parts))
    notices = [*scanned.notices, *knots.notices(schema)]
    return Plan(
        schema,
        split,
        dataset.prepared(levels.recode),
        stats,
        levels,
        knots,
        notices,
        approach,
        scanned.table,
    )
