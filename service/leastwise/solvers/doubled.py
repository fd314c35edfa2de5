"""Arithmetic that also returns its rounding error, which doubles the precision.

Ogita, Rump and Oishi, "Accurate sum and dot product" (2005). Never compile a caller with fastmath.
"""

from dataclasses import dataclass
from typing import Any, Self, TypeVar

from numba import float64
from numba.extending import intrinsic, register_jitable

from leastwise.arrays import Floats

Number = TypeVar("Number", float, Floats)


@dataclass(frozen=True)
class Doubled:
    """An array as the unevaluated sum high + low."""

    high: Floats
    low: Floats

    @classmethod
    def of(cls, larger: Floats, smaller: Floats) -> Self:
        """With `high` the sum of the two, correctly rounded."""
        return cls(*two_sum(larger, smaller))

    def __add__(self, other: Self) -> Self:
        high, error = two_sum(self.high, other.high)
        return self.of(high, error + self.low + other.low)


def two_sum(a: Number, b: Number) -> tuple[Number, Number]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def two_product(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """(a + a_low) × (b + b_low), as the rounded a × b and the rest. For compiled code only."""
    product = a * b
    return product, _fma(a, b, -product) + (a * b_low + a_low * b)


def _fused_multiply_add(_context: Any, _a: Any, _b: Any, _c: Any) -> Any:
    return float64(float64, float64, float64), lambda _, builder, __, args: builder.fma(*args)


_fma = intrinsic(_fused_multiply_add)
register_jitable(two_sum)
register_jitable(two_product)
