"""The interval round each prediction, on the scale that was fitted."""

from contextlib import suppress

import numpy as np
from scipy import special

from leastwise.arrays import Floats, Mask, writable
from leastwise.errors import Invalid
from leastwise.features.expanded import Expanded
from leastwise.features.rows import refuse_cell
from leastwise.model.inputs import Inputs
from leastwise.model.model import Model
from leastwise.model.predictor import Predictor
from leastwise.stats.intervals import ExactIntervals
from leastwise.stats.weighting import Cells
from leastwise.tables.table import Column, Table


@np.errstate(over="ignore", invalid="ignore")
def bounds(
    model: Model, inputs: Inputs, responses: Floats, level: float, for_mean: bool = False
) -> tuple[Floats, Floats]:
    link = model.predictor.link
    doubt = _doubt(model.predictor, inputs, level) if inputs.averaged else None
    if for_mean:
        margins = _mean_margins(model, inputs, level)
        margins = margins if doubt is None else np.hypot(margins, doubt)
        return responses - margins, responses + margins
    centres, margins = link.steadied(responses), _row_margins(model, inputs, responses, level)
    if forecast := model.forecast:
        horizons = forecast.horizons(model.predictor.blueprint, inputs.numbers)
        margins *= forecast.widening.at(horizons)
    if doubt is not None:
        margins = np.hypot(margins, link.steadied(responses + doubt) - centres)
    lower = np.maximum(link.unsteadied(centres - margins), model.predictor.function.least_response)
    return lower, link.unsteadied(centres + margins)


def read_row_weights(
    model: Model, table: Table, name: str | None, wanted: Mask | None
) -> Floats | None:
    """A gap or a 0 is no weight, and gives NaN."""
    takes_weights = model.weighting or _exact_for_rows(model)
    if name is not None and not takes_weights:
        raise Invalid("This model's intervals take no `weights`. Fit it with `weights` for that.")
    if not takes_weights or (column := weights_column(model, table, name)) is None:
        return None
    weights = writable(table.numbers([column]))
    negative = weights < 0 if wanted is None else (weights < 0) & wanted[:, None]
    if negative.any():
        refuse_cell(table, [column], negative, "can't be a weight, as it is below 0")
    return np.where(weights[:, 0] > 0, weights[:, 0], np.nan)


def weights_column(model: Model, table: Table, name: str | None) -> Column | None:
    """The column `name`, or else the one that the model was fitted with, if the table has it."""
    own = model.params.get("weights")
    if name is None and isinstance(own, str) and not table.positional:
        with suppress(Invalid):
            name = table.find(own)
    if name is None:
        return None
    if model.weighting and name == own:
        return model.weighting.column
    return Column(name=name, type="number")


def _exact_for_rows(model: Model) -> ExactIntervals | None:
    exact = model.exact_intervals
    return exact if exact and not exact.for_mean_only else None


def _mean_margins(model: Model, inputs: Inputs, level: float) -> Floats:
    if (exact := model.exact_intervals) is None:
        raise Invalid(
            "interval_type=confidence needs an ols or poisson model that has `inference` and, "
            "after a `heteroscedastic` finding, covariance=hc3. For this model, ask for a "
            "prediction interval."
        )

    def errors(rows: Expanded) -> Floats:
        return exact.mean_errors(rows.design, rows.strata)

    return exact.quantile(level) * model.predictor.by_blocks(errors, inputs.numbers, inputs.codes)


def _row_margins(model: Model, inputs: Inputs, responses: Floats, level: float) -> Floats:
    """A row's own weight sets the size of its noise. Without one, that of similar rows does."""
    weights, weighting, exact = inputs.weights, model.weighting, _exact_for_rows(model)
    if weights is None or np.isnan(weights).any():
        noise = _noise(model, responses, level, is_weighed=False)
        if weighting:
            layout = model.predictor.blueprint.layout
            noise *= weighting.expected_spreads(
                Cells(layout, inputs.numbers, inputs.codes, responses)
            )
    else:
        noise = np.empty(len(responses))
    if weights is not None:
        spreads = weights ** (-weighting.power / 2 if weighting else -0.5)
        own = spreads * _noise(model, responses, level, is_weighed=True)
        noise = np.where(np.isnan(weights), noise, own)
    return np.hypot(noise, _mean_margins(model, inputs, level)) if exact else noise


def _noise(model: Model, responses: Floats, level: float, is_weighed: bool) -> Floats:
    """The margin of a row whose spread, its own or else the expected one, is 1."""
    weighting = model.weighting
    if exact := _exact_for_rows(model):
        quantile = (
            weighting.t_quantile(level, exact.df)
            if weighting and not is_weighed
            else exact.quantile(level)
        )
        return np.full(len(responses), quantile * exact.residual_sd)
    held_out = weighting.held_out if weighting and is_weighed else model.conformal_intervals
    if held_out is None:
        raise Invalid(
            "This model's intervals come from held-out rows, and it was fitted with none. "
            "Fit it again with cv=5 or a `test_size`."
        )
    return held_out.margins(responses, level)


def _doubt(predictor: Predictor, inputs: Inputs, level: float) -> Floats:
    """A further margin for each row: its unseen cells could have had any of the usual effects."""
    variances = [rows * predictor.variance_due_to(name) for name, rows in inputs.averaged.items()]
    return np.asarray(special.ndtri((1 + level) / 2) * np.sqrt(np.sum(variances, axis=0)))
