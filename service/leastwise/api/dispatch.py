"""Where work runs: on the event loop if it is small, and in a worker process otherwise."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from leastwise.api import metrics, tasks
from leastwise.api.predictions import Answer, Call, OpenCall
from leastwise.api.state import ServerState, state_of
from leastwise.errors import TooLarge
from leastwise.model.inverse import EVALUATIONS
from leastwise.model.model import Model
from leastwise.model.options import PredictOptions

Result = TypeVar("Result")

_SMALL_MULTIPLY_ADDS = 5_000_000


async def answer_prediction(request: Request, call: Call) -> Response:
    state = state_of(request)
    answer = await _answer_if_small(state, call) or await while_connected(
        request, state.chores.submit(tasks.answer_call, call)
    )
    metrics.count_rows(*answer.rows)
    return answer.reply


async def _answer_if_small(state: ServerState, call: Call) -> Answer | None:
    if not call.upload.is_small:
        return None
    try:
        opened = state.stall_guard.run(call.open, state.small_decoder)
        model = await state.model(opened.options.model_id)
        return state.stall_guard.run(_answer_if_few_rows, opened, model)
    except TooLarge:
        return None


def _answer_if_few_rows(opened: OpenCall, model: Model) -> Answer | None:
    table = opened.table(model)
    is_small = _is_small_work(model, table.n_rows, opened.options)
    return opened.answer(model, table) if is_small else None


def _is_small_work(model: Model, n_rows: int, options: PredictOptions) -> bool:
    """Whether a prediction may run on the event loop."""
    cost = model.predictor.cost_per_row
    if options.interval and model.exact_intervals:
        cost *= cost
    elif options.explain:
        cost *= 50  # each contribution is written out, which costs far more than computing it
    if options.solve_for:
        cost = (cost + 50) * EVALUATIONS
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
