"""Starts uvicorn. It imports little, so that worker processes warm up while the app loads."""

import gc
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import sys
import tempfile
from contextlib import ExitStack

import uvicorn
from starlette.types import ASGIApp

from leastwise import logs
from leastwise.settings import Settings
from leastwise.workers.lifetime import end_with_parent


def run(settings: Settings) -> None:
    logs.configure()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # uvicorn raises it again after draining
    with ExitStack() as stack:
        if settings.workers > 1:
            shared = stack.enter_context(tempfile.TemporaryDirectory(prefix="leastwise-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        uvicorn.run(
            f"{__name__}:{load_app.__name__}",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            lifespan="on",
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
    multiprocessing.set_forkserver_preload(["leastwise.api.preload"])
    multiprocessing.forkserver.ensure_running()
    logs.configure()
    end_with_parent(signal.SIGTERM)
    gc.disable()  # imports make no garbage; the service turns it on again once it is warm

    from leastwise.api.app import create_app

    return create_app(Settings())
