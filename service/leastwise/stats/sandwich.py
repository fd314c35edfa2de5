"""The middle of a robust covariance matrix, summed over consecutive blocks of rows.

Scores are residual × whitened coordinates, with the intercept's first. The bread is then I.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from leastwise.arrays import Floats, Mask

Covariance = Literal["classical", "hc3", "newey_west"]
StandardErrors = Covariance | Literal["cluster"]

_FULL_LEVERAGE = 1 - 1e-9


def newey_west_lags(count: int) -> int:
    """The rule of Newey and West (1994)."""
    return int(4 * (count / 100) ** (2 / 9))


@dataclass(frozen=True)
class Sandwich:
    meat: Floats
    blind: Floats  # directions that one row or cluster decides, so that no residual speaks of them
    n_clusters: int | None = None

    def blind_to(self, directions: Floats) -> Mask:
        """For each row of `directions`, whose length is about 1."""
        return np.asarray(((directions @ self.blind) * directions).sum(axis=1) > 1e-8)


@dataclass(frozen=True)
class RowSums:
    """For rows that are independent, or related to their neighbours only."""

    meat: Floats
    blind: Floats
    lags: int
    head: Floats  # the first and last `lags` scores, which pair with the neighbouring blocks'
    tail: Floats

    @classmethod
    def hc3(cls, coordinates: Floats, residuals: Floats, leverage: Floats) -> Self:
        """MacKinnon and White (1985)."""
        inflated = residuals / np.where(leverage < _FULL_LEVERAGE, 1 - leverage, np.inf)
        return cls.newey_west(coordinates, inflated, leverage, lags=0)

    @classmethod
    def newey_west(
        cls, coordinates: Floats, residuals: Floats, leverage: Floats, lags: int
    ) -> Self:
        """Bartlett's weights are those of a moving sum over lags + 1 rows."""
        scores = coordinates * residuals[:, None]
        running = np.cumsum(np.pad(scores, ((lags + 1, lags), (0, 0))), axis=0) if lags else scores
        windows = running[lags + 1 :] - running[: -lags - 1] if lags else scores
        alone = coordinates[leverage >= _FULL_LEVERAGE]
        head, tail = scores[:lags].copy(), scores[::-1][:lags].copy()
        return cls(windows.T @ windows / (lags + 1), alone.T @ alone, lags, head, tail)

    def __add__(self, later: Self) -> "RowSums":
        lags = self.lags
        apart = np.add.outer(np.arange(len(self.tail)), np.arange(len(later.head))) + 1
        across = self.tail.T @ np.maximum(1 - apart / (lags + 1), 0) @ later.head
        return RowSums(
            self.meat + later.meat + across + across.T,
            self.blind + later.blind,
            lags,
            np.vstack([self.head, later.head])[:lags],
            np.vstack([later.tail, self.tail])[:lags],
        )

    def sandwich(self, count: int, df: int) -> Sandwich:
        return Sandwich(self.meat, self.blind)
