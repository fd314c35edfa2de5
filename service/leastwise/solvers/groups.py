"""Many small problems in one call: the same columns, and a run of consecutive rows for each."""

from typing import NamedTuple

import numpy as np

from leastwise.arrays import Floats, Indices, Mask, compiled
from leastwise.solvers.coordinate_descent import descend_coordinates
from leastwise.solvers.least_squares import QR_TOLERANCE, dot, qr_in_order


class Runs(NamedTuple):
    """Group g has the rows from starts[g] to starts[g + 1]."""

    values: Floats  # (rows, columns). For a regression, the response is the last.
    weights: Floats
    starts: Indices


class Spreads(NamedTuple):
    """Each is (groups, columns), and leaves out NaN. With nothing else, a mean is NaN."""

    means: Floats
    sds: Floats
    lows: Floats
    highs: Floats


class GroupSolutions(NamedTuple):
    slopes: Floats  # (groups, width), 0 for a skipped column
    inverses: Floats  # (groups, width, width), as `LeastSquares.inverse`, padded with zeros
    ranks: Indices


def spreads_of(runs: Runs) -> Spreads:
    return Spreads(*_spreads(*runs))


def solve_each(
    runs: Runs, shifts: Floats, usable: Mask, order: Indices, noise: Floats
) -> GroupSolutions:
    """Least squares by QR of each group's rows, less its `shifts`.

    A group's `usable` columns are taken in `order`, and one that earlier ones explain is skipped.
    `noise` is the relative rounding error in each group's columns.
    """
    return GroupSolutions(*_solve_each(*runs, shifts, usable, order, np.fmax(noise, QR_TOLERANCE)))


def scatters_of(runs: Runs, shifts: Floats, factors: Floats) -> Floats:
    """(groups, columns, columns): the weighted products of (values − shifts) × factors."""
    return _scatters(*runs, shifts, factors)


def ridge_paths(scatters: Floats, alphas: Floats) -> Floats:
    """Slopes (groups, alphas, width), for `alphas` (groups, alphas)."""
    values, vectors = np.linalg.eigh(scatters[:, :-1, :-1])
    is_real = values > 1e-14 * values[:, -1:]
    image = (scatters[:, -1:, :-1] @ vectors) * is_real[:, None]
    shrunk = image / (np.where(is_real, values, 1)[:, None] + alphas[:, :, None])
    return np.asarray(shrunk @ vectors.transpose(0, 2, 1))


@compiled()
def lasso_paths(scatters: Floats, penalties: Floats, tol: float, most: int) -> tuple[Floats, Mask]:
    """As `ridge_paths`, for `penalties` (groups, alphas, 2), and whether each group converged."""
    count, width = len(scatters), scatters.shape[1] - 1
    slopes, converged = np.empty((count, penalties.shape[1], width)), np.empty(count, np.bool_)
    start, positive = np.zeros(width), np.zeros(width, np.bool_)
    for group in range(count):
        gap = tol * scatters[group, -1, -1] / 2
        path, _, converged[group] = descend_coordinates(
            scatters[group], start, penalties[group], positive, gap, most
        )
        for step in range(len(path)):
            for j in range(width):
                slopes[group, step, j] = path[step, j]
    return slopes, converged


@compiled()
def _spreads(
    values: Floats, weights: Floats, starts: Indices
) -> tuple[Floats, Floats, Floats, Floats]:
    shape = len(starts) - 1, values.shape[1]
    means, sds, lows, highs = np.empty(shape), np.empty(shape), np.empty(shape), np.empty(shape)
    for group in range(shape[0]):
        first, end = np.uint64(starts[group]), np.uint64(starts[group + 1])
        for j in range(shape[1]):
            total, moment, low, high = 0.0, 0.0, np.inf, -np.inf
            for i in range(first, end):
                value = values[i, j]
                if not np.isnan(value):
                    total += weights[i]
                    moment += weights[i] * value
                    low, high = min(low, value), max(high, value)
            mean = low if low == high else moment / total  # a constant is exactly its own mean
            slip, squares = 0.0, 0.0
            for i in range(first, end):
                step = values[i, j] - mean
                if not np.isnan(values[i, j]):
                    slip += weights[i] * step
                    squares += weights[i] * step * step
            means[group, j] = mean + slip / total  # less the first sum's rounding error
            sds[group, j], lows[group, j], highs[group, j] = np.sqrt(squares / total), low, high
    return means, sds, lows, highs


@compiled()
def _solve_each(
    values: Floats,
    weights: Floats,
    starts: Indices,
    shifts: Floats,
    usable: Mask,
    order: Indices,
    tolerances: Floats,
) -> tuple[Floats, Floats, Indices]:
    count, width = usable.shape
    slopes, inverses = np.zeros((count, width)), np.zeros((count, width, width))
    ranks, places, roots = (
        np.empty(count, np.int64),
        np.empty(width + 1, np.int64),
        np.sqrt(weights),
    )
    for group in range(count):
        first, size = starts[group], 0
        for j in order:
            places[size] = j
            size += usable[group, j]
        places[size] = width
        columns = np.empty((size + 1, starts[group + 1] - first))
        lengths, floors = np.empty(size), np.empty(size)
        for k in range(size + 1):
            column, j = columns[k], places[k]
            shift = shifts[group, j]
            for i in range(len(column)):
                row = np.uint64(first + i)
                column[i] = (values[row, np.uint64(j)] - shift) * roots[row]
            if k < size:
                lengths[k] = np.sqrt(dot(column, column))
                floors[k] = tolerances[group] * lengths[k]
        triangle, kept, _ = qr_in_order(columns, floors, lengths)
        ranks[group], inverse = len(kept), inverses[group]
        for a in range(len(kept) - 1, -1, -1):  # back-substitution, for the slopes and for R⁻¹
            j, slope = places[kept[a]], triangle[a, size]
            inverse[j, a] = 1
            for b in range(a + 1, len(kept)):
                slope -= triangle[a, kept[b]] * slopes[group, places[kept[b]]]
                for k in range(b, len(kept)):
                    inverse[j, k] -= triangle[a, kept[b]] * inverse[places[kept[b]], k]
            slopes[group, j] = slope / triangle[a, kept[a]]
            for k in range(a, len(kept)):
                inverse[j, k] /= triangle[a, kept[a]]
    return slopes, inverses, ranks


@compiled(fastmath={"contract"})
def _scatters(
    values: Floats, weights: Floats, starts: Indices, shifts: Floats, factors: Floats
) -> Floats:
    count, width = shifts.shape
    scatters, row = np.zeros((count, width, width)), np.empty(width)
    for group in range(count):
        for i in range(starts[group], starts[group + 1]):
            for j in range(width):
                row[j] = (values[i, j] - shifts[group, j]) * factors[group, j]
            for j in range(width):
                for k in range(width):
                    scatters[group, j, k] += weights[i] * (row[j] * row[k])
    return scatters
