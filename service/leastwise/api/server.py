"""Starts uvicorn. It imports little, so that worker processes warm up while the app loads."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import nullcontext

import uvicorn
from starlette.types import ASGIApp

from leastwise import logs
from leastwise.api.http.connection import Connection
from leastwise.api.metrics_folder import shared_metrics
from leastwise.settings import Settings
from leastwise.workers.forks import ForkServer


def run(settings: Settings) -> None:
    logs.configure()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # uvicorn raises it again after draining
    with shared_metrics() if settings.workers > 1 else nullcontext():
        uvicorn.run(
            f"{__name__}:{load_app.__name__}",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            lifespan="on",
            http=Connection,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than load balancers', so that they close first
            timeout_graceful_shutdown=settings.drain_seconds,
            timeout_worker_healthcheck=60,
        )


def load_app() -> ASGIApp:
    """Called in each server process."""
    forks = ForkServer("leastwise.api.preload")
    logs.configure()
    _drain_when_parent_ends()
    gc.disable()  # imports make no garbage; the service turns it on again once it is warm

    from leastwise.api.app import create_app

    return create_app(Settings(), forks)


def _drain_when_parent_ends() -> None:
    """With several server processes, none outlives their supervisor, even if that is killed."""
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=watch, daemon=True).start()
