"""The parts of the OpenAPI description that FastAPI can't see, since endpoints read bodies raw."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from leastwise.algorithms.registry import APPROACHES, FitOptions
from leastwise.api import problems
from leastwise.api.bodies.upload import FORM, JSON
from leastwise.api.guard import is_open
from leastwise.api.routes.aliases import AliasTarget
from leastwise.data.options import Options
from leastwise.model.options import EvaluateOptions, InspectOptions, PredictOptions

Schema = dict[str, Any]

_BYTES = "application/octet-stream"
_FILE_TYPES = (
    "text/csv",
    "text/tab-separated-values",
    "application/vnd.apache.parquet",
    "application/vnd.apache.arrow.file",
    "application/vnd.apache.arrow.stream",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/x-ndjson",
    _BYTES,
)
_BINARY = {"type": "string", "format": "binary"}
_ANY_OBJECT = {"type": "object", "additionalProperties": True}  # or TypeScript allows no key
_ROWS = [
    {"area": 50, "town": "Leeds", "price": 155},
    {"area": 80, "town": "York", "price": 290},
    {"area": 65, "town": "Leeds", "price": 190},
    {"area": 95, "town": "York", "price": 340},
    {"area": 110, "town": "Leeds", "price": 335},
]
# /docs makes these when an example is tried. None is a name that a user would have in service.
_MODEL, _ALIAS, _JOB = "example-model", "example-alias", "example-job"
_PATH_EXAMPLES = {"models": _MODEL, "v2": _MODEL, "aliases": _ALIAS, "jobs": _JOB}
_TENSORS = [
    {"name": "area", "datatype": "FP64", "shape": [1], "data": [70]},
    {"name": "town", "datatype": "BYTES", "shape": [1], "data": ["York"]},
]
_FIRST_FIELDS = ("data", "X", "y", "model_id", "target", "algorithm")
_TABLE_OPERATIONS: dict[str, tuple[type[Options], Schema]] = {
    "fit": (FitOptions, {"data": _ROWS, "target": "price"}),
    "predict": (PredictOptions, {"model_id": _MODEL, "data": [{"area": 70, "town": "York"}]}),
    "evaluate": (EvaluateOptions, {"model_id": _MODEL, "data": _ROWS}),
    "inspect": (InspectOptions, {"data": _ROWS}),
}
_PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`respond-async` runs the fit as a job.",
    "schema": {"type": "string"},
}
_IDEMPOTENCY_KEY = _PREFER | {
    "name": "Idempotency-Key",
    "description": "A retry with the same key and request gets the first one's model or job.",
}


def describe(api: FastAPI) -> None:
    """Make `api.openapi()` complete. The work waits until it is asked for."""
    generate = api.openapi
    api.openapi = cache(lambda: _completed(generate()))  # type: ignore[method-assign]


def _completed(spec: Schema) -> Schema:
    schemas = spec["components"]["schemas"]
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)
    schemas["AliasTarget"] = AliasTarget.model_json_schema()
    for name in ("ModelSummary", "ModelDescription"):
        schemas[name]["properties"]["algorithm"]["enum"] = [k for k in APPROACHES if k != "auto"]
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            name = operation["operationId"]
            if name in _TABLE_OPERATIONS:
                _add_table(operation, schemas, *_TABLE_OPERATIONS[name])
            for parameter in operation.get("parameters", ()):
                parameter["schema"] = _optional_only(parameter["schema"])
                if parameter["in"] == "path":
                    parameter["example"] = _PATH_EXAMPLES[path.split("/")[1]]
            if path.endswith("/infer"):
                operation["requestBody"]["content"][JSON]["example"] = {"inputs": _TENSORS}
            _describe_files(operation["responses"].get("200", {}))
            if not is_open(path):
                operation["security"] = [{}, {"key": []}]
            _add_problems(operation, path, _statuses(method, path))
    spec["paths"]["/fit"]["post"]["parameters"] += [_PREFER, _IDEMPOTENCY_KEY]
    spec["paths"]["/aliases/{name}"]["put"]["requestBody"] = _json_body(
        _reference("AliasTarget"), example={"model_id": _MODEL}
    )
    spec["paths"]["/models"]["post"]["requestBody"] = _json_body(
        _ANY_OBJECT | {"title": "ModelExport", "description": "A JSON export, unchanged."}
    )
    return spec


def _add_table(operation: Schema, schemas: Schema, kind: type[BaseModel], example: Schema) -> None:
    whole = kind.model_json_schema()
    options = {name: _optional_only(schema) for name, schema in whole["properties"].items()}
    title = operation["operationId"].title()
    for suffix, table in (("Request", _json_table(options)), ("Form", {"data": _BINARY})):
        fields = options | table
        schemas[title + suffix] = {
            "type": "object",
            "properties": {name: fields[name] for name in _FIRST_FIELDS if name in fields} | fields,
            "required": whole.get("required", []),
            "additionalProperties": False,
        }
    operation["parameters"] = [
        {"name": name, "in": "query", "description": schema["description"], "schema": schema}
        for name, schema in options.items()
    ]
    operation["requestBody"] = {
        "description": "JSON, a form, or the file itself. Options go beside a JSON table, in a "
        "form's fields, or in the query.",
        "required": True,
        "content": {
            JSON: {"schema": _reference(title + "Request"), "example": example},
            FORM: {"schema": _reference(title + "Form")},
            **{media_type: {"schema": _BINARY} for media_type in _FILE_TYPES},
        },
    }


def _json_table(options: Schema) -> Schema:
    numbers = _list_of({"type": ["number", "null"]})
    table = {
        "X": {"description": "Rows, or one column.", "anyOf": [_list_of(numbers), numbers]},
        "data": {
            "description": "A list of records, or an object of columns.",
            "anyOf": [
                _list_of(_ANY_OBJECT),
                {"type": "object", "additionalProperties": _list_of({})},
            ],
        },
    }
    if "weights" in options:
        table["y"] = {"description": "The target, beside `X`.", **numbers}
        table["weights"] = {
            "description": "A column's name, or a weight for each row.",
            "anyOf": [{"type": "string"}, _list_of({"type": "number"})],
        }
    return table


def _optional_only(schema: Schema) -> Schema:
    """No default, which generated clients would send, and no null, which a query can't hold."""
    plain = {key: value for key, value in schema.items() if key not in ("default", "title")}
    branches = [branch for branch in plain.pop("anyOf", ()) if branch != {"type": "null"}]
    if len(branches) == 1:
        return dict(plain | branches[0])
    return plain | {"anyOf": branches} if branches else plain


