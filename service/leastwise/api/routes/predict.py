"""POST /predict."""

from fastapi import APIRouter, Request, Response

from leastwise.api.bodies.receiving import receive
from leastwise.api.dispatch import answer_prediction
from leastwise.api.predictions import FILE_FORMATS, TableCall, preferred_type
from leastwise.api.replies import Predictions

router = APIRouter(tags=["modelling"])

_FILES = {name: {"schema": {"type": "string", "format": "binary"}} for name in FILE_FORMATS}


@router.post("/predict", response_model=Predictions, responses={200: {"content": _FILES}})
async def predict(request: Request) -> Response:
    """Predict each row of a table. `Accept` may ask for CSV, Parquet or Arrow."""
    accept = request.scope["header_values"].get(b"accept", b"").decode("latin-1")
    with await receive(request) as upload:
        return await answer_prediction(request, TableCall(upload, preferred_type(accept)))
