"""Finds the pairs of columns whose joint effect shows in the residuals.

Each pair is scored from a two-way histogram, as if its terms were unrelated to each other and to
those already fitted. The score is the gain in log marginal likelihood at the best prior variance.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwise.arrays import Floats, compiled
from leastwise.solvers.additive.bases import N_SHAPES
from leastwise.solvers.additive.design import Effect
from leastwise.solvers.additive.posterior import Evidence
from leastwise.solvers.additive.sample import Sample

_WEAKEST = 0.02  # of the best score: weaker pairs wait until the strong ones are out of the way


class ScoredPair(NamedTuple):
    effect: Effect
    score: float
    variances: Floats  # to start from
    evidence: Evidence


def score_pairs(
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


def convincing(scored: Sequence[ScoredPair], most: int) -> list[ScoredPair]:
    """The best, of those that score more than the luckiest of so many is likely to by chance."""
    if not scored:
        return []
    ranked = sorted(scored, key=lambda pair: -pair.score)[:most]
    bar = max(1 + math.log(len(scored)) / 2, _WEAKEST * max(pair.score for pair in scored))
    return [pair for pair in ranked if pair.score > bar]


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
