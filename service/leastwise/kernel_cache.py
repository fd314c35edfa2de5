"""numba's cache of compiled kernels, made to work on a read-only or full disk.

numba passes over a folder that it can't write to, even one that holds every kernel.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching


def _also_read_only(locator: Any) -> type:
    class Locator(locator):  # type: ignore[misc]
        def ensure_cache_path(self) -> None:
            if not any(Path(self.get_cache_path()).glob("*.nbi")):  # it holds no kernel yet
                super().ensure_cache_path()

    return Locator


class _Locating(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (
        _also_read_only(caching.UserProvidedCacheLocator),  # NUMBA_CACHE_DIR
        _also_read_only(caching.InTreeCacheLocator),
        _also_read_only(caching.UserWideCacheLocator),
    )


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Locating

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def enable_caching(kernel: Any, function: Callable[..., Any]) -> None:
    with suppress(RuntimeError):  # no folder is filled or writable: compile in memory
        kernel._cache = _Cache(function)
