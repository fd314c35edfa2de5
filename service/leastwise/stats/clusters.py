"""Clustered errors (Liang and Zeger, 1986): rows of one cluster may be related in any way.

Each cluster's scores are summed, and the sandwich's meat is the scatter of those sums.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from leastwise.arrays import Codes, Floats
from leastwise.stats.sandwich import Sandwich

_GOLDEN = (5**0.5 - 1) / 2  # its multiples, less their whole part, are all different
_CONFINED = 1e-9

_Sums = tuple[Codes, Floats]  # some clusters, and a row of summed scores for each


@dataclass(frozen=True)
class ClusterSums:
    """For orthonormal coordinates Q, with a different number c for each cluster.

    Residuals sum to zero along a direction that one cluster alone decides, such as that cluster's
    own level, so its standard error would come out far too small. Those directions v are the ones
    for which cQv still lies in the span of Q: the null space of QᵀccQ − (QᵀcQ)².
    """

    lots: list[_Sums]  # a cluster may be in several
    once: Floats  # QᵀcQ
    twice: Floats  # QᵀccQ

    @classmethod
    def of(cls, coordinates: Floats, residuals: Floats, clusters: Codes) -> Self:
        marked = coordinates * (clusters * _GOLDEN % 1)[:, None]
        lot = _by_cluster(clusters, coordinates, residuals)
        return cls([lot], marked.T @ coordinates, marked.T @ marked)

    def __add__(self, later: Self) -> "ClusterSums":
        lots = self.lots + later.lots
        # Merged only once they have doubled, so that many clusters cost no more than many rows.
        if sum(len(clusters) for clusters, _ in lots) > 2 * len(lots[0][0]):
            lots = [_merged(lots)]
        return ClusterSums(lots, self.once + later.once, self.twice + later.twice)

    def sandwich(self, count: int, df: int) -> Sandwich:
        """With the small-sample factor of Stata and statsmodels, G / (G − 1) × (n − 1) / df."""
        clusters, sums = _merged(self.lots)
        factor = len(clusters) / max(len(clusters) - 1, 1) * (count - 1) / df
        spreads, directions = np.linalg.eigh(self.twice - self.once @ self.once)
        blind = directions[:, spreads < _CONFINED]
        return Sandwich(factor * sums.T @ sums, blind @ blind.T, n_clusters=len(clusters))


def _merged(lots: list[_Sums]) -> _Sums:
    clusters, sums = map(np.concatenate, zip(*lots, strict=True))
    return _by_cluster(clusters, sums, np.ones(len(clusters)))


def _by_cluster(clusters: Codes, rows: Floats, factors: Floats) -> _Sums:
    distinct, places = np.unique(clusters, return_inverse=True)
    shape = len(distinct), len(rows)
    return distinct, sparse.csc_array((factors, places, np.arange(len(rows) + 1)), shape) @ rows
