"""Least squares by gradient descent: on the summary, or a few rows at a time."""

from dataclasses import replace
from typing import Literal

import numpy as np

from leastwise.algorithms.algorithm import Algorithm
from leastwise.algorithms.options import AboveZero, MaxIter, NotNegative, Tolerance, given_or
from leastwise.arrays import Progress
from leastwise.data.options import option
from leastwise.solvers.descent import descend
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.stochastic import descend_stochastically
from leastwise.training.solution import Solution, linear_solution
from leastwise.training.training import Training


class GradientDescent(Algorithm):
    key = "gd"
    title = "Least squares by gradient descent"

    method: Literal["batch", "stochastic", "minibatch"] = option(
        "batch", "which rows make a step. Default: batch."
    )
    learning_rate: AboveZero | None = option(
        None, "the step on the standardised problem. Default: derived from the data."
    )
    decay: NotNegative | None = option(None, "the step is divided by 1 + decay × epoch.")
    batch_size: int | None = option(None, "rows in a minibatch. Default: 32.", ge=1, le=10**9)
    max_iter: MaxIter = None
    tol: Tolerance = None

    @property
    def needs_rows(self) -> bool:
        return self.method != "batch"

    @property
    def can_absorb(self) -> bool:
        return not self.needs_rows

    @property
    def solves_once(self) -> bool:
        return not self.needs_rows

    @property
    def is_least_squares(self) -> bool:
        """Random steps end too far from the optimum for that."""
        return not self.needs_rows

    def idle_options(self) -> dict[str, str]:
        return {} if self.method == "minibatch" else {"batch_size": f"method={self.method}"}

    def advice_on_convergence(self) -> str:
        own = ", or leave `learning_rate` out" * (self.learning_rate is not None)
        return super().advice_on_convergence() + own

    def solve(self, training: Training, progress: Progress) -> Solution:
        return self._by_rows(training, progress) if self.needs_rows else self._by_summary(training)

    def _by_summary(self, training: Training) -> Solution:
        decay, tol = given_or(self.decay, 0.0), given_or(self.tol, 1e-6)
        affordable = np.clip(2e10 / (training.problem.width + 1) ** 2, 10_000, 1_000_000)
        max_iter = self.max_iter or int(affordable)
        fits, rate = descend(training.independent_problem, self.learning_rate, decay, max_iter, tol)
        params = {"learning_rate": rate, "decay": decay, "max_iter": max_iter, "tol": tol}
        return linear_solution(training, training.widened(fits), **params)

    def _by_rows(self, training: Training, progress: Progress) -> Solution:
        X, y, weights, _ = training.independent_arrays()
        batch_size = self.batch_size or (32 if self.method == "minibatch" else 1)
        found = descend_stochastically(
            X,
            y,
            None if self.weights is None else weights,
            fit_intercept=self.fit_intercept,
            batch_size=batch_size,
            learning_rate=self.learning_rate,
            decay=self.decay,
            max_iter=self.max_iter,
            tol=self.tol,
            seed=self.seed,
            progress=progress,
        )
        fits = replace(
            LinearFits.single(found.coefficients, found.intercept),
            converged=found.converged,
            iterations=found.iterations,
            loss_history=np.array(found.loss_history),
        )
        params = {key: getattr(found, key) for key in ("learning_rate", "decay", "max_iter", "tol")}
        solution = linear_solution(training, training.widened(fits), **params)
        return replace(solution, params={**solution.params, "batch_size": batch_size})
