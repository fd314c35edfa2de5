"""The Open Inference Protocol's messages: tensors in JSON or binary, to a table and back."""

import math
from collections.abc import Mapping
from itertools import chain
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError, WithJsonSchema
from starlette.responses import Response

from leastwise.api.bodies.upload import JSON
from leastwise.api.replies import json_reply
from leastwise.arrays import Floats
from leastwise.errors import Invalid, Unreadable, counted, quote
from leastwise.model.model import to_json
from leastwise.tables.array_tables import NUMBER_TYPES, Cells, table_from_arrays
from leastwise.tables.formats.json_tables import check_json_size, matrix_table, parse_json
from leastwise.tables.limits import check_cells
from leastwise.tables.names import refuse_repeats
from leastwise.tables.table import NoRows, Table

JSON_LENGTH = "inference-header-content-length"  # the header that marks a body with binary tensors
BINARY = "application/octet-stream"

_DTYPES = {
    "BOOL": np.dtype("?"),
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_DATATYPES = [*_DTYPES, "BYTES"]
_LENGTH_BYTES = 4  # before each element of a binary BYTES tensor
_FEW_CELLS = 256  # a table reads this many faster from a list than from an array

Size = Annotated[int, Field(ge=0, lt=2**63)]


class _InputParameters(BaseModel):
    binary_data_size: Size | None = None


class _OutputParameters(BaseModel):
    binary_data: bool | None = None


class InputTensor(BaseModel):
    name: str
    shape: list[Size] = Field(min_length=1, max_length=2)
    datatype: Literal[*_DATATYPES]  # type: ignore[valid-type]
    parameters: _InputParameters | None = None
    data: Annotated[Any, WithJsonSchema({"type": "array", "items": {}})] = None


class RequestedOutput(BaseModel):
    name: str
    parameters: _OutputParameters | None = None


class InferenceRequest(BaseModel):
    id: str | None = Field(None, max_length=1000)
    parameters: dict[str, Any] | None = None
    inputs: list[InputTensor] = Field(min_length=1, fail_fast=True)
    outputs: list[RequestedOutput] | None = Field(None, max_length=20)


class Message(NamedTuple):
    request: InferenceRequest
    binary: memoryview  # what follows the JSON


def read_message(content: bytes, json_length: str | None, max_cells: int) -> Message:
    """Check a request and its size. Its tensors are read when their table is asked for."""
    end = len(content)
    if json_length is not None:
        if not (json_length.isdecimal() and len(json_length) < 20 and int(json_length) <= end):
            raise Unreadable(f"The header {JSON_LENGTH} must count the bytes of the body's JSON.")
        end = int(json_length)
    check_json_size(head := content[:end], max_cells)
    try:
        request = InferenceRequest.model_validate(parse_json(head))
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = quote(".".join(map(str, fault["loc"]))) if fault["loc"] else "The body"
        raise Invalid(f"{place} does not follow the protocol: {fault['msg']}.") from None
    check_cells(sum(math.prod(tensor.shape) for tensor in request.inputs), max_cells)
    return Message(request, memoryview(content)[end:])


@np.errstate(invalid="ignore")  # a signalling NaN is a gap like any other
def table_of(message: Message, features: list[str], max_cells: int) -> Table:
    """A lone tensor is matched by position, unless it is a column with a feature's name."""
    tensors, cells = message.request.inputs, _read_cells(message)
    wide = [tensor for tensor in tensors if tensor.shape[1:] not in ([], [1])]
    if len(tensors) == 1 and (wide or tensors[0].name not in features):
        return matrix_table(_as_matrix(cells[0], tensors[0].shape), None, {}, max_cells)
    if wide:
        raise Invalid(
            f"Input {quote(wide[0].name)} has the shape {wide[0].shape}. Send one [n, p] tensor "
            "alone, or an [n] or [n, 1] tensor for each column."
        )
    names = [tensor.name for tensor in tensors]
    refuse_repeats(names)
    return table_from_arrays(dict(zip(names, map(_as_column, cells), strict=True)))


def _as_matrix(cells: Cells, shape: list[int]) -> Any:
    if isinstance(cells, np.ndarray) and cells.dtype == np.bool_:
        cells = cells.tolist()
    if isinstance(cells, np.ndarray) or NUMBER_TYPES.issuperset(map(type, cells)):
        return np.array(cells, np.float64).reshape(shape)
    return np.fromiter(cells, object).reshape(shape).tolist()


def _as_column(cells: Cells) -> Cells:
    if isinstance(cells, list):
        return cells
    if cells.dtype.kind == "f" and cells.itemsize < 8:
        return cells.astype(np.float32)  # not widened, so that 0.1 still names the level 0.1
    return cells.tolist() if len(cells) <= _FEW_CELLS else cells.copy()


def _read_cells(message: Message) -> list[Cells]:
    """Each tensor's cells, row by row."""
    rest, tensors = message.binary, []
    for tensor in message.request.inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            cells = _from_json(tensor)
        elif size <= len(rest):
            cells, rest = _from_binary(tensor, rest[:size]), rest[size:]
        else:
            raise Unreadable(f"The body ends before the binary data of {quote(tensor.name)} does.")
        if len(cells) != math.prod(tensor.shape):
            raise Invalid(
                f"Input {quote(tensor.name)} has {counted(len(cells), 'value')}, which do not "
                f"fill the shape {tensor.shape}."
            )
        if not len(cells):
            raise NoRows
        tensors.append(cells)
    if rest:
        raise Unreadable(f"No `binary_data_size` covers the last {counted(len(rest), 'byte')}.")
    return tensors


def _from_json(tensor: InputTensor) -> Cells:
    data = tensor.data
    if not isinstance(data, list):
        raise Invalid(f"Input {quote(tensor.name)} needs a list as `data`, or `binary_data_size`.")
    if not data or not isinstance(data[0], list):
        return data
    if not all(type(row) is list and [len(row)] == tensor.shape[1:] for row in data):
        raise Invalid(f"The rows of {quote(tensor.name)} do not have the shape {tensor.shape}.")
    return list(chain.from_iterable(data))


def _from_binary(tensor: InputTensor, content: memoryview) -> Cells:
    try:
        if tensor.datatype == "BYTES":
            return _strings(bytes(content), math.prod(tensor.shape))
        return np.frombuffer(content, _DTYPES[tensor.datatype])
    except ValueError:
        raise Unreadable(
            f"The binary data of {quote(tensor.name)} is not {tensor.datatype} of the shape "
            f"{tensor.shape}" + (", with text in UTF-8." if tensor.datatype == "BYTES" else ".")
        ) from None


def _strings(content: bytes, count: int) -> list[str]:
    strings: list[str] = []
    end = 0
    while end < len(content) and len(strings) < count:
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(content[end:start], "little")
        strings.append(content[start:end].decode())
    if end != len(content):
        raise ValueError("the lengths do not add up")
    return strings


def write_message(
    request: InferenceRequest, fields: dict[str, Any], outputs: Mapping[str, Floats]
) -> Response:
    """`fields`, and the outputs that the request asks for, each [n, 1]."""
    all_binary = (request.parameters or {}).get("binary_data_output") is True
    wanted = {output.name: output.parameters for output in request.outputs or ()}
    tensors, binary = [], []
    for name, parameters in (wanted or dict.fromkeys(outputs)).items():
        if (values := outputs.get(name)) is None:
            raise Invalid(
                f"There is no output {quote(name)}. Ask for `predictions`, or with the parameter "
                "`interval` for `lower` and `upper` too."
            )
        tensor: dict[str, Any] = {"name": name, "datatype": "FP64", "shape": [len(values), 1]}
        is_binary = parameters.binary_data if parameters else None
        if all_binary if is_binary is None else is_binary:
            binary.append(values.astype("<f8", copy=False).tobytes())
            tensors.append(tensor | {"parameters": {"binary_data_size": values.nbytes}})
        else:
            tensors.append(tensor | {"data": values})
    head = to_json(fields | {"outputs": tensors})
    if not binary:
        return json_reply(head)
    return Response(b"".join([head, *binary]), 200, {JSON_LENGTH: str(len(head))}, BINARY)


def describe_messages() -> dict[str, Any]:
    """For OpenAPI: the request, and the binary form of the reply."""
    schema = InferenceRequest.model_json_schema()
    definitions = schema.pop("$defs")
    example = {"inputs": [{"name": "X", "datatype": "FP64", "shape": [1, 2], "data": [70, 3]}]}
    binary = {BINARY: {"schema": {"type": "string", "format": "binary"}}}
    content = {JSON: {"schema": _inlined(schema, definitions), "example": example}, **binary}
    return {
        "requestBody": {"required": True, "content": content},
        "responses": {"200": {"content": binary}},
    }


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    """A schema with no references, and no defaults, which generated clients would send."""
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    return {key: _inlined(item, definitions) for key, item in schema.items() if key != "default"}
