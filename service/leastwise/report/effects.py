"""The fitted curve over the data, or with several features, a chart of each one's effect."""

from dataclasses import replace

import numpy as np

from leastwise.arrays import Floats
from leastwise.model.model import Model
from leastwise.report.additive import curves_of
from leastwise.report.charts import Axis, Bars, Chart, Layer, Scale, on_shared_scales
from leastwise.report.curves import INTERVAL, Curve, from_sums, has_calendar, to_sums, trace
from leastwise.report.levels import level_bars
from leastwise.report.points import Points, target_axis, tube_of
from leastwise.report.wording import amount, percent, quantile_of, short
from leastwise.stats.sample import REPORT_COLUMNS

_THINNEST_TUBE = 0.012  # of a chart's height: one that is thinner hides under its curve


def effects_of(model: Model, points: Points | None) -> list[Chart | Bars]:
    """The strongest feature first."""
    names, redundant = _strongest(model, points), redundant_features(model, points)
    is_one_number = [feature.type for feature in model.features] == ["number"]
    curves = curves_of(model, names) if model.effects and not is_one_number else trace(model, names)
    figures = [
        level_bars(model, curve, _dependence(model, curve.column.name))
        if curve.column.type == "category"
        else _curve_chart(model, curve, points)
        for curve in curves
        if curve.column.name not in redundant
    ]
    return [
        _without_thin_tube(model, one) if isinstance(one, Chart) else one
        for one in on_shared_scales(figures)
    ]


def _strongest(model: Model, points: Points | None) -> list[str]:
    """A model of the first release has no `importance`, but its sample's columns are ranked."""
    ranked = [entry.column for entry in model.importance or []]
    sampled = list(points.sample.columns) if points else []
    return (ranked or sampled or [feature.name for feature in model.features])[:REPORT_COLUMNS]


def redundant_features(model: Model, points: Points | None) -> list[str]:
    """Strong ones that other columns determine. Their flat curves would deny that they matter."""
    aliased = {one.column for one in model.warnings if one.code == "aliased"}
    layout = model.predictor.blueprint.layout
    return [
        name
        for name in _strongest(model, points)
        if name in aliased and name in layout.number_places and len(layout.terms_of[name]) == 1
    ]


def _curve_chart(model: Model, curve: Curve, points: Points | None) -> Chart:
    layout, link = model.predictor.blueprint.layout, model.predictor.link
    name, grid, layers = curve.column.name, curve.grid, []
    alone, quantile = len(layout.order) == 1, quantile_of(model)
    if np.isfinite(curve.lower).all() and quantile in (None, 0.5):  # a band is about the middle
        layers.append(Layer("band", "interval", grid, curve.lower, curve.upper, INTERVAL))
    if points and (values := points.column(name)) is not None:
        heights = points.sample.actual if alone else _partial_residuals(points, curve, values)
        layers += points.dots(values, heights, mark_support=True)
    if (epsilon := tube_of(model)) is not None:
        responses = link.to_response(curve.predicted)
        floor, ceiling = link.to_target(responses - epsilon), link.to_target(responses + epsilon)
        layers.append(Layer("band", "tube", grid, floor, ceiling, "ε-tube"))
    label = "Prediction" if quantile is None else f"Predicted {percent(quantile)} quantile"
    layers.append(Layer("line", "fit", grid, curve.predicted, label=label))
    caption = _calendar_caption(model, curve) or _dependence(model, name)
    x = Axis(short(name), "log" if name in layout.logged else _scale_of(curve))
    return Chart(short(name), x, target_axis(model), layers, caption, wide=alone)


def _without_thin_tube(model: Model, chart: Chart) -> Chart:
    tube = next((layer for layer in chart.layers if layer.style == "tube"), None)
    if tube is None or not len(chart.y_covers):
        return chart
    width = np.nanmean(chart.y.place(tube.top) - chart.y.place(tube.y))
    if width > _THINNEST_TUBE * np.ptp(chart.y.place(chart.y_covers)):
        return chart
    size = amount(model, tube_of(model), 2)
    thin = replace(tube, x=(), y=(), top=(), label=f"ε-tube, ±{size}: thinner than the line")
    return replace(chart, layers=[thin if layer is tube else layer for layer in chart.layers])


def _calendar_caption(model: Model, curve: Curve) -> str:
    if curve.column.type != "date":
        return ""
    if model.effects:
        return "The trend alone, without the calendar."
    skips_days = (
        has_calendar(model.predictor, curve.column.name) and np.diff(curve.grid).max(initial=0) >= 7
    )
    return "Drawn for one day of the week." * bool(skips_days)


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
    """Each row's error, added to the curve at that row's value.

    The wildest errors are left out, or they would flatten every curve.
    """
    model, sample = points.model, points.sample
    errors = to_sums(model, sample.actual) - to_sums(model, sample.predicted)
    on_curve = np.interp(values, curve.grid, to_sums(model, curve.predicted), np.nan, np.nan)
    sizes = np.where(errors == -np.inf, 0, np.abs(errors))  # a count of 0 is drawn at 0
    usual = sizes <= 3 * np.nanquantile(sizes, 0.9)
    return np.where(usual, from_sums(model, on_curve + errors), np.nan)
