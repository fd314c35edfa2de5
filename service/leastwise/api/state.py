"""What a server process holds while it runs, and how an endpoint reaches it."""

import asyncio
import gc
import logging
import os
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from starlette.requests import Request

from leastwise.api import metrics
from leastwise.api.access_log import AccessLog
from leastwise.api.bodies.options import read_options
from leastwise.api.bodies.upload import Kind, SmallDecoder, Upload
from leastwise.api.guard import Role
from leastwise.api.stall_guard import StallGuard
from leastwise.cores import single_threaded_blas
from leastwise.errors import TooLarge
from leastwise.fitting.warm import warm_up_prediction
from leastwise.model.model import Model
from leastwise.settings import Settings
from leastwise.store.store import Store
from leastwise.tables.limits import Limits
from leastwise.workers.forks import ForkServer
from leastwise.workers.pool import Pool

log = logging.getLogger(__name__)


_TIDY_SECONDS = 30
_COULD_NOT_START = 3  # the exit status after which uvicorn starts no other process


class ServerState:
    def __init__(self, settings: Settings, forks: ForkServer) -> None:
        self._forks = forks
        self.settings = settings
        self.store = Store(settings)
        self.access_log = AccessLog()
        self.fits = Pool("fits", settings, forks, metrics.WORK, waits_for_memory=True)
        # Large predictions, reports and the like, which must not wait behind a long fit.
        self.chores = Pool("chores", settings, forks, metrics.WORK, waits_for_memory=False)
        self._is_warm = asyncio.Event()
        self._jobs: set[asyncio.Task[None]] = set()
        limits = Limits(settings.max_cells, settings.max_body_bytes)
        self.stall_guard = StallGuard()
        self.small_decoder = SmallDecoder(self.store.disk, limits)

    @property
    def is_ready(self) -> bool:
        """Whether a fit would start at once."""
        return self._is_warm.is_set() and self._forks.is_ready

    async def model(self, reference: str) -> Model:
        """By id or alias, and ready to predict on the event loop."""
        if not self._is_warm.is_set():
            await self._is_warm.wait()
        return self.store.loaded(reference) or await asyncio.to_thread(self.store.load, reference)

    def check_options(self, upload: Upload, kind: type[Kind]) -> Kind | None:
        """Refuse bad options before their work is queued, where they are cheap to reach."""
        if upload.is_small:
            with suppress(TooLarge):
                return self.stall_guard.run(self.small_decoder.open, upload, kind).options
        return None if upload.may_hold_options else read_options(kind, upload.query_pairs, {})

    def run_job(self, job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(job)
        self._jobs.add(task)
        task.add_done_callback(self._jobs.discard)
        return task

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        background = [asyncio.create_task(self._start()), asyncio.create_task(self._keep_tidy())]
        with self.stall_guard.watching():
            yield
        if self._jobs:
            await asyncio.wait(self._jobs, timeout=self.settings.drain_seconds)
        unfinished = [*background, *self._jobs]
        for task in unfinished:
            task.cancel()
        await asyncio.wait(unfinished)
        self.fits.close()
        self.chores.close()
        self._forks.close()
        self.access_log.flush()

    async def _start(self) -> None:
        try:
            await asyncio.gather(asyncio.to_thread(_warm_up_here), self._start_workers())
        except Exception:
            log.exception("could not start")
            os._exit(_COULD_NOT_START)
        gc.freeze()  # a full collection would otherwise walk every imported object
        gc.enable()
        self._is_warm.set()
        log.info("ready, with models in %s", self.store.disk.root)
        await self._forks.keep_running()

    async def _start_workers(self) -> None:
        await self._forks.until_ready()
        await self.fits.start()

    async def _keep_tidy(self) -> None:
        while True:
            await asyncio.to_thread(self.store.tidy)
            await asyncio.sleep(_TIDY_SECONDS)


def _warm_up_here() -> None:
    single_threaded_blas()
    warm_up_prediction()


def state_of(request: Request) -> ServerState:
    state: ServerState = request.scope["server_state"]
    return state


def role_of(request: Request) -> Role:
    role: Role = request.scope["role"]
    return role
