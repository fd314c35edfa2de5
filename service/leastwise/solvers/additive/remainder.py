"""A kernel fit of what an additive model leaves: the joint effects of three columns and more."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.arrays import Floats, Progress, no_progress
from leastwise.cores import in_parallel
from leastwise.solvers.additive.fit import BLOCK_ROWS, Fit
from leastwise.solvers.additive.grids import Grid, Grids
from leastwise.solvers.additive.sample import Sample
from leastwise.solvers.kernels import Expansion, Laplace
from leastwise.solvers.laplace import fit_laplace

_MOST_COORDINATES = 32


@dataclass(frozen=True)
class Remainder:
    """A row's coordinates are the `curves`, and last its additive sum times `sum_factor`."""

    curves: list[Grid]
    sum_factor: float
    expansion: Expansion[Laplace]


def fit_remainder(fit: Fit, sample: Sample, progress: Progress = no_progress) -> Remainder:
    """Fitted to leave-one-out residuals, as those are what a new row's will be like."""
    blocks = in_parallel(fit.left_out, sample.blocks(BLOCK_ROWS))
    weights, response, sums = map(np.concatenate, zip(*blocks, strict=True))
    curves, scales, unordered = _coordinates(fit)
    sum_factor = 0.6 / (float(sums.std()) or 1)
    points = np.column_stack([Grids(curves).each(sample.columns) * scales, sums * sum_factor])
    caps = np.append(np.where(unordered, scales, np.inf), np.inf)
    expansion, stretch = fit_laplace(points, caps, response - sums, weights, progress)
    factors = zip(curves, scales * stretch[:-1], strict=True)
    stretched = [replace(curve, values=curve.values * factor) for curve, factor in factors]
    return Remainder(stretched, sum_factor * float(stretch[-1]), expansion)


def _coordinates(fit: Fit) -> tuple[list[Grid], Floats, Floats]:
    """Curves that place the rows, a first scale for each, and whether it only tells levels apart.

    A number is placed by its rank and its value. A category is placed by its level, and by that
    level's effect. Columns start out as important as their effects are large.
    """
    variances = np.zeros(len(fit.settings.kinds))
    for effect, grid in zip(fit.prior.effects, fit.grids, strict=False):
        squares = grid.values**2
        for basis in effect.bases:
            squares = basis.mass @ squares
        variances[[axis.column for axis in grid.axes]] += squares
    found: list[tuple[Grid, float, bool]] = []
    for basis, curve in zip(fit.curves, fit.grids, strict=False):
        axis, mass = basis.axis, basis.mass
        if fit.settings.kinds[axis.column] == "holiday":
            continue
        size = float(np.sqrt(variances[axis.column])) + 0.01
        if not axis.discrete:
            ranks, values = (
                np.cumsum(mass[1:]) - mass[1:] / 2,
                axis.knots / np.abs(axis.knots).max(),
            )
            places = _standard(ranks, mass[1:]) + _standard(values, mass[1:])
            found.append((Grid((axis,), _standard(np.append(0, places), mass)), size, False))
            continue
        found.append((Grid((axis,), np.arange(axis.size, dtype=np.float64)), size / 2, True))
        if axis.size > 3:
            found.append((Grid((axis,), _standard(curve.values, mass)), size / 4, False))
    found = sorted(found, key=lambda one: -one[1])[:_MOST_COORDINATES]
    sizes = np.array([size for _, size, _ in found])
    return [one[0] for one in found], 2 * sizes / sizes.sum(), np.array([one[2] for one in found])


def _standard(values: Floats, mass: Floats) -> Floats:
    """Centred, and scaled so that two rows differ by about as much as two levels do."""
    values = values - np.average(values, weights=mass)
    return np.asarray(0.7 * values / (np.sqrt(np.average(values**2, weights=mass)) + 1e-30))
