"""Logs, which hold none of the users' data: no names, values, query strings or keys."""

import asyncio
import logging
import sys
import time
import traceback

_access = logging.getLogger("leastwise.access")
_FLUSH_SECONDS = 0.1


def configure() -> None:
    """Requests go to standard output, and everything else to standard error."""
    logging.Formatter.converter = time.gmtime
    layout = "%(asctime)s %(levelname)s pid=%(process)d %(message)s"
    logging.basicConfig(format=layout, datefmt="%Y-%m-%dT%H:%M:%SZ", level=logging.INFO)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes bodies
    _access.handlers = [logging.StreamHandler(sys.stdout)]
    _access.propagate = False


class Bug(Exception):
    """An unexpected error in a worker process, as text that is fit for the log."""


def describe_bug(error: BaseException, with_message: bool) -> str:
    """Where an error arose. Its message may quote a user's data."""
    if isinstance(error, Bug):
        return str(error)
    if with_message:
        return "".join(traceback.format_exception(error))
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__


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
            _access.info("\n".join(self._lines))
            self._lines = []
