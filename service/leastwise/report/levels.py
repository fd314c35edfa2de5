"""A category's effect: each level against the average, with the rows that stand behind it."""

import math
import re
from collections.abc import Sequence

import numpy as np

from leastwise.errors import counted
from leastwise.model.model import Model
from leastwise.report.charts import Bar, Bars
from leastwise.report.curves import Curve
from leastwise.report.wording import change, percent, short

_MOST_LEVELS = 26
_FEWEST_ROWS = 5  # an effect that rests on fewer is mostly noise, and would dwarf the others
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"


def level_bars(model: Model, curve: Curve, caption: str) -> Bars:
    layout = model.predictor.blueprint.layout
    place = layout.category_places[curve.column.name]
    labels, codes = layout.categories[place].labels, curve.grid.astype(int)
    shares = model.predictor.level_shares(place)[codes]
    changes = curve.predicted - shares @ curve.predicted / shares.sum()
    is_weighted = bool(model.params.get("weights"))
    counts = np.round(shares * model.n_rows)
    shown = np.argsort(-shares, kind="stable")[:_MOST_LEVELS]
    if (counts >= _FEWEST_ROWS).sum() > 1 and not is_weighted:
        shown = shown[counts[shown] >= _FEWEST_ROWS]
    largest = np.abs(changes[shown]).max()

    def bar(index: int) -> Bar:
        size = f"{percent(shares[index])} by weight" if is_weighted else f"{counts[index]:,.0f}"
        text = change(model, changes[index], largest)
        return Bar(labels[codes[index]], changes[index], text, note=size)

    bars = _in_order([bar(index) for index in shown])
    if left_out := len(labels) - len(bars):
        caption = f"Not shown: {counted(left_out, 'rarer level')}. {caption}"
    headings = ("Share" if is_weighted else "Rows", "Against the average")
    return Bars(short(curve.column.name), bars, caption, from_zero=True, headings=headings)


def _in_order(bars: list[Bar]) -> list[Bar]:
    """Months, weekdays and numbers in their own order, and other levels by their effect."""
    named = [bar for bar in bars if not bar.label.startswith("(")]  # not (missing) or (other)
    for places in (_numbered(named), _among(_MONTHS, named), _among(_WEEKDAYS, named)):
        if len(places) == len(named) > 0:
            return sorted(bars, key=lambda bar: places.get(bar.label, math.inf))
    return sorted(bars, key=lambda bar: -bar.value)


def _numbered(bars: Sequence[Bar]) -> dict[str, float]:
    """Such as 2 and 10, or Q1 and Q2, or 1月 and 12月: the same text around a number."""
    parts = [re.fullmatch(r"(\D*?)(-?\d+(?:\.\d+)?)(\D*)", bar.label) for bar in bars]
    found = [part for part in parts if part]
    if len({(part[1], part[3]) for part in found}) != 1:
        return {}
    return {part[0]: float(part[2]) for part in found}


def _among(names: str, bars: Sequence[Bar]) -> dict[str, float]:
    """By the place of the name that each label spells or abbreviates."""
    return {
        bar.label: place
        for place, name in enumerate(names.split())
        for bar in bars
        if len(bar.label) >= 3 and name.startswith(bar.label.lower().rstrip("."))
    }
