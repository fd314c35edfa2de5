"""The Open Inference Protocol. A model's name is an id or an alias, and its version is an id.

Endpoints take only the request, so that the middleware can serve them directly.
"""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from leastwise import __version__
from leastwise.api.dispatch import answer_prediction
from leastwise.api.receiving import receive
from leastwise.api.replies import Reply, json_reply
from leastwise.api.routes import health
from leastwise.api.state import state_of
from leastwise.api.v2.call import InferenceCall
from leastwise.api.v2.tensors import (
    JSON_LENGTH,
    describe_messages,
)
from leastwise.errors import NotFound, quote
from leastwise.store.models import is_id

router = APIRouter(prefix="/v2", tags=["inference protocol"])

Endpoint = Callable[[Request], Awaitable[Response]]

_PATH_PARAMETERS = {"name": "A model's id, or an alias.", "version": "An id that the name has had."}


class ServerMetadata(Reply):
    name: str
    version: str
    extensions: list[str]


class ServerHealth(Reply):
    live: bool
    ready: bool


class ModelReadiness(Reply):
    name: str
    ready: bool


class TensorMetadata(Reply):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(Reply):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class OutputTensor(TensorMetadata):
    data: list[float]


class InferenceReply(Reply):
    model_name: str
    model_version: str = Field(description="The id that served.")
    id: str
    parameters: dict[str, str] | None = Field(None, description="Warnings, by their codes.")
    outputs: list[OutputTensor]


def _of_a_model(
    method: str, ending: str, reply: type[Reply], **spec: Any
) -> Callable[[Endpoint], Endpoint]:
    """Route an endpoint both with a version in its path and without."""

    def route(endpoint: Endpoint) -> Endpoint:
        for version, suffix in (("", ""), ("/versions/{version}", "_of_version")):
            path = f"/models/{{name}}{version}{ending}"
            parameters = [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
                | {"description": _PATH_PARAMETERS[name]}
                for name in re.findall(r"{(\w+)}", path)
            ]
            router.add_api_route(
                path,
                endpoint,
                methods=[method],
                name=endpoint.__name__ + suffix,
                response_model=reply,
                openapi_extra={"parameters": parameters, **spec},
            )
        return endpoint

    return route


@_of_a_model("POST", "/infer", InferenceReply, **describe_messages())
async def infer(request: Request) -> Response:
    """Predict from one [n, p] tensor, or from a tensor for each column."""
    json_length, name = request.headers.get(JSON_LENGTH), request.path_params["name"]
    with await receive(request) as upload:
        reference, request_id = _reference(request), request.scope["request_id"]
        call = InferenceCall(upload, json_length, name, reference, request_id)
        return await answer_prediction(request, call)


@router.get("", response_model=ServerMetadata)
async def server_metadata(request: Request) -> Response:
    """The server's name and version, and the extensions that it supports."""
    extensions = ["binary_tensor_data"]
    return json_reply({"name": "leastwise", "version": __version__, "extensions": extensions})


@router.get("/health/live", response_model=ServerHealth)
async def server_live(request: Request) -> Response:
    """Whether the process answers."""
    return json_reply({"live": True, "ready": state_of(request).is_ready})


@router.get("/health/ready", response_model=ServerHealth)
async def server_ready(request: Request) -> Response:
    """Whether the service has started."""
    await health.ready(request)
    return await server_live(request)


@_of_a_model("GET", "", ModelMetadata)
async def model_metadata(request: Request) -> Response:
    """The model's columns, in the order that one [n, p] tensor must have them."""
    model = await state_of(request).model(_reference(request))
    inputs = [_column(f.name, "FP64" if f.type == "number" else "BYTES") for f in model.features]
    fields = {"name": request.path_params["name"], "versions": [model.id], "platform": "leastwise"}
    return json_reply(fields | {"inputs": inputs, "outputs": [_column("predictions", "FP64")]})


@_of_a_model("GET", "/ready", ModelReadiness)
async def model_ready(request: Request) -> Response:
    """Whether the model exists. Asking also loads it."""
    await state_of(request).model(_reference(request))
    return json_reply({"name": request.path_params["name"], "ready": True})


def _column(name: str, datatype: str) -> TensorMetadata:
    return TensorMetadata(name=name, datatype=datatype, shape=[-1, 1])


def _reference(request: Request) -> str:
    """The id or alias of the model that the path means."""
    name: str = request.path_params["name"]
    version: str | None = request.path_params.get("version")
    if version is None:
        return name
    aliases = state_of(request).store.aliases
    ids = [name] if is_id(name) else [move.model_id for move in aliases.get(name).history]
    if version not in ids:
        raise NotFound(
            f"{quote(name)} has no version {quote(version)}. A version is a model's id, such as "
            f"{ids[0]}. Leave it out for the current one."
        )
    return version
