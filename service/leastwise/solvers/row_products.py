"""Weighted cross-products of a design matrix and a column of ones, a block of rows at a time."""

import numpy as np

from leastwise.arrays import Floats, Progress
from leastwise.cores import in_parallel

_BLOCK_CELLS = 2**17  # stays in a core's cache


def weighted_products(X: Floats, weights: Floats, progress: Progress) -> Floats:
    """AᵀWA (p + 1, p + 1), where A is X (n, p) followed by a column of ones."""
    n, p = X.shape
    size = max(256, _BLOCK_CELLS // (p + 1))

    def of_block(start: int) -> Floats:
        roots = np.sqrt(weights[start : start + size])
        block = np.empty((len(roots), p + 1))
        np.multiply(X[start : start + size], roots[:, None], out=block[:, :p])
        block[:, p] = roots
        return block.T @ block

    total = np.zeros((p + 1, p + 1))
    for done, products in enumerate(in_parallel(of_block, range(0, n, size))):
        total += products
        progress(done * size / n)
    return total
