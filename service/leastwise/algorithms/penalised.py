"""What ridge, the lasso and the elastic net share: a penalty, `alpha`, that folds can choose."""

from abc import abstractmethod
from typing import Literal

from leastwise.algorithms.algorithm import Algorithm, Candidate
from leastwise.algorithms.options import NotNegative, Tuned
from leastwise.arrays import Floats, Mask, Progress
from leastwise.data.options import option
from leastwise.fields import Params
from leastwise.stats.advice import COMPARE, Suggestion, suggest
from leastwise.training.alpha_search import AlphaGrid, PenaltyPath, search_alpha
from leastwise.training.folds import Fold
from leastwise.training.solution import linear_solution
from leastwise.training.training import Training


class Penalised(Algorithm):
    alpha: NotNegative | Tuned | None = option(
        None, "the penalty. Default: chosen by cross-validation."
    )
    alpha_rule: Literal["min", "1se"] = option(
        "min", "choose the best alpha, or the largest within one standard error. Default: min."
    )

    @abstractmethod
    def path(self, training: Training) -> PenaltyPath:
        """What solves these rows for one alpha after another."""

    @abstractmethod
    def grid(self, training: Training, is_cheap: bool) -> AlphaGrid:
        """The alphas to try. It may be finer if each `is_cheap` to solve."""

    @abstractmethod
    def solve_groups(
        self, scatters: Floats, weights: Floats, alphas: Floats
    ) -> tuple[Floats, Mask]:
        """For `by`: slopes (groups, alphas, width), and whether each group converged.

        Each group has a standardised scatter of [X y], a weight, and a row of falling alphas.
        """

    @abstractmethod
    def largest_alphas(self, usual_weight: float, response_sds: Floats) -> Floats:
        """For `by`: each group's alpha that leaves next to no model."""

    @property
    def needs_rows(self) -> bool:
        return False

    @property
    def can_absorb(self) -> bool:
        return True

    @property
    def is_penalised(self) -> bool:
        return True

    @property
    def tunes(self) -> bool:
        return self._tunes_alpha or super().tunes

    @property
    def _tunes_alpha(self) -> bool:
        return self.alpha in (None, "auto")

    def faults(self) -> dict[str, bool]:
        is_idle = "alpha_rule" in self.model_fields_set and not self._tunes_alpha
        fault = "`alpha_rule` chooses alpha, so it can't go with a given `alpha`"
        return super().faults() | {fault: is_idle}

    def advice_on_overfit(self) -> list[Suggestion]:
        return [
            suggest("Choose the penalty by cross-validation", "leaving out `alpha`", alpha=None),
            COMPARE,
        ]

    def search(self, training: Training, folds: list[Fold], progress: Progress) -> Candidate:
        if not self._tunes_alpha:
            return super().search(training, folds, progress)
        found = search_alpha(
            training,
            folds,
            self.path,
            self.grid,
            prefers_simple=self.alpha_rule == "1se",
            keeps_signs=self.keeps_signs,
            progress=progress,
        )
        alphas = found.alphas.tolist()
        predictors = [
            linear_solution(fold.training, fits).predictor
            for fold, fits in zip(folds, found.fold_fits, strict=True)
        ]
        trials = [score.trial({"alpha": a}) for a, score in zip(alphas, found.scores, strict=True)]
        tuned: Params = {"alpha": alphas[found.chosen]}
        return Candidate(self.changed(**tuned), training, folds, predictors, tuned, trials, found)
