"""Idempotency keys. Each names the job that its first request began, while that is kept."""

import hashlib
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from leastwise.errors import Invalid, NotFound, quote
from leastwise.store.disk import CannotWrite, Disk, Scratch
from leastwise.store.jobs import Jobs, JobState
from leastwise.store.models import Models


class _Use(BaseModel):
    fingerprint: str
    job_id: str


class IdempotencyKeys:
    def __init__(self, disk: Disk, jobs: Jobs, models: Models) -> None:
        self._disk, self._jobs, self._models = disk, jobs, models
        self._folder = disk.root / "keys"

    def job_for(self, key: str, fingerprint: str) -> tuple[JobState, Scratch | None]:
        """The key's job. If that is new, also the claim that the caller holds until it ends."""
        path = self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
        with self._disk.lock("keys"), ExitStack() as on_failure:
            if found := self._in_force(path):
                use, job = found
                if use.fingerprint != fingerprint:
                    raise Invalid(
                        f"The Idempotency-Key {quote(key)} was used for another table or other "
                        f"options, in job {job.id}. Give each fit a key of its own."
                    )
                return job, None
            job, claim = self._jobs.create(key)
            on_failure.enter_context(claim)
            use = _Use(fingerprint=fingerprint, job_id=job.id)
            self._disk.write(path, use.model_dump_json().encode())
            on_failure.pop_all()
            return job, claim

    def remove_expired(self) -> None:
        for path in self._folder.glob("*.json"):
            if not self._in_force(path):
                with suppress(OSError, CannotWrite), self._disk.lock("keys"):
                    if not self._in_force(path):  # a request may have taken the key meanwhile
                        path.unlink()

    def _in_force(self, path: Path) -> tuple[_Use, JobState] | None:
        """A job that failed, or whose model is deleted, frees its key: there is nothing to give."""
        try:
            use = _Use.model_validate_json(path.read_bytes())
            job = self._jobs.get(use.job_id)
        except (FileNotFoundError, ValidationError, NotFound):
            return None
        is_void = job.status == "failed" or (job.model_id and not self._models.exists(job.model_id))
        return None if is_void else (use, job)
