"""The pass that reduces the rows to summaries: of all of them, and of each side of each fold."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from leastwise.arrays import Progress
from leastwise.cores import in_parallel
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.features.survey import Survey
from leastwise.models.dataset import Dataset
from leastwise.models.splits import Parts, Split
from leastwise.solvers.summary import Summary, merge, summarise

_WORTH_THREADS = 10_000  # numbers in a summary

_Request = tuple[Blueprint, list[Parts]]  # a summary for each set of parts, under one blueprint


class Recipe(NamedTuple):
    centred: bool
    shared: bool  # whether the folds can do with the blueprint of all the rows
    factored: bool


class Summarised(NamedTuple):
    blueprint: Blueprint
    fitted: Summary
    scored: Summary


def summarise_folds(
    dataset: Dataset,
    survey: Survey,
    split: Split,
    layout: Layout,
    recipe: Recipe,
    progress: Progress,
) -> list[Summarised]:
    """The first is of all the training rows. Each fold's follows."""

    def run(requests: list[_Request]) -> list[Summary]:
        work = partial(_summarise_rows, requests, recipe.factored)
        return dataset.total(work, layout.block_rows, progress).items

    blueprint = survey.blueprint(layout, recipe.centred, split.parts)
    if recipe.shared:
        by_part = run([(blueprint, [(part,) for part in split.parts])])
        sets = [split.parts, *(parts for parts, _ in split.folds)]
        merging = in_parallel if by_part[0].within.size > _WORTH_THREADS else map
        whole, *fitted = merging(lambda parts: merge([by_part[part] for part in parts]), sets)
        scored = [by_part[held] for _, held in split.folds]
        folds = [Summarised(blueprint, *pair) for pair in zip(fitted, scored, strict=True)]
    else:
        own = [survey.blueprint(layout, recipe.centred, parts) for parts, _ in split.folds]
        sides = [[parts, (held,)] for parts, held in split.folds]
        whole, *rest = run([(blueprint, [split.parts]), *zip(own, sides, strict=True)])
        folds = list(map(Summarised, own, rest[::2], rest[1::2]))
    return [Summarised(blueprint, whole, whole), *folds]


@dataclass(frozen=True)
class _Summaries:
    items: list[Summary]

    def __add__(self, other: Self) -> "_Summaries":
        return _Summaries([merge(pair) for pair in zip(self.items, other.items, strict=True)])


def _summarise_rows(requests: list[_Request], factored: bool, rows: Rows) -> _Summaries:
    summaries = []
    for blueprint, wanted in requests:
        design, groups = blueprint.design(rows.numbers, rows.codes), blueprint.groups(rows.codes)
        columns = (design, rows.response, rows.weights, groups, blueprint.layout.n_groups)
        for parts in wanted:
            chosen = rows.part == parts[0] if len(parts) == 1 else np.isin(rows.part, parts)
            summaries.append(summarise(*columns, factored, np.flatnonzero(chosen)))
    return _Summaries(summaries)
