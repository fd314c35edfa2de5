"""Counts, whose mean is the exponential of a weighted sum, times an exposure."""

from dataclasses import replace
from functools import partial

from leastwise.algorithms.algorithm import Candidate
from leastwise.algorithms.inferential import Inferential
from leastwise.algorithms.options import MaxIter, Tolerance, given_or
from leastwise.arrays import Floats, Progress
from leastwise.data.context import stretch
from leastwise.data.options import option
from leastwise.errors import Invalid
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.model.functions.rate import log_exposures
from leastwise.model.predictor import Predictor
from leastwise.stats.links import CountLink
from leastwise.stats.losses import PoissonLoss
from leastwise.training.folds import Fold, fit_folds
from leastwise.training.reweighting import fit_counts
from leastwise.training.solution import Solution
from leastwise.training.training import Training

_FOLD_TOLERANCE = 1e-4


class Poisson(Inferential):
    key = "poisson"
    title = "Poisson regression"

    exposure: str | None = option(
        None, "a column that counts are in proportion to, such as years or population."
    )
    max_iter: MaxIter = None
    tol: Tolerance = None

    @property
    def exposed_by(self) -> str | None:
        return self.exposure

    @property
    def loss(self) -> PoissonLoss:
        return PoissonLoss()

    def link(self, layout: Layout) -> CountLink:
        if layout.log_target:
            raise Invalid("poisson has a log link already; take the target out of `log`.")
        return CountLink()

    def is_costly(self, n_rows: int, n_features: int) -> bool:
        return n_rows * n_features > 200_000

    def faults(self) -> dict[str, bool]:
        return super().faults() | {"poisson does not take `pca`": self.pca is not None}

    def importance(self, training: Training, predictor: Predictor, sample: Rows) -> Floats:
        """The exposure is no term, so it gets its variance's share beside the rate's."""
        shares, layout = super().importance(training, predictor, sample), training.blueprint.layout
        if layout.exposure is not None:
            exposures = log_exposures(training.blueprint, sample.numbers)
            rates = predictor.respond(sample.numbers, sample.codes) - exposures
            shares *= rates.var()
            shares[layout.order.index(layout.exposure)] = exposures.var()
        return shares / (shares.sum() or 1)

    def solve(self, training: Training, progress: Progress) -> Solution:
        max_iter, tol = self.max_iter or 100, given_or(self.tol, 1e-8)
        solution = fit_counts(training, progress, max_iter, tol)
        params = self.covariance_params(training.summary.count)
        return replace(solution, params={"max_iter": max_iter, "tol": tol, **params})

    def search(self, training: Training, folds: list[Fold], progress: Progress) -> Candidate:
        """All the rows come first, since from their fit a fold needs only a step or two."""
        whole = self.solve(training, stretch(progress, 0, 0.6))
        solve = partial(self._solve_fold, whole.predictor)
        predictors = fit_folds(folds, solve, True, stretch(progress, 0.6, 1))
        return Candidate(self, training, folds, predictors, finish=lambda *_: whole)

    def _solve_fold(self, start: Predictor, training: Training, progress: Progress) -> Solution:
        return fit_counts(training, progress, self.max_iter or 100, _FOLD_TOLERANCE, start)
