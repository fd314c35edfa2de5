"""The design without the 0/1 columns that a row's codes can stand for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leastwise.arrays import Codes, Indices
from leastwise.features.terms.absorbed import Absorbed
from leastwise.features.terms.block import TermBlock
from leastwise.features.terms.levels import Levels
from leastwise.solvers.indicators import Coded


@dataclass(frozen=True)
class Compact:
    """A category is `coded` unless a product needs its columns. Sums and predictions then look up
    one level a row, so their cost does not grow with the number of levels."""

    blocks: list[TermBlock]  # all the others, closed up
    places: Indices  # of their terms among all the model's
    coded: list[Levels]
    lookups: Indices  # for each of those: its column of `codes`, its first term and its size

    @classmethod
    def of(cls, blocks: list[TermBlock], products: Indices) -> Self:
        is_factor = np.zeros(blocks[-1].span.stop, np.bool_)
        is_factor[products] = True
        is_written, coded = np.ones_like(is_factor), []
        for block in blocks:
            if isinstance(block, Levels) and not is_factor[block.start]:
                is_written[block.span] = False
                coded.append(block)
        new_places = np.cumsum(is_written) - 1
        return cls(
            [block.moved(new_places) for block in blocks if is_written[block.start]],
            np.flatnonzero(is_written),
            coded,
            np.array([(b.place, b.start, b.size) for b in coded], np.int64).reshape(-1, 3),
        )

    @cached_property
    def products(self) -> Indices:
        """As `Layout.products`, by places in the compact design."""
        return np.vstack([np.empty((0, 3), np.int64), *(block.products for block in self.blocks)])

    @cached_property
    def design_lookups(self) -> Indices:
        """The `lookups` of the categories that are not absorbed, and so part of the design."""
        return self.lookups[: sum(not isinstance(block, Absorbed) for block in self.coded)]

    @cached_property
    def level_places(self) -> Indices:
        """Their terms."""
        spans = [range(start, start + size) for _, start, size in self.design_lookups.tolist()]
        return np.array([place for span in spans for place in span], np.int64)

    def indicators(self, codes: Codes) -> Coded | None:
        """Those terms, for `summarise`."""
        columns, _, sizes = self.design_lookups.T.copy()
        return Coded(codes, columns, sizes) if len(columns) else None
