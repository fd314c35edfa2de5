"""A weighted sum of a row's similarities to some of the training rows."""

from functools import cached_property
from typing import Literal, NoReturn

from leastwise.arrays import Floats, Indices
from leastwise.errors import Invalid
from leastwise.features.basis import Basis
from leastwise.features.blueprint import Blueprint
from leastwise.features.expanded import Expanded
from leastwise.features.expressions import Expression, KernelSum, total
from leastwise.features.layout import Layout
from leastwise.fields import Matrix, Vector, require
from leastwise.model.functions.function import Function
from leastwise.solvers.kernels import Expansion, Kernel


class KernelExpansion(Function):
    """intercept + Σ dual × kernel(vector, the row in the basis's coordinates)."""

    kind: Literal["kernel"] = "kernel"
    kernel: Kernel
    basis: Basis
    vectors: Matrix
    dual: Vector

    @property
    def holds_training_rows(self) -> bool:
        return True

    def check(self, layout: Layout) -> None:
        shape = (len(self.dual), len(self.basis.shift))
        require(self.vectors.shape == shape or not shape[0], "the vectors' shape is wrong")
        require(max(self.basis.columns, default=0) < layout.width, "no such term")
        require(not layout.absorbed, "a kernel can't absorb a category")
        require(self.kernel.gamma > 0 and 1 <= self.kernel.degree <= 20, "a bad kernel")

    def cost_per_row(self, layout: Layout) -> int:
        rotating = 0 if self.basis.rotation is None else self.basis.rotation.size
        return layout.width + rotating + self.expansion.work

    def respond(self, rows: Expanded, chosen: Indices) -> Floats:
        return self.expansion(self.basis.apply(rows.design[chosen]))

    @cached_property
    def expansion(self) -> Expansion[Kernel]:
        return Expansion(self.kernel, self.vectors, self.dual, self.intercept)

    def contributions(self, rows: Expanded) -> Floats:
        _refuse_to_explain()

    def baseline(self, term_means: Floats) -> float:
        _refuse_to_explain()

    def expression(self, blueprint: Blueprint) -> Expression:
        numbers, basis = blueprint.number_expressions(), self.basis
        terms = [
            block.weighted_sum({place: 1.0}, numbers)
            for block in blueprint.layout.blocks
            for place in range(block.size)
        ]
        point = [terms[place] for place in basis.columns], basis.scales, basis.rotation, basis.shift
        return total([self.intercept, KernelSum(self.kernel, *point, self.vectors, self.dual)])


def _refuse_to_explain() -> NoReturn:
    raise Invalid("`explain` is for linear models, and this one has a non-linear kernel.")
