"""The sixth step, and the last pass: every row is predicted, and its residual is summed."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from leastwise.algorithms.algorithm import Candidate
from leastwise.arrays import EPSILON, Floats, Indices, Progress
from leastwise.data.splits import Split
from leastwise.features.expanded import Expanded
from leastwise.features.rows import HELD_OUT, Rows
from leastwise.model.functions.linear import Linear
from leastwise.model.predictor import Predictor
from leastwise.solvers.summary import Summary, summarise
from leastwise.stats.clusters import ClusterSums
from leastwise.stats.inference import Regression
from leastwise.stats.metrics import ErrorSums
from leastwise.stats.residuals import Auxiliary, ResidualShape
from leastwise.stats.sample import Scored, sample_size
from leastwise.stats.sandwich import RowSums, StandardErrors, newey_west_lags
from leastwise.stats.whitening import CodedWhitening
from leastwise.training.solution import Solution


@dataclass(frozen=True)
class ResidualSums:
    """Sums over consecutive rows. Those that nobody asked for are None."""

    train: ErrorSums
    test: ErrorSums
    cv: ErrorSums
    sse: float  # on the scale that was fitted
    log_jacobian: float  # see `Regression`
    samples: tuple[Scored, ...]  # of each block; joining them at every sum would copy too much
    shape: ResidualShape | None
    auxiliary: Auxiliary | None
    robust: RowSums | ClusterSums | None

    def __add__(self, later: Self) -> "ResidualSums":
        pairs = {f.name: (getattr(self, f.name), getattr(later, f.name)) for f in fields(self)}
        sums: dict[str, Any] = {
            name: None if a is None else a + b for name, (a, b) in pairs.items()
        }
        total = ResidualSums(**sums)
        is_swollen = sum(map(len, total.samples)) > 2 * total._sample_size
        return replace(total, samples=(total.sample,)) if is_swollen else total

    @cached_property
    def sample(self) -> Scored:
        return Scored.joined(self.samples).thinned(self._sample_size)

    @property
    def _sample_size(self) -> int:
        rows = self.samples[0].rows
        return sample_size(rows.numbers.shape[1] + rows.codes.shape[1])


@dataclass(frozen=True)
class Scores:
    sums: ResidualSums
    regression: Regression | None  # for a least-squares fit that leaves residuals


def score(candidate: Candidate, solution: Solution, progress: Progress) -> Scores:
    algorithm, split = candidate.algorithm, candidate.training.rows.split
    training = solution.linearised.training if solution.linearised else candidate.training
    summary, intercept = training.summary, training.scaling.intercept
    whitening = known = None
    if algorithm.is_least_squares or solution.linearised:
        n_parameters = training.least_squares.rank + intercept * summary.n_intercepts
        whitening = training.whitening if n_parameters < summary.count else None
    if solution.fitted:
        positions, responses = solution.fitted
        known = np.full(split.n_rows, np.nan)
        known[positions] = responses
    folds = zip(candidate.folds, candidate.fold_predictors, strict=True)
    layout, covariance = training.blueprint.layout, algorithm.standard_errors or "classical"
    is_robust = covariance != "classical"  # which takes all of each row's coordinates
    scorer = _Scorer(
        predictor=solution.predictor,
        known=known,
        folds={fold.held_out.parts[0]: predictor for fold, predictor in folds},
        split=split,
        response_mean=summary.mean[-1] * intercept,
        response_sd=training.response_sd or 1.0,
        n_train=candidate.training.summary.count,
        intercept=intercept,
        weighted=bool(algorithm.weights is not None or solution.linearised),
        diagnostics=algorithm.diagnostics,
        whitening=CodedWhitening.of(whitening, layout.compact, is_robust) if whitening else None,
        covariance=covariance,
    )
    is_compact = isinstance(solution.predictor.function, Linear) and not is_robust
    size = layout.compact_rows if is_compact else layout.block_rows
    sums = training.rows.dataset.total(scorer, size, progress)
    if whitening is None:
        return Scores(sums, None)
    sandwich = (
        sums.robust.sandwich(summary.count, summary.count - n_parameters) if sums.robust else None
    )
    summed = sums.sse, sums.log_jacobian, rounding_squares(summary), sandwich
    return Scores(sums, Regression(training.least_squares, whitening, intercept, *summed))


def rounding_squares(summary: Summary) -> float:
    """A sum of squared residuals that rounding alone could leave."""
    of_offset = summary.weight * (8 * EPSILON * summary.mean[-1]) ** 2
    return float(1e-20 * summary.squares[-1] + of_offset)


@dataclass(frozen=True)
class _Scorer:
    """The work on one block. It may be sent to another machine, so it holds only what it needs."""

    predictor: Predictor
    known: Floats | None  # fitted values by position, and NaN where the solver left none
    folds: dict[int, Predictor]  # by the part that each did not see
    split: Split
    response_mean: float  # 0 without an intercept
    response_sd: float
    n_train: int
    intercept: bool
    weighted: bool
    diagnostics: bool
    whitening: CodedWhitening | None  # for least squares
    covariance: StandardErrors

    def __call__(self, rows: Rows) -> ResidualSums:
        predictor = self.predictor
        expanded = predictor.expand(rows.numbers, rows.codes)
        fitted = self._fitted(expanded, rows)
        is_test = rows.part == HELD_OUT
        held_out = np.where(is_test, fitted, np.nan)
        for part, fold in self.folds.items():
            own = np.flatnonzero(rows.part == part)
            if fold.blueprint is predictor.blueprint and fold.saw_every_level:  # the same design
                held_out[own] = fold.function.respond(expanded, own)
            else:
                held_out[own] = fold.respond(rows.numbers.take(own, 0), rows.codes.take(own, 0))

        linearised = predictor.link.linearised(rows, fitted)
        errors = linearised.response - fitted
        residuals = errors * np.sqrt(linearised.weights)
        train = np.flatnonzero(~is_test) if is_test.any() else slice(None)
        leverage, auxiliary, robust = np.zeros(len(rows)), None, None
        if self.whitening and (self.diagnostics or self.covariance != "classical"):
            leverage[train], auxiliary, robust = self._least_squares_sums(
                self.whitening,
                linearised[train],
                expanded.compact[train],
                fitted[train],
                errors[train],
            )
        scored = Scored(rows, self.split.tickets(rows), fitted, held_out, residuals, leverage)
        sample = scored.thinned(sample_size(len(predictor.blueprint.layout.order)))

        predicted, unseen = map(predictor.link.to_target, (fitted, held_out))
        in_folds = ~is_test & ~np.isnan(held_out)
        return ResidualSums(
            ErrorSums.of(rows.target, predicted, rows.weights, ~is_test, predictor.loss),
            ErrorSums.of(rows.target, predicted, rows.weights, is_test, predictor.loss),
            ErrorSums.of(rows.target, unseen, rows.weights, in_folds, predictor.loss),
            float(residuals[train] @ residuals[train]),
            self._log_jacobian(rows, train),
            (sample,),
            ResidualShape.of(residuals[train] / self.response_sd) if self.diagnostics else None,
            auxiliary,
            robust,
        )

    def _log_jacobian(self, rows: Rows, train: Indices | slice) -> float:
        """What makes the likelihood that of the target itself, so that AICs can be compared."""
        of_weights = np.log(rows.weights[train]).sum() / 2 if self.weighted else 0
        is_logged = self.predictor.blueprint.layout.log_target
        return float(of_weights - (rows.response[train].sum() if is_logged else 0))

    def _fitted(self, expanded: Expanded, rows: Rows) -> Floats:
        function = self.predictor.function
        if self.known is None:
            return function.respond(expanded, np.arange(len(rows)))
        fitted = self.known[rows.position]
        others = np.flatnonzero(np.isnan(fitted))
        fitted[others] = function.respond(expanded, others)
        return fitted

    def _least_squares_sums(
        self, whitening: CodedWhitening, rows: Rows, design: Floats, fitted: Floats, errors: Floats
    ) -> tuple[Floats, Auxiliary | None, RowSums | ClusterSums | None]:
        blueprint, weights, auxiliary = self.predictor.blueprint, rows.weights, None
        ones = blueprint.ones(rows.codes)
        coordinates, leverage = whitening.apply(design, ones, weights)
        if self.diagnostics:
            standard = (fitted - self.response_mean) / self.response_sd, errors / self.response_sd
            extras = Auxiliary.columns(*standard, weights)
            strata, unweighted = (blueprint.strata(rows.codes), blueprint.layout.strata_sizes), None
            summary = summarise(extras[:3].T.copy(), extras[3], weights, *strata, factored=False)
            if self.weighted or not self.intercept:  # the levels stand in for hidden coordinates
                levels = whitening.compact.indicators(rows.codes) if whitening.hidden.size else None
                columns = coordinates, extras[2], np.ones(len(rows))
                unweighted = summarise(*columns, *strata, factored=False, coded=levels)
            weighted = extras * weights if self.weighted else extras
            cross = whitening.products(coordinates, ones, weighted)
            auxiliary = Auxiliary(summary, cross, unweighted)
        if self.covariance == "classical":
            return leverage, auxiliary, None
        roots = np.sqrt(weights)
        parts = whitening.whitening.with_intercept(coordinates) * roots[:, None], errors * roots
        if self.covariance == "cluster":
            return leverage, auxiliary, ClusterSums.of(*parts, rows.cluster)
        if self.covariance == "hc3":
            return leverage, auxiliary, RowSums.hc3(*parts, leverage)
        lags = newey_west_lags(self.n_train)
        return leverage, auxiliary, RowSums.newey_west(*parts, leverage, lags)
