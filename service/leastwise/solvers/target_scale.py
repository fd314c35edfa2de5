"""The target in standard units, so that a solver's tolerances mean the same for any data."""

import numpy as np

from leastwise.arrays import Floats


def standardized(
    y: Floats, weights: Floats | None, *, centred: bool = True
) -> tuple[Floats, float, float]:
    """(y − centre) / scale with a weighted mean square of 1, then the centre and the scale."""

    def mean(values: Floats) -> float:
        return float(values.mean() if weights is None else weights @ values / weights.sum())

    centre = float(y[0]) + mean(y - y[0]) if centred else 0.0  # exact for a constant
    deviations = y - centre
    largest = float(np.abs(deviations).max())  # divided out first, so that no square overflows
    scale = largest * mean((deviations / largest) ** 2) ** 0.5 if largest else 1.0
    return deviations / scale, centre, scale


def tame_sd(y: Floats, weights: Floats) -> float | None:
    """The SD without a few wild values, some 20 SDs out. None if there are none, or many."""
    low, middle, high = np.quantile(y, [0.1, 0.5, 0.9])
    tame = np.abs(y - middle) <= 8 * (high - low)
    if low == high or not 0 < np.count_nonzero(~tame) <= 1 + len(y) // 200:
        return None
    return standardized(y[tame], weights[tame])[2]
