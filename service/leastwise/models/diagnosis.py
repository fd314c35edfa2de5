"""Runs the checks that apply to a fitted model, and gathers what they find."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.arrays import EPSILON, Floats
from leastwise.models.options import FitOptions
from leastwise.models.predictor import Predictor
from leastwise.models.scoring import Tally
from leastwise.models.training import Training
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.stats import findings
from leastwise.stats.diagnostics import (
    Diagnostics,
    Finding,
    condition_number,
    influential_rows,
    variance_inflation,
)
from leastwise.stats.inference import Regression
from leastwise.stats.patterns import PatternSearch
from leastwise.stats.residuals import HypothesisTest, ResidualShape
from leastwise.stats.sample import REPORT_ROWS, ReportSample, Scored

_SEARCHED_ROWS, _SEARCHED_COLUMNS = 3000, 30
_MOST_TERMS = 2000  # for the checks whose cost grows with the cube of the terms
_FEWEST_ROWS = 8
_SWAMPED = 0.8  # outliers with this share of the error tilt the fit, which mimics unequal spread


@dataclass(frozen=True)
class Diagnosis:
    options: FitOptions
    training: Training
    predictor: Predictor
    tally: Tally
    regression: Regression | None  # for least squares

    def diagnostics(self) -> Diagnostics:
        tally, regression, plain = self.tally, self.regression, self._plain
        found = [self._leakage(), self._overfit()]
        statistics: dict[str, object] = {}
        if plain:
            inflation = variance_inflation(plain.least_squares).tolist()
            names = map(plain.blueprint.layout.names.__getitem__, plain.basis.columns)
            statistics["vif"] = dict(zip(names, inflation, strict=True))
            statistics["condition_number"] = condition_number(plain.least_squares)
        if tally.shape and self._has_residuals:
            statistics["durbin_watson"] = tally.shape.durbin_watson
            statistics["jarque_bera"] = tally.shape.jarque_bera()
            if regression and tally.auxiliary and self._cooks_unit:
                statistics["breusch_pagan"] = self._breusch_pagan
                statistics["reset"] = tally.auxiliary.reset(regression.intercept, regression.df)
                statistics["influential"] = influential_rows(self._fitted_rows, self._cooks_unit)
            found += self._residual_findings(tally.shape)
        found.append(self._collinear())
        return Diagnostics.model_validate({"findings": list(filter(None, found)), **statistics})

    def report_sample(self) -> ReportSample:
        layout = self.predictor.blueprint.layout
        return ReportSample.of(self.tally.sample, layout, self._strongest, self._cooks_unit)

    @cached_property
    def _setting(self) -> findings.Setting:
        layout, options = self.predictor.blueprint.layout, self.options
        has_inference = options.has_inference and not any(self.predictor.blueprint.imputed)
        return findings.Setting(
            algorithm=options.algorithm,
            degree=layout.degree,
            is_linear=options.is_linear,
            classical_errors=has_inference and options.covariance == "classical",
            may_log_target=not layout.log_target and bool(self.tally.sample.rows.target.min() > 0),
            folds_in_time=options.cv_strategy == "time" and self.tally.cv.count > 0,
            target=layout.target.name,
        )

    @cached_property
    def _fitted_rows(self) -> Scored:
        return self.tally.sample.training()

    @cached_property
    def _strongest(self) -> list[str]:
        drawn = self.tally.sample.drawn(0 if self.options.is_linear else REPORT_ROWS)
        design = self.predictor.design(drawn.rows.numbers, drawn.rows.codes)
        return self.predictor.strongest_columns(design, drawn.fitted)

    @cached_property
    def _plain(self) -> Training | None:
        """The rows as least squares sees them, if that fit is determined and not too costly."""
        summary = self.training.summary
        determined = summary.count > summary.width + len(summary.weights)
        return self.training.plain if determined and summary.width <= _MOST_TERMS else None

    @cached_property
    def _is_exact_law(self) -> bool:
        """Whether least squares, with rows to spare, reproduces the target."""
        plain = self._plain
        if not plain or plain.problem.count < plain.problem.width + 10:
            return False
        return bool(plain.least_squares.sse < 1e-10 * plain.problem.squares[-1])

    @cached_property
    def _has_residuals(self) -> bool:
        """What an exact fit leaves is rounding, a tolerance or a penalty: nothing of the data."""
        summary = self.training.summary
        of_offset = summary.weight * (8 * EPSILON * summary.mean[-1]) ** 2
        if self.tally.sse <= 1e-20 * summary.squares[-1] + of_offset:
            return False
        return self.options.has_inference or not self._is_exact_law

    @cached_property
    def _cooks_unit(self) -> float | None:
        regression = self.regression
        if regression and self._has_residuals:
            return regression.n_parameters * regression.variance
        return None

    @cached_property
    def _breusch_pagan(self) -> HypothesisTest | None:
        auxiliary = self.tally.auxiliary
        return auxiliary.breusch_pagan() if auxiliary else None

    @property
    def _df(self) -> int:
        return self.regression.df if self.regression else self.tally.train.count - 1

    @cached_property
    def _search(self) -> tuple[PatternSearch, Floats] | None:
        """A search over random training rows, and their residuals; None if too few."""
        count, layout = self.tally.train.count, self.predictor.blueprint.layout
        drawn = self._fitted_rows.drawn(_SEARCHED_ROWS * (count + self.tally.test.count) // count)
        drawn = drawn[np.flatnonzero(drawn.leverage < 0.999)]  # the others are fitted exactly
        if min(len(drawn), self._df + 3) < _FEWEST_ROWS or not self._has_residuals:
            return None
        names = self._strongest[:_SEARCHED_COLUMNS]
        numbers, codes = layout.number_places, layout.category_places
        search = PatternSearch(
            {name: drawn.rows.numbers[:, numbers[name]] for name in names if name in numbers},
            drawn.fitted,
            {name: drawn.rows.codes[:, codes[name]] for name in names if name in codes},
        )
        residuals = drawn.surprise / np.sqrt(self.tally.sse / count)
        is_shrunk = self.options.is_penalised or self.options.positive or self.options.pca
        return search, search.without_main_effects(residuals) if is_shrunk else residuals

    @cached_property
    def _outlying(self) -> tuple[Scored, float]:
        """The outliers, and the share of the squared error that would go with them."""
        sse, count = self.tally.sse, self.tally.train.count
        rows = findings.outlying_rows(self._fitted_rows, sse, self._df, count, self._setting)
        return rows, min(float(rows.surprise @ rows.surprise) / sse, 1)

    @property
    def _is_tilted(self) -> bool:
        """An outlier that drags the fit along mimics both unequal spread and overfitting."""
        if self._search is None:
            return False
        rows, share = self._outlying
        return share > 0.5 and findings.tilts_the_fit(rows)

    @cached_property
    def heteroscedastic(self) -> Finding | None:
        """The intervals depend on this, so it is asked even when diagnostics are off."""
        if self._search is None or self._outlying[1] > _SWAMPED or self._is_tilted:
            return None
        (search, residuals), count = self._search, self.tally.train.count
        # A kernel's errors grow towards both edges whatever the noise does, so only a trend counts.
        pattern = search.spread(residuals, degree=2 if self.options.is_linear else 1)
        n_terms = count - self._df - 1
        return findings.heteroscedastic(pattern, self._breusch_pagan, n_terms, count, self._setting)

    def _residual_findings(self, shape: ResidualShape) -> list[Finding | None]:
        if self._search is None:
            return []
        (search, residuals), setting = self._search, self._setting
        robust = self.options.algorithm in ("huber", "svr")
        return [
            findings.nonlinear(search.curve(residuals, setting.degree), setting),
            findings.outliers(*self._outlying, setting),
            self.heteroscedastic,
            findings.autocorrelated(shape, self.predictor.blueprint.layout.n_terms, setting),
            None if robust else findings.non_normal(shape, setting),
        ]

    def _overfit(self) -> Finding | None:
        held_out = self.tally.cv if self.tally.cv.count else self.tally.test
        if not held_out.count or self._is_tilted:
            return None
        return findings.overfit(self.tally.train, held_out, self._setting)

    def _leakage(self) -> Finding | None:
        """A few of many columns reproduce the target exactly."""
        plain, layout = self._plain, self.predictor.blueprint.layout
        if not plain or not self._is_exact_law:
            return None
        solved, total = plain.least_squares, plain.problem.squares[-1]
        needed = np.abs(solved.slopes) * np.sqrt(plain.problem.weight / total) > 1e-4
        terms = [layout.terms[place] for place in plain.basis.places[needed]]
        columns = list(dict.fromkeys(name for term in terms for name in layout.columns_of(term)))
        few = 0 < len(columns) <= min(3, len(layout.order) / 2) and len(layout.order) >= 3
        return findings.leakage(columns, layout.target.name) if few else None

    def _collinear(self) -> Finding | None:
        """Among the numeric columns themselves: a column's powers are bound to resemble it."""
        plain, layout = self._plain, self.predictor.blueprint.layout
        if not plain or self.options.is_penalised or self.options.pca is not None:
            return None
        solved, places = plain.least_squares, plain.basis.places
        if layout.has_products or not plain.scaling.intercept:
            places = places[~np.isin(places, layout.products[:, 0])]
            solved = solve_least_squares(plain.summary.select(np.append(places, layout.width)))
        numeric = places < len(layout.numbers)
        names = [layout.numbers[place].name for place in places[numeric]]
        return findings.collinear(names, variance_inflation(solved)[numeric])
