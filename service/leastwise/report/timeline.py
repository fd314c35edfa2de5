"""A forecast over time: what happened, what was foreseen, and what the model expects next."""

import numpy as np

from leastwise.arrays import Floats
from leastwise.model.model import Model
from leastwise.report.charts import Axis, Chart, Layer
from leastwise.report.curves import INTERVAL, predict_typical
from leastwise.report.points import Points, target_axis
from leastwise.report.wording import short

_MOST_POINTS = 240  # with more dates than this, rows are averaged by period
_PERIODS = 60
_AHEAD = 0.2  # of the span that the model learned from
_MOST_AHEAD = 5000


def timeline_of(model: Model, points: Points | None) -> Chart | None:
    if not (points and model.forecast) or (days := points.column(model.forecast.column)) is None:
        return None
    days = np.where(points.drawn, days, np.nan)
    distinct = np.unique(days[np.isfinite(days)])
    if len(distinct) < 2:
        return None
    period = float(np.ptp(distinct)) / _PERIODS if len(distinct) > _MOST_POINTS else None
    if period and period > 4:
        period = 7 * round(period / 7)  # whole weeks, so that no period has more weekends
    actual, foreseen = (_averaged(days, v, period) for v in (points.sample.actual, points.held_out))
    layers = [Layer("line", "train", *actual, label="Actual")]
    if len(foreseen[0]):
        layers.append(Layer("line", "held", *foreseen, label="Forecast from earlier rows only"))
    if len(model.features) == 1:  # any other feature's future is not known
        layers += _ahead(model, distinct, period)
    is_averaged = len(actual[0]) < np.isfinite(days).sum()
    caption = "Each point is the average of the sampled rows in a period." * bool(is_averaged)
    x = Axis(short(model.forecast.column), "date")
    return Chart("Over time", x, target_axis(model), layers, caption, wide=True)


def _averaged(days: Floats, values: Floats, period: float | None) -> tuple[Floats, Floats]:
    """The mean date and value of each period that has rows. With no period, of each date."""
    known = np.isfinite(days) & np.isfinite(values)
    days, values = days[known], values[known]
    keys = (days - days.min(initial=np.inf)) // period if period else days
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    # The last period may be only a weekend long, and its average would look like a jump.
    whole = counts >= counts.mean() / 3 if period and len(counts) else counts > 0
    return (np.bincount(places, days) / counts)[whole], (np.bincount(places, values) / counts)[
        whole
    ]


def _ahead(model: Model, distinct: Floats, period: float | None) -> list[Layer]:
    step = float(np.quantile(np.diff(distinct), 0.25, method="lower"))  # the table's own
    count = float(np.clip(_AHEAD * np.ptp(distinct) / step, 2, _MOST_AHEAD))
    if period:  # only whole periods, since part of one has another average
        count = max(count * step // period, 1) * period / step
    grid = model.predictor.blueprint.highs[0] + step * np.arange(1, int(count) + 1)
    if not (curves := predict_typical(model, {model.features[0].name: grid})):
        return []
    (x, predicted), (_, lower), (_, upper) = (
        _averaged(grid, values, period)
        for values in (curves[0].predicted, curves[0].lower, curves[0].upper)
    )
    line = Layer("line", "fit", x, predicted, label="What it expects next")
    has_band = len(lower) == len(x)
    return [Layer("band", "interval", x, lower, upper, INTERVAL), line] if has_band else [line]
