"""The last pass: every row is predicted, and all that is said of the residuals is summed."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from leastwise.arrays import Floats
from leastwise.features.rows import HELD_OUT, Rows
from leastwise.models.predictor import Predictor
from leastwise.models.splits import Split
from leastwise.stats.metrics import ErrorSums
from leastwise.stats.residuals import Auxiliary, ResidualShape
from leastwise.stats.sample import Scored, sample_size
from leastwise.stats.sandwich import Sandwich, newey_west_lags
from leastwise.stats.whitening import Whitening


@dataclass(frozen=True)
class Tally:
    """Sums over consecutive rows. Those that nobody asked for are None."""

    train: ErrorSums
    test: ErrorSums
    cv: ErrorSums
    sse: float  # on the scale that was fitted
    log_weights: float
    sample: Scored
    shape: ResidualShape | None
    auxiliary: Auxiliary | None
    sandwich: Sandwich | None

    def __add__(self, later: Self) -> "Tally":
        pairs = {f.name: (getattr(self, f.name), getattr(later, f.name)) for f in fields(self)}
        sums: dict[str, Any] = {
            name: None if a is None else a + b for name, (a, b) in pairs.items()
        }
        sample = sums["sample"]
        size = sample_size(sample.rows.numbers.shape[1] + sample.rows.codes.shape[1])
        sums["sample"] = sample.thinned(size) if len(sample) > size + 1000 else sample
        return Tally(**sums)


@dataclass(frozen=True)
class Scorer:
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
    whitening: Whitening | None  # for least squares
    covariance: str

    def __call__(self, rows: Rows) -> Tally:
        predictor = self.predictor
        design = predictor.design(rows.numbers, rows.codes)
        fitted = self._fitted(design, rows)
        is_test = rows.part == HELD_OUT
        held_out = np.where(is_test, fitted, np.nan)
        for part, fold in self.folds.items():
            own = np.flatnonzero(rows.part == part)
            if fold.blueprint is predictor.blueprint and fold.saw_every_level:
                held_out[own] = fold.on_design(design, rows.codes, own)
            else:
                held_out[own] = fold.respond(rows.numbers.take(own, 0), rows.codes.take(own, 0))

        errors = rows.response - fitted
        residuals = errors * np.sqrt(rows.weights)
        train = np.flatnonzero(~is_test) if is_test.any() else slice(None)
        leverage, auxiliary, sandwich = np.zeros(len(rows)), None, None
        if self.whitening and (self.diagnostics or self.covariance != "classical"):
            leverage[train], auxiliary, sandwich = self._least_squares_sums(
                self.whitening, rows[train], design[train], fitted[train], errors[train]
            )
        scored = Scored(rows, self.split.tickets(rows), fitted, held_out, residuals, leverage)
        sample = scored.thinned(sample_size(len(predictor.blueprint.layout.order)))

        predicted, unseen = map(predictor.in_target_units, (fitted, held_out))
        return Tally(
            ErrorSums.of(rows.target, predicted, rows.weights, ~is_test),
            ErrorSums.of(rows.target, predicted, rows.weights, is_test),
            ErrorSums.of(rows.target, unseen, rows.weights, ~is_test & ~np.isnan(held_out)),
            float(residuals[train] @ residuals[train]),
            float(np.log(rows.weights[train]).sum()) if self.weighted else 0.0,
            sample,
            ResidualShape.of(residuals[train] / self.response_sd) if self.diagnostics else None,
            auxiliary,
            sandwich,
        )

    def _fitted(self, design: Floats, rows: Rows) -> Floats:
        if self.known is None:
            return self.predictor.on_design(design, rows.codes)
        fitted = self.known[rows.position]
        others = np.flatnonzero(np.isnan(fitted))
        fitted[others] = self.predictor.on_design(design, rows.codes, others)
        return fitted

    def _least_squares_sums(
        self, whitening: Whitening, rows: Rows, design: Floats, fitted: Floats, errors: Floats
    ) -> tuple[Floats, Auxiliary | None, Sandwich | None]:
        groups, weights = self.predictor.blueprint.groups(rows.codes), rows.weights
        coordinates, variances = whitening.apply(design, groups)
        leverage, auxiliary, sandwich = np.minimum(weights * variances, 1), None, None
        if self.diagnostics:
            n_groups, is_plain = len(whitening.means), self.intercept and not self.weighted
            standard = (fitted - self.response_mean) / self.response_sd, errors / self.response_sd
            auxiliary = Auxiliary.of(coordinates, *standard, weights, groups, n_groups, is_plain)
        if self.covariance != "classical":
            roots = np.sqrt(weights)
            parts = whitening.with_intercept(coordinates) * roots[:, None], errors * roots
            if self.covariance == "hc3":
                sandwich = Sandwich.hc3(*parts, leverage)
            else:
                sandwich = Sandwich.newey_west(*parts, leverage, newey_west_lags(self.n_train))
        return leverage, auxiliary, sandwich
