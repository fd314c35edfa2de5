"""Logs, which hold none of the users' data: no names, values, query strings or keys."""

import logging
import sys
import time
import traceback

requests = logging.getLogger("leastwise.access")


def configure() -> None:
    """Requests go to standard output, and everything else to standard error."""
    logging.Formatter.converter = time.gmtime
    layout = "%(asctime)s %(levelname)s pid=%(process)d %(message)s"
    logging.basicConfig(format=layout, datefmt="%Y-%m-%dT%H:%M:%SZ", level=logging.INFO)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes bodies
    requests.handlers = [logging.StreamHandler(sys.stdout)]
    requests.propagate = False


class Bug(Exception):
    """An unexpected error in a worker process, as text that is fit for the log."""


def describe_bug(error: BaseException, with_message: bool) -> str:
    """Where an error arose. Its message may quote a user's data."""
    if isinstance(error, Bug):
        return str(error)
    if with_message:
        return "".join(traceback.format_exception(error))
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
