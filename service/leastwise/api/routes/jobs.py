"""Fits that run in the background."""

from collections.abc import Mapping

from fastapi import APIRouter, Request, Response
from pydantic import Field

from leastwise.api.problems import STOPPED, Problem, problem_of
from leastwise.api.replies import json_reply
from leastwise.api.state import role_of, state_of
from leastwise.store.jobs import JobState

router = APIRouter(prefix="/jobs", tags=["jobs"])


class Job(JobState):
    error: Problem | None = Field(description="If it failed: what a plain fit would have got.")


def job_reply(
    job: JobState, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    if job.status == "failed" and job.error is None:
        job = job.model_copy(update={"error": problem_of(STOPPED, job.id)})
    return json_reply(job, status, headers)


@router.get("/{id}", response_model=Job)
def get_job(request: Request, id: str) -> Response:
    """A job's status and progress."""
    job = state_of(request).store.jobs.get(id)
    if job.error and role_of(request) != "writer":
        withheld = {
            "detail": "The reason may quote the data, so it needs the API key.",
            "errors": [],
        }
        job = job.model_copy(update={"error": job.error | withheld})
    return job_reply(job)


@router.delete("/{id}", response_model=Job)
def cancel_job(request: Request, id: str) -> Response:
    """Cancel a job. One that has ended stays as it is."""
    return job_reply(state_of(request).store.jobs.cancel(id))
