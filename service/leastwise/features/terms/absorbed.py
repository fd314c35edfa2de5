"""A category with so many levels that they get no columns in the design.

The rows of one level are a stratum. A `Summary` keeps each stratum's means, and solvers find the
levels' effects from those. The model is the one that indicator columns would give.
"""

from dataclasses import dataclass

from leastwise.arrays import Codes, Floats
from leastwise.features.terms.block import Scales
from leastwise.features.terms.levels import Levels


@dataclass(frozen=True)
class Absorbed(Levels):
    """Its terms come after all the design's columns."""

    def expand(self, numbers: Floats, codes: Codes, scales: Scales, design: Floats) -> bool:
        return False
