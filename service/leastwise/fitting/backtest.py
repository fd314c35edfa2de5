"""Judges a forecast by how its folds did on all the rows that came after them."""

from typing import NamedTuple

import numpy as np

from leastwise.algorithms.algorithm import Candidate
from leastwise.arrays import Floats, Mask
from leastwise.features.rows import HELD_OUT, Rows
from leastwise.model.forecast import Forecast
from leastwise.model.functions.kernel import KernelExpansion
from leastwise.model.predictor import Predictor
from leastwise.stats.horizon import Widening
from leastwise.stats.intervals import ExactIntervals
from leastwise.stats.sample import Scored, sample_size


class _Forecasts(NamedTuple):
    """One entry for each row, and each model that learned only from earlier rows."""

    days_ahead: Floats
    errors: Floats  # on the scale that was fitted, times √weight
    is_next: Mask  # whether the row is in the part that the model is scored on
    losses: Floats  # (rows, 3): of the model, of the mean so far, and of the last date's value


def backtest(
    candidate: Candidate, predictor: Predictor, scored: Scored, exact: ExactIntervals | None
) -> Forecast | None:
    timeline, blueprint = candidate.training.rows.split.timeline, predictor.blueprint
    if timeline is None:
        return None
    place, sample = timeline.place, scored.drawn(sample_size(len(blueprint.layout.order))).rows
    rows = sample[np.argsort(sample.numbers[:, place], kind="stable")]
    rows = rows.where(~np.isnan(rows.numbers[:, place]))
    parts = [fold.held_out.parts[0] for fold in candidate.folds]
    models = zip([*parts, HELD_OUT], [*candidate.fold_predictors, predictor], strict=True)
    made = [own for part, model in models if (own := _forecast(model, part, rows, place))]
    widening, doubt = Widening(), _doubt_of_form(predictor)
    if made:
        days_ahead, errors, is_next, losses = map(np.concatenate, zip(*made, strict=True))
        horizons = days_ahead / (blueprint.highs[place] - blueprint.lows[place])
        if (sound := np.isfinite(errors)).any():
            sd = exact.residual_sd if exact and not exact.for_mean_only else None
            widening = Widening.calibrate(horizons[sound], errors[sound], is_next[sound], sd)
        doubt = doubt or _doubt_of_record(*losses[is_next].sum(axis=0))
    return Forecast(column=timeline.column, widening=widening, doubt=doubt)


def _forecast(model: Predictor, part: int, rows: Rows, place: int) -> _Forecasts | None:
    """`rows` are sorted by date, and `model` learned from those before `part`."""
    start = int((rows.part == part).argmax())
    if not start:
        return None
    past, later = rows[:start], rows[start:]
    last_date = past.numbers[-1, place]
    latest = past.where(past.numbers[:, place] == last_date)
    responses = model.respond(later.numbers, later.codes)
    guesses = [np.average(own.target, weights=own.weights) for own in (past, latest)]
    predictions = [model.link.to_target(responses), *(np.full(len(later), own) for own in guesses)]
    return _Forecasts(
        later.numbers[:, place] - last_date,
        model.link.errors(later, responses) * np.sqrt(later.weights),
        later.part == part,
        np.column_stack([later.weights * model.loss.of(later.target, own) for own in predictions]),
    )


def _doubt_of_form(predictor: Predictor) -> str | None:
    if predictor.blueprint.layout.degree > 1:
        return "a polynomial in time runs away. Try `smooth` in place of `degree`."
    if isinstance(predictor.function, KernelExpansion):
        return "a kernel does not carry a trend on. Try algorithm=gam."
    return None


def _doubt_of_record(own: float, of_mean: float, of_last: float) -> str | None:
    if own < min(of_mean, of_last):
        return None
    rival = "the mean of the earlier rows" if of_mean <= of_last else "repeating the last value"
    return f"on held-out dates it did no better than {rival}."
