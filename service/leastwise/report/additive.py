"""An additive model's curves, calendar and pairs, drawn from its `effects`.

Each is shown as the prediction for a row in which every other effect is at its average.
"""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from leastwise.arrays import Floats, Indices
from leastwise.features.category import GAP_LABEL
from leastwise.model.effects import Effect, describe_effects
from leastwise.model.functions.additive import Additive
from leastwise.model.model import Model
from leastwise.report.charts import Axis, Bar, Bars, Chart, Layer, Scale, on_shared_scales
from leastwise.report.curves import Curve, from_sums
from leastwise.report.points import target_axis
from leastwise.report.wording import change, number, short

_PART_NAMES = {
    "season": "time of year",
    "day_of_month": "day of the month",
    "calendar_day": "special days",
    "nth_weekday": "movable special days",
}
_MOST_PAIRS, _MOST_LINES, _MOST_BARS = 6, 7, 8
_LEAP_YEAR = 1972  # in which a day of the year is drawn
_FAINTEST = 0.03  # of the strongest effect: a weaker part of the calendar is not drawn


@dataclass(frozen=True)
class _Side:
    """What an effect reads of one of its columns."""

    model: Model
    effect: Effect
    side: int

    @property
    def column(self) -> str:
        return self.effect.columns[self.side]

    @property
    def part(self) -> str:
        return self.effect.parts[self.side]

    @cached_property
    def known(self) -> Indices:
        """Its places in the effect's grid, without the one for gaps and rarer levels."""
        return np.flatnonzero([point is not None for point in self.effect.grid[self.side]])

    @cached_property
    def points(self) -> list[float | str | None]:
        return [self.effect.grid[self.side][place] for place in self.known]

    @property
    def title(self) -> str:
        name = short(self.column)
        is_whole = self.part in ("value", "trend")
        return name if is_whole else f"{name}: {_PART_NAMES.get(self.part, self.part)}"

    @cached_property
    def places(self) -> Floats | None:
        """Where its points lie along an axis. Levels, weekdays and special days have none."""
        if self.part in ("trend", "season"):
            year = f"{_LEAP_YEAR}-" * (self.part == "season")
            dates = np.array([f"{year}{point}" for point in self.points], "M8[s]")
            return np.asarray(dates.astype(np.float64) / 86_400)
        is_numeric = not any(isinstance(point, str) for point in self.points)
        return np.array(self.points, np.float64) if is_numeric else None

    @property
    def axis(self) -> Axis:
        scales: dict[str, Scale] = {"trend": "date", "season": "season"}
        is_logged = self.column in self.model.predictor.blueprint.layout.logged
        return Axis(self.title, scales.get(self.part, "log" if is_logged else "linear"))

    @property
    def own_values(self) -> Floats:
        """At its points: the curve that the column has apart from any pair."""
        for effect in self.model.effects or []:
            if (effect.columns, effect.parts) == ([self.column], [self.part]):
                own = _Side(self.model, effect, 0)
                values = np.array(effect.values)[own.known]
                if self.places is not None and own.places is not None and len(values):
                    return np.asarray(np.interp(self.places, own.places, values))
                by_point = dict(zip(own.points, values, strict=True))
                return np.array([by_point.get(point, 0.0) for point in self.points])
        return np.zeros(len(self.points))

    def label(self, place: int) -> str:
        point = self.points[place]
        if self.part in ("season", "calendar_day"):
            return f"{date.fromisoformat(f'{_LEAP_YEAR}-{point}'):%d %b}".lstrip("0")
        return short(point) if isinstance(point, str) else number(point, 3)

    def few(self) -> Indices:
        """Points to draw a line for: all if they are few, else the commonest or a spread."""
        layout, count = self.model.predictor.blueprint.layout, len(self.points)
        if count <= (_MOST_LINES if self.places is None else 4):
            return np.arange(count)
        if (place := layout.category_places.get(self.column)) is None:
            return np.array([round(share * (count - 1)) for share in (0.15, 0.5, 0.85)])
        labels, shares = layout.categories[place].labels, self.model.predictor.level_shares(place)
        share_of = dict(zip(labels, shares, strict=True))
        return np.argsort([-share_of.get(str(point), 0) for point in self.points])[:5]


