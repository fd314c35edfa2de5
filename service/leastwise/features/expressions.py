"""The few primitives in which a model describes itself. Each export only has to render these.

Expressions compare by identity, so an export can compute one that is used twice only once.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from leastwise.arrays import Floats
from leastwise.features.category import Category
from leastwise.solvers.kernels import Kernel

Expression: TypeAlias = "float | Input | Operation | Select | Interpolate | KernelSum"


@dataclass(frozen=True, eq=False)
class Input:
    """A numeric column as it is sent. A date is days from 1970-01-01."""

    name: str


@dataclass(frozen=True, eq=False)
class Operation:
    """`fill` is its first operand or, where that is a gap, its second."""

    name: Literal["add", "multiply", "log", "exp", "floor", "fill"]
    operands: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Select:
    """The option for the row's level of a category, by its code. A level with no option gives 0."""

    category: Category
    options: Mapping[int, Expression]


@dataclass(frozen=True, eq=False)
class Interpolate:
    """Straight lines through (knot, value), and level beyond the outer knots, as `np.interp`."""

    x: Expression
    knots: Floats  # strictly rising
    values: Floats

    @property
    def pieces(self) -> Floats:
        """Rows (start, value, slope). Piece i holds where x has reached exactly i knots."""
        slopes = np.append(np.diff(self.values) / np.diff(self.knots), 0)
        first = [self.knots[0], self.values[0], 0]
        return np.vstack([first, np.column_stack([self.knots, self.values, slopes])])


@dataclass(frozen=True, eq=False)
class KernelSum:
    """Σ dual × kernel(vector, point), for the point (terms / scales) · rotation − shift."""

    kernel: Kernel
    terms: list[Expression]
    scales: Floats
    rotation: Floats | None
    shift: Floats
    vectors: Floats
    dual: Floats


def total(operands: Iterable[Expression]) -> Expression:
    return _chain("add", operands, neutral=0.0)


def product(*operands: Expression) -> Expression:
    return _chain("multiply", operands, neutral=1.0)


def _chain(
    name: Literal["add", "multiply"], operands: Iterable[Expression], neutral: float
) -> Expression:
    """One flat operation, without the operands that change nothing."""
    flat: list[Expression] = []
    for operand in operands:
        if isinstance(operand, Operation) and operand.name == name == "add":
            flat += operand.operands
        elif operand != neutral:
            flat.append(operand)
    return Operation(name, tuple(flat)) if len(flat) > 1 else [*flat, neutral][0]
