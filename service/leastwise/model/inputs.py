"""Reads a table as a model's training table was read, and says what the model has not seen."""

from dataclasses import dataclass, field

import numpy as np

from leastwise.arrays import Codes, Floats, Mask, compiled, writable
from leastwise.errors import Invalid, Notice, counted, quote, quote_all
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Layout
from leastwise.features.rows import read_codes, refuse_cell, take_logs
from leastwise.model.predictor import Predictor
from leastwise.tables.table import GAP, UNSEEN, Column, Table

_FAR = 0.5  # training ranges beyond the training range
_MOST_WARNINGS = 20
_AVERAGE = "Use unseen=average to give it the column's average effect"


@dataclass(slots=True)
class Inputs:
    numbers: Floats
    codes: Codes
    warnings: list[Notice]
    # The rows that were "outside_range", "filled" (for a gap) or "unseen" (and so averaged).
    unusual: dict[str, int] = field(default_factory=dict)
    averaged: dict[str, Mask] = field(default_factory=dict)  # by column: the rows that were unseen
    weights: Floats | None = None  # for intervals; NaN in a row that has none


def read_inputs(
    predictor: Predictor,
    table: Table,
    average_unseen: bool,
    wanted: Mask | None = None,
    absent: int | None = None,
) -> Inputs:
    """Rows that are not `wanted` raise no error and no warning.

    The numeric column at the place `absent` is not read, and is set to its mean.
    """
    blueprint, layout = predictor.blueprint, predictor.blueprint.layout
    numeric, categorical = columns_as_sent(layout, table)
    if absent is None:
        numbers = table.numbers(numeric)
    else:
        numbers = np.insert(table.numbers(numeric[:absent] + numeric[absent + 1 :]), absent, 1, 1)
    if not numbers.flags.carray:  # asked first, as it is several times quicker
        numbers = writable(numbers)
    if layout.logged:
        pairs = zip(layout.numbers, numeric, strict=True)
        logged = [sent.name for own, sent in pairs if own.name in layout.logged]
        numbers = take_logs(table, numbers, numeric, logged, wanted)
    if absent is not None:
        numbers[:, absent] = blueprint.means[absent]
    inputs = Inputs(numbers, read_codes(table, categorical, layout.level_codes), [*table.notices])
    if not _is_ordinary(numbers, inputs.codes, blueprint.lows, blueprint.highs):
        wanted = np.ones(table.n_rows, np.bool_) if wanted is None else wanted
        has_gap = np.isnan(numbers).any(axis=1) | (inputs.codes == GAP).any(axis=1)
        _give_gaps_their_level(layout, inputs.codes)
        if not average_unseen:
            _refuse_levels(layout, table, categorical, inputs.codes, wanted[:, None])
            _refuse_gaps(blueprint, table, numeric, numbers, wanted[:, None])
        if table.row_errors:
            wanted = wanted.copy()
            wanted[list(table.row_errors)] = False
        _note_unknown(predictor, inputs, wanted[:, None])
        inputs.unusual["filled"] = int(np.sum(has_gap & wanted))
        inputs.unusual["unseen"] = int(np.any([*inputs.averaged.values()], axis=0).sum())
        _check_ranges(blueprint, table, numeric, inputs, wanted[:, None])
        del inputs.warnings[_MOST_WARNINGS:]
    return inputs


def columns_as_sent(layout: Layout, table: Table) -> tuple[list[Column], list[Column]]:
    """The model's numeric and categorical columns. A bare X gives them names of its own."""
    if not table.positional:
        return layout.numbers, layout.category_columns
    width, order = len(table.names) - len(table.extras), layout.order
    if width != len(order):
        sent = (
            "is a flat list, which is one column"
            if table.flat
            else f"has {counted(width, 'column')}"
        )
        advice = (
            "Send a list of rows, even for one row" if table.flat else "Send them in that order"
        )
        raise Invalid(
            f"`X` {sent}, and the model has {counted(len(order), 'feature')}: {quote_all(order)}. "
            f"{advice}, or name the columns."
        )
    return layout.by_position


