"""How well a model predicts a table whose target is known."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from leastwise.arrays import Floats, Indices, Mask
from leastwise.data.context import RunContext
from leastwise.data.dataset import add_up, codes_of, in_order
from leastwise.data.files import opened
from leastwise.errors import Invalid, Notice, quote
from leastwise.features.category import GAP_LABEL
from leastwise.features.rows import dropped_rows, read_target, read_weights
from leastwise.fields import Statistic, optional
from leastwise.model.bounds import weights_column
from leastwise.model.model import Model
from leastwise.model.options import EvaluateOptions, PredictOptions
from leastwise.model.predict import Prediction, predict
from leastwise.stats.comparison import PairedErrors
from leastwise.stats.metrics import ErrorSums, Metrics
from leastwise.tables.source.pieces import Piece
from leastwise.tables.table import GAP, Table

_MOST_RESIDUALS = 10_000_000
_MOST_GROUPS = 10_000


class Comparison(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    model_id: str
    metrics: Metrics = Field(description="The other model's, on the same rows.")
    rmse_gain: Statistic = Field(description="Its RMSE minus this model's: above 0 is better.")
    lower: Statistic = Field(description="Of a paired 95% interval for the gain.")
    upper: Statistic


class Evaluation(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    model_id: str
    metrics: Metrics
    weights: str | None = optional("The column that the rows were weighted by, if any.")
    against: Comparison | None = optional("With `against`.")
    groups: dict[str, Metrics] | None = optional("With `by`: for each of its values.")
    coverage: float | None = optional("With `interval`: the share of the rows within theirs.")
    residuals: list[float | None] | None = optional("With `residuals=true`. Null if dropped.")
    warnings: list[Notice]


@dataclass
class _Sums:
    errors: ErrorSums
    weights: str | None
    dropped: Counter[str]
    warnings: dict[tuple[str, str | None], Notice]  # the first of each kind, for each column
    residuals: list[Floats]
    n_covered: int
    groups: dict[str, ErrorSums]
    rival: tuple[ErrorSums, PairedErrors] | None = None

    def __add__(self, later: Self) -> "_Sums":
        shared = self.groups.keys() & later.groups.keys()
        groups = self.groups | later.groups | {g: self.groups[g] + later.groups[g] for g in shared}
        _refuse_too_many(len(groups))
        rival = None
        if self.rival and later.rival:
            rival = self.rival[0] + later.rival[0], self.rival[1] + later.rival[1]
        return _Sums(
            self.errors + later.errors,
            self.weights,
            self.dropped + later.dropped,
            later.warnings | self.warnings,
            self.residuals + later.residuals,
            self.n_covered + later.n_covered,
            groups,
            rival,
        )


def evaluate(
    model: Model,
    table: Table | None,
    options: EvaluateOptions,
    context: RunContext,
    rival: Model | None = None,
) -> Evaluation:
    """`rival` is the model that `against` names."""
    if rival and rival.target != model.target and options.target is None:
        raise Invalid(
            f"The model predicts {quote(model.target)}, and `against` predicts "
            f"{quote(rival.target)}. If those are one thing, name its column in `target`."
        )
    scorer = _Scorer(model, rival, options)
    with opened(table, options, context) as (pieces, run):
        if options.residuals and sum(piece.n_rows for piece in pieces) > _MOST_RESIDUALS:
            raise Invalid(f"`residuals` are sent for at most {_MOST_RESIDUALS:,} rows of a source.")
        sums = scorer.sum_table(table) if table else add_up(run(scorer.sum_piece, pieces))
    if not sums.errors.count:
        name = quote(options.target or model.target)
        raise Invalid(f"No row can be scored: each has a gap in {name}, or a weight of 0.")
    against = None
    if rival and sums.rival:
        metrics, (gain, lower, upper) = sums.rival[0].metrics(), sums.rival[1].rmse_gain()
        against = Comparison(
            model_id=rival.id, metrics=metrics, rmse_gain=gain, lower=lower, upper=upper
        )
    labels = [*in_order(sums.groups.keys() - {GAP_LABEL}), *sums.groups.keys() & {GAP_LABEL}]
    return Evaluation.model_construct(  # unchecked, so that the residuals stay an array
        model_id=model.id,
        metrics=sums.errors.metrics(),
        weights=sums.weights,
        against=against,
        groups={label: sums.groups[label].metrics() for label in labels} or None,
        coverage=sums.n_covered / sums.errors.count if options.interval else None,
        residuals=np.concatenate(sums.residuals) if options.residuals else None,  # type: ignore[arg-type]
        warnings=[*sums.warnings.values(), *dropped_rows(sums.dropped)],
    )


@dataclass(frozen=True)
class _Scorer:
    model: Model
    rival: Model | None
    options: EvaluateOptions

    def sum_piece(self, piece: Piece) -> _Sums:
        return self.sum_table(piece.read())

    def sum_table(self, table: Table) -> _Sums:
        model, options, loss = self.model, self.options, self.model.predictor.loss
        actual, weighing = self._actual(table), weights_column(model, table, options.weights)
        weights = read_weights(table, weighing)
        no_target = np.isnan(actual)
        wanted = ~no_target & (weights > 0)
        asked = PredictOptions(model_id=model.id, unseen=options.unseen, interval=options.interval)
        if options.interval and model.weighting:
            asked.weights = options.weights
        result = predict(model, table, asked, wanted)
        predicted, n_covered, groups = result.predictions, 0, {}
        if result.lower is not None and result.upper is not None:
            n_covered = int(np.sum(wanted & (result.lower <= actual) & (actual <= result.upper)))
        if options.by is not None:
            for label, rows in _groups(table, options.by, wanted):
                groups[label] = ErrorSums.of(
                    actual[rows], predicted[rows], weights[rows], wanted[rows], loss
                )
        residuals = np.where(wanted, actual - predicted, np.nan)
        sums = _Sums(
            ErrorSums.of(actual, predicted, weights, wanted, loss),
            weighing.name if weighing else None,
            Counter(no_target=int(no_target.sum()), zero_weight=int((~wanted & ~no_target).sum())),
            {(notice.code, notice.column): notice for notice in result.warnings},
            [np.full(table.rows_above, np.nan), residuals] if options.residuals else [],
            n_covered,
            groups,
        )
        if self.rival:
            theirs = self._rivals_prediction(self.rival, table, wanted)
            errors = [(actual - own.predictions)[wanted] for own in (result, theirs)]
            sums.rival = (
                ErrorSums.of(actual, theirs.predictions, weights, wanted, loss),
                PairedErrors.of(errors[0], errors[1], weights[wanted]),
            )
            for notice in theirs.warnings:
                said = notice.model_copy(update={"message": f"For `against`: {notice.message}"})
                sums.warnings.setdefault((notice.code, notice.column), said)
        return sums

    def _actual(self, table: Table) -> Floats:
        target = self.model.predictor.blueprint.layout.target
        if self.options.target is not None:
            target = target.model_copy(update={"name": self.options.target})
        if table.positional and target.name not in table.extras:
            raise Invalid("Send the true values as `y`, beside `X`.")
        return read_target(table, target)

    def _rivals_prediction(self, rival: Model, table: Table, wanted: Mask) -> Prediction:
        ours, theirs = (own.predictor.blueprint.layout.order for own in (self.model, rival))
        if table.positional and ours != theirs:
            raise Invalid("The two models have different features, so name the table's columns.")
        asked = PredictOptions(model_id=rival.id, unseen=self.options.unseen)
        try:
            return predict(rival, table, asked, wanted)
        except Invalid as fault:
            raise Invalid(f"For `against`: {fault}", fault.errors) from None


def _groups(table: Table, name: str, wanted: Mask) -> Iterator[tuple[str, Indices]]:
    """Each value of the column, with its rows."""
    column = table.category(table.find(name))
    labels = list(dict.fromkeys([*table.levels(column), GAP_LABEL]))
    _refuse_too_many(len(labels))
    rows = np.flatnonzero(wanted)
    codes = table.codes(column, codes_of(labels))[rows]
    codes[codes == GAP] = labels.index(GAP_LABEL)
    ends = np.cumsum(np.bincount(codes, minlength=len(labels)))
    by_label = np.split(rows[np.argsort(codes, kind="stable")], ends[:-1])
    return ((label, own) for label, own in zip(labels, by_label, strict=True) if len(own))


def _refuse_too_many(n_groups: int) -> None:
    if n_groups > _MOST_GROUPS + 1:  # one is for the gaps
        raise Invalid(f"`by` has over {_MOST_GROUPS:,} values. Choose a coarser column.")
