"""Probes and metrics."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import PlainTextResponse

from leastwise.api.metrics import exposition
from leastwise.api.replies import Reply, json_reply
from leastwise.api.state import state_of
from leastwise.errors import Unavailable

router = APIRouter(tags=["operations"])


class Health(Reply):
    status: Literal["ok"]


@router.get("/health/live", response_model=Health)
async def live() -> Response:
    """Whether the process answers."""
    return json_reply({"status": "ok"})


@router.get("/health/ready", response_model=Health)
async def ready(request: Request) -> Response:
    """Whether a fit would start without waiting for compilation."""
    if not state_of(request).is_ready:
        raise Unavailable("The service is starting. The first start also compiles the solvers.")
    return await live()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics() -> Response:
    """Counters and histograms for Prometheus."""
    return Response(exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
