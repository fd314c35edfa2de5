"""Predictions as one column varies, while the others stay at their mean or commonest level."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import Invalid
from leastwise.features.layout import Layout
from leastwise.model.functions.additive import Additive
from leastwise.model.model import Model
from leastwise.model.options import PredictOptions
from leastwise.model.predict import Prediction, predict
from leastwise.model.predictor import Predictor
from leastwise.report.wording import FIRST_DAY, LAST_DAY
from leastwise.solvers.additive.scales import Scale
from leastwise.tables.array_tables import table_from_arrays
from leastwise.tables.table import Column

LEVEL = 0.95
INTERVAL = f"{LEVEL:.0%} prediction interval"
_MOST_LEVELS = 200  # the commonest ones, which also give the average over all
_MOST_DATES = 400
_MULTIPLICATIONS = 2e8  # for all the curves: a kernel with many vectors gets coarser ones


@dataclass(frozen=True)
class Curve:
    column: Column
    grid: Floats  # in the column's own units; a category's codes
    predicted: Floats
    lower: Floats  # NaN if the model has no intervals
    upper: Floats


def to_sums(model: Model, targets: Floats) -> Floats:
    """Onto the scale on which the model adds up its effects."""
    function, responses = model.predictor.function, model.predictor.link.to_response(targets)
    if isinstance(function, Additive):
        return Scale(function.scale, function.shift).apply(responses)
    return responses


def from_sums(model: Model, sums: Floats) -> Floats:
    function = model.predictor.function
    if isinstance(function, Additive):
        sums = np.clip(
            Scale(function.scale, function.shift).undo(sums), function.lowest, function.highest
        )
    return model.predictor.link.to_target(sums)


def trace(model: Model, names: list[str], held: Mapping[str, float] = {}) -> list[Curve]:
    """A curve for each of the named features, unless the predictions overflow."""
    predictor = model.predictor
    affordable = _MULTIPLICATIONS / max(predictor.cost_per_row, 1) / max(len(names), 1)
    steps = int(np.clip(affordable, 12, 60 if len(names) > 1 else 200))
    grids = {name: _grid(predictor, name, steps) for name in names}
    return predict_typical(model, grids, held) if grids else []


def predict_typical(
    model: Model, grids: dict[str, Floats], held: Mapping[str, float] = {}
) -> list[Curve]:
    """For a typical row, as each column in turn takes the values of its grid.

    `held` has any values that the row should have in place of typical ones.
    """
    predictor = model.predictor
    ends = np.cumsum([len(grid) for grid in grids.values()])
    table = {
        name: np.full(ends[-1], value) for name, value in {**_typical(predictor), **held}.items()
    }
    for (name, grid), end in zip(grids.items(), ends, strict=True):
        table[name][end - len(grid) : end] = grid
    if (result := _predict(model, table)) is None:
        return []
    outputs = (result.predictions, result.lower, result.upper)
    stacked = np.array([np.full(ends[-1], np.nan) if v is None else v for v in outputs])
    columns = {column.name: column for column in predictor.blueprint.layout.columns}
    parts = np.split(stacked, ends[:-1], axis=1)
    return [Curve(columns[n], grids[n], *part) for n, part in zip(grids, parts, strict=True)]


def in_own_units(layout: Layout, numbers: Floats) -> dict[str, float]:
    return {
        column.name: float(np.exp(value) if column.name in layout.logged else value)
        for column, value in zip(layout.numbers, numbers, strict=True)
    }


def _typical(predictor: Predictor) -> dict[str, float]:
    layout = predictor.blueprint.layout
    row = in_own_units(layout, predictor.blueprint.means)
    for place, column in enumerate(layout.category_columns):
        row[column.name] = float(predictor.level_shares(place).argmax())
    return row


def has_calendar(predictor: Predictor, name: str) -> bool:
    return any(one.cycle and one.column == name for one in predictor.blueprint.layout.splines)


def _grid(predictor: Predictor, name: str, steps: int) -> Floats:
    """Across a number's training range, or a category's commonest levels."""
    blueprint, layout = predictor.blueprint, predictor.blueprint.layout
    if (place := layout.number_places.get(name)) is not None:
        low, high = blueprint.lows[place], blueprint.highs[place]
        grid = np.linspace(low, high, steps)
        if has_calendar(predictor, name):
            # Whole hours, days or weeks: any other step would beat against the calendar.
            step = next((s for s in (1 / 24, 1) if (high - low) / s < _MOST_DATES), None)
            grid = np.arange(low, high, step or 7 * np.ceil((high - low) / 7 / _MOST_DATES))
        return np.exp(grid) if name in layout.logged else grid
    shares = predictor.level_shares(layout.category_places[name])
    commonest = np.argsort(-shares, kind="stable")[: np.clip((shares > 0).sum(), 1, _MOST_LEVELS)]
    return np.sort(commonest).astype(np.float64)


def _predict(model: Model, table: dict[str, Floats]) -> Prediction | None:
    layout = model.predictor.blueprint.layout
    cells: dict[str, Any] = dict(table)
    for category in layout.categories:
        levels = [*category.levels, *category.rare[:1], None]
        cells[category.column.name] = [levels[int(code)] for code in table[category.column.name]]
    for column in layout.numbers:
        if column.type == "date":
            microseconds = np.clip(table[column.name], FIRST_DAY, LAST_DAY) * 86_400e6
            cells[column.name] = microseconds.astype("M8[us]").astype(str).tolist()
    for interval in (LEVEL, None):
        with suppress(Invalid):
            options = PredictOptions(model_id=model.id, unseen="average", interval=interval)
            return predict(model, table_from_arrays(cells), options)
    return None
