"""One budget of memory for all the work on a host, whichever server process runs it.

A task's share is the most that it has been seen to use, or what it plans to use if that is more.
Each share is written in a scratch file. The file's lock goes with the server process, so one that
is killed frees its shares.
"""

import asyncio
import socket
import threading
import time
import zlib
from contextlib import suppress
from typing import Self

from leastwise.errors import TooLarge, Unavailable
from leastwise.settings import MB
from leastwise.store.disk import CannotWrite, Disk, Scratch, is_held

NEGLIGIBLE_BYTES = 16 * MB
_PREFIX = f"memory-{zlib.crc32(socket.gethostname().encode()):x}"
_ADVICE = "Use fewer rows, columns or terms, or shorter texts, or raise LEASTWISE_MAX_MEMORY_MB."


class OutOfMemory(TooLarge):
    """Work was stopped part-way for the memory that it took."""

    @classmethod
    def at_limit(cls, max_mb: int) -> Self:
        return cls(f"This needs more memory than the limit of {max_mb:,} MB. {_ADVICE}")


def check_plan(size: int, max_mb: int) -> None:
    if size > max_mb * MB:
        raise TooLarge(
            f"This needs about {size / MB:,.0f} MB of memory, over the limit of {max_mb:,} MB. "
            + _ADVICE
        )


class Reservation:
    """One task's share of the budget."""

    def __init__(self, disk: Disk, max_mb: int, patience: float) -> None:
        """`patience` is how many seconds from now it may wait for others to make room."""
        self._disk = disk
        self._deadline = time.monotonic() + patience
        self._record: Scratch | None = None
        self._recording = threading.Lock()
        self._is_released = False
        self.budget = max_mb * MB
        self.size = 0

    async def wait_for(self, size: int) -> None:
        """Hold `size` bytes once there is room. Raises Unavailable if there will be none."""
        while not await asyncio.to_thread(self._resize, size, waits=True):
            await asyncio.sleep(0.1)

    async def note_use(self, size: int) -> bool:
        """Hold `size` bytes, which are in use already. False if that overdraws the budget."""
        return await asyncio.to_thread(self._resize, size, waits=False)

    def release(self) -> None:
        with self._recording:  # a cancelled task's last resize may still be running
            self._is_released = True
            if self._record:
                self._record.close()

    def _resize(self, size: int, waits: bool) -> bool:
        # A full or read-only disk must not stop predictions.
        with suppress(CannotWrite), self._disk.lock("memory"):
            others = self._others()
            fits = size <= self.size or size + sum(held for held, _ in others) <= self.budget
            if waits and not fits:
                # If all the others wait too, none will ever make room.
                if time.monotonic() >= self._deadline or all(waiting for _, waiting in others):
                    self.release()
                    raise Unavailable(
                        "Running work holds too much of LEASTWISE_MAX_MEMORY_MB to leave room for "
                        "this. Try again later."
                    )
                self._write(self.size, waiting=True)
            else:
                self.size = size
                self._write(size, waiting=False)
            return fits
        self.size = size
        return True

    def _write(self, size: int, waiting: bool) -> None:
        with self._recording:
            if not self._is_released:
                self._record = self._record or self._disk.scratch(_PREFIX)
                self._record.file.seek(0)
                self._record.write(b"%20d %d" % (size, waiting))

    def _others(self) -> list[tuple[int, bool]]:
        """What each other task holds, and whether it waits for more."""
        others = []
        for path in self._disk.temporary.glob(f"{_PREFIX}-*"):
            with suppress(FileNotFoundError, ValueError):  # it has just ended
                if is_held(path) and not (self._record and path == self._record.path):
                    held, waits = map(int, path.read_bytes().split())
                    others.append((held, bool(waits)))
        return others
