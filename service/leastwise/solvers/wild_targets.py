"""Targets that are absurdly far from the rest, such as a fill value of 1e20.

Under a loss that grows in a straight line, a row pulls on the fit with the same force however far
away it is. So its target can be brought nearer, and the optimum stays where it is as long as the
row is still on that straight part. Left where it is, it would swamp every tolerance and scale.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from leastwise.arrays import Floats, Mask

Result = TypeVar("Result")

_FENCE = 300  # usual distances from the median
_WIDENING = 100
_GAP, _FEWEST_ROWS = 10, 30
_ROWS_TO_JUDGE_BY = 10_000


def clipped(y: Floats, fence: float = _FENCE) -> Floats:
    """`y` itself, if none of it is wild."""
    some = y[:: 1 + len(y) // _ROWS_TO_JUDGE_BY]
    middle = np.median(some)
    distances = np.abs(some - middle)
    reach = fence * np.median(distances[distances > 0]) if distances.any() else np.inf
    is_tame = middle - reach <= y.min() and y.max() <= middle + reach
    return y if is_tame else np.clip(y, middle - reach, middle + reach)


def solve_clipped(
    y: Floats, solve: Callable[[Floats], tuple[Result, Floats, Floats | float]]
) -> Result:
    """The fit to `y`, found on clipped targets.

    `solve` returns its result, the fitted values, and the residual past which the loss is straight.
    If the fit comes that near a clipped row, the features explain the row, so it gets more room.
    """
    fence = float(_FENCE)
    while True:
        targets = clipped(y, fence)
        result, fitted, bend = solve(targets)
        beyond = (targets - fitted) * np.sign(y - targets) - bend
        if (beyond[targets != y] > 1e-3 * np.ptp(targets)).all():  # more than a solver's tolerance
            return result
        fence *= _WIDENING


@dataclass(frozen=True)
class Fence:
    """For squared error, where a wild target has no harmless place: it is moved to the tame ones.

    A long tail is not wild, so there must be a wide gap between the few and all the rest.
    """

    middle: float
    reach: float  # from there to the furthest tame target

    @classmethod
    def around(cls, y: Floats) -> Self:
        middle = float(np.median(y))
        far = np.sort(np.abs(y - middle))[::-1][: 2 + len(y) // 200]
        gaps = np.flatnonzero((far[:-1] > _GAP * far[1:]) & (far[1:] > 0))
        is_judged = len(y) >= _FEWEST_ROWS
        return cls(middle, float(far[gaps[-1] + 1] if is_judged and len(gaps) else far[0]))

    def tamed(self, y: Floats) -> Floats:
        is_wild = np.abs(y - self.middle) > (_GAP * self.reach or np.inf)
        return np.where(is_wild, np.clip(y, self.middle - self.reach, self.middle + self.reach), y)


def tame_rows(y: Floats) -> Mask:
    """All but those to be clipped, and but a few (1 in 200) that lie some 20 SDs out."""
    low, middle, high = np.quantile(y, [0.1, 0.5, 0.9])
    near = np.abs(y - middle) <= 8 * (high - low)
    are_few = low < high and np.count_nonzero(~near) <= 1 + len(y) // 200
    return np.asarray((clipped(y) == y) & (near | (not are_few)))
