"""The passes over the rows that come before solving. Every candidate in a fit shares them."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from leastwise.arrays import Progress
from leastwise.cores import core_count
from leastwise.errors import Invalid, TooLarge, counted, quote
from leastwise.features.basis import Scaling
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows, Schema
from leastwise.features.survey import Survey
from leastwise.models.dataset import Dataset, InMemory
from leastwise.models.levels import Levels
from leastwise.models.options import FitOptions
from leastwise.models.splits import Split
from leastwise.models.supervision import Supervision
from leastwise.models.training import Fold, Training
from leastwise.solvers.summary import Summary, block_rows, merge, summarise

_KERNEL_CACHE_BYTES = 1 << 28

Parts = tuple[int, ...]


@dataclass(frozen=True)
class Summaries:
    items: list[Summary]

    def __add__(self, other: Self) -> "Summaries":
        return Summaries([merge(pair) for pair in zip(self.items, other.items, strict=True)])


class Study:
    """Draws the folds and learns the levels and moments. Summaries follow when they are needed."""

    def __init__(
        self,
        dataset: Dataset,
        schema: Schema,
        split: Split,
        options: FitOptions,
        supervision: Supervision,
    ) -> None:
        self.schema, self.split, self.supervision = schema, split, supervision
        dataset = dataset.prepared(split.assign)
        levels = dataset.census.levels[: len(schema.categories)]
        look = partial(Survey.of, split.n_parts, list(map(len, levels)))
        self.survey = dataset.total(look, block_rows(len(schema.features)), supervision.progress)
        self.levels = Levels.choose(schema, levels, self.survey.level_counts, options)
        self.dataset = dataset.prepared(self.levels.recode)
        self._summaries: dict[tuple[object, ...], list[tuple[Blueprint, Summary, Summary]]] = {}

    def layout(self, options: FitOptions) -> Layout:
        schema, degree = self.schema, options.degree if isinstance(options.degree, int) else 1
        numeric = {column.name for column in schema.numbers}
        return Layout(
            target=schema.target,
            numbers=schema.numbers,
            categories=self.levels.categories,
            order=[column.name for column in schema.features],
            logged=schema.logged,
            degree=degree,
            interactions=[p for p in schema.interactions if degree == 1 or not numeric >= set(p)],
            grouped=self.levels.has_groups and options.can_group,
        )

    def prepare(self, options: FitOptions, progress: Progress) -> tuple[Training, list[Fold]]:
        """All the training rows, and each fold's, as the solver for `options` will see them."""
        layout = self.layout(options)
        self._check_limits(layout, options)
        if options.needs_rows and not isinstance(self.dataset, InMemory):
            rows = self.dataset.loaded(f"algorithm={options.algorithm}, as asked for,")
            self.dataset = InMemory(self.dataset.census, rows)
        # A shift of the columns changes a penalty or a rotation only if terms are products.
        shift_matters = options.kernel == "poly" or (
            layout.has_products and (options.is_penalised or options.pca is not None)
        )
        centred = options.fit_intercept and (options.standardize or not shift_matters)
        scaling = Scaling(
            penalised=options.is_penalised,
            intercept=options.fit_intercept,
            standardize=options.standardize,
            centred=centred or (options.fit_intercept and options.pca is not None),
            pca=options.pca,
        )
        # Folds can share a design if their own would differ only by a shift and a scale.
        shared = not self.survey.gaps.any() and not (
            centred and layout.has_products and shift_matters
        )
        arrange = partial(self._arrange, layout, scaling, centred, shared, progress)
        training, folds = arrange(factored=self.survey.count <= layout.width)
        if not options.is_penalised and training.needs_qr:
            return arrange(factored=True)
        return training, folds

    def _arrange(
        self,
        layout: Layout,
        scaling: Scaling,
        centred: bool,
        shared: bool,
        progress: Progress,
        factored: bool,
    ) -> tuple[Training, list[Fold]]:
        everything = tuple(range(self.split.n_parts))
        key = (layout.degree, layout.grouped, centred, shared, factored)
        if key not in self._summaries:
            self._summaries = {key: self._summarise(layout, centred, shared, factored, progress)}
        (blueprint, summary, _), *by_fold = self._summaries[key]
        folds = [
            Fold(
                Training(own, learned, scaling, partial(self.rows, parts)),
                held,
                held_out,
                partial(self.rows, (held,)),
            )
            for (parts, held), (own, learned, held_out) in zip(
                self.split.folds, by_fold, strict=True
            )
        ]
        return Training(blueprint, summary, scaling, partial(self.rows, everything)), folds

    def _summarise(
        self, layout: Layout, centred: bool, shared: bool, factored: bool, progress: Progress
    ) -> list[tuple[Blueprint, Summary, Summary]]:
        """A blueprint and the summaries of the rows fitted and scored: for all rows, then folds."""
        everything = tuple(range(self.split.n_parts))
        blueprint = self.survey.blueprint(layout, centred, everything)
        folds = self.split.folds

        def run(requests: list[tuple[Blueprint, list[Parts]]]) -> list[Summary]:
            work = partial(_summarise_rows, requests, factored)
            return self.dataset.total(work, block_size(layout), progress).items

        if shared:
            by_part = run([(blueprint, [(part,) for part in everything])])
            whole = merge(by_part)
            return [(blueprint, whole, whole)] + [
                (blueprint, merge([by_part[part] for part in parts]), by_part[held])
                for parts, held in folds
            ]
        own = [self.survey.blueprint(layout, centred, parts) for parts, _ in folds]
        wanted = [[parts, (held,)] for parts, held in folds]
        whole, *rest = run([(blueprint, [everything]), *zip(own, wanted, strict=True)])
        return [(blueprint, whole, whole), *zip(own, rest[::2], rest[1::2], strict=True)]

    def rows(self, parts: Parts, most: int | None) -> Rows:
        """The rows in `parts`, or a random `most` of them."""
        rows = self.dataset.loaded("This fit")
        chosen = np.isin(rows.part, parts)
        if most is not None and most < np.count_nonzero(chosen):
            tickets = self.split.tickets(rows)
            chosen &= tickets < np.partition(tickets[chosen], most)[most]
        return rows.where(chosen)

    def _check_limits(self, layout: Layout, options: FitOptions) -> None:
        width, limit = layout.width, self.supervision.max_terms
        if width > limit:
            largest = max(layout.dense_categories, key=lambda c: c.size, default=None)
            advice = "Lower `degree`, or use fewer `features` or `interactions`"
            if largest and largest.size > width / 3:
                advice = (
                    f"{quote(largest.column.name)} has {largest.size:,} levels; set `max_levels`"
                )
            raise TooLarge(
                f"The model would have {counted(width, 'term')}, past LEASTWISE_MAX_TERMS "
                f"({limit:,}). {advice}."
            )
        if options.pca is not None and options.pca > width:
            raise Invalid(
                f"pca={options.pca:g} is more than the {counted(width, 'term')} there are."
            )
        count, threads, n_folds = self.survey.count, core_count(), self.split.n_folds
        summary = (min(count, width) + layout.n_groups) * (width + 1)
        cells = summary * (4 * n_folds + 4 * threads + 4)
        cells += 5 * threads * min(block_size(layout), count) * width
        if isinstance(self.dataset, InMemory) or options.needs_rows:
            cells += 2 * self.split.n_rows * (len(layout.order) + 4)
        if options.needs_rows:
            at_once = threads if n_folds else 1
            cells += at_once * min(count, options.max_rows or count) * (4 * width + 20)
            cells += at_once * min(count**2, _KERNEL_CACHE_BYTES // 8) * (not options.is_linear)
        self.supervision.reserve_memory(8 * cells)


def block_size(layout: Layout) -> int:
    """A block must have rows enough to pay for the group means in its summaries."""
    return max(block_rows(layout.width), 8 * layout.n_groups)


def _summarise_rows(
    requests: list[tuple[Blueprint, list[Parts]]], factored: bool, rows: Rows
) -> Summaries:
    summaries = []
    for blueprint, wanted in requests:
        design, groups = blueprint.design(rows.numbers, rows.codes), blueprint.groups(rows.codes)
        columns = (design, rows.response, rows.weights, groups, blueprint.layout.n_groups)
        for parts in wanted:
            chosen = rows.part == parts[0] if len(parts) == 1 else np.isin(rows.part, parts)
            summaries.append(summarise(*columns, factored, np.flatnonzero(chosen)))
    return Summaries(summaries)
