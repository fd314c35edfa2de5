"""Finds the pairs of columns whose joint effect shows in the residuals.

Each pair is scored from a two-way histogram, as if its terms were unrelated to each other and to
those already fitted. The score is the gain in log marginal likelihood at the best prior variance.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from leastwise.arrays import Floats, compiled
from leastwise.solvers.additive.bases import N_SHAPES, Basis, learn_basis
from leastwise.solvers.additive.design import Effect
from leastwise.solvers.additive.posterior import Evidence
from leastwise.solvers.additive.sample import Kind, Sample

_FEWEST_COLUMNS, _MOST_COLUMNS, _ROWS_A_COLUMN = 20, 40, 500  # that are tried in pairs
_WEAKEST = 0.02  # of the best score: weaker pairs wait until the strong ones are out of the way


class ScoredPair(NamedTuple):
    effect: Effect
    score: float
    variances: Floats  # to start from
    evidence: Evidence


class PairSearch:
    """Remembers which pairs were tried and which were taken."""

    def __init__(
        self, kinds: Sequence[Kind], forced: Sequence[tuple[int, int]], most: int | None
    ) -> None:
        self._kinds, self._forced, self._room = kinds, forced, math.inf if most is None else most
        self._sides: dict[int, Basis | None] = {}
        self._tried: dict[frozenset[int], Effect] = {}
        self._taken: set[Effect] = set()

    @property
    def n_tried(self) -> int:
        return len(self._tried)

    def find(
        self,
        strengths: dict[int, float],
        sample: Sample,
        residuals: Floats,
        noise: float,
        most: int,
    ) -> list[ScoredPair]:
        """Any forced pairs that are still to come, and the `most` best among the strong columns."""
        found = _score(self._untaken(self._forced, sample), sample, residuals, noise)
        self._taken.update(pair.effect for pair in found)
        if most := int(min(most, self._room)):
            ranked = sorted(strengths, key=strengths.__getitem__, reverse=True)
            ranked = [column for column in ranked if self._kinds[column] != "holiday"]
            count = min(max(len(sample) // _ROWS_A_COLUMN, _FEWEST_COLUMNS), _MOST_COLUMNS)
            pairs = self._untaken(list(combinations(ranked[:count], 2)), sample)
            best = _convincing(_score(pairs, sample, residuals, noise), most)
            self._taken.update(pair.effect for pair in best)
            found, self._room = found + best, self._room - len(best)
        return found

    def _untaken(self, pairs: Sequence[tuple[int, int]], sample: Sample) -> list[Effect]:
        """A pair's sides have fewer knots than curves. A column that does not vary has no side."""
        knots = min(max(int(np.sqrt(len(sample)) / 3), 6), 24)
        for column in {column for pair in pairs for column in pair} - set(self._sides):
            kind = self._kinds[column]
            self._sides[column] = learn_basis(sample, column, kind, knots, for_pairs=True)
        effects = []
        for pair in pairs:
            first, second = (self._sides[column] for column in sorted(pair))
            if first and second:
                effects.append(self._tried.setdefault(frozenset(pair), Effect((first, second))))
        return [effect for effect in effects if effect not in self._taken]


def luckiest_score(n_tried: int) -> float:
    """About the best that any of so many pairs gets by chance."""
    return 1 + math.log(max(n_tried, 1)) / 2


def _score(
    pairs: Sequence[Effect], sample: Sample, residuals: Floats, noise: float
) -> list[ScoredPair]:
    pulls = sample.weights * residuals / noise
    # Each row's own residual mostly sets its variance, so that a few outliers can't make a pair.
    spreads = 0.8 * pulls**2 + 0.2 * sample.weights * np.mean(pulls * residuals) / noise

    def scored(pair: Effect) -> ScoredPair:
        precision = pair.products(sample, spreads, squared=True)
        evidence = Evidence(precision, pair.products(sample, pulls))
        score, variance, shape = _best_variance(pair.spectra, *evidence, noise)
        variances = np.full(N_SHAPES, variance / 8)
        variances[shape] = variance
        return ScoredPair(pair, score, variances, evidence)

    return list(map(scored, pairs))


def _convincing(scored: Sequence[ScoredPair], most: int) -> list[ScoredPair]:
    ranked = sorted(scored, key=lambda pair: -pair.score)[:most]
    luck = luckiest_score(len(scored))
    return [pair for pair in ranked if pair.score > max(luck, _WEAKEST * ranked[0].score)]


@compiled(fastmath={"reassoc", "contract"})
def _best_variance(
    spectra: Floats, precision: Floats, pull: Floats, noise: float
) -> tuple[float, float, int]:
    """The score, the variance and the shape: smooth along both sides, or rough along both."""
    best = 0.0, 1e-3 * noise, 0
    for shape in (0, N_SHAPES - 1):
        variance = 3e-4 * noise
        while variance < 30 * noise:
            gain, cost, product = 0.0, 0.0, 1.0
            for term in range(len(pull)):
                prior = variance * spectra[term, shape]
                widening = 1 + prior * precision[term]
                gain += pull[term] ** 2 * prior / widening
                product *= widening
                if product > 1e200:  # one logarithm serves many terms
                    cost, product = cost + np.log(product), 1.0
            score = (gain - cost - np.log(product)) / 2
            if score > best[0]:
                best = score, variance, shape
            elif score < best[0] - 2:
                break
            variance *= 3
    return best
