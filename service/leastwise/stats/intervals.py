"""Prediction intervals, on the scale that was fitted."""

import math
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator
from scipy import special

from leastwise.arrays import Codes, Floats
from leastwise.errors import Invalid
from leastwise.fields import Matrix, Stored, Vector, require
from leastwise.stats.whitening import Whitening

_ROWS_A_ZONE = 300


def no_held_out_rows() -> Invalid:
    return Invalid(
        "This model's intervals come from held-out rows, and it was fitted with none. "
        "Fit it again with cv=5 or a `test_size`."
    )


class ExactIntervals(Stored):
    """The t intervals of least squares with normal errors of variance σ² / weight."""

    whitening: Whitening
    residual_sd: float = Field(ge=0)
    df: int = Field(ge=1, lt=2**63)
    # A robust covariance of the whitened intercept and slopes, over the classical one's σ².
    covariance: Matrix | None = None
    for_mean_only: bool = False  # since the noise is uneven, or that of counts

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        size = 1 + self.whitening.inverse.shape[1]
        require(self.covariance is None or self.covariance.shape == (size, size), "shapes differ")
        return self

    def quantile(self, level: float) -> float:
        return float(special.stdtrit(self.df, (1 + level) / 2))

    def mean_errors(self, design: Floats, strata: Codes) -> Floats:
        """The standard error of each row's fitted value."""
        coordinates, variances = self.whitening.apply(design, strata)
        if self.covariance is not None:
            parts = self.whitening.with_intercept(coordinates)
            variances = np.maximum(((parts @ self.covariance) * parts).sum(axis=1), 0)
        return np.asarray(self.residual_sd * np.sqrt(variances))


class ConformalIntervals(Stored):
    """Quantiles of held-out errors, each divided by the usual error at its prediction.

    With enough rows, each third of the predictions has its own quantiles, so that coverage holds
    there even if the errors' shape changes. Lei and others (2018); Vovk (2012).
    """

    knots: Vector  # predictions, rising
    spreads: Vector  # the mean absolute error at each
    borders: Vector  # between zones
    scores: list[Vector]  # for each zone, sorted

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        require(len(self.knots) == len(self.spreads) > 0, "knots and spreads differ")
        require(len(self.scores) == len(self.borders) + 1, "zones and borders differ")
        require(
            all((sizes >= 0).all() for sizes in (self.spreads, *self.scores)), "a size is negative"
        )
        return self

    @classmethod
    def calibrate(cls, predicted: Floats, errors: Floats) -> Self | None:
        usable = np.flatnonzero(np.isfinite(errors))
        if not len(usable):
            return None
        run = _run_length(np.abs(errors[usable]))
        order = usable[np.argsort(predicted[usable], kind="stable")]
        predicted, sizes = predicted[order], np.abs(errors[order])
        knots, spreads = _spread_curve(predicted, sizes, run)
        scores = np.ceil(sizes / np.interp(predicted, knots, spreads) * 1e4) / 1e4
        borders = np.quantile(
            predicted, [1 / 3, 2 / 3] if len(sizes) >= 3 * _ROWS_A_ZONE * run else []
        )
        zones = np.split(scores, np.searchsorted(predicted, borders, side="right"))
        return cls(
            knots=knots,
            spreads=spreads,
            borders=borders,
            scores=[np.sort(zone) for zone in zones],
        )

    @cached_property
    def _all_scores(self) -> Floats:
        return np.sort(np.concatenate(self.scores))

    def margins(self, predicted: Floats, level: float) -> Floats:
        def quantile(scores: Floats) -> float | None:
            rank = max(math.ceil(round((len(scores) + 1) * level, 9)), 1)
            return float(scores[rank - 1]) if rank <= len(scores) else None

        if (overall := quantile(self._all_scores)) is None:
            raise Invalid(
                f"interval={level:g} needs at least {math.ceil(round(level / (1 - level), 9)):,} "
                f"held-out rows, and this model has {len(self._all_scores):,}. Ask for a lower "
                "level, or fit again with more rows and cv=5."
            )
        by_zone = [overall if (own := quantile(zone)) is None else own for zone in self.scores]
        spreads = np.interp(predicted, self.knots, self.spreads)
        return np.asarray(spreads * np.take(by_zone, np.searchsorted(self.borders, predicted)))


def _run_length(sizes: Floats) -> float:
    """How many consecutive rows say as much as one independent row, if each follows the last."""
    deviations = sizes - sizes.mean()
    follows = deviations[1:] @ deviations[:-1] / max(deviations @ deviations, 1e-300)
    return float((1 + follows) / (1 - follows)) if 3 / math.sqrt(len(sizes)) < follows < 1 else 1.0


def _spread_curve(predicted: Floats, sizes: Floats, run: float) -> tuple[Floats, Floats]:
    """The mean error in bins of the sorted predictions; flat unless the bins really differ."""
    count, overall = len(sizes), max(float(sizes.mean()), 1e-300)
    n_bins = min(int(math.sqrt(count) / 3), 25)
    flat = predicted[:1], np.array([overall])
    # Equal predictions stay in one bin. Else the rows' order would pass for a change in spread.
    starts = np.unique(
        predicted.searchsorted(predicted[np.arange(n_bins) * count // max(n_bins, 1)])
    )
    if (n_bins := len(starts)) < 2:
        return flat
    counts = np.diff(starts, append=count)
    knots, spreads = (np.add.reduceat(values, starts) / counts for values in (predicted, sizes))
    between = counts @ (spreads / overall - 1) ** 2 / run
    if special.chdtrc(n_bins - 1, between / max((sizes / overall).var(), 1e-300)) > 0.1:
        return flat
    # The trend of the outer bins carries on to the furthest predictions.
    ends = [
        spreads[a] + (spreads[a] - spreads[b]) * (predicted[a] - knots[a]) / (knots[a] - knots[b])
        if knots[a] != knots[b]
        else spreads[a]
        for a, b in ((0, min(2, n_bins - 1)), (-1, -min(3, n_bins)))
    ]
    first, last = np.clip(ends, spreads[[0, -1]] / 2, spreads[[0, -1]] * 4)
    curve = np.maximum([first, *spreads, last], overall / 1000)
    return np.maximum.accumulate([predicted[0], *knots, predicted[-1]]), curve
