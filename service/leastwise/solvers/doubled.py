"""Arithmetic that also returns its rounding error, which doubles the precision.

Ogita, Rump and Oishi, "Accurate sum and dot product" (2005). Never compile a caller with fastmath.
"""

from typing import Any, TypeVar

from numba import float64
from numba.extending import intrinsic

from leastwise.arrays import Floats, compiled

Number = TypeVar("Number", float, Floats)


def _fused_multiply_add(_context: Any, _a: Any, _b: Any, _c: Any) -> Any:
    return float64(float64, float64, float64), lambda _, builder, __, args: builder.fma(*args)


_fma = intrinsic(_fused_multiply_add)


@compiled()
def two_sum(a: Number, b: Number) -> tuple[Number, Number]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@compiled()
def two_product(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """(a + a_low) × (b + b_low), as the rounded a × b and the rest."""
    product = a * b
    return product, _fma(a, b, -product) + (a * b_low + a_low * b)
