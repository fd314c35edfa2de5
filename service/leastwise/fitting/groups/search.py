"""Fits every group in every fold, and tunes the alpha that the groups share."""

from dataclasses import dataclass, field, replace

import numpy as np

from leastwise.algorithms.algorithm import Algorithm, Candidate
from leastwise.algorithms.penalised import Penalised
from leastwise.arrays import Progress
from leastwise.data.context import RunContext, stretch
from leastwise.data.splits import Parts
from leastwise.errors import Invalid, Notice, TooLarge, counted, quote
from leastwise.features.layout import Layout
from leastwise.fields import Params
from leastwise.fitting.groups.batched import ALPHA_SHARES, Batcher, can_batch
from leastwise.fitting.groups.looped import fit_one_by_one
from leastwise.fitting.groups.members import Members, grouped_predictor
from leastwise.fitting.groups.plan import GroupPlan
from leastwise.fitting.groups.sorted_rows import SortedRows
from leastwise.fitting.summarise import Summariser
from leastwise.model.model import SolverReport, Trial
from leastwise.model.predictor import Predictor
from leastwise.solvers.groups import spreads_of
from leastwise.training.folds import fit_folds
from leastwise.training.scores import Score, best_of, simplest_of
from leastwise.training.solution import Solution
from leastwise.training.training import Training

_MOST_COEFFICIENTS = 2_000_000
# Measured, with the folds' models, the reply and the stored file.
_BYTES_A_GROUP, _BYTES_A_COEFFICIENT = 10_000, 600


@dataclass(frozen=True)
class Fitted:
    predictor: Predictor
    members: Members | None
    failures: dict[int, Notice]  # by group, of those that were large enough


@dataclass(frozen=True)
class GroupFitter:
    plan: GroupPlan
    algorithm: Algorithm
    alpha_share: float | None = None

    def rows(self, parts: Parts) -> SortedRows:
        plan = self.plan
        return SortedRows(
            plan.rows, np.flatnonzero(plan.rows.are_in(parts)), np.arange(plan.category.size)
        )

    def fittable(self, parts: Parts, layout: Layout) -> SortedRows:
        is_fold = parts != self.plan.pooled.split.parts
        return self.rows(parts).large_enough(layout, self.algorithm, is_fold)

    def batcher(self, pooled: Predictor) -> Batcher:
        return Batcher(self.algorithm, pooled.blueprint, self.plan.usual_weight, self.alpha_share)

    def fit(self, parts: Parts, pooled: Predictor, progress: Progress) -> Fitted:
        """`pooled` learned from the same parts."""
        blueprint, algorithm = pooled.blueprint, self.algorithm
        rows = self.fittable(parts, blueprint.layout)
        if len(rows.groups) and can_batch(algorithm, blueprint.layout):
            members = self.batcher(pooled).fit(rows, progress)
            return Fitted(grouped_predictor(self.plan, members, pooled), members, {})
        found, failures = fit_one_by_one(self.plan.pooled, algorithm, blueprint, rows, progress)
        return Fitted(grouped_predictor(self.plan, found, pooled), found, failures)


@dataclass(frozen=True)
class GroupCandidate(Candidate):
    """Its `training` is the pooled model's. Its folds are scored on rows that have their group."""

    pooled: Candidate = field(kw_only=True)
    fitter: GroupFitter = field(kw_only=True)

    def fit_members(self, pooled: Predictor, progress: Progress) -> Fitted:
        return self.fitter.fit(self.training.rows.parts, pooled, progress)


