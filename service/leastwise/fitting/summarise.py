"""The third step: one pass reduces the rows to summaries, of all of them and of each fold."""

from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from leastwise.algorithms.algorithm import Algorithm, Candidate
from leastwise.arrays import Progress
from leastwise.cores import in_parallel
from leastwise.data.context import RunContext, stretch
from leastwise.data.dataset import InMemory
from leastwise.data.splits import Parts
from leastwise.data.subset import Subset
from leastwise.features.basis import Scaling
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.features.summaries import summarise_terms
from leastwise.fitting.limits import check_terms, peak_bytes
from leastwise.fitting.plan import Plan
from leastwise.solvers.summary import Summary, merge
from leastwise.training.folds import Fold
from leastwise.training.precision import needs_qr
from leastwise.training.training import Training

_WORTH_THREADS = 10_000  # numbers in a summary

_Request = tuple[Blueprint, list[Parts]]  # a summary for each set of parts, under one blueprint


class _Recipe(NamedTuple):
    centred: bool  # whether numeric columns are centred before they are multiplied
    shared: bool  # whether the folds can do with the blueprint of all the rows
    factored: bool  # see `Summary`


class _Summarised(NamedTuple):
    blueprint: Blueprint
    fitted: Summary
    held_out: Summary


class Summariser:
    """Keeps the latest pass, since most of the contenders for a fit need the same one."""

    def __init__(self, plan: Plan, context: RunContext) -> None:
        self.plan, self._context, self._dataset = plan, context, plan.dataset
        self._latest: tuple[Layout, _Recipe, list[_Summarised]] | None = None

    def search(self, algorithm: Algorithm, progress: Progress) -> Candidate:
        searching = 0.1 if algorithm.needs_rows else 0.7
        training, folds = self.summarise(algorithm, stretch(progress, 0, searching))
        return algorithm.search(training, folds, stretch(progress, searching, 1))

    def summarise(self, algorithm: Algorithm, progress: Progress) -> tuple[Training, list[Fold]]:
        """All the training rows, and each fold's, as this algorithm's solver will see them."""
        layout, stats = self.plan.layout(algorithm), self.plan.stats
        self._make_room(layout, algorithm)
        centred, centres_matter = _centring(layout, algorithm)
        # A fold must learn nothing from its held-out rows, not even a column's mean. But where a
        # mean only shifts a column, the fold's own fit undoes that. Then one design serves them
        # all, and a fold's summary is the merged summaries of its parts, for no further pass.
        own_knots = bool(layout.splines and self.plan.knots.by_fold)
        shared = not (stats.gaps.any() or centres_matter or own_knots)
        recipe = _Recipe(
            centred, shared, factored=stats.count <= layout.width and layout.n_absorbed < 2
        )
        training, folds = self._arrange(layout, algorithm, recipe, progress)
        if layout.n_absorbed > 1 and algorithm.is_least_squares:
            # Each of these iterates, so the fit of all the rows had best not wait for the folds.
            trainings = [training, *(fold.training for fold in folds)]
            list(in_parallel(attrgetter("least_squares"), trainings))
        if not algorithm.is_penalised and needs_qr(training, progress):
            return self._arrange(layout, algorithm, recipe._replace(factored=True), progress)
        return training, folds

    def _make_room(self, layout: Layout, algorithm: Algorithm) -> None:
        in_memory = isinstance(self._dataset, InMemory)
        check_terms(layout, algorithm, self._context.max_terms)
        if algorithm.needs_rows and not in_memory:
            rows = self._dataset.loaded(f"algorithm={algorithm.key}, as asked for,")
            self._dataset = InMemory(self._dataset.counts, rows)
        self._context.reserve_memory(peak_bytes(layout, algorithm, self.plan.split, in_memory))

    def _arrange(
        self, layout: Layout, algorithm: Algorithm, recipe: _Recipe, progress: Progress
    ) -> tuple[Training, list[Fold]]:
        if self._latest is None or self._latest[:2] != (layout, recipe):
            self._latest = layout, recipe, self._pass(layout, recipe, progress)
        split, (whole, *by_fold) = self.plan.split, self._latest[2]
        scaling = Scaling(
            penalised=algorithm.is_penalised,
            intercept=algorithm.fit_intercept,
            standardize=algorithm.standardize,
            centred=recipe.centred or (algorithm.fit_intercept and algorithm.pca is not None),
            pca=algorithm.pca,
            levels_centred=not algorithm.depends_on_origin,
        )
        subset, link = partial(Subset, self._dataset, split), algorithm.link(layout)

        def training(own: _Summarised, parts: Parts) -> Training:
            return Training(own.blueprint, own.fitted, scaling, subset(parts), link, algorithm.loss)

        folds = [
            Fold(training(own, parts), subset((held,)), own.held_out)
            for own, (parts, held) in zip(by_fold, split.folds, strict=True)
        ]
        return training(whole, split.parts), folds

    def _pass(self, layout: Layout, recipe: _Recipe, progress: Progress) -> list[_Summarised]:
        """The first is of all the training rows. Each fold's follows."""
        stats, split = self.plan.stats, self.plan.split

        def run(requests: list[_Request]) -> list[Summary]:
            work = partial(_summarise_rows, requests, recipe.factored)
            size = layout.block_rows if recipe.factored else layout.summary_rows(split.n_parts)
            return self._dataset.total(work, size, progress).items

        blueprint = stats.blueprint(layout, recipe.centred, split.parts)
        if recipe.shared:
            by_part = run([(blueprint, [(part,) for part in split.parts])])
            sets = [split.parts, *(parts for parts, _ in split.folds)]
            merging = in_parallel if by_part[0].within.size > _WORTH_THREADS else map
            whole, *fitted = merging(lambda parts: merge([by_part[part] for part in parts]), sets)
            held_out = [by_part[held] for _, held in split.folds]
            folds = [_Summarised(blueprint, *pair) for pair in zip(fitted, held_out, strict=True)]
        else:
            own = [
                stats.blueprint(self.plan.knots.of_fold(layout, parts), recipe.centred, parts)
                for parts, _ in split.folds
            ]
            sides = [[parts, (held,)] for parts, held in split.folds]
            whole, *rest = run([(blueprint, [split.parts]), *zip(own, sides, strict=True)])
            folds = list(map(_Summarised, own, rest[::2], rest[1::2]))
        return [_Summarised(blueprint, whole, whole), *folds]


