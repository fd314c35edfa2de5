"""Whether Cholesky of the scatter will do, or the rows must be read again into a QR factor."""

from functools import partial

import numpy as np

from leastwise.arrays import Floats, Indices, Progress
from leastwise.features.blueprint import Blueprint
from leastwise.features.expanded import Expanded
from leastwise.features.rows import Rows
from leastwise.model.functions.linear import Linear
from leastwise.solvers.least_squares import QR_TOLERANCE
from leastwise.solvers.linear import LinearFits
from leastwise.training.training import Training

_SAFE_CONDITION = 500  # Cholesky squares it, and still leaves ten digits
_CHEAP_QR = 1e7  # rows × terms²


def needs_qr(training: Training, progress: Progress) -> bool:
    """Whether Cholesky may have lost digits, or dropped a column that QR would keep."""
    summary, basis = training.summary, training.basis
    if summary.factored or summary.crossing:
        return False
    solved = training.least_squares
    # The estimate is in the 1-norm, which overstates more with more columns.
    if solved.condition > _SAFE_CONDITION * max(solved.rank / 50, 1):
        return True
    skipped = np.delete(np.arange(solved.summary.width), solved.kept)
    if basis.rotation is None:  # 0/1 columns are either dependent or far from it
        skipped = skipped[training.blueprint.layout.is_numeric[basis.places[skipped]]]
    if not len(skipped):
        return False
    is_cheap = summary.count * summary.width**2 <= _CHEAP_QR
    return is_cheap or not _are_dependent(training, skipped, progress)


def _are_dependent(training: Training, skipped: Indices, progress: Progress) -> bool:
    """Whether the others explain these columns as fully as QR would ask.

    The scatter shows only half the digits of what is left of a column. The rows show them all, for
    much less than QR costs, since categories stay codes.
    """
    problem, inverse = training.problem, training.least_squares.inverse
    slopes = problem.scatter()[skipped, :-1] @ inverse @ inverse.T
    slopes[np.arange(len(skipped)), skipped] -= 1
    effects = -slopes @ problem.means[:, :-1].T
    fits = LinearFits(slopes, effects[:, 0], effects - effects[:, :1])
    remainders = [
        Linear(intercept=c, weights=w) for c, w in zip(*training.on_terms(fits), strict=True)
    ]
    blueprint = training.blueprint
    work = partial(_sum_squares, blueprint, training.term_means, remainders)
    left = training.rows.total(work, blueprint.layout.compact_rows, progress)
    return bool((left <= max(QR_TOLERANCE, blueprint.noise) ** 2 * problem.squares[skipped]).all())


def _sum_squares(
    blueprint: Blueprint, term_means: Floats, functions: list[Linear], rows: Rows
) -> Floats:
    expanded, every = (
        Expanded(blueprint, term_means, rows.numbers, rows.codes),
        np.arange(len(rows)),
    )
    return np.array([rows.weights @ own.respond(expanded, every) ** 2 for own in functions])
