"""Least squares with a penalty on the squares of the coefficients."""

import numpy as np

from leastwise.algorithms.penalised import Penalised
from leastwise.arrays import Floats, Mask, Progress
from leastwise.solvers.groups import ridge_paths
from leastwise.solvers.ridge import RidgePath
from leastwise.training.alpha_search import AlphaGrid
from leastwise.training.solution import Solution, linear_solution
from leastwise.training.training import Training


class Ridge(Penalised):
    key = "ridge"
    title = "Ridge regression"

    def path(self, training: Training) -> RidgePath:
        return RidgePath(training.problem)

    def grid(self, training: Training, is_cheap: bool) -> AlphaGrid:
        """Alpha halves a coefficient when it equals that term's sum of squares, so span those."""
        problem = training.problem
        squares = np.append(problem.squares[:-1], problem.weights if problem.stratified else [])
        squares = squares[squares > 0] if squares.any() else np.ones(1)
        top, per_decade = (1e3 * squares.sum(), 8) if is_cheap else (10 * squares.sum(), 4)
        return AlphaGrid(top, np.log10(top / squares.min()) + 4, per_decade)

    def largest_alphas(self, usual_weight: float, response_sds: Floats) -> Floats:
        """The same for all, so that a small group is shrunk more than a large one."""
        return np.full(len(response_sds), 100 * usual_weight)

    def solve_groups(
        self, scatters: Floats, weights: Floats, alphas: Floats
    ) -> tuple[Floats, Mask]:
        return ridge_paths(scatters, alphas), np.ones(len(scatters), np.bool_)

    def solve(self, training: Training, progress: Progress) -> Solution:
        return linear_solution(training, self.path(training).solve(np.array([self.alpha])))
