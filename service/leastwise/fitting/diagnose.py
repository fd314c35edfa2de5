"""Turns the evidence of a fit into its diagnostics: statistics, findings and advice."""

from functools import cached_property

import numpy as np

from leastwise.fields import Params
from leastwise.fitting.advise import Adviser
from leastwise.fitting.evidence import SEARCHED_ROWS, Evidence
from leastwise.model.functions.additive import Additive
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.stats import findings
from leastwise.stats.advice import Suggestion, suggest
from leastwise.stats.dependence import Grouping
from leastwise.stats.diagnostics import (
    Diagnostics,
    Finding,
    condition_number,
    influential_rows,
    variance_inflation,
)
from leastwise.stats.losses import SquaredLoss
from leastwise.stats.residuals import ResidualShape
from leastwise.stats.sample import ReportSample


class Diagnosis:
    def __init__(self, seen: Evidence) -> None:
        self.seen, self.algorithm = seen, seen.algorithm
        self.sums, self.predictor = seen.sums, seen.predictor

    def diagnostics(self) -> Diagnostics:
        sums, regression, plain = self.sums, self.seen.regression, self.seen.plain
        found = [self._leakage(), self._overfit(), self._underfit()]
        statistics: dict[str, object] = {}
        if plain:
            inflation = variance_inflation(plain.least_squares).tolist()
            names = map(plain.blueprint.layout.names.__getitem__, plain.basis.columns)
            in_order = sorted(zip(plain.basis.columns, names, inflation, strict=True))
            statistics["vif"] = {name: factor for _, name, factor in in_order}
            statistics["condition_number"] = condition_number(plain.least_squares)
        if sums.shape and self.seen.has_residuals:
            statistics["durbin_watson"] = sums.shape.durbin_watson
            statistics["jarque_bera"] = sums.shape.jarque_bera()
            if regression and sums.auxiliary and self.seen.cooks_unit:
                statistics["breusch_pagan"] = self.seen.breusch_pagan
                statistics["reset"] = sums.auxiliary.reset(regression.intercept, regression.df)
                statistics["influential"] = influential_rows(
                    self.seen.fitted_rows, self.seen.cooks_unit
                )
            found += self._residual_findings(sums.shape)
        found.append(self._collinear())
        return Diagnostics.model_validate({"findings": list(filter(None, found)), **statistics})

    def report_sample(self) -> ReportSample:
        layout = self.predictor.blueprint.layout
        return ReportSample.of(
            self.sums.sample, layout, self.seen.strongest, self.seen.cooks_unit, self.predictor.link
        )

    @cached_property
    def _setting(self) -> findings.Setting:
        layout, algorithm = self.predictor.blueprint.layout, self.algorithm
        columns = layout.numbers if algorithm.takes_splines else []
        curved = {spline.column for spline in layout.splines if not spline.cycle}
        recurring = {spline.column for spline in layout.splines if spline.cycle}
        timeline = self.seen.training.rows.split.timeline
        dates = [timeline.column] if timeline and algorithm.takes_splines else []
        return findings.Setting(
            degree=layout.degree,
            is_linear=algorithm.is_linear,
            is_robust=algorithm.is_robust,
            of_counts=self.seen.of_counts,
            classical_errors=self._has_classical_errors and not self.seen.cluster,
            is_weighted=algorithm.weights is not None,
            folds_in_time=self.seen.training.rows.split.strategy == "time"
            and self.sums.cv.count > 0,
            on_overfit=algorithm.advice_on_overfit(),
            on_curves=algorithm.advice_on_curves(),
            logging=lambda: self._logging,
            needs_penalty=algorithm.is_penalised
            and not (algorithm.is_linear and self.seen.has_few_terms),
            vet=Adviser(self.seen.plan.asked, self.seen.candidate),
            may_smooth=[c.name for c in columns if not (c.name in curved or algorithm.keeps_signs)],
            may_add_calendar=[name for name in dates if name not in recurring],
        )

    @property
    def _has_classical_errors(self) -> bool:
        return self.seen.has_inference and self.algorithm.standard_errors == "classical"

    @cached_property
    def _logging(self) -> list[Suggestion]:
        layout, drawn = self.predictor.blueprint.layout, self.seen.fitted_rows.drawn(SEARCHED_ROWS)
        if (
            layout.log_target
            or self.seen.of_counts
            or isinstance(self.predictor.function, Additive)
        ):
            return []  # it has a scale already
        if layout.target.type != "number" or self.sums.sample.rows.target.min() <= 0:
            return []
        name, rows = layout.target.name, drawn.rows
        terms = drawn.fitted[:, None]
        if (
            self.algorithm.is_linear
            and not layout.absorbed
            and layout.width <= min(500, len(rows) / 3)
        ):
            terms = self.predictor.expand(rows.numbers, rows.codes).design
        helps = findings.logging_helps(rows.target, terms, rows.weights)
        return [suggest(f"Take the logarithm of {name}", log=[name])] * helps

    def _autocorrelated(self, shape: ResidualShape) -> Finding | None:
        """Unless clusters explain it. Along dates, it may be a season that is missing even so."""
        given = Grouping("", self.seen.fitted_rows.rows.cluster, is_fitted=False)
        is_explained = self.seen.cluster or (self.seen.plan.schema.cluster and given.comes_in_runs)
        if not self.seen.is_serial or (is_explained and not self._setting.may_add_calendar):
            return None
        return findings.autocorrelated(shape, self._setting)

    def _clustered(self) -> Finding | None:
        schema, asked, setting = self.seen.plan.schema, self.seen.plan.asked, self._setting
        if (column := self.seen.cluster) is None:
            return None
        features = [own.name for own in schema.features if own.name != schema.exposure]
        if not self.seen.has_inference:
            is_moot = column in features or schema.group or not self.sums.cv.count
            return None if is_moot else findings.unseen_clusters(column, setting)
        more: Params = {"covariance": None} if "covariance" in asked.model_fields_set else {}
        if column in features and not asked.features:
            more["features"] = features
        return findings.clustered(column, more, setting)

    def _residual_findings(self, shape: ResidualShape) -> list[Finding | None]:
        if self.seen.search is None:
            return []
        setting = self._setting
        return [
            findings.nonlinear(self.seen.curve, setting),
            findings.outliers(*self.seen.outlying, setting),
            findings.heteroscedastic(self.seen.spread, self.seen.variance_power, setting),
            self._clustered(),
            self._autocorrelated(shape),
            None if setting.is_robust or setting.of_counts else findings.non_normal(shape, setting),
        ]

    def _overfit(self) -> Finding | None:
        held_out, train = self.sums.cv if self.sums.cv.count else self.sums.test, self.sums.train
        if not held_out.count or (self.seen.has_few_terms and self.seen.is_tilted):
            return None
        return findings.overfit(train, held_out, self._setting)

    def _underfit(self) -> Finding | None:
        """A penalty, a rotation or an early stop has cost much of what least squares would find."""
        algorithm, asked, plain = self.algorithm, self.seen.plan.asked, self.seen.plain
        is_free = algorithm.is_least_squares and algorithm.standard_errors
        if not plain or is_free or algorithm.keeps_signs or algorithm.loss != SquaredLoss():
            return None
        # A robust fit is meant to leave more squared error where there are outliers.
        if algorithm.is_robust and (
            not algorithm.is_penalised or (self.seen.search and self.seen.outlying[1] > 0.02)
        ):
            return None
        count, total = plain.problem.count, plain.problem.squares[-1]
        spare = count - plain.least_squares.rank - plain.problem.n_intercepts
        if spare < 20 or not total:
            return None
        on_new_rows = plain.least_squares.sse * (count / spare) ** 2  # generalised cross-validation
        given = asked.model_fields_set - {"kernel", "method"}
        limits = sorted(given & {*asked.own_options(), "pca", "standardize"})
        return findings.underfit(
            1 - self.sums.sse / total, 1 - on_new_rows / total, limits, self._setting
        )

    def _leakage(self) -> Finding | None:
        """A few of many columns reproduce the target exactly."""
        plain, layout = self.seen.plain, self.predictor.blueprint.layout
        if not plain or not self.seen.is_exact_law:
            return None
        solved, total = plain.least_squares, plain.problem.squares[-1]
        needed = np.abs(solved.slopes) * np.sqrt(plain.problem.weight / total) > 1e-4
        terms = [layout.terms[place] for place in plain.basis.places[needed]]
        columns = list(dict.fromkeys(name for term in terms for name in layout.columns_of(term)))
        effects = solved.fits().effects[0]
        for block in layout.absorbed:
            own = effects[block.start - layout.width :][: block.size]
            if np.ptp(own) * np.sqrt(plain.problem.weight / total) > 1e-4:
                columns.append(block.category.column.name)
        few = 0 < len(columns) <= min(3, len(layout.order) / 2) and len(layout.order) >= 3
        return findings.leakage(columns, layout.target.name, self._setting) if few else None

    def _collinear(self) -> Finding | None:
        """Among the numeric columns themselves: a column's powers are bound to resemble it."""
        plain, layout = self.seen.plain, self.predictor.blueprint.layout
        if not plain or self.algorithm.is_penalised or self.algorithm.pca is not None:
            return None
        solved, places = plain.least_squares, plain.basis.places
        if layout.has_products or not plain.scaling.intercept:
            places = places[~np.isin(places, layout.products[:, 0])]
            solved = solve_least_squares(plain.summary.select(np.append(places, layout.width)))
        numeric = places < len(layout.numbers)
        names = [layout.numbers[place].name for place in places[numeric]]
        inflation = variance_inflation(solved)
        gains = solved.slopes**2 * solved.summary.squares[:-1] / inflation / solved.sse
        return findings.collinear(names, inflation[numeric], gains[numeric], self._setting)
