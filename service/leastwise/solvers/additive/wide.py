"""Categories with too many levels to have a term each. Each is fitted to what the rest leave.

Each level's effect is the mean residual of its rows, shrunk as a random effect is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.arrays import Floats
from leastwise.solvers.additive.grids import Axis, Grid
from leastwise.solvers.additive.sample import Sample


@dataclass(frozen=True)
class LevelSums:
    weights: Floats  # by slot
    residuals: Floats  # weighted
    squares: float
    count: int

    @classmethod
    def of(cls, axis: Axis, sample: Sample, residuals: Floats) -> Self:
        weighted = sample.weights * residuals
        weights, sums = (sample.histogram((axis,), a) for a in (sample.weights, weighted))
        return cls(weights, sums, float(weighted @ residuals), len(sample))

    def __add__(self, other: Self) -> "LevelSums":
        return LevelSums(
            self.weights + other.weights,
            self.residuals + other.residuals,
            self.squares + other.squares,
            self.count + other.count,
        )


@dataclass(frozen=True)
class WideEffect:
    grid: Grid
    uncertainty: Grid  # times a row's weight, this is its leverage

    @classmethod
    def empty(cls, column: int, n_levels: int) -> Self:
        axis = Axis(column, np.arange(n_levels, dtype=np.float64), discrete=True)
        return cls(*[Grid((axis,), np.zeros(axis.size))] * 2)

    def refitted(self, sums: LevelSums) -> Self:
        """`sums` is of the residuals that are left with this effect included."""
        old, weights = self.grid.values, sums.weights
        totals = sums.residuals + weights * old
        squares = sums.squares + old @ (sums.residuals + totals)
        totals[0], penalty = 0, 1.0
        for _ in range(30):
            effects = totals / (weights + penalty)
            freedom = (weights / (weights + penalty)).sum()
            left = squares - effects @ (2 * totals - weights * effects)
            noise = max(left / max(sums.count - freedom, 1), 1e-7)
            penalty = min(noise * freedom / (effects @ effects + 1e-30), 1e12)
        axes = self.grid.axes
        return type(self)(Grid(axes, effects), Grid(axes, 1 / (weights + penalty)))
