"""Dense algebra in float32, which is twice as fast and enough where a penalty bounds the condition.

SciPy's Python wrappers hold the GIL, so its BLAS and LAPACK are called by address instead. They
read columns where numpy stores rows, so their upper triangle is the lower one here.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

from leastwise.arrays import Floats

Singles = NDArray[np.float32]

# The diagonal is raised by this share, which outweighs rounding in sums of float32 products.
JITTER = 2e-5


def add_gram(gram: NDArray[Any], columns: NDArray[Any]) -> None:
    """Add columns (m, n) times its transpose to the lower triangle of gram (m, m).

    Both may also be float64.
    """
    m, n = columns.shape
    assert gram.dtype == columns.dtype
    name, one = "ssyrk" if gram.dtype == np.float32 else "dsyrk", np.ones(1, gram.dtype)
    _call("blas", name, b"U", b"T", m, n, one, columns, n, one, gram, m)


def cholesky(gram: Floats | Singles, diagonal: Floats) -> Singles:
    """The lower factor L of gram + diag(diagonal), of which only the lower triangle is read.

    The upper triangle is passed on as it is. If rounding has left the matrix indefinite, the
    diagonal is raised until it is not.
    """
    size, failed = len(gram), np.zeros(1, np.int32)
    for raised in (0, 10 * JITTER, 1e3 * JITTER, 1):
        factor = gram.astype(np.float32, order="C")
        factor.flat[:: size + 1] += diagonal + raised * gram.diagonal()
        _call("lapack", "spotrf", b"U", size, factor, size, failed)
        if not failed[0]:
            return factor
    raise np.linalg.LinAlgError("The matrix is not positive definite.")


def invert(factor: Singles) -> Singles:
    """The inverse of a lower triangle, in place."""
    assert factor.dtype == np.float32
    size = len(factor)
    _call("lapack", "strtri", b"U", b"N", size, factor, size, np.zeros(1, np.int32))
    return factor


def solve(factor: Singles, right: Floats) -> Floats:
    """x such that L Lᵀ x = right, for the lower factor L."""
    assert factor.dtype == np.float32
    size, x = len(factor), right.astype(np.float32)
    _call("lapack", "spotrs", b"U", size, 1, factor, size, x, size, np.zeros(1, np.int32))
    return x.astype(np.float64)


def _call(library: str, name: str, *values: bytes | int | NDArray[np.generic]) -> None:
    """Fortran takes every argument by reference."""
    _routine(library, name, len(values))(*map(_reference, values))


def _reference(value: bytes | int | NDArray[np.generic]) -> object:
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        return value.ctypes.data
    if isinstance(value, bytes):
        return value
    return ctypes.byref(ctypes.c_int(value))


@cache
def _routine(library: str, name: str, n_arguments: int) -> Callable[..., None]:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
