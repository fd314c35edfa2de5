"""Least squares for small residuals, and least absolute errors for large ones."""

from dataclasses import replace

from leastwise.algorithms.algorithm import Algorithm
from leastwise.algorithms.options import AboveZero, MaxIter, Tolerance, given_or
from leastwise.arrays import Progress
from leastwise.data.options import option
from leastwise.errors import Notice
from leastwise.solvers.huber import solve_huber
from leastwise.training.solution import Solution, linear_solution
from leastwise.training.training import Training

_EXACT_HALF = Notice(
    code="exact_fit",
    message="At least half of the rows are fitted exactly, so any others count as outliers and "
    "have no effect. If they should count, use algorithm=ols.",
)


class Huber(Algorithm):
    key = "huber"
    title = "Huber's robust regression"

    threshold: AboveZero = option(1.345, "where the loss turns linear. Default: 1.345.")
    max_iter: MaxIter = None
    tol: Tolerance = None

    @property
    def needs_rows(self) -> bool:
        return True

    @property
    def can_absorb(self) -> bool:
        return True

    @property
    def is_robust(self) -> bool:
        return True

    def solve(self, training: Training, progress: Progress) -> Solution:
        max_iter, tol = self.max_iter or 200, given_or(self.tol, 1e-7)
        fits, scale = solve_huber(
            *training.independent_arrays(),
            training.independent_problem,
            fit_intercept=self.fit_intercept,
            threshold=self.threshold,
            max_iter=max_iter,
            tol=tol,
            progress=progress,
        )
        fits = training.widened(fits)
        solution = linear_solution(training, fits, scale=scale, max_iter=max_iter, tol=tol)
        return replace(solution, notices=[_EXACT_HALF] * (scale == 0))
