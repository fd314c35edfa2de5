"""Which levels of each category get a term, and which categories are absorbed."""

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
_MOST_WORK = 3e8  # strata × levels², up to which levels keep their columns beside absorbed ones
_MOST_ROBUST_WORK = 1e10  # the same for robust errors, in rows × levels²


@dataclass(frozen=True)
class LevelChoice:
    categories: list[Category]  # those that can be absorbed come last, the largest first
    n_absorbed: int
    places: list[int]  # of those categories in the schema
    new_codes: list[Codes]  # for each, by old code; the gap's is last, where the code −1 finds it

    @classmethod
    def make(
        cls, schema: Schema, levels: list[list[str]], counts: list[Indices], approach: Approach
    ) -> Self:
        """`counts` are of the training rows: a level that none of them has is no level."""
        crossed = {name for pair in schema.interactions for name in pair}
        columns, places = schema.categories, list(range(len(levels)))
        sizes = [
            int(np.count_nonzero(counts[p])) * (columns[p].name not in crossed) for p in places
        ]
        n_rows = int(counts[0].sum()) if counts else 0
        is_cluster = [bool(schema.cluster and schema.cluster.name == c.name) for c in columns]
        absorbed = (
            _worth_absorbing(sizes, is_cluster, n_rows, approach) if can_absorb(approach) else []
        )
        places = [place for place in places if place not in absorbed] + absorbed
        chosen = []
        for place in places:
            affordable = _affordable(counts[place], approach, columns[place].name in crossed)
            most = approach.max_levels or (len(levels[place]) if place in absorbed else affordable)
            reference = schema.references.get(columns[place].name)
            chosen.append(_category(columns[place], levels[place], counts[place], most, reference))
        categories, new_codes = [own for own, _ in chosen], [codes for _, codes in chosen]
        return cls(categories, len(absorbed), places, new_codes)

    def recode(self, rows: Rows) -> Rows:
        codes = np.empty_like(rows.codes)
        for new, old in enumerate(self.places):
            codes[:, new] = self.new_codes[new][rows.codes[:, old]]
        return replace(rows, codes=codes)


def can_absorb(approach: Approach) -> bool:
    """Each stratum's own intercept is what stands in for its column, and `pca` needs columns."""
    return approach.can_absorb and approach.fit_intercept and approach.pca is None


def _worth_absorbing(
    sizes: list[int], is_cluster: list[bool], n_rows: int, approach: Approach
) -> list[int]:
    """Their places, the largest first.

    Absorbed levels have standard errors only if those are classical and no other category is
    absorbed. Where they would lose them, they keep their columns as long as that is affordable.
    The levels that errors are clustered by have none either way.
    """
    large = [place for place, size in enumerate(sizes) if size > _WORTH_ABSORBING]
    large.sort(key=lambda place: -sizes[place])
    if approach.standard_errors is None:
        return large
    if approach.standard_errors != "classical":
        needed = [p for p in large if sizes[p] > _ALWAYS_AFFORDABLE or is_cluster[p]]
        is_costly = [bool(needed) and n_rows * size**2 > _MOST_ROBUST_WORK for size in sizes]
        return [place for place in large if place in needed or is_costly[place]]
    for count in range(1, len(large)):
        if sizes[large[0]] * sum(sizes[place] for place in large[count:]) ** 2 <= _MOST_WORK:
            return large[:count]
    return large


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
