"""Predictions for files on the server, a piece at a time."""

from collections import Counter
from collections.abc import Generator
from functools import partial

import polars as pl

from leastwise.api.predictions import RowTally, as_frame, empty_table
from leastwise.data.context import RunContext
from leastwise.data.files import opened
from leastwise.model.model import Model
from leastwise.model.options import PredictOptions
from leastwise.model.predict import no_predictions, predict
from leastwise.tables.source.pieces import Piece
from leastwise.tables.table import NoRows, Table


class Batch:
    """`rows` and `warning_codes` cover the parts that have been given so far."""

    def __init__(self, model: Model, options: PredictOptions) -> None:
        self._options = options
        self._model = model.for_readers()  # which is less to send to a cluster
        self.rows = RowTally("", 0, {})
        self.warning_codes: set[str] = set()

    def parts(self, table: Table | None, context: RunContext) -> Generator[pl.DataFrame]:
        """`table` is one that was sent beside the `source`, which is refused."""
        model, options = self._model, self._options
        try:
            with opened(table, options, context) as (pieces, run):
                for part, rows, codes in run(partial(_predict_piece, model, options), pieces):
                    unusual = Counter(self.rows.unusual) + Counter(rows.unusual)
                    self.rows = RowTally(rows.alias, self.rows.predicted + rows.predicted, unusual)
                    self.warning_codes |= codes
                    yield part
        except NoRows:
            if self.rows.predicted or self.rows.unusual:
                raise
            yield as_frame(no_predictions(model, options), empty_table(options), options)


def _predict_piece(
    model: Model, options: PredictOptions, piece: Piece
) -> tuple[pl.DataFrame, RowTally, set[str]]:
    table = piece.read()
    result = predict(model, table, options)
    codes = {notice.code for notice in result.warnings}
    return as_frame(result, table, options), RowTally.of(model, options, result), codes
