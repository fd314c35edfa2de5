"""Looks for a column within whose values the residuals go together, as firms' do in a panel."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Codes, Floats, Indices

FEWEST_CLUSTERS = 10
_SEARCHED_ROWS = 3000
_MATTERS, _SURE = 0.15, 4.0  # a correlation, and its standard errors


@dataclass(frozen=True)
class Grouping:
    """A column's values, for some rows in the table's order."""

    name: str
    codes: Codes  # from 0
    is_fitted: bool  # whether each value has its own coefficient

    @property
    def has_clusters(self) -> bool:
        sizes = np.bincount(self.codes)
        return bool(
            np.count_nonzero(sizes > 1) >= FEWEST_CLUSTERS and sizes.max() < sizes.sum() / 2
        )

    @property
    def comes_in_runs(self) -> bool:
        """Whether the rows of each value are neighbours."""
        n_runs = 1 + np.count_nonzero(np.diff(self.codes))
        return bool(n_runs <= 1.2 * np.count_nonzero(np.bincount(self.codes)))

    def breaks_the_series(self, residuals: Floats, positions: Indices) -> bool:
        """Whether neighbouring residuals stop following each other where the value changes. They
        do from one firm to the next, but not from one year to the next."""
        pairs = np.flatnonzero(np.diff(positions) == 1)
        agree = residuals[pairs] * residuals[pairs + 1] > 0
        at_border = self.codes[pairs] != self.codes[pairs + 1]
        if at_border.all() or not at_border.any():
            return True
        across, within = (2 * agree[own].mean() - 1 for own in (at_border, ~at_border))
        return bool(across < max(0.7 * within, 2.8 / np.sqrt(at_border.sum())))

    def correlation(self, residuals: Floats, orders: Iterable[Floats], drawn: float) -> float:
        """Of each residual with the next of its cluster, in the order where that is highest; or 0
        unless it is both sure and large. `drawn` is the share of all the rows that these are.

        The residuals of a fitted level of m rows sum to zero, which alone gives −1 / (m − 1).
        """
        rows = np.flatnonzero(self.codes % -(-len(self.codes) // _SEARCHED_ROWS) == 0)
        codes, found = self.codes[rows], 0.0
        sizes = np.maximum(np.bincount(self.codes) / drawn, 2)
        for order in orders:
            ranked = np.lexsort((order[rows], codes))
            own, errors = codes[ranked], residuals[rows[ranked]]
            pairs = np.flatnonzero(own[1:] == own[:-1])
            squares = (errors[pairs] ** 2 + errors[pairs + 1] ** 2) / 2
            excess = errors[pairs] * errors[pairs + 1]
            excess += self.is_fitted * squares / (sizes[own[pairs]] - 1)
            if excess.sum() > _SURE * np.sqrt(excess @ excess):
                found = max(found, float(excess.sum() / squares.sum()))
        return found if found > _MATTERS else 0.0