def _centring(layout: Layout, algorithm: Algorithm) -> tuple[bool, bool]:
    """Whether numeric columns are centred, and whether the model then depends on their centres.

    (x − c)² and x² span the same curves, so plain least squares can't tell them apart. A penalty or
    a rotation can. In that case standardize=false asks for the columns as they are.
    """
    weighs_terms = algorithm.is_penalised or algorithm.pca is not None
    origin_matters = algorithm.depends_on_origin or (layout.has_products and weighs_terms)
    centred = algorithm.fit_intercept and (algorithm.standardize or not origin_matters)
    # (a − c)(b − d) multiplies out to negative multiples of a and b, whatever its own sign.
    if algorithm.keeps_signs and any(len(term.numbers) > 1 for term in layout.terms):
        centred = False
    return centred, centred and layout.has_products and origin_matters


@dataclass(frozen=True)
class _Summaries:
    items: list[Summary]

    def __add__(self, other: Self) -> "_Summaries":
        return _Summaries([merge(pair) for pair in zip(self.items, other.items, strict=True)])


def _summarise_rows(requests: list[_Request], factored: bool, rows: Rows) -> _Summaries:
    summaries = []
    for blueprint, wanted in requests:
        chosen = map(rows.are_in, wanted)
        summaries += summarise_terms(blueprint, rows, factored, list(map(np.flatnonzero, chosen)))
    return _Summaries(summaries)
