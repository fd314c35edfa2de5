"""The folder through which several server processes add up their metrics."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_PREFIX = "leastwise-metrics-"
_SHARED_MEMORY = "/dev/shm"  # cleaners leave it alone, and it is writable on a read-only root


@contextmanager
def shared_metrics() -> Iterator[None]:
    """Provides a folder, and removes those that killed instances have left beside it."""
    parent = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else tempfile.gettempdir()
    for leftover in Path(parent).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(leftover):  # fails if it is in use, or another user's
            if any(leftover.iterdir()):  # an empty one may be about to be locked
                shutil.rmtree(leftover)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as folder, _locked(folder, True):
        os.environ[VARIABLE] = folder
        try:
            yield
        finally:
            del os.environ[VARIABLE]


@contextmanager
def _locked(folder: str | Path, wait: bool = False) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
