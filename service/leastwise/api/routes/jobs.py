"""Fits that run in the background."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from leastwise.api.bodies.options import refuse_other_options
from leastwise.api.paging import IdCursor, Limit, page_reply
from leastwise.api.problems import STOPPED, Problem, problem_of
from leastwise.api.replies import Reply, json_reply
from leastwise.api.state import role_of, state_of
from leastwise.store.jobs import JobState, JobStatus

router = APIRouter(prefix="/jobs", tags=["jobs"])

_WITHHELD = {"detail": "The reason may quote the data, so it needs the API key.", "errors": []}


class Job(JobState):
    error: Problem | None = Field(description="If it failed: what a plain fit would have got.")


class JobPage(Reply):
    jobs: list[Job] = Field(description="Newest first.")
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


def describe_job(request: Request, job: JobState) -> dict[str, Any]:
    fields = job.model_dump()
    if role_of(request) != "writer":
        fields |= {"error": job.error and job.error | _WITHHELD, "idempotency_key": None}
    if job.status == "failed" and job.error is None:
        fields["error"] = problem_of(STOPPED, job.id).model_dump()
    return fields


@router.get("", response_model=JobPage)
def list_jobs(
    request: Request,
    status: Annotated[JobStatus | None, Query(description="Only jobs in this state.")] = None,
    limit: Limit = 100,
    cursor: IdCursor = None,
) -> Response:
    """The jobs that have not expired, newest first."""
    refuse_other_options(request.query_params.multi_items(), "status", "limit", "cursor")
    jobs = state_of(request).store.jobs.newest_first(before=cursor or None)
    chosen = (describe_job(request, job) for job in jobs if status in (None, job.status))
    return page_reply("jobs", chosen, limit, "id")


@router.get("/{id}", response_model=Job)
def get_job(request: Request, id: str) -> Response:
    """A job's status and progress."""
    return json_reply(describe_job(request, state_of(request).store.jobs.get(id)))


@router.delete("/{id}", response_model=Job)
def cancel_job(request: Request, id: str) -> Response:
    """Cancel a job. One that has ended stays as it is."""
    return json_reply(describe_job(request, state_of(request).store.jobs.cancel(id)))
