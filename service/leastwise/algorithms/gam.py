"""A generalised additive model: a curve for each column, and a surface for pairs that matter."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from leastwise.algorithms.algorithm import Algorithm, Candidate
from leastwise.algorithms.options import SHAPING
from leastwise.arrays import Floats, Progress
from leastwise.data.context import stretch
from leastwise.data.options import option
from leastwise.data.splits import USUAL_FOLDS
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.fields import Params
from leastwise.model.functions.additive import Additive
from leastwise.model.model import SolverReport
from leastwise.model.predictor import Predictor
from leastwise.solvers.additive.fit import MOST_TERMS
from leastwise.solvers.laplace import MOST_LANDMARKS
from leastwise.stats.advice import COMPARE, Suggestion, suggest
from leastwise.training.additive import REMAINDER_SAMPLES, AdditiveTrainer, sample_rows
from leastwise.training.folds import Fold, fit_folds
from leastwise.training.importance import additive_importance
from leastwise.training.solution import Solution
from leastwise.training.training import Training

# With no `cv`, folds are fitted only until so many rows have been held out. Errors that are close
# in time are alike, so it takes more of those to say as much.
_ENOUGH_HELD_OUT, _ENOUGH_IN_TIME = 1000, 10_000


class GeneralisedAdditive(Algorithm):
    key = "gam"
    title = "Curves and pairs"

    pairs: Annotated[int, Field(ge=0, le=200)] | Literal["auto"] = option(
        "auto", "the most pairs of columns to look for; 0 for none. Default: auto."
    )
    remainder: bool = option(
        False, "add a kernel fit of what the curves and pairs leave. Default: false."
    )

    @property
    def needs_rows(self) -> bool:
        return False

    @property
    def can_absorb(self) -> bool:
        return True

    @property
    def takes_splines(self) -> bool:
        return False

    @property
    def is_penalised(self) -> bool:
        return True

    @property
    def is_linear(self) -> bool:
        return False

    def folds_to_fit(self, n_rows: int, n_features: int, in_time: bool) -> int:
        # Folds in time share the later half of the rows.
        wanted = 2 * _ENOUGH_IN_TIME if in_time else _ENOUGH_HELD_OUT
        return math.ceil(USUAL_FOLDS * wanted / n_rows)

    def refused_options(self) -> list[str]:
        """General options that are set, and that only make sense of linear terms."""
        is_set = {
            "degree": self.degree not in (None, 1),
            "smooth": bool(self.smooth),
            "calendar": bool(self.calendar),
            "pca": self.pca is not None,
            "fit_intercept": not self.fit_intercept,
            "standardize": not self.standardize,
        }
        return [name for name in is_set if is_set[name]]

    def faults(self) -> dict[str, bool]:
        why = "gam finds each column's curve and scale itself, and has an intercept"
        return super().faults() | {f"{why}; leave `{n}` out": True for n in self.refused_options()}

    def working_cells(self, layout: Layout, n_rows: int) -> int:
        samples = REMAINDER_SAMPLES if self.remainder else 1
        n_rows = min(n_rows, samples * sample_rows(len(layout.order)))
        kernels = min(n_rows, MOST_LANDMARKS) ** 2 * self.remainder
        return 8 * min(n_rows, MOST_TERMS) ** 2 + 4 * kernels + 8 * n_rows * len(layout.order)

    def cannot_take(self, given: Iterable[str]) -> list[str]:
        return sorted({*super().cannot_take(given), *set(given).intersection(SHAPING)})

    def advice_on_overfit(self) -> list[Suggestion]:
        return [COMPARE]

    def advice_on_curves(self) -> list[Suggestion]:
        if self.pairs != "auto":
            return [suggest("Look for pairs of columns that act together", pairs="auto")]
        return [suggest("Also fit what the curves leave", remainder=True)]

    def importance(self, training: Training, predictor: Predictor, sample: Rows) -> Floats:
        return additive_importance(predictor, sample, training.summary.count)

    def solve(self, training: Training, progress: Progress) -> Solution:
        learning, finishing = self._stages(progress)
        return self._solution(self._trainer(training, learning), training, finishing)

    def search(self, training: Training, folds: list[Fold], progress: Progress) -> Candidate:
        """Each fold finds its own scale, pairs and penalties, so its held-out rows are unseen."""
        if len(folds) != 1 or training.rows.split.strategy == "time":
            candidate = Candidate(
                self, training, folds, fit_folds(folds, self.solve, True, progress)
            )
        else:  # the one fold has most of the rows, so the final fit can go on from it
            (fold,), (learning, finishing) = folds, self._stages(progress)
            trainer = self._trainer(fold.training, learning)
            predictor = self._solution(trainer, fold.training, finishing).predictor
            finish = partial(_finish, trainer, training, fold)
            candidate = Candidate(self, training, folds, [predictor], finish=finish)
        if not self.remainder:
            return candidate
        return replace(
            candidate, tuned={"remainder": True}, simpler=[_without_remainder(candidate)]
        )

    def _stages(self, progress: Progress) -> tuple[Progress, Progress]:
        border = 0.5 if self.remainder else 1
        return stretch(progress, 0, border), stretch(progress, border, 1)

    def _trainer(self, training: Training, progress: Progress) -> AdditiveTrainer:
        return AdditiveTrainer(training, None if self.pairs == "auto" else self.pairs, progress)

    def _solution(
        self, trainer: AdditiveTrainer, training: Training, progress: Progress
    ) -> Solution:
        function = trainer.function(trainer.remainder(progress) if self.remainder else None)
        params: Params = {"scale": function.scale}
        return Solution(training.predictor(function), SolverReport(), params, trainer.notices)


def _finish(
    trainer: AdditiveTrainer, whole: Training, fold: Fold, gam: Algorithm, progress: Progress
) -> Solution:
    assert isinstance(gam, GeneralisedAdditive)
    learning, finishing = gam._stages(progress)
    trainer.take_in(whole, fold.held_out, learning)
    return gam._solution(trainer, whole, finishing)


def _without_remainder(candidate: Candidate) -> Candidate:
    def stripped(fold: Fold, predictor: Predictor) -> Predictor:
        assert isinstance(predictor.function, Additive)
        return fold.training.predictor(predictor.function.model_copy(update={"remainder": None}))

    predictors = list(map(stripped, candidate.folds, candidate.fold_predictors))
    algorithm = candidate.algorithm.changed(remainder=False)
    return replace(candidate, algorithm=algorithm, fold_predictors=predictors)
