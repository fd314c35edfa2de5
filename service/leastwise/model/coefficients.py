"""A linear function's coefficients in the columns' own units.

The function weighs centred, scaled terms, which is what keeps its digits. Users want the
coefficients of x and x², not of (x − 3) / 4 and its square. Multiplying those out is a linear map.
"""

import numpy as np
from scipy import sparse

from leastwise.arrays import Floats
from leastwise.features.blueprint import Blueprint
from leastwise.model.functions.linear import Linear
from leastwise.model.model import Model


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


def describes_its_predictor(model: Model) -> bool:
    """Whether `intercept` and `coefficients` are those that the model predicts with."""
    function, blueprint = model.predictor.function, model.predictor.blueprint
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
