"""A penalised fit with several absorbed categories, from a solver that can take only one.

The other categories' effects are subtracted from the target, and that solver fits the rest. They
then take a proximal gradient step, with Nesterov's momentum, restarted whenever it points uphill
(O'Donoghue and Candès, 2015). The problem is convex, so this ends at its optimum.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from leastwise.arrays import Floats
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.summary import Summary

_MAX_STEPS = 20_000


class Backfitting:
    """Minimises SSE / 2 + l1‖w‖₁ + l2‖w‖² / 2, each time from the solution before."""

    def __init__(self, summary: Summary) -> None:
        assert summary.crossing
        self.summary, self.crossing = summary, summary.crossing
        self.effects = np.zeros(len(summary.weights))  # 0 for the first category
        self.alone, self.centred = summary.absorbing([0]), summary.means - summary.mean
        # For each other stratum: Σ weight × column, about the first category's means.
        shared = self.crossing.overlap(self.centred, self.crossing.others, [0])
        self.sums = summary.weights[:, None] * self.centred - shared

    def solve(
        self, solver: Callable[[Summary], LinearFits], l1: float, l2: float, small: float
    ) -> LinearFits:
        """It stops once a step would gain less than about `small`."""
        summary, crossing = self.summary, self.crossing
        first, others = crossing.spans[0], crossing.others
        # No step is too long at this curvature, even if the categories are all alike.
        curvatures = len(others) * summary.weights
        ahead, run = self.effects, 0
        for _ in range(_MAX_STEPS):
            fits = solver(self._without(ahead))
            effects = np.append(fits.effects[0], ahead[first.stop :])
            left = summary.mean_residuals(fits.slopes)[0] - fits.intercepts[0] - effects
            shared = crossing.overlap(effects[:, None], others, range(len(crossing.sizes)))[:, 0]
            force = summary.weights * left - shared + curvatures * ahead
            force[first] = 0
            moved = np.sign(force) * np.maximum(np.abs(force) - l1, 0)
            moved /= np.maximum(curvatures + l2, 1e-300)
            step, change = moved - ahead, moved - self.effects
            if converged := bool(curvatures @ step**2 <= small):
                break
            run = run + 1 if curvatures @ (step * change) > 0 else 1
            self.effects = self._recentred(moved, l1, l2)
            ahead = self.effects + (run - 1) / (run + 2) * change
        self.effects = moved
        effects[first.stop :] = moved[first.stop :]
        return replace(fits, effects=effects[None], converged=converged)

    def _without(self, effects: Floats) -> Summary:
        """The summary with the first category alone, for the target less these effects."""
        alone, crossing = self.alone, self.crossing
        shared = crossing.overlap(effects[:, None], [0], crossing.others)[crossing.spans[0], 0]
        shifts = shared / np.maximum(alone.weights, 1e-300)
        means, within, cross = alone.means.copy(), alone.within.copy(), effects @ self.sums
        means[:, -1] -= shifts
        within[-1] -= cross
        within[:, -1] -= cross
        # Exact for two categories, and a bound for more. No coefficient depends on it.
        within[-1, -1] += len(crossing.others) * self.summary.weights @ effects**2 - shared @ shifts
        return replace(alone, means=means, within=within)

    def _recentred(self, effects: Floats, l1: float, l2: float) -> Floats:
        """The intercept can take a constant from a category's effects, at no cost in error.

        Steps would be slow to find the constant with the least penalty. It is the mean for ridge,
        the median for the lasso, and in general a median (Li and Osher, 2009).
        """
        effects = effects.copy()
        for span in self.crossing.spans[1:]:
            present = span.start + np.flatnonzero(self.summary.weights[span])
            own = effects[present]
            reach = min(l1 / max(l2, 1e-100), 1e200) * np.arange(-len(own), len(own) + 1, 2)
            effects[present] -= np.median(np.append(own, own.mean() * (l2 > 0) + reach / len(own)))
        return effects
