"""Least squares for small residuals, and least absolute errors for large ones."""

from dataclasses import replace
from functools import reduce

import numpy as np

from leastwise.algorithms.algorithm import Algorithm
from leastwise.algorithms.options import AboveZero, MaxIter, Tolerance, given_or
from leastwise.arrays import Floats, Progress
from leastwise.cores import in_parallel
from leastwise.data.options import option
from leastwise.errors import Notice
from leastwise.features.expanded import Expanded
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.features.summaries import summarise_terms
from leastwise.solvers.huber import solve_huber
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.summary import Summary, merge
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

    def working_cells(self, layout: Layout, n_rows: int) -> int:
        return n_rows * (layout.width + len(layout.order) + 20)

    def solve(self, training: Training, progress: Progress) -> Solution:
        max_iter, tol = self.max_iter or 200, given_or(self.tol, 1e-7)
        rows = training.rows.load()
        blocks = _Blocks(training, rows)
        fits, scale = solve_huber(
            rows.response,
            rows.weights,
            solve_least_squares(training.independent_problem).fits(),
            blocks.least_squares,
            blocks.fitted,
            threshold=self.threshold,
            max_iter=max_iter,
            tol=tol,
            progress=progress,
        )
        fits = training.widened(fits)
        solution = linear_solution(training, fits, scale=scale, max_iter=max_iter, tol=tol)
        return replace(solution, notices=[_EXACT_HALF] * (scale == 0))


class _Blocks:
    """The rows, each block expanded once. Categories stay codes, as they do for `ols`."""

    def __init__(self, training: Training, rows: Rows) -> None:
        self._training, self._rows = training, rows
        blueprint, means = training.blueprint, training.term_means
        layout = blueprint.layout
        size = layout.block_rows if training.summary.factored else layout.compact_rows
        spans = (slice(start, start + size) for start in range(0, len(rows), size))
        self._blocks = [
            (own, Expanded(blueprint, means, rows.numbers[own], rows.codes[own])) for own in spans
        ]

    def least_squares(self, targets: Floats, weights: Floats) -> LinearFits:
        """On the independent columns."""
        training, rows = self._training, replace(self._rows, response=targets, weights=weights)

        def summary_of(block: tuple[slice, Expanded]) -> Summary:
            (own, kept), factored = block, training.summary.factored
            every_row = [np.arange(len(kept))]
            return summarise_terms(training.blueprint, rows[own], factored, every_row, kept)[0]

        summary = reduce(lambda a, b: merge([a, b]), in_parallel(summary_of, self._blocks))
        return solve_least_squares(training.independent_part(summary)).fits()

    def fitted(self, fits: LinearFits) -> Floats:
        function = self._training.linear(self._training.widened(fits))

        def responses(block: tuple[slice, Expanded]) -> Floats:
            return function.respond(block[1], np.arange(len(block[1])))

        return np.concatenate(list(in_parallel(responses, self._blocks)))
