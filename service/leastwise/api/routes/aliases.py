"""Names that point to models, to promote and roll back by."""

import asyncio
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from leastwise.api.bodies.options import read_options, refuse_other_options
from leastwise.api.paging import page_reply
from leastwise.api.receiving import receive
from leastwise.api.replies import Reply, json_reply
from leastwise.api.state import state_of
from leastwise.errors import Unreadable
from leastwise.store import aliases as stored
from leastwise.store.store import Store

router = APIRouter(prefix="/aliases", tags=["aliases"])

Name = Annotated[str, Path(json_schema_extra={"pattern": stored.NAME_PATTERN}, examples=["live"])]


class AliasTarget(BaseModel):
    model_config = ConfigDict(extra="forbid", protected_namespaces=())

    model_id: str = Field(description="A model's id, or another alias for its present model.")
    force: bool | None = Field(
        None, description="Move it even to another target, or to as many other features."
    )


class Move(stored.Move):
    deleted: bool = Field(description="The model is gone, so the alias can't go back to it.")


class Alias(Reply):
    name: str = Field(examples=["live"])
    model_id: str
    etag: str = Field(description="As in the ETag header. Send it as If-Match.")
    history: list[Move] = Field(description="The last 100 moves, the current one first.")


class AliasList(Reply):
    aliases: list[Alias] = Field(description="By name.")
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


async def _precondition(
    if_match: Annotated[
        str | None, Header(alias="If-Match", description="Only if the alias has this ETag.")
    ] = None,
    if_none_match: Annotated[
        str | None, Header(alias="If-None-Match", description="`*`: only if it does not exist.")
    ] = None,
) -> stored.Precondition:
    return stored.Precondition(if_match, if_none_match)


Expected = Annotated[stored.Precondition, Depends(_precondition)]


@router.get("", response_model=AliasList)
def list_aliases(
    request: Request,
    limit: Annotated[
        int, Query(description="The most to list. Default: 1,000.", ge=1, le=1000)
    ] = 1000,
    cursor: Annotated[str | None, Query(description="A page's `next`.")] = None,
) -> Response:
    """The aliases, by name."""
    refuse_other_options(request.query_params.multi_items(), "limit", "cursor")
    store = state_of(request).store
    aliases = (_described(store, alias) for alias in store.aliases.by_name(after=cursor or ""))
    return page_reply("aliases", aliases, limit, "name")


@router.get("/{name}", response_model=Alias)
def get_alias(request: Request, name: Name) -> Response:
    """Where an alias points, and where it has pointed."""
    store = state_of(request).store
    return _reply(store, store.aliases.get(name))


@router.put("/{name}", response_model=Alias)
async def put_alias(request: Request, name: Name, expected: Expected) -> Response:
    """Create an alias or move it. No prediction fails meanwhile."""
    with await receive(request) as upload:
        try:
            fields = orjson.loads(upload.content) if isinstance(upload.content, bytes) else None
        except orjson.JSONDecodeError:
            fields = None
    if not isinstance(fields, dict):
        raise Unreadable('The body must be a JSON object: {"model_id": "…"}.')
    target, store = read_options(AliasTarget, (), fields), state_of(request).store

    def move() -> Response:
        return _reply(store, store.move_alias(name, target.model_id, expected, bool(target.force)))

    return await asyncio.to_thread(move)


@router.delete("/{name}", status_code=204)
def delete_alias(request: Request, name: Name, expected: Expected) -> None:
    """Delete an alias. Its model stays."""
    state_of(request).store.delete_alias(name, expected)


def _reply(store: Store, alias: stored.Alias) -> Response:
    return json_reply(_described(store, alias), headers={"etag": alias.etag})


def _described(store: Store, alias: stored.Alias) -> dict[str, Any]:
    history = [dict(move, deleted=not store.models.exists(move.model_id)) for move in alias.history]
    return dict(alias, etag=alias.etag, history=history)
