"""A category's part of a summary, from its codes, without ever writing its 0/1 columns.

An indicator's product with a column is that column's sum over the level's rows, and its product
with another indicator is the weight that their levels share. So a row costs the same however many
levels there are.
"""

from typing import NamedTuple

import numpy as np

from leastwise.arrays import Codes, Floats, Indices, compiled
from leastwise.solvers.doubled import two_sum

_RUN = 256  # rows of a level that are summed before they join its total, which keeps the digits


class Coded(NamedTuple):
    """Categories whose indicators are to be columns of a summary."""

    codes: Codes  # (rows, columns)
    columns: Indices  # of `codes`, one for each category
    sizes: Indices


def indicator_moments(
    coded: Coded,
    weights: Floats,
    strata: Codes,
    sizes: tuple[int, ...],
    rows: Indices,
    centred: Floats,
) -> tuple[Floats, Floats, Floats]:
    """The indicators' means in each stratum, their scatter, and their scatter with `centred`.

    That is the other columns of these `rows`, about their first stratum's means, times √weight.
    """
    starts = np.cumsum(coded.sizes) - coded.sizes
    n_levels = int(coded.sizes.sum())
    by_stratum, pairs, cross = _tabulate(
        coded.codes, coded.columns, starts, n_levels, weights, strata, sum(sizes), rows, centred
    )
    # By each category's own total, so that a level which fills a stratum has a mean of exactly 1.
    totals = np.maximum(np.add.reduceat(by_stratum, starts, axis=1), 1e-300)
    means = by_stratum / np.repeat(totals, coded.sizes, axis=1)
    first = slice(sizes[0])
    between = by_stratum[first] / np.sqrt(totals[first, :1])
    scatter = pairs + pairs.T - between.T @ between
    np.fill_diagonal(scatter, np.einsum("ij,ij->j", by_stratum[first], 1 - means[first]))
    return means, scatter, cross


@compiled()
def _tabulate(
    codes: Codes,
    columns: Indices,
    starts: Indices,
    n_levels: int,
    weights: Floats,
    strata: Codes,
    n_strata: int,
    rows: Indices,
    centred: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Weights by stratum and level, and by pair of levels, once; and the levels' sums."""
    width, levels = centred.shape[1], np.empty(len(columns), np.uint32)
    is_weighted = (weights[rows] != 1).any()
    # Counts are exact. Weights get their rounding errors summed, since totals will be subtracted.
    shared = np.zeros((n_strata + n_levels, n_levels))
    errors = np.zeros((len(shared) if is_weighted else 0, n_levels))
    sums, runs = np.zeros((n_levels, width)), np.zeros((n_levels, width))
    lengths = np.zeros(n_levels, np.int64)
    for i, row in enumerate(rows):
        weight = weights[row]
        root = np.sqrt(weight) if is_weighted else 1.0
        for category in range(len(columns)):
            level = levels[category] = np.uint32(starts[category] + codes[row, columns[category]])
            for other in range(-strata.shape[1], category):
                line = np.uint32(strata[row, other] if other < 0 else n_strata + levels[other])
                if is_weighted:
                    shared[line, level], error = two_sum(shared[line, level], weight)
                    errors[line, level] += error
                else:
                    shared[line, level] += 1
            for j in range(width):
                runs[level, j] += root * centred[i, j]
            lengths[level] += 1
            if lengths[level] % _RUN == 0:
                for j in range(width):
                    sums[level, j] += runs[level, j]
                    runs[level, j] = 0
    if is_weighted:
        shared += errors
    return shared[:n_strata], shared[n_strata:], sums + runs
