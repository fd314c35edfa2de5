"""A forecast over time: what happened, what was foreseen, and what the model expects next."""

import numpy as np

from leastwise.arrays import Floats, Indices
from leastwise.model.model import Model
from leastwise.report.charts import Axis, Chart, Layer
from leastwise.report.curves import INTERVAL, predict_typical
from leastwise.report.points import Points, target_axis
from leastwise.report.wording import short

_MOST_STEPS = 240
_PERIODS = 60
_AHEAD = 0.2  # of the span that the model learned from


def timeline_of(model: Model, points: Points | None) -> Chart | None:
    if not (points and model.forecast) or (days := points.column(model.forecast.column)) is None:
        return None
    known = points.drawn & np.isfinite(days)
    if len(np.unique(days[known])) < 2:
        return None
    steps = _steps(days[known])

    def line(style: str, values: Floats, label: str) -> Layer:
        present = np.isfinite(values[known])
        counts = np.bincount(steps[present])
        x, y = (np.bincount(steps[present], v[known][present]) / counts for v in (days, values))
        return Layer("line", style, x[counts > 0], y[counts > 0], label=label * bool(present.any()))

    layers = [
        line("train", points.sample.actual, "Actual"),
        line("held", points.held_out, "Forecast from earlier rows only"),
    ]
    if len(model.features) == 1:  # any other feature's future is not known
        layers += _ahead(model, model.forecast.column, days[known])
    is_averaged = len(np.unique(steps)) < known.sum()
    caption = "Each point is the average of the sampled rows in a period." * bool(is_averaged)
    x = Axis(short(model.forecast.column), "date")
    return Chart("Over time", x, target_axis(model), layers, caption, wide=True)


def _steps(days: Floats) -> Indices:
    """Each row's period, from 0. Few dates have one each; many share periods of one length."""
    distinct, places = np.unique(days, return_inverse=True)
    if len(distinct) <= _MOST_STEPS:
        return places
    return np.searchsorted(np.linspace(distinct[0], distinct[-1], _PERIODS + 1)[1:], days)


def _ahead(model: Model, name: str, days: Floats) -> list[Layer]:
    distinct = np.unique(days)
    step = float(np.quantile(np.diff(distinct), 0.25))  # the table's own, in spite of sampling
    count = int(np.clip(_AHEAD * np.ptp(distinct) / step, 1, _MOST_STEPS))
    grid = model.predictor.blueprint.highs[0] + step * np.arange(count + 1)
    if not (curves := predict_typical(model, {name: grid})):
        return []
    [curve] = curves
    band = Layer("band", "interval", grid, curve.lower, curve.upper, INTERVAL)
    line = Layer("line", "fit", grid, curve.predicted, label="What it expects next")
    return [band, line] if np.isfinite(curve.lower).all() else [line]
