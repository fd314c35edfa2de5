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

Expression: TypeAlias = "float | Input | Operation | Select | Lookup | KernelSum | LaplaceSum"


@dataclass(frozen=True, eq=False)
class Input:
    """A numeric column as it is sent. A date is days from 1970-01-01."""

    name: str


@dataclass(frozen=True, eq=False)
class Operation:
    """`fill` is its first operand or, where that is a gap, its second.

    `clip` holds its first between two constants, which may be infinite. `mod` is for whole numbers
    that are not negative.
    """

    name: Literal["add", "multiply", "log", "exp", "pow", "floor", "mod", "clip", "fill"]
    operands: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Select:
    """The option for the row's level of a category, by its code. A level with no option gives 0."""

    category: Category
    options: Mapping[int, Expression]


@dataclass(frozen=True, eq=False)
class Side:
    """One dimension of a `Lookup`. Slot 0 is for a gap in `cell`, and each knot has the next.

    Between knots, values lie on a straight line, and beyond them they stay level. If the side is
    `discrete`, x and the knots are whole numbers, and any x but a knot takes slot 0.
    """

    x: Expression
    knots: Floats  # strictly rising
    discrete: bool = False
    cell: Input | None = None


@dataclass(frozen=True, eq=False)
class Lookup:
    sides: tuple[Side, ...]
    values: Floats  # a dimension for each side, by slot


@dataclass(frozen=True, eq=False)
class LaplaceSum:
    """Σ coefficient × exp(−Σⱼ min(|pointⱼ − landmarkⱼ|, capⱼ))."""

    point: list[Expression]
    landmarks: Floats
    caps: Floats
    coefficients: Floats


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


def interpolate(x: Expression, knots: Floats, values: Floats) -> Lookup:
    """As `np.interp`."""
    return Lookup((Side(x, knots),), np.append(0, values))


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
