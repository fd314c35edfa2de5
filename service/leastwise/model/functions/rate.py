"""The logarithm of a rate, plus that of the row's exposure."""

from typing import Literal

import numpy as np

from leastwise.arrays import Floats, Indices
from leastwise.features.blueprint import Blueprint
from leastwise.features.expanded import Expanded
from leastwise.features.expressions import Expression, total
from leastwise.features.layout import Layout
from leastwise.fields import require
from leastwise.model.functions.linear import Linear


class Rate(Linear):
    """The exposure is read as any column in `log` is, but its coefficient is always 1."""

    kind: Literal["rate"] = "rate"  # type: ignore[assignment]
    usual: float  # the mean log exposure

    def check(self, layout: Layout) -> None:
        super().check(layout)
        require(layout.exposure is not None, "a rate needs an exposure")

    def respond(self, rows: Expanded, chosen: Indices) -> Floats:
        return super().respond(rows, chosen) + log_exposures(rows.blueprint, rows.numbers)[chosen]

    def contributions(self, rows: Expanded) -> Floats:
        contributions, layout = super().contributions(rows), rows.blueprint.layout
        own = log_exposures(rows.blueprint, rows.numbers) - self.usual
        contributions[:, layout.order.index(layout.exposure or "")] = own
        return contributions

    def baseline(self, term_means: Floats) -> float:
        return super().baseline(term_means) + self.usual

    def expression(self, blueprint: Blueprint) -> Expression:
        place = blueprint.layout.number_places[blueprint.layout.exposure or ""]
        return total([super().expression(blueprint), blueprint.number_expressions().filled(place)])


def log_exposures(blueprint: Blueprint, numbers: Floats) -> Floats:
    """The training mean for a gap, and 0 if there is no exposure."""
    if (name := blueprint.layout.exposure) is None:
        return np.zeros(len(numbers))
    place = blueprint.layout.number_places[name]
    return np.where(np.isnan(numbers[:, place]), blueprint.means[place], numbers[:, place])
