"""Which levels of each category get a term, and which category is fitted as groups."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leastwise.arrays import Codes, Indices
from leastwise.features.layout import Category
from leastwise.features.rows import Rows, Schema
from leastwise.models.options import FitOptions
from leastwise.tables.table import UNSEEN, Column

_WORTH_GROUPING = 100
_ALWAYS_AFFORDABLE = 1000


@dataclass(frozen=True)
class Levels:
    categories: list[Category]  # one that can be fitted as groups comes last
    has_groups: bool
    places: list[int]  # of those categories in the schema
    new_codes: list[Codes]  # for each, by old code; the gap's is last, where the code −1 finds it

    @classmethod
    def choose(
        cls, schema: Schema, levels: list[list[str]], counts: list[Indices], options: FitOptions
    ) -> Self:
        """`counts` are of the training rows: a level that none of them has is no level."""
        crossed = {name for pair in schema.interactions for name in pair}
        columns, places = schema.categories, list(range(len(levels)))
        sizes = [np.count_nonzero(counts[p]) * (columns[p].name not in crossed) for p in places]
        # Robust standard errors are not given for groups, so they are the last resort there.
        enough = _WORTH_GROUPING if options.covariance == "classical" else _ALWAYS_AFFORDABLE
        has_groups = options.can_group and bool(max(sizes, default=0) > enough)
        if has_groups:
            places.append(places.pop(int(np.argmax(sizes))))
        chosen = []
        for place in places:
            is_groups = has_groups and place == places[-1]
            affordable = _affordable(counts[place], options, columns[place].name in crossed)
            most = options.max_levels or (len(levels[place]) if is_groups else affordable)
            chosen.append(_category(columns[place], levels[place], counts[place], most))
        return cls([own for own, _ in chosen], has_groups, places, [codes for _, codes in chosen])

    def recode(self, rows: Rows) -> Rows:
        codes = np.empty_like(rows.codes)
        for new, old in enumerate(self.places):
            codes[:, new] = self.new_codes[new][rows.codes[:, old]]
        return replace(rows, codes=codes)


def _affordable(counts: Indices, options: FitOptions, is_crossed: bool) -> int:
    """Levels that need a column each cost rows × levels², once or in every iteration."""
    present = int(np.count_nonzero(counts[:-1]))
    solved_once = options.algorithm in ("ols", "gd") and not (options.needs_rows or options.pca)
    most = int(math.sqrt((2e11 if solved_once and not is_crossed else 2e9) / counts.sum()))
    return present if present <= _ALWAYS_AFFORDABLE else min(max(most, 250), 3000)


def _category(
    column: Column, levels: list[str], counts: Indices, most: int
) -> tuple[Category, Codes]:
    present, own = counts[:-1] > 0, np.zeros(len(levels), np.bool_)
    own[np.argsort(-counts[:-1], kind="stable")[:most]] = True
    own &= present
    category = Category(
        column=column,
        levels=[levels[code] for code in np.flatnonzero(own)],
        rare=[levels[code] for code in np.flatnonzero(present & ~own)],
        has_gaps=bool(counts[-1]),
    )
    codes = np.select([own, present], [np.cumsum(own) - 1, len(category.levels)], UNSEEN)
    return category, np.append(codes, category.size - 1 if counts[-1] else UNSEEN).astype(np.int32)
