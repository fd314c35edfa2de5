"""POST /predict: on the event loop when it is small, and in a worker process otherwise."""

from fastapi import APIRouter, Request, Response

from leastwise.api import metrics
from leastwise.api.bodies.receiving import receive
from leastwise.api.bodies.upload import Upload
from leastwise.api.dispatch import is_small_work, while_connected
from leastwise.api.predictions import FILE_FORMATS, Answer, answer, preferred_type
from leastwise.api.replies import Predictions
from leastwise.api.state import ServerState, state_of
from leastwise.api.tasks import predict_upload
from leastwise.errors import TooLarge
from leastwise.models.options import PredictOptions

router = APIRouter(tags=["modelling"])

_QUICK_FORMATS = ("json", "csv", "tsv", "jsonl")
_FILES = {name: {"schema": {"type": "string", "format": "binary"}} for name in FILE_FORMATS}


@router.post("/predict", response_model=Predictions, responses={200: {"content": _FILES}})
async def predict(request: Request) -> Response:
    """Predict each row of a table. `Accept` may ask for CSV, Parquet or Arrow."""
    accept = dict(request.scope["headers"]).get(b"accept", b"").decode("latin-1")
    state, media_type = state_of(request), preferred_type(accept)
    with await receive(request) as upload:
        result = await _if_small(state, upload, media_type) or await while_connected(
            request, state.chores.submit(predict_upload, upload, media_type)
        )
    metrics.count_rows(result.n_rows, result.rows_outside)
    return result.reply


async def _if_small(state: ServerState, upload: Upload, media_type: str) -> Answer | None:
    if not upload.is_small:
        return None
    try:
        with state.small_decoder() as decoder:
            submission = decoder.open(upload, PredictOptions)
            if submission.format not in _QUICK_FORMATS:
                return None
            options = submission.options
            model = await state.model(options.model_id)
            table = submission.required_table()
    except TooLarge:
        return None
    if is_small_work(model, table.n_rows, options):
        return answer(model, table, options, media_type)
    return None
