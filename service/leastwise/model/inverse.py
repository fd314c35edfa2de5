"""Reads a model backwards: the value of one feature at which it predicts each row's target.

The interval holds the values whose band contains that target. For a straight line it is Fieller's.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize.elementwise import find_root

from leastwise.arrays import Floats, Indices, Mask, writable
from leastwise.errors import Invalid, Notice, counted, quote, quote_all
from leastwise.features.rows import refuse_cell
from leastwise.model.bounds import bounds
from leastwise.model.inputs import Inputs
from leastwise.model.model import Model
from leastwise.tables.names import match_name
from leastwise.tables.table import Table

_CHECKED_POINTS = 65
_FIRST_STEP, _DOUBLINGS = 1 / 16, 24  # in training ranges
EVALUATIONS = 150  # of the model, for a usual row

# For trial values and the rows that they are for: how far each is past what is sought.
_Excess = Callable[[Floats, Indices], Floats]


def place_of(model: Model, table: Table, name: str) -> int:
    """Among the model's numeric columns."""
    layout = model.predictor.blueprint.layout
    with suppress(Invalid):
        name = name if name in layout.order else match_name(name, layout.order)
    numeric = [column.name for column in layout.numbers if column.type == "number"]
    if name not in numeric:
        known = f"those are {quote_all(numeric)}" if numeric else "this model has none"
        raise Invalid(f"`solve_for` takes a numeric feature, not {quote(name)}; {known}.")
    if table.positional:
        raise Invalid(
            f"`solve_for` needs named columns: {quote(layout.target.name)} and any other features."
        )
    return layout.number_places[name]


