"""The problem that both SVR solvers solve, in units where the target has unit variance.

    primal   min ½‖w‖² + Σ Cᵢ max(0, |yᵢ − f(xᵢ)| − ε),   f(x) = w·φ(x) + b
    dual     max Σ yᵢβᵢ − ε Σ |βᵢ| − ½ βᵀKβ,   Σ βᵢ = 0,   |βᵢ| ≤ Cᵢ

Dividing y, ε and C by one number divides w, b and β by it, and changes nothing else.

Smola and Schölkopf (2004), A tutorial on support vector regression.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import Invalid
from leastwise.solvers.target_scale import standardized

_BOUND_RANGE = (1e-100, 1e100)  # past it, squares of sums of β leave float64


@dataclass(frozen=True)
class SvrProblem:
    y: Floats
    bounds: Floats
    epsilon: float

    def loss(self, residuals: Floats) -> float:
        return float(self.bounds @ np.maximum(np.abs(residuals) - self.epsilon, 0))

    def complementarity(self, residuals: Floats, beta: Floats) -> float:
        """Primal minus dual, where w = Σ βᵢφ(xᵢ). The large terms are cancelled on paper."""
        return self.loss(residuals) + float(self.epsilon * np.abs(beta).sum() - beta @ residuals)

    def sides(self, residuals: Floats, margin: float) -> Floats:
        """1 above the tube, −1 below and 0 inside; NaN within `margin` of its edge."""
        beyond = np.abs(residuals) - self.epsilon
        return np.where(np.abs(beyond) <= margin, np.nan, np.sign(residuals) * (beyond > 0))


def scaled_problem(
    y: Floats, weights: Floats | None, C: float, epsilon: float
) -> tuple[SvrProblem, float, float]:
    """The problem for (y − centre) / scale, then that centre and scale."""
    target, centre, scale = standardized(y, weights)
    if not _BOUND_RANGE[0] < C / scale < _BOUND_RANGE[1] and target.any():
        raise Invalid(f"C={C:g} is out of all proportion to the target. Try C={scale:.3g}.")
    bounds = C / scale * (np.ones(len(y)) if weights is None else weights)
    # Any tube that holds every row has the same solution, and a wider one only loses digits.
    return SvrProblem(target, bounds, min(epsilon / scale, float(np.ptp(target)))), centre, scale
