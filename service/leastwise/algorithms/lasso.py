"""Least squares with a penalty on the sizes of the coefficients, which sets some to zero."""

from dataclasses import replace

import numpy as np

from leastwise.algorithms.options import MaxIter, Positive, Tolerance, given_or, positive_faults
from leastwise.algorithms.penalised import Penalised
from leastwise.arrays import Floats, Mask, Progress
from leastwise.model.functions.linear import Linear
from leastwise.solvers.groups import lasso_paths
from leastwise.solvers.lasso import MAX_SWEEPS, LassoPath, largest_correlation
from leastwise.training.alpha_search import AlphaGrid
from leastwise.training.solution import Solution, linear_solution
from leastwise.training.training import Training

_TOL = 1e-11


class Lasso(Penalised):
    key = "lasso"
    title = "Lasso"

    positive: Positive = False
    max_iter: MaxIter = None
    tol: Tolerance = None

    @property
    def lasso_share(self) -> float:
        """Of the penalty. The rest is ridge's."""
        return 1.0

    @property
    def keeps_signs(self) -> bool:
        return self.positive

    def faults(self) -> dict[str, bool]:
        return super().faults() | positive_faults(self, self.positive)

    def path(self, training: Training) -> LassoPath:
        bounded = training.is_plain_number & self.positive
        max_iter = self.max_iter or MAX_SWEEPS
        return LassoPath(training.problem, self.lasso_share, bounded, max_iter, self.tol or 0)

    def grid(self, training: Training, is_cheap: bool) -> AlphaGrid:
        """From the alpha at which the first term enters."""
        problem, decades = training.problem, 4
        top = largest_correlation(problem) / max(self.lasso_share, 1e-3) or 1.0
        if not self.standardize and problem.width:  # a term in small units enters that much later
            decades += np.log10(problem.squares[:-1].max() / problem.squares[:-1].min()) / 2
        return AlphaGrid(top, decades, per_decade=25 if is_cheap else 20)

    def largest_alphas(self, usual_weight: float, response_sds: Floats) -> Floats:
        """Alpha is in the target's units, so one value would empty the quiet groups' models."""
        return response_sds / max(self.lasso_share, 1e-3)

    def solve_groups(
        self, scatters: Floats, weights: Floats, alphas: Floats
    ) -> tuple[Floats, Mask]:
        shares = np.array([self.lasso_share, 1 - self.lasso_share])
        penalties = (weights[:, None] * alphas)[..., None] * shares
        return lasso_paths(
            scatters, penalties, given_or(self.tol, _TOL), self.max_iter or MAX_SWEEPS
        )

    def solve(self, training: Training, progress: Progress) -> Solution:
        alpha, tol = given_or(self.alpha, 0), given_or(self.tol, _TOL)
        alphas, path = np.array([alpha]), self.path(training)
        # On a wide table, coming down from the empty model keeps few terms in play at a time.
        if training.problem.factored and alpha > 0:
            approach = largest_correlation(training.problem) * 0.7 ** np.arange(1, 30)
            alphas = np.append(approach[approach > alpha], alpha)
        fits = path.solve(alphas, tol).row(len(alphas) - 1)
        solution = linear_solution(training, fits, tol=tol, max_iter=path.max_iter)
        if self.lasso_share == 1 and self.fit_intercept and self.pca is None:
            function = _with_a_level_at_zero(training, training.linear(fits))
            return replace(solution, predictor=training.predictor(function))
        return solution


def _with_a_level_at_zero(training: Training, function: Linear) -> Linear:
    """Of several optima, the one in which each category has a level with no coefficient.

    Adding a constant to all of a category's effects, and taking it off the intercept, changes no
    prediction. Their summed size is least when their median is 0. With an even number of levels,
    anything between the middle two is a median, so this takes the lower.
    """
    weights, intercept = function.weights.copy(), function.intercept
    for block in training.blueprint.layout.level_blocks:
        if len(present := block.start + np.flatnonzero(training.term_means[block.span])):
            lower_median = np.sort(weights[present])[(len(present) - 1) // 2]
            weights[block.span] -= lower_median
            intercept += lower_median
    return Linear(intercept=intercept, weights=weights)
