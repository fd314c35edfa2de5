"""Runs a pass on a Dask cluster whose workers see the source's files at the same paths."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, Protocol, TypeVar

import numpy as np

from leastwise.cores import single_threaded_blas
from leastwise.errors import LeastwiseError, Unavailable

Result = TypeVar("Result")

_PATIENCE_SECONDS = 10
_LOOK_SECONDS = 0.25  # between looks at whether a slow task still has a worker
_TASKS_A_THREAD = 4  # in flight: enough to hide the round trips, yet memory stays bounded


class Runner(Protocol):
    """Applies a function to each item, and yields the results in order."""

    def __call__(self, work: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]: ...


@contextmanager
def cluster_runner(address: str) -> Iterator[Runner]:
    try:
        import distributed
    except ImportError:
        raise Unavailable(
            "LEASTWISE_DASK_SCHEDULER is set, but Leastwise was installed without its `dask` extra."
        ) from None
    dask: Any = distributed

    def run(work: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        # Tasks carry all they need, so the scheduler can run one again if its worker dies.
        tasks = (client.submit(_run_task, work, item, pure=False) for item in items)
        threads = max(sum(client.nthreads().values()), 1)
        waiting = deque(islice(tasks, _TASKS_A_THREAD * threads))
        while waiting:
            if isinstance(result := result_of(waiting.popleft()), LeastwiseError):
                raise result
            yield result
            waiting.extend(islice(tasks, 1))

    def result_of(task: Any) -> Any:
        while True:
            try:
                return task.result(timeout=_LOOK_SECONDS)
            except TimeoutError:  # a slow task is no fault, but a cluster with no workers is
                client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)

    try:
        with dask.Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
            yield run
    except (OSError, dask.KilledWorker, dask.CancelledError) as error:
        raise Unavailable(
            f"The Dask cluster could not do the work ({type(error).__name__}). Check that its "
            "scheduler and workers are running, and try again."
        ) from error


def _run_task(work: Callable[[Any], Result], item: Any) -> Result | LeastwiseError:
    """A refusal is returned, since Dask would log one that was raised, with the cell it quotes."""
    single_threaded_blas()
    try:
        with np.errstate(all="ignore"):
            return work(item)
    except LeastwiseError as error:
        return error