class GroupSummariser(Summariser):
    """To `select`, its candidates are like any others."""

    def __init__(self, plan: GroupPlan, context: RunContext) -> None:
        self._groups, self._own_bytes = plan, 0

        def reserve(pooled_bytes: int) -> None:
            context.reserve_memory(pooled_bytes + self._own_bytes)

        super().__init__(plan.pooled, replace(context, reserve_memory=reserve))

    def search(self, algorithm: Algorithm, progress: Progress) -> Candidate:
        plan, layout = self._groups, self.plan.layout(algorithm)
        fitter = GroupFitter(plan, algorithm)
        self._check_size(layout)
        self._check_groups(fitter, layout)
        for_all = algorithm.for_rows(self.plan.dataset.counts.n_rows)
        pooled = super().search(for_all, stretch(progress, 0, 0.15))
        tuned: Params = {}
        trials: list[Trial] = []
        start = 0.15
        if isinstance(algorithm, Penalised) and algorithm.tunes and can_batch(algorithm, layout):
            start = 0.8
            fitter, alpha, trials = _tune_alpha(fitter, pooled, stretch(progress, 0.15, start))
            tuned = {"alpha": alpha}
        pooled_in = dict(
            zip(
                (fold.training.rows.parts for fold in pooled.folds),
                pooled.fold_predictors,
                strict=True,
            )
        )

        def solve(training: Training, share: Progress) -> Solution:
            parts = training.rows.parts
            return Solution(fitter.fit(parts, pooled_in[parts], share).predictor, SolverReport())

        # Groups that are fitted one by one spend their time in Python, or are shared out already.
        is_batched = can_batch(algorithm, layout)
        predictors = fit_folds(pooled.folds, solve, is_batched, stretch(progress, start, 1))
        folds = [replace(fold, held_out=plan.subset(fold.held_out.parts)) for fold in pooled.folds]
        settled = algorithm.changed(**tuned)
        return GroupCandidate(
            settled, pooled.training, folds, predictors, tuned, trials, pooled=pooled, fitter=fitter
        )

    def _check_size(self, layout: Layout) -> None:
        rows, count = self._groups.rows, self._groups.category.size
        if (total := count * layout.n_terms) > _MOST_COEFFICIENTS:
            raise TooLarge(
                f"{counted(count, 'group')} of {counted(layout.n_terms, 'term')} would have "
                f"{total:,} coefficients, and `by` takes up to {_MOST_COEFFICIENTS:,}. Use fewer "
                "`features`, set `max_levels`, or fit the table in parts."
            )
        copies = 4 * sum(array.nbytes for array in vars(rows).values())
        self._own_bytes = copies + count * _BYTES_A_GROUP + total * _BYTES_A_COEFFICIENT

    def _check_groups(self, fitter: GroupFitter, layout: Layout) -> None:
        if not len(fitter.fittable(self.plan.split.parts, layout).groups):
            rows = fitter.rows(self.plan.split.parts)
            name = quote(self._groups.category.column.name)
            raise Invalid(
                f"No group of {name} has enough rows for a model of its own: the largest has "
                f"{rows.sizes.max():,}. Choose a coarser `by` or fewer `features`, or leave `by` "
                f"out, so that {name} is a feature of one model."
            )


def _tune_alpha(
    fitter: GroupFitter, pooled: Candidate, progress: Progress
) -> tuple[GroupFitter, float, list[Trial]]:
    """One place on the grid for all the groups, since a small group's own folds would choose by
    luck. The alpha that is returned and listed is that of a group whose target spreads as usual."""
    algorithm, plan, errors, weights = fitter.algorithm, fitter.plan, [], []
    assert isinstance(algorithm, Penalised)
    for place, (fold, own) in enumerate(zip(pooled.folds, pooled.fold_predictors, strict=True)):
        rows = fitter.fittable(fold.training.rows.parts, own.blueprint.layout)
        held_out = fitter.rows(fold.held_out.parts)
        held_out = held_out.only(np.isin(held_out.groups, rows.groups))
        if len(held_out):
            share = stretch(progress, place / len(pooled.folds), (place + 1) / len(pooled.folds))
            errors.append(fitter.batcher(own).held_out_errors(rows, held_out, share))
            weights.append(plan.rows.weights[held_out.chosen].sum())
    if not errors:
        raise Invalid("No group has enough rows in a fold to choose `alpha` by. Give it a value.")
    scores = Score.of_each(np.array(errors), np.array(weights))
    chosen = best_of(scores) if algorithm.alpha_rule == "min" else simplest_of(scores, 0)
    rows = fitter.rows(plan.pooled.split.parts)
    sds = spreads_of(rows.runs(rows.rows.response[:, None].copy())).sds
    usual_sd = np.sqrt(np.average(sds[:, 0] ** 2, weights=plan.shares))
    alphas = (ALPHA_SHARES * algorithm.largest_alphas(plan.usual_weight, usual_sd[None])).tolist()
    trials = [score.trial({"alpha": alpha}) for alpha, score in zip(alphas, scores, strict=True)]
    return replace(fitter, alpha_share=float(ALPHA_SHARES[chosen])), alphas[chosen], trials
