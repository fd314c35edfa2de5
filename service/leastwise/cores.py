"""The cores that this process may use, and work spread over them."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from leastwise import cgroups

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "leastwise-core"


@cache
def core_count(root: Path = cgroups.ROOT) -> int:
    """The cores in reach, capped by any CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min([cores or 1, *cgroups.cpu_quotas(root)]))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), thread_name_prefix=_THREAD_NAME)


os.register_at_fork(after_in_child=_pool.cache_clear)


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`work` on each item, in order. Few results wait at a time, so memory stays bounded.

    These threads are the only parallelism: BLAS is held to one thread (see `single_threaded_blas`),
    which also keeps results independent of the number of cores. A nested call runs in place.
    """
    nested = threading.current_thread().name.startswith(_THREAD_NAME)
    if len(items) < 2 or core_count() < 2 or nested:
        yield from map(work, items)
        return
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(_pool().submit(copy_context().run, work, item))
            if len(waiting) > 2 * core_count():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


class _UnlockedProperty(cached_property[Result]):
    """`cached_property` as Python 3.12 has it, for what threads compute side by side.

    In 3.11, all the instances of a class share one lock, so the folds would take turns.
    """

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return instance.__dict__.setdefault(self.attrname, self.func(instance))


if TYPE_CHECKING:
    unlocked_property = cached_property
else:
    unlocked_property = _UnlockedProperty


@cache
def single_threaded_blas() -> None:
    """Stop BLAS from starting threads of its own, which it would size by the host's cores."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, user_api="blas")
