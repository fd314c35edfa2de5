"""Files that survive a crash, and locks that don't."""

import fcntl
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from leastwise.errors import LeastwiseError

_SECONDS_TO_TAKE_HOLD = 10


class CannotWrite(LeastwiseError):
    """The disk is full, or refuses."""


@contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotWrite(
            f"The service can't write to its data folder: {error.strerror}. "
            "Delete models that are no longer needed, or ask the operator to check the disk."
        ) from error


def is_held(path: Path) -> bool:
    """Whether a living process has this scratch file open."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def age(path: Path) -> float:
    """Seconds since the file last changed."""
    return time.time() - path.stat().st_mtime


class Scratch:
    """A temporary file, locked while in use, so that any replica can tell it from a leftover."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with writing():
            path.parent.mkdir(exist_ok=True)
            self.file = path.open("w+b")
            fcntl.flock(self.file, fcntl.LOCK_EX)

    def write(self, *chunks: bytes | memoryview) -> None:
        with writing():
            self.file.writelines(chunks)
            self.file.flush()

    def close(self) -> None:
        self.path.unlink(missing_ok=True)
        with suppress(OSError):  # it tries again to write what a full disk has refused
            self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Disk:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.temporary = root / "tmp"

    def scratch(self, prefix: str) -> Scratch:
        return Scratch(self.temporary / f"{prefix}-{secrets.token_hex(8)}")

    def write(self, path: Path, content: bytes) -> None:
        """Readers see the old file or the new one, and after this returns, so does a restart."""
        with writing(), self.scratch("write") as scratch:
            scratch.write(content)
            os.fsync(scratch.file.fileno())
            if not path.parent.exists():
                path.parent.mkdir(exist_ok=True)
                _sync_folder(self.root)
            scratch.path.replace(path)
            _sync_folder(path.parent)

    def delete(self, path: Path) -> None:
        with writing():
            path.unlink(missing_ok=True)
            _sync_folder(path.parent)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Excludes other threads, processes and replicas. The system frees it on a crash."""
        with writing():
            file = (self.root / f"{name}.lock").open("ab")
        with file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def remove_leftovers(self) -> None:
        for path in self.temporary.glob("*"):
            with suppress(OSError):  # another replica was quicker
                if age(path) > _SECONDS_TO_TAKE_HOLD and not is_held(path):
                    path.unlink()


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
