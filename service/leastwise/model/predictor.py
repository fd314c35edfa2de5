"""From typed cells to predictions. Every way to predict, folds included, comes through here."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from leastwise.arrays import Codes, Floats
from leastwise.cores import in_parallel
from leastwise.features.blueprint import Blueprint
from leastwise.features.expanded import Expanded
from leastwise.features.expressions import Expression
from leastwise.features.unseen import without_absent_levels
from leastwise.fields import Stored, Vector, require
from leastwise.model.functions.additive import Additive
from leastwise.model.functions.grouped import Grouped, GroupedFunctions, GroupedLinear
from leastwise.model.functions.kernel import KernelExpansion
from leastwise.model.functions.linear import Linear
from leastwise.model.functions.rate import Rate
from leastwise.solvers.summary import block_rows
from leastwise.stats.links import Link
from leastwise.stats.losses import Loss

AnyFunction = Annotated[
    Linear | Rate | KernelExpansion | Additive | GroupedLinear | GroupedFunctions,
    Field(discriminator="kind"),
]


class Predictor(Stored):
    blueprint: Blueprint
    term_means: Vector  # over the training rows; a level's is its share of them
    term_sds: Vector
    function: AnyFunction
    link: Link
    loss: Loss

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        layout = self.blueprint.layout
        require(len(self.term_means) == len(self.term_sds) == layout.n_terms, "the terms differ")
        self.function.check(layout)
        return self

    @property
    def grouped(self) -> Grouped:
        """The function of a model that is known to have `by`."""
        assert isinstance(self.function, Grouped)
        return self.function

    @cached_property
    def cost_per_row(self) -> int:
        return self.function.cost_per_row(self.blueprint.layout)

    @cached_property
    def saw_every_level(self) -> bool:
        return all(self.term_means[b.span].all() for b in self.blueprint.layout.level_blocks)

    def expand(self, numbers: Floats, codes: Codes) -> Expanded:
        if not self.saw_every_level:
            codes = without_absent_levels(self.blueprint.layout, codes, self.term_means)
        return Expanded(self.blueprint, self.term_means, numbers, codes)

    def respond(self, numbers: Floats, codes: Codes) -> Floats:
        """Predictions on the scale that was fitted: logarithms, for a logged target."""
        return self.by_blocks(self._respond_to_all, numbers, codes)

    def _respond_to_all(self, rows: Expanded) -> Floats:
        return self.function.respond(rows, np.arange(len(rows.numbers)))

    def expression(self) -> Expression:
        """The prediction in the target's units, for the exports."""
        return self.link.target_expression(self.function.expression(self.blueprint))

    def by_blocks(
        self, work: Callable[[Expanded], Floats], numbers: Floats, codes: Codes
    ) -> Floats:
        """`work` on the rows, with only a block of their design in memory at a time."""
        size = self._block_rows
        if len(numbers) <= size:
            return work(self.expand(numbers, codes))

        def on_block(start: int) -> Floats:
            return work(self.expand(numbers[start : start + size], codes[start : start + size]))

        return np.concatenate(list(in_parallel(on_block, range(0, len(numbers), size))))

    @cached_property
    def _block_rows(self) -> int:
        width = self.blueprint.layout.width
        return max(min(block_rows(width), (1 << 23) // max(width, 1)), 1)

    def level_shares(self, place: int) -> Floats:
        """Each level's share of the training rows, for the category at this place."""
        return self.term_means[self.blueprint.layout.level_blocks[place].span]

    def variance_due_to(self, name: str) -> float:
        """Of the response, as one column varies as it did in training and the others are usual."""
        blueprint, layout = self.blueprint, self.blueprint.layout
        category = layout.category_places.get(name)
        # For a number: three-point Gauss-Hermite quadrature.
        shares = np.array([1, 4, 1]) / 6 if category is None else self.level_shares(category)
        usual = [self.level_shares(other).argmax() for other in range(len(layout.categories))]
        numbers = np.tile(blueprint.means, (len(shares), 1))
        codes = np.tile(np.array(usual, np.int32), (len(shares), 1))
        if category is not None:
            codes[:, category] = np.arange(len(shares))
        elif blueprint.factors[place := layout.number_places[name]]:
            sd = self.term_sds[place] / blueprint.factors[place]
            numbers[:, place] += np.sqrt(3) * sd * np.array([-1, 0, 1])
        responses = self.respond(numbers, codes)
        return float(shares @ (responses - shares @ responses) ** 2)
