"""Where work runs: on the event loop if it is small, and in a worker process otherwise."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from leastwise.models.model import Model
from leastwise.models.options import PredictOptions

Result = TypeVar("Result")

_SMALL_MULTIPLY_ADDS = 5_000_000


def is_small_work(model: Model, n_rows: int, options: PredictOptions) -> bool:
    """Whether a prediction may run on the event loop."""
    cost = model.predictor.cost_per_row
    if options.interval and model.exact_intervals:
        cost *= cost
    elif options.explain:
        cost *= 50  # each contribution is written out, which costs far more than computing it
    return n_rows * cost <= _SMALL_MULTIPLY_ADDS


async def while_connected(request: Request, work: Awaitable[Result]) -> Result:
    """The result of `work`, which is cancelled if the client leaves. Receive the body first."""

    async def until_gone() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, gone = asyncio.ensure_future(work), asyncio.create_task(until_gone())
    try:
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        gone.cancel()
