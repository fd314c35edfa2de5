"""Ordinary least squares."""

import numpy as np

from leastwise.algorithms.inferential import Inferential
from leastwise.algorithms.options import Positive, positive_faults
from leastwise.arrays import Progress
from leastwise.solvers.lasso import LassoPath
from leastwise.stats.sandwich import StandardErrors
from leastwise.training.solution import Solution, linear_solution
from leastwise.training.training import Training


class LeastSquares(Inferential):
    key = "ols"
    title = "Ordinary least squares"

    positive: Positive = False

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
        return None if self.positive or self.pca is not None else super().standard_errors

    def idle_options(self) -> dict[str, str]:
        if not self.standard_errors:
            why = "`positive` or `pca`, which have no standard errors"
            return dict.fromkeys(("covariance", "cluster"), why)
        return super().idle_options()

    def faults(self) -> dict[str, bool]:
        return super().faults() | positive_faults(self, self.positive)

    def solve(self, training: Training, progress: Progress) -> Solution:
        if self.positive:  # a lasso with no penalty, which keeps only its bounds on the signs
            path = LassoPath(training.problem, 1.0, training.is_plain_number)
            return linear_solution(training, path.solve(np.zeros(1), 0))
        derived = self.covariance_params(training.summary.count)
        return linear_solution(training, training.least_squares.fits(), **derived)
