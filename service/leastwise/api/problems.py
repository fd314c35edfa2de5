"""Errors as RFC 9457 problem replies. This is the only place that gives them statuses."""

import asyncio
import logging
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from leastwise import errors
from leastwise.api import refusals
from leastwise.api.bodies.options import explain
from leastwise.logs import describe_bug
from leastwise.model.model import to_json
from leastwise.store.disk import CannotWrite
from leastwise.workers.pool import QueueFull

log = logging.getLogger(__name__)

STATUSES: dict[type[errors.LeastwiseError], int] = {
    errors.Unreadable: 400,
    refusals.Unauthorized: 401,
    refusals.Forbidden: 403,
    errors.NotFound: 404,
    refusals.TooSlow: 408,
    errors.Conflict: 409,
    errors.Stale: 412,
    errors.TooLarge: 413,
    errors.UnsupportedFormat: 415,
    errors.Invalid: 422,
    QueueFull: 429,
    errors.Unavailable: 503,
    CannotWrite: 507,
}
CLIENT_LEFT = 499  # nginx's number; only logs and metrics ever see it
STOPPED = errors.Unavailable("The service stopped before this work was done. Send it again.")

_RETRY = {"retry-after": "2"}
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY}
_ROUTING_FAULTS = {
    404: "There is nothing at this path. /docs lists the endpoints.",
    405: "This path does not take this method. /docs lists the endpoints.",
}


class Problem(BaseModel):
    type: str = Field(examples=["about:blank"])
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["There is no option 'alpah'. Did you mean `alpha`?"])
    errors: list[str] = Field(description="The first 20 faults, where there are several.")


def problem_of(error: BaseException, request_id: str, debug: bool = False) -> Problem:
    """What to tell the user. An error that nobody expected is logged too."""
    if isinstance(error, RequestValidationError):
        error = explain([fault | {"loc": fault["loc"][1:]} for fault in error.errors()])
    elif isinstance(error, asyncio.CancelledError):
        error = STOPPED
    if isinstance(error, CannotWrite):
        log.error("request=%s %s", request_id, error)
    for kind, status in STATUSES.items():
        if isinstance(error, kind):
            return _problem(status, str(error), error.errors[:20])
    if isinstance(error, HTTPException):
        return _problem(error.status_code, _ROUTING_FAULTS.get(error.status_code, error.detail), [])
    if isinstance(error, ClientDisconnect):
        return _problem(400, "The client left.", []).model_copy(update={"status": CLIENT_LEFT})
    log.error("request=%s failed unexpectedly:\n%s", request_id, describe_bug(error, debug))
    return _problem(500, f"This is a fault in the service, logged as request {request_id}.", [])


def problem_reply(error: BaseException, path: str, request_id: str, debug: bool) -> Response:
    reply = reply_with(problem_of(error, request_id, debug), path)
    if isinstance(error, HTTPException):
        reply.headers.update(error.headers or {})
    return reply


def reply_with(problem: Problem, path: str) -> Response:
    fields = problem.model_dump()
    if path.startswith("/v2"):  # where Open Inference Protocol clients look
        fields["error"] = problem.detail
    headers = _HEADERS.get(problem.status)
    return Response(to_json(fields), problem.status, headers, media_type_at(path))


def media_type_at(path: str) -> str:
    """KServe's client shows an error's text only if its type is plain JSON."""
    return "application/json" if path.startswith("/v2") else "application/problem+json"


def _problem(status: int, detail: str, faults: list[str]) -> Problem:
    title = HTTPStatus(status).phrase
    return Problem(type="about:blank", title=title, status=status, detail=detail, errors=faults)
