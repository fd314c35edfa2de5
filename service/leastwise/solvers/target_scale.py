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
