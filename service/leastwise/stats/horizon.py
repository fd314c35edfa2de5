"""How a forecast's errors grow with its horizon: the time since the last date that it learned from.

Horizons are in spans of the training dates. An error's usual size is taken to be

    size × √(1 + (horizon / onset)^1.5)

The power lies between that of a random walk's variance, 1, and that of a wrong trend's, 2.
"""

from typing import Self

import numpy as np
from pydantic import Field

from leastwise.arrays import Floats, Mask
from leastwise.fields import Stored

_POWER = 1.5
# No fold looks further ahead than half a span, so none can show that the onset is later.
_ONSETS = np.geomspace(0.003, 0.5, 16)
_NEAR = 0.05  # horizons up to about this count alike, and further ones less and less
_STRETCHES = 5
_SPREADS = 2.0


class Widening(Stored):
    """What the margins of an ordinary prediction interval are multiplied by."""

    size: float = Field(1.0, ge=0)
    onset: float = Field(float(_ONSETS[-1]), gt=0)

    @classmethod
    def calibrate(cls, horizons: Floats, errors: Floats, is_next: Mask, sd: float | None) -> Self:
        """From the errors of earlier models on all the rows that came after them.

        `is_next` marks the ordinary held-out errors, which are in the order of their dates. `sd` is
        the error that the ordinary intervals allow for, unless they were calibrated on those.
        """
        sizes = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.99))  # no wild row decides
        if not sizes[is_next].any():
            return cls()
        # The likeliest onset for Laplace errors, each with the size that suits it best.
        growths = _growth(horizons, _ONSETS[:, None])
        weights = 1 / (horizons + _NEAR)
        weights /= weights.sum()
        best = np.argmin(np.log((sizes / growths) @ weights) + np.log(growths) @ weights)
        # Errors come in runs, so the coming stretch of time is one draw, however many rows it has.
        # It may well be worse than the average stretch, by as much as those have differed.
        squares = (sizes / growths[best])[is_next] ** 2
        stretches = [own.mean() for own in np.array_split(squares, min(_STRETCHES, len(squares)))]
        size = np.sqrt(np.mean(stretches) + _SPREADS * np.std(stretches))
        return cls(size=size / (sd or np.sqrt(np.mean(sizes[is_next] ** 2))), onset=_ONSETS[best])

    def at(self, horizons: Floats) -> Floats:
        """1 within the training dates, and for a gap."""
        factors = np.maximum(self.size * _growth(np.maximum(horizons, 0), self.onset), 1)
        return np.where(horizons > 0, factors, 1.0)


def _growth(horizons: Floats, onset: Floats | float) -> Floats:
    return np.asarray(np.sqrt(1 + (horizons / onset) ** _POWER))
