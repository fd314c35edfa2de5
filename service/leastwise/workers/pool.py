"""A bounded pool of worker processes. Cancelling work kills its process, whatever that is in."""

import asyncio
import pickle
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from prometheus_client import Gauge

from leastwise.errors import LeastwiseError, TooLarge
from leastwise.logs import Bug
from leastwise.settings import Settings
from leastwise.store.disk import Disk
from leastwise.workers import child
from leastwise.workers.budget import OutOfMemory, Reservation
from leastwise.workers.forks import ForkServer
from leastwise.workers.messages import TaskResult
from leastwise.workers.worker import CrowdedOut, Worker

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


class QueueFull(LeastwiseError):
    """Too much work is waiting already."""


class Work(Generic[Result]):
    """A task in a pool. Await it for the result."""

    def __init__(self, run: Callable[[Self], Coroutine[Any, Any, Result]]) -> None:
        self.worker: Worker | None = None  # None while it waits
        self.future = asyncio.create_task(run(self))

    @property
    def progress(self) -> float:
        return self.worker.progress if self.worker else 0.0

    def __await__(self) -> Generator[Any, None, Result]:
        return self.future.__await__()


class Pool:
    def __init__(
        self, name: str, settings: Settings, forks: ForkServer, gauge: Gauge, waits_for_memory: bool
    ) -> None:
        """`gauge` counts the tasks, by the labels `name` and "queued" or "running"."""
        self._settings = settings
        self._forks = forks
        self._disk = Disk(settings.data_dir.absolute())
        self._waits_for_memory = waits_for_memory
        self._turns = asyncio.Semaphore(settings.concurrent_fits)
        self._idle: list[Worker] = []
        self._admitted: set[asyncio.Task[Any]] = set()
        self._queued = gauge.labels(name, "queued")
        self._running = gauge.labels(name, "running")

    async def start(self) -> None:
        """Have one process ready. The rest start when they are needed."""
        self._idle.append(await self._worker())

    def close(self) -> None:
        for future in self._admitted:
            future.cancel()
        while self._idle:
            self._idle.pop().kill()

    def check_room(self) -> None:
        if len(self._admitted) >= self._settings.concurrent_fits + self._settings.queue_size:
            raise QueueFull(
                f"The queue is full, at {self._settings.queue_size:,} waiting. Try again later, "
                "or raise LEASTWISE_QUEUE_SIZE."
            )

    def submit(
        self,
        task: Callable[Concatenate[child.Context, Arguments], Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Work[Result]:
        """Run a module-level function in a worker process. Arguments go by position."""
        self.check_room()
        message = pickle.dumps((task, arguments))
        work = Work[Result](lambda work: self._run(work, message))
        self._admitted.add(work.future)
        work.future.add_done_callback(self._forget)
        return work

    def _forget(self, future: asyncio.Task[Any]) -> None:
        self._admitted.discard(future)
        if not future.cancelled():
            future.exception()  # or asyncio would log one that nobody awaits, with its message

    async def _run(self, work: Work[Any], task: bytes) -> Any:
        with self._queued.track_inprogress():
            await self._turns.acquire()
        seconds = self._settings.max_fit_seconds
        # Waiting counts towards the time limit, and should end in a refusal that invites a retry.
        patience = seconds / 2 if self._waits_for_memory else 0
        share = Reservation(self._disk, self._settings.max_memory_mb, patience)
        try:
            with self._running.track_inprogress():
                async with asyncio.timeout(seconds):
                    result = await self._run_when_there_is_room(work, task, share)
        except TimeoutError:
            raise TooLarge(
                f"The work was stopped at the limit of {seconds:,g} seconds. Use fewer rows, folds "
                "or tuned options, or raise LEASTWISE_MAX_FIT_SECONDS."
            ) from None
        finally:
            share.release()
            self._turns.release()
        if result.error:
            raise result.error
        return result.value

    async def _run_when_there_is_room(
        self, work: Work[Any], task: bytes, share: Reservation
    ) -> TaskResult:
        while True:
            work.worker = worker = await self._worker()
            try:
                result = await worker.run(task, share)
            except CrowdedOut:  # start afresh, with more room than it had reached
                worker.kill()
                wanted = min(2 * share.size, share.budget)
                await share.note_use(0)
                await share.wait_for(wanted)
            except BaseException:
                worker.kill()
                raise
            else:
                if isinstance(result.error, Bug | OutOfMemory) or worker.is_worn(share.budget):
                    worker.kill()
                else:
                    self._idle.append(worker)
                return result

    async def _worker(self) -> Worker:
        while self._idle:
            worker = self._idle.pop()
            if not worker.has_ended:
                return worker
            worker.kill()
        return await Worker.start(self._forks, self._settings)
