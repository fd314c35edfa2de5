"""One set of training rows, as a solver sees it: all of them, or a fold's share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leastwise.arrays import Codes, Floats, Indices
from leastwise.errors import Invalid
from leastwise.features.basis import Basis, Scaling, learn_basis
from leastwise.features.blueprint import Blueprint
from leastwise.features.rows import Rows
from leastwise.models.predictor import KernelExpansion, Linear, Predictor
from leastwise.solvers.least_squares import LeastSquares, solve_least_squares
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.summary import Summary
from leastwise.stats.whitening import Whitening

_SAFE_CONDITION = 500  # Cholesky squares it, and still leaves ten digits


class Arrays(NamedTuple):
    X: Floats
    y: Floats
    weights: Floats
    groups: Codes


@dataclass(frozen=True)
class Training:
    blueprint: Blueprint
    summary: Summary  # of the design and the response
    scaling: Scaling
    load_rows: Callable[[int | None], Rows]  # given the most that are wanted

    @cached_property
    def basis(self) -> Basis:
        return learn_basis(self.blueprint, self.summary, self.scaling)

    @cached_property
    def problem(self) -> Summary:
        """The summary in the solver's coordinates. Its means are 0 if there is no intercept."""
        summary = self.basis.summarise(self.summary)
        return summary if self.scaling.intercept else summary.uncentred()

    @cached_property
    def least_squares(self) -> LeastSquares:
        return solve_least_squares(self.problem, self.blueprint.noise)

    @property
    def independent(self) -> Indices:
        """The design columns that least squares keeps, when there is no rotation."""
        return self.basis.places[self.least_squares.kept]

    @property
    def needs_qr(self) -> bool:
        """Whether Cholesky may have lost digits, or dropped a column that QR would keep."""
        solved = self.least_squares
        skipped = np.delete(np.arange(solved.summary.width), solved.kept)
        if self.basis.rotation is None:  # 0/1 columns are either dependent or far from it
            skipped = skipped[self.blueprint.layout.is_numeric[self.basis.places[skipped]]]
        # The estimate is in the 1-norm, which overstates more with more columns.
        is_safe = solved.condition <= _SAFE_CONDITION * max(solved.rank / 50, 1) and not len(
            skipped
        )
        return not (is_safe or self.summary.factored)

    @cached_property
    def plain(self) -> "Training":
        """The same rows as ordinary least squares would see them."""
        scaling = replace(self.scaling, penalised=False, pca=None)
        return self if scaling == self.scaling else replace(self, scaling=scaling)

    @cached_property
    def whitening(self) -> Whitening:
        inverse = self.basis.on_design(self.least_squares.inverse.T, self.summary.width).T
        return Whitening(
            means=self.summary.means[:, :-1] * self.scaling.intercept,
            inverse=inverse,
            mean_variances=self.scaling.intercept / self.summary.weights,
        )

    @property
    def response_sd(self) -> float:
        return float(np.sqrt(self.summary.squares[-1] / self.summary.weight))

    def arrays(self, rows: Rows) -> Arrays:
        """Rows from `load_rows`, in the solver's coordinates."""
        X = self.basis.apply(self.blueprint.design(rows.numbers, rows.codes))
        return Arrays(X, rows.response, rows.weights, self.blueprint.groups(rows.codes))

    def on_design(self, fits: LinearFits) -> LinearFits:
        """From the solver's coordinates. A group with no rows gets the average effect."""
        weights = self.summary.weights
        average = fits.effects @ weights / self.summary.weight
        return replace(
            fits,
            effects=np.where(weights > 0, fits.effects, average[:, None]),
            slopes=self.basis.on_design(fits.slopes, self.summary.width),
            intercepts=fits.intercepts - fits.slopes @ self.basis.shift,
        )

    def linear(self, fits: LinearFits) -> Linear:
        """The first of `fits`, which are in the solver's coordinates."""
        fits = self.on_design(fits)
        weights = np.append(fits.slopes[0], fits.effects[0])[: self.blueprint.layout.n_terms]
        if not np.isfinite(weights).all() or not np.isfinite(fits.intercepts[0]):
            raise Invalid("The coefficients overflow. Bring the columns to more moderate units.")
        return Linear(intercept=fits.intercepts[0], weights=weights)

    def predictor(self, function: Linear | KernelExpansion) -> Predictor:
        summary, count = self.summary, self.blueprint.layout.n_terms
        shares = summary.weights / summary.weight
        variances = np.append(summary.squares[:-1] / summary.weight, shares * (1 - shares))
        return Predictor(
            blueprint=self.blueprint,
            term_means=np.append(summary.mean[:-1], shares)[:count],
            term_sds=np.sqrt(variances[:count]),
            function=function,
        )


@dataclass(frozen=True)
class Fold:
    training: Training
    part: int  # the one that it is scored on
    held_out: Summary
    load_held_out: Callable[[int | None], Rows]

    def squared_errors(self, fits: LinearFits) -> Floats:
        """The held-out SSE of each of `fits`, which are on the design, without reading a row."""
        layout, means = self.training.blueprint.layout, self.training.summary.mean[:-1]
        slopes = fits.slopes.copy()
        # A level that the fold never saw takes its column's average effect, as in a prediction.
        for place, (start, end) in enumerate(pairwise(layout.offsets)):
            if len(unseen := start + np.flatnonzero(means[start:end] == 0)):
                own = [i for i, term in enumerate(layout.terms) if place in dict(term.levels)]
                slopes[:, unseen] = (fits.slopes[:, own] @ means[own])[:, None]
        return self.held_out.squared_errors(slopes, fits.intercepts[:, None] + fits.effects)
