"""Carries a date's curve on, beyond the first and last dates of training."""

import numpy as np

from leastwise.arrays import Floats
from leastwise.solvers.additive.grids import Axis, Grid

_WINDOWS = (0.2, 0.35, 1.0)  # the latest shares of the span, over which slopes are measured
_STEADINESS, _LIVES = 0.4, (0.3, 10)  # the shortest and longest life of a slope, in spans
_STEPS = np.array([0.05, 0.12, 0.25, 0.5, 1, 2, 4])  # new knots, in units of the slope's life


def carried_on(curve: Grid) -> Grid:
    """The curve goes on from its end at its typical slope, which fades (a damped trend).

    A slope that has held steady lasts for several spans of the training dates, and one that has
    changed for a fraction of a span.
    """
    (axis,), values = curve.axes, curve.values[1:]
    if len(axis.knots) < 2:
        return curve
    after, later = _beyond(axis.knots, values)
    before, earlier = _beyond(-axis.knots[::-1], values[::-1])
    knots = np.concatenate([-before[::-1], axis.knots, after])
    values = np.concatenate([curve.values[:1], earlier[::-1], values, later])
    return Grid((Axis(axis.column, knots),), values)


def _beyond(knots: Floats, values: Floats) -> tuple[Floats, Floats]:
    span, even = knots[-1] - knots[0], np.linspace(-0.5, 0.5, 50)
    slopes = [
        even @ np.interp(knots[-1] + (even - 0.5) * share * span, knots, values) / share
        for share in _WINDOWS
    ]
    low, typical, high = np.sort(slopes) / (even @ even)
    life = np.clip(_STEADINESS * abs(typical) / (high - low + 1e-300), *_LIVES)
    return knots[-1] + span * life * _STEPS, values[-1] - typical * life * np.expm1(-_STEPS)
