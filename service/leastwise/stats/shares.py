"""Whether some kind of row takes another share of a new sample than it took of an old one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from leastwise.arrays import Floats, Indices

_ROWS_A_BIN = 5  # expected in the smaller sample, for chi-square to hold


@dataclass(frozen=True)
class Shares:
    """For each kind of row: its shares of the two samples, and the p-value of their difference."""

    old: Floats
    new: Floats
    p_values: Floats

    @classmethod
    def of(
        cls, old: ArrayLike, n_old: int, new: ArrayLike, n_new: int, only_rises: bool = False
    ) -> Self:
        """The G-test of each pair of counts. With Yates's correction it is close to Fisher's."""
        before, now = np.atleast_1d(old), np.atleast_1d(new)
        if not (n_old and n_new):
            return cls(*np.empty((3, 0)))
        if only_rises:
            before = np.minimum(before, now * n_old / n_new)
        observed = np.array([before, n_old - before, now, n_new - now], float)
        share = (before + now) / (n_old + n_new)
        expected = np.outer([n_old, n_old, n_new, n_new], 1) * np.array([share, 1 - share] * 2)
        observed -= np.clip(observed - expected, -0.5, 0.5)
        statistics = 2 * special.kl_div(observed, expected).sum(axis=0)
        return cls(before / n_old, now / n_new, special.chdtrc(1, np.maximum(statistics, 0)))

    @classmethod
    def of_risers(cls, old: Indices, new: Indices) -> Self:
        """The share of all the levels that rose, tested by Pearson's chi-square.

        This finds a change that is spread over many levels. The rarer ones are pooled into bins by
        the two samples' counts together, which leaves the test valid.
        """
        n_old, n_new, both = int(old.sum()), int(new.sum()), old + new
        order = np.argsort(both, kind="stable")[np.count_nonzero(both == 0) :]
        n_bins = min(n_old, n_new) // _ROWS_A_BIN
        bins = (np.cumsum(both[order]) - both[order] / 2) * n_bins // max(n_old + n_new, 1)
        bins = np.unique(bins, return_inverse=True)[1]
        if bins.max(initial=0) == 0:
            return cls(*np.empty((3, 0)))
        before, now = (np.bincount(bins, counts[order]) / counts.sum() for counts in (old, new))
        statistic = n_old * n_new * np.sum((now - before) ** 2 / (n_old * before + n_new * now))
        rose, p_value = now > before, special.chdtrc(len(now) - 1, statistic)
        return cls(*np.array([[before[rose].sum()], [now[rose].sum()], [p_value]]))

    @property
    def effect_sizes(self) -> Floats:
        """Cohen's h, by which 50% to 60%, 5% to 10% and 0 to 1% are changes of about one size."""
        before, now = np.arcsin(np.sqrt(np.minimum([self.old, self.new], 1)))
        return np.asarray(2 * np.abs(now - before))
