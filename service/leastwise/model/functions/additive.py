"""A sum of curves and of surfaces over pairs, and perhaps of a kernel fit of what those leave."""

import math
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from leastwise.arrays import Floats, Indices
from leastwise.errors import quote
from leastwise.features.blueprint import Blueprint
from leastwise.features.calendar import part_expression
from leastwise.features.expanded import Expanded
from leastwise.features.expressions import (
    Expression,
    Input,
    LaplaceSum,
    Lookup,
    Operation,
    Select,
    Side,
    product,
    total,
)
from leastwise.features.layout import Layout
from leastwise.features.readings import Readings
from leastwise.fields import Matrix, Stored, Vector, require
from leastwise.model.functions.function import Function
from leastwise.solvers.additive.grids import Axis, Grid, Grids
from leastwise.solvers.additive.scales import Scale, ScaleName
from leastwise.solvers.kernels import Laplace
from leastwise.solvers.laplace_sums import LaplaceExpansion

REMAINDER_LABEL = "(remainder)"


class StoredAxis(Stored):
    reading: int = Field(ge=0)
    knots: Vector
    discrete: bool


class StoredGrid(Stored):
    axes: list[int] = Field(min_length=1, max_length=2)  # places in `Additive.axes`
    values: Vector  # by slot, the last axis's changing fastest


class StoredRemainder(Stored):
    """A row's coordinates are the `curves`, and last the sum of its effects times `sum_factor`."""

    curves: list[StoredGrid]
    sum_factor: float
    landmarks: Matrix
    caps: Vector
    coefficients: Vector
    constant: float

    @cached_property
    def expansion(self) -> LaplaceExpansion:
        return LaplaceExpansion(
            Laplace(self.caps), self.landmarks, self.coefficients, self.constant
        )


