"""Ordinary least squares."""

import numpy as np

from leastwise.algorithms.algorithm import Algorithm
from leastwise.algorithms.options import Cluster, Positive, positive_faults
from leastwise.arrays import Progress
from leastwise.data.options import option
from leastwise.solvers.lasso import LassoPath
from leastwise.stats.sandwich import Covariance, StandardErrors, newey_west_lags
from leastwise.training.solution import Solution, linear_solution
from leastwise.training.training import Training


class LeastSquares(Algorithm):
    key = "ols"
    title = "Ordinary least squares"

    positive: Positive = False
    covariance: Covariance = option("classical", "the kind of standard errors. Default: classical.")
    cluster: Cluster = None

    @property
    def needs_rows(self) -> bool:
        return False

    @property
    def can_absorb(self) -> bool:
        return True

    @property
    def solves_once(self) -> bool:
        return True

    @property
    def is_least_squares(self) -> bool:
        return not self.positive

    @property
    def keeps_signs(self) -> bool:
        return self.positive

    @property
    def standard_errors(self) -> StandardErrors | None:
        if self.positive or self.pca is not None:
            return None
        return "cluster" if self.cluster else self.covariance

    @property
    def clustered_by(self) -> str | None:
        return self.cluster

    def idle_options(self) -> dict[str, str]:
        if not self.standard_errors:
            why = "`positive` or `pca`, which have no standard errors"
            return dict.fromkeys(("covariance", "cluster"), why)
        return {"covariance": "`cluster`, which sets the standard errors"} if self.cluster else {}

    def faults(self) -> dict[str, bool]:
        return super().faults() | positive_faults(self, self.positive)

    def solve(self, training: Training, progress: Progress) -> Solution:
        if self.positive:  # a lasso with no penalty, which keeps only its bounds on the signs
            path = LassoPath(training.problem, 1.0, training.is_plain_number)
            return linear_solution(training, path.solve(np.zeros(1), 0))
        lags = {"lags": newey_west_lags(training.summary.count)}
        derived = lags if self.covariance == "newey_west" else {}
        return linear_solution(training, training.least_squares.fits(), **derived)
