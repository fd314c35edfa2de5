"""The warnings of a fit: everything that was done to the data, or that qualifies the result."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from leastwise.algorithms.algorithm import Algorithm
from leastwise.arrays import Mask
from leastwise.data.timeline import ordering
from leastwise.errors import Notice, counted, quote, quote_all
from leastwise.features.category import GAP_LABEL, RARE_LABEL
from leastwise.features.layout import Layout
from leastwise.features.rows import HELD_OUT
from leastwise.fitting.plan import Plan
from leastwise.model.functions.function import Function
from leastwise.model.model import SolverReport
from leastwise.stats.inference import Inference
from leastwise.stats.sample import Scored
from leastwise.tables.names import folded
from leastwise.tables.table import Column
from leastwise.training.training import Training

_MOST_OF_A_KIND = 25
_FEW_CLUSTERS = 20


def gaps(plan: Plan, algorithm: Algorithm, function: Function) -> Iterator[Notice]:
    stats, schema = plan.stats, plan.schema
    for place in np.flatnonzero(stats.gaps):
        name = schema.numbers[place].name
        message = function.on_gaps(int(stats.gaps[place]), name)
        yield Notice(code="imputed", column=name, message=message)
    for column, counts in zip(schema.categories, stats.level_counts, strict=True):
        if counts[-1]:
            count = counted(int(counts[-1]), "gap")
            message = f"Made {count} in {quote(column.name)} a level of its own, {GAP_LABEL}."
            yield Notice(code="imputed", column=column.name, message=message)
    if algorithm.standard_errors and stats.gaps.any():
        yield Notice(
            code="no_inference",
            message="There are no standard errors or p-values, as filled gaps would make them "
            "false. Fit with missing=drop to get them.",
        )


def rare_levels(plan: Plan) -> Iterator[Notice]:
    for category in plan.levels.categories:
        if category.rare:
            yield Notice(
                code="rare_levels",
                column=category.column.name,
                message=f"The {len(category.rare):,} rarest levels of "
                f"{quote(category.column.name)} share the term {RARE_LABEL}, and "
                f"{len(category.levels):,} have their own. Raise `max_levels` for more, at a cost "
                "in time.",
            )


def similar_levels(plan: Plan) -> Iterator[Notice]:
    """Codes are not merged as words are, since `a` and `A` may be two grades."""
    for category in plan.levels.categories:
        spellings: dict[str, list[str]] = {}
        for level in category.codes:
            spellings.setdefault(folded(level).rstrip(".,; "), []).append(level)
        if alike := [levels for levels in spellings.values() if len(levels) > 1]:
            name = category.column.name
            yield Notice(
                code="similar_levels",
                column=name,
                message=f"In {quote(name)}, {quote_all(alike[0], 4)} were fitted as separate levels"
                + f", as were {counted(len(alike) - 1, 'other such set')}" * (len(alike) > 1)
                + ". If they mean the same, spell them alike and fit again.",
            )


def aliased_terms(training: Training, algorithm: Algorithm, reported: Mask) -> Iterator[Notice]:
    layout, summary = training.blueprint.layout, training.summary
    fitted = training.basis.places
    if not (algorithm.is_penalised or algorithm.keeps_signs or algorithm.pca is not None):
        fitted = training.independent
        unknowns = (
            int(reported[: layout.width].sum()) + algorithm.fit_intercept * summary.n_intercepts
        )
        if unknowns > summary.count:
            yield Notice(
                code="underdetermined",
                message=f"{counted(summary.count, 'row')} can't determine {unknowns:,} "
                "coefficients, so the model may fit them exactly and still predict badly. "
                "Use algorithm=ridge or lasso.",
            )
    for place in np.setdiff1d(np.flatnonzero(reported[: layout.width]), fitted):
        columns, why = layout.columns_of(layout.terms[place]), "is constant"
        if place in training.basis.places:
            why = "depends on the terms before it"
            if others := [name for name in layout.category_places if name not in columns]:
                why += f" and the levels of {quote_all(others, 3)}"
        message = f"{quote(layout.names[place])} {why}, so its coefficient is 0."
        yield Notice(code="aliased", column=columns[0], message=message)
    if summary.crossing and not algorithm.is_penalised:
        yield from _aliased_levels(layout, summary.crossing.ranks)


def _aliased_levels(layout: Layout, ranks: list[int]) -> Iterator[Notice]:
    for block, rank in zip(layout.absorbed, ranks, strict=True):
        name, lost = block.category.column.name, block.size - 1 - rank
        if lost > 0:
            message = (
                f"{quote(name)} has {counted(lost, 'effect')} that the rows can't tell apart from "
                "the other categories'. Its coefficients are one solution of many, and so is the "
                "prediction for levels that no rows link."
                if rank
                else f"{quote(name)} is fixed within each level of a larger category, so its "
                "coefficients are 0."
            )
            yield Notice(code="aliased", column=name, message=message)


def weak_inference(
    training: Training, inference: Inference | None, cluster: Column | None, is_unbounded: bool
) -> Iterator[Notice]:
    if inference is None:
        return
    if cluster and (inference.n_clusters or 0) < _FEW_CLUSTERS:
        message = (
            f"{quote(cluster.name)} has only {inference.n_clusters} clusters. With fewer than "
            f"{_FEW_CLUSTERS}, clustered standard errors tend to be too small."
        )
        yield Notice(code="few_clusters", column=cluster.name, message=message)
    layout = training.blueprint.layout
    for place in training.independent[training.independent < len(layout.numbers)]:
        if inference.coefficients[layout.names[place]] is None and not is_unbounded:
            name, unit = layout.numbers[place].name, "cluster" if cluster else "row"
            message = (
                f"A single {unit} decides the coefficient of {quote(name)}, so the residuals "
                "can't show its error, and it has no p-value."
            )
            yield Notice(code="no_inference", column=name, message=message)


def convergence(report: SolverReport, algorithm: Algorithm) -> Iterator[Notice]:
    if not report.converged:
        message = f"The solver stopped short after {counted(report.iterations, 'iteration')}."
        yield Notice(
            code="not_converged", message=f"{message} {algorithm.advice_on_convergence()}."
        )


def held_out_rows(plan: Plan, sample: Scored) -> Iterator[Notice]:
    rows = sample.rows
    held = rows.where(rows.part == HELD_OUT)
    columns = plan.schema.numbers + [category.column for category in plan.levels.categories]
    unseen = np.column_stack([np.isnan(held.numbers) & (plan.stats.gaps == 0), held.codes < 0])
    for name in (columns[place].name for place in np.flatnonzero(unseen.any(axis=0))):
        message = f"Held-out rows have a level or gap in {quote(name)} that training did not. "
        yield Notice(code="unseen", column=name, message=message + "They got its average effect.")


def folds_and_dates(plan: Plan, algorithm: Algorithm) -> Iterator[Notice]:
    split, timeline = plan.split, ordering(plan.dataset.counts.timelines)
    if timeline is None or not (split.n_folds or split.n_test):
        return
    name = timeline.column
    if split.strategy == "shuffle":
        message = (
            f"The rows are in the order of {quote(name)}, and held-out rows were predicted with "
            "the help of later ones. Leave `cv_strategy` out for the error of a forecast."
        )
        yield Notice(code="time_ordered", column=name, message=message)
    if split.n_folds < (algorithm.cv or 0):
        message = (
            f"There are {split.n_folds} folds, not {algorithm.cv}: rows of one date stay together, "
            f"and {quote(name)} has only {split.n_folds + 1} dates to fit."
        )
        yield Notice(code="fewer_folds", column=name, message=message)


def abridged(notices: list[Notice]) -> list[Notice]:
    """So that a table with thousands of columns does not get thousands of warnings."""
    seen = Counter[str]()
    kept = []
    for notice in notices:
        seen[notice.code] += 1
        kept += [notice] * (seen[notice.code] <= _MOST_OF_A_KIND)
    return kept + [
        Notice(code=code, message=f"The same holds for {count - _MOST_OF_A_KIND:,} more.")
        for code, count in seen.items()
        if count > _MOST_OF_A_KIND
    ]
