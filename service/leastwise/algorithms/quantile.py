"""A line that a given share of the rows lie below."""

from leastwise.algorithms.algorithm import Algorithm
from leastwise.arrays import Progress
from leastwise.data.options import option
from leastwise.solvers.quantile import solve_quantile
from leastwise.stats.losses import PinballLoss
from leastwise.training.solution import Solution, linear_solution
from leastwise.training.training import Training


class Quantile(Algorithm):
    key = "quantile"
    title = "Quantile regression"

    quantile: float = option(
        0.5,
        "the share of true values that should lie below their prediction. Default: 0.5.",
        gt=0,
        lt=1,
    )

    @property
    def needs_rows(self) -> bool:
        return True

    @property
    def is_robust(self) -> bool:
        return True

    @property
    def loss(self) -> PinballLoss:
        return PinballLoss(quantile=self.quantile)

    def faults(self) -> dict[str, bool]:
        fault = "quantile always has an intercept; leave `fit_intercept` out"
        return super().faults() | {fault: not self.fit_intercept}

    def advice_on_convergence(self) -> str:
        return "Lower `degree`, or leave out columns that nearly repeat others"

    def solve(self, training: Training, progress: Progress) -> Solution:
        X, y, weights, _ = training.independent_arrays()
        fits = solve_quantile(X, y, weights, self.quantile, progress)
        return linear_solution(training, training.widened(fits))
