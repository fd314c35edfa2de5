"""Predictions as a reply, in the format that the client accepts."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import NamedTuple, Protocol, Self

import numpy as np
import polars as pl
from starlette.responses import Response

from leastwise.api.bodies.upload import JSON, Decoder, Submission, Upload
from leastwise.api.replies import json_reply, present_fields
from leastwise.errors import LeastwiseError
from leastwise.model.model import Model
from leastwise.model.options import PredictOptions
from leastwise.model.predict import Prediction, no_predictions, predict
from leastwise.tables.array_tables import table_from_arrays
from leastwise.tables.names import match_name
from leastwise.tables.table import NoRows, Table
from leastwise.tables.write import WriteFormat, beside_kept, kept_values, write_table

FILE_FORMATS: dict[str, WriteFormat] = {
    "text/csv": "csv",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.arrow.stream": "arrow_stream",
}
_QUALITY = re.compile(r";\s*q=(\d*\.?\d+)")


class RowTally(NamedTuple):
    """What /metrics counts of a call."""

    alias: str  # empty for a call by id
    predicted: int
    unusual: dict[str, int]

    @classmethod
    def of(cls, model: Model, options: PredictOptions, result: Prediction) -> Self:
        alias = "" if options.model_id == model.id else options.model_id
        return cls(alias, len(result.predictions) - len(result.errors or ()), result.unusual)


class Answer(NamedTuple):
    reply: Response
    rows: RowTally


class NamesSource(LeastwiseError):
    """The call is for files on the server, which take another way."""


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
        if submission.options.source is not None:
            raise NamesSource("")
        return OpenCall(
            submission.options,
            lambda model: _table_for(model, submission),
            lambda model, table: answer(model, table, submission.options, self.reply_type),
        )


def _table_for(model: Model, submission: Submission[PredictOptions]) -> Table:
    try:
        return submission.required_table()
    except NoRows as empty:
        # A file that has lost its line ends is all header, and must not pass for an empty one.
        if empty.header:
            for feature in model.features:
                if feature.name != submission.options.solve_for:
                    match_name(feature.name, empty.header, " The table has no rows, either.")
        return empty_table(submission.options)


@lru_cache(maxsize=32)
def preferred_type(accept: str, offered: tuple[str, ...] = (JSON, *FILE_FORMATS)) -> str:
    """The type that an Accept header ranks highest of those on offer, or else JSON."""
    ranges = {}
    for place, choice in enumerate(accept.lower().split(",")):
        quality = float(stated[1]) if (stated := _QUALITY.search(choice)) else 1
        ranges[choice.partition(";")[0].strip()] = quality, -choice.count("*"), -place

    def rank(media_type: str) -> tuple[float, int, int]:
        """By its most specific range. Of equal qualities, a name beats a wildcard."""
        names = (media_type, media_type.partition("/")[0] + "/*", "*/*")
        return next((ranges[name] for name in names if name in ranges), (0, 0, 0))

    best = max(offered, key=rank)
    return best if rank(best)[0] else JSON


def answer(model: Model, table: Table, options: PredictOptions, media_type: str) -> Answer:
    result = predict(model, table, options) if table.n_rows else no_predictions(model, options)
    if media_type == JSON:
        reply = _as_json(model, result, table, options.keep)
    else:
        content = write_table(as_frame(result, table, options), FILE_FORMATS[media_type])
        headers = file_headers(model, {notice.code for notice in result.warnings})
        reply = Response(content, 200, headers, media_type)
    return Answer(reply, RowTally.of(model, options, result))


def empty_table(options: PredictOptions) -> Table:
    return table_from_arrays({name: [] for name in options.keep or ()})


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
    if result.errors is not None:
        fields["errors"] = [{"row": row, "message": text} for row, text in result.errors.items()]
    return json_reply(fields)


def as_frame(result: Prediction, table: Table, options: PredictOptions) -> pl.DataFrame:
    """The columns of a reply that is a file."""
    numbers = present_fields(prediction=result.predictions, lower=result.lower, upper=result.upper)
    if result.contributions is not None:
        numbers["baseline"] = np.full(table.n_rows, result.baseline)
        numbers |= {f"contribution[{name}]": part for name, part in result.contributions.items()}
    has_nulls = bool(result.errors or options.solve_for)
    columns = {name: pl.Series(values, nan_to_null=has_nulls) for name, values in numbers.items()}
    if result.errors is not None:
        columns["error"] = pl.Series(map(result.errors.get, range(table.n_rows)), dtype=pl.String)
    return beside_kept(columns, table, options.keep or [])


def file_headers(model: Model, warning_codes: Collection[str]) -> dict[str, str]:
    warnings = {"leastwise-warnings": ", ".join(sorted(warning_codes))} if warning_codes else {}
    return {"leastwise-model-id": model.id, **warnings}
