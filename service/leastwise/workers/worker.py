"""A server process's handle on one worker process, which it holds to the memory limit.

The limit is on memory in use, measured from outside. An rlimit would count the address space that
numba, polars and BLAS reserve and never touch, and a thread inside could not run while a parser
holds the GIL.
"""

import asyncio
import logging
import pickle
from contextlib import suppress
from typing import Any, Self

import psutil

from leastwise.errors import Unavailable
from leastwise.settings import MB, Settings
from leastwise.workers.budget import NEGLIGIBLE_BYTES, OutOfMemory, Reservation
from leastwise.workers.forks import ForkServer
from leastwise.workers.messages import LENGTH, MemoryPlan, Progress, TaskResult

log = logging.getLogger(__name__)

_FASTEST_GROWTH = 20_000 * MB  # a second; memory is measured before it could pass the limit
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05
_MOST_KEPT_BYTES = 256 * MB  # allocators keep what they have freed, and a new process is cheap
_MOST_TASKS = 500


class CrowdedOut(Exception):
    """The task's memory fits in the budget, but not beside that of other work."""


class Worker:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, pid: int):
        self._reader, self._writer = reader, writer
        self._process = psutil.Process(pid)
        self._memory_at_birth = self._memory()
        self._tasks_done = 0
        self.progress = 0.0

    @classmethod
    async def start(cls, forks: ForkServer, settings: Settings) -> Self:
        reader, writer = await asyncio.open_unix_connection(sock=forks.fork(), limit=MB)
        try:
            worker = cls(reader, writer, await _receive(reader))
        except BaseException as error:
            writer.close()  # which ends the process
            if isinstance(error, EOFError | ConnectionError | psutil.Error):
                raise Unavailable("No worker process could be started. Try again later.") from None
            raise
        worker._send(pickle.dumps(settings))
        return worker

    @property
    def has_ended(self) -> bool:
        return self._reader.at_eof() or self._writer.is_closing()

    def is_worn(self, budget: int) -> bool:
        """Whether it should make way for a fresh process."""
        kept = self._memory() - self._memory_at_birth
        return kept > min(_MOST_KEPT_BYTES, budget / 4) or self._tasks_done >= _MOST_TASKS

    def kill(self) -> None:
        with suppress(psutil.Error):
            self._process.kill()
        self._writer.close()

    async def run(self, task: bytes, share: Reservation) -> TaskResult:
        """If this raises, the task may still be running: kill the process."""
        self.progress, at_start, used, has_plan = 0.0, self._memory(), 0, False
        self._send(task)
        hearing = asyncio.create_task(self._next_request())
        try:
            while True:
                pause = min((share.budget - used) / _FASTEST_GROWTH, _LONGEST_PAUSE)
                await asyncio.wait([hearing], timeout=max(pause, _SHORTEST_PAUSE))
                if hearing.done() and isinstance(message := hearing.result(), TaskResult):
                    self._tasks_done += 1
                    return message
                if (used := self._memory() - at_start) > share.budget:
                    raise OutOfMemory.at_limit(share.budget // MB)
                if hearing.done() and isinstance(message, MemoryPlan):
                    await share.wait_for(max(message.size, used))
                    self._send(b"")
                    has_plan, hearing = True, asyncio.create_task(self._next_request())
                # Work that was promised room is left to finish, since it may have run for long.
                elif used > share.size + NEGLIGIBLE_BYTES and not (
                    await share.note_use(used) or has_plan
                ):
                    raise CrowdedOut
        finally:
            if not hearing.cancel():
                hearing.exception()  # or asyncio would log one that came too late to matter

    def _memory(self) -> int:
        """Resident bytes, less the pages of mapped files, which the system can take back."""
        try:
            pages = self._process.memory_info()
        except psutil.Error:
            return 0
        return int(pages.rss - getattr(pages, "shared", 0))

    def _send(self, message: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.writelines([LENGTH.pack(len(message)), message])

    async def _next_request(self) -> MemoryPlan | TaskResult:
        try:
            while isinstance(message := await _receive(self._reader), Progress):
                self.progress = min(1.0, max(0.0, message.share))
        except (EOFError, ConnectionError):
            log.error("worker process %s ended while at work", self._process.pid)
            raise OutOfMemory(
                "The process that did this work ended, most likely for lack of memory. Use fewer "
                "rows, columns or terms, or give the service more memory; LEASTWISE_MAX_MEMORY_MB "
                "should be below what it has."
            ) from None
        request: MemoryPlan | TaskResult = message
        return request


async def _receive(reader: asyncio.StreamReader) -> Any:
    (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
    return pickle.loads(await reader.readexactly(length))