@compiled()
def _is_ordinary(numbers: Floats, codes: Codes, lows: Floats, highs: Floats) -> bool:
    """No gap, no unseen level, and nothing far outside the training range."""
    floors, ceilings = _limits(lows, highs)
    odd = 0
    for i in range(len(numbers)):
        for j in range(len(lows)):
            odd += not ((floors[j] <= numbers[i, j]) & (numbers[i, j] <= ceilings[j]))
        for j in range(codes.shape[1]):
            odd += codes[i, j] < 0
    return odd == 0


@compiled()
def _limits(lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    return lows - _FAR * (highs - lows), highs + _FAR * (highs - lows)


def _give_gaps_their_level(layout: Layout, codes: Codes) -> None:
    for place in np.flatnonzero((codes == GAP).any(axis=0)):
        if (category := layout.categories[place]).has_gaps:
            codes[codes[:, place] == GAP, place] = category.size - 1


def _refuse_levels(
    layout: Layout, table: Table, sent: list[Column], codes: Codes, wanted: Mask
) -> None:
    for place in np.flatnonzero((codes < 0).any(axis=0)):
        category, own = layout.categories[place], codes[:, place : place + 1]
        known = f"{quote(category.column.name)}, whose levels are {quote_all(category.levels)}"
        for code, what in {
            UNSEEN: "not a level of",
            GAP: "a gap, and training had none in",
        }.items():
            fault = f"is {what} {known}. {_AVERAGE}"
            refuse_cell(table, [sent[place]], (own == code) & wanted, fault)


def _refuse_gaps(
    blueprint: Blueprint, table: Table, sent: list[Column], numbers: Floats, wanted: Mask
) -> None:
    gaps = np.isnan(numbers) & wanted
    for place in np.flatnonzero(gaps.any(axis=0)):
        if not blueprint.imputed[place]:
            name = quote(blueprint.layout.numbers[place].name)
            fault = f"is a gap, and training had none in {name}. {_AVERAGE}"
            refuse_cell(table, [sent[place]], gaps[:, place : place + 1], fault)


def _note_unknown(predictor: Predictor, inputs: Inputs, wanted: Mask) -> None:
    blueprint = predictor.blueprint
    unseen, gaps = (inputs.codes < 0) & wanted, np.isnan(inputs.numbers) & wanted
    for place in np.flatnonzero(unseen.any(axis=0)):
        _note_averaged(inputs, blueprint.layout.categories[place].column.name, unseen[:, place])
    for place in np.flatnonzero(gaps.any(axis=0)):
        name, own = blueprint.layout.numbers[place].name, gaps[:, place]
        if blueprint.imputed[place]:
            message = predictor.function.on_gaps(int(own.sum()), name)
            inputs.warnings.append(Notice(code="imputed", column=name, message=message))
        else:
            _note_averaged(inputs, name, own)


def _note_averaged(inputs: Inputs, name: str, unseen: Mask) -> None:
    inputs.averaged[name] = unseen
    message = (
        f"{quote(name)} has an unseen level or a gap in {counted(unseen.sum(), 'row')}, "
        f"first in row {unseen.argmax()}. The column's average effect was used."
    )
    inputs.warnings.append(Notice(code="unseen", column=name, message=message))


def _check_ranges(
    blueprint: Blueprint, table: Table, sent: list[Column], inputs: Inputs, wanted: Mask
) -> None:
    floors, ceilings = _limits(blueprint.lows, blueprint.highs)
    far = ((inputs.numbers < floors) | (inputs.numbers > ceilings)) & wanted
    inputs.unusual["outside_range"] = int(far.any(axis=1).sum())
    for place in np.flatnonzero(far.any(axis=0))[:_MOST_WARNINGS]:
        column, row = blueprint.layout.numbers[place], int(far[:, place].argmax())
        ends = np.array([blueprint.lows[place], blueprint.highs[place]])
        ends = np.exp(ends) if column.name in blueprint.layout.logged else ends
        low, high = (
            ends.astype(int).astype("M8[D]") if column.type == "date" else map("{:g}".format, ends)
        )
        message = (
            f"{quote(column.name)} is far outside its training range ({low} to {high}) in "
            f"{counted(far[:, place].sum(), 'row')}, first in row {row}: "
            f"{quote(table.cell(sent[place].name, row))}."
        )
        inputs.warnings.append(Notice(code="extrapolation", column=column.name, message=message))
