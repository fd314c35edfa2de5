"""Stops work on the event loop that turns out to be slow, so that it can go to a worker process.

A small input can still be slow to read, as when a regular expression backtracks, and meanwhile
the server would answer nobody. A timer ticks as the process uses the processor, which costs a
request nothing, and work that lasts through several ticks is interrupted.
"""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, TypeVarTuple

from leastwise.errors import TooLarge

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_TICK_SECONDS = 0.1
_MOST_TICKS = 3


class _Interrupted(BaseException):
    """Not an Exception, which a reader would take for a sign of a damaged file."""


class StallGuard:
    def __init__(self) -> None:
        self._ticks: int | None = None  # None between works

    def run(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Raises TooLarge if it takes long. `work` must change nothing, since it may be cut off."""
        try:
            try:
                self._ticks = 0
                return work(*arguments)
            finally:
                self._ticks = None
        except _Interrupted:
            raise TooLarge("This takes too long for the event loop.") from None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """For the main thread, which runs the event loop."""
        signal.signal(signal.SIGVTALRM, self._tick)
        signal.setitimer(signal.ITIMER_VIRTUAL, _TICK_SECONDS, _TICK_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def _tick(self, *_: object) -> None:
        if self._ticks is not None:
            self._ticks += 1
            if self._ticks >= _MOST_TICKS:
                self._ticks = None
                raise _Interrupted
