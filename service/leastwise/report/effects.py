"""The fitted curve over the data, or with several features, a chart of each one's effect."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from leastwise.arrays import Floats
from leastwise.model.model import Model
from leastwise.report.charts import Axis, Bar, Bars, Chart, Layer, Scale
from leastwise.report.curves import LEVEL, Curve, trace
from leastwise.report.points import Points, on_fitted_scale, tube_of
from leastwise.report.terms import strongest_features
from leastwise.report.wording import short
from leastwise.stats.sample import REPORT_COLUMNS

_INTERVAL = f"{LEVEL:.0%} prediction interval"


@dataclass(frozen=True)
class Effects:
    curves: list[Chart]
    levels: list[Bars]


def effects_of(model: Model, points: Points | None) -> Effects:
    names = list(points.sample.columns) if points else []
    curves = trace(model, names or strongest_features(model)[:REPORT_COLUMNS])
    charts = [_curve_chart(model, c, points) for c in curves if c.column.type != "category"]
    # One scale for all, so that a steeper curve is a stronger effect.
    heights = _ends(v for chart in charts for layer in chart.layers for v in (layer.y, layer.top))
    categories = [curve for curve in curves if curve.column.type == "category"]
    widths = _ends(v for curve in categories for v in (curve.predicted, curve.lower, curve.upper))
    return Effects(
        [replace(chart, y_covers=heights) for chart in charts],
        [replace(_level_bars(model, curve), covers=widths) for curve in categories],
    )


def _ends(arrays: Iterable[ArrayLike]) -> list[float]:
    values = np.concatenate([[], *arrays])
    values = values[np.isfinite(values)]
    return [float(values.min()), float(values.max())] if len(values) else []


def _curve_chart(model: Model, curve: Curve, points: Points | None) -> Chart:
    layout, name, grid = model.predictor.blueprint.layout, curve.column.name, curve.grid
    responses, layers = on_fitted_scale(model, curve.predicted), []
    if np.isfinite(curve.lower).all():
        layers.append(Layer("band", "interval", grid, curve.lower, curve.upper, _INTERVAL))
    if (epsilon := tube_of(model)) is not None:
        floor, ceiling = map(
            model.predictor.link.to_target, (responses - epsilon, responses + epsilon)
        )
        layers.append(Layer("band", "tube", grid, floor, ceiling, "ε-tube"))
    alone = len(layout.order) == 1
    if points and (values := points.column(name)) is not None:
        heights = points.sample.actual if alone else _partial_residuals(points, curve, values)
        layers += points.dots(values, heights, mark_support=True)
    layers.append(Layer("line", "fit", grid, curve.predicted, label="Prediction"))
    x = Axis(short(name), "log" if name in layout.logged else _scale_of(curve))
    y = Axis(short(model.target), "log" if layout.log_target else "linear")
    return Chart(short(name), x, y, layers, _dependence(model, name), wide=alone)


def _dependence(model: Model, name: str) -> str:
    """A column in an interaction has a different curve for each value of the other."""
    predictor, layout = model.predictor, model.predictor.blueprint.layout
    held = []
    for other in (
        one for pair in layout.interactions if name in pair for one in pair if one != name
    ):
        value = "its mean"
        if (place := layout.category_places.get(other)) is not None:
            value = short(layout.categories[place].labels[predictor.level_shares(place).argmax()])
        held.append(f"{short(other)} at {value}")
    return f"In an interaction: this is the effect with {', '.join(held[:3])}." if held else ""


def _scale_of(curve: Curve) -> Scale:
    if curve.column.type == "date":
        return "date"
    low, high = curve.grid[[0, -1]]
    return "count" if low % 1 == high % 1 == 0 and high - low > 1 else "linear"


def _partial_residuals(points: Points, curve: Curve, values: Floats) -> Floats:
    """Each row's error, added to the curve at that row's value."""
    responses = on_fitted_scale(points.model, curve.predicted)
    on_curve = np.interp(values, curve.grid, responses, left=np.nan, right=np.nan)
    return points.model.predictor.link.to_target(on_curve + points.errors)


def _level_bars(model: Model, curve: Curve) -> Bars:
    categories = model.predictor.blueprint.layout.categories
    labels = next(c.labels for c in categories if c.column.name == curve.column.name)
    rows = np.column_stack([curve.grid, curve.predicted, curve.lower, curve.upper]).tolist()
    bars = [Bar(labels[int(code)], value, lower, upper) for code, value, lower, upper in rows]
    if all(bar.label.isdecimal() for bar in bars):  # hour 2 before hour 10
        bars.sort(key=lambda bar: len(bar.label))
    caption = f"Prediction and {LEVEL:.0%} interval." * bool(np.isfinite(curve.lower).all())
    if len(bars) < len(labels):
        caption += f" The {len(bars)} commonest of {len(labels):,} levels."
    return Bars(
        short(curve.column.name), bars, f"{caption} {_dependence(model, curve.column.name)}".strip()
    )