def with_own_effects(model: Model) -> Model:
    """With `effects` read from what predicts, since an import's may have been edited."""
    function, blueprint = model.predictor.function, model.predictor.blueprint
    effects = describe_effects(function, blueprint) if isinstance(function, Additive) else None
    return model.model_copy(update={"effects": effects})


def curves_of(model: Model, names: list[str]) -> list[Curve]:
    """For a date, the trend."""
    layout, curves = model.predictor.blueprint.layout, {}
    for effect in model.effects or []:
        if effect.parts not in (["value"], ["trend"]):
            continue
        side, values = _Side(model, effect, 0), np.array(effect.values)
        if (place := layout.category_places.get(side.column)) is not None:
            codes = {label: code for code, label in enumerate(layout.categories[place].labels)}
            labels = (GAP_LABEL if point is None else str(point) for point in effect.grid[0])
            grid = np.array([codes.get(label, np.nan) for label in labels])
        else:
            grid, values = np.asarray(side.places), values[side.known]
        column, known = layout.columns[layout.order.index(side.column)], np.isfinite(grid)
        if known.sum() > 1:
            no_band = np.full(known.sum(), np.nan)
            predicted = _predicted(model, values[known])
            curves[side.column] = Curve(column, grid[known], predicted, no_band, no_band)
    return [curves[name] for name in names if name in curves]


def calendar_of(model: Model) -> list[Chart | Bars]:
    effects, figures = model.effects or [], list[Chart | Bars]()
    for effect in effects:
        is_part = len(effect.parts) == 1 and effect.parts[0] not in ("value", "trend")
        if not is_part or effect.strength < _FAINTEST * effects[0].strength:
            continue
        side = _Side(model, effect, 0)
        values = np.array(effect.values)[side.known]
        if side.places is None:
            figures.append(
                _bars(model, side.title, list(map(side.label, range(len(values)))), values)
            )
        else:
            line = Layer("line", "fit", side.places, _predicted(model, values))
            figures.append(Chart(side.title, side.axis, target_axis(model), [line]))
    return on_shared_scales(figures)


def pairs_of(model: Model) -> list[Chart | Bars]:
    pairs = [effect for effect in model.effects or [] if len(effect.columns) == 2]
    return [_pair(model, effect) for effect in pairs[:_MOST_PAIRS]]


def _pair(model: Model, effect: Effect) -> Chart | Bars:
    """A curve along one column for a few values of the other, with their own effects added."""
    sides = _Side(model, effect, 0), _Side(model, effect, 1)
    values = np.array(effect.values)[np.ix_(sides[0].known, sides[1].known)]
    along, across = sorted(sides, key=lambda side: (side.places is None, -len(side.points)))
    values = values.T if along.side else values
    title = f"{along.title}, by {across.title}"
    if along.places is None:
        labels = [f"{along.label(i)} with {across.label(j)}" for i, j in np.ndindex(values.shape)]
        return _bars(model, title, labels, values.ravel(), "Beyond their own effects.")
    totals = _predicted(model, values + along.own_values[:, None] + across.own_values)
    lines = [
        Layer("line", f"series{rank}", along.places, totals[:, place], label=across.label(place))
        for rank, place in enumerate(across.few())
    ]
    return Chart(title, along.axis, target_axis(model), lines)


def _bars(model: Model, title: str, labels: list[str], values: Floats, caption: str = "") -> Bars:
    """The largest changes from the average, in their own order."""
    changes = _predicted(model, values) - _predicted(model, np.zeros(1))
    largest = np.abs(changes).max(initial=0)
    shown = np.sort(np.argsort(-np.abs(changes))[:_MOST_BARS])
    bars = [Bar(labels[i], changes[i], change(model, changes[i], largest)) for i in shown]
    if len(bars) < len(labels):
        caption += f" The {len(bars)} largest of {len(labels):,}."
    return Bars(title, bars, caption, from_zero=True)


def _predicted(model: Model, values: Floats) -> Floats:
    return from_sums(model, model.predictor.function.intercept + values)
