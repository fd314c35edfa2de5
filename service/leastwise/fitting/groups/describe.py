"""The last step of a fit with `by`: the model that is stored and returned."""

import numpy as np
from pydantic import TypeAdapter

from leastwise.algorithms.algorithm import Algorithm
from leastwise.errors import Invalid, Notice
from leastwise.fields import Params
from leastwise.fitting import notices
from leastwise.fitting.backtest import backtest
from leastwise.fitting.describe import params_of, ranked
from leastwise.fitting.groups import notices as group_notices
from leastwise.fitting.groups.intervals import calibrate
from leastwise.fitting.groups.members import Members
from leastwise.fitting.groups.plan import GroupPlan
from leastwise.fitting.groups.score import AllScored, pooled_in_folds, without_groups
from leastwise.fitting.groups.search import Fitted, GroupCandidate
from leastwise.fitting.profile import make_profile
from leastwise.model.coefficients import member_coefficients
from leastwise.model.model import (
    Group,
    Model,
    ModelMetrics,
    SolverReport,
    Tuning,
    describe_features,
    new_identity,
)
from leastwise.stats.sample import REPORT_ROWS, ReportSample, sample_size
from leastwise.training.importance import shuffled_importance
from leastwise.training.solution import Solution

_GROUPS = TypeAdapter(list[Group])  # one call for all is far quicker than one for each


def describe_groups(
    plan: GroupPlan, candidate: GroupCandidate, pooled: Solution, fitted: Fitted
) -> Model:
    if (members := fitted.members) is None:
        why = next(iter(fitted.failures.values())).message
        raise Invalid(f"No group could be fitted. First: {why}")
    algorithm, predictor, by = candidate.algorithm, fitted.predictor, plan.category.column.name
    layout = predictor.blueprint.layout
    own = AllScored.of(candidate, predictor, plan.rows)
    together = AllScored.of(candidate.pooled, pooled.predictor, without_groups(plan.rows))
    metrics, pooled_metrics = own.overall(), together.overall()
    pooled_params = candidate.pooled.tuned | pooled.params
    params = _params(plan, candidate, members, pooled_params)
    *groups, last = _groups(plan, algorithm, own, members, params, pooled_params, pooled_metrics)

    sample = own.sample(sample_size(len(layout.order)))
    shuffled = sample.rows[np.argsort(sample.ticket)[:REPORT_ROWS]]
    importance = ranked(layout, shuffled_importance(predictor, shuffled, metrics.train.n))
    strongest = list(dict.fromkeys([by, *(entry.column for entry in importance)]))
    was_pooled = pooled_in_folds(candidate, plan.rows)
    intervals = calibrate(plan, candidate, members, own, together, was_pooled)
    stood_in_for = plan.rows.codes[was_pooled, -1]
    warnings = [
        *group_notices.pooled_groups(plan.category, fitted, members),
        *group_notices.small_folds(plan.category, members, stood_in_for),
        *group_notices.no_gain(plan.category, metrics, pooled_metrics, algorithm.loss),
        *_shared_warnings(plan, candidate, own),
        *notices.held_out_rows(plan.whole, sample),
        *group_notices.aliased_terms(plan.category, members, algorithm, layout.ungrouped),
        *group_notices.of_members(plan.category, members, algorithm),
    ]
    return Model(
        **new_identity(),
        name=algorithm.name,
        algorithm=algorithm.key,
        target=plan.schema.target.name,
        n_rows=metrics.train.n,
        metrics=metrics,
        target_type=plan.schema.target.type,
        features=describe_features(layout),
        params=params,
        intercept=None,
        coefficients=None,
        groups=dict(zip(plan.category.distinct_labels, groups, strict=True)),
        pooled=last,
        importance=importance,
        solver=SolverReport(converged=members.converged.all(), iterations=pooled.report.iterations),
        warnings=notices.abridged(warnings),
        tuning=Tuning(candidates=candidate.trials) if candidate.trials else None,
        leaderboard=candidate.leaderboard,
        inference=None,
        diagnostics=None,
        predictor=predictor,
        exact_intervals=None,
        conformal_intervals=intervals.pooled,
        group_intervals=intervals.own,
        weighting=intervals.weighting,
        forecast=backtest(candidate, predictor, sample, None),
        sample=ReportSample.of(sample, layout, strongest, None, predictor.link)
        if algorithm.diagnostics
        else None,
        profile=make_profile(plan.whole, layout, sample),
    )


def _params(plan: GroupPlan, candidate: GroupCandidate, members: Members, pooled: Params) -> Params:
    """A value that the groups derived for themselves is null, unless they all agree on it."""
    first, *others = members.params
    derived = {
        name: first.get(name) if all(own.get(name) == first.get(name) for own in others) else None
        for name in first | pooled
    }
    params = params_of(plan.pooled, candidate, derived | candidate.tuned)
    params.pop("components", None)  # those are the pooled model's
    if "alpha" in candidate.tuned:
        params["alpha_rule"] = getattr(candidate.algorithm, "alpha_rule", None)
    return params | {"by": plan.category.column.name}


def _groups(
    plan: GroupPlan,
    algorithm: Algorithm,
    own: AllScored,
    members: Members,
    params: Params,
    pooled_params: Params,
    pooled_metrics: ModelMetrics,
) -> list[Group]:
    """The last is the pooled model."""
    function = own.predictor.grouped
    equations = member_coefficients(own.predictor, algorithm.is_penalised, algorithm.fit_intercept)
    differing = [
        {name: value for name, value in each.items() if params.get(name) != value}
        for each in (*members.params, pooled_params)
    ]
    starts = plan.rows.codes[:, -1].searchsorted(np.arange(plan.category.size + 1))
    every_metrics = [*own.metrics(starts), pooled_metrics.model_dump()]
    pooled = function.pooled
    return _GROUPS.validate_python(
        {
            "n_rows": metrics["train"]["n"],
            "pooled": member == pooled,
            "intercept": equations[member][0],
            "coefficients": equations[member][1],
            "params": differing[member],
            "metrics": metrics,
        }
        for member, metrics in zip([*function.owners, pooled], every_metrics, strict=True)
    )


def _shared_warnings(plan: GroupPlan, candidate: GroupCandidate, own: AllScored) -> list[Notice]:
    whole, algorithm = plan.whole, candidate.algorithm
    gaps = notices.gaps(whole, algorithm, own.predictor.function)
    return [
        *whole.notices,
        *(notice for notice in gaps if notice.code != "no_inference"),
        *notices.rare_levels(whole),
        *notices.similar_levels(whole),
        *notices.folds_and_dates(whole, algorithm),
        *candidate.notices,
    ]
