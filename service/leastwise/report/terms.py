"""A linear model's terms: its equation, its coefficient table and its standardised effects."""

from dataclasses import dataclass

from leastwise.model.functions.linear import Linear
from leastwise.model.model import Model
from leastwise.report.charts import Bar, Bars
from leastwise.report.wording import response_name
from leastwise.stats.inference import TermInference

_IN_EQUATION, _IN_CHART, _IN_TABLE = 16, 20, 100


@dataclass(frozen=True)
class Coefficient:
    term: str
    estimate: float
    effect: float  # of one standard deviation of the term
    inference: TermInference | None
    vif: float | None


@dataclass(frozen=True)
class Terms:
    """Where there are too many to list, the strongest, in the model's order."""

    count: int
    equation: list[Coefficient]
    left_out: int  # of the equation, and not zero
    table: list[Coefficient]
    chart: Bars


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

    def strongest(count: int) -> list[Coefficient]:
        return [listed[place] for place in sorted(ranked[:count])]

    bars = [Bar(listed[place].term, listed[place].effect) for place in ranked[:_IN_CHART]]
    caption = f"How far {response_name(model)} moves when a term rises by one standard deviation."
    if predictor.blueprint.layout.has_products:
        caption += " Powers and products are of the centred columns here."
    if len(bars) < len(listed):
        caption += f" The {len(bars)} strongest of {len(listed):,} terms."
    chart = Bars("Standardised effects", bars, caption, from_zero=True)
    left_out = sum(listed[place].estimate != 0 for place in ranked[_IN_EQUATION:])
    return Terms(len(listed), strongest(_IN_EQUATION), left_out, strongest(_IN_TABLE), chart)


def strongest_features(model: Model) -> list[str]:
    """A model with no `importance` keeps the table's order."""
    return [entry.column for entry in model.importance or []] or [f.name for f in model.features]
