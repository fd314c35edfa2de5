"""The interval round each prediction, on the scale that was fitted."""

import numpy as np
from scipy import special

from leastwise.arrays import Floats
from leastwise.errors import Invalid
from leastwise.features.expanded import Expanded
from leastwise.model.inputs import Inputs
from leastwise.model.model import Model
from leastwise.model.predictor import Predictor


@np.errstate(over="ignore", invalid="ignore")
def bounds(
    model: Model, inputs: Inputs, responses: Floats, level: float, for_mean: bool = False
) -> tuple[Floats, Floats]:
    margins = _margins(model, inputs, responses, level, for_mean)
    if (forecast := model.forecast) and not for_mean:
        margins *= forecast.widening.at(
            forecast.horizons(model.predictor.blueprint, inputs.numbers)
        )
    if inputs.averaged:
        margins = np.hypot(margins, _doubt(model.predictor, inputs, level))
    return responses - margins, responses + margins


def _margins(
    model: Model, inputs: Inputs, responses: Floats, level: float, for_mean: bool
) -> Floats:
    if exact := model.exact_intervals:

        def exact_margins(rows: Expanded) -> Floats:
            return exact.margins(rows.design, rows.strata, level, for_mean)

        return model.predictor.by_blocks(exact_margins, inputs.numbers, inputs.codes)
    if for_mean:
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
