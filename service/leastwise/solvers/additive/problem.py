"""The work of a pass over the rows. It may be sent to another machine, so it holds none of them."""

from dataclasses import dataclass

from leastwise.arrays import Floats
from leastwise.solvers.additive.design import Design, Products
from leastwise.solvers.additive.grids import Grids
from leastwise.solvers.additive.sample import Sample
from leastwise.solvers.additive.scales import Scale, Tangent
from leastwise.solvers.additive.wide import LevelSums, WideEffect


@dataclass(frozen=True)
class Problem:
    """Turns rows into a least-squares problem, given the model so far."""

    scale: Scale
    mean_weight: float
    constant: float
    effects: Grids  # the wide categories' included
    wide: Grids
    tangent: Tangent | None

    def __call__(self, rows: Sample) -> tuple[Sample, Floats]:
        """The rows with their weights for this step, and the response."""
        weights = rows.weights / self.mean_weight
        if self.tangent is None:
            return rows.reweighted(weights), self.scale.apply(rows.target)
        response, weights = self.tangent.problem(self.sums(rows), rows.target, weights)
        return rows.reweighted(weights), response

    def sums(self, rows: Sample) -> Floats:
        return self.constant + self.effects.total(rows.columns)

    def products(self, design: Design, rows: Sample) -> Products:
        rows, response = self(rows)
        return design.products(rows, (response - self.wide.total(rows.columns))[None])

    def level_sums(self, wide: WideEffect, rows: Sample) -> LevelSums:
        rows, response = self(rows)
        return LevelSums.of(wide.grid.axes[0], rows, response - self.sums(rows))
