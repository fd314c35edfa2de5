"""How well a model predicts a table whose target is known."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from leastwise.arrays import Floats
from leastwise.data.context import RunContext
from leastwise.data.dataset import add_up
from leastwise.data.files import opened
from leastwise.errors import Invalid, Notice, quote
from leastwise.features.rows import dropped_rows, read_target, read_weights
from leastwise.model.inputs import read_inputs
from leastwise.model.model import Model
from leastwise.model.options import EvaluateOptions
from leastwise.model.predict import finite
from leastwise.model.predictor import Predictor
from leastwise.stats.metrics import ErrorSums, Metrics
from leastwise.tables.source.pieces import Piece
from leastwise.tables.table import Column, Table

_MOST_RESIDUALS = 10_000_000


@dataclass(frozen=True)
class Evaluation:
    metrics: Metrics
    warnings: list[Notice]
    residuals: Floats | None  # one for each row as sent, with NaN where it was dropped


@dataclass(frozen=True)
class _Sums:
    errors: ErrorSums
    dropped: Counter[str]
    warnings: dict[tuple[str, str | None], Notice]  # the first of each kind, for each column
    residuals: list[Floats]

    def __add__(self, later: Self) -> "_Sums":
        return _Sums(
            self.errors + later.errors,
            self.dropped + later.dropped,
            later.warnings | self.warnings,
            self.residuals + later.residuals,
        )


def evaluate(
    model: Model, table: Table | None, options: EvaluateOptions, context: RunContext
) -> Evaluation:
    with opened(table, options, context) as (pieces, run):
        if options.residuals and sum(piece.n_rows for piece in pieces) > _MOST_RESIDUALS:
            raise Invalid(f"`residuals` are sent for at most {_MOST_RESIDUALS:,} rows of a source.")
        if table:
            sums = _sum_table(model.predictor, options, table)
        else:
            sums = add_up(run(partial(_sum_piece, model.predictor, options), pieces))
    if not sums.errors.count:
        name = quote(options.target or model.target)
        raise Invalid(f"No row can be scored: each has a gap in {name}, or a weight of 0.")
    warnings = [*sums.warnings.values(), *dropped_rows(sums.dropped)]
    residuals = np.concatenate(sums.residuals) if options.residuals else None
    return Evaluation(sums.errors.metrics(), warnings, residuals)


def _sum_piece(predictor: Predictor, options: EvaluateOptions, piece: Piece) -> _Sums:
    return _sum_table(predictor, options, piece.read())


def _sum_table(predictor: Predictor, options: EvaluateOptions, table: Table) -> _Sums:
    target = predictor.blueprint.layout.target
    if options.target is not None:
        target = target.model_copy(update={"name": options.target})
    if table.positional and target.name not in table.extras:
        raise Invalid("Send the true values as `y`, beside `X`.")
    actual = read_target(table, target)
    weighing = None if options.weights is None else Column(name=options.weights, type="number")
    weights = read_weights(table, weighing)
    no_target = np.isnan(actual)
    wanted = ~no_target & (weights > 0)
    inputs = read_inputs(predictor.blueprint, table, options.unseen == "average", wanted)
    responses = predictor.respond(inputs.numbers, inputs.codes)
    predicted = finite(predictor.link.to_target(responses), table, wanted)
    return _Sums(
        ErrorSums.of(actual, predicted, weights, wanted, predictor.loss),
        Counter(no_target=int(no_target.sum()), zero_weight=int((~wanted & ~no_target).sum())),
        {(notice.code, notice.column): notice for notice in inputs.warnings},
        [np.where(wanted, actual - predicted, np.nan)] if options.residuals else [],
    )
