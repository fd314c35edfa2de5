"""The functions that a column's curve is a weighted sum of, and how likely each is to matter.

A number's functions are the modes of a random walk over its knots: like cosines, but orthonormal
over the training rows (Demmler and Reinsch, 1975). The priors that a curve may follow (straight,
smooth, rough, or unrelated from knot to knot) are all diagonal in them. So they share one set of
terms, and a term whose prior variance is too small to show in the data can simply be left out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.arrays import EPSILON, Floats
from leastwise.solvers.additive.grids import Axis, histogram
from leastwise.solvers.additive.sample import Kind, Sample

N_SHAPES = 4
STRAIGHT, SMOOTH, ROUGH, UNRELATED = range(N_SHAPES)

_BY_VALUE = 0.3  # how far distance between knots is their difference, and not the rows between
_LONGEST_REACH = 0.25  # of a straight part beyond the training range, as a share of that range


@dataclass(frozen=True, eq=False)
class Basis:
    axis: Axis
    functions: Floats  # (slots, functions), each with a mean of 0 over the rows
    spectra: Floats  # (functions, N_SHAPES): each one's share of the variance under each prior
    mass: Floats  # (slots,): the share of the rows at each

    @cached_property
    def squares(self) -> Floats:
        return self.functions**2

    @cached_property
    def side_spectra(self) -> Floats:
        """(functions, 2): smooth and rough, for one side of a pair. Levels and gaps are both."""
        ordered = self.spectra[:, [SMOOTH, ROUGH]]
        return np.where(ordered.any(axis=1, keepdims=True), ordered, 1.0)


def learn_basis(
    sample: Sample,
    column: int,
    kind: Kind,
    most: int,
    n_levels: int = 0,
    *,
    for_pairs: bool = False,
) -> Basis | None:
    """With about `most` knots or levels at most. None if the column does not vary.

    Given `n_levels`, a category has a function for every level, so that later rows can bring it.
    """
    values = sample.columns[:, column]
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        return None
    if kind in ("level", "holiday"):
        codes = np.arange(float(n_levels)) if kind == "level" else np.zeros(0)
        codes = codes if len(codes) else _commonest(values, most)
        basis = _of_levels(sample, Axis(column, codes, discrete=True))
    else:
        basis = _of_number(sample, Axis(column, choose_knots(values, most)), kind, for_pairs)
    return basis if basis.functions.size else None


def choose_knots(ordered: Floats, most: int) -> Floats:
    """Every distinct value if they are few, or else quantiles, with more of them in the tails."""
    differs = np.diff(ordered) > 8 * EPSILON * np.abs(ordered[1:])  # by more than rounding
    distinct = ordered[np.append(True, differs)]
    if len(distinct) <= most:
        return np.asarray(distinct)

    def quantiles(values: Floats, shares: Floats) -> Floats:
        return values.take(np.rint(shares * (len(values) - 1)).astype(np.int64))

    if 2 * len(distinct) < len(ordered):  # ties use up quantiles, and hide the rare values
        of_rows = quantiles(ordered, np.linspace(0, 1, most * 3 // 4))
        return np.union1d(of_rows, quantiles(distinct, np.linspace(0, 1, most // 4 + 2)))
    even = np.linspace(0, 1, most)
    return np.unique(quantiles(ordered, even / 2 + (1 - np.cos(np.pi * even)) / 4))


def _mass(sample: Sample, axis: Axis) -> Floats:
    mass = histogram([axis], [axis.locate(sample.columns)], sample.weights)
    return np.asarray(mass / mass.sum())


def _commonest(values: Floats, most: int) -> Floats:
    codes, counts = np.unique(values, return_counts=True)
    return np.sort(codes[np.argsort(-counts, kind="stable")[:most]])


def _of_levels(sample: Sample, axis: Axis) -> Basis:
    """An indicator for each level, less its mean. Slot 0 has the mean effect, if no row has it."""
    mass = _mass(sample, axis)
    functions = np.eye(axis.size)[:, 1:] - mass[1:]
    functions[0] *= mass[0] > 0
    n_levels = len(axis.knots) + int(mass[0] > 0)
    if n_levels <= 2:  # one contrast, which is as likely to matter as a number's slope
        functions = 2 * functions[:, : n_levels - 1]
    spectra = np.zeros((functions.shape[1], N_SHAPES))
    spectra[:, STRAIGHT if n_levels == 2 else UNRELATED] = 1
    return Basis(axis, functions, spectra, mass)


def _of_number(sample: Sample, axis: Axis, kind: Kind, for_pairs: bool) -> Basis:
    mass, knots = _mass(sample, axis), axis.knots
    functions, spectra = np.zeros((len(knots), 0)), np.zeros((0, N_SHAPES))
    straight = np.eye(1, N_SHAPES, STRAIGHT)
    if len(knots) > 1:
        shares = np.maximum(mass[1:], 1e-7 * mass.max())
        shares /= shares.sum()
        places = (knots - knots[0]) / (knots[-1] - knots[0])
        functions, spectra = _modes(places, shares, kind == "cycle")
        if kind != "cycle" and not for_pairs:
            line = places - shares @ places
            line /= np.sqrt(shares @ line**2)
            bends = slice(None if len(knots) > 2 else 0)
            functions = np.column_stack([line, functions[:, bends]])
            spectra = np.vstack([straight, spectra[bends]])
            if kind == "number" and len(knots) > 2:
                axis, functions, mass = _reaching_out(axis, functions, mass)
    functions = np.vstack([np.zeros(functions.shape[1]), functions])
    if mass[0] > 0:
        is_gap = np.arange(axis.size) == 0
        functions = np.column_stack([is_gap - mass[0], functions])
        spectra = np.vstack([straight, spectra])
    return Basis(axis, functions, spectra, mass)


def _modes(places: Floats, shares: Floats, is_cycle: bool) -> tuple[Floats, Floats]:
    """The functions (knots, knots − 1), the smoothest first, and their spectra."""
    n = len(places)
    here = np.arange(n - 1 + (is_cycle and n > 2))
    there = (here + 1) % n
    by_rank = (shares[here] + shares[there]) / 4 + 0.5 / n
    by_value = np.append(np.diff(places), 0)[here]
    ties = np.zeros((n, n))
    ties[here, there] = ties[there, here] = 1 / (by_rank + _BY_VALUE * (by_value - by_rank))
    roots = np.sqrt(shares)
    roughness, modes = np.linalg.eigh((np.diag(ties.sum(axis=1)) - ties) / np.outer(roots, roots))
    rough = 1 / (1 + roughness[1:] / roughness[1])
    spectra = np.zeros((n - 1, N_SHAPES))
    spectra[:, SMOOTH], spectra[:, ROUGH] = rough**2 / (rough @ rough), rough / rough.sum()
    spectra[:, UNRELATED] = 1 / (n - 1)
    return modes[:, 1:] / roots[:, None], spectra


def _reaching_out(axis: Axis, functions: Floats, mass: Floats) -> tuple[Axis, Floats, Floats]:
    """A knot more at each end, as far as which the straight part, and it alone, carries on.

    The longer the column's tails, the less its last values say, and the shorter the reach.
    """
    knots, rise = axis.knots, functions[-1, 0] - functions[0, 0]
    reach = min(_LONGEST_REACH, 3 / rise**2)
    width = reach * (knots[-1] - knots[0])
    knots = np.concatenate([[knots[0] - width], knots, [knots[-1] + width]])
    if not (np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
        return axis, functions, mass
    functions = np.vstack([functions[0], functions, functions[-1]])
    functions[[0, -1], 0] += [-reach * rise, reach * rise]
    return Axis(axis.column, knots), functions, np.concatenate([mass[:1], [0], mass[1:], [0]])
