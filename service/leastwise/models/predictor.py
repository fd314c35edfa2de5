"""From typed cells to predictions. Every way to predict, folds included, comes through here."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from leastwise.arrays import Codes, Floats, Indices, compiled
from leastwise.cores import in_parallel
from leastwise.features.basis import Basis
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Term
from leastwise.fields import Matrix, Stored, Vector, require
from leastwise.solvers.kernels import Kernel, kernel_sums
from leastwise.solvers.summary import block_rows


class Linear(Stored):
    """intercept + Σ weight × term, over the blueprint's centred and scaled terms."""

    kind: Literal["linear"] = "linear"
    intercept: float
    weights: Vector


class KernelExpansion(Stored):
    """intercept + Σ dual × kernel(vector, the row in the basis's coordinates)."""

    kind: Literal["kernel"] = "kernel"
    intercept: float
    kernel: Kernel
    basis: Basis
    vectors: Matrix
    dual: Vector


class Predictor(Stored):
    blueprint: Blueprint
    term_means: Vector
    term_sds: Vector
    function: Linear | KernelExpansion = Field(discriminator="kind")

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        layout, function = self.blueprint.layout, self.function
        require(len(self.term_means) == len(self.term_sds) == layout.n_terms, "the terms differ")
        if isinstance(function, Linear):
            require(len(function.weights) == layout.n_terms, "the weights don't fit the terms")
            return self
        shape = (len(function.dual), len(function.basis.shift))
        require(function.vectors.shape == shape or not shape[0], "the vectors' shape is wrong")
        require(max(function.basis.columns, default=0) < layout.width, "no such term")
        require(not layout.grouped, "a kernel takes no groups")
        require(function.kernel.gamma > 0 and 1 <= function.kernel.degree <= 20, "a bad kernel")
        return self

    @cached_property
    def cost_per_row(self) -> int:
        """Multiplications, roughly."""
        function, width = self.function, self.blueprint.layout.width
        if isinstance(function, Linear):
            return width
        rotating = 0 if function.basis.rotation is None else function.basis.rotation.size
        return width + rotating + len(function.dual) * (len(function.basis.shift) + 16)

    @cached_property
    def group_effects(self) -> Floats:
        """What each group adds to a linear model. The last, for an unseen one, is the average."""
        assert isinstance(self.function, Linear)
        width = self.blueprint.layout.width
        effects = self.function.weights[width:]
        return np.append(effects, effects @ self.term_means[width:])

    def design(self, numbers: Floats, codes: Codes) -> Floats:
        return self.blueprint.design(numbers, codes, self.term_means)

    @cached_property
    def saw_every_level(self) -> bool:
        offsets = self.blueprint.layout.offsets
        return bool(self.term_means[offsets[0] : offsets[-1]].all())

    def on_design(self, design: Floats, codes: Codes, rows: Indices | None = None) -> Floats:
        """The responses for `rows` of the design, or for all of them."""
        function, rows = self.function, np.arange(len(design)) if rows is None else rows
        if isinstance(function, KernelExpansion):
            points = function.basis.apply(design[rows])
            sums = kernel_sums(function.kernel, points, function.vectors, function.dual)
            return sums + function.intercept
        fitted = _weighted_sums(design, rows, function.weights, function.intercept)
        if self.blueprint.layout.grouped:
            fitted += self.group_effects[self.blueprint.groups(codes)[rows]]
        return fitted

    def respond(self, numbers: Floats, codes: Codes) -> Floats:
        """Predictions on the scale that was fitted: logarithms, for a logged target."""
        return self.by_blocks(self.on_design, numbers, codes)

    def in_target_units(self, responses: Floats) -> Floats:
        if not self.blueprint.layout.log_target:
            return responses
        with np.errstate(over="ignore"):
            return np.exp(responses)

    def by_blocks(
        self, work: Callable[[Floats, Codes], Floats], numbers: Floats, codes: Codes
    ) -> Floats:
        """`work` on the design and codes, with only a block of the design in memory at a time."""
        size = self._block_rows
        if len(numbers) <= size:
            return work(self.design(numbers, codes), codes)

        def on_block(start: int) -> Floats:
            block = slice(start, start + size)
            return work(self.design(numbers[block], codes[block]), codes[block])

        return np.concatenate(list(in_parallel(on_block, range(0, len(numbers), size))))

    @cached_property
    def _block_rows(self) -> int:
        width = self.blueprint.layout.width
        return max(min(block_rows(width), (1 << 23) // max(width, 1)), 1)

    def level_shares(self, place: int) -> Floats:
        """Each level's share of the training rows, for the category at this place."""
        layout = self.blueprint.layout
        first = layout.places[Term((), ((place, 0),))]
        return self.term_means[first : first + layout.categories[place].size]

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

    def strongest_columns(self, design: Floats, fitted: Floats) -> list[str]:
        """The features, by how far they move predictions. A kernel's are judged on a sample."""
        layout = self.blueprint.layout
        if isinstance(self.function, Linear):
            effects = self.function.weights * self.term_sds
        else:
            moments = (fitted - fitted.mean()) @ (design - self.term_means)
            effects = moments / np.maximum(self.term_sds, 1e-300)
        strengths = dict.fromkeys(layout.order, 0.0)
        for term, effect in zip(layout.terms, effects.tolist(), strict=True):
            for name in layout.columns_of(term):
                strengths[name] += effect * effect
        return sorted(strengths, key=strengths.__getitem__, reverse=True)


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
