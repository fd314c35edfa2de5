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
from leastwise.api.bodies.upload import Upload
from leastwise.api.dispatch import while_connected
from leastwise.api.problems import Problem, problem_of, reply_with
from leastwise.api.receiving import receive
from leastwise.api.replies import NewModel, created_reply, json_reply
from leastwise.api.routes.jobs import Job, describe_job
from leastwise.api.state import ServerState, state_of
from leastwise.api.tasks import fingerprint_upload, fit_upload
from leastwise.errors import Conflict, Invalid, LeastwiseError
from leastwise.model.model import ModelDescription
from leastwise.store.disk import Scratch
from leastwise.store.jobs import JobState
from leastwise.workers.pool import Work

router = APIRouter(tags=["modelling"])

_PREFERS_ASYNC = re.compile(r"(^|,)\s*respond-async\b", re.IGNORECASE)
_REPORT_SECONDS = 0.2
_LONGEST_KEY = 255


@router.post(
    "/fit",
    status_code=201,
    response_model=ModelDescription,
    responses={202: {"model": Job, "description": "With `Prefer: respond-async`: the job."}},
)
async def fit(request: Request) -> Response:
    """Fit a model to a table and store it."""
    state, key = state_of(request), _idempotency_key(request)
    prefers_job = _PREFERS_ASYNC.search(",".join(request.headers.getlist("prefer")))
    if key is None:  # a retry needs no room
        state.fits.check_room()  # before a long upload rather than after it
    with ExitStack() as held:
        upload = held.enter_context(await receive(request))
        options = state.check_options(upload, FitOptions)
        if not (prefers_job or key):
            with _counted():
                model = await while_connected(request, state.fits.submit(fit_upload, upload))
                await asyncio.to_thread(_save, state, model)
            return created_reply(model.id, model.description)
        # With a key it is always a job, so that it outlives a client that times out and retries.
        job, running = await _job_for(request, upload, options, key, held)
    if prefers_job:
        headers = {"location": f"/jobs/{job.id}", "preference-applied": "respond-async"}
        return json_reply(describe_job(request, job), 202, headers)
    return await while_connected(request, _outcome(request, job, running))


def _idempotency_key(request: Request) -> str | None:
    if (sent := request.headers.get("idempotency-key")) is None:
        return None
    if not 0 < len(key := sent.strip('"')) <= _LONGEST_KEY:
        raise Invalid(f"An Idempotency-Key has from 1 to {_LONGEST_KEY} characters.")
    return key


async def _job_for(
    request: Request, upload: Upload, options: FitOptions | None, key: str | None, held: ExitStack
) -> tuple[JobState, asyncio.Task[None] | None]:
    """The key's job, or else a new one with the task that runs it, which takes over `held`."""
    state = state_of(request)
    claim: Scratch | None
    if key is None:
        job, claim = await asyncio.to_thread(state.store.jobs.create)
    else:
        fingerprint = await while_connected(
            request, state.chores.submit(fingerprint_upload, upload)
        )
        job, claim = await asyncio.to_thread(state.store.keys.job_for, key, fingerprint)
    if claim is None:
        return job, None
    held.enter_context(claim)
    try:
        if options and options.like:  # refused now, like any other bad option
            await state.model(options.like)
        work = state.fits.submit(fit_upload, upload)
    except LeastwiseError:
        await asyncio.to_thread(state.store.jobs.discard, job.id)
        raise
    held.callback(work.future.cancel)
    request_id = request.scope["request_id"]
    return job, state.run_job(_run_job(state, job.id, work, held.pop_all(), request_id))


async def _outcome(request: Request, job: JobState, running: asyncio.Task[None] | None) -> Response:
    """What a plain fit would have answered, once the job has ended."""
    state = state_of(request)
    if running:
        await asyncio.wait([running])  # which, unlike an await, leaves it running if cancelled
    while not (job := await asyncio.to_thread(state.store.jobs.get, job.id)).has_ended:
        await asyncio.sleep(_REPORT_SECONDS)
    if job.model_id:
        return created_reply(job.model_id, (await state.model(job.model_id)).description())
    if job.status == "cancelled":
        raise Conflict(f"This Idempotency-Key's job, {job.id}, was cancelled. Use a new key.")
    return reply_with(Problem(**describe_job(request, job)["error"]), request.url.path)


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
