"""Huber regression by iteratively reweighted least squares, as R's `MASS::rlm`."""

from dataclasses import replace

import numpy as np

from leastwise.arrays import EPSILON, Codes, Floats, Progress
from leastwise.errors import Invalid
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.summary import Summary, summarise

_MAD_OF_A_NORMAL = 0.6745


def solve_huber(
    X: Floats,
    y: Floats,
    weights: Floats,
    strata: Codes,
    summary: Summary,
    *,
    fit_intercept: bool,
    threshold: float,
    max_iter: int,
    tol: float,
    progress: Progress,
) -> tuple[LinearFits, float]:
    """The fit, and the residuals' scale. `summary` is of the same rows, and gives the start.

    It stops once a step moves the fitted values by under `tol` scales, in RMS.
    """
    roots = np.sqrt(weights)
    rounding = 64 * EPSILON * np.median(roots * np.abs(y))

    def residuals_of(fits: LinearFits) -> Floats:
        intercepts = fits.intercepts[0] + fits.effects[0]
        return np.asarray(roots * (y - X @ fits.slopes[0] - intercepts[strata]))

    fits = solve_least_squares(summary).fits()
    residuals = residuals_of(fits)
    iterations, converged, scale = 0, False, 0.0
    while iterations < max_iter and not converged:
        sizes = np.abs(residuals)
        scale = float(np.median(sizes)) / _MAD_OF_A_NORMAL
        if scale <= max(rounding, 1e-13 * sizes.mean()):
            raise Invalid(
                "At least half of the rows are fitted exactly, so the residuals' MAD is zero and "
                "huber has no scale to judge outliers by. Use algorithm=ols, or svr with "
                "kernel=linear and epsilon=0 for least absolute errors."
            )
        trust = threshold * scale / np.maximum(sizes, threshold * scale)
        step = summarise(X, y, weights * trust, strata, len(summary.weights), summary.factored)
        fits = solve_least_squares(step if fit_intercept else step.uncentred()).fits()
        before, residuals = residuals, residuals_of(fits)
        movement = np.linalg.norm(residuals - before) / np.sqrt(len(y))
        converged = bool(movement <= max(tol * scale, rounding / 8))
        iterations += 1
        progress(iterations / (iterations + 5))
    return replace(fits, converged=converged, iterations=iterations), scale
