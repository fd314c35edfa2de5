"""Typed training rows, and how they are read from a table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Literal, Self

import numpy as np

from leastwise.arrays import Codes, Floats, Indices, Mask, writable
from leastwise.errors import Notice, counted, quote
from leastwise.tables.table import GAP, Column, Table

HELD_OUT = -1  # the part that `test_size` keeps from the fit
LARGEST_TARGET = 1e140  # so that sums of squares stay finite
_SMALLEST_WEIGHT = 1e-200  # a smaller one counts as 0, since its products would underflow
_DROPPED_FOR = {
    "no_target": "having no target",
    "zero_weight": "a weight of 0",
    "no_exposure": "a count of 0 in an exposure of 0",
    "gap": "a gap in a feature (missing=drop)",
}


@dataclass(frozen=True)
class Rows:
    numbers: Floats  # (rows, numeric columns), after any logarithm, with NaN for a gap
    codes: Codes  # (rows, categories)
    target: Floats
    response: Floats  # what is fitted: the target, or its logarithm
    weights: Floats
    index: Indices  # in the table as sent
    position: Indices  # among the rows that were kept
    part: Codes  # the fold that the row falls in; until folds are drawn, its `group`
    cluster: Codes

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, which: slice | Indices) -> Self:
        arrays = vars(self).values()
        if isinstance(which, slice):
            return type(self)(*(array[which] for array in arrays))
        return type(self)(*(array.take(which, axis=0) for array in arrays))

    def are_in(self, parts: Sequence[int]) -> Mask:
        """As `np.isin`, which takes several times as long."""
        if len(parts) == 1:
            return np.asarray(self.part == parts[0])
        last = max([int(self.part.max(initial=0)), *parts])
        wanted = np.zeros(last + 2, np.bool_)  # with a place at the end, where HELD_OUT finds it
        wanted[list(parts)] = True
        return wanted.take(self.part)

    def where(self, chosen: Mask) -> Self:
        return self if chosen.all() else self[np.flatnonzero(chosen)]

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(b, f.name) for b in blocks]) for f in fields(cls)))


@dataclass(frozen=True)
class Schema:
    """The part that each column plays in a fit."""

    target: Column
    features: list[Column]
    interactions: list[tuple[str, str]]
    weights: Column | None
    group: Column | None
    logged: list[str]
    missing: Literal["impute", "drop", "error"]
    cluster: Column | None = None
    references: dict[str, str] = field(default_factory=dict)  # a category's first level, if chosen
    smooth: list[str] = field(default_factory=list)
    calendar: list[str] = field(default_factory=list)
    exposure: str | None = None  # among `features` and `logged`
    by: str | None = None  # a category among `features`, each of whose levels gets a model

    @property
    def numbers(self) -> list[Column]:
        return [column for column in self.features if column.type != "category"]

    @property
    def categories(self) -> list[Column]:
        return [column for column in self.features if column.type == "category"]

    @property
    def labelled(self) -> list[Column]:
        """The columns that are read as codes."""
        return self.categories + [column for column in (self.cluster, self.group) if column]

    def read(
        self, table: Table, levels: Sequence[Mapping[str, int]], first_row: int = 0
    ) -> tuple[Rows, Counter[str]]:
        """The rows to learn from, and how many were dropped for each reason."""
        numbers = writable(table.numbers(self.numbers))
        labels = read_codes(table, self.labelled, levels)
        codes = np.ascontiguousarray(labels[:, : len(self.categories)])
        target, weights = read_target(table, self.target), read_weights(table, self.weights)
        reasons = {"no_target": np.isnan(target), "zero_weight": weights == 0}
        if self.exposure is not None:
            place = [column.name for column in self.numbers].index(self.exposure)
            reasons["no_exposure"] = (numbers[:, place] == 0) & (target == 0)
        if self.missing != "impute":
            gaps = np.column_stack([np.isnan(numbers), codes == GAP])
            reasons["gap"] = gaps.any(axis=1)
        kept, dropped = np.ones(table.n_rows, np.bool_), Counter[str]()
        for reason, applies in reasons.items():
            if reason == "gap" and self.missing == "error" and (kept & applies).any():
                refuse_cell(
                    table,
                    self.numbers + self.categories,
                    gaps & kept[:, None],
                    "is a gap, and missing=error. Fill it, or use missing=impute or missing=drop",
                )
            dropped[reason] = int(np.count_nonzero(kept & applies))
            kept &= ~applies
        if self.exposure is not None:
            faulty = (kept & ~(numbers[:, place] > 0))[:, None]
            refuse_cell(
                table, [self.numbers[place]], faulty, "can't be an exposure, which is above 0"
            )
        clusters = _memberships(table, self.cluster, labels[:, codes.shape[1] :], kept, "cluster")
        groups = _memberships(table, self.group, labels[:, -1:], kept, "group")
        index = np.arange(table.n_rows)
        rows = Rows(
            take_logs(table, numbers, self.numbers, self.logged, kept),
            codes,
            target,
            take_logs(table, target[:, None], [self.target], self.logged, kept)[:, 0],
            weights,
            index + first_row if first_row else index,
            index,
            groups,
            clusters,
        ).where(kept)
        return replace(rows, position=index[: len(rows)]), dropped


def _memberships(
    table: Table, column: Column | None, labels: Codes, kept: Mask, role: str
) -> Codes:
    """The first of `labels`, which are the codes of `column`. Without a column, zeros."""
    if column is None:
        return np.zeros(table.n_rows, np.int32)
    if (homeless := kept & (labels[:, 0] == GAP)).any():
        refuse_cell(table, [column], homeless[:, None], f"is a gap. Each row needs a {role}")
    return labels[:, 0].copy()


def dropped_rows(dropped: Counter[str]) -> list[Notice]:
    return [
        Notice(code="dropped_rows", message=f"Dropped {counted(dropped[reason], 'row')} for {why}.")
        for reason, why in _DROPPED_FOR.items()
        if dropped[reason]
    ]


def refuse_cell(table: Table, columns: Sequence[Column], faulty: Mask, fault: str) -> None:
    """Pass the cells that are marked in `faulty`, which is (rows, columns), to `Table.refuse`."""

    def message(row: int) -> str:
        name = columns[faulty[row].argmax()].name
        return f"Column {quote(name)}, {table.locate(row)}: {quote(table.cell(name, row))} {fault}."

    table.refuse(np.asarray(faulty.any(axis=1)), message)


def read_codes(
    table: Table, columns: Sequence[Column], levels: Sequence[Mapping[str, int]]
) -> Codes:
    codes = np.empty((table.n_rows, len(columns)), np.int32)
    for place, column in enumerate(columns):
        codes[:, place] = table.codes(column, levels[place])
    return codes


def read_target(table: Table, column: Column) -> Floats:
    target = writable(table.numbers([column]))[:, 0]
    if (huge := np.abs(target) > LARGEST_TARGET).any():
        refuse_cell(table, [column], huge[:, None], "is too large to square. Change its units")
    return target


def read_weights(table: Table, column: Column | None) -> Floats:
    if column is None:
        return np.ones(table.n_rows)
    weights = writable(table.numbers([column]))
    if (faulty := ~((weights >= 0) & (weights < 1e100))).any():
        refuse_cell(table, [column], faulty, "can't be a weight, which is from 0 to 1e100")
    return np.where(weights[:, 0] < _SMALLEST_WEIGHT, 0.0, weights[:, 0])


def take_logs(
    table: Table,
    numbers: Floats,
    columns: Sequence[Column],
    logged: Sequence[str],
    kept: Mask | None = None,
) -> Floats:
    """`numbers` with the `logged` columns replaced by their logarithms."""
    places = [place for place, c in enumerate(columns) if c.name in logged] if logged else []
    if not places:
        return numbers
    values = numbers[:, places] if kept is None else np.where(kept[:, None], numbers[:, places], 1)
    if (faulty := values <= 0).any():
        fault = "has no logarithm. A column in `log`, or an `exposure`, must be above zero"
        refuse_cell(table, [columns[place] for place in places], faulty, fault)
        values[faulty] = 1
    numbers = numbers.copy()
    numbers[:, places] = np.log(values)
    return numbers
