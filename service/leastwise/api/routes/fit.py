"""POST /fit, answered at once or run as a job."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect

from leastwise.algorithms.registry import FitOptions
from leastwise.api import metrics
from leastwise.api.bodies.receiving import receive
from leastwise.api.dispatch import while_connected
from leastwise.api.problems import problem_of
from leastwise.api.replies import NewModel
from leastwise.api.routes.jobs import Job, job_reply
from leastwise.api.state import ServerState, state_of
from leastwise.api.tasks import fit_upload
from leastwise.errors import LeastwiseError
from leastwise.model.model import ModelDescription
from leastwise.workers.pool import Work

router = APIRouter(tags=["modelling"])

_PREFERS_ASYNC = re.compile(r"(^|,)\s*respond-async\b", re.IGNORECASE)
_REPORT_SECONDS = 0.2


@router.post(
    "/fit",
    status_code=201,
    response_model=ModelDescription,
    responses={202: {"model": Job, "description": "With `Prefer: respond-async`: the job."}},
)
async def fit(request: Request) -> Response:
    """Fit a model to a table and store it."""
    state = state_of(request)
    state.fits.check_room()  # before a long upload rather than after it
    with ExitStack() as held:
        upload = held.enter_context(await receive(request))
        state.check_options(upload, FitOptions)
        work = state.fits.submit(fit_upload, upload)
        held.callback(work.future.cancel)
        if _PREFERS_ASYNC.search(",".join(request.headers.getlist("prefer"))):
            job, claim = await asyncio.to_thread(state.store.jobs.create)
            held.enter_context(claim)
            request_id = request.scope["request_id"]
            state.run_job(_run_job(state, job.id, work, held.pop_all(), request_id))
            headers = {"location": f"/jobs/{job.id}", "preference-applied": "respond-async"}
            return job_reply(job, 202, headers)
        with _counted():
            model = await while_connected(request, work)
            await asyncio.to_thread(_save, state, model)
    return model.reply()


class _Cancelled(Exception):
    """A user has cancelled the job, through this replica or another."""


async def _run_job(
    state: ServerState, job_id: str, work: Work[NewModel], held: ExitStack, request_id: str
) -> None:
    update = partial(state.store.jobs.update, job_id)

    async def report(**changes: object) -> None:
        job = await asyncio.to_thread(lambda: update(**changes))  # type: ignore[arg-type]
        if job.status != changes["status"]:
            raise _Cancelled

    with held:
        try:
            with _counted():
                while not (await asyncio.wait([work.future], timeout=_REPORT_SECONDS))[0]:
                    status = "running" if work.worker else "queued"
                    await report(status=status, progress=round(work.progress, 3))
                model = await work
                save = partial(_save, state, model)
                await report(first=save, status="succeeded", progress=1, model_id=model.id)
        except _Cancelled:
            pass
        except (Exception, asyncio.CancelledError) as error:
            problem = problem_of(error, request_id, state.settings.debug)
            with suppress(LeastwiseError, _Cancelled):  # unwritten, it still shows as failed
                await report(status="failed", error=problem.model_dump())


def _save(state: ServerState, model: NewModel) -> None:
    state.store.models.save(model.id, model.content)
    metrics.FIT_SECONDS.labels(model.algorithm).observe(model.seconds)


@contextmanager
def _counted() -> Iterator[None]:
    outcome = "failed"
    try:
        yield
        outcome = "succeeded"
    except (_Cancelled, ClientDisconnect):
        outcome = "cancelled"
        raise
    finally:
        metrics.FITS.labels(outcome).inc()
