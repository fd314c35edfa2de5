"""Predictions as a reply, in the format that the client accepts."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from starlette.responses import Response

from leastwise.api.bodies.upload import JSON, Decoder, Upload
from leastwise.api.replies import json_reply, present_fields
from leastwise.model.model import Model
from leastwise.model.options import PredictOptions
from leastwise.model.predict import Prediction, predict
from leastwise.tables.table import Table
from leastwise.tables.write import WriteFormat, kept_values, write_table

FILE_FORMATS: dict[str, WriteFormat] = {
    "text/csv": "csv",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.arrow.stream": "arrow_stream",
}
_QUALITY = re.compile(r";\s*q=(\d*\.?\d+)")


class Answer(NamedTuple):
    reply: Response
    n_rows: int
    rows_outside: int


class OpenCall(NamedTuple):
    """A call whose options are checked. Its table is read once its model is known to exist."""

    options: PredictOptions
    table: Callable[[Model], Table]
    answer: Callable[[Model, Table], Answer]


class Call(Protocol):
    """A request for predictions by any interface, in a form that can go to a worker process."""

    @property
    def upload(self) -> Upload: ...
    def open(self, decoder: Decoder) -> OpenCall: ...


class TableCall(NamedTuple):
    """A request to /predict."""

    upload: Upload
    reply_type: str

    def open(self, decoder: Decoder) -> OpenCall:
        submission = decoder.open(self.upload, PredictOptions)
        return OpenCall(
            submission.options,
            lambda _: submission.required_table(),
            lambda model, table: answer(model, table, submission.options, self.reply_type),
        )


@lru_cache(maxsize=32)
def preferred_type(accept: str) -> str:
    """The type that an Accept header ranks highest of those on offer, or else JSON."""
    ranges = {}
    for place, choice in enumerate(accept.lower().split(",")):
        quality = float(stated[1]) if (stated := _QUALITY.search(choice)) else 1
        ranges[choice.partition(";")[0].strip()] = quality, -choice.count("*"), -place

    def rank(media_type: str) -> tuple[float, int, int]:
        """By its most specific range. Of equal qualities, a name beats a wildcard."""
        names = (media_type, media_type.partition("/")[0] + "/*", "*/*")
        return next((ranges[name] for name in names if name in ranges), (0, 0, 0))

    best = max((JSON, *FILE_FORMATS), key=rank)
    return best if rank(best)[0] else JSON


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
