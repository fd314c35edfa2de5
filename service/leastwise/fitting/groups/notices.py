"""The warnings that are particular to a fit with `by`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from leastwise.algorithms.algorithm import Algorithm
from leastwise.arrays import Codes
from leastwise.errors import Notice, counted, quote, quote_all
from leastwise.features.category import Category
from leastwise.features.group_terms import listed_terms
from leastwise.features.layout import Layout
from leastwise.fitting.groups.members import Members
from leastwise.fitting.groups.search import Fitted
from leastwise.model.model import ModelMetrics
from leastwise.stats.losses import Loss

_NAMED = 5
_CLEARLY = 1.01


def _named(category: Category, groups: Iterable[int]) -> str:
    labels = [category.labels[group] for group in groups]
    return f"{counted(len(labels), 'group')} ({quote_all(labels, _NAMED)})"


def pooled_groups(category: Category, fitted: Fitted, members: Members) -> Iterator[Notice]:
    name, used = category.column.name, "The pooled model, of all the rows, stands in"
    small = np.setdiff1d(np.arange(category.size), [*members.groups, *fitted.failures])
    if len(small):
        message = f"{_named(category, small)} of {quote(name)} had too few rows to fit. {used}."
        yield Notice(code="small_groups", column=name, message=message)
    if fitted.failures:
        why = next(iter(fitted.failures.values())).message
        message = f"{_named(category, fitted.failures)} could not be fitted. {used}. First: {why}"
        yield Notice(code="pooled", column=name, message=message)


def small_folds(category: Category, members: Members, pooled_in_folds: Codes) -> Iterator[Notice]:
    """`pooled_in_folds` has the group of each held-out row that the pooled model predicted."""
    if len(groups := np.intersect1d(pooled_in_folds, members.groups)):
        message = (
            f"Some folds had too few rows of {_named(category, groups)}. The pooled model was "
            "scored in their place, so their `cv` metrics are partly that model's."
        )
        yield Notice(code="small_groups", column=category.column.name, message=message)


def of_members(category: Category, members: Members, algorithm: Algorithm) -> Iterator[Notice]:
    """Each kind of warning that the groups' own fits gave, in the words of the first."""
    kinds: dict[tuple[str, str | None], dict[int, Notice]] = defaultdict(dict)
    for group, notice in members.notices:
        kinds[notice.code, notice.column].setdefault(group, notice)
    for by_group in kinds.values():
        first = next(iter(by_group.values()))
        message = f"In {_named(category, by_group)}. First: {first.message}"
        yield first.model_copy(update={"message": message})
    if len(short := members.groups[~members.converged]):
        advice = algorithm.advice_on_convergence()
        message = f"The solver stopped short in {_named(category, short)}. {advice}."
        yield Notice(code="not_converged", message=message)


def aliased_terms(
    category: Category, members: Members, algorithm: Algorithm, layout: Layout
) -> Iterator[Notice]:
    if members.functions or algorithm.is_penalised or algorithm.keeps_signs or algorithm.pca:
        return
    listed = listed_terms(layout, members.term_means, False, algorithm.fit_intercept)
    is_zero = listed & (members.linear[:, 1:] == 0)
    for place in np.flatnonzero(is_zero[:, : layout.width].any(axis=0)):
        message = (
            f"{quote(layout.names[place])} has a coefficient of 0 in "
            f"{_named(category, members.groups[is_zero[:, place]])}, where it or the target is "
            "constant, or it depends on other terms."
        )
        column = layout.columns_of(layout.terms[place])[0]
        yield Notice(code="aliased", column=column, message=message)


def no_gain(
    category: Category, own: ModelMetrics, pooled: ModelMetrics, loss: Loss
) -> Iterator[Notice]:
    metric, name = loss.metric or "rmse", category.column.name
    ours, theirs = (getattr(each.cv or each.test, metric, None) for each in (own, pooled))
    if ours is not None and theirs is not None and ours > _CLEARLY * theirs:
        message = (
            f"On held-out rows, one model of all the rows does better than one for each "
            f"{quote(name)}: its {metric} is {theirs:.4g}, against {ours:.4g}. Leave `by` out, so "
            f"that {quote(name)} is a feature."
        )
        yield Notice(code="no_gain", column=name, message=message)
