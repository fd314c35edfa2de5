"""The fork server: a process that has loaded everything, and forks a worker on request.

`multiprocessing` has one too, but it is reached through a file in the temporary folder, which a
cleaner may remove and a crash leaves behind. This one is reached through an inherited socket.
"""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_ATTEMPTS = 5


class ForkServer:
    """A server process's handle on its fork server."""

    def __init__(self, module: str) -> None:
        """Starts `module` as a program, which must end by calling `serve_forks`."""
        self._module = module
        self.is_ready = False
        self._launch()

    def fork(self) -> socket.socket:
        """A socket to a new worker. If none can be started, the other end is closed."""
        ours, theirs = socket.socketpair()
        with theirs, suppress(OSError):
            socket.send_fds(self._control, [b"."], [theirs.fileno()])
        return ours

    async def until_ready(self) -> bool:
        """False if it ended instead."""
        self.is_ready = await self._hear()
        return self.is_ready

    async def keep_running(self) -> None:
        """Start it again whenever it ends. Call this after `until_ready`."""
        while True:
            if self.is_ready:
                await self._hear()
                self.is_ready = False
            else:
                await asyncio.sleep(_SECONDS_BETWEEN_ATTEMPTS)
            log.error("the fork server has ended, and is being started again")
            await asyncio.to_thread(self.close)
            with suppress(OSError):  # no process can be started for now
                self._launch()
                await self.until_ready()

    def close(self) -> None:
        self._control.close()
        self._process.kill()
        self._process.wait()

    def _launch(self) -> None:
        self._control, theirs = socket.socketpair()
        self._control.setblocking(False)
        # With that variable, each worker would leave metric files behind.
        environment = {k: v for k, v in os.environ.items() if k != "PROMETHEUS_MULTIPROC_DIR"}
        with theirs:
            command = [sys.executable, "-P", "-m", self._module]
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), env=environment)

    async def _hear(self) -> bool:
        with suppress(ConnectionError):
            return bool(await asyncio.get_running_loop().sock_recv(self._control, 1))
        return False


def serve_forks(work: Callable[[socket.socket], None]) -> None:
    """Run `work` in a new process for each socket that is sent, until the server process ends."""
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that the system reaps ended workers
    with suppress(ConnectionError):
        control.send(b".")
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            with socket.socket(fileno=descriptors[0]) as channel, suppress(OSError):
                if os.fork() == 0:
                    try:
                        control.close()
                        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                        work(channel)
                    finally:
                        os._exit(0)
