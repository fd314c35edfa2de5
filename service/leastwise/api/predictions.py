"""Predictions as a reply, in the format that the client accepts."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from starlette.responses import Response

from leastwise.api.bodies.upload import JSON
from leastwise.api.replies import json_reply, present_fields
from leastwise.models.model import Model
from leastwise.models.options import PredictOptions
from leastwise.models.predict import Prediction, predict
from leastwise.tables.table import Table
from leastwise.tables.write import WriteFormat, kept_values, write_table

FILE_FORMATS: dict[str, WriteFormat] = {
    "text/csv": "csv",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.arrow.stream": "arrow_stream",
}
_QUALITY = re.compile(r";\s*q=([01](\.\d*)?)")


class Answer(NamedTuple):
    reply: Response
    n_rows: int
    rows_outside: int


@lru_cache(maxsize=32)
def preferred_type(accept: str) -> str:
    """The best of the types in an Accept header that predictions come in, or else JSON."""
    best, best_quality = JSON, 0.0
    for choice in accept.lower().split(","):
        media_type, stated = choice.partition(";")[0].strip(), _QUALITY.search(choice)
        quality = float(stated[1]) if stated else 1
        if media_type in (JSON, *FILE_FORMATS) and quality > best_quality:
            best, best_quality = media_type, quality
    return best


def answer(model: Model, table: Table, options: PredictOptions, media_type: str) -> Answer:
    result = predict(model, table, options)
    if media_type == JSON:
        reply = _as_json(model, result, table, options.keep)
    else:
        reply = _as_file(model, result, table, options.keep or [], media_type)
    return Answer(reply, table.n_rows, result.rows_outside)


def _as_json(model: Model, result: Prediction, table: Table, keep: list[str] | None) -> Response:
    fields = present_fields(
        model_id=model.id,
        predictions=result.predictions,
        lower=result.lower,
        upper=result.upper,
        baseline=result.baseline,
        contributions=result.contributions,
        kept=kept_values(table, keep) if keep else None,
        warnings=result.warnings,
    )
    return json_reply(fields)


def _as_file(
    model: Model, result: Prediction, table: Table, keep: list[str], media_type: str
) -> Response:
    columns = present_fields(prediction=result.predictions, lower=result.lower, upper=result.upper)
    if result.contributions is not None:
        columns["baseline"] = np.full(table.n_rows, result.baseline)
        columns |= {f"contribution[{name}]": part for name, part in result.contributions.items()}
    headers = {"leastwise-model-id": model.id}
    if result.warnings:
        headers["leastwise-warnings"] = ", ".join(sorted({note.code for note in result.warnings}))
    content = write_table(columns, FILE_FORMATS[media_type], table, keep)
    return Response(content, 200, headers, media_type)
