"""Stored models. Wherever an id is read, an alias works too."""

import asyncio
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from leastwise.api import tasks
from leastwise.api.bodies.options import refuse_other_options
from leastwise.api.bodies.receiving import receive
from leastwise.api.bodies.upload import FORM
from leastwise.api.dispatch import while_connected
from leastwise.api.replies import ModelPage, json_reply
from leastwise.api.state import role_of, state_of
from leastwise.errors import UnsupportedFormat
from leastwise.export import ExportFormat
from leastwise.model.model import ID_PATTERN, ModelDescription

router = APIRouter(prefix="/models", tags=["models"])

Reference = Annotated[str, Path(description="A model's id, or an alias.")]


def _sends(description: str, *media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": description, "content": {name: {} for name in media_types}}}


@router.get("", response_model=ModelPage)
def list_models(
    request: Request,
    name: Annotated[str | None, Query(description="Only models with this name.")] = None,
    limit: Annotated[int, Query(description="Default: 100.", ge=1, le=1000)] = 100,
    cursor: Annotated[
        str | None, Query(description="A page's `next`.", pattern=f"{ID_PATTERN}|^$")
    ] = None,
) -> Response:
    """Summaries of the models, newest first."""
    refuse_other_options(request.query_params.multi_items(), "name", "limit", "cursor")
    found = list(
        islice(state_of(request).store.models.summaries(name or None, cursor or None), limit + 1)
    )
    page = found[:limit]
    return json_reply({"models": page, "next": page[-1]["id"] if len(found) > limit else None})


@router.post("", status_code=201, response_model=ModelDescription)
async def import_model(request: Request) -> Response:
    """Store a JSON export as a new model."""
    state = state_of(request)
    refuse_other_options(request.query_params.multi_items())
    with await receive(request) as upload:
        if upload.media_type == FORM:
            raise UnsupportedFormat("Send the model as the body, as by curl's --data-binary @FILE.")
        model = await while_connected(request, state.chores.submit(tasks.import_upload, upload))
    await asyncio.to_thread(state.store.models.save, model.id, model.content)
    return model.reply()


@router.get("/{id}", response_model=ModelDescription)
def get_model(request: Request, id: Reference) -> Response:
    """The model, as its fit described it."""
    return json_reply(state_of(request).store.load(id).description())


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
) -> Response:
    """A file that predicts without the service."""
    refuse_other_options(request.query_params.multi_items(), "format")
    with_rows = role_of(request) == "writer"
    work = state_of(request).chores.submit(tasks.export_model, id, format, with_rows)
    return await while_connected(request, work)


@router.get("/{id}/report", response_class=Response, responses=_sends("The page.", "text/html"))
async def report_model(request: Request, id: Reference) -> Response:
    """A self-contained HTML report. A read key gets it without the data points."""
    work = state_of(request).chores.submit(tasks.report_model, id, role_of(request) == "writer")
    return await while_connected(request, work)
