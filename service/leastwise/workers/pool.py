"""A bounded pool of worker processes. Cancelling work kills its process, whatever that is in."""

import asyncio
import ctypes
import logging
import multiprocessing
import pickle
import socket
from collections.abc import Callable, Coroutine, Generator
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from prometheus_client import Gauge

from leastwise.errors import LeastwiseError, TooLarge
from leastwise.settings import MB, Settings
from leastwise.workers import child

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

_TASKS_A_PROCESS = 500  # its heap fragments slowly, and a new one is a fork away
_FORK_SERVER = multiprocessing.get_context("forkserver")


class QueueFull(LeastwiseError):
    """Too much work is waiting already."""


@dataclass(eq=False)
class Worker:
    process: BaseProcess
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    progress: ctypes.c_double
    tasks_done: int = 0

    @classmethod
    async def start(cls, settings: Settings, waits_for_memory: bool) -> Self:
        ours, theirs = socket.socketpair()
        progress = _FORK_SERVER.RawValue(ctypes.c_double)
        arguments = (theirs, progress, settings, waits_for_memory)
        process = _FORK_SERVER.Process(target=child.serve, args=arguments)

        def fork() -> None:  # blocks while the fork server warms up
            with theirs:
                process.start()

        try:
            await asyncio.to_thread(fork)
            reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MB)
        except BaseException:
            ours.close()  # which ends the child
            raise
        return cls(process, reader, writer, progress)

    async def ask(self, message: bytes) -> child.TaskResult:
        try:
            self.writer.writelines([child.LENGTH.pack(len(message)), message])
            (length,) = child.LENGTH.unpack(await self.reader.readexactly(child.LENGTH.size))
            outcome: child.TaskResult = pickle.loads(await self.reader.readexactly(length))
        except (asyncio.IncompleteReadError, ConnectionError):
            log.error("worker process %s ended while at work", self.process.pid)
            raise TooLarge(child.OUT_OF_MEMORY) from None
        return outcome

    def kill(self) -> None:
        if not self.reader.at_eof():
            self.process.kill()
        self.writer.close()


class Work(Generic[Result]):
    """A task in a pool. Await it for the result."""

    def __init__(self, run: Callable[[Self], Coroutine[Any, Any, Result]]) -> None:
        self.worker: Worker | None = None  # None while it waits
        self.future = asyncio.create_task(run(self))

    @property
    def progress(self) -> float:
        return min(1.0, max(0.0, self.worker.progress.value)) if self.worker else 0.0

    def __await__(self) -> Generator[Any, None, Result]:
        return self.future.__await__()


class Pool:
    def __init__(self, name: str, settings: Settings, gauge: Gauge, waits_for_memory: bool) -> None:
        """`gauge` counts the tasks, by the labels `name` and "queued" or "running"."""
        self._settings = settings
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

    async def _run(self, work: Work[Any], message: bytes) -> Any:
        with self._queued.track_inprogress():
            await self._turns.acquire()
        try:
            with self._running.track_inprogress():
                work.worker = await self._worker()
                outcome = await self._ask(work.worker, message)
        finally:
            self._turns.release()
        if outcome.error:
            raise outcome.error
        return outcome.result

    async def _ask(self, worker: Worker, message: bytes) -> child.TaskResult:
        seconds, reusable = self._settings.max_fit_seconds, False
        worker.progress.value = 0
        try:
            async with asyncio.timeout(seconds):
                outcome = await worker.ask(message)
            worker.tasks_done += 1
            reusable = not outcome.retire and worker.tasks_done < _TASKS_A_PROCESS
            return outcome
        except TimeoutError:
            raise TooLarge(
                f"The work was stopped at the limit of {seconds:,g} seconds. Use fewer rows, folds "
                "or tuned options, or raise LEASTWISE_MAX_FIT_SECONDS."
            ) from None
        finally:
            if reusable:
                self._idle.append(worker)
            else:
                worker.kill()

    async def _worker(self) -> Worker:
        while self._idle:
            worker = self._idle.pop()
            if not worker.reader.at_eof():
                return worker
            worker.kill()
        return await Worker.start(self._settings, self._waits_for_memory)
