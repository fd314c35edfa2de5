"""Which levels of each category get a term, and which category is absorbed."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leastwise.algorithms.algorithm import Approach
from leastwise.arrays import Codes, Indices, Mask
from leastwise.errors import Invalid, quote, quote_all
from leastwise.features.category import Category
from leastwise.features.rows import Rows, Schema
from leastwise.tables.cells.labels import label, look_up
from leastwise.tables.table import UNSEEN, Column

_WORTH_ABSORBING = 100
_ALWAYS_AFFORDABLE = 1000


@dataclass(frozen=True)
class LevelChoice:
    categories: list[Category]  # one that can be absorbed comes last
    absorbs: bool
    places: list[int]  # of those categories in the schema
    new_codes: list[Codes]  # for each, by old code; the gap's is last, where the code −1 finds it

    @classmethod
    def make(
        cls, schema: Schema, levels: list[list[str]], counts: list[Indices], approach: Approach
    ) -> Self:
        """`counts` are of the training rows: a level that none of them has is no level."""
        crossed = {name for pair in schema.interactions for name in pair}
        columns, places = schema.categories, list(range(len(levels)))
        sizes = [np.count_nonzero(counts[p]) * (columns[p].name not in crossed) for p in places]
        # Absorbed levels get no robust standard errors, so with those it is the last resort.
        is_classical = approach.standard_errors in (None, "classical")
        largest = columns[int(np.argmax(sizes))].name if sizes else None
        is_classical |= bool(
            schema.cluster and schema.cluster.name == largest
        )  # it has none anyway
        enough = _WORTH_ABSORBING if is_classical else _ALWAYS_AFFORDABLE
        absorbs = can_absorb(approach) and bool(max(sizes, default=0) > enough)
        if absorbs:
            places.append(places.pop(int(np.argmax(sizes))))
        chosen = []
        for place in places:
            is_absorbed = absorbs and place == places[-1]
            affordable = _affordable(counts[place], approach, columns[place].name in crossed)
            most = approach.max_levels or (len(levels[place]) if is_absorbed else affordable)
            reference = schema.references.get(columns[place].name)
            chosen.append(_category(columns[place], levels[place], counts[place], most, reference))
        return cls([own for own, _ in chosen], absorbs, places, [codes for _, codes in chosen])

    def recode(self, rows: Rows) -> Rows:
        codes = np.empty_like(rows.codes)
        for new, old in enumerate(self.places):
            codes[:, new] = self.new_codes[new][rows.codes[:, old]]
        return replace(rows, codes=codes)


def can_absorb(approach: Approach) -> bool:
    """Each stratum's own intercept is what stands in for its column, and `pca` needs columns."""
    return approach.can_absorb and approach.fit_intercept and approach.pca is None


def _affordable(counts: Indices, approach: Approach, is_crossed: bool) -> int:
    """Levels that need a column each cost rows × levels², once or in every iteration."""
    present = int(np.count_nonzero(counts[:-1]))
    solved_once = approach.solves_once and not approach.pca
    most = int(math.sqrt((2e11 if solved_once and not is_crossed else 2e9) / counts.sum()))
    return present if present <= _ALWAYS_AFFORDABLE else min(max(most, 250), 3000)


def _code_of(reference: str, column: Column, levels: list[str], present: Mask) -> int:
    known = {levels[code]: int(code) for code in np.flatnonzero(present)}
    if (code := look_up([label(reference)], known, column.loose)[0]) < 0:
        raise Invalid(
            f"`reference` names {quote(reference)}, and the training rows of {quote(column.name)} "
            f"have the levels {quote_all(list(known))}."
        )
    return code


def _category(
    column: Column, levels: list[str], counts: Indices, most: int, reference: str | None
) -> tuple[Category, Codes]:
    present, own = counts[:-1] > 0, np.zeros(len(levels), np.bool_)
    first = -1 if reference is None else _code_of(reference, column, levels, present)
    is_first = np.arange(len(levels)) == first
    own[np.lexsort((-counts[:-1], ~is_first))[:most]] = True
    own &= present
    listed = np.append(np.flatnonzero(is_first), np.flatnonzero(own & ~is_first))
    category = Category(
        column=column,
        levels=[levels[code] for code in listed],
        rare=[levels[code] for code in np.flatnonzero(present & ~own)],
        has_gaps=bool(counts[-1]),
    )
    codes = np.where(present, len(listed), UNSEEN)
    codes[listed] = np.arange(len(listed))
    return category, np.append(codes, category.size - 1 if counts[-1] else UNSEEN).astype(np.int32)
