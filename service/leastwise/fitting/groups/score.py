"""Predicts every row with its group's model, and with the one of the fold that did not see it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from leastwise.algorithms.algorithm import Candidate
from leastwise.arrays import Floats, Indices, Mask
from leastwise.features.rows import HELD_OUT, Rows
from leastwise.model.model import ModelMetrics
from leastwise.model.predictor import Predictor
from leastwise.stats.metrics import metrics_by_run
from leastwise.stats.sample import Scored


@dataclass(frozen=True)
class AllScored:
    predictor: Predictor
    scored: Scored  # every row, in the plan's order

    @classmethod
    def of(cls, candidate: Candidate, predictor: Predictor, rows: Rows) -> Self:
        fitted = predictor.respond(rows.numbers, rows.codes)
        held_out = np.where(rows.part == HELD_OUT, fitted, np.nan)
        for own, fold in held_out_by(candidate, rows):
            held_out[own] = fold.respond(rows.numbers.take(own, 0), rows.codes.take(own, 0))
        linear = predictor.link.linearised(rows, fitted)
        residuals = (linear.response - fitted) * np.sqrt(linear.weights)
        tickets = candidate.training.rows.split.tickets(rows)
        return cls(predictor, Scored(rows, tickets, fitted, held_out, residuals, 0 * fitted))

    def sample(self, size: int) -> Scored:
        """In the table's order."""
        thinned = self.scored.thinned(size)
        return thinned[np.argsort(thinned.rows.position)]

    def held_out_errors(self) -> Floats:
        return self.predictor.link.errors(self.scored.rows, self.scored.held_out)

    def overall(self) -> ModelMetrics:
        return ModelMetrics(**self.metrics(np.array([0, len(self.scored)]))[0])

    def metrics(self, starts: Indices) -> list[dict[str, Any]]:
        """The fields of `ModelMetrics`, for each run of rows."""
        scored, to_target = self.scored, self.predictor.link.to_target
        is_test = scored.rows.part == HELD_OUT
        in_folds = ~is_test & ~np.isnan(scored.held_out)
        predicted, unseen = to_target(scored.fitted), to_target(scored.held_out)
        kinds = (predicted, ~is_test), (predicted, is_test), (unseen, in_folds)
        rows, loss = scored.rows, self.predictor.loss
        each = (
            metrics_by_run(rows.target, values, rows.weights, chosen, starts, loss)
            for values, chosen in kinds
        )
        by_run = zip(*each, strict=True)
        return [{"train": train, "test": test, "cv": cv} for train, test, cv in by_run]


def held_out_by(candidate: Candidate, rows: Rows) -> Iterator[tuple[Indices, Predictor]]:
    """For each fold, the rows that it did not see, and its model."""
    for fold, predictor in zip(candidate.folds, candidate.fold_predictors, strict=True):
        yield np.flatnonzero(rows.part == fold.held_out.parts[0]), predictor


def pooled_in_folds(candidate: Candidate, rows: Rows) -> Mask:
    """The rows whose group had no model of its own in the fold that held them out."""
    is_pooled = np.zeros(len(rows), np.bool_)
    for own, fold in held_out_by(candidate, rows):
        is_pooled[own] = fold.grouped.members(rows.codes.take(own, 0)) == fold.grouped.pooled
    return is_pooled


def without_groups(rows: Rows) -> Rows:
    return replace(rows, codes=np.ascontiguousarray(rows.codes[:, :-1]))
