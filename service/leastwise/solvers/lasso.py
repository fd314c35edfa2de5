"""The lasso and elastic net: minimise SSE / 2n + αρ‖w‖₁ + ½α(1 − ρ)‖w‖².

Warm starts run down the path (Friedman, Hastie and Tibshirani, 2010). With α = 0 and signs
constrained, this is non-negative least squares.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.solvers.backfitting import Backfitting
from leastwise.solvers.coordinate_descent import descend_coordinates
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.summary import Summary

MAX_SWEEPS = 100_000
_ALPHAS_PER_SCREENING = 5
_REACH = 0.85
_MAX_REWEIGHTINGS = 2000


def largest_correlation(summary: Summary) -> float:
    """The smallest αρ at which every coefficient is zero."""
    pooled = summary.pooled().within
    moments = pooled[:, -1] @ pooled[:, :-1] if summary.factored else pooled[-1, :-1]
    by_stratum = summary.weights * (summary.means[:, -1] - summary.mean[-1])
    return float(np.abs(np.append(moments, by_stratum)).max()) / summary.weight


class LassoPath:
    """Solves for falling alphas, each from the solution before it."""

    def __init__(
        self,
        summary: Summary,
        l1_ratio: float,
        positive: Mask,
        max_iter: int = MAX_SWEEPS,
        least_tol: float = 0,
    ) -> None:
        self.summary, self.l1_ratio, self.positive = summary, l1_ratio, positive
        self.allowed_gap, self.max_iter, self.least_tol = 0.0, max_iter, least_tol
        self.slopes = np.zeros(summary.width)
        self.pulls = summary.weights[: summary.sizes[0]]
        self._backfitting = Backfitting(summary) if summary.crossing else None
        self.sweeps, self.converged = 0, True
        self._last_pressure: Floats | None = None

    def solve(self, alphas: Floats, tol: float) -> LinearFits:
        """A fit has converged once its duality gap is below `tol` × the empty model's loss."""
        self.allowed_gap = max(tol, self.least_tol) * self.summary.squares[-1] / 2
        summary = self.summary
        penalties = summary.weight * np.outer(alphas, [self.l1_ratio, 1 - self.l1_ratio])
        if summary.stratified and alphas.any():
            fits = LinearFits.joined([self._solve_absorbed(penalty) for penalty in penalties])
        else:
            fits = LinearFits.from_slopes(summary, self._solve(summary, penalties))
        return replace(fits, converged=fits.converged and self.converged, iterations=self.sweeps)

    def _solve_absorbed(self, penalty: Floats) -> LinearFits:
        solver = partial(self._solve_with_strata, penalty)
        if self._backfitting is None:
            return solver(self.summary)
        small = max(self.allowed_gap / 100, 1e-22 * self.summary.squares[-1])
        return self._backfitting.solve(solver, penalty[0], penalty[1], small)

    def _solve(self, summary: Summary, penalties: Floats) -> Floats:
        if len(summary.within) > summary.width:
            everything = np.ones(summary.width, np.bool_)
            slopes = self._descend(summary.scatter(), everything, penalties)
            self.slopes = slopes[-1]
            return slopes
        steps = range(0, len(penalties), _ALPHAS_PER_SCREENING)
        stretches = [penalties[step : step + _ALPHAS_PER_SCREENING] for step in steps]
        return np.vstack([self._solve_wide(summary.within, stretch) for stretch in stretches])

    def _descend(self, scatter: Floats, working: Mask, penalties: Floats) -> Floats:
        slopes = np.zeros((len(penalties), len(working)))
        slopes[:, working], self.sweeps, self.converged = descend_coordinates(
            np.ascontiguousarray(scatter),
            self.slopes[working],
            penalties,
            self.positive[working],
            self.allowed_gap,
            self.max_iter,
        )
        return slopes

    def _solve_wide(self, rows: Floats, penalties: Floats) -> Floats:
        """Descend on a working set of columns, which grows until no other one should enter."""
        X, y = rows[:, :-1], rows[:, -1]

        def pressure_of(residuals: Floats) -> Floats:
            correlations = residuals @ X
            return np.where(self.positive, correlations, np.abs(correlations))

        last = self._last_pressure
        last = pressure_of(y - X @ self.slopes) if last is None else last
        working = self.slopes != 0
        # The first guess reaches a little further, as a second round costs more than a few columns.
        excess = last - _REACH * penalties[-1, 0]
        while True:
            excess[working] = 0
            entering = min(np.count_nonzero(excess > 0), max(100, 2 * working.sum()))
            working[np.argsort(-excess)[:entering]] = True
            columns = rows.compress(np.append(working, True), axis=1)
            slopes = self._descend(columns.T @ columns, working, penalties)
            pressure = pressure_of(y - slopes[:, working] @ columns[:, :-1].T)
            excess = (pressure - penalties[:, :1]).max(axis=0)
            if not (excess[~working] > 0).any():
                self.slopes, self._last_pressure = slopes[-1], pressure[-1]
                return slopes

    def _solve_with_strata(self, penalty: Floats, summary: Summary) -> LinearFits:
        """With its effect minimised out, a stratum's mean residual bears a Huber loss.

        So reweighted least squares solves it, with no column for any stratum.
        """
        weights, (l1, l2) = summary.weights, penalty
        before = np.zeros_like(weights)
        for _ in range(_MAX_REWEIGHTINGS):
            self._solve(summary.pooled(self.pulls), penalty[None])
            residuals = summary.mean_residuals(self.slopes[None])[0]
            residuals -= self.pulls @ residuals / self.pulls.sum()
            force = weights * np.abs(residuals)
            fitted_share = np.maximum(force - l1, 0) / np.maximum(force, 1e-300)
            self.pulls = weights * (1 - fitted_share * weights / np.maximum(weights + l2, 1e-300))
            # Steps shrink slowly, so the last must be far smaller than the error allowed.
            if weights @ (residuals - before) ** 2 <= self.allowed_gap / 100:
                break
            before = residuals
        else:
            self.converged = False
        return LinearFits.from_slopes(summary, self.slopes, self.pulls[None])
