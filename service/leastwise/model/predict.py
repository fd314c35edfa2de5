"""Predictions for a table, with intervals and contributions on request."""

from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.errors import Invalid, Notice
from leastwise.model.bounds import bounds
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
    if model.forecast:
        prediction.warnings += model.forecast.warnings(predictor.blueprint, inputs.numbers, None)
    if options.interval is not None:
        for_mean = options.interval_type == "confidence"
        lower, upper = bounds(model, inputs, responses, options.interval, for_mean)
        prediction.lower = finite(predictor.link.to_target(lower), table)
        prediction.upper = finite(predictor.link.to_target(upper), table)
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


def _explain(predictor: Predictor, inputs: Inputs) -> tuple[float, dict[str, Floats]]:
    function = predictor.function
    baseline = function.baseline(predictor.term_means)
    columns = predictor.by_blocks(function.contributions, inputs.numbers, inputs.codes).T.copy()
    return baseline, dict(zip(predictor.blueprint.layout.order, columns, strict=True))
