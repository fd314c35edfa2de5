"""Support vector regression: errors inside a tube cost nothing, and a kernel may bend the tube."""

from dataclasses import replace
from typing import Literal

import numpy as np

from leastwise.algorithms.algorithm import Algorithm, Candidate
from leastwise.algorithms.options import AboveZero, MaxIter, NotNegative, Tolerance, Tuned, given_or
from leastwise.arrays import Progress
from leastwise.data.context import stretch
from leastwise.data.options import option
from leastwise.errors import Notice
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.fields import Params
from leastwise.model.functions.kernel import KernelExpansion
from leastwise.model.model import SolverReport
from leastwise.solvers.kernel_svr import CACHE_BYTES, KernelSolution, solve_kernel_svr
from leastwise.solvers.kernels import Kernel
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.linear_svr import LinearSolution, solve_linear_svr
from leastwise.solvers.target_scale import tame_sd
from leastwise.stats.advice import Advice, advise
from leastwise.training.climb import Steps, climb
from leastwise.training.folds import Fold, fit_folds, score_folds
from leastwise.training.scores import Score
from leastwise.training.solution import Solution
from leastwise.training.training import Training

_SEARCH_ROWS = 3000  # that the settings are tuned on
# The settings move by factors of 4, this many times at most, down and up from their defaults.
_STEPS = {"gamma": (-4, 4), "C": (-3, 4), "epsilon": (-1, 2)}


