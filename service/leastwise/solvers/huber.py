"""Huber regression by iteratively reweighted least squares, as R's `MASS::rlm`."""

from dataclasses import replace

import numpy as np

from leastwise.arrays import EPSILON, Codes, Floats, Progress
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.summary import Summary, summarise
from leastwise.solvers.wild_targets import solve_clipped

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

    Each step is least squares in which a row beyond `threshold` scales is weighted down, so that it
    pulls only as hard as one at the threshold. It stops once a step moves the fitted values by
    under `tol` scales, in RMS, or once half of the rows are fitted exactly. The scale is then 0.
    """
    roots = np.sqrt(weights)
    rounding = 64 * EPSILON * np.median(roots * np.abs(y))

    def fitted_by(fits: LinearFits) -> Floats:
        return np.asarray(X @ fits.slopes[0] + fits.offsets(strata))

    def least_squares(targets: Floats, trusted: Floats) -> LinearFits:
        step = summarise(X, targets, trusted, strata, summary.sizes, summary.factored)
        return solve_least_squares(step if fit_intercept else step.uncentred()).fits()

    def reweigh(targets: Floats) -> tuple[tuple[LinearFits, float], Floats, Floats]:
        is_whole = targets is y
        fits = solve_least_squares(summary).fits() if is_whole else least_squares(targets, weights)
        fitted, iterations, converged, scale = fitted_by(fits), 0, False, 0.0
        while iterations < max_iter and not converged:
            sizes = roots * np.abs(targets - fitted)
            scale = float(np.median(sizes)) / _MAD_OF_A_NORMAL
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