@dataclass(frozen=True)
class Inversion:
    """Values are on the model's own scale, so logarithms for a column in `log`."""

    model: Model
    inputs: Inputs
    place: int
    targets: Floats

    @classmethod
    def of(cls, model: Model, table: Table, inputs: Inputs, place: int) -> Self:
        target = model.predictor.blueprint.layout.target
        targets = writable(table.numbers([target]))
        refuse_cell(table, [target], np.isnan(targets), "is a gap, and `solve_for` needs it")
        return cls(model, inputs, place, targets[:, 0])

    @property
    def _name(self) -> str:
        return self.model.predictor.blueprint.layout.numbers[self.place].name

    @property
    def _range(self) -> tuple[float, float]:
        blueprint = self.model.predictor.blueprint
        return blueprint.lows[self.place], blueprint.highs[self.place]

    def in_own_units(self, values: Floats) -> Floats:
        if self._name in self.model.predictor.blueprint.layout.logged:
            values = np.exp(values)
        return np.where(np.isfinite(values), values, np.nan)

    def solve(self, table: Table) -> Floats:
        (low, high), rows = self._range, np.arange(len(self.targets))
        signs = self._directions(table)

        def excess(values: Floats, rows: Indices) -> Floats:
            predicted = self.model.predictor.link.to_target(self._respond(self._at(values, rows)))
            return np.asarray(signs[rows] * (predicted - self.targets[rows]))

        is_below = excess(np.full(len(rows), low), rows) > 0
        is_above = excess(np.full(len(rows), high), rows) < 0
        steps = (high - low) * np.select([is_below, is_above], [-_FIRST_STEP, _FIRST_STEP], 1)
        values = _first_crossing(excess, np.where(is_above, high, low), steps, must_approach=True)
        fault = f"is a value that the model predicts at no {quote(self._name)}"
        target = self.model.predictor.blueprint.layout.target
        refuse_cell(table, [target], np.isnan(self.in_own_units(values))[:, None], fault)
        return values

    def interval(self, values: Floats, level: float, for_mean: bool) -> tuple[Floats, Floats]:
        """NaN for an end that is not bounded, as when the slope might be zero."""

        def outside(trials: Floats, rows: Indices) -> Floats:
            inputs = self._at(trials, rows)
            band = bounds(self.model, inputs, self._respond(inputs), level, for_mean)
            lower, upper = map(self.model.predictor.link.to_target, band)
            return np.maximum(lower - self.targets[rows], self.targets[rows] - upper)

        low, high = self._range
        steps = np.full(len(values), (high - low) * _FIRST_STEP)
        return (
            _first_crossing(lambda trials, rows: -outside(trials, rows), values, -steps),
            _first_crossing(outside, values, steps),
        )

    def outside_range(self, values: Floats) -> Mask:
        low, high = self._range
        slack = 1e-9 * (high - low)
        return (values < low - slack) | (values > high + slack)

    def warnings(self, outside: Mask, unbounded: Mask) -> list[Notice]:
        low, high = self.in_own_units(np.array(self._range))
        why = "the noise is too large for the slope there. That end is null"
        messages = {
            "extrapolation": (outside, f"is outside its training range ({low:g} to {high:g})", ""),
            "unbounded": (unbounded, "has an interval with no end", f": {why}"),
        }
        return [
            Notice(
                code=code,
                column=self._name,
                message=f"{quote(self._name)} {what} in {counted(rows.sum(), 'row')}, first in row "
                f"{rows.argmax()}{more}.",
            )
            for code, (rows, what, more) in messages.items()
            if rows.any()
        ]

    def _directions(self, table: Table) -> Floats:
        """1 where a row's curve rises, and −1 where it falls. One that does both is refused."""
        (low, high), rows = self._range, np.arange(len(self.targets))
        rises, falls, before = np.zeros(len(rows)), np.zeros(len(rows)), None
        for value in np.linspace(low, high, _CHECKED_POINTS):
            responses = self._respond(self._at(np.full(len(rows), value), rows))
            if before is not None:
                rises += np.maximum(responses - before, 0)
                falls += np.maximum(before - responses, 0)
            before = responses

        def message(row: int) -> str:
            what = "both rises and falls" if rises[row] else "does not change"
            ends = " to ".join(f"{end:g}" for end in self.in_own_units(np.array(self._range)))
            return (
                f"`solve_for` needs a monotonic curve. For {table.locate(row)}, the prediction "
                f"{what} as {quote(self._name)} goes from {ends}, its training range."
            )

        table.refuse(np.minimum(rises, falls) >= 1e-9 * np.maximum(rises, falls), message)
        return np.sign(rises - falls)

    def _at(self, values: Floats, rows: Indices) -> Inputs:
        inputs = self.inputs
        numbers = inputs.numbers.take(rows, axis=0)
        numbers[:, self.place] = values
        return Inputs(
            numbers,
            inputs.codes.take(rows, axis=0),
            [],
            averaged={name: own[rows] for name, own in inputs.averaged.items()},
            weights=None if inputs.weights is None else inputs.weights[rows],
        )

    def _respond(self, inputs: Inputs) -> Floats:
        return self.model.predictor.respond(inputs.numbers, inputs.codes)


def _first_crossing(
    excess: _Excess, starts: Floats, steps: Floats, must_approach: bool = False
) -> Floats:
    """Walks from each start, doubling its step, until `excess` takes the sign of the step. Then
    closes in on the zero. NaN where there is none or, if it `must_approach`, the walk turns away.
    """
    roots, near, far = np.full(len(starts), np.nan), starts.copy(), np.full(len(starts), np.nan)
    walking = np.flatnonzero(np.isfinite(starts))
    before = excess(starts[walking], walking) * np.sign(steps[walking])
    roots[walking[before >= 0]] = starts[walking[before >= 0]]
    walking, before = walking[before < 0], before[before < 0]
    for doubling in range(_DOUBLINGS):
        if not len(walking):
            break
        trials = starts[walking] + steps[walking] * 2.0**doubling
        now = excess(trials, walking) * np.sign(steps[walking])
        far[walking[now >= 0]] = trials[now >= 0]
        goes_on = (now < 0) & ((now > before) | (not must_approach))
        walking, before = walking[goes_on], now[goes_on]
        near[walking] = trials[goes_on]
    if len(rows := np.flatnonzero(np.isfinite(far))):
        ends = np.minimum(near[rows], far[rows]), np.maximum(near[rows], far[rows])
        tolerances = {"xatol": 1e-14 * np.abs(steps).min(), "xrtol": 1e-14}
        roots[rows] = find_root(excess, ends, args=(rows,), tolerances=tolerances).x
    return roots
