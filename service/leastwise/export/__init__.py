"""A model as a file that predicts without the service."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from leastwise.errors import Invalid
from leastwise.export.sql import Dialect, to_sql
from leastwise.model.model import Model

ExportFormat = Literal["json", "onnx", "sql"]


@dataclass(frozen=True)
class Export:
    content: bytes
    media_type: str
    extension: str


def export(model: Model, format: ExportFormat, dialect: Dialect | None = None) -> Export:
    if dialect and format != "sql":
        raise Invalid("`dialect` goes with format=sql. Leave it out, or ask for that format.")
    if format == "json":
        return Export(model.to_json(with_sample=False), "application/json", "json")
    if format == "sql":
        return Export(to_sql(model.predictor, dialect).encode(), "application/sql", "sql")
    if find_spec("onnx") is None:
        raise Invalid(
            "This service was installed without ONNX. Install it with the `onnx` extra, or use "
            "format=json or format=sql."
        )
    from leastwise.export.onnx import to_onnx

    return Export(to_onnx(model), "application/octet-stream", "onnx")
