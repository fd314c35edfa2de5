"""Huber regression by iteratively reweighted least squares, as R's `MASS::rlm`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from leastwise.arrays import EPSILON, Floats, Progress
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.wild_targets import solve_clipped

_MAD_OF_A_NORMAL = 0.6745


def solve_huber(
    y: Floats,
    weights: Floats,
    start: LinearFits,
    least_squares: Callable[[Floats, Floats], LinearFits],
    fitted_by: Callable[[LinearFits], Floats],
    *,
    threshold: float,
    max_iter: int,
    tol: float,
    progress: Progress,
) -> tuple[LinearFits, float]:
    """The fit, and the residuals' scale. `start` is the least-squares fit.

    `least_squares` fits other targets and weights, and `fitted_by` gives a fit's values (n,).

    Each step is least squares in which a row beyond `threshold` scales is weighted down, so that it
    pulls only as hard as one at the threshold. It stops once a step moves the fitted values by
    under `tol` scales, in RMS, or once half of the rows are fitted exactly. The scale is then 0.
    """
    roots = np.sqrt(weights)
    rounding = 64 * EPSILON * _median(roots * np.abs(y))

    def reweigh(targets: Floats) -> tuple[tuple[LinearFits, float], Floats, Floats]:
        fits = start if targets is y else least_squares(targets, weights)
        fitted, iterations, converged, scale = fitted_by(fits), 0, False, 0.0
        while iterations < max_iter and not converged:
            sizes = roots * np.abs(targets - fitted)
            scale = _median(sizes) / _MAD_OF_A_NORMAL
            if scale <= max(rounding, 1e-13 * sizes.mean()):
                converged, scale = True, 0.0
                break
            trust = threshold * scale / np.maximum(sizes, threshold * scale)
            fits = least_squares(targets, weights * trust)
            before, fitted = fitted, fitted_by(fits)
            movement = np.linalg.norm(roots * (fitted - before)) / np.sqrt(len(y))
            converged = bool(movement <= max(tol * scale, rounding / 8))
            iterations += 1
            progress(iterations / (iterations + 5))
        fits = replace(fits, converged=converged, iterations=iterations)
        return (fits, scale), fitted, threshold * scale / roots

    return solve_clipped(y, reweigh)


def _median(values: Floats) -> float:
    """Several times as fast as `np.median`, which partitions at three places."""
    half = len(values) // 2
    parted = np.partition(values, half)
    return float(parted[half] if len(values) % 2 else (parted[:half].max() + parted[half]) / 2)
