"""Training rows that are sorted by group, and which of those groups are large enough to fit."""

from dataclasses import dataclass

import numpy as np

from leastwise.algorithms.algorithm import Algorithm
from leastwise.arrays import Floats, Indices, Mask
from leastwise.cores import unlocked_property
from leastwise.features.group_terms import listed_terms
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.solvers.groups import Runs, Spreads, spreads_of

_FEWEST_ROWS = 3
_FEWEST_PENALISED = 5


@dataclass(frozen=True)
class SortedRows:
    """The rows are copied only when asked for, so a `stretch` at a time stays in the cache."""

    table: Rows  # whose last code is their group
    chosen: Indices  # rising
    groups: Indices  # the codes of the groups that are meant, rising. No chosen row has another.

    def __len__(self) -> int:
        return len(self.chosen)

    @unlocked_property
    def rows(self) -> Rows:
        chosen = self.chosen
        is_run = len(chosen) and chosen[-1] - chosen[0] == len(chosen) - 1
        return self.table[chosen[0] : chosen[-1] + 1] if is_run else self.table[chosen]

    @unlocked_property
    def starts(self) -> Indices:
        codes = self.table.codes[self.chosen, -1]
        return np.append(codes.searchsorted(self.groups.astype(codes.dtype)), len(codes))

    @property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    @unlocked_property
    def places(self) -> Indices:
        """Of each row's group, among `groups`."""
        return np.repeat(np.arange(len(self.groups)), self.sizes)

    @unlocked_property
    def spreads(self) -> Spreads:
        """Of the numeric columns."""
        return spreads_of(self.runs(self.rows.numbers))

    def runs(self, values: Floats) -> Runs:
        return Runs(values, self.rows.weights, self.starts)

    def only(self, kept: Mask) -> "SortedRows":
        if kept.all():
            return self
        return SortedRows(self.table, self.chosen[kept[self.places]], self.groups[kept])

    def stretch(self, first: int, end: int) -> "SortedRows":
        """The groups at these places."""
        end = min(end, len(self.groups))
        chosen = self.chosen[self.starts[first] : self.starts[end]]
        return SortedRows(self.table, chosen, self.groups[first:end])

    def n_unknowns(self, layout: Layout, intercept: bool) -> Indices:
        """The coefficients that each group's rows would have to determine, without a penalty."""
        is_live = np.ones((len(self.groups), layout.n_terms), np.bool_)
        for block in layout.level_blocks:
            is_live[:, block.span] = False
            is_live[self.places, block.start + self.rows.codes[:, block.place]] = True
        is_live = listed_terms(layout, is_live, penalised=False, intercept=intercept)
        is_constant = ~(self.spreads.lows < self.spreads.highs) & intercept
        for name, place in layout.number_places.items():
            is_live[:, layout.terms_of[name]] &= ~is_constant[:, [place]]
        return np.asarray(is_live.sum(axis=1) + intercept)

    def large_enough(self, layout: Layout, algorithm: Algorithm, is_fold: bool) -> "SortedRows":
        """Without a penalty, a group needs a row to spare, or nothing would show its noise.

        A fold may have one row fewer, as it has to hold one out.
        """
        sizes = self.sizes + is_fold
        if algorithm.is_penalised:
            return self.only(sizes >= _FEWEST_PENALISED)
        if sizes.min() > max(layout.n_terms + 1, _FEWEST_ROWS):  # whatever terms each one has
            return self
        needed = np.maximum(self.n_unknowns(layout, algorithm.fit_intercept) + 1, _FEWEST_ROWS)
        return self.only(sizes >= needed)
