"""POST /evaluate and POST /inspect, which read a table in a worker process and store nothing."""

from fastapi import APIRouter, Request, Response

from leastwise.api.dispatch import while_connected
from leastwise.api.receiving import receive
from leastwise.api.replies import Inspection, json_reply
from leastwise.api.state import role_of, state_of
from leastwise.api.tasks import evaluate_upload, inspect_upload
from leastwise.model.evaluate import Evaluation
from leastwise.model.options import EvaluateOptions

router = APIRouter(tags=["modelling"])


@router.post("/evaluate", response_model=Evaluation)
async def evaluate(request: Request) -> Response:
    """Score a model on a table that holds the true values."""
    state = state_of(request)
    with await receive(request) as upload:
        options = state.check_options(upload, EvaluateOptions)
        # A source can take as long as a fit, and would hold up large predictions.
        pool = state.fits if options and options.source else state.chores
        work = pool.submit(evaluate_upload, upload, role_of(request) == "writer")
        return await while_connected(request, work)


@router.post("/inspect", response_model=Inspection)
async def inspect(request: Request) -> Response:
    """Show how a fit would read each column of a table, and its drift from a model's rows."""
    with await receive(request) as upload:
        work = state_of(request).chores.submit(inspect_upload, upload, role_of(request) == "writer")
        return json_reply(await while_connected(request, work))
