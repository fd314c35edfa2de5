"""A linear model's coefficients in the columns' own units, to the last digit where that matters."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from leastwise.arrays import Floats, Mask, Progress
from leastwise.errors import Invalid
from leastwise.features.basis import reference_terms
from leastwise.features.blueprint import Blueprint
from leastwise.features.rows import HELD_OUT, Rows
from leastwise.models.alpha_search import AlphaSearch
from leastwise.models.model import CoefficientPath, Model
from leastwise.models.predictor import Linear, Predictor
from leastwise.models.study import Study
from leastwise.models.training import Training
from leastwise.solvers.doubled import Doubled
from leastwise.solvers.refinement import precise_gradient, refine

# Refinement is all but free on a small fit. A large one gets it only if it would gain digits.
_SMALL_CELLS = 50_000
_WELL_CONDITIONED = 100
_TERMS_ON_THE_PATH = 50


@dataclass(frozen=True)
class RawTerms:
    """The change from a training set's design to the constant and the raw terms."""

    training: Training

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return _raw_matrix(self.training.blueprint)

    @cached_property
    def reported(self) -> Mask:
        """Without a penalty, first levels are part of the intercept, and are not listed."""
        training, layout = self.training, self.training.blueprint.layout
        hidden = np.zeros(layout.n_terms, np.bool_)
        if not training.scaling.penalised:
            means, intercept = training.summary.mean, training.scaling.intercept
            hidden[: layout.width] = reference_terms(layout, means, intercept)
            hidden[layout.width :][:1] = True
        return ~hidden

    @property
    def names(self) -> list[str | None]:
        pairs = zip(self.training.blueprint.layout.names, self.reported, strict=True)
        return [name if is_reported else None for name, is_reported in pairs]

    def of(self, function: Linear, refined: Doubled | None) -> Floats:
        """The intercept, then a coefficient for each term."""
        raw = _in_raw_terms(self.matrix, function.intercept, function.weights)
        if refined is not None and np.isfinite(raw).all():
            raw[: 1 + self.training.summary.width] = self._exactly(refined)
        if not np.isfinite(raw).all():
            raise Invalid(
                "In the columns' own units, the coefficients overflow. Bring the columns to more "
                "moderate units, or lower `degree`."
            )
        return raw + 0.0  # no negative zeros

    def _exactly(self, refined: Doubled) -> list[float]:
        width = self.training.summary.width
        pairs = zip(refined.high[: width + 1], refined.low[: width + 1], strict=True)
        *weights, intercept = [Fraction(high) + Fraction(low) for high, low in pairs]
        totals = [intercept] + [Fraction()] * width
        for raw, term, share in self.training.blueprint.raw_shares(Fraction):
            totals[raw] += share * weights[term]
        return list(map(float, totals))

    def path(self, search: AlphaSearch, predictor: Predictor) -> CoefficientPath:
        layout, fits = predictor.blueprint.layout, search.path
        on_design = np.hstack([fits.slopes, fits.effects])[:, : layout.n_terms]
        strengths = np.abs(on_design[search.chosen]) + 1e-6 * np.abs(on_design).max(axis=0)
        strongest = np.argsort(-strengths * predictor.term_sds)[:_TERMS_ON_THE_PATH]
        raw = np.vstack([(self.matrix @ fits.slopes.T)[1:], fits.effects.T])
        return CoefficientPath(
            alpha=search.alphas.tolist(),
            coefficients={
                layout.names[i]: np.nan_to_num(raw[i]).tolist() for i in sorted(strongest)
            },
        )


def _raw_matrix(blueprint: Blueprint) -> sparse.csr_array:
    """(1 + width, width)"""
    width = blueprint.layout.width
    raw, term, share = np.reshape(list(blueprint.raw_shares(float)), (-1, 3)).T
    return sparse.csr_array((share, (raw.astype(int), term.astype(int))), (1 + width, width))


def _in_raw_terms(matrix: sparse.csr_array, intercept: float, weights: Floats) -> Floats:
    width = matrix.shape[1]
    raw = np.append(matrix @ weights[:width], weights[width:])
    raw[0] += intercept
    return raw


def describes_its_predictor(model: Model) -> bool:
    """Whether `intercept` and `coefficients` are those that the model predicts with."""
    function, blueprint = model.predictor.function, model.predictor.blueprint
    if not isinstance(function, Linear):
        return model.intercept is None and model.coefficients is None
    if model.intercept is None or model.coefficients is None:
        return False
    shown = [model.intercept, *(model.coefficients.get(name, 0) for name in blueprint.layout.names)]
    matrix = _raw_matrix(blueprint)
    errors = np.abs(shown - _in_raw_terms(matrix, function.intercept, function.weights))
    # Against all that cancels on the way, and not against the little that may be left.
    sizes = _in_raw_terms(abs(matrix), abs(function.intercept), np.abs(function.weights))
    return not (errors > 1e-9 * sizes + 1e-300).any()


def refine_least_squares(
    study: Study, training: Training, function: Linear, progress: Progress
) -> tuple[Linear, Doubled | None]:
    """The improved function and its doubled-precision form, or the same function and None."""
    layout, summary, solved = training.blueprint.layout, training.summary, training.least_squares
    is_small = summary.count * summary.width <= _SMALL_CELLS
    if not (is_small or layout.has_products or solved.condition > _WELL_CONDITIONED):
        return function, None

    def gradient(solution: Doubled) -> Doubled:
        work = partial(_gradient, training.blueprint, solution)
        return study.dataset.total(work, layout.block_rows, progress)

    effects = function.weights[layout.width :] if layout.grouped else np.zeros(1)
    refined = refine(
        np.append(function.weights[: layout.width], function.intercept + effects),
        training.whitening.inverse,
        summary.weights if training.scaling.intercept else np.array([np.inf]),
        training.whitening.means,
        solved.condition,
        gradient,
    )
    slopes, intercepts = np.split(refined.high, [layout.width])
    weights = np.append(slopes, intercepts - intercepts[0])[: layout.n_terms]
    return Linear(intercept=intercepts[0], weights=weights), refined


def _gradient(blueprint: Blueprint, solution: Doubled, rows: Rows) -> Doubled:
    rows = rows.where(rows.part != HELD_OUT)
    design, groups = blueprint.design(rows.numbers, rows.codes), blueprint.groups(rows.codes)
    errors = blueprint.rounding_errors(rows.numbers, design)
    return precise_gradient(design, errors, rows.response, rows.weights, groups, solution)
