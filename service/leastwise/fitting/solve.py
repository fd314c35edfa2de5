"""The fifth step: fit the chosen candidate to all the training rows.

A linear model also gets its coefficients in the columns' own units. For least squares they are
refined to the last digit, by further passes in doubled precision.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from leastwise.algorithms.algorithm import Candidate
from leastwise.arrays import EPSILON, Floats, Mask, Progress
from leastwise.data.dataset import add_up
from leastwise.errors import Invalid
from leastwise.features.basis import reference_terms
from leastwise.features.blueprint import Blueprint
from leastwise.features.rows import Rows
from leastwise.model.coefficients import OVERFLOW, in_raw_terms, raw_matrix
from leastwise.model.functions.linear import Linear
from leastwise.model.model import CoefficientPath
from leastwise.model.predictor import Predictor
from leastwise.solvers.crossing import TOLERANCE
from leastwise.solvers.doubled import Doubled
from leastwise.solvers.refinement import precise_gradient, refine
from leastwise.training.alpha_search import AlphaSearch
from leastwise.training.solution import Solution
from leastwise.training.training import Training

# Refinement is all but free on a small fit. A large one gets it only if it would gain digits.
_SMALL_CELLS = 50_000
_WELL_CONDITIONED = 100
_TERMS_ON_THE_PATH = 50


@dataclass(frozen=True)
class Solved:
    solution: Solution
    terms: "RawTerms"
    raw: Floats | None  # a linear model's intercept, then a coefficient for each term

    @property
    def intercept(self) -> float | None:
        return None if self.raw is None else float(self.raw[0])

    @property
    def coefficients(self) -> dict[str, float] | None:
        if self.raw is None:
            return None
        named = zip(self.terms.names, self.raw[1:].tolist(), strict=True)
        return {name: value for name, value in named if name is not None}


def solve(candidate: Candidate, progress: Progress) -> Solved:
    algorithm, training = candidate.algorithm, candidate.training
    solution, terms = candidate.solve(progress), RawTerms(training)
    function, refined = solution.predictor.function, None
    if not isinstance(function, Linear):
        return Solved(solution, terms, None)
    if algorithm.is_least_squares and algorithm.standard_errors and _is_worth_refining(training):
        function, refined = _refine(training, function, progress)
        solution = replace(solution, predictor=training.predictor(function))
    return Solved(solution, terms, terms.of(function, refined))


@dataclass(frozen=True)
class RawTerms:
    """The change from a training set's design to the constant and the raw terms."""

    training: Training

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return raw_matrix(self.training.blueprint)

    @cached_property
    def reported(self) -> Mask:
        """Without a penalty, first levels are part of the intercept, and are not listed."""
        training, layout = self.training, self.training.blueprint.layout
        hidden = np.zeros(layout.n_terms, np.bool_)
        if not training.scaling.penalised:
            means, intercept = training.summary.mean, training.scaling.intercept
            hidden[: layout.width] = reference_terms(layout, means, intercept)
            hidden[[block.start for block in layout.absorbed]] = True
        if layout.exposure is not None:
            hidden[layout.terms_of[layout.exposure]] = True
        return ~hidden

    @property
    def names(self) -> list[str | None]:
        pairs = zip(self.training.blueprint.layout.names, self.reported, strict=True)
        return [name if is_reported else None for name, is_reported in pairs]

    def of(self, function: Linear, refined: Doubled | None) -> Floats:
        """The intercept, then a coefficient for each term."""
        raw = in_raw_terms(self.matrix, function.intercept, function.weights)
        if refined is not None and np.isfinite(raw).all():
            raw[: 1 + self.training.summary.width] = self._exactly(refined)
        if not np.isfinite(raw).all():
            raise Invalid(OVERFLOW)
        return raw + 0.0  # no negative zeros

    def _exactly(self, refined: Doubled) -> list[float]:
        width = self.training.summary.width
        pairs = zip(refined.high, refined.low, strict=True)
        *weights, intercept = [Fraction(high) + Fraction(low) for high, low in pairs]
        totals = [intercept] + [Fraction()] * width
        for raw, term, share in self.training.blueprint.raw_shares(Fraction):
            totals[raw] += share * weights[term]
        return list(map(float, totals))

    def path(self, search: AlphaSearch, predictor: Predictor) -> CoefficientPath:
        """For the terms that are strongest at the chosen alpha, or else anywhere on the path."""
        layout, weights = predictor.blueprint.layout, search.path
        strengths = np.abs(weights[search.chosen]) + 1e-6 * np.abs(weights).max(axis=0)
        strongest = np.argsort(-strengths * predictor.term_sds)[:_TERMS_ON_THE_PATH]
        slopes, effects = np.split(weights.T, [layout.width])
        raw = np.vstack([(self.matrix @ slopes)[1:], effects])
        return CoefficientPath(
            alpha=search.alphas.tolist(),
            coefficients={
                layout.names[i]: np.nan_to_num(raw[i]).tolist() for i in sorted(strongest)
            },
        )


def _is_worth_refining(training: Training) -> bool:
    is_small = training.summary.count * training.summary.width <= _SMALL_CELLS
    is_conditioned = training.least_squares.condition <= _WELL_CONDITIONED
    return is_small or training.blueprint.layout.has_products or not is_conditioned


def _refine(training: Training, function: Linear, progress: Progress) -> tuple[Linear, Doubled]:
    """The improved function, and in doubled precision its slopes and then its intercept."""
    layout, summary, solved = training.blueprint.layout, training.summary, training.least_squares

    def gradient(solution: Doubled) -> Doubled:
        work = partial(_gradient, training.blueprint, solution)
        return training.rows.total(work, layout.compact_rows, progress)

    def effects_of(sums: Floats) -> Floats:
        if summary.crossing is None:
            return sums / summary.weights * training.scaling.intercept
        # Below what doubled precision leaves of the response, the sums contradict each other.
        response = np.sqrt(summary.squares[-1] + summary.weight * summary.mean[-1] ** 2)
        floor = TOLERANCE * np.sqrt((sums**2 / summary.weights).sum()) + EPSILON**1.5 * response
        effects, _ = summary.crossing.solve(sums[:, None], np.array([floor]))
        return effects[:, 0]

    start = function.weights.copy() if layout.absorbed else np.append(function.weights, 0)
    start[layout.width :][: summary.sizes[0]] += function.intercept
    whitening = training.whitening
    refined = refine(
        start, whitening.inverse, effects_of, whitening.means, solved.condition, gradient
    )
    # The first level of each absorbed category goes into the intercept.
    firsts = [block.start for block in layout.absorbed] or [layout.width]
    intercept = add_up(Doubled(refined.high[[first]], refined.low[[first]]) for first in firsts)
    slopes, effects = np.split(refined.high, [layout.width])
    effects = effects - np.repeat(refined.high[firsts], summary.sizes)
    precise = Doubled(
        np.append(slopes, intercept.high), np.append(refined.low[: layout.width], intercept.low)
    )
    weights = np.append(slopes, effects)[: layout.n_terms]
    return Linear(intercept=intercept.high[0], weights=weights), precise


def _gradient(blueprint: Blueprint, solution: Doubled, rows: Rows) -> Doubled:
    design = blueprint.compact_design(rows.numbers, rows.codes)
    errors = blueprint.rounding_errors(rows.numbers, design)
    terms = design, errors, blueprint.layout.compact.places, blueprint.ones(rows.codes)
    return precise_gradient(*terms, rows.response, rows.weights, solution)
