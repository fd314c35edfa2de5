"""A weighted sum of terms."""

from typing import Literal

import numpy as np

from leastwise.arrays import Codes, Floats, Indices, compiled
from leastwise.features.blueprint import Blueprint
from leastwise.features.expanded import Expanded
from leastwise.features.expressions import Expression, total
from leastwise.features.layout import Layout
from leastwise.fields import Vector, require
from leastwise.model.functions.function import Function


class Linear(Function):
    """intercept + Σ weight × term, over the blueprint's centred and scaled terms."""

    kind: Literal["linear"] = "linear"
    weights: Vector

    @property
    def holds_training_rows(self) -> bool:
        return False

    def check(self, layout: Layout) -> None:
        require(len(self.weights) == layout.n_terms, "the weights don't fit the terms")

    def cost_per_row(self, layout: Layout) -> int:
        return len(layout.compact.places) + len(layout.compact.coded)

    def respond(self, rows: Expanded, chosen: Indices) -> Floats:
        compact = rows.blueprint.layout.compact
        sums = _weighted_sums(rows.compact, chosen, self.weights, compact.places, self.intercept)
        if compact.coded:
            _add_effects(rows.codes, chosen, self.weights, rows.term_means, compact.lookups, sums)
        return sums

    def contributions(self, rows: Expanded) -> Floats:
        """Each term's distance from its training mean, times its weight, shared by its columns."""
        layout, means = rows.blueprint.layout, rows.term_means
        places = layout.compact.places
        by_term = (rows.compact - means[places]) * self.weights[places]
        contributions = np.asarray(by_term @ layout.compact_shares)
        for block in layout.compact.coded:
            effects, codes = self.weights[block.span], rows.codes[:, block.place]
            own = effects[np.maximum(codes, 0)] - effects @ means[block.span]
            contributions[:, layout.order.index(block.category.column.name)] = own * (codes >= 0)
        return contributions

    def baseline(self, term_means: Floats) -> float:
        return self.intercept + float(self.weights @ term_means)

    def expression(self, blueprint: Blueprint) -> Expression:
        numbers, sums = blueprint.number_expressions(), []
        for block in blueprint.layout.blocks:
            weights = enumerate(self.weights[block.span].tolist())
            sums.append(block.weighted_sum({i: w for i, w in weights if w}, numbers))
        return total([self.intercept, *sums])


@compiled(fastmath={"reassoc", "contract"})
def _weighted_sums(
    design: Floats, rows: Indices, weights: Floats, places: Indices, intercept: float
) -> Floats:
    """Unlike BLAS, this gives a row the same bits whatever rows are sent with it."""
    sums, own = np.empty(len(rows)), weights[places]
    for i in range(len(rows)):
        row, total = design[rows[i]], 0.0
        for j in range(len(row)):
            total += row[j] * own[j]
        sums[i] = total
    sums += intercept
    return sums


@compiled()
def _add_effects(
    codes: Codes, rows: Indices, weights: Floats, means: Floats, lookups: Indices, sums: Floats
) -> None:
    """Add the weight of each row's level. One that training never saw gets the average."""
    for category in range(len(lookups)):
        place, start, size = lookups[category]
        average = np.nan
        for i in range(len(rows)):
            code = codes[rows[i], place]
            if code < 0 and np.isnan(average):
                average = (weights[start : start + size] * means[start : start + size]).sum()
            sums[i] += average if code < 0 else weights[start + code]
