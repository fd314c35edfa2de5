"""Stochastic and mini-batch gradient descent on SSE / n, with averaging.

An epoch visits the rows in a fresh random order, and each batch makes the update
w −= rate × 2 × mean(x × error), at rate = learning_rate / (1 + decay × epoch). The answer is the
mean of the iterates, restarted whenever the last epoch's mean is better alone. The second moments
of X set the defaults and tell how far the loss is from its minimum; they take no part in a step.

Polyak and Juditsky (1992), Acceleration of stochastic approximation by averaging.
Gower and others (2019), SGD: general analysis and improved rates.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Indices, Progress, compiled, read_only
from leastwise.errors import Invalid
from leastwise.solvers.row_products import weighted_products
from leastwise.solvers.target_scale import standardized

DEFAULT_TOL = 1e-5
_FLAT = 1e-12  # an eigenvalue below this share of the largest is exact collinearity
_DIVERGED = 1e3  # times the loss of w = 0
_SLICE_CELLS = 2**24  # between reports of progress
_BUDGET_CELLS = 2**32  # the default `max_iter` reads about this many cells


@dataclass(frozen=True)
class StochasticSolution:
    coefficients: Floats
    intercept: float
    converged: bool
    iterations: int
    loss_history: list[float]
    learning_rate: float
    decay: float
    max_iter: int
    tol: float


def descend_stochastically(
    X: Floats,
    y: Floats,
    weights: Floats | None,
    *,
    fit_intercept: bool,
    batch_size: int,
    learning_rate: float | None,
    decay: float | None,
    max_iter: int | None,
    tol: float | None,
    seed: int,
    progress: Progress,
) -> StochasticSolution:
    """Fit X (n, p) to y (n,), until the loss is within `tol` var(y) of its minimum."""
    n, p = X.shape
    X = read_only(X)
    target, centre, scale = standardized(y, weights, centred=fit_intercept)
    weights = np.ones(n) if weights is None else weights / weights.mean()
    batch_size = min(batch_size, n)
    bowl = _Bowl(X, target, weights, fit_intercept, lambda _: progress(0))
    safe_rate = bowl.safe_rate(batch_size)
    rate = safe_rate if learning_rate is None else learning_rate
    decay = bowl.decay(rate * n / batch_size) if decay is None else decay
    max_iter = max_iter or int(np.clip(_BUDGET_CELLS // (n * (p + 32)), 100, 5000))
    tol = DEFAULT_TOL if tol is None else tol
    # Without an intercept the target is not centred, and its mean square is no measure of a fit.
    close_enough = tol * (float(weights @ (target - weights @ target / n) ** 2) / n or 1.0)

    random = np.random.default_rng(seed)
    size = batch_size * max(1, _SLICE_CELLS // (batch_size * (p + 1)))
    iterate, average = np.zeros(p + 1), np.zeros(p + 1)
    losses: list[float] = []
    averaged, excess, share = 0, np.inf, 0.0
    while len(losses) < max_iter and excess > close_enough:
        step = 2 * rate / (1 + decay * len(losses)) / batch_size
        order, mean = random.permutation(n), np.zeros(p + 1)
        for start in range(0, n, size):
            progress(max(share, (len(losses) + start / n) / max_iter))
            rows = order[start : start + size]
            _sweep(X, target, weights, rows, batch_size, step, float(fit_intercept), iterate, mean)
        mean /= n
        alone = bowl.excess(mean)
        if not alone < _DIVERGED:
            raise _diverged(rate, safe_rate)
        averaged += 1
        average += (mean - average) * (2 / (averaged + 1))  # later epochs count for more
        excess = bowl.excess(average)
        if alone < excess:
            average, excess, averaged = mean, alone, 1
        losses.append(float(weights @ (X @ average[:p] + average[p] - target) ** 2) / n)
        if 0 < close_enough < excess < 1:
            share = max(share, float(np.log(excess) / np.log(close_enough)))
    if losses[-1] > 2 and rate > safe_rate:
        raise _diverged(rate, safe_rate)

    return StochasticSolution(
        coefficients=average[:p] * scale,
        intercept=centre + float(average[p]) * scale,
        converged=excess <= close_enough,
        iterations=len(losses),
        loss_history=[loss * scale * scale for loss in losses],
        learning_rate=rate,
        decay=decay,
        max_iter=max_iter,
        tol=tol,
    )


def _diverged(rate: float, safe_rate: float) -> Invalid:
    return Invalid(
        f"Gradient descent diverged at learning_rate={rate:g}. "
        f"Use learning_rate={safe_rate:.2g}, or leave it out to have it derived from the data."
    )


class _Bowl:
    """The shape of the loss over (w, intercept): half its Hessian is AᵀWA / n, for A = [X, 1]."""

    def __init__(
        self, X: Floats, y: Floats, weights: Floats, fit_intercept: bool, progress: Progress
    ) -> None:
        n, p = X.shape
        ones = np.append(np.ones(p), float(fit_intercept))
        if p < n:
            products = weighted_products(X, weights / n, progress) * np.outer(ones, ones)
            values, axes = np.linalg.eigh(products)
        else:
            rows = np.column_stack([X, np.ones(n)]) * ones * np.sqrt(weights / n)[:, None]
            values, mixes = np.linalg.eigh(rows @ rows.T)
            axes = rows.T @ mixes
        curved = values > _FLAT * values[-1]
        self.curvatures: Floats = values[curved]
        self.axes: Floats = axes[:, curved] / np.linalg.norm(axes[:, curved], axis=0)
        pulls = weights * y / n
        self.bottom = np.append(pulls @ X, pulls.sum()) @ self.axes / self.curvatures
        self.sharpest_row = float((weights * (np.einsum("ij,ij->i", X, X) + ones[p])).max())

    def excess(self, solution: Floats) -> float:
        """The loss at `solution` (p + 1,), less the least possible."""
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.curvatures @ (solution @ self.axes - self.bottom) ** 2)

    def safe_rate(self, batch_size: int) -> float:
        """Half the rate at which a batch that holds the sharpest row could overshoot."""
        whole = float(self.curvatures.max(initial=0))
        return 0.5 / (self.sharpest_row / batch_size + whole * (1 - 1 / batch_size) or 1.0)

    def decay(self, rate_an_epoch: float) -> float:
        """As fast as still lets the error along the flattest axis fall as 1 / epoch⁴."""
        return min(1.0, rate_an_epoch * float(self.curvatures.min(initial=1)) / 2)


@compiled(fastmath={"reassoc", "contract"})
def _sweep(
    X: Floats,
    y: Floats,
    weights: Floats,
    rows: Indices,
    batch_size: int,
    step: float,
    constant: float,
    iterate: Floats,
    total: Floats,
) -> None:
    """Update `iterate` (p + 1,) batch by batch, and add it to `total` once for each row."""
    p = X.shape[1]
    gradient = np.zeros(p + 1)
    waiting = 0
    for at, row in enumerate(rows):
        error = iterate[p] - y[row]
        for column in range(p):
            error += X[row, column] * iterate[column]
        error *= weights[row]
        for column in range(p):
            gradient[column] += error * X[row, column]
        gradient[p] += error * constant
        waiting += 1
        # A short last batch takes a shorter step, so that every row has the same say.
        if waiting == batch_size or at == len(rows) - 1:
            for column in range(p + 1):
                iterate[column] -= step * gradient[column]
                total[column] += waiting * iterate[column]
                gradient[column] = 0.0
            waiting = 0
