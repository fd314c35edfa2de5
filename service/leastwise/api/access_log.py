"""One line for each request."""

import asyncio
import time

from leastwise import logs

_FLUSH_SECONDS = 0.1


class AccessLog:
    """Lines are written in batches, because one log record costs a fifth of a prediction."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._stamp = ""

    def add(self, request_id: str, method: str, route: str, status: int, seconds: float) -> None:
        if not self._lines:
            self._stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)
        self._lines.append(
            f"{self._stamp} request={request_id} {method} {route} {status} {seconds * 1e3:.2f}ms"
        )

    def flush(self) -> None:
        if self._lines:
            logs.requests.info("\n".join(self._lines))
            self._lines = []
