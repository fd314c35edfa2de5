"""Charts as SVG, by matplotlib.

It draws the marks and the ticks. Titles and legends are HTML, so no user's text ever reaches it,
and the stylesheet gives the colours, so the policy need not allow inline styles.
"""

# mypy: untyped-calls-exclude=matplotlib
import io
import math
import re
import threading
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from leastwise.arrays import Floats
from leastwise.report.charts import Chart, Layer, Scale
from leastwise.report.wording import FIRST_DAY, LAST_DAY, number

_SIZE, _WIDE_SIZE = (340, 220), (560, 280)  # in points, which are the SVG's units
_DIGIT_WIDTH = 7.7  # in the widest common font, at the stylesheet's largest size
_RIGHT_MARGIN = 14
_SUFFIXES = {1e9: "B", 1e6: "M", 1e3: "k"}
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "leastwise",  # or ids are random, and no two reports of a model are alike
    "font.size": 10,
    "axes.grid": True,
    "axes.axisbelow": True,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.pad": 8,
    "ytick.major.pad": 2,
}
_ONE_AT_A_TIME = threading.Lock()  # matplotlib's settings and fonts are shared between threads
_UNSTYLED = re.compile(r' style="[^"]*"|<style.*?</style>| transform="rotate\(-0 [^"]*"|xlink:')
_SPARE_DIGITS = re.compile(r"(?<=\.\d)\d+(?![^<>]*</text>)")


class Plotter:
    """Draws one chart after another on the same axes, which cost more to make than to fill."""

    def __init__(self) -> None:
        with _ONE_AT_A_TIME, matplotlib.rc_context(_SETTINGS):
            self._canvas = FigureCanvasSVG(Figure())
            self._axes = self._canvas.figure.add_axes((0, 0, 1, 1), frame_on=False)
            self._axes.set_autoscale_on(False)

    def svg(self, chart: Chart) -> Markup:
        width, height = _WIDE_SIZE if chart.wide else _SIZE
        file, axes = io.StringIO(), self._axes
        with _ONE_AT_A_TIME, matplotlib.rc_context(_SETTINGS):
            for artist in (*axes.lines, *axes.patches):
                artist.remove()
            _frame(axes, chart, width, height)
            for order, layer in enumerate(chart.layers, 1):
                _draw(axes, chart, layer, order)
            self._canvas.figure.set_size_inches(width / 72, height / 72)
            self._canvas.print_svg(file)
        return Markup(f'<svg viewBox="0 0 {width} {height}">{_contents(file.getvalue())}')


def _contents(document: str) -> str:
    """What is inside the svg element, with classes for its styles and no needless bytes."""
    body = _UNSTYLED.sub("", document[document.index('<g id="figure') :])
    body = re.sub(r'<g id="([^"]*?)(?:_\d+)?"', r'<g class="\1"', body)
    return " ".join(_SPARE_DIGITS.sub("", body).split())


