"""A weighted sum of terms."""

from typing import Literal

import numpy as np

from leastwise.arrays import Floats, Indices, compiled
from leastwise.features.blueprint import Blueprint
from leastwise.features.expanded import Expanded
from leastwise.features.expressions import Expression, total
from leastwise.features.layout import Layout
from leastwise.features.unseen import average_effect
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
        return layout.width

    def respond(self, rows: Expanded, chosen: Indices) -> Floats:
        responses = _weighted_sums(rows.design, chosen, self.weights, self.intercept)
        if rows.blueprint.layout.absorbed:
            responses += self._absorbed_effects(rows)[chosen]
        return responses

    def contributions(self, rows: Expanded) -> Floats:
        """Each term's distance from its training mean, times its weight, shared by its columns."""
        layout, means = rows.blueprint.layout, rows.term_means
        by_term = (rows.design - means[: layout.width]) * self.weights[: layout.width]
        contributions = np.asarray(by_term @ layout.term_shares)
        if absorbed := layout.absorbed:
            average = self.weights[absorbed.span] @ means[absorbed.span]
            place = layout.order.index(absorbed.category.column.name)
            contributions[:, place] = self._absorbed_effects(rows) - average
        return contributions

    def baseline(self, term_means: Floats) -> float:
        return self.intercept + float(self.weights @ term_means)

    def expression(self, blueprint: Blueprint) -> Expression:
        numbers, sums = blueprint.number_expressions(), []
        for block in blueprint.layout.blocks:
            weights = enumerate(self.weights[block.span].tolist())
            sums.append(block.weighted_sum({i: w for i, w in weights if w}, numbers))
        return total([self.intercept, *sums])

    def _absorbed_effects(self, rows: Expanded) -> Floats:
        layout, strata = rows.blueprint.layout, rows.strata
        effects = self.weights[layout.width + strata]
        if strata.min(initial=0) < 0:
            name = layout.categories[-1].column.name
            effects[strata < 0] = average_effect(layout, name, self.weights, rows.term_means)
        return effects


@compiled(fastmath={"reassoc", "contract"})
def _weighted_sums(design: Floats, rows: Indices, weights: Floats, intercept: float) -> Floats:
    """Unlike BLAS, this gives a row the same bits whatever rows are sent with it."""
    sums = np.empty(len(rows))
    for i in range(len(rows)):
        row, total = design[rows[i]], 0.0
        for j in range(len(row)):
            total += row[j] * weights[j]
        sums[i] = total
    sums += intercept
    return sums
