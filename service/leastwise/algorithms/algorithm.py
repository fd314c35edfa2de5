"""What an algorithm must declare, and what it may. Nothing outside its file asks for its name."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

from leastwise.algorithms.options import GeneralOptions
from leastwise.arrays import Floats, Progress
from leastwise.data.splits import USUAL_FOLDS
from leastwise.errors import Notice
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.fields import Params
from leastwise.model.functions.linear import Linear
from leastwise.model.model import Contender, Trial
from leastwise.model.predictor import Predictor
from leastwise.stats.advice import RIDGE, Suggestion, suggest
from leastwise.stats.links import IdentityLink, Link, LogLink
from leastwise.stats.losses import Loss, SquaredLoss
from leastwise.stats.sandwich import StandardErrors
from leastwise.training.alpha_search import AlphaSearch
from leastwise.training.folds import Fold, fit_folds, score_folds
from leastwise.training.importance import linear_importance, shuffled_importance
from leastwise.training.scores import Score
from leastwise.training.solution import Solution
from leastwise.training.training import Training

_CHEAP_CELLS = 20_000

Other = TypeVar("Other", bound="Approach")


class Approach(GeneralOptions):
    """What `algorithm=` names: an algorithm, or a choice among several.

    An instance holds all the options of a fit. The fields that a subclass adds are its own options,
    and the registry makes them part of the request.
    """

    key: ClassVar[str]  # its name in a request
    title: ClassVar[str]

    @property
    @abstractmethod
    def needs_rows(self) -> bool:
        """Whether it holds all the rows in memory. If not, it can fit a source of any size."""

    @property
    def tunes(self) -> bool:
        """Whether something is left to cross-validation."""
        return self.degree == "auto"

    def for_rows(self, n_rows: int) -> Self:
        """With those defaults filled in that depend on how long the table is."""
        return self

    def folds_to_fit(self, n_rows: int, n_features: int, in_time: bool) -> int:
        """How many of the usual folds are run, where `cv` is not given."""
        return 1 if self.is_costly(n_rows, n_features) and not self.tunes else USUAL_FOLDS

    def is_costly(self, n_rows: int, n_features: int) -> bool:
        """Whether five folds would be a noticeable wait. If so, it gets one by default."""
        return self.needs_rows and n_rows > 1000 and n_rows * n_features > _CHEAP_CELLS

    @property
    def can_absorb(self) -> bool:
        """Whether its solver takes strata, so that a large category needs no columns."""
        return False

    @property
    def takes_splines(self) -> bool:
        """False if it finds curves and calendars for itself."""
        return True

    @property
    def solves_once(self) -> bool:
        """Whether it only factorises the summary, and so can afford many more terms."""
        return False

    @property
    def standard_errors(self) -> StandardErrors | None:
        """Their kind, if its coefficients have them."""
        return None

    @property
    def clustered_by(self) -> str | None:
        """The column that `standard_errors` of the kind "cluster" go by."""
        return None

    @property
    def exposed_by(self) -> str | None:
        """The column that its predictions are in proportion to."""
        return None

    @property
    def has_reference_levels(self) -> bool:
        return False

    def idle_options(self) -> dict[str, str]:
        """Its own options that have no effect, each with the other option that is the reason."""
        return {}

    def faults(self) -> dict[str, bool]:
        fault = (
            "cv=0 leaves nothing to tune by; give `alpha` and every `auto` option a value, or "
            "leave `cv` out"
        )
        idle = "`reference` is for a fit with no penalty; with one, every level has a term"
        return super().faults() | {
            fault: self.cv == 0 and self.tunes,
            idle: bool(self.reference) and not self.has_reference_levels,
        }

    def cannot_take(self, given: Iterable[str]) -> list[str]:
        """Those of another algorithm's options that must go, for this one to take its place."""
        kept = set(GeneralOptions.model_fields)
        if not self.has_reference_levels:
            kept.remove("reference")
        return sorted(set(given) - kept)

    def own_options(self) -> list[str]:
        others = GeneralOptions.model_fields.keys() | self.idle_options()
        return [name for name in type(self).model_fields if name not in others]

    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    def become(self, other: type[Other], **values: Any) -> Other:
        """Another approach, with the same general options."""
        general = {name: getattr(self, name) for name in GeneralOptions.model_fields}
        return cast(Other, other.model_construct(self.model_fields_set, **general | values))


