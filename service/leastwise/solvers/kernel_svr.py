"""ε-insensitive support vector regression with a kernel, by decomposition of the dual.

Each round takes every free support vector and a thousand violators, improves them by SMO, then
updates all the residuals once, for the β that changed. Where SMO crawls (a huge C, a kernel of low
rank), one interior-point solve takes it to the optimum instead. `svr_problem` states the problem.

Joachims (1999), Making large-scale SVM learning practical.
"""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import EPSILON, Floats, Indices, Mask, Progress
from leastwise.errors import Invalid
from leastwise.solvers.kernels import TILE, Expansion, Kernel, tiled
from leastwise.solvers.low_rank_svr import affordable_rank, solve_low_rank
from leastwise.solvers.smo import SPARE_ROWS, WorkingSet, cache_rows, take_steps, tube_offsets
from leastwise.solvers.svr_problem import SvrProblem, scaled_problem

CACHE_BYTES = 256 * 2**20
_VIOLATORS = 512  # a round, in each direction
_ROUND_REDUCTION = 0.25  # a round ends at this share of the violation that it began with
_ROUND_STEPS = 50  # or after this many steps for each of its rows
_SLICE_WORK = 2**28  # multiplications between reports of progress, if no kernel row is cached
_LARGEST_KERNEL = 1e100
_LARGEST_ROUNDING = 0.1  # in sd(y): predictions any noisier are not a model


@dataclass(frozen=True)
class KernelSolution:
    """f(x) = Σ dual[k] K(X[support[k]], x) + intercept, and `fitted` is f on the rows of X."""

    support: Indices
    dual: Floats
    intercept: float
    fitted: Floats
    converged: bool
    iterations: int
    duality_gap: float


def solve_kernel_svr(
    X: Floats,
    y: Floats,
    weights: Floats | None,
    kernel: Kernel,
    *,
    C: float,
    epsilon: float,
    tol: float = 1e-3,
    max_iter: int | None,
    progress: Progress,
) -> KernelSolution:
    """Fit X (n, p) to y (n,), until the KKT violation is `tol` sd(y) or for `max_iter` steps."""
    problem, centre, scale = scaled_problem(y, weights, C, epsilon)
    ascent = _DualAscent(X, kernel, problem, tol, progress)
    ascent.run(max(10**7, 200 * len(y)) if max_iter is None else max_iter)

    beta, sums, intercept = ascent.beta, problem.y - ascent.residuals, ascent.intercept()
    errors = ascent.residuals - intercept
    primal = abs(float(beta @ sums)) / 2 + problem.loss(errors)
    support = np.flatnonzero(beta)
    return KernelSolution(
        support=support,
        dual=beta[support] * scale,
        intercept=centre + intercept * scale,
        fitted=centre + (sums + intercept) * scale,
        converged=max(ascent.violation, ascent.rounding) <= tol,
        iterations=ascent.steps,
        duality_gap=max(problem.complementarity(errors, beta), 0) / primal if primal else 0.0,
    )


