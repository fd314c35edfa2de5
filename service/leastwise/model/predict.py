"""Predictions for a table, with intervals and contributions on request."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from leastwise.arrays import Floats, Mask
from leastwise.errors import Invalid, Notice
from leastwise.features.expanded import Expanded
from leastwise.model.inputs import Inputs, read_inputs
from leastwise.model.model import Model
from leastwise.model.options import PredictOptions
from leastwise.model.predictor import Predictor
from leastwise.tables.table import Table


@dataclass(slots=True)
class Prediction:
    predictions: Floats
    warnings: list[Notice]
    rows_outside: int
    lower: Floats | None = None
    upper: Floats | None = None
    baseline: float | None = None
    contributions: dict[str, Floats] | None = None


def predict(model: Model, table: Table, options: PredictOptions) -> Prediction:
    predictor = model.predictor
    inputs = read_inputs(predictor.blueprint, table, options.unseen == "average")
    responses = predictor.respond(inputs.numbers, inputs.codes)
    predictions = finite(predictor.link.to_target(responses), table)
    prediction = Prediction(predictions, inputs.warnings, inputs.rows_outside)
    if options.interval is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            margins = _margins(model, inputs, responses, options.interval, options.interval_type)
            if inputs.averaged:
                margins = np.hypot(margins, _doubt(predictor, inputs, options.interval))
        prediction.lower = finite(predictor.link.to_target(responses - margins), table)
        prediction.upper = finite(predictor.link.to_target(responses + margins), table)
    elif options.interval_type == "confidence":
        raise Invalid("`interval_type` needs `interval`, such as interval=0.95.")
    if options.explain:
        prediction.baseline, prediction.contributions = _explain(predictor, inputs)
    return prediction


def finite(values: Floats, table: Table, wanted: Mask | None = None) -> Floats:
    sound = np.isfinite(values) if wanted is None else np.isfinite(values) | ~wanted
    if np.count_nonzero(sound) < len(values):
        raise Invalid(
            f"The prediction for {table.locate(int(sound.argmin()))} overflows: its values are far "
            "beyond any that the model was fitted on."
        )
    return values


def _margins(model: Model, inputs: Inputs, responses: Floats, level: float, kind: str) -> Floats:
    if exact := model.exact_intervals:

        def exact_margins(rows: Expanded) -> Floats:
            return exact.margins(rows.design, rows.strata, level, for_mean=kind == "confidence")

        return model.predictor.by_blocks(exact_margins, inputs.numbers, inputs.codes)
    if kind == "confidence":
        raise Invalid(
            "interval_type=confidence needs an unweighted ols model that has `inference` and no "
            "`heteroscedastic` finding. For this model, ask for a prediction interval."
        )
    if model.conformal_intervals is None:
        raise Invalid(
            "This model's intervals come from held-out rows, and it was fitted with none. "
            "Fit it again with cv=5 or a `test_size`."
        )
    return model.conformal_intervals.margins(responses, level)


def _doubt(predictor: Predictor, inputs: Inputs, level: float) -> Floats:
    """A further margin for each row: its unseen cells could have had any of the usual effects."""
    variances = [rows * predictor.variance_due_to(name) for name, rows in inputs.averaged.items()]
    return np.asarray(special.ndtri((1 + level) / 2) * np.sqrt(np.sum(variances, axis=0)))


def _explain(predictor: Predictor, inputs: Inputs) -> tuple[float, dict[str, Floats]]:
    function = predictor.function
    baseline = function.baseline(predictor.term_means)
    columns = predictor.by_blocks(function.contributions, inputs.numbers, inputs.codes).T.copy()
    return baseline, dict(zip(predictor.blueprint.layout.order, columns, strict=True))
