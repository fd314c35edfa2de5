"""Names that point to models, to promote and roll back by."""

import asyncio
from typing import Annotated

import orjson
from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from leastwise.api.bodies.options import read_options
from leastwise.api.bodies.receiving import receive
from leastwise.api.replies import Reply, json_reply
from leastwise.api.state import state_of
from leastwise.errors import Unreadable
from leastwise.store.aliases import NAME_PATTERN, Alias

router = APIRouter(prefix="/aliases", tags=["aliases"])

Name = Annotated[str, Path(json_schema_extra={"pattern": NAME_PATTERN}, examples=["live"])]


class AliasTarget(BaseModel):
    model_config = ConfigDict(extra="forbid", protected_namespaces=())

    model_id: str = Field(description="A model's id, or another alias for its present model.")


class AliasList(Reply):
    aliases: list[Alias]


@router.get("", response_model=AliasList)
def list_aliases(request: Request) -> Response:
    """Every alias, by name."""
    return json_reply({"aliases": list(state_of(request).store.aliases)})


@router.get("/{name}", response_model=Alias)
def get_alias(request: Request, name: Name) -> Response:
    """Where an alias points, and where it has pointed."""
    return json_reply(state_of(request).store.aliases.get(name))


@router.put("/{name}", response_model=Alias)
async def put_alias(request: Request, name: Name) -> Response:
    """Create an alias or move it. No prediction fails meanwhile."""
    with await receive(request) as upload:
        try:
            fields = orjson.loads(upload.content) if isinstance(upload.content, bytes) else None
        except orjson.JSONDecodeError:
            fields = None
    if not isinstance(fields, dict):
        raise Unreadable('The body must be a JSON object: {"model_id": "…"}.')
    reference = read_options(AliasTarget, (), fields).model_id
    store = state_of(request).store
    return json_reply(await asyncio.to_thread(store.move_alias, name, reference))


@router.delete("/{name}", status_code=204)
def delete_alias(request: Request, name: Name) -> None:
    """Delete an alias. Its model stays."""
    state_of(request).store.delete_alias(name)
