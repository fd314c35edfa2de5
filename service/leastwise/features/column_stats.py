"""The first pass over the training rows: means, ranges, gaps and levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.arrays import EPSILON, Codes, Floats, Indices, Mask, compiled
from leastwise.errors import Invalid, quote
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Layout
from leastwise.features.rows import HELD_OUT, Rows
from leastwise.solvers.doubled import Doubled, two_sum


@dataclass(frozen=True)
class ColumnStats:
    """Sums are kept for each part, so that a fold can learn from its own rows alone.

    Doubled precision gives a mean the same bits however the rows are cut into blocks.
    """

    sums: Doubled  # (parts, 2, numeric columns): Σ weight × value, and Σ weight, without gaps
    gaps: Floats  # (numeric columns,)
    lows: Floats
    highs: Floats
    level_counts: list[Indices]  # for each category; the gap is last
    count: int

    @classmethod
    def of(cls, n_parts: int, n_levels: Sequence[int], rows: Rows) -> Self:
        training = rows.part != HELD_OUT
        level_counts = [
            np.roll(np.bincount(rows.codes[:, place][training] + 1, minlength=size + 1), -1)
            for place, size in enumerate(n_levels)
        ]
        high, low, gaps, lows, highs = _scan(rows.numbers, rows.weights, rows.part, n_parts)
        count = int(np.count_nonzero(training))
        return cls(Doubled(high, low), gaps, lows, highs, level_counts, count)

    def __add__(self, other: Self) -> "ColumnStats":
        return ColumnStats(
            self.sums + other.sums,
            self.gaps + other.gaps,
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
            [a + b for a, b in zip(self.level_counts, other.level_counts, strict=True)],
            self.count + other.count,
        )

    def blueprint(self, layout: Layout, centred: bool, parts: Sequence[int]) -> Blueprint:
        """The blueprint that these parts' rows give."""
        high, low = self.sums.high, self.sums.low
        total = Doubled(np.zeros_like(high[0]), np.zeros_like(high[0]))
        sums, weights = sum((Doubled(high[part], low[part]) for part in parts), total).high
        sizes = np.maximum(np.abs(self.lows), np.abs(self.highs))
        self._refuse(layout, self.lows > self.highs, "has only gaps in the rows to fit. Exclude it")
        self._refuse(
            layout, ~np.isfinite(sums + 2 * sizes), "is too large to sum. Change its units"
        )
        means = np.divide(sums, weights, out=self.lows.copy(), where=weights > 0)
        factors = scale_factors(self.lows, self.highs, centred)
        if layout.exposure is not None:  # it is no term: see `Rate`
            factors[layout.number_places[layout.exposure]] = 0
        return Blueprint(
            layout=layout,
            centres=means if centred else np.zeros_like(means),
            factors=factors,
            means=means,
            imputed=(self.gaps > 0).tolist(),
            lows=self.lows,
            highs=self.highs,
        )

    @staticmethod
    def _refuse(layout: Layout, faulty: Mask, fault: str) -> None:
        if faulty.any():
            raise Invalid(f"Column {quote(layout.numbers[faulty.argmax()].name)} {fault}.")


def scale_factors(lows: Floats, highs: Floats, centred: bool) -> Floats:
    """The `factors` of a `Blueprint`."""
    sizes = np.maximum(np.abs(lows), np.abs(highs))
    reach = highs - lows if centred else sizes
    varies = reach > np.maximum(16 * EPSILON * sizes, 1e-300)
    return np.asarray(np.ldexp(varies.astype(float), -np.frexp(reach)[1]))


@compiled()
def _scan(
    numbers: Floats, weights: Floats, parts: Codes, n_parts: int
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    width = numbers.shape[1]
    high, low = np.zeros((n_parts, 2, width)), np.zeros((n_parts, 2, width))
    gaps, lows, highs = np.zeros(width), np.full(width, np.inf), np.full(width, -np.inf)
    whole = np.zeros((2, n_parts))  # the weight of rows with no gap, which every column shares
    for i in range(len(parts)):
        if parts[i] == HELD_OUT:
            continue
        part, weight, n_gaps = np.uint32(parts[i]), weights[i], 0
        for j in range(width):
            value = numbers[i, j]
            n_gaps += np.isnan(value)
            lows[j] = value if value < lows[j] else lows[j]
            highs[j] = value if value > highs[j] else highs[j]
            weighted = 0.0 if np.isnan(value) else weight * value
            high[part, 0, j], error = two_sum(high[part, 0, j], weighted)
            low[part, 0, j] += error
        if not n_gaps:
            whole[0, part], error = two_sum(whole[0, part], weight)
            whole[1, part] += error
            continue
        for j in range(width):
            gaps[j] += np.isnan(numbers[i, j])
            filled = 0.0 if np.isnan(numbers[i, j]) else weight
            high[part, 1, j], error = two_sum(high[part, 1, j], filled)
            low[part, 1, j] += error
    for each in range(n_parts):
        for j in range(width):
            high[each, 1, j], error = two_sum(high[each, 1, j], whole[0, each])
            low[each, 1, j] += error + whole[1, each]
    return high, low, gaps, lows, highs