def _frame(axes: Axes, chart: Chart, width: int, height: int) -> None:
    xs = [chart.x.place(layer.x) for layer in chart.layers]
    ys = [chart.y.place(values) for layer in chart.layers for values in (layer.y, layer.top)]
    x_limits, y_limits = _limits(xs), _limits([*ys, chart.y.place(chart.y_covers)])
    axes.set(xlim=x_limits, ylim=y_limits)
    places, labels = _ticks(chart.y.scale, *y_limits, most=7)
    axes.set_yticks(places, labels)
    left = 9 + _DIGIT_WIDTH * max([4, *map(len, labels)])
    places, labels = _ticks(chart.x.scale, *x_limits, most=width // 55)
    across = width - left - _RIGHT_MARGIN
    centres = left + across * (np.array(places) - x_limits[0]) / np.ptp(x_limits)
    legible = _legible(centres, labels, width)
    axes.set_xticks([places[i] for i in legible], [labels[i] for i in legible])
    axes.set_position((left / width, 22 / height, across / width, 1 - 30 / height))


def _legible(centres: Floats, labels: list[str], width: int) -> list[int]:
    """Evenly spaced labels that neither overlap nor cross the chart's edge."""
    halves = _DIGIT_WIDTH * np.array([len(label) for label in labels]) / 2
    inside = np.flatnonzero((centres >= halves) & (centres + halves <= width))
    for every in range(1, len(inside) + 1):
        kept = inside[::every]
        if np.all(np.diff(centres[kept]) >= halves[kept][1:] + halves[kept][:-1] + _DIGIT_WIDTH):
            return list(kept)
    return []


def _limits(places: list[Floats]) -> tuple[float, float]:
    joined = np.concatenate([[], *places])
    known = joined[np.isfinite(joined)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    is_flat = high - low <= max(1e-12 * abs(high), 1e-280)
    margin = max(abs(high) / 20, 1) if is_flat else (high - low) / 25
    return low - margin, high + margin


def _ticks(scale: Scale, low: float, high: float, most: int) -> tuple[list[float], list[str]]:
    if scale == "season":  # dates in 1972
        places = _within([730, 821, 912, 1004], low, high)
        return places, [num2date(place).strftime("%b") for place in places]
    if scale == "date" and FIRST_DAY < low < high < LAST_DAY and high - low > 1e-3:
        calendar = AutoDateLocator(minticks=2, maxticks=most)
        places = _within(calendar.tick_values(num2date(low), num2date(high)), low, high)
        return places, _date_labels(places)
    whole = scale == "count" or (scale == "log" and high - low > 2)
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole)
    if scale == "log" and not whole and high < 300:
        values = _within(locator.tick_values(10**low, 10**high), 10**low, 10**high)
        if high - low > 0.7:  # evenly spaced values would crowd the far end
            steps = (1, 2, 5) if high - low < 1.5 else (1, 3)
            values = [s * 10.0**p for p in range(math.floor(low), math.ceil(high)) for s in steps]
            values = _within(values, 10**low, 10**high)
        return np.log10(values).tolist(), _labels(values)
    places = _within(locator.tick_values(low, high), low, high)
    return places, _labels(np.power(10.0, places).tolist() if scale == "log" else places)


def _within(values: Sequence[float], low: float, high: float) -> list[float]:
    return [float(value) for value in values if low <= value <= high]


def _labels(values: list[float]) -> list[str]:
    """With the fewest digits that tell them truly. Years look wrong with a comma."""
    steps = np.abs(np.diff(values))
    slack = steps.min() / 100 if len(steps) else 0
    fits = (d for d in range(2, 15) if all(abs(float(f"{v:.{d}g}") - v) <= slack for v in values))
    digits = next(fits, 3)
    is_large = max(map(abs, values), default=0) >= 1e4
    return [_compact(v, digits) if is_large else number(v, digits).replace(",", "") for v in values]


def _compact(value: float, digits: int) -> str:
    """Such as 250k."""
    unit = next((unit for unit in _SUFFIXES if unit <= abs(value) < 1000 * unit), None)
    return number(value / unit, digits) + _SUFFIXES[unit] if unit else number(value, digits)


def _date_labels(places: list[float]) -> list[str]:
    step = min(np.diff(places), default=1)
    form = (
        "%Y" if step > 360 else "%b %Y" if step > 27 else "%Y-%m-%d" if step >= 1 else "%d %b %H:%M"
    )
    return [num2date(place).strftime(form) for place in places]


def _draw(axes: Axes, chart: Chart, layer: Layer, order: int) -> None:
    x, y = chart.x.place(layer.x), chart.y.place(layer.y)
    common: dict[str, Any] = {
        "gid": f"{layer.shape} {layer.style}",
        "zorder": order,
        "clip_on": False,
    }
    if layer.shape == "dots":
        size = 3.8 if sum(np.size(other.x) for other in chart.layers) > 150 else 5
        axes.add_line(Line2D(x, y, linestyle="none", marker="o", markersize=size, **common))
    elif layer.shape == "line":
        axes.add_line(Line2D(x, y, **common))
    elif layer.shape == "band":
        outline = np.column_stack([np.r_[x, x[::-1]], np.r_[y, chart.y.place(layer.top)[::-1]]])
        axes.add_artist(Polygon(outline[np.isfinite(outline).all(axis=1)], **common))
    else:
        for place in x[np.isfinite(x)]:
            axes.add_line(Line2D([place, place], axes.get_ylim(), **common))
        for place in y[np.isfinite(y)]:
            axes.add_line(Line2D(axes.get_xlim(), [place, place], **common))
