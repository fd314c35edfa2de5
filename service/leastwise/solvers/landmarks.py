"""Kernel fits that are built on a few rows, the landmarks, and not on all (Nyström's method).

A row's features are its kernels with the landmarks, or a linear map of those. Kernel SVR and an
additive model's remainder both come down to ridge regression on such features.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.linalg.lapack import dpstrf

from leastwise.arrays import Floats, Indices, Progress, no_progress
from leastwise.cores import in_parallel
from leastwise.solvers import singles
from leastwise.solvers.kernels import Kernel, kernel_matrix

_DRAWN_A_ROUND = 128
_BLOCK_ROWS = 2048
_NEGLIGIBLE = 1e-9  # of a row's own kernel. A landmark that adds less would only cost digits.
_SUMMED_ROWS, _ROWS_AT_ONCE = 8192, 512


class Ridge(NamedTuple):
    coefficients: Floats  # (1 + m,): the constant, then one for each feature
    factor: Floats  # lower L, where LLᵀ is the matrix of the normal equations


def draw(chances: Floats, count: int, random: np.random.Generator) -> Indices:
    """Distinct rows, each in proportion to its chance. One whose chance is 0 is never drawn."""
    (possible,) = np.nonzero(chances)
    waits = random.exponential(size=len(possible)) / chances[possible]
    return possible[np.argsort(waits)[:count]]


def choose_landmarks(kernel: Kernel, X: Floats, most: int) -> tuple[Indices, Floats]:
    """Rows of X (n, p), and features F (n, landmarks) with K ≈ FFᵀ, exact at those rows.

    The landmarks' own rows of F form a lower triangle. Each round draws rows in proportion to how
    much of their kernel the earlier ones leave unexplained, so outlying regions get landmarks and
    crowded ones get no more than they need.

    Chen, Epperly, Tropp and Webber (2023), Randomly pivoted Cholesky.
    """
    random, whole = np.random.default_rng(0), kernel.diagonal(X)
    left, chosen = whole.copy(), np.zeros(0, np.int64)
    features = np.empty((len(X), min(most, len(X))))

    def add_columns(start: int) -> None:
        rows, known = slice(start, start + _BLOCK_ROWS), len(chosen)
        kernels = kernel_matrix(kernel, X[rows], X[new])
        added = (kernels - features[rows, :known] @ features[new, :known].T) @ inverse.T
        features[rows, known : known + len(new)] = added
        left[rows] -= np.einsum("ij,ij->i", added, added)

    while len(chosen) < features.shape[1] and (left > 2 * _NEGLIGIBLE * whole).any():
        chances = np.where(left > 2 * _NEGLIGIBLE * whole, left, 0)
        count = min(_DRAWN_A_ROUND, features.shape[1] - len(chosen))
        drawn = draw(chances, count, random)
        known = features[drawn, : len(chosen)]
        among = kernel_matrix(kernel, X[drawn], X[drawn]) - known @ known.T
        # Pivoting drops those that others of this round explain.
        floor = min(_NEGLIGIBLE * whole[drawn].max(), among.diagonal().max() / 2)
        factor, order, rank, _ = dpstrf(among, tol=floor, lower=True)
        new = drawn[order[:rank] - 1]
        inverse = scipy.linalg.solve_triangular(factor[:rank, :rank], np.eye(rank), lower=True)
        list(in_parallel(add_columns, range(0, len(X), _BLOCK_ROWS)))
        chosen = np.append(chosen, new)
    return chosen, features[:, : len(chosen)]


def solve_ridge(
    features: Callable[[slice], Floats],
    target: Floats,
    weights: Floats,
    penalty: Floats,
    progress: Progress = no_progress,
    *,
    in_float32: bool = False,
) -> Ridge:
    """Minimise Σ weight × (target − b − F c)² + cᵀ penalty c, with only a block of F in memory.

    `features` gives those rows of F (n, m). float32 is twice as fast. It needs a firm penalty, and
    features, target and weights of about the size of 1.
    """
    dtype = np.float32 if in_float32 else np.float64
    size, roots = len(penalty) + 2, np.sqrt(weights).astype(dtype)
    usual = np.zeros(len(penalty))
    if in_float32:
        # Without their common part, the features are far enough apart. The offset keeps the
        # products of vanishing ones from being subnormal, which is slow.
        usual = features(slice(0, None, 1 + len(target) // 500)).mean(axis=0) + 1e-8

    def products(rows: Indices) -> NDArray[Any]:
        """The Gram matrix of a constant, the features and the target: its lower triangle."""
        gram = np.zeros((size, size), dtype)
        for start in range(rows[0], rows[-1] + 1, _ROWS_AT_ONCE):
            own = slice(start, min(start + _ROWS_AT_ONCE, rows[-1] + 1))
            columns: NDArray[Any] = np.empty((size, own.stop - start), dtype)
            columns[0], columns[-1] = 1, target[own]
            np.subtract(features(own).T, usual[:, None], out=columns[1:-1])
            columns *= roots[own]
            singles.add_gram(gram, columns)
        return gram

    def reported(done: int, gram: NDArray[Any]) -> NDArray[Any]:
        progress(done / len(blocks))
        return gram

    count = min(2 * -(-len(target) // (2 * _SUMMED_ROWS)), len(target))
    blocks = np.array_split(np.arange(len(target)), count)
    sums = reduce(operator.iadd, map(reported, range(count), in_parallel(products, blocks)))
    gram = sums[:-1, :-1]
    gram[1:, 1:] += penalty
    if in_float32:
        factor = np.tril(singles.cholesky(gram, singles.JITTER * gram.diagonal())).astype(float)
    else:
        factor = np.linalg.cholesky(gram + 1e-10 * gram[0, 0] * np.eye(len(gram)))
    coefficients = scipy.linalg.cho_solve((factor.T, False), sums[-1, :-1], check_finite=False)
    # Put the common part back.
    coefficients[0] -= usual @ coefficients[1:]
    factor[1:, 0] += factor[0, 0] * usual
    return Ridge(coefficients, factor)
