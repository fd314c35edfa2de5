"""Batch gradient descent on SSE / n. The summary holds the gradient, so an epoch reads no rows.

With a derived step it adds Nesterov's momentum, restarted whenever the loss would rise
(O'Donoghue and Candès, 2015). With a given step it is the plain method.
"""

from dataclasses import replace

import numpy as np

from leastwise.arrays import EPSILON, Floats, compiled
from leastwise.errors import Invalid
from leastwise.solvers.least_squares import dot
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.summary import Summary

_DIVERGED = 1e8  # times the first loss


def descend(
    summary: Summary, learning_rate: float | None, decay: float, max_iter: int, tol: float
) -> tuple[LinearFits, float]:
    """The fit, and the step used. X must have full rank.

    It stops once the fitted values are provably within `tol` × sd(y), in RMS, of the optimum's.
    """
    moments = np.ascontiguousarray(summary.scatter() / summary.weight)
    curvatures = np.linalg.eigvalsh(moments[:-1, :-1]) if summary.width else np.ones(1)
    safe_rate = float(0.5 / curvatures[-1])
    flattest = max(curvatures[0], curvatures[-1] * EPSILON)
    small_gradient = 2 * tol * np.sqrt(flattest * moments[-1, -1])
    rate = learning_rate or safe_rate
    slopes, losses, converged = _iterate(
        moments, rate, decay, learning_rate is None, max_iter, small_gradient
    )
    if not losses[-1] <= moments[-1, -1]:
        raise Invalid(
            f"Gradient descent diverged: the loss grows with learning_rate={rate:g}. On this data "
            f"it must be below {2 * safe_rate:.3g}; leave `learning_rate` out to have it derived."
        )
    fits = LinearFits.from_slopes(summary, slopes)
    return replace(fits, converged=converged, iterations=len(losses), loss_history=losses), rate


@compiled()
def _iterate(
    moments: Floats, rate: float, decay: float, accelerate: bool, most: int, small_gradient: float
) -> tuple[Floats, Floats, bool]:
    width = len(moments) - 1
    slopes, gradient = np.zeros(width), -2 * moments[-1, :width]
    move, turn = np.zeros(width), np.zeros(width)  # the last changes to those two
    loss, run, converged = moments[-1, -1], 0, False
    losses: list[float] = []
    while len(losses) < most and not converged and loss <= _DIVERGED * moments[-1, -1]:
        step = rate / (1 + decay * len(losses))
        momentum = run / (run + 3) if accelerate else 0.0
        for j in range(width):
            move[j] = momentum * move[j] - step * (gradient[j] + momentum * turn[j])
        for j in range(width):
            turn[j] = 2 * dot(moments[j, :width], move)
        change = dot(move, gradient) + dot(move, turn) / 2
        if momentum > 0 and change > 0:
            run = 0
            continue
        slopes += move
        gradient += turn
        loss = max(loss + change, 0.0)
        losses.append(loss)
        run += 1
        converged = np.sqrt(dot(gradient, gradient)) <= small_gradient
    return slopes, np.array(losses), converged
