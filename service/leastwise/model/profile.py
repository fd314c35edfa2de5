"""How the training rows were spread over each feature: what drift is measured against."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from leastwise.arrays import Floats
from leastwise.features.layout import Layout
from leastwise.fields import Stored, require

Count = Annotated[int, Field(ge=0, lt=2**53)]

_SHARES = np.array([0.01, *np.arange(1, 20) / 20, 0.99])
_FEWEST_BEYOND_A_CUT = 5


class Histogram(Stored):
    """Of a sample's `n` values, `below[i]` are less than `cuts[i]`."""

    n: Count
    cuts: list[float]
    below: list[Count]

    @model_validator(mode="after")
    def _counts_fit(self) -> Self:
        require(len(self.cuts) == len(self.below), "lengths differ")
        require(max(self.below, default=0) <= self.n, "the counts are too large")
        return self

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Cuts lie near the quantiles, halfway between two different values.

        So no row's own value is kept, and a value that comes back as float32 stays on its side.
        """
        values = np.sort(values[~np.isnan(values)])
        n = len(values)
        quantiles = values[(_SHARES * n).astype(int)] if n else values
        starts, ends = values.searchsorted(quantiles), values.searchsorted(quantiles, "right")
        ranks = np.union1d(starts, ends[ends - starts > 1])  # a tie gets a cut on either side
        ranks = ranks[np.minimum(ranks, n - ranks) >= _FEWEST_BEYOND_A_CUT]
        cuts = values[ranks - 1] / 2 + values[ranks] / 2
        return cls(n=n, cuts=cuts.tolist(), below=ranks.tolist())


class Profile(Stored):
    """By feature. One that a mapping lacks is not compared in that respect."""

    n_rows: Count = Field(0, description="That `gaps` and `scarce` are counted among.")
    n_incomplete: Count = Field(0, description="Further rows, that missing=drop left out.")
    gaps: dict[str, Count] = Field({}, description="Rows with a gap.")
    scarce: dict[str, Count] = Field({}, description="Rows whose level occurs once or twice.")
    histograms: dict[str, Histogram] = Field({}, description="In the columns' own units.")
    levels: dict[str, list[Count]] = Field({}, description="A sample's rows, by their code.")

    def check(self, layout: Layout) -> None:
        sizes = {category.column.name: category.size for category in layout.categories}
        fits = all(len(counts) == sizes.get(name) for name, counts in self.levels.items())
        counts = [*self.gaps.values(), *self.scarce.values()]
        require(fits and max(counts, default=0) <= self.n_rows, "the profile doesn't fit")