class SupportVectors(Algorithm):
    key = "svr"
    title = "Support vector regression"

    kernel: Literal["rbf", "linear", "poly"] = option("rbf", "the kernel. Default: rbf.")
    C: AboveZero | Tuned | None = option(
        None, "the cost of an error, in the target's units, or auto. Default: sd(y)."
    )
    epsilon: NotNegative | Tuned | None = option(
        None, "half the tube's width, or auto. Default: 0.1 of a linear fit's residual SD."
    )
    gamma: AboveZero | Tuned | None = option(
        None, "the scale of an rbf or poly kernel, or auto. Default: 1 / number of terms."
    )
    kernel_degree: int = option(3, "a poly kernel's degree. Default: 3.", ge=1, le=20)
    coef0: NotNegative = option(1.0, "a poly kernel's constant. Default: 1.")
    max_rows: int | None = option(
        None, "fit on a random subsample of at most this many rows.", ge=2, le=10**12
    )
    max_iter: MaxIter = None
    tol: Tolerance = None

    @property
    def needs_rows(self) -> bool:
        return True

    @property
    def has_folds_by_default(self) -> bool:
        return False

    @property
    def tunes(self) -> bool:
        return bool(self._open_settings) or super().tunes

    @property
    def _open_settings(self) -> list[str]:
        return [name for name in _STEPS if getattr(self, name) == "auto"]

    @property
    def is_penalised(self) -> bool:
        return True

    @property
    def is_linear(self) -> bool:
        return self.kernel == "linear"

    @property
    def is_robust(self) -> bool:
        return True

    @property
    def depends_on_origin(self) -> bool:
        return self.kernel == "poly"

    def idle_options(self) -> dict[str, str]:
        idle = ["gamma"] * self.is_linear + ["kernel_degree", "coef0"] * (self.kernel != "poly")
        return dict.fromkeys(idle, f"kernel={self.kernel}")

    def faults(self) -> dict[str, bool]:
        fault = "svr always has an intercept; leave `fit_intercept` out"
        return super().faults() | {fault: not self.fit_intercept}

    def working_cells(self, layout: Layout, n_rows: int) -> int:
        cached_kernels = 0 if self.is_linear else min(n_rows**2, CACHE_BYTES // 8)
        return super().working_cells(layout, min(n_rows, self.max_rows or n_rows)) + cached_kernels

    def advice_on_overfit(self, degree: int) -> list[Advice]:
        if self.is_linear:
            return super().advice_on_overfit(degree)
        return [advise("a smaller `C` or `gamma`"), *self.advice_on_curves()]

    def advice_on_curves(self) -> list[Advice]:
        if self.is_linear:
            return super().advice_on_curves()
        return [advise("C=auto and gamma=auto", C="auto", gamma="auto")]

    def advice_on_convergence(self) -> str:
        return super().advice_on_convergence() + ", or lower `C`"

    def solve(self, training: Training, progress: Progress) -> Solution:
        rows = (
            training.rows.load() if self.max_rows is None else training.rows.sample(self.max_rows)
        )
        X, y, all_weights, _ = training.arrays(rows)
        weights = None if self.weights is None else all_weights
        settings, positions = self._settings(training, rows), rows.position
        del rows  # a copy of the table, which the solve has no use for
        shared = {name: settings[name] for name in ("C", "epsilon", "tol")}
        if self.kernel == "linear":
            line = solve_linear_svr(
                X, y, weights, **shared, max_iter=self.max_iter, progress=progress
            )
            function = training.linear(LinearFits.single(line.coefficients, line.intercept))
            solution = Solution(training.predictor(function), _report(line, line.n_support))
        else:
            kernel = Kernel(self.kernel, settings["gamma"], self.kernel_degree, self.coef0)
            found = solve_kernel_svr(
                X, y, weights, kernel, **shared, max_iter=self.max_iter, progress=progress
            )
            expansion = KernelExpansion(
                intercept=found.intercept,
                kernel=kernel,
                basis=training.basis,
                vectors=X[found.support],
                dual=found.dual,
            )
            report, fitted = _report(found, len(found.support)), (positions, found.fitted)
            solution = Solution(training.predictor(expansion), report, fitted=fitted)
        count = training.summary.count
        message = f"The model was fitted on {len(y):,} of the {count:,} training rows."
        notices = [Notice(code="subsampled", message=message)] * (len(y) < count)
        return replace(solution, params={**settings}, notices=notices, n_rows=len(y))

    def search(self, training: Training, folds: list[Fold], progress: Progress) -> Candidate:
        if not (names := self._open_settings):
            return super().search(training, folds, progress)
        defaults = self._settings(training, training.rows.load())
        n_rows = min(self.max_rows or _SEARCH_ROWS, _SEARCH_ROWS)

        def settings(steps: Steps) -> Params:
            pairs = zip(names, steps, strict=True)
            return {name: defaults[name] * 4.0**step for name, step in pairs}

        def score(steps: Steps, progress: Progress) -> Score:
            trial = self.changed(max_rows=n_rows, **settings(steps))
            predictors = fit_folds(folds, trial.solve, self.needs_rows, progress)
            return score_folds(folds, predictors, self.loss, n_rows)

        best, scores = climb([_STEPS[name] for name in names], score, stretch(progress, 0, 0.7))
        message = f"To save time, {', '.join(names)} came from a search on {n_rows:,} rows a fold."
        is_partial = folds[-1].training.summary.count > n_rows
        return replace(
            self.changed(**settings(best)).search(training, folds, stretch(progress, 0.7, 1)),
            tuned=settings(best),
            trials=[score.trial(settings(steps)) for steps, score in scores.items()],
            notices=[Notice(code="subsampled", message=message)] * is_partial,
        )

    def _settings(self, training: Training, rows: Rows) -> dict[str, float]:
        """As given, or else derived so that the target's units don't matter."""
        summary, sd, tol = training.summary, training.response_sd or 1.0, 1e-3
        tame, residual_sd = tame_sd(rows.response, rows.weights), training.response_sd
        if (tame or not isinstance(self.epsilon, float)) and summary.count > summary.width + 1:
            plain = training.plain.least_squares
            unbiased = summary.count / (summary.count - plain.rank - 1)
            residual_sd = float(np.sqrt(plain.sse / summary.weight * unbiased))
        # A few wild targets that the features don't explain are likely typos. Left in the SD, they
        # would make the tube, the cost and the tolerance all far too large.
        if tame and tame < sd / 2 and residual_sd > 0.9 * sd:
            sd, residual_sd, tol = tame, tame, tol * tame / sd
        # A weight multiplies C. That suits counts of rows, but weights such as 1 / dollars² have a
        # scale that means nothing, so C is set as if their mean were between 1 and 10.
        mean_weight = summary.weight / summary.count
        return {
            "C": given_or(self.C, sd * (min(max(mean_weight, 1), 10) / mean_weight)),
            "epsilon": given_or(self.epsilon, residual_sd / 10),
            "gamma": given_or(self.gamma, 1 / max(len(training.basis.shift), 1)),
            "tol": given_or(self.tol, tol),
        }


def _report(found: LinearSolution | KernelSolution, n_support: int) -> SolverReport:
    return SolverReport(
        converged=found.converged,
        iterations=found.iterations,
        n_support=n_support,
        duality_gap=found.duality_gap,
    )
