"""One set of training rows, as a solver sees it: all of them, or a fold's share."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.arrays import Codes, Floats, Indices, Mask
from leastwise.cores import in_parallel, unlocked_property
from leastwise.data.subset import Subset
from leastwise.errors import Invalid
from leastwise.features.basis import Basis, Scaling, learn_basis
from leastwise.features.blueprint import Blueprint
from leastwise.features.rows import Rows
from leastwise.model.functions.linear import Linear
from leastwise.model.predictor import AnyFunction, Predictor
from leastwise.solvers.least_squares import LeastSquares, solve_least_squares
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.summary import Summary
from leastwise.stats.links import Link
from leastwise.stats.losses import Loss
from leastwise.stats.whitening import Whitening


class Arrays(NamedTuple):
    X: Floats
    y: Floats
    weights: Floats
    strata: Codes


@dataclass(frozen=True)
class Training:
    """There are three sets of coordinates: the table's columns, the design, and the solver's.

    `blueprint` leads from the first to the second, and `basis` from the second to the third.
    """

    blueprint: Blueprint
    summary: Summary  # of the design and the response
    scaling: Scaling
    rows: Subset
    link: Link
    loss: Loss

    @unlocked_property
    def basis(self) -> Basis:
        return learn_basis(self.blueprint, self.summary, self.scaling)

    @unlocked_property
    def problem(self) -> Summary:
        """The summary in the solver's coordinates. Its means are 0 if there is no intercept."""
        return self._in_basis(self.summary)

    def _in_basis(self, summary: Summary) -> Summary:
        summary = self.basis.summarise(summary)
        return summary if self.scaling.intercept else summary.uncentred()

    @unlocked_property
    def least_squares(self) -> LeastSquares:
        return solve_least_squares(self.problem, self.blueprint.noise)

    @property
    def independent(self) -> Indices:
        """The design columns that least squares keeps, when there is no rotation."""
        return self.basis.places[self.least_squares.kept]

    @property
    def independent_problem(self) -> Summary:
        """For a solver that needs full rank: `problem` without the columns that others explain."""
        return self.independent_part(self.summary)

    def independent_part(self, summary: Summary) -> Summary:
        """Any summary of the design, in the coordinates of `independent_problem`."""
        problem = self.problem if summary is self.summary else self._in_basis(summary)
        return problem.select(np.append(self.least_squares.kept, problem.width))

    def independent_arrays(self) -> Arrays:
        """All the rows, in the columns of `independent_problem`."""
        arrays, kept = self.arrays(self.rows.load()), self.least_squares.kept
        is_whole = len(kept) == arrays.X.shape[1]
        return arrays if is_whole else arrays._replace(X=arrays.X.take(kept, axis=1))

    def widened(self, fits: LinearFits) -> LinearFits:
        """Fits of the independent columns, with a slope of zero for each of the others."""
        slopes = np.zeros((len(fits.slopes), self.problem.width))
        slopes[:, self.least_squares.kept] = fits.slopes
        return replace(fits, slopes=slopes)

    @property
    def is_plain_number(self) -> Mask:
        """For each of the solver's columns: is it made of numeric columns alone?"""
        if self.basis.rotation is not None:
            return np.zeros(self.problem.width, np.bool_)
        terms = self.blueprint.layout.terms
        return np.array([not terms[place].factors for place in self.basis.columns], np.bool_)

    @unlocked_property
    def plain(self) -> "Training":
        """The same rows as ordinary least squares would see them."""
        scaling = replace(self.scaling, penalised=False, pca=None)
        return self if scaling == self.scaling else replace(self, scaling=scaling)

    @unlocked_property
    def whitening(self) -> Whitening:
        inverse = self.basis.on_design(self.least_squares.inverse.T, self.summary.width).T
        summary, intercept = self.summary, self.scaling.intercept
        means, variances = summary.means[:, :-1] * intercept, intercept / summary.weights
        if crossing := self.problem.crossing:
            effects = self.problem.swept.effects[:, :-1].copy()
            effects[crossing.spans[0]] += self.basis.shift
            means[:, self.basis.places] = effects * self.basis.scales
            # A category that nests in another adds no leverage.
            variances *= np.repeat(np.array(crossing.ranks) > 0, crossing.sizes)
        return Whitening(means=means, inverse=inverse, mean_variances=variances)

    @property
    def response_sd(self) -> float:
        return float(np.sqrt(self.summary.squares[-1] / self.summary.weight))

    @property
    def rounding_error(self) -> float:
        """Errors of this size may be the arithmetic's, and not the model's."""
        return float(1e-13**0.5 * self.response_sd)

    @unlocked_property
    def term_means(self) -> Floats:
        """Of all the terms, absorbed ones too. A level's is its share of the weight."""
        shares = self.summary.weights / self.summary.weight
        return np.append(self.summary.mean[:-1], shares)[: self.blueprint.layout.n_terms]

    def arrays(self, rows: Rows) -> Arrays:
        """Some of `self.rows`, in the solver's coordinates."""
        blueprint, basis = self.blueprint, self.basis
        X, size = np.empty((len(rows), len(basis.shift))), blueprint.layout.block_rows

        def fill(start: int) -> None:
            own = slice(start, start + size)
            X[own] = basis.apply(blueprint.design(rows.numbers[own], rows.codes[own]))

        list(in_parallel(fill, range(0, len(rows), size)))
        return Arrays(X, rows.response, rows.weights, self.blueprint.strata(rows.codes))

    def on_terms(self, fits: LinearFits) -> tuple[Floats, Floats]:
        """From the solver's coordinates: intercepts (fits,), and weights (fits, terms)."""
        slopes = self.basis.on_design(fits.slopes, self.summary.width)
        weights = np.hstack([slopes, fits.effects])[:, : self.blueprint.layout.n_terms]
        return fits.intercepts - fits.slopes @ self.basis.shift, weights

    def linear(self, fits: LinearFits) -> Linear:
        """The first of `fits`, which are in the solver's coordinates."""
        intercepts, weights = self.on_terms(fits)
        if not np.isfinite(weights[0]).all() or not np.isfinite(intercepts[0]):
            raise Invalid("The coefficients overflow. Bring the columns to more moderate units.")
        return Linear(intercept=intercepts[0], weights=weights[0])

    def predictor(self, function: AnyFunction) -> Predictor:
        summary, shares = self.summary, self.term_means[self.summary.width :]
        variances = np.append(summary.squares[:-1] / summary.weight, shares * (1 - shares))
        return Predictor(
            blueprint=self.blueprint,
            term_means=self.term_means,
            term_sds=np.sqrt(variances),
            function=function,
            link=self.link,
            loss=self.loss,
        )
