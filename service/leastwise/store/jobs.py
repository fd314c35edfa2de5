"""The state of background fits, which any replica may read or cancel.

The process that runs a job holds a scratch file. If that is free and the job has not ended, the
process has died.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, computed_field

from leastwise.errors import NotFound, quote
from leastwise.model.model import ID_PATTERN, new_id, time_of
from leastwise.store.disk import CannotWrite, Disk, Scratch, age, is_held, writing
from leastwise.store.models import is_id, names_in

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobState(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    id: str = Field(pattern=ID_PATTERN)
    status: JobStatus
    progress: float = Field(description="The share of the work that is done.", ge=0, le=1)
    model_id: str | None = Field(description="The model, once the job has succeeded.")
    error: Any
    idempotency_key: str | None = Field(None, description="If the fit had one. Not for a read key.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def created_at(self) -> datetime:
        return time_of(self.id)

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")


class Jobs:
    def __init__(self, disk: Disk, expiry_seconds: float) -> None:
        self._disk = disk
        self._folder = disk.root / "jobs"
        self._expiry_seconds = expiry_seconds

    def create(self, idempotency_key: str | None = None) -> tuple[JobState, Scratch]:
        """A new job, and the claim that the caller holds until it ends."""
        job = _new_job(new_id()).model_copy(update={"idempotency_key": idempotency_key})
        with ExitStack() as on_failure:
            claim = on_failure.enter_context(Scratch(self._claim_path(job.id)))
            self._write(job)
            on_failure.pop_all()
        return job, claim

    def get(self, job_id: str) -> JobState:
        """A job that was cut off is `failed`, with no error."""
        path = self._path(job_id)
        claimed = is_held(self._claim_path(job_id))  # asked first: a job ends, then lets go
        try:
            if not claimed and age(path) > self._expiry_seconds:
                raise _no_such_job(job_id)
            job = JobState.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            raise _no_such_job(job_id) from None
        except ValidationError:
            job = _new_job(job_id)
        return job if claimed or job.has_ended else job.model_copy(update={"status": "failed"})

    def newest_first(self, before: str | None = None) -> Iterator[JobState]:
        for job_id in reversed(names_in(self._folder)):
            if before is None or job_id < before:
                with suppress(NotFound):
                    yield self.get(job_id)

    def update(
        self, job_id: str, first: Callable[[], None] = lambda: None, **changes: Any
    ) -> JobState:
        """Unless the job has ended, call `first` and make the changes. Returns the job either way.

        `first` stores the model, so a job is either cancelled or has one, never both.
        """
        with self._disk.lock("jobs"):
            job = self.get(job_id)
            changed = job.model_copy(update=changes)
            if job.has_ended or changed == job:
                return job
            first()
            self._write(changed)
            return changed

    def cancel(self, job_id: str) -> JobState:
        try:
            return self.update(job_id, status="cancelled")
        except CannotWrite:  # on a full disk, taking its claim away still stops it, as failed
            with writing():
                self._claim_path(job_id).unlink(missing_ok=True)
            return self.get(job_id)

    def discard(self, job_id: str) -> None:
        """For a job that could not be started."""
        self._disk.delete(self._path(job_id))

    def remove_expired(self) -> None:
        for job_id in filter(is_id, names_in(self._folder)):
            path = self._path(job_id)
            with suppress(OSError):  # another replica was quicker
                if age(path) > self._expiry_seconds and not is_held(self._claim_path(job_id)):
                    path.unlink()

    def _write(self, job: JobState) -> None:
        self._disk.write(self._path(job.id), job.model_dump_json(indent=2).encode())

    def _path(self, job_id: str) -> Path:
        if not is_id(job_id):
            raise _no_such_job(job_id)
        return self._folder / f"{job_id}.json"

    def _claim_path(self, job_id: str) -> Path:
        return self._disk.temporary / f"job-{job_id}"


def _new_job(job_id: str) -> JobState:
    return JobState(id=job_id, status="queued", progress=0, model_id=None, error=None)


def _no_such_job(job_id: str) -> NotFound:
    return NotFound(f"There is no job {quote(job_id)}. It may have expired.")
