"""The replies that are not stored things, and how each is written."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from leastwise.errors import Notice
from leastwise.model.drift import Drift
from leastwise.model.model import ModelSummary, to_json


class Reply(BaseModel):
    model_config = ConfigDict(protected_namespaces=(), defer_build=True)


class RowError(Reply):
    row: int
    message: str


class Predictions(Reply):
    model_id: str = Field(description="The id that served, also when an alias was sent.")
    predictions: list[float | None] = Field(
        description="One for each row, in order. Only on_error=null gives a null."
    )
    warnings: list[Notice]
    lower: list[float | None] | None = Field(None, description="With `interval`.")
    upper: list[float | None] | None = Field(None, description="With `interval`.")
    baseline: float | None = Field(None, description="With `explain`: where contributions start.")
    contributions: dict[str, list[float | None]] | None = Field(None, description="With `explain`.")
    kept: dict[str, list[Any]] | None = Field(None, description="The columns named in `keep`.")
    errors: list[RowError] | None = Field(None, description="With on_error=null: the failed rows.")


class InspectedColumn(Reply):
    name: str
    type: Literal["number", "category", "date"] | None = Field(description="Null with `error`.")
    unusable: str | None = Field(description="Why a fit leaves it out unless it is named.")
    error: str | None = Field(description="What a fit that uses it would be refused with.")
    examples: list[str]
    drift: Drift | None = Field(description="With `model_id`, if that model uses the column.")


class Inspection(Reply):
    n_rows: int
    columns: list[InspectedColumn]
    sheets: list[str] | None = Field(description="All those of a workbook; otherwise null.")
    warnings: list[Notice]


class ModelPage(Reply):
    models: list[ModelSummary] = Field(description="Newest first.")
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class NewModel(NamedTuple):
    """What a worker process hands back for the server to store and send."""

    id: str
    algorithm: str
    content: bytes
    description: bytes
    seconds: float


def created_reply(model_id: str, description: Any) -> Response:
    return json_reply(description, 201, {"location": f"/models/{model_id}"})


def json_reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Bytes are taken to be JSON already."""
    content = value if isinstance(value, bytes) else to_json(value)
    return Response(content, status, headers, "application/json")


def present_fields(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
