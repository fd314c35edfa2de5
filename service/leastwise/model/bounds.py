"""The interval round each prediction, on the scale that was fitted."""

from contextlib import suppress

import numpy as np
from scipy import special

from leastwise.arrays import Floats, Mask, writable
from leastwise.errors import Invalid
from leastwise.features.expanded import Expanded
from leastwise.features.rows import refuse_cell
from leastwise.model.group_bounds import GroupBounds
from leastwise.model.inputs import Inputs
from leastwise.model.model import Model
from leastwise.stats.intervals import ExactIntervals, no_held_out_rows
from leastwise.stats.weighting import Cells
from leastwise.tables.table import Column, Table


@np.errstate(over="ignore", invalid="ignore")
def bounds(
    model: Model, inputs: Inputs, responses: Floats, level: float, for_mean: bool = False
) -> tuple[Floats, Floats]:
    link = model.predictor.link
    groups = GroupBounds(model, model.group_intervals, inputs) if model.group_intervals else None
    doubt = _doubt(model, inputs, level) if inputs.averaged else None
    if for_mean:
        if groups:
            own = groups.mean_margins(level)
            # A group's mean may lie as far from the pooled model as any row does.
            margins = _row_margins(model, inputs, responses, level, groups)
            margins[groups.is_own] = own
        else:
            margins = _mean_margins(model, inputs, level)
        margins = margins if doubt is None else np.hypot(margins, doubt)
        return responses - margins, responses + margins
    centres, margins = (
        link.steadied(responses),
        _row_margins(model, inputs, responses, level, groups),
    )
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
            "after a `heteroscedastic` finding, covariance=hc3. Its intercept needs a standard "
            "error, which large categories can take away. For this model, ask for a prediction "
            "interval."
        )

    def errors(rows: Expanded) -> Floats:
        return exact.mean_errors(rows.design, rows.strata)

    return exact.quantile(level) * model.predictor.by_blocks(errors, inputs.numbers, inputs.codes)


def _row_margins(
    model: Model, inputs: Inputs, responses: Floats, level: float, groups: GroupBounds | None
) -> Floats:
    """A row's own weight sets the size of its noise. Without one, that of similar rows does."""
    weights, weighting, exact = inputs.weights, model.weighting, _exact_for_rows(model)

    def noise_of(is_weighed: bool) -> Floats:
        if groups is None:
            return _noise(model, responses, level, is_weighed)
        margins, others = np.empty(len(responses)), ~groups.is_own
        margins[groups.is_own] = groups.noise(level, is_weighed)
        if others.any():
            margins[others] = _noise(model, responses[others], level, is_weighed)
        return margins

    if weights is None or np.isnan(weights).any():
        noise = noise_of(is_weighed=False)
        if weighting:
            layout = model.predictor.blueprint.layout
            noise *= weighting.expected_spreads(
                Cells(layout, inputs.numbers, inputs.codes, responses)
            )
    else:
        noise = np.empty(len(responses))
    if weights is not None:
        spreads = weights ** (-weighting.power / 2 if weighting else -0.5)
        own = spreads * noise_of(is_weighed=True)
        noise = np.where(np.isnan(weights), noise, own)
    if groups and groups.is_exact:
        noise[groups.is_own] = np.hypot(noise[groups.is_own], groups.mean_margins(level))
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
        raise no_held_out_rows()
    return held_out.margins(responses, level)


def _doubt(model: Model, inputs: Inputs, level: float) -> Floats:
    """A further margin for each row: its unseen cells could have had any of the usual effects.

    An unseen group needs none, since the pooled model's errors already span the groups.
    """
    variances = np.zeros(len(inputs.numbers))
    for name, rows in inputs.averaged.items():
        if name != model.params.get("by"):
            variances += rows * model.predictor.variance_due_to(name)
    return np.asarray(special.ndtri((1 + level) / 2) * np.sqrt(variances))