class _DualAscent:
    """A feasible β with its residuals y − Kβ, and the moves that improve it."""

    def __init__(
        self, X: Floats, kernel: Kernel, problem: SvrProblem, tol: float, progress: Progress
    ) -> None:
        self.X, self.kernel, self.problem = X, kernel, problem
        self.tol, self.progress = tol, progress
        self.diagonal = _checked_diagonal(kernel, X)
        self.memory = np.empty(0)
        self.random = np.random.default_rng(0)
        self.steps, self.work, self.rank_tried = 0, 0, 0
        self.share, self.rounding = 0.0, 0.0
        self._move_to(np.zeros(len(X)), problem.y)
        self.first_violation = self.violation

    def run(self, max_steps: int) -> None:
        def unfinished() -> bool:
            return self.violation > max(self.tol, self.rounding) and self.steps < max_steps

        improved = True  # false once float64 can resolve no more
        while improved and unfinished():
            improved = self._try(self._stepped(self._working_rows(), max_steps))
            if unfinished():
                improved |= self._try_low_rank()

    def intercept(self) -> float:
        free = self._free()
        if free.any():
            return float(self.rises[free].mean())
        return float(self.rises.max() + self.falls.min()) / 2

    def _move_to(self, beta: Floats, residuals: Floats) -> None:
        self.beta, self.residuals = beta, residuals
        to_rise, to_fall = tube_offsets(beta, self.problem.bounds, self.problem.epsilon)
        self.rises, self.falls = residuals + to_rise, residuals + to_fall
        self.violation = float(self.rises.max() - self.falls.min())

    def _free(self) -> Mask:
        free: Mask = (self.beta != 0) & (np.abs(self.beta) < self.problem.bounds)
        return free

    def _working_rows(self) -> Indices:
        """The free rows, the worst pair, and a draw in proportion to each row's violation.

        The very worst violators are mostly neighbours, and a few steps would cure them all.
        """
        n, free = len(self.X), self._free()
        if n <= 2 * _VIOLATORS or n / 3 <= free.sum() <= CACHE_BYTES / (8 * n):
            return np.arange(n)  # few would be left out: one round on all is cheaper than several
        chosen, level = free.copy(), self.intercept()
        for excess in (self.rises - level, level - self.falls):
            luck = self.random.exponential(size=n)
            keys = np.where(free, -np.inf, np.where(excess > 0, excess / luck, excess))
            chosen[np.argpartition(keys, -_VIOLATORS)[-_VIOLATORS:]] = True
            chosen[np.argmax(excess)] = True
        return np.flatnonzero(chosen)

    def _cache(self, rows: int, width: int) -> Floats:
        """Room for as many kernel rows as fit. The memory is reused: fresh pages are slow."""
        cells = np.clip(CACHE_BYTES // (8 * width), SPARE_ROWS, SPARE_ROWS + rows) * width
        if len(self.memory) < cells:
            self.memory = np.empty(max(cells, min(4 * cells, CACHE_BYTES // 8)))
        return self.memory[:cells].reshape(-1, width)

    def _stepped(self, rows: Indices, max_steps: int) -> Floats:
        """β after one round of SMO on `rows`."""
        tiles = tiled(self.X[rows])
        width = len(tiles) * TILE
        work = WorkingSet(
            beta=self.beta[rows],
            residuals=self.residuals[rows] - self.intercept(),
            bounds=self.problem.bounds[rows],
            diagonal=self.diagonal[rows],
            tiles=tiles,
            cache=self._cache(len(rows), width),
            slots=np.zeros(len(rows), np.int64),
        )
        cache_rows(work, self.kernel.formula, np.flatnonzero(self._free()[rows]), self._beat)
        reduction = _ROUND_REDUCTION if len(rows) < len(self.X) else 0
        target = max(reduction * self.violation, 0.9 * self.tol)
        last_step = min(max_steps, self.steps + _ROUND_STEPS * len(rows))
        taken = limit = 0
        while taken == limit and self.steps < last_step:
            self._beat()
            limit = min(last_step - self.steps, 1 + _SLICE_WORK // (tiles.size + 16 * width))
            taken = take_steps(work, self.kernel.formula, self.problem.epsilon, target, limit)
            self.steps += taken
            self.work += taken * len(rows)
        beta = self.beta.copy()
        beta[rows] = work.beta
        return beta

    def _try_low_rank(self) -> bool:
        """Solve by interior point, each time that SMO's work would have paid for twice the rank."""
        rank = affordable_rank(len(self.X), self.work, CACHE_BYTES)
        if rank <= 2 * self.rank_tried:
            return False
        self.memory = np.empty(0)  # the factor takes the cache's place
        beta = solve_low_rank(self.X, self.kernel, self.problem, rank, self.tol, self._beat)
        self.rank_tried = rank if beta is None else len(self.X)
        return beta is not None and self._try(beta)

    def _rounding(self, beta: Floats) -> float:
        """The likely error of Kβ in float64, which no solver can get under."""
        sizes = np.abs(self.diagonal)
        rounding = EPSILON * math.sqrt(sizes.mean()) * float(np.linalg.norm(beta * np.sqrt(sizes)))
        if rounding > _LARGEST_ROUNDING:
            raise Invalid(
                "The kernel's terms are so large that rounding would swamp the predictions. "
                "Lower C (or, for poly, gamma or kernel_degree), or set standardize=true."
            )
        return rounding

    def _try(self, beta: Floats) -> bool:
        """Move to `beta` if that raises the dual objective."""
        rounding = self._rounding(beta)
        moved = np.flatnonzero(beta != self.beta)
        change = beta[moved] - self.beta[moved]
        shift = Expansion(self.kernel, self.X[moved], change)(self.X, self._beat)
        slopes = self.residuals[moved] - self.intercept() - shift[moved] / 2
        growth = np.abs(beta[moved]) - np.abs(self.beta[moved])
        if not change @ slopes > self.problem.epsilon * growth.sum():
            return False
        self._move_to(beta, self.residuals - shift)
        self.rounding = rounding
        self.work += len(moved) * len(self.X)
        if self.violation > self.tol > 0:
            done = math.log(self.first_violation / self.violation)
            self.share = max(self.share, done / math.log(self.first_violation / self.tol))
        return True

    def _beat(self, _: float = 0) -> None:
        """Report how far the violation has fallen, on a log scale, from inside a long step."""
        self.progress(self.share)


def _checked_diagonal(kernel: Kernel, X: Floats) -> Floats:
    ceiling = Kernel(kernel.name, kernel.gamma, kernel.degree, abs(kernel.coef0))
    if not ceiling.diagonal(X).max() < _LARGEST_KERNEL:
        raise Invalid(
            "The polynomial kernel overflows on these rows. "
            "Lower kernel_degree, gamma or coef0, or set standardize=true."
        )
    return kernel.diagonal(X)