class Algorithm(Approach):
    @abstractmethod
    def solve(self, training: Training, progress: Progress) -> Solution:
        """Fit one set of rows, with nothing left to tune."""

    def search(self, training: Training, folds: list[Fold], progress: Progress) -> "Candidate":
        """Fit the folds. One that `tunes` its own options settles them here."""
        predictors = fit_folds(folds, self.solve, self.needs_rows, progress)
        return Candidate(self, training, folds, predictors)

    @property
    def loss(self) -> Loss:
        return SquaredLoss()

    def link(self, layout: Layout) -> Link:
        return LogLink() if layout.log_target else IdentityLink()

    @property
    def is_penalised(self) -> bool:
        """If so, every level gets a term, and the terms' scales matter."""
        return False

    @property
    def has_reference_levels(self) -> bool:
        return not self.is_penalised

    @property
    def is_linear(self) -> bool:
        """Whether its model is a weighted sum of the terms."""
        return True

    @property
    def is_least_squares(self) -> bool:
        """Whether it minimises the plain SSE, so that rows have a leverage."""
        return False

    @property
    def is_robust(self) -> bool:
        """Whether a few wild targets leave the fit where it is."""
        return False

    @property
    def keeps_signs(self) -> bool:
        """Whether numeric terms may not have a negative coefficient."""
        return False

    @property
    def depends_on_origin(self) -> bool:
        """Whether adding a constant to a term gives another model, even with an intercept."""
        return False

    def working_cells(self, layout: Layout, n_rows: int) -> int:
        """The numbers that one `solve` holds beside its summary."""
        return n_rows * (4 * layout.width + 20) * self.needs_rows

    def importance(self, training: Training, predictor: Predictor, sample: Rows) -> Floats:
        """Each feature's share, in the order of `Layout.order`. `sample` is in random order."""
        if isinstance(predictor.function, Linear):
            return linear_importance(training, predictor.function.weights)
        return shuffled_importance(predictor, sample, training.summary.count)

    def advice_on_overfit(self) -> list[Suggestion]:
        """Like the next, it may hold what was tried or can't apply: `Adviser` leaves that out."""
        return [RIDGE, suggest("Drop weak terms with the lasso", algorithm="lasso")]

    def advice_on_curves(self) -> list[Suggestion]:
        """For the model as a whole. A finding adds what suits its own column."""
        return [suggest("Fit a curve to each column", algorithm="gam")]

    def advice_on_convergence(self) -> str:
        return "Raise `max_iter` or `tol`"


@dataclass(frozen=True)
class Candidate:
    """An algorithm with nothing left open, and how it did out of fold."""

    algorithm: Algorithm
    training: Training
    folds: list[Fold]
    fold_predictors: list[Predictor]
    tuned: Params = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    alpha_search: AlphaSearch | None = None
    leaderboard: list[Contender] | None = None
    notices: list[Notice] = field(default_factory=list)
    simpler: list["Candidate"] = field(default_factory=list)  # that came with it at no cost
    # Stands in for `solve`, where the final fit can go on from a fold's.
    finish: Callable[[Algorithm, Progress], Solution] | None = None

    def solve(self, progress: Progress) -> Solution:
        if self.finish:
            return self.finish(self.algorithm, progress)
        return self.algorithm.solve(self.training, progress)

    @cached_property
    def score(self) -> Score:
        return score_folds(self.folds, self.fold_predictors, self.algorithm.loss)

    @property
    def rounding(self) -> float:
        """A difference in score that is too small to mean anything."""
        usual = np.abs(self.training.summary.mean[-1:])
        return float(self.algorithm.loss.of(usual + self.training.rounding_error, usual)[0])

    def trial(self, params: Params) -> Trial:
        if (metric := self.algorithm.loss.metric) is None:
            return self.score.trial(params)
        squared = score_folds(self.folds, self.fold_predictors, SquaredLoss())
        return squared.trial(params).model_copy(update={metric: self.score.mean})
