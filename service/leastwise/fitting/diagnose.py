"""Runs the checks that apply to a fitted model, and gathers what they find."""

from functools import cached_property

import numpy as np

from leastwise.algorithms.algorithm import Candidate
from leastwise.arrays import Floats
from leastwise.fields import Params
from leastwise.fitting.advise import Adviser
from leastwise.fitting.groupings import cluster_of
from leastwise.fitting.plan import Plan
from leastwise.fitting.score import Scores, rounding_squares
from leastwise.model.functions.additive import Additive
from leastwise.model.predictor import Predictor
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
from leastwise.stats.links import CountLink
from leastwise.stats.losses import SquaredLoss
from leastwise.stats.patterns import Pattern, PatternSearch
from leastwise.stats.residuals import HypothesisTest, ResidualShape
from leastwise.stats.sample import ReportSample, Scored, sample_size
from leastwise.stats.weighting import variance_power
from leastwise.training.training import Training

_SEARCHED_ROWS, _SEARCHED_COLUMNS = 3000, 30
_MOST_TERMS = 2000  # for the checks whose cost grows with the cube of the terms
_FEWEST_ROWS = 8
_ROWS_A_TERM = 20  # with more, there is little for a penalty to do
_SWAMPED = 0.8  # outliers with this share of the error tilt the fit, which mimics unequal spread


