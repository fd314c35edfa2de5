"""The last step: gather what the fit found into the model that is stored and returned."""

import numpy as np

from leastwise.algorithms.algorithm import Candidate
from leastwise.arrays import Floats
from leastwise.errors import Notice
from leastwise.features.layout import Layout
from leastwise.fields import Params
from leastwise.fitting import notices
from leastwise.fitting.backtest import backtest
from leastwise.fitting.diagnose import Diagnosis
from leastwise.fitting.evidence import Evidence
from leastwise.fitting.infer import infer
from leastwise.fitting.intervals import calibrate
from leastwise.fitting.plan import Plan
from leastwise.fitting.profile import make_profile
from leastwise.fitting.score import Scores
from leastwise.fitting.solve import Solved
from leastwise.model.effects import Effect, describe_effects
from leastwise.model.functions.additive import Additive
from leastwise.model.model import (
    Importance,
    Model,
    ModelMetrics,
    Tuning,
    describe_features,
    new_identity,
)
from leastwise.model.predictor import Predictor
from leastwise.stats.inference import Inference
from leastwise.stats.sample import REPORT_ROWS, Scored

_GENERAL_PARAMS = (
    *("pca", "fit_intercept", "standardize", "missing", "max_levels"),
    *("test_size", "group", "seed"),
)


def describe(plan: Plan, candidate: Candidate, solved: Solved, scores: Scores) -> Model:
    algorithm, solution, sums = candidate.algorithm, solved.solution, scores.sums
    # Filled gaps would pass for observations, and make the standard errors too small.
    has_inference = bool(algorithm.standard_errors) and not plan.stats.gaps.any()
    importance = _importance(candidate, solution.predictor, sums.sample)
    strongest = [entry.column for entry in importance]
    evidence = Evidence(plan, candidate, solution.predictor, scores, has_inference, strongest)
    inference = None
    cluster = plan.schema.cluster.name if plan.schema.cluster else None
    if has_inference and scores.regression:
        inference = infer(candidate.training, solved, scores.regression, cluster)
    intervals, diagnosis = calibrate(plan, scores, evidence), Diagnosis(evidence)
    return Model(
        **new_identity(),
        name=algorithm.name,
        algorithm=algorithm.key,
        target=plan.schema.target.name,
        n_rows=solution.n_rows or sums.train.count,
        metrics=ModelMetrics(
            train=sums.train.metrics(),
            test=sums.test.metrics() if sums.test.count else None,
            cv=sums.cv.metrics() if sums.cv.count else None,
        ),
        target_type=plan.schema.target.type,
        features=describe_features(solution.predictor.blueprint.layout),
        params=params_of(plan, candidate, solution.params),
        intercept=solved.intercept,
        coefficients=solved.coefficients,
        importance=importance,
        effects=_effects(solution.predictor),
        solver=solution.report,
        warnings=notices.abridged(_warnings(plan, candidate, solved, sums.sample, inference)),
        tuning=_tuning(candidate, solved),
        leaderboard=candidate.leaderboard,
        inference=inference,
        diagnostics=diagnosis.diagnostics() if algorithm.diagnostics else None,
        predictor=solution.predictor,
        exact_intervals=intervals.exact,
        conformal_intervals=intervals.conformal,
        weighting=intervals.weighting,
        forecast=backtest(candidate, solution.predictor, sums.sample, intervals.exact),
        sample=diagnosis.report_sample() if algorithm.diagnostics else None,
        profile=make_profile(plan, solution.predictor.blueprint.layout, sums.sample),
    )


def _effects(predictor: Predictor) -> list[Effect] | None:
    if isinstance(predictor.function, Additive):
        return describe_effects(predictor.function, predictor.blueprint)
    return None


def _importance(candidate: Candidate, predictor: Predictor, sample: Scored) -> list[Importance]:
    rows = sample.rows[np.argsort(sample.ticket)[:REPORT_ROWS]]
    shares = candidate.algorithm.importance(candidate.training, predictor, rows)
    return ranked(predictor.blueprint.layout, shares)


def ranked(layout: Layout, shares: Floats) -> list[Importance]:
    shares = np.nan_to_num(shares).round(6)
    places = np.argsort(-shares, kind="stable")
    return [Importance(column=layout.order[place], share=shares[place]) for place in places]


def _tuning(candidate: Candidate, solved: Solved) -> Tuning | None:
    search = candidate.alpha_search
    path = solved.terms.path(search, solved.solution.predictor) if search else None
    return Tuning(candidates=candidate.trials, path=path) if candidate.trials else None


def params_of(plan: Plan, candidate: Candidate, derived: Params) -> Params:
    algorithm, training, schema = candidate.algorithm, candidate.training, plan.schema
    own = {name: getattr(algorithm, name) for name in algorithm.own_options()} | derived
    params = {name: value for name, value in own.items() if name not in algorithm.idle_options()}
    if candidate.alpha_search is None:
        params.pop("alpha_rule", None)
    if algorithm.pca is not None:
        params["components"] = len(training.basis.shift)
    return {
        **params,
        "degree": training.blueprint.layout.degree,
        "interactions": [":".join(pair) for pair in schema.interactions],
        "log": [name for name in schema.logged if name != schema.exposure],
        "smooth": schema.smooth,
        "calendar": schema.calendar,
        "weights": schema.weights and schema.weights.name,
        "reference": [":".join(pair) for pair in schema.references.items()],
        "cv": plan.split.n_folds,
        "folds_fitted": len(candidate.folds),
        "cv_strategy": plan.split.strategy,
        **{name: getattr(algorithm, name) for name in _GENERAL_PARAMS},
    }


def _warnings(
    plan: Plan, candidate: Candidate, solved: Solved, sample: Scored, inference: Inference | None
) -> list[Notice]:
    algorithm, linearised = candidate.algorithm, solved.solution.linearised
    is_unbounded = bool(linearised and linearised.unbounded.any())  # which has its own warning
    return [
        *plan.notices,
        *notices.gaps(plan, algorithm, solved.solution.predictor.function),
        *notices.rare_levels(plan),
        *notices.similar_levels(plan),
        *notices.aliased_terms(candidate.training, algorithm, solved.terms.reported),
        *notices.weak_inference(candidate.training, inference, plan.schema.cluster, is_unbounded),
        *notices.held_out_rows(plan, sample),
        *notices.folds_and_dates(plan, algorithm),
        *candidate.notices,
        *notices.convergence(solved.solution.report, algorithm),
        *solved.solution.notices,
    ]