def _statuses(method: str, path: str) -> list[int]:
    if is_open(path):
        return [503] if path.endswith("ready") else []
    statuses = [401, 403, 404, 422]
    if method in ("post", "put") or path.endswith(("export", "report")):
        statuses += [400, 408, 413, 415, 429, 503]
    if method in ("put", "delete") or (method == "post" and path in ("/fit", "/models")):
        statuses += [409, 412] if path.startswith("/aliases") else [409]
    return sorted(statuses + [507] * (method != "get"))


def _add_problems(operation: Schema, path: str, statuses: list[int]) -> None:
    meanings = {status: kind.__doc__ for kind, status in problems.STATUSES.items()}
    content = {problems.media_type_at(path): {"schema": _reference("Problem")}}
    replies = operation["responses"] | {
        str(status): {"description": meanings[status], "content": content} for status in statuses
    }
    operation["responses"] = dict(sorted(replies.items()))


def _describe_files(reply: Schema) -> None:
    """Give a schema to each media type that has none, or generated clients return nothing.

    They decode a reply as the first type that is listed, so bytes, which fit any file, go first.
    """
    content = reply.get("content", {})
    if content and not any(content.values()):
        schemas = {_BYTES: _BINARY, JSON: _ANY_OBJECT}
        reply["content"] = {
            media_type: {"schema": schemas.get(media_type, {"type": "string"})}
            for media_type in sorted(content, key=lambda media_type: media_type != _BYTES)
        }


def _json_body(schema: Schema, **more: Schema) -> Schema:
    return {"required": True, "content": {JSON: {"schema": schema, **more}}}


def _list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
