"""What a worker process tells its server process. Each message is pickled, after its length."""

import struct
from typing import Any, NamedTuple

LENGTH = struct.Struct("Q")


class Progress(NamedTuple):
    share: float


class MemoryPlan(NamedTuple):
    """The task expects to need this many bytes, and waits until it is told to go on."""

    size: int


class TaskResult(NamedTuple):
    value: Any
    error: Exception | None = None
