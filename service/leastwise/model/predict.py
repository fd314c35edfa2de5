"""Predictions for a table, with intervals and contributions on request."""

from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.errors import Invalid, Notice
from leastwise.model.bounds import bounds, read_row_weights
from leastwise.model.functions.grouped import Grouped
from leastwise.model.group_warnings import add_group_warnings
from leastwise.model.inputs import Inputs, read_inputs
from leastwise.model.inverse import Inversion, place_of
from leastwise.model.model import Model
from leastwise.model.options import PredictOptions
from leastwise.model.predictor import Predictor
from leastwise.tables.table import Table


@dataclass(slots=True)
class Prediction:
    predictions: Floats
    warnings: list[Notice]
    unusual: dict[str, int]  # as in `Inputs`, and the rows that "failed"
    lower: Floats | None = None
    upper: Floats | None = None
    baseline: float | None = None
    contributions: dict[str, Floats] | None = None
    errors: dict[int, str] | None = None  # by row, with on_error=null. Their numbers are NaN.


def predict(
    model: Model, table: Table, options: PredictOptions, wanted: Mask | None = None
) -> Prediction:
    """Rows that are not `wanted` raise no error and no warning, and their numbers mean nothing."""
    _check(options)
    if options.on_error == "null":
        table.row_errors = {}
    sought = None if options.solve_for is None else place_of(model, table, options.solve_for)
    blueprint, average_unseen = model.predictor.blueprint, options.unseen == "average"
    inputs = read_inputs(model.predictor, table, average_unseen, wanted, sought)
    if options.interval is not None and options.interval_type == "prediction":
        inputs.weights = read_row_weights(model, table, options.weights, wanted)
    if isinstance(function := model.predictor.function, Grouped):
        add_group_warnings(function, blueprint.layout, inputs, wanted, sought)
    if model.forecast:
        inputs.warnings += model.forecast.warnings(blueprint, inputs.numbers, wanted)
    if sought is None:
        prediction = _forwards(model, table, inputs, options, wanted)
    else:
        prediction = _backwards(Inversion.of(model, table, inputs, sought), table, options)
    if table.row_errors is not None:
        _blank_failures(prediction, table.row_errors)
    return prediction


def _check(options: PredictOptions) -> None:
    if options.interval is None and options.interval_type == "confidence":
        raise Invalid("`interval_type` needs `interval`, such as interval=0.95.")
    if options.interval is None and options.weights is not None:
        raise Invalid("`weights` set the width of intervals, so they need `interval`.")
    if options.explain and options.solve_for is not None:
        raise Invalid(
            "`explain` splits a prediction of the target, so it can't go with `solve_for`."
        )


def _forwards(
    model: Model, table: Table, inputs: Inputs, options: PredictOptions, wanted: Mask | None
) -> Prediction:
    predictor = model.predictor
    responses = predictor.respond(inputs.numbers, inputs.codes)
    predictions = finite(predictor.link.to_target(responses), table, wanted)
    prediction = Prediction(predictions, inputs.warnings, inputs.unusual)
    if options.interval is not None:
        for_mean = options.interval_type == "confidence"
        lower, upper = bounds(model, inputs, responses, options.interval, for_mean)
        prediction.lower = finite(predictor.link.to_target(lower), table, wanted)
        prediction.upper = finite(predictor.link.to_target(upper), table, wanted)
    if options.explain:
        prediction.baseline, prediction.contributions = _explain(predictor, inputs)
    return prediction


@np.errstate(over="ignore", invalid="ignore")
def _backwards(inversion: Inversion, table: Table, options: PredictOptions) -> Prediction:
    values, inputs = inversion.solve(table), inversion.inputs
    values[list(table.row_errors or ())] = np.nan
    prediction = Prediction(inversion.in_own_units(values), inputs.warnings, inputs.unusual)
    outside, unbounded = inversion.outside_range(values), np.zeros(len(values), np.bool_)
    if options.interval is not None:
        ends = inversion.interval(values, options.interval, options.interval_type == "confidence")
        prediction.lower, prediction.upper = map(inversion.in_own_units, ends)
        unbounded = np.isnan(prediction.lower + prediction.upper) & ~np.isnan(values)
    prediction.warnings += inversion.warnings(outside, unbounded)
    return prediction


def no_predictions(model: Model, options: PredictOptions) -> Prediction:
    """For a table of no rows, which need not even name its columns."""
    _check(options)
    nothing, predictor = np.empty(0), model.predictor
    prediction = Prediction(nothing, [], {}, errors={} if options.on_error == "null" else None)
    if options.interval is not None:
        prediction.lower = prediction.upper = nothing
    if options.explain:
        function, layout = predictor.function, predictor.blueprint.layout
        prediction.baseline = function.baseline(predictor.term_means)
        prediction.contributions = dict.fromkeys(function.contributors(layout), nothing)
    return prediction


def _blank_failures(prediction: Prediction, errors: dict[int, str]) -> None:
    prediction.errors = dict(sorted(errors.items()))
    prediction.unusual["failed"], rows = len(errors), np.array(list(errors), np.intp)
    parts = (prediction.contributions or {}).values()
    for values in (prediction.predictions, prediction.lower, prediction.upper, *parts):
        if values is not None:
            values[rows] = np.nan


def finite(values: Floats, table: Table, wanted: Mask | None = None) -> Floats:
    sound = np.isfinite(values) if wanted is None else np.isfinite(values) | ~wanted
    if np.count_nonzero(sound) < len(values):
        cause = "its values are far beyond any that the model was fitted on"
        table.refuse(
            ~sound, lambda row: f"The prediction for {table.locate(row)} overflows: {cause}."
        )
    return values


def _explain(predictor: Predictor, inputs: Inputs) -> tuple[float, dict[str, Floats]]:
    function = predictor.function
    baseline = function.baseline(predictor.term_means)
    columns = predictor.by_blocks(function.contributions, inputs.numbers, inputs.codes).T.copy()
    return baseline, dict(
        zip(function.contributors(predictor.blueprint.layout), columns, strict=True)
    )
