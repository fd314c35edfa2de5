"""Reads a table as a model's training table was read, and says what the model has not seen."""

from dataclasses import dataclass, field

import numpy as np

from leastwise.arrays import Codes, Floats, Mask, compiled, writable
from leastwise.errors import Invalid, Notice, counted, quote, quote_all
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Layout
from leastwise.features.rows import read_codes, refuse_cell, take_logs
from leastwise.tables.table import GAP, Column, Table

_FAR = 0.5  # training ranges beyond the training range
_MOST_WARNINGS = 20
_AVERAGE = "Use unseen=average to give it the column's average effect"


@dataclass(slots=True)
class Inputs:
    numbers: Floats
    codes: Codes
    warnings: list[Notice]
    rows_outside: int = 0
    averaged: dict[str, Mask] = field(default_factory=dict)  # by column: the rows that were unseen


def read_inputs(
    blueprint: Blueprint, table: Table, average_unseen: bool, wanted: Mask | None = None
) -> Inputs:
    """Rows that are not `wanted` raise no error and no warning."""
    layout = blueprint.layout
    numeric, categorical = layout.numbers, layout.category_columns
    if table.positional:
        numeric, categorical = _by_position(layout, table)
    numbers = table.numbers(numeric)
    if not numbers.flags.carray:  # asked first, as it is several times quicker
        numbers = writable(numbers)
    if layout.logged:
        pairs = zip(layout.numbers, numeric, strict=True)
        logged = [sent.name for own, sent in pairs if own.name in layout.logged]
        numbers = take_logs(table, numbers, numeric, logged, wanted)
    inputs = Inputs(numbers, read_codes(table, categorical, layout.level_codes), [*table.notices])
    if not _is_ordinary(numbers, inputs.codes, blueprint.lows, blueprint.highs):
        wanted = np.ones(table.n_rows, np.bool_) if wanted is None else wanted
        _check_levels(layout, table, categorical, inputs, average_unseen, wanted[:, None])
        _check_gaps(blueprint, table, numeric, inputs, average_unseen, wanted[:, None])
        _check_ranges(blueprint, table, numeric, inputs, wanted[:, None])
        del inputs.warnings[_MOST_WARNINGS:]
    return inputs


def _by_position(layout: Layout, table: Table) -> tuple[list[Column], list[Column]]:
    """The model's numeric and categorical columns, under the names that a bare X gives them."""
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


def _check_levels(
    layout: Layout, table: Table, sent: list[Column], inputs: Inputs, average: bool, wanted: Mask
) -> None:
    codes = inputs.codes
    for place in np.flatnonzero((codes < 0).any(axis=0)):
        category, own = layout.categories[place], codes[:, place : place + 1]
        if category.has_gaps:
            own[own == GAP] = category.size - 1
        if not (unseen := (own < 0) & wanted).any():
            continue
        name = category.column.name
        if not average:
            what = "a gap, and training had none in" if own[unseen][0] == GAP else "not a level of"
            known = f"{quote(name)}, whose levels are {quote_all(category.levels)}"
            refuse_cell(table, [sent[place]], unseen, f"is {what} {known}. {_AVERAGE}")
        _note_averaged(inputs, name, unseen)


def _check_gaps(
    blueprint: Blueprint,
    table: Table,
    sent: list[Column],
    inputs: Inputs,
    average: bool,
    wanted: Mask,
) -> None:
    gaps = np.isnan(inputs.numbers) & wanted
    for place in np.flatnonzero(gaps.any(axis=0)):
        name, own = blueprint.layout.numbers[place].name, gaps[:, place : place + 1]
        if blueprint.imputed[place]:
            message = f"Filled {counted(own.sum(), 'gap')} in {quote(name)} with the training mean."
            inputs.warnings.append(Notice(code="imputed", column=name, message=message))
        elif average:
            _note_averaged(inputs, name, own)
        else:
            fault = f"is a gap, and training had none in {quote(name)}. {_AVERAGE}"
            refuse_cell(table, [sent[place]], own, fault)


def _note_averaged(inputs: Inputs, name: str, unseen: Mask) -> None:
    inputs.averaged[name] = unseen[:, 0]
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
    inputs.rows_outside = int(far.any(axis=1).sum())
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
