"""How the training rows were spread over each feature: what drift is measured against."""

from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from leastwise.arrays import Floats, Indices, Mask, compiled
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


def histograms_of(columns: Mapping[str, Floats]) -> dict[str, Histogram]:
    """Of columns of one length. Cuts lie near the quantiles, halfway between two different values.

    So no row's own value is kept, and a value that comes back as float32 stays on its side.
    """
    values = np.array(list(columns.values()), ndmin=2)
    values.sort()  # which puts the gaps last
    sizes = np.count_nonzero(~np.isnan(values), axis=1)
    owners, ranks = np.nonzero(_places_to_cut(values, sizes))
    cuts = (values[owners, ranks - 1] / 2 + values[owners, ranks] / 2).tolist()
    below, starts = ranks.tolist(), owners.searchsorted(range(len(columns) + 1)).tolist()
    return {
        name: Histogram(n=n, cuts=cuts[start:stop], below=below[start:stop])
        for name, n, start, stop in zip(columns, sizes.tolist(), starts, starts[1:], strict=False)
    }


@compiled()
def _places_to_cut(values: Floats, sizes: Indices) -> Mask:
    """For each row of sorted `values`, the ranks that have a cut just below them."""
    is_cut = np.zeros(values.shape, np.bool_)
    for column, n in enumerate(sizes):
        own = values[column, :n]
        for quantile in own[(_SHARES * n).astype(np.int64)] if n else own:
            start, end = np.searchsorted(own, quantile), np.searchsorted(own, quantile, "right")
            for rank in (start, end if end - start > 1 else start):  # a tie is cut on either side
                if min(rank, n - rank) >= _FEWEST_BEYOND_A_CUT:
                    is_cut[column, rank] = True
    return is_cut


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
