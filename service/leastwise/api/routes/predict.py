"""POST /predict."""

from fastapi import APIRouter, Request, Response

from leastwise.api import metrics
from leastwise.api.bodies.upload import Upload
from leastwise.api.dispatch import answer_prediction, while_connected
from leastwise.api.file_replies import file_reply
from leastwise.api.predictions import FILE_FORMATS, NamesSource, TableCall, preferred_type
from leastwise.api.receiving import receive
from leastwise.api.refusals import Forbidden
from leastwise.api.replies import Predictions
from leastwise.api.state import role_of, state_of
from leastwise.api.tasks import predict_source
from leastwise.errors import Invalid

router = APIRouter(tags=["modelling"])

_FILES = {name: {"schema": {"type": "string", "format": "binary"}} for name in FILE_FORMATS}


@router.post("/predict", response_model=Predictions, responses={200: {"content": _FILES}})
async def predict(request: Request) -> Response:
    """Predict each row of a table. `Accept` may ask for CSV, Parquet or Arrow."""
    accept = request.scope["header_values"].get(b"accept", b"").decode("latin-1")
    with await receive(request) as upload:
        try:
            return await answer_prediction(request, TableCall(upload, preferred_type(accept)))
        except NamesSource:
            return await _predict_source(request, upload, accept or "*/*")


async def _predict_source(request: Request, upload: Upload, accept: str) -> Response:
    """The reply is written to disk first, so that a fault in its last row still gets a status."""
    if role_of(request) != "writer":
        raise Forbidden(
            "Predictions would reveal what a `source` holds, so that needs the API key."
        )
    state, media_type = state_of(request), preferred_type(accept, tuple(FILE_FORMATS))
    if media_type not in FILE_FORMATS:
        raise Invalid(f"A `source` is answered by a file. Accept one of {', '.join(FILE_FORMATS)}.")
    with state.store.disk.scratch("reply") as scratch:
        # It can take as long as a fit, and would hold up other large predictions.
        work = state.fits.submit(predict_source, upload, FILE_FORMATS[media_type], scratch.path)
        headers, rows = await while_connected(request, work)
        reply = file_reply(scratch.path, headers, media_type)
    metrics.count_rows(*rows)
    return reply
