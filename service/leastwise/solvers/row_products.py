"""Weighted cross-products of a design matrix and a column of ones, a block of rows at a time."""

import numpy as np

from leastwise.arrays import Floats, Progress, compiled, read_only
from leastwise.cores import in_parallel

_BLOCK_CELLS = 2**17  # stays in a core's cache


def weighted_products(X: Floats, weights: Floats, progress: Progress) -> Floats:
    """AᵀWA (p + 1, p + 1), where A is X (n, p) followed by a column of ones."""
    n, p = X.shape
    size = max(256, _BLOCK_CELLS // (p + 1))

    def of_block(start: int) -> Floats:
        own = slice(start, start + size)
        block = _scaled(read_only(X[own]), read_only(weights[own]))
        return block.T @ block

    total = np.zeros((p + 1, p + 1))
    for done, products in enumerate(in_parallel(of_block, range(0, n, size))):
        total += products
        progress(done * size / n)
    return total


@compiled()
def _scaled(X: Floats, weights: Floats) -> Floats:
    """numpy would take the short rows one at a time."""
    n, p = X.shape
    block = np.empty((n, p + 1))
    for row in range(n):
        root = block[row, p] = np.sqrt(weights[row])
        for column in range(p):
            block[row, column] = X[row, column] * root
    return block