class Diagnosis:
    """Its checks draw on each other, so each is worked out once, when it is first asked for."""

    def __init__(
        self,
        plan: Plan,
        candidate: Candidate,
        predictor: Predictor,
        scores: Scores,
        has_inference: bool,
        strongest: list[str],
    ) -> None:
        self.plan, self._vet = plan, Adviser(plan.asked, candidate)
        self.algorithm, self.training = candidate.algorithm, candidate.training
        self.sums, self.regression = scores.sums, scores.regression
        self.predictor, self.has_inference, self._strongest = predictor, has_inference, strongest

    def diagnostics(self) -> Diagnostics:
        sums, regression, plain = self.sums, self.regression, self._plain
        found = [self._leakage(), self._overfit(), self._underfit()]
        statistics: dict[str, object] = {}
        if plain:
            inflation = variance_inflation(plain.least_squares).tolist()
            names = map(plain.blueprint.layout.names.__getitem__, plain.basis.columns)
            in_order = sorted(zip(plain.basis.columns, names, inflation, strict=True))
            statistics["vif"] = {name: factor for _, name, factor in in_order}
            statistics["condition_number"] = condition_number(plain.least_squares)
        if sums.shape and self._has_residuals:
            statistics["durbin_watson"] = sums.shape.durbin_watson
            statistics["jarque_bera"] = sums.shape.jarque_bera()
            if regression and sums.auxiliary and self._cooks_unit:
                statistics["breusch_pagan"] = self._breusch_pagan
                statistics["reset"] = sums.auxiliary.reset(regression.intercept, regression.df)
                statistics["influential"] = influential_rows(self._fitted_rows, self._cooks_unit)
            found += self._residual_findings(sums.shape)
        found.append(self._collinear())
        return Diagnostics.model_validate({"findings": list(filter(None, found)), **statistics})

    def report_sample(self) -> ReportSample:
        layout = self.predictor.blueprint.layout
        return ReportSample.of(
            self.sums.sample, layout, self._strongest, self._cooks_unit, self.predictor.link
        )

    @cached_property
    def _setting(self) -> findings.Setting:
        layout, algorithm = self.predictor.blueprint.layout, self.algorithm
        columns = layout.numbers if algorithm.takes_splines else []
        curved = {spline.column for spline in layout.splines if not spline.cycle}
        recurring = {spline.column for spline in layout.splines if spline.cycle}
        timeline = self.training.rows.split.timeline
        dates = [timeline.column] if timeline and algorithm.takes_splines else []
        return findings.Setting(
            degree=layout.degree,
            is_linear=algorithm.is_linear,
            is_robust=algorithm.is_robust,
            of_counts=self._of_counts,
            classical_errors=self._has_classical_errors and not self._cluster,
            is_weighted=algorithm.weights is not None,
            folds_in_time=self.training.rows.split.strategy == "time" and self.sums.cv.count > 0,
            on_overfit=algorithm.advice_on_overfit(),
            on_curves=algorithm.advice_on_curves(),
            logging=lambda: self._logging,
            needs_penalty=algorithm.is_penalised
            and not (algorithm.is_linear and self._has_few_terms),
            vet=self._vet,
            may_smooth=[c.name for c in columns if not (c.name in curved or algorithm.keeps_signs)],
            may_add_calendar=[name for name in dates if name not in recurring],
        )

    @property
    def _has_classical_errors(self) -> bool:
        return self.has_inference and self.algorithm.standard_errors == "classical"

    @cached_property
    def _logging(self) -> list[Suggestion]:
        layout, drawn = self.predictor.blueprint.layout, self._fitted_rows.drawn(_SEARCHED_ROWS)
        has_own_scale = (
            layout.log_target or self._of_counts or isinstance(self.predictor.function, Additive)
        )
        if (
            has_own_scale
            or layout.target.type != "number"
            or self.sums.sample.rows.target.min() <= 0
        ):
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

    @property
    def _has_few_terms(self) -> bool:
        return self.predictor.blueprint.layout.n_terms < self.sums.train.count / _ROWS_A_TERM

    @property
    def _of_counts(self) -> bool:
        return isinstance(self.predictor.link, CountLink)

    @cached_property
    def _fitted_rows(self) -> Scored:
        return self.sums.sample.training()

    @cached_property
    def _plain(self) -> Training | None:
        """The rows as least squares sees them, if that fit is determined and not too costly."""
        summary = self.training.summary
        determined = summary.count > summary.width + summary.n_intercepts
        return self.training.plain if determined and summary.width <= _MOST_TERMS else None

    @cached_property
    def _is_exact_law(self) -> bool:
        """Whether least squares, with rows to spare, reproduces the target."""
        plain = self._plain
        if not plain or self._of_counts or plain.problem.count < plain.problem.width + 10:
            return False
        return bool(plain.least_squares.sse < 1e-10 * plain.problem.squares[-1])

    @cached_property
    def _has_residuals(self) -> bool:
        """Whether there is noise to check. An exact fit's residuals are only rounding error, or
        what a tolerance or a penalty left over."""
        if self.sums.sse <= rounding_squares(self.training.summary):
            return False
        return bool(self.algorithm.standard_errors) or not self._is_exact_law

    @cached_property
    def _cooks_unit(self) -> float | None:
        regression = self.regression
        if regression and self._has_residuals:
            return regression.n_parameters * regression.variance
        return None

    @cached_property
    def _breusch_pagan(self) -> HypothesisTest | None:
        auxiliary = self.sums.auxiliary
        return auxiliary.breusch_pagan(self.training.summary.n_intercepts) if auxiliary else None

    @property
    def _df(self) -> int:
        return self.regression.df if self.regression else self.sums.train.count - 1

    @cached_property
    def _search(self) -> tuple[PatternSearch, Floats] | None:
        """A search over random training rows, and their residuals; None if too few."""
        count, layout = self.sums.train.count, self.predictor.blueprint.layout
        drawn = self._fitted_rows.drawn(_SEARCHED_ROWS * (count + self.sums.test.count) // count)
        drawn = drawn[np.flatnonzero(drawn.leverage < 0.999)]  # the others are fitted exactly
        if min(len(drawn), self._df + 3) < _FEWEST_ROWS or not self._has_residuals:
            return None
        names = [name for name in self._strongest[:_SEARCHED_COLUMNS] if name != layout.exposure]
        numbers, codes = layout.number_places, layout.category_places
        search = PatternSearch(
            {name: drawn.rows.numbers[:, numbers[name]] for name in names if name in numbers},
            drawn.fitted,
            {name: drawn.rows.codes[:, codes[name]] for name in names if name in codes},
        )
        residuals = drawn.surprise / np.sqrt(self.sums.sse / count)
        algorithm = self.algorithm
        is_shrunk = algorithm.is_penalised or algorithm.keeps_signs or algorithm.pca
        is_shrunk = is_shrunk or algorithm.loss != SquaredLoss()
        return search, search.without_main_effects(residuals) if is_shrunk else residuals

    @cached_property
    def _outlying(self) -> tuple[Scored, float]:
        """The outliers, and the share of the squared error that would go with them."""
        sse, count = self.sums.sse, self.sums.train.count
        is_normal = self.algorithm.is_linear and not self._of_counts
        rows = findings.outlying_rows(self._fitted_rows, sse, self._df, count, is_normal)
        return rows, min(float(rows.surprise @ rows.surprise) / sse, 1)

    @property
    def _is_tilted(self) -> bool:
        """An outlier that drags the fit along mimics both unequal spread and overfitting."""
        if self._search is None:
            return False
        rows, share = self._outlying
        return share > 0.5 and findings.tilts_the_fit(rows)

    @cached_property
    def variance_power(self) -> float:
        """The power of the weights that the noise's variance falls with."""
        if self.algorithm.weights is None or not self._has_residuals:
            return 1.0
        return variance_power(self._fitted_rows.drawn(sample_size(len(self._strongest))))

    @cached_property
    def spread(self) -> Pattern | None:
        """What the errors' size follows. Intervals ask this even when diagnostics are off."""
        if self._search is None or self._outlying[1] > _SWAMPED or self._is_tilted:
            return None
        (search, residuals), count, pattern = self._search, self.sums.train.count, None
        if not self._of_counts:  # small counts are skewed, so only their squares are of one size
            # A kernel's errors grow towards both edges whatever the noise, so only a trend counts.
            pattern = search.spread(residuals, degree=2 if self.algorithm.is_linear else 1)
        return pattern or findings.uneven_spread(self._breusch_pagan, count - self._df - 1, count)

    @cached_property
    def _curve(self) -> Pattern | None:
        degree = self.predictor.blueprint.layout.degree
        return self._search[0].curve(self._search[1], degree) if self._search else None

    @cached_property
    def _is_serial(self) -> bool:
        shape, layout = self.sums.shape, self.predictor.blueprint.layout
        return bool(shape and self._search and findings.is_serial(shape, layout.n_terms))

    @cached_property
    def _cluster(self) -> str | None:
        """A column within whose values residuals go together, other than a given `cluster`."""
        shape, layout = self.sums.shape, self.predictor.blueprint.layout
        in_series = bool(shape and self._is_serial and shape.serial_correlation > 0)
        if self.plan.schema.cluster or not (in_series or (self.has_inference and self._search)):
            return None
        drawn = self._fitted_rows.drawn(sample_size(len(layout.order)))
        return cluster_of(self.plan, layout, drawn, self._strongest, in_series, self._curve)

    def _autocorrelated(self, shape: ResidualShape) -> Finding | None:
        """Unless clusters explain it. Along dates, it may be a season that is missing even so."""
        given = Grouping("", self._fitted_rows.rows.cluster, is_fitted=False)
        is_explained = self._cluster or (self.plan.schema.cluster and given.comes_in_runs)
        if not self._is_serial or (is_explained and not self._setting.may_add_calendar):
            return None
        return findings.autocorrelated(shape, self._setting)

    def _clustered(self) -> Finding | None:
        schema, asked, setting = self.plan.schema, self.plan.asked, self._setting
        if (column := self._cluster) is None:
            return None
        features = [own.name for own in schema.features if own.name != schema.exposure]
        if not self.has_inference:
            is_moot = column in features or schema.group or not self.sums.cv.count
            return None if is_moot else findings.unseen_clusters(column, setting)
        more: Params = {"covariance": None} if "covariance" in asked.model_fields_set else {}
        if column in features and not asked.features:
            more["features"] = features
        return findings.clustered(column, more, setting)

    def _residual_findings(self, shape: ResidualShape) -> list[Finding | None]:
        if self._search is None:
            return []
        setting = self._setting
        return [
            findings.nonlinear(self._curve, setting),
            findings.outliers(*self._outlying, setting),
            findings.heteroscedastic(self.spread, self.variance_power, setting),
            self._clustered(),
            self._autocorrelated(shape),
            None if setting.is_robust or setting.of_counts else findings.non_normal(shape, setting),
        ]

    def _overfit(self) -> Finding | None:
        held_out, train = self.sums.cv if self.sums.cv.count else self.sums.test, self.sums.train
        if not held_out.count or (self._has_few_terms and self._is_tilted):
            return None
        return findings.overfit(train, held_out, self._setting)

    def _underfit(self) -> Finding | None:
        """A penalty, a rotation or an early stop has cost much of what least squares would find."""
        algorithm, asked, plain = self.algorithm, self.plan.asked, self._plain
        is_free = algorithm.is_least_squares and algorithm.standard_errors
        if not plain or is_free or algorithm.keeps_signs or algorithm.loss != SquaredLoss():
            return None
        # A robust fit is meant to leave more squared error where there are outliers.
        if algorithm.is_robust and (
            not algorithm.is_penalised or (self._search and self._outlying[1] > 0.02)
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
        plain, layout = self._plain, self.predictor.blueprint.layout
        if not plain or not self._is_exact_law:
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
        plain, layout = self._plain, self.predictor.blueprint.layout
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
