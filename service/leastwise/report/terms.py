"""A linear model's terms: its equation and its table of coefficients."""

from dataclasses import dataclass

from leastwise.model.functions.linear import Linear
from leastwise.model.model import Model
from leastwise.stats.inference import TermInference

_IN_EQUATION, _IN_TABLE = 16, 500


@dataclass(frozen=True)
class Coefficient:
    term: str
    estimate: float
    effect: float  # of one standard deviation of the term
    inference: TermInference | None
    vif: float | None


@dataclass(frozen=True)
class Terms:
    count: int
    equation: list[Coefficient] | None  # whole or absent: a term means little without the others
    table: list[Coefficient]  # if there are too many, the strongest, in the model's order


def terms_of(model: Model) -> Terms | None:
    predictor = model.predictor
    if model.coefficients is None or not isinstance(predictor.function, Linear):
        return None
    standardised = (predictor.function.weights * predictor.term_sds).tolist()
    effects = dict(zip(predictor.blueprint.layout.names, standardised, strict=True))
    inference = model.inference.coefficients if model.inference else {}
    vif = (model.diagnostics and model.diagnostics.vif) or {}
    listed = [
        Coefficient(term, estimate, effects.get(term, 0.0), inference.get(term), vif.get(term))
        for term, estimate in model.coefficients.items()
    ]
    ranked = sorted(range(len(listed)), key=lambda place: -abs(listed[place].effect))
    in_use = [coefficient for coefficient in listed if coefficient.estimate]
    equation = in_use if len(in_use) <= _IN_EQUATION else None
    return Terms(len(listed), equation, [listed[place] for place in sorted(ranked[:_IN_TABLE])])
