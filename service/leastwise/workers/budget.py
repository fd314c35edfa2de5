"""One budget of estimated memory for all the work on a host, whichever process runs it.

Each task that needs much holds a scratch file that says how much. The file's lock goes with the
process, so a task that is killed frees its share.
"""

import socket
import time
import zlib
from contextlib import suppress

from leastwise.errors import TooLarge, Unavailable
from leastwise.settings import MB
from leastwise.store.disk import CannotWrite, Disk, Scratch, is_held

_NOT_WORTH_RECORDING = 16 * MB
_PREFIX = f"memory-{zlib.crc32(socket.gethostname().encode()):x}"


class Reservation:
    def __init__(self, disk: Disk, max_mb: int, patience: float) -> None:
        """`patience` is how many seconds from now it may wait for others to make room."""
        self._disk = disk
        self._budget = max_mb * MB
        self._deadline = time.monotonic() + patience
        self._record: Scratch | None = None
        self.size = 0
        self.peak = 0

    def resize(self, size: int) -> None:
        if size > self._budget:
            raise TooLarge(
                f"This needs about {size / MB:,.0f} MB of memory, over the limit of "
                f"{self._budget // MB:,} MB. Use fewer rows, columns or terms, or raise "
                "LEASTWISE_MAX_MEMORY_MB."
            )
        if size > _NOT_WORTH_RECORDING or self._record:
            with suppress(CannotWrite):  # a full or read-only disk must not stop predictions
                while not self._take(size):
                    time.sleep(0.1)
        self.size, self.peak = size, max(size, self.peak)

    def release(self) -> None:
        if self._record:
            self._record.close()

    def _take(self, size: int) -> bool:
        with self._disk.lock("memory"):
            others = self._others()
            fits = size <= self.size or size + sum(held for held, _ in others) <= self._budget
            # If all the others wait too, none will ever make room.
            if not fits and (
                time.monotonic() >= self._deadline or all(waits for _, waits in others)
            ):
                self.release()
                raise Unavailable(
                    f"This needs about {size / MB:,.0f} MB of memory, and running work holds too "
                    "much of LEASTWISE_MAX_MEMORY_MB. Try again later."
                )
            self._record = self._record or self._disk.scratch(_PREFIX)
            self._record.file.seek(0)
            self._record.write(b"%20d %d" % (size if fits else self.size, not fits))
            return fits

    def _others(self) -> list[tuple[int, bool]]:
        """What each other task holds, and whether it waits for more."""
        others = []
        for path in self._disk.temporary.glob(f"{_PREFIX}-*"):
            with suppress(FileNotFoundError, ValueError):  # it has just ended
                if is_held(path) and not (self._record and path == self._record.path):
                    held, waits = map(int, path.read_bytes().split())
                    others.append((held, bool(waits)))
        return others
