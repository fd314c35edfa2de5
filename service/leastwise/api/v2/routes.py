"""The Open Inference Protocol. A model's name is an id or an alias, and its version is an id.

Endpoints take only the request, so that the middleware can serve them directly.
"""

import re
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response
from pydantic import Field

from leastwise import __version__
from leastwise.api import metrics
from leastwise.api.bodies.options import read_options
from leastwise.api.bodies.receiving import receive
from leastwise.api.bodies.upload import Decoder, Upload
from leastwise.api.dispatch import is_small_work, while_connected
from leastwise.api.predictions import Answer
from leastwise.api.replies import Reply, json_reply, present_fields
from leastwise.api.routes import health
from leastwise.api.state import ServerState, state_of
from leastwise.api.tasks import decoder_of
from leastwise.api.v2.tensors import (
    JSON_LENGTH,
    Message,
    describe_messages,
    read_message,
    table_of,
    write_message,
)
from leastwise.errors import NotFound, TooLarge, quote
from leastwise.models.model import Model
from leastwise.models.options import PredictOptions
from leastwise.models.predict import predict
from leastwise.store.models import is_id
from leastwise.tables.limits import as_bytes
from leastwise.tables.table import Table
from leastwise.workers.child import Context

router = APIRouter(prefix="/v2", tags=["inference protocol"])

Endpoint = Callable[[Request], Awaitable[Response]]

# Other parameters are ignored, because clients add their own.
_OPTIONS = ("unseen", "interval", "interval_type")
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
    state, json_length = state_of(request), request.headers.get(JSON_LENGTH)
    name, request_id = request.path_params["name"], request.scope["request_id"]
    with await receive(request) as upload:
        call = _Call(upload, json_length, name, _reference(request), request_id)
        result = await _if_small(state, call) or await while_connected(
            request, state.chores.submit(_in_worker, call)
        )
    metrics.count_rows(result.n_rows, result.rows_outside)
    return result.reply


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


class _Call(NamedTuple):
    """An inference request, in a form that can go to a worker process."""

    upload: Upload
    json_length: str | None
    name: str
    reference: str
    request_id: str

    def read(self, decoder: Decoder, model: Model) -> tuple[Message, Table, PredictOptions]:
        content, max_cells = decoder.content(self.upload), decoder.limits.max_cells
        message = read_message(as_bytes(content), self.json_length, max_cells)
        sent = message.request.parameters or {}
        given = {name: sent[name] for name in _OPTIONS if name in sent}
        options = read_options(PredictOptions, (), given | {"model_id": model.id})
        features = model.predictor.blueprint.layout.order
        return message, table_of(message, features, max_cells), options

    def answer(
        self, model: Model, message: Message, table: Table, options: PredictOptions
    ) -> Answer:
        result, warnings = predict(model, table, options), dict[str, str]()
        for note in result.warnings:  # a parameter can't be a list
            warnings[note.code] = f"{warnings.get(note.code, '')} {note.message}".lstrip()
        fields = present_fields(
            model_name=self.name,
            model_version=model.id,
            id=self.request_id if message.request.id is None else message.request.id,
            parameters=warnings or None,
        )
        outputs = present_fields(
            predictions=result.predictions, lower=result.lower, upper=result.upper
        )
        reply = write_message(message.request, fields, outputs)
        return Answer(reply, table.n_rows, result.rows_outside)


async def _if_small(state: ServerState, call: _Call) -> Answer | None:
    if not call.upload.is_small:
        return None
    model = await state.model(call.reference)
    try:
        with state.small_decoder() as decoder:
            message, table, options = call.read(decoder, model)
    except TooLarge:
        return None
    is_small = is_small_work(model, table.n_rows, options)
    return call.answer(model, message, table, options) if is_small else None


def _in_worker(context: Context, call: _Call) -> Answer:
    model = context.store.load(call.reference)
    message, table, options = call.read(decoder_of(context), model)
    return call.answer(model, message, table, options)
