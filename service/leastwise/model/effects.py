"""An additive model's curves and pairs, as tables that people can read and plot."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from leastwise.arrays import Indices
from leastwise.features.blueprint import Blueprint
from leastwise.features.calendar import Part, part_label
from leastwise.features.category import GAP_LABEL
from leastwise.fields import Stored, require
from leastwise.model.functions.additive import Additive
from leastwise.solvers.additive.grids import Axis
from leastwise.tables.table import Column

Labels = list[float | str | None]


class Effect(Stored):
    columns: list[str] = Field(description="One for a curve, two for a pair.", min_length=1)
    parts: list[Literal["value", "trend"] | Part] = Field(description="What is read of each.")
    grid: list[Labels] = Field(
        description="The points of each column. Between numbers, the effect is a straight line. "
        "Null is a gap or, in a pair, any rarer level."
    )
    values: list[float] | list[list[float]] = Field(
        description="At each point of the grid, on the scale that `params.scale` names."
    )
    strength: float = Field(description="The effect's SD over the training rows.", ge=0)

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        require(len(self.columns) == len(self.parts) == len(self.grid), "the columns differ")
        shape = tuple(map(len, self.grid))
        require(np.shape(self.values) == shape, "the values don't fit the grid")
        return self


def describe_effects(function: Additive, blueprint: Blueprint) -> list[Effect]:
    """The strongest first."""
    sources, effects = function.readings.sources(blueprint.layout), []
    for grid, strength in zip(function.grids.grids, function.strengths.tolist(), strict=True):
        own = [sources[axis.column] for axis in grid.axes]
        sides = (_points(a, *source, blueprint) for a, source in zip(grid.axes, own, strict=True))
        slots, labels = zip(*sides, strict=True)
        effect = Effect(
            columns=[column.name for column, _ in own],
            parts=[part or ("trend" if column.type == "date" else "value") for column, part in own],
            grid=list(labels),
            values=grid.values[np.ix_(*slots)].tolist(),
            strength=strength,
        )
        effects.append(effect)
    return sorted(effects, key=lambda effect: -effect.strength)


def _points(
    axis: Axis, column: Column, part: Part | None, blueprint: Blueprint
) -> tuple[Indices, Labels]:
    """The slots that training reached, in reading order, and their labels."""
    layout, knots, slots = blueprint.layout, axis.knots, np.arange(1, axis.size)
    labels: Labels
    if column.type == "category":
        category = layout.categories[layout.category_places[column.name]]
        labels = [category.labels[int(code)] for code in knots]
        labels = [None if label == GAP_LABEL and category.has_gaps else label for label in labels]
        has_other = len(knots) < category.size
        if has_other:  # null is then for the rarer levels
            labels = [GAP_LABEL if label is None else label for label in labels]
    else:
        place = layout.number_places[column.name]
        has_other = blueprint.imputed[place]
        if part is None:
            slots = slots[(blueprint.lows[place] <= knots) & (knots <= blueprint.highs[place])]
        elif part in ("season", "calendar_day", "nth_weekday"):  # these count from March
            january = 350 if part == "nth_weekday" else 306
            slots = np.roll(slots, np.count_nonzero(knots >= january))
        knots = knots[slots - 1]
        if part:
            labels = [part_label(knot, part) for knot in knots.tolist()]
        elif column.type == "date":
            unit = "s" if (knots % 1).any() else "D"
            labels = (
                np.rint(knots * 86_400).astype("M8[s]").astype(f"M8[{unit}]").astype(str).tolist()
            )
        else:
            labels = (np.exp(knots) if column.name in layout.logged else knots).tolist()
    return (np.append(slots, 0), [*labels, None]) if has_other else (slots, labels)
