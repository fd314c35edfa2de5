"""Takes the column of groups from the features, plans the rest, and sorts the rows by group."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.algorithms.algorithm import Approach
from leastwise.arrays import Floats, Progress
from leastwise.data.dataset import InMemory
from leastwise.data.splits import Parts
from leastwise.data.subset import Subset
from leastwise.errors import TooLarge, quote
from leastwise.features.category import Category
from leastwise.features.layout import Layout
from leastwise.features.rows import HELD_OUT, Rows, Schema
from leastwise.fitting.levels import LevelChoice
from leastwise.fitting.plan import Plan, make_plan
from leastwise.fitting.scan import Scanned

MOST_GROUPS = 50_000  # their codes fit 16 bits, which numpy sorts in linear time


@dataclass(frozen=True)
class GroupPlan:
    pooled: Plan  # of all the rows, without the column of groups
    whole: Plan  # with it as the last category. Only descriptions read this.
    rows: Rows  # sorted by their last code, which is their group

    @property
    def schema(self) -> Schema:
        return self.whole.schema

    @property
    def category(self) -> Category:
        return self.whole.levels.categories[-1]

    @cached_property
    def _weights(self) -> Floats:
        weights = self.rows.weights * self.rows.are_in(self.pooled.split.parts)
        return np.bincount(self.rows.codes[:, -1], weights, self.category.size).astype(float)

    @cached_property
    def shares(self) -> Floats:
        """Each group's, of the training rows' weight."""
        return np.asarray(self._weights / self._weights.sum())

    @property
    def usual_weight(self) -> float:
        return float(self._weights.mean())

    def layout(self, ungrouped: Layout) -> Layout:
        return ungrouped.grouped_by(self.category, [c.name for c in self.schema.features])

    def subset(self, parts: Parts) -> Subset:
        return Subset(InMemory(self.pooled.dataset.counts, self.rows), self.pooled.split, parts)


def make_group_plan(scanned: Scanned, approach: Approach, progress: Progress) -> GroupPlan:
    schema, counts = scanned.schema, scanned.dataset.counts
    place = [column.name for column in schema.categories].index(schema.by or "")
    column, labels = schema.categories[place], counts.levels[place]
    if len(labels) > MOST_GROUPS:
        raise TooLarge(
            f"`by` takes up to {MOST_GROUPS:,} groups, and {quote(column.name)} has "
            f"{len(labels):,} values. Choose a coarser column, or fit the table in parts."
        )
    rows = scanned.dataset.loaded("`by`")
    groups = rows.codes[:, place]
    others = replace(schema, features=[c for c in schema.features if c is not column], by=None)
    ungrouped = InMemory(
        replace(counts, levels=counts.levels[:place] + counts.levels[place + 1 :]),
        replace(rows, codes=np.ascontiguousarray(np.delete(rows.codes, place, axis=1))),
    )
    pooled = make_plan(Scanned(others, ungrouped, scanned.notices), approach, progress, groups)

    rows = pooled.dataset.loaded("`by`")
    sizes = np.roll(np.bincount(groups[rows.part != HELD_OUT] + 1, minlength=len(labels) + 1), -1)
    every_level = approach.changed(max_levels=MOST_GROUPS)
    levels = LevelChoice.make(replace(schema, features=[column]), [labels], [sizes], every_level)
    groups = levels.new_codes[0][groups]
    rows = replace(rows, codes=np.column_stack([rows.codes, groups]))
    level_counts = [*pooled.stats.level_counts]
    level_counts.insert(place, sizes)
    whole = replace(
        pooled,
        schema=schema,
        stats=replace(pooled.stats, level_counts=level_counts),
        levels=replace(pooled.levels, categories=pooled.levels.categories + levels.categories),
    )
    return GroupPlan(pooled, whole, rows[np.argsort(groups.astype(np.uint16), kind="stable")])
