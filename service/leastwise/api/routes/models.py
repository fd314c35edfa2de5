"""Stored models. Wherever an id is read, an alias works too."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from leastwise.api import tasks
from leastwise.api.bodies.options import refuse_other_options
from leastwise.api.bodies.upload import FORM
from leastwise.api.dispatch import while_connected
from leastwise.api.paging import IdCursor, Limit, page_reply
from leastwise.api.receiving import receive
from leastwise.api.replies import ModelPage, json_reply
from leastwise.api.state import role_of, state_of
from leastwise.errors import UnsupportedFormat
from leastwise.export import ExportFormat
from leastwise.export.sql import Dialect
from leastwise.model.model import ModelDescription

router = APIRouter(prefix="/models", tags=["models"])

Reference = Annotated[str, Path(description="A model's id, or an alias.")]


def _sends(description: str, *media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": description, "content": {name: {} for name in media_types}}}


@router.get("", response_model=ModelPage)
def list_models(
    request: Request,
    name: Annotated[str | None, Query(description="Only models with this name.")] = None,
    limit: Limit = 100,
    cursor: IdCursor = None,
) -> Response:
    """Summaries of the models, newest first."""
    refuse_other_options(request.query_params.multi_items(), "name", "limit", "cursor")
    summaries = state_of(request).store.models.summaries(name or None, cursor or None)
    return page_reply("models", summaries, limit, "id")


@router.post("", status_code=201, response_model=ModelDescription)
async def import_model(request: Request) -> Response:
    """Store a JSON export under its own id. Sending it again changes nothing."""
    state = state_of(request)
    refuse_other_options(request.query_params.multi_items())
    with await receive(request) as upload:
        if upload.media_type == FORM:
            raise UnsupportedFormat("Send the model as the body, as by curl's --data-binary @FILE.")
        return await while_connected(request, state.chores.submit(tasks.import_upload, upload))


@router.get("/{id}", response_model=ModelDescription)
def get_model(request: Request, id: Reference) -> Response:
    """The model, as its fit described it."""
    model = state_of(request).store.load(id)
    shown = model if role_of(request) == "writer" else model.for_readers()
    return json_reply(shown.description())


@router.delete("/{id}", status_code=204)
def delete_model(request: Request, id: Reference) -> None:
    """Delete a model that no alias points to."""
    state_of(request).store.delete_model(id)


@router.get(
    "/{id}/export",
    response_class=Response,
    responses=_sends(
        "The file.", "application/json", "application/octet-stream", "application/sql"
    ),
)
async def export_model(
    request: Request,
    id: Reference,
    format: Annotated[ExportFormat, Query(description="Default: json.")] = "json",
    dialect: Annotated[
        Dialect | None, Query(description="For format=sql. Default: what SQLite and DuckDB share.")
    ] = None,
) -> Response:
    """A file that predicts without the service."""
    refuse_other_options(request.query_params.multi_items(), "format", "dialect")
    with_rows = role_of(request) == "writer"
    work = state_of(request).chores.submit(tasks.export_model, id, format, dialect, with_rows)
    return await while_connected(request, work)


@router.get("/{id}/report", response_class=Response, responses=_sends("The page.", "text/html"))
async def report_model(request: Request, id: Reference) -> Response:
    """A self-contained HTML report. A read key gets it without the data points."""
    work = state_of(request).chores.submit(tasks.report_model, id, role_of(request) == "writer")
    return await while_connected(request, work)
