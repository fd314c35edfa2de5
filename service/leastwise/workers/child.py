"""The life of a worker process: receive a task, run it, send what came of it."""

import gc
import os
import pickle
import select
import signal
import socket
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leastwise import logs
from leastwise.data.context import RunContext
from leastwise.errors import LeastwiseError
from leastwise.settings import Settings
from leastwise.store.store import Store
from leastwise.tables.table import Table
from leastwise.workers.budget import NEGLIGIBLE_BYTES, OutOfMemory, check_plan
from leastwise.workers.messages import LENGTH, MemoryPlan, Progress, TaskResult

_CACHE_MB = 32
# Progress is sent when it has moved this far, or when this long has passed.
_PROGRESS_STEP, _PROGRESS_SECONDS = 0.1, 0.1


class _Channel:
    """The socket to the server process. Any thread may send."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._incoming = connection.makefile("rb")
        self._sending = threading.Lock()
        self._last_progress = (0.0, 0.0)

    def receive(self) -> bytes:
        if not (header := self._incoming.read(LENGTH.size)):
            raise ConnectionError
        return self._incoming.read(*LENGTH.unpack(header))

    def send(self, message: Any) -> None:
        self.send_pickled(pickle.dumps(message))

    def send_pickled(self, message: bytes) -> None:
        with self._sending:
            self._connection.sendall(LENGTH.pack(len(message)))
            self._connection.sendall(message)

    def send_progress(self, share: float) -> None:
        (sent, when), now = self._last_progress, time.monotonic()
        if share - sent >= _PROGRESS_STEP or now - when >= _PROGRESS_SECONDS:
            self._last_progress = share, now
            self.send(Progress(float(share)))


@dataclass(frozen=True)
class Context:
    """Every task's first argument."""

    settings: Settings
    store: Store
    cleanup: ExitStack  # closed when the task ends
    _channel: _Channel

    def for_run(self, table: Table | None) -> RunContext:
        """For work on `table`, whose own memory counts too."""
        held = 8 * table.n_rows * len(table.names) if table is not None else 0

        def reserve_memory(size: int) -> None:
            check_plan(held + size, self.settings.max_memory_mb)
            if held + size > NEGLIGIBLE_BYTES:
                self._channel.send(MemoryPlan(int(held + size)))
                self._channel.receive()

        return RunContext(
            progress=self._channel.send_progress,
            reserve_memory=reserve_memory,
            max_terms=self.settings.max_terms,
            max_cells=self.settings.max_cells,
            source_root=self.settings.source_root,
            dask_scheduler=self.settings.dask_scheduler,
        )


def serve(connection: socket.socket) -> None:
    """Say which process this is, learn the settings, and run tasks until the socket closes."""
    threading.Thread(target=_end_when_closed, args=[connection], daemon=True).start()
    logs.configure()
    os.nice(5)  # small predictions come first
    with suppress(OSError):  # if memory runs out, Linux should end this rather than the server
        Path("/proc/self/oom_score_adj").write_text("1000")
    channel = _Channel(connection)
    channel.send(os.getpid())
    settings: Settings = pickle.loads(channel.receive())
    store = Store(settings.model_copy(update={"cache_mb": min(settings.cache_mb, _CACHE_MB)}))
    gc.set_threshold(50_000)  # a model of many groups is many objects, none of them garbage
    while True:
        result = _attempt(channel.receive(), Context(settings, store, ExitStack(), channel))
        # Python collects by the number of objects, so a cycle of a few could hold a table for long.
        gc.collect()
        gc.freeze()  # so that the next collection does not walk the cached models again
        channel.send_pickled(result)
        del result


def _end_when_closed(connection: socket.socket) -> None:
    """So that no work outlives a server process that was killed."""
    closing = select.poll()
    closing.register(connection, select.POLLHUP)
    closing.poll()
    os.kill(os.getpid(), signal.SIGKILL)


def _attempt(message: bytes, context: Context) -> bytes:
    failure: Exception
    try:
        with context.cleanup:
            task, arguments = pickle.loads(message)
            return pickle.dumps(TaskResult(task(context, *arguments)))
    except LeastwiseError as error:
        failure = error.with_traceback(None)  # whose frames hold the task's memory
    except MemoryError:
        failure = OutOfMemory.at_limit(context.settings.max_memory_mb)
    except BaseException as error:  # a panic in a Rust library is not an Exception
        failure = logs.Bug(logs.describe_bug(error, context.settings.debug))
    return pickle.dumps(TaskResult(None, failure))
