"""Scores a solved fit, and assembles the model that describes it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.arrays import Floats, Progress
from leastwise.errors import Notice
from leastwise.fields import Params
from leastwise.models import notices
from leastwise.models.algorithms import Solution
from leastwise.models.coefficients import RawTerms
from leastwise.models.diagnosis import Diagnosis
from leastwise.models.model import Model, ModelMetrics, Tuning, describe_features, new_identity
from leastwise.models.predictor import Predictor
from leastwise.models.scoring import Scorer, Tally
from leastwise.models.study import Study
from leastwise.models.tuning import Candidate
from leastwise.stats.inference import Inference, Regression, infer
from leastwise.stats.intervals import ConformalIntervals, ExactIntervals
from leastwise.stats.sample import sample_size
from leastwise.stats.sandwich import newey_west_lags
from leastwise.stats.whitening import Whitening

_LARGEST_WHITENING = 1_000_000  # numbers that a model will store for exact intervals
_GENERAL_PARAMS = (
    *("pca", "fit_intercept", "standardize", "missing", "max_levels"),
    *("test_size", "cv_strategy", "group", "seed"),
)


@dataclass(frozen=True)
class Outcome:
    """A solved fit, and all that its reply says of it."""

    study: Study
    candidate: Candidate
    solution: Solution
    predictor: Predictor
    terms: RawTerms
    raw: Floats | None  # the intercept and coefficients in the columns' own units
    progress: Progress

    def model(self, warnings: list[Notice]) -> Model:
        options, tally, raw = self.candidate.options, self.tally, self.raw
        diagnosis = Diagnosis(
            options, self.candidate.training, self.predictor, tally, self.regression
        )
        inference = self._inference()
        named = zip(self.terms.names, [] if raw is None else raw[1:].tolist(), strict=False)
        return Model(
            **new_identity(),
            name=options.name,
            algorithm=options.algorithm,
            target=self.study.schema.target.name,
            n_rows=min(tally.train.count, options.max_rows or tally.train.count),
            metrics=ModelMetrics(
                train=tally.train.metrics(),
                test=tally.test.metrics() if tally.test.count else None,
                cv=tally.cv.metrics() if tally.cv.count else None,
            ),
            features=describe_features(self.predictor.blueprint.layout),
            params=self._params(),
            intercept=None if raw is None else raw[0],
            coefficients=None if raw is None else {n: v for n, v in named if n is not None},
            solver=self.solution.report,
            warnings=notices.abridged(warnings + self._warnings()),
            tuning=self._tuning(),
            leaderboard=self.candidate.leaderboard,
            inference=inference,
            diagnostics=diagnosis.diagnostics() if options.diagnostics else None,
            predictor=self.predictor,
            exact_intervals=self._exact_intervals(diagnosis) if inference else None,
            conformal_intervals=self._conformal_intervals(),
            sample=diagnosis.report_sample() if options.diagnostics else None,
        )

    @cached_property
    def whitening(self) -> Whitening | None:
        """For a least-squares fit that leaves residuals."""
        options, training = self.candidate.options, self.candidate.training
        if options.algorithm not in ("ols", "gd") or options.positive or options.needs_rows:
            return None
        intercepts = options.fit_intercept * len(training.summary.weights)
        has_residuals = training.least_squares.rank + intercepts < training.summary.count
        return training.whitening if has_residuals else None

    @cached_property
    def tally(self) -> Tally:
        candidate, training = self.candidate, self.candidate.training
        parts = [fold.part for fold in candidate.folds]
        known = None
        if self.solution.fitted:
            positions, values = self.solution.fitted
            known = np.full(self.study.split.n_rows, np.nan)
            known[positions] = values
        scorer = Scorer(
            known=known,
            predictor=self.predictor,
            folds=dict(zip(parts, candidate.fold_predictors, strict=True)),
            split=self.study.split,
            response_mean=training.summary.mean[-1] * training.scaling.intercept,
            response_sd=training.response_sd or 1.0,
            n_train=training.summary.count,
            intercept=training.scaling.intercept,
            weighted=self.study.schema.weights is not None,
            diagnostics=candidate.options.diagnostics,
            whitening=self.whitening,
            covariance=candidate.options.covariance,
        )
        return self.study.dataset.total(scorer, training.blueprint.layout.block_rows, self.progress)

    @cached_property
    def regression(self) -> Regression | None:
        training, tally = self.candidate.training, self.tally
        if self.whitening is None:
            return None
        sums = (tally.sse, tally.log_weights, tally.sandwich)
        return Regression(training.least_squares, self.whitening, training.scaling.intercept, *sums)

    def _inference(self) -> Inference | None:
        regression, training = self.regression, self.candidate.training
        valid = self.candidate.options.has_inference and not self.study.survey.gaps.any()
        if not valid or regression is None or self.raw is None:
            return None
        errors = regression.standard_errors(self.terms.matrix @ regression.whitening.inverse)
        errors[1 + np.delete(np.arange(training.summary.width), training.independent)] = np.nan
        return infer(regression, self.raw, errors, self.terms.names)

    def _exact_intervals(self, diagnosis: Diagnosis) -> ExactIntervals | None:
        assert self.regression
        whitening = self.regression.whitening
        is_large = whitening.inverse.size + whitening.means.size > _LARGEST_WHITENING
        if self.study.schema.weights or is_large or diagnosis.heteroscedastic:
            return None
        variance, sandwich = self.regression.variance, self.regression.sandwich
        if sandwich and self.regression.solved.summary.grouped:
            return None
        return ExactIntervals(
            whitening=whitening,
            residual_sd=variance**0.5,
            df=self.regression.df,
            covariance=sandwich.meat / variance + sandwich.blind if sandwich and variance else None,
        )

    def _conformal_intervals(self) -> ConformalIntervals | None:
        drawn = self.tally.sample.drawn(sample_size(len(self.study.schema.features)))
        return ConformalIntervals.calibrate(drawn.held_out, drawn.rows.response - drawn.held_out)

    def _tuning(self) -> Tuning | None:
        trials, search = self.candidate.trials, self.candidate.alpha_search
        path = self.terms.path(search, self.predictor) if search else None
        return Tuning(candidates=trials, path=path) if trials else None

    def _params(self) -> Params:
        options, training, study = self.candidate.options, self.candidate.training, self.study
        derived = self.solution.params
        params = {name: derived.get(name, getattr(options, name)) for name in options.own_options}
        if self.candidate.alpha_search is None:
            params.pop("alpha_rule", None)
        if options.algorithm == "huber":
            params["scale"] = derived["scale"]
        if options.covariance == "newey_west":
            params["lags"] = newey_west_lags(training.summary.count)
        if options.pca is not None:
            params["components"] = len(training.basis.shift)
        return {
            **params,
            "degree": training.blueprint.layout.degree,
            "interactions": [":".join(pair) for pair in study.schema.interactions],
            "log": study.schema.logged,
            "weights": study.schema.weights and study.schema.weights.name,
            "cv": study.split.n_folds,
            **{name: getattr(options, name) for name in _GENERAL_PARAMS},
        }

    def _warnings(self) -> list[Notice]:
        options, training = self.candidate.options, self.candidate.training
        return [
            *notices.gaps(self.study, options),
            *notices.rare_levels(self.study),
            *notices.similar_levels(self.study),
            *notices.aliased_terms(training, options, self.terms.reported),
            *notices.held_out_rows(self.study, self.tally.sample),
            *self.candidate.notices,
            *notices.solving(self.solution.report, options, training.summary.count),
        ]
