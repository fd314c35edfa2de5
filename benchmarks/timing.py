"""The one timing rule, for Leastwise and its peers alike. Peers import it, so it stands alone."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

MOST_RUNS = 9


def best_of(work: Callable[[], Result], budget: float) -> tuple[float, Result]:
    """The least seconds that `work` takes, repeated until `budget` is spent, and its result."""
    times: list[float] = []
    while True:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        if sum(times) >= budget or len(times) == MOST_RUNS:
            return min(times), result


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
