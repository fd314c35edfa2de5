"""A linear function's coefficients in the columns' own units.

The function weighs centred, scaled terms, which is what keeps its digits. Users want the
coefficients of x and x², not of (x − 3) / 4 and its square. Multiplying those out is a linear map.
"""

from itertools import compress

import numpy as np
from scipy import sparse

from leastwise.arrays import Floats
from leastwise.errors import Invalid
from leastwise.features.blueprint import Blueprint
from leastwise.features.group_terms import listed_terms
from leastwise.model.functions.grouped import Grouped, GroupedLinear
from leastwise.model.functions.linear import Linear
from leastwise.model.model import Model
from leastwise.model.predictor import Predictor

Equation = tuple[float | None, dict[str, float] | None]  # an intercept and coefficients

OVERFLOW = (
    "In the columns' own units, the coefficients overflow. Bring the columns to more moderate "
    "units, or lower `degree`."
)


def raw_matrix(blueprint: Blueprint) -> sparse.csr_array:
    """(1 + width, width): from weights on the design to a constant and raw coefficients."""
    width = blueprint.layout.width
    raw, term, share = np.reshape(list(blueprint.raw_shares(float)), (-1, 3)).T
    return sparse.csr_array((share, (raw.astype(int), term.astype(int))), (1 + width, width))


def in_raw_terms(matrix: sparse.csr_array, intercept: float, weights: Floats) -> Floats:
    width = matrix.shape[1]
    raw = np.append(matrix @ weights[:width], weights[width:])
    raw[0] += intercept
    return raw


def member_coefficients(predictor: Predictor, penalised: bool, intercept: bool) -> list[Equation]:
    """For each member of a grouped function."""
    function = predictor.grouped
    if not isinstance(function, GroupedLinear):
        return [(None, None)] * len(function.term_means)
    layout = predictor.blueprint.layout.ungrouped
    raw = function.scales.in_raw_terms(layout, function.intercepts, function.weights)
    if not np.isfinite(raw).all():
        raise Invalid(OVERFLOW)
    listed = listed_terms(layout, function.term_means, penalised, intercept).tolist()
    return [
        (constant, dict(compress(zip(layout.names, values, strict=True), shown)))
        for (constant, *values), shown in zip(raw.tolist(), listed, strict=True)
    ]


def _describes_its_members(model: Model, function: Grouped) -> bool:
    if model.groups is None or model.pooled is None:
        return False
    equations = member_coefficients(model.predictor, penalised=True, intercept=True)
    groups = [*model.groups.values(), model.pooled]
    for group, member in zip(groups, [*function.owners, function.pooled], strict=True):
        intercept, coefficients = equations[member]
        shown = (group.coefficients or {}).items()
        if group.intercept != intercept or not shown <= (coefficients or {}).items():
            return False
    return True


def describes_its_predictor(model: Model) -> bool:
    """Whether `intercept` and `coefficients` are those that the model predicts with."""
    function, blueprint = model.predictor.function, model.predictor.blueprint
    if isinstance(function, Grouped) and not _describes_its_members(model, function):
        return False
    if not isinstance(function, Linear):
        return model.intercept is None and model.coefficients is None
    if model.intercept is None or model.coefficients is None:
        return False
    shown = [model.intercept, *(model.coefficients.get(name, 0) for name in blueprint.layout.names)]
    matrix = raw_matrix(blueprint)
    errors = np.abs(shown - in_raw_terms(matrix, function.intercept, function.weights))
    # A raw coefficient can be a small difference of large numbers. Its rounding error goes by the
    # size of those, so that is what the errors are measured against.
    sizes = in_raw_terms(abs(matrix), abs(function.intercept), np.abs(function.weights))
    return not (errors > 1e-9 * sizes + 1e-300).any()
