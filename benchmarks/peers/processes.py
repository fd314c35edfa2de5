"""Peers' processes, which end with their `with` block."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from benchmarks.setting import ROOT

_NO_TELEMETRY = {"OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1"}


@contextmanager
def running(command: list[Any], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    environment = os.environ | _NO_TELEMETRY | {"PYTHONPATH": str(ROOT)}
    arguments = list(map(str, command))
    with subprocess.Popen(arguments, env=environment, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def output_of(command: list[Any], patience: float | None = None) -> bytes | None:
    """What the command prints, or None if it was stopped after `patience` seconds."""
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            output, errors = process.communicate(timeout=patience)
        except subprocess.TimeoutExpired:
            return None
    if process.returncode:
        raise RuntimeError(f"{command[:3]} failed: {errors.decode()[-2000:]}")
    return output
