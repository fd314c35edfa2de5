"""The fitted curve over the data, or with several features, a chart of each one's effect."""

from dataclasses import replace

import numpy as np

from leastwise.model.model import Model
from leastwise.report.additive import curves_of
from leastwise.report.charts import Axis, Bars, Chart, Layer, Scale, on_shared_scales
from leastwise.report.curves import INTERVAL, Curve, has_calendar, trace
from leastwise.report.groups import group_lines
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
    curves = [curve for curve in curves if curve.column.name not in redundant]
    numeric = [curve.column.name for curve in curves if curve.column.type != "category"]
    by_group = group_lines(model, numeric, points) if model.groups else {}

    def figure(curve: Curve) -> Chart | Bars:
        if curve.column.type == "category":
            return level_bars(model, curve, _dependence(model, curve.column.name))
        chart = _curve_chart(model, curve, points)
        return replace(chart, layers=by_group[curve.column.name]) if by_group else chart

    figures = list(map(figure, curves))
    return [
        _without_thin_tube(model, one) if isinstance(one, Chart) else one
        for one in on_shared_scales(figures)
    ]


def _strongest(model: Model, points: Points | None) -> list[str]:
    """A model of the first release has no `importance`, but its sample's columns are ranked."""
    ranked = [entry.column for entry in model.importance or []]
    sampled = list(points.sample.columns) if points else []
    names = ranked or sampled or [feature.name for feature in model.features]
    return [name for name in names if name != model.params.get("by")][:REPORT_COLUMNS]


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
        heights = points.sample.actual if alone else points.partial_residuals(curve, values)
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
    """A column's effect differs by group, and by the value of one that it interacts with."""
    predictor, layout = model.predictor, model.predictor.blueprint.layout
    if model.groups and name in layout.category_places:
        return "In the largest group. The rows are those of all groups."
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