class Additive(Function):
    """intercept + Σ effects, taken back from its `scale` and held within bounds.

    A remainder moves that along the scale's tangent, where it was fitted. On the curve itself, a
    large one would be blown up.
    """

    kind: Literal["additive"] = "additive"
    readings: Readings
    axes: list[StoredAxis]
    effects: list[StoredGrid]
    strengths: Vector  # each effect's SD over the training rows
    scale: ScaleName
    shift: float
    lowest: float | None
    highest: float | None
    remainder: StoredRemainder | None

    @property
    def holds_training_rows(self) -> bool:
        return self.remainder is not None

    @property
    def least_response(self) -> float:
        return -math.inf if self.lowest is None else self.lowest

    @property
    def greatest_response(self) -> float:
        return math.inf if self.highest is None else self.highest

    def on_gaps(self, count: int, column: str) -> str:
        return f"Used the effect that was learned for a gap, for {count:,} in {quote(column)}."

    def check(self, layout: Layout) -> None:
        dates = {place for place, column in enumerate(layout.numbers) if column.type == "date"}
        require({place for place, _ in self.readings.calendar} <= dates, "a calendar needs a date")
        n_levels = self.readings.n_levels(layout)
        for axis in self.axes:
            require(axis.reading < len(n_levels), "no such column")
            require(len(axis.knots) and (np.diff(axis.knots) > 0).all(), "knots must rise")
            require(
                axis.discrete == bool(n_levels[axis.reading]), "levels and numbers are mixed up"
            )
            codes = np.arange(n_levels[axis.reading])
            require(not axis.discrete or np.isin(axis.knots, codes).all(), "no such level")
        remainder = self.remainder
        for grid in self.effects + (remainder.curves if remainder else []):
            require(all(0 <= place < len(self.axes) for place in grid.axes), "no such axis")
            size = np.prod([len(self.axes[place].knots) + 1 for place in grid.axes])
            require(len(grid.values) == size, "the values don't fit the knots")
        require(len(self.strengths) == len(self.effects), "the strengths don't fit the effects")
        if remainder:
            shape = len(remainder.coefficients), len(remainder.curves) + 1
            require(remainder.landmarks.shape == shape, "the landmarks' shape is wrong")
            require(len(remainder.caps) == shape[1] and (remainder.caps >= 0).all(), "bad caps")

    def cost_per_row(self, layout: Layout) -> int:
        left = self.remainder.expansion.work if self.remainder else 0
        return 1 + 20 * len(self.axes) + 8 * len(self.effects) + left

    def respond(self, rows: Expanded, chosen: Indices) -> Floats:
        columns = self.readings.of(rows.numbers.take(chosen, 0), rows.codes.take(chosen, 0))
        sums = self.grids.total(columns) + self.intercept
        return self._with_remainder(columns, sums) if self.remainder else self._undone(sums)

    def contributors(self, layout: Layout) -> list[str]:
        name = REMAINDER_LABEL
        while name in layout.order:
            name += "'"
        return layout.order + [name] * self.holds_training_rows

    def contributions(self, rows: Expanded) -> Floats:
        """A pair's columns have equal shares in it.

        On a root or log scale, or at a bound, the row's distance from the baseline is shared out in
        proportion to the effects. So contributions are always in the response's units.
        """
        layout, columns = rows.blueprint.layout, self.readings.of(rows.numbers, rows.codes)
        parts = np.zeros((len(rows), len(self.contributors(layout))))
        each = self.grids.each(columns)
        for values, owners in zip(each.T, self.owners(layout), strict=True):
            for owner in owners:
                parts[:, owner] += values / len(owners)
        moved = each.sum(axis=1)
        sums = self.intercept + moved
        moved[moved == 0] = 1e-6 * self.strengths.sum() or 1  # where only the slope is defined
        rises = self._undone(self.intercept + moved) - self.baseline(rows.term_means)
        parts *= (rises / moved)[:, None]
        if self.remainder:
            parts[:, -1] = self._with_remainder(columns, sums) - self._undone(sums)
        return parts

    def baseline(self, term_means: Floats) -> float:
        """The response when every effect is at its mean."""
        return float(self._undone(np.array([self.intercept]))[0])

    def owners(self, layout: Layout) -> list[list[int]]:
        """For each effect, the places in `Layout.order` of the features along its axes."""
        order = {name: place for place, name in enumerate(layout.order)}
        features = [order[column.name] for column, _ in self.readings.sources(layout)]
        return [[features[self.axes[at].reading] for at in grid.axes] for grid in self.effects]

    def expression(self, blueprint: Blueprint) -> Expression:
        layout = blueprint.layout
        sides = [self._side(axis, layout) for axis in self.axes]

        def lookup(stored: StoredGrid) -> Expression:
            own, values = tuple(sides[place] for place in stored.axes), self._grid(stored).values
            if len(own) == 1 and isinstance(slots := own[0].x, Select):
                by_code = np.full(slots.category.size, values[0])
                by_code[list(slots.options)] = values[1:]
                return Select(slots.category, dict(enumerate(by_code.tolist())))
            return Lookup(own, values)

        # An export notices an unseen level only through its category's curve.
        curves = {self.axes[grid.axes[0]].reading for grid in self.effects if len(grid.axes) == 1}
        unread = [
            Select(category, {0: 0.0})
            for place, category in enumerate(layout.categories, len(layout.numbers))
            if place not in curves
        ]
        value = total([self.intercept, *map(lookup, self.effects), *unread])
        if left := self.remainder:
            point = [*map(lookup, left.curves), product(value, left.sum_factor)]
            kernel = LaplaceSum(point, left.landmarks, left.caps, left.coefficients)
            mean, slope = self._tangent_expression(value)
            moved = Operation("add", (mean, product(slope, total([kernel, left.constant]))))
            return Operation("clip", (moved, self.least_response, self.greatest_response))
        # The bounds are put on the sum, since SQL has to repeat whatever it clips.
        with np.errstate(divide="ignore", invalid="ignore"):
            bounds = np.array([self.least_response, self.greatest_response])
            low, high = self._scale.apply(bounds).tolist()
        if self.scale == "root":
            low = float(np.fmax(low, 0))
        elif self.scale == "log":  # a hair higher, so that rounding can't make a zero negative
            low = low + 1e-13 if math.isfinite(low) else -math.inf
        if math.isfinite(low) or math.isfinite(high):
            value = Operation("clip", (value, low, high))
        return self._tangent_expression(value, is_clipped=True)[0]

    def _tangent_expression(
        self, value: Expression, is_clipped: bool = False
    ) -> tuple[Expression, Expression]:
        """The scale undone, and its slope."""
        if self.scale == "log":
            slope = Operation("exp", (value,))
            return total([slope, -self.shift]), slope
        if self.scale == "root":
            root = value if is_clipped else Operation("clip", (value, 0.0, math.inf))
            return Operation("pow", (root, 2.0)), product(root, 2.0)
        return value, 1.0

    @cached_property
    def grids(self) -> Grids:
        return Grids(list(map(self._grid, self.effects)))

    @cached_property
    def _coordinates(self) -> Grids:
        return Grids(list(map(self._grid, self.remainder.curves if self.remainder else [])))

    @cached_property
    def _axes(self) -> list[Axis]:
        return [Axis(axis.reading, axis.knots, axis.discrete) for axis in self.axes]

    def _grid(self, stored: StoredGrid) -> Grid:
        axes = tuple(self._axes[place] for place in stored.axes)
        return Grid(axes, stored.values.reshape([axis.size for axis in axes]))

    def _with_remainder(self, columns: Floats, sums: Floats) -> Floats:
        assert self.remainder
        last = self.remainder.sum_factor * sums[:, None]
        left = self.remainder.expansion(np.concatenate([self._coordinates.each(columns), last], 1))
        with np.errstate(over="ignore", invalid="ignore"):
            return self._bounded(self._scale.undo(sums) + self._scale.slope(sums) * left)

    def _undone(self, sums: Floats) -> Floats:
        if self.scale == "identity":
            return self._bounded(sums)
        with np.errstate(over="ignore"):
            return self._bounded(self._scale.undo(sums))

    def _bounded(self, means: Floats) -> Floats:
        means = means if self.lowest is None else np.maximum(means, self.lowest)
        return means if self.highest is None else np.minimum(means, self.highest)

    @cached_property
    def _scale(self) -> Scale:
        return Scale(self.scale, self.shift)

    def _side(self, axis: StoredAxis, layout: Layout) -> Side:
        column, part = self.readings.sources(layout)[axis.reading]
        if column.type == "category":
            category = layout.categories[layout.category_places[column.name]]
            slots = {int(code): float(slot) for slot, code in enumerate(axis.knots, 1)}
            return Side(Select(category, slots), np.arange(1.0, len(slots) + 1), True, None)
        cell = Input(column.name)
        value = Operation("log", (cell,)) if column.name in layout.logged else cell
        return Side(
            part_expression(value, part) if part else value, axis.knots, axis.discrete, cell
        )
