"""Array types, and the one way that inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from leastwise.kernel_cache import enable_caching

Floats = NDArray[np.float64]
Codes = NDArray[np.int32]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Takes the share of the work that is done, from 0 to 1. It may raise, to stop the work.
Progress = Callable[[float], None]

EPSILON = float(np.finfo(np.float64).eps)

Function = TypeVar("Function", bound=Callable[..., Any])


def no_progress(_: float) -> None:
    """For work that nobody watches."""


def no_budget(_: int) -> None:
    """For work whose memory nobody bounds."""


def writable(array: NDArray[Any]) -> Floats:
    """In the one form that kernels are compiled for; a copy only if it is in another."""
    return np.require(array, np.float64, ("C", "W", "A"))


def read_only(array: Floats) -> Floats:
    """The other way to that end, with no copy: for kernels that only ever get such views."""
    view = np.ascontiguousarray(array, dtype=np.float64).view()
    view.flags.writeable = False
    return view


def compiled(**options: Any) -> Callable[[Function], Function]:
    """Compile with numba on first use, releasing the GIL so that threads can share the work."""

    def decorate(function: Function) -> Function:
        kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
        enable_caching(kernel, function)
        return cast(Function, kernel)

    return decorate
