"""A few rows whose kernels can stand in for all the rows'.

Each round draws rows in proportion to how much of their kernel the earlier ones leave unexplained,
so outlying regions get landmarks and crowded ones get no more than they need.

Chen, Epperly, Tropp and Webber (2023), Randomly pivoted Cholesky.
"""

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dpstrf

from leastwise.arrays import Floats, Indices
from leastwise.cores import in_parallel
from leastwise.solvers.kernels import Kernel, kernel_matrix, tiled

_DRAWN_A_ROUND = 128
_BLOCK_ROWS = 2048
_NEGLIGIBLE = 1e-9  # of a row's own kernel. A landmark that adds less would only cost digits.


def choose_landmarks(kernel: Kernel, X: Floats, most: int) -> tuple[Indices, Floats]:
    """Rows of X (n, p), and features F (n, landmarks) with K ≈ FFᵀ, exact at those rows.

    The landmarks' own rows of F form a lower triangle.
    """
    random, whole = np.random.default_rng(0), kernel.diagonal(X)
    left, chosen = whole.copy(), np.zeros(0, np.int64)
    features = np.empty((len(X), min(most, len(X))))

    def add_columns(start: int) -> None:
        rows, known = slice(start, start + _BLOCK_ROWS), len(chosen)
        kernels = kernel_matrix(kernel, X[rows], tiles)[:, : len(new)]
        added = (kernels - features[rows, :known] @ features[new, :known].T) @ inverse.T
        features[rows, known : known + len(new)] = added
        left[rows] -= np.einsum("ij,ij->i", added, added)

    while len(chosen) < features.shape[1] and (left > 2 * _NEGLIGIBLE * whole).any():
        chances = np.where(left > 2 * _NEGLIGIBLE * whole, left, 0)
        count = min(_DRAWN_A_ROUND, features.shape[1] - len(chosen))
        drawn = np.unique(random.choice(len(X), count, p=chances / chances.sum()))
        known = features[drawn, : len(chosen)]
        among = kernel_matrix(kernel, X[drawn], tiled(X[drawn]))[:, : len(drawn)] - known @ known.T
        # Pivoting drops those that others of this round explain.
        floor = min(_NEGLIGIBLE * whole[drawn].max(), among.diagonal().max() / 2)
        factor, order, rank, _ = dpstrf(among, tol=floor, lower=True)
        new = drawn[order[:rank] - 1]
        inverse = scipy.linalg.solve_triangular(factor[:rank, :rank], np.eye(rank), lower=True)
        tiles = tiled(X[new])
        list(in_parallel(add_columns, range(0, len(X), _BLOCK_ROWS)))
        chosen = np.append(chosen, new)
    return chosen, features[:, : len(chosen)]
