"""The life of a worker process: receive a task, run it, send what came of it."""

import ctypes
import os
import pickle
import signal
import socket
import struct
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from leastwise import logs
from leastwise.errors import LeastwiseError, TooLarge
from leastwise.models.supervision import Supervision
from leastwise.settings import MB, Settings
from leastwise.store.store import Store
from leastwise.tables.table import Table
from leastwise.workers.budget import Reservation
from leastwise.workers.lifetime import end_with_parent

LENGTH = struct.Struct("Q")  # before each message
OUT_OF_MEMORY = (
    "The process that did this work ended, most likely for lack of memory. Use fewer rows, "
    "columns or terms, or give the service more memory; LEASTWISE_MAX_MEMORY_MB should be below "
    "what it has."
)
_CACHE_MB = 32
_RETIRE_ABOVE = 256 * MB  # allocators keep what they have freed, and a new process is cheap


class TaskResult(NamedTuple):
    result: Any
    error: Exception | None
    retire: bool


@dataclass(frozen=True)
class Context:
    """Every task's first argument."""

    settings: Settings
    store: Store
    cleanup: ExitStack  # closed when the task ends
    memory: Reservation
    progress: ctypes.c_double

    def supervision(self, table: Table | None) -> Supervision:
        """For work on `table`, whose own memory counts too."""
        held = 8 * table.n_rows * len(table.names) if table is not None else 0
        for_reading = self.memory.size  # what reading took is seldom given back to the system

        def reserve_memory(size: int) -> None:
            self.memory.resize(max(for_reading, held + size))

        reserve_memory(0)
        return Supervision(
            progress=lambda share: setattr(self.progress, "value", share),
            reserve_memory=reserve_memory,
            max_terms=self.settings.max_terms,
            max_cells=self.settings.max_cells,
            source_root=self.settings.source_root,
            dask_scheduler=self.settings.dask_scheduler,
        )


def serve(
    channel: socket.socket, progress: ctypes.c_double, settings: Settings, waits_for_memory: bool
) -> None:
    end_with_parent(signal.SIGKILL)
    logs.configure()
    os.nice(5)  # small predictions come first
    with suppress(OSError):  # if memory runs out, Linux should end this rather than the server
        Path("/proc/self/oom_score_adj").write_text("1000")
    store = Store(settings.model_copy(update={"cache_mb": min(settings.cache_mb, _CACHE_MB)}))
    # Waiting counts towards the time limit, and should end in a refusal that invites a retry.
    patience = settings.max_fit_seconds / 2 * waits_for_memory
    with suppress(ConnectionError), channel.makefile("rb") as incoming:
        while header := incoming.read(LENGTH.size):
            message = incoming.read(*LENGTH.unpack(header))
            memory = Reservation(store.disk, settings.max_memory_mb, patience)
            with ExitStack() as cleanup:
                reply = _attempt(message, Context(settings, store, cleanup, memory, progress))
            memory.release()
            channel.sendall(LENGTH.pack(len(reply)))
            channel.sendall(reply)


def _attempt(message: bytes, context: Context) -> bytes:
    try:
        task, arguments = pickle.loads(message)
        result = task(context, *arguments)
        return pickle.dumps(TaskResult(result, None, context.memory.peak > _RETIRE_ABOVE))
    except LeastwiseError as error:
        outcome = TaskResult(None, error, context.memory.peak > _RETIRE_ABOVE)
    except MemoryError:
        outcome = TaskResult(None, TooLarge(OUT_OF_MEMORY), True)
    except BaseException as error:  # a panic in a Rust library is not an Exception
        outcome = TaskResult(None, logs.Bug(logs.describe_bug(error, context.settings.debug)), True)
    return pickle.dumps(outcome)
