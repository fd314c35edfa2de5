"""What a fit's residuals show. The findings and the intervals both go by these measures."""

from functools import cached_property

import numpy as np

from leastwise.algorithms.algorithm import Candidate
from leastwise.arrays import Floats
from leastwise.fitting.groupings import cluster_of
from leastwise.fitting.plan import Plan
from leastwise.fitting.score import Scores, rounding_squares
from leastwise.model.predictor import Predictor
from leastwise.stats import findings
from leastwise.stats.links import CountLink
from leastwise.stats.losses import SquaredLoss
from leastwise.stats.patterns import Pattern, PatternSearch
from leastwise.stats.residuals import HypothesisTest
from leastwise.stats.sample import Scored, sample_size
from leastwise.stats.weighting import variance_power
from leastwise.training.training import Training

SEARCHED_ROWS, _SEARCHED_COLUMNS = 3000, 30
_MOST_TERMS = 2000  # for the checks whose cost grows with the cube of the terms
_FEWEST_ROWS = 8
_ROWS_A_TERM = 20  # with more, there is little for a penalty to do
_SWAMPED = 0.8  # outliers with this share of the error tilt the fit, which mimics unequal spread


class Evidence:
    """They draw on each other, so each is worked out once, when it is first asked for."""

    def __init__(
        self,
        plan: Plan,
        candidate: Candidate,
        predictor: Predictor,
        scores: Scores,
        has_inference: bool,
        strongest: list[str],
    ) -> None:
        self.plan, self.candidate = plan, candidate
        self.algorithm, self.training = candidate.algorithm, candidate.training
        self.sums, self.regression = scores.sums, scores.regression
        self.predictor, self.has_inference, self.strongest = predictor, has_inference, strongest

    @property
    def has_few_terms(self) -> bool:
        return self.predictor.blueprint.layout.n_terms < self.sums.train.count / _ROWS_A_TERM

    @property
    def of_counts(self) -> bool:
        return isinstance(self.predictor.link, CountLink)

    @cached_property
    def fitted_rows(self) -> Scored:
        return self.sums.sample.training()

    @cached_property
    def plain(self) -> Training | None:
        """The rows as least squares sees them, if that fit is determined and not too costly."""
        summary = self.training.summary
        determined = summary.count > summary.width + summary.n_intercepts
        return self.training.plain if determined and summary.width <= _MOST_TERMS else None

    @cached_property
    def is_exact_law(self) -> bool:
        """Whether least squares, with rows to spare, reproduces the target."""
        plain = self.plain
        if not plain or self.of_counts or plain.problem.count < plain.problem.width + 10:
            return False
        return bool(plain.least_squares.sse < 1e-10 * plain.problem.squares[-1])

    @cached_property
    def has_residuals(self) -> bool:
        """Whether there is noise to check. An exact fit's residuals are only rounding error, or
        what a tolerance or a penalty left over."""
        if self.sums.sse <= rounding_squares(self.training.summary):
            return False
        return bool(self.algorithm.standard_errors) or not self.is_exact_law

    @cached_property
    def cooks_unit(self) -> float | None:
        regression = self.regression
        if regression and self.has_residuals:
            return regression.n_parameters * regression.variance
        return None

    @cached_property
    def breusch_pagan(self) -> HypothesisTest | None:
        auxiliary = self.sums.auxiliary
        return auxiliary.breusch_pagan(self.training.summary.n_intercepts) if auxiliary else None

    @property
    def _df(self) -> int:
        return self.regression.df if self.regression else self.sums.train.count - 1

    @cached_property
    def search(self) -> tuple[PatternSearch, Floats] | None:
        """A search over random training rows, and their residuals; None if too few."""
        count, layout = self.sums.train.count, self.predictor.blueprint.layout
        drawn = self.fitted_rows.drawn(SEARCHED_ROWS * (count + self.sums.test.count) // count)
        drawn = drawn[np.flatnonzero(drawn.leverage < 0.999)]  # the others are fitted exactly
        if min(len(drawn), self._df + 3) < _FEWEST_ROWS or not self.has_residuals:
            return None
        names = [name for name in self.strongest[:_SEARCHED_COLUMNS] if name != layout.exposure]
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
    def outlying(self) -> tuple[Scored, float]:
        """The outliers, and the share of the squared error that would go with them."""
        sse, count = self.sums.sse, self.sums.train.count
        is_normal = self.algorithm.is_linear and not self.of_counts
        rows = findings.outlying_rows(self.fitted_rows, sse, self._df, count, is_normal)
        return rows, min(float(rows.surprise @ rows.surprise) / sse, 1)

    @property
    def is_tilted(self) -> bool:
        """An outlier that drags the fit along mimics both unequal spread and overfitting."""
        if self.search is None:
            return False
        rows, share = self.outlying
        return share > 0.5 and findings.tilts_the_fit(rows)

    @cached_property
    def variance_power(self) -> float:
        """The power of the weights that the noise's variance falls with."""
        if self.algorithm.weights is None or not self.has_residuals:
            return 1.0
        return variance_power(self.fitted_rows.drawn(sample_size(len(self.strongest))))

    @cached_property
    def spread(self) -> Pattern | None:
        """What the errors' size follows. Intervals ask this even when diagnostics are off."""
        if self.search is None or self.outlying[1] > _SWAMPED or self.is_tilted:
            return None
        (search, residuals), count, pattern = self.search, self.sums.train.count, None
        if not self.of_counts:  # small counts are skewed, so only their squares are of one size
            # A kernel's errors grow towards both edges whatever the noise, so only a trend counts.
            pattern = search.spread(residuals, degree=2 if self.algorithm.is_linear else 1)
        return pattern or findings.uneven_spread(self.breusch_pagan, count - self._df - 1, count)

    @cached_property
    def curve(self) -> Pattern | None:
        degree = self.predictor.blueprint.layout.degree
        return self.search[0].curve(self.search[1], degree) if self.search else None

    @cached_property
    def is_serial(self) -> bool:
        shape, layout = self.sums.shape, self.predictor.blueprint.layout
        return bool(shape and self.search and findings.is_serial(shape, layout.n_terms))

    @cached_property
    def cluster(self) -> str | None:
        """A column within whose values residuals go together, other than a given `cluster`."""
        shape, layout = self.sums.shape, self.predictor.blueprint.layout
        in_series = bool(shape and self.is_serial and shape.serial_correlation > 0)
        if self.plan.schema.cluster or not (in_series or (self.has_inference and self.search)):
            return None
        drawn = self.fitted_rows.drawn(sample_size(len(layout.order)))
        return cluster_of(self.plan, layout, drawn, self.strongest, in_series, self.curve)
