"""The first look at the training rows: means, ranges, gaps and levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.arrays import EPSILON, Codes, Floats, Mask, compiled
from leastwise.errors import Invalid, quote
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Layout
from leastwise.features.rows import HELD_OUT, Rows


@dataclass(frozen=True)
class Survey:
    """Sums are kept for each part, so that a fold can learn from its own rows alone."""

    sums: Floats  # (parts, numeric columns)
    weights: Floats  # the same shape: of the cells that are not gaps
    gaps: Floats  # (numeric columns,)
    lows: Floats
    highs: Floats
    level_counts: list[Floats]  # for each category; the gap is last
    count: int

    @classmethod
    def of(cls, n_parts: int, n_levels: Sequence[int], rows: Rows) -> Self:
        training = rows.part != HELD_OUT
        level_counts = [
            np.roll(np.bincount(rows.codes[:, place] + 1, training, size + 1), -1)
            for place, size in enumerate(n_levels)
        ]
        moments = _scan(rows.numbers, rows.weights, rows.part, n_parts)
        return cls(*moments, level_counts, int(np.count_nonzero(training)))

    def __add__(self, other: Self) -> "Survey":
        return Survey(
            self.sums + other.sums,
            self.weights + other.weights,
            self.gaps + other.gaps,
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
            [a + b for a, b in zip(self.level_counts, other.level_counts, strict=True)],
            self.count + other.count,
        )

    def blueprint(self, layout: Layout, centred: bool, parts: Sequence[int]) -> Blueprint:
        """The blueprint that these parts' rows give."""
        sums, weights = self.sums[list(parts)].sum(axis=0), self.weights[list(parts)].sum(axis=0)
        sizes = np.maximum(np.abs(self.lows), np.abs(self.highs))
        self._refuse(layout, self.lows > self.highs, "has only gaps in the rows to fit. Exclude it")
        self._refuse(
            layout, ~np.isfinite(sums + 2 * sizes), "is too large to sum. Change its units"
        )
        means = np.divide(sums, weights, out=self.lows.copy(), where=weights > 0)
        reach = self.highs - self.lows if centred else sizes
        varies = reach > np.maximum(16 * EPSILON * sizes, 1e-300)
        return Blueprint(
            layout=layout,
            centres=means if centred else np.zeros_like(means),
            factors=np.ldexp(varies.astype(float), -np.frexp(reach)[1]),
            means=means,
            imputed=(self.gaps > 0).tolist(),
            lows=self.lows,
            highs=self.highs,
        )

    @staticmethod
    def _refuse(layout: Layout, faulty: Mask, fault: str) -> None:
        if faulty.any():
            raise Invalid(f"Column {quote(layout.numbers[faulty.argmax()].name)} {fault}.")


@compiled()
def _scan(
    numbers: Floats, weights: Floats, parts: Codes, n_parts: int
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    width = numbers.shape[1]
    sums, totals = np.zeros((n_parts, width)), np.zeros((n_parts, width))
    gaps, lows, highs = np.zeros(width), np.full(width, np.inf), np.full(width, -np.inf)
    for i, part in enumerate(parts):
        if part == HELD_OUT:
            continue
        weight = weights[i]
        for j in range(width):
            value = numbers[i, j]
            is_gap = np.isnan(value)
            sums[part, j] += 0.0 if is_gap else weight * value
            totals[part, j] += 0.0 if is_gap else weight
            gaps[j] += 1.0 if is_gap else 0.0
            lows[j] = value if value < lows[j] else lows[j]
            highs[j] = value if value > highs[j] else highs[j]
    return sums, totals, gaps, lows, highs
