"""What a chart shows, apart from how it is drawn. A `style` is a class of the stylesheet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from leastwise.arrays import Floats

Scale = Literal["linear", "log", "date", "season", "count"]
_LARGEST = 1e300  # beyond this, the span of an axis overflows


@dataclass(frozen=True)
class Axis:
    title: str
    scale: Scale = "linear"

    def place(self, values: ArrayLike) -> Floats:
        """Where values lie along the axis, or NaN where they can't be drawn."""
        places = np.asarray(values, np.float64)
        places = np.log10(places) if self.scale == "log" else places
        return np.where(np.abs(places) < _LARGEST, places, np.nan)


@dataclass(frozen=True)
class Layer:
    """Dots, a line, a band from `y` to `top`, or rules right across the chart at `x` or `y`."""

    shape: Literal["dots", "line", "band", "rules"]
    style: str
    x: ArrayLike = ()
    y: ArrayLike = ()
    top: ArrayLike = ()
    label: str = ""  # for the legend


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    layers: list[Layer]
    caption: str = ""
    wide: bool = False
    y_covers: Sequence[float] = ()  # so that charts side by side can share a scale


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str  # the value, as it is written
    lower: float = np.nan
    upper: float = np.nan
    note: str = ""
    chosen: bool = False


@dataclass(frozen=True)
class Bars:
    """Named values on one scale. They are laid out as HTML, where names of any script wrap."""

    title: str
    bars: list[Bar]
    caption: str = ""
    from_zero: bool = False  # bars; otherwise dots with their intervals
    covers: Sequence[float] = ()
    headings: tuple[str, str] | None = None  # of the notes, which then get a column, and the values

    @property
    def is_wordy(self) -> bool:
        texts = (bar.label + bar.note * (not self.headings) for bar in self.bars)
        return any(len(text.encode()) > 13 for text in texts)  # wide letters take more bytes

    @cached_property
    def _ends(self) -> tuple[float, float]:
        values = [value for bar in self.bars for value in (bar.value, bar.lower, bar.upper)]
        values += [*self.covers, *[0.0] * self.from_zero]
        values = [value for value in values if abs(value) < _LARGEST]
        return min(values, default=0), max(values, default=0)

    def percent(self, value: float) -> float:
        """How far across the scale a value lies."""
        low, high = self._ends
        share = (value - low) / (high - low) if high > low and low <= value <= high else 0.5
        return round(3 + 94 * share, 1)


def on_shared_scales(figures: list[Chart | Bars]) -> list[Chart | Bars]:
    """So that a steeper curve, or a longer bar, is a stronger effect.

    A chart that reaches far beyond the others grows alone, and does not flatten them all.
    """
    layers = [layer for one in figures if isinstance(one, Chart) for layer in one.layers]
    heights = _ends((values for layer in layers for values in (layer.y, layer.top)), trim=0.01)
    widths = _ends([bar.value for bar in one.bars] for one in figures if isinstance(one, Bars))
    return [
        replace(one, y_covers=heights) if isinstance(one, Chart) else replace(one, covers=widths)
        for one in figures
    ]


def _ends(arrays: Iterable[ArrayLike], trim: float = 0) -> list[float]:
    values = np.concatenate([[], *arrays])
    values = values[np.isfinite(values)]
    return np.quantile(values, [trim, 1 - trim], method="nearest").tolist() if len(values) else []


def legend(charts: list[Chart]) -> list[Layer]:
    """A layer for each label among the charts."""
    layers = (layer for chart in charts for layer in chart.layers)
    return list({layer.label: layer for layer in layers if layer.label}.values())
