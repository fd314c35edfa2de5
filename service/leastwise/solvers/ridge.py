"""Ridge regression: minimise SSE + α‖w‖²."""

from dataclasses import replace

import numpy as np

from leastwise.arrays import Floats
from leastwise.cores import unlocked_property
from leastwise.solvers.backfitting import Backfitting
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.summary import Summary

# Eigenvalues are exact only relative to the largest, so beyond this ratio between the columns'
# sums of squares the small columns would be lost.
_BALANCED = 1e7
_SETTLED = 1e-22  # a share of the target's sum of squares


class RidgePath:
    """Solves for any number of alphas, sharing one eigendecomposition where that is sound."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary

    def solve(self, alphas: Floats, tol: float = 0) -> LinearFits:
        """Exactly. Only a fit with several absorbed categories iterates, and heeds `tol`."""
        summary = self.summary
        if summary.crossing:
            return LinearFits.joined([self._solve_crossed(alpha, tol) for alpha in alphas.tolist()])
        # A penalised stratum effect fits the share n / (n + α) of its stratum's mean residual.
        column = np.maximum(alphas[:, None], 1e-300)
        pulls = summary.weights * (column / (summary.weights + column))
        squares = summary.squares[:-1]
        balanced = squares.max(initial=0) <= _BALANCED * squares.min(initial=np.inf)
        wide = len(summary.within) <= summary.width
        if not summary.stratified and (wide or (balanced and len(alphas) > 1)):
            values, vectors, image = self._spectrum
            slopes = (image / (values + alphas[:, None])) @ vectors.T
        else:
            pairs = zip(alphas, pulls, strict=True)
            slopes = np.array([_solve_one(summary.pooled(pull), alpha) for alpha, pull in pairs])
        return LinearFits.from_slopes(summary, slopes, pulls)

    def _solve_crossed(self, alpha: float, tol: float) -> LinearFits:
        if not alpha:
            return solve_least_squares(self.summary).fits()
        small = max(tol / 200, _SETTLED) * self.summary.squares[-1]
        alphas = np.array([alpha])
        return self._backfitting.solve(lambda own: RidgePath(own).solve(alphas), 0, alpha, small)

    @unlocked_property
    def _backfitting(self) -> Backfitting:
        return Backfitting(self.summary)

    @unlocked_property
    def _spectrum(self) -> tuple[Floats, Floats, Floats]:
        """Eigenvalues that rise above rounding error, their vectors, and Xᵀy in that basis."""
        within = self.summary.within
        values, vectors = self.summary.spectrum()
        real = values > values.max(initial=0) * (1e-26 if self.summary.factored else 1e-15)
        moments = within[:, -1] @ within[:, :-1] if self.summary.factored else within[-1, :-1]
        return values[real], vectors[:, real], moments @ vectors[:, real]


def _solve_one(summary: Summary, alpha: float) -> Floats:
    """Ridge is least squares with √α·I as further rows."""
    if summary.factored:
        penalised = summary.with_rows(np.sqrt(alpha) * np.eye(summary.width, summary.width + 1))
    else:
        penalised = replace(summary, within=summary.within + np.diag([alpha] * summary.width + [0]))
    return solve_least_squares(penalised).slopes
