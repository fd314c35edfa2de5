"""Support vector regression: errors inside a tube cost nothing, and a kernel may bend the tube."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from leastwise.algorithms.algorithm import Algorithm, Candidate
from leastwise.algorithms.options import AboveZero, MaxIter, NotNegative, Tolerance, Tuned, given_or
from leastwise.arrays import Floats, Progress, no_progress
from leastwise.data.context import stretch
from leastwise.data.options import option
from leastwise.errors import Notice
from leastwise.features.basis import Basis
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.fields import Params
from leastwise.model.functions.kernel import KernelExpansion
from leastwise.model.model import SolverReport
from leastwise.model.predictor import Predictor
from leastwise.solvers.kernel_svr import CACHE_BYTES, KernelSolution, solve_kernel_svr
from leastwise.solvers.kernels import Expansion, Kernel
from leastwise.solvers.landmark_svr import SAMPLE_ROWS_A_LANDMARK, Tube, solve_landmark_svr
from leastwise.solvers.least_squares import LeastSquares, solve_least_squares
from leastwise.solvers.linear import LinearFits
from leastwise.solvers.linear_svr import LinearSolution, solve_linear_svr
from leastwise.solvers.summary import Summary, summarise
from leastwise.solvers.target_scale import standardized
from leastwise.solvers.wild_targets import clipped, solve_clipped, tame_rows
from leastwise.stats.advice import COMPARE, Suggestion, suggest
from leastwise.training.climb import Steps, climb
from leastwise.training.folds import Fold, fit_folds, score_folds
from leastwise.training.scores import Score
from leastwise.training.solution import Solution
from leastwise.training.training import Arrays, Training

_EXACT_ROWS, _USUAL_LANDMARKS = 50_000, 1250
_PASS_BLOCK_ROWS = 8192
_SEARCH_ROWS = 3000  # that the settings are tuned on
# The settings move by factors of 4, this many times at most, down and up from their defaults.
_STEPS = {"gamma": (-4, 4), "C": (-3, 4), "epsilon": (-1, 2)}

_TUNE = suggest("Tune the kernel", C="auto", gamma="auto")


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
    landmarks: int | None = option(
        None,
        "the most rows that a kernel's function is built on; 0 for the exact solver. Default: 0 up "
        "to 50,000 rows, and 1,250 beyond.",
        ge=0,
        le=5000,
    )
    max_iter: MaxIter = None
    tol: Tolerance = None

    @property
    def needs_rows(self) -> bool:
        return not self.landmarks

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

    def for_rows(self, n_rows: int) -> Self:
        if self.is_linear or self.landmarks is not None:
            return self
        is_long = n_rows > _EXACT_ROWS and self.max_rows is None
        return self.changed(landmarks=_USUAL_LANDMARKS * is_long)

    def is_costly(self, n_rows: int, n_features: int) -> bool:
        return super().is_costly(n_rows, n_features) if self.is_linear else n_rows > 1000

    def idle_options(self) -> dict[str, str]:
        idle = ["gamma", "landmarks"] * self.is_linear
        idle += ["kernel_degree", "coef0"] * (self.kernel != "poly")
        return dict.fromkeys(idle, f"kernel={self.kernel}")

    def faults(self) -> dict[str, bool]:
        return super().faults() | {
            "svr always has an intercept; leave `fit_intercept` out": not self.fit_intercept,
            "`landmarks` are for fitting all the rows, so leave them or `max_rows` out": bool(
                self.landmarks and self.max_rows
            ),
        }

    def working_cells(self, layout: Layout, n_rows: int) -> int:
        if self.landmarks:
            sampled = min(n_rows, _sample_rows(self.landmarks))
            return (sampled + 8 * self.landmarks) * self.landmarks + 4 * sampled * layout.width
        cached_kernels = 0 if self.is_linear else min(n_rows**2, CACHE_BYTES // 8)
        return super().working_cells(layout, min(n_rows, self.max_rows or n_rows)) + cached_kernels

    def advice_on_overfit(self) -> list[Suggestion]:
        return super().advice_on_overfit() if self.is_linear else [_TUNE, COMPARE]

    def advice_on_curves(self) -> list[Suggestion]:
        return [_TUNE] * (not self.is_linear) + super().advice_on_curves()

    def advice_on_convergence(self) -> str:
        return super().advice_on_convergence() + ", or lower `C`"

    def solve(self, training: Training, progress: Progress) -> Solution:
        if self.landmarks:
            return self._on_landmarks(training, self.landmarks, progress)
        subset, count = training.rows, training.summary.count
        rows = subset.load() if self.max_rows is None else subset.sample(self.max_rows)
        (X, y, weights, strata), positions = training.arrays(rows), rows.position
        del rows  # a copy of the table, which the solve has no use for
        settings = self._settings(training, Arrays(X, y, weights, strata))
        shared: dict[str, Any] = {name: settings[name] for name in ("C", "epsilon", "tol")}
        shared |= {"max_iter": self.max_iter, "progress": progress}
        own_weights = None if self.weights is None else weights

        def line(targets: Floats) -> tuple[Solution, Floats, float]:
            found = solve_linear_svr(X, targets, own_weights, **shared)
            function = training.linear(LinearFits.single(found.coefficients, found.intercept))
            solution = Solution(training.predictor(function), _report(found, found.n_support))
            return solution, X @ found.coefficients + found.intercept, settings["epsilon"]

        def expansion(targets: Floats) -> tuple[Solution, Floats, float]:
            kernel = self._kernel(settings)
            found = solve_kernel_svr(X, targets, own_weights, kernel, **shared)
            function = Expansion(kernel, X[found.support], found.dual, found.intercept)
            predictor = _predictor(training, function)
            report, fitted = _report(found, len(found.support)), (positions, found.fitted)
            return Solution(predictor, report, fitted=fitted), found.fitted, settings["epsilon"]

        solution = solve_clipped(y, line if self.is_linear else expansion)
        message = f"The model was fitted on {len(y):,} of the {count:,} training rows."
        notices = [Notice(code="subsampled", message=message)] * (len(y) < count)
        return replace(solution, params={**settings}, notices=notices, n_rows=len(y))

    def _on_landmarks(self, training: Training, most: int, progress: Progress) -> Solution:
        sample = training.arrays(training.rows.sample(_sample_rows(most)))
        settings = self._settings(training, sample) | {"tol": given_or(self.tol, 1e-3)}

        def over_all_rows(tube: Tube) -> Floats:
            work = partial(_judge, training.blueprint, training.basis, tube)
            return training.rows.total(work, _PASS_BLOCK_ROWS, no_progress)

        found = solve_landmark_svr(
            sample.X,
            sample.y,
            sample.weights,
            training.summary.weight,
            over_all_rows,
            self._kernel(settings),
            n_landmarks=most,
            C=settings["C"],
            epsilon=settings["epsilon"],
            tol=settings["tol"],
            max_iter=self.max_iter,
            progress=progress,
        )
        n_support = len(found.function.vectors)
        report = SolverReport(
            converged=found.converged, iterations=found.passes, n_support=n_support
        )
        return Solution(_predictor(training, found.function), report, {**settings})

    def _kernel(self, settings: dict[str, float]) -> Kernel:
        assert self.kernel != "linear"
        return Kernel(self.kernel, settings["gamma"], self.kernel_degree, self.coef0)

    def search(self, training: Training, folds: list[Fold], progress: Progress) -> Candidate:
        if not (names := self._open_settings):
            return super().search(training, folds, progress)
        defaults = self._settings(training, training.arrays(training.rows.sample(_EXACT_ROWS)))
        n_rows = min(self.max_rows or _SEARCH_ROWS, _SEARCH_ROWS)
        small = [fold.thinned(n_rows) for fold in folds]

        def settings(steps: Steps) -> Params:
            pairs = zip(names, steps, strict=True)
            return {name: defaults[name] * 4.0**step for name, step in pairs}

        def score(steps: Steps, progress: Progress) -> Score:
            trial = self.changed(landmarks=0, **settings(steps))
            predictors = fit_folds(small, trial.solve, trial.needs_rows, progress)
            return score_folds(small, predictors, self.loss)

        best, scores = climb([_STEPS[name] for name in names], score, stretch(progress, 0, 0.7))
        message = f"To save time, {', '.join(names)} came from a search on {n_rows:,} rows a fold."
        is_partial = folds[-1].training.summary.count > n_rows
        return replace(
            self.changed(**settings(best)).search(training, folds, stretch(progress, 0.7, 1)),
            tuned=settings(best),
            trials=[score.trial(settings(steps)) for steps, score in scores.items()],
            notices=[Notice(code="subsampled", message=message)] * is_partial,
        )

    def _settings(self, training: Training, arrays: Arrays) -> dict[str, float]:
        """As given, or else derived so that the target's units don't matter."""
        summary, sd, tol = training.summary, training.response_sd or 1.0, 1e-3
        tame, residual_sd = tame_rows(arrays.y), training.response_sd
        if not (tame.all() and isinstance(self.epsilon, float)):
            residual_sd = _residual_sd(summary, lambda: training.plain.least_squares)
        # Wild targets that the features don't explain are likely typos. Left in the SD, they would
        # make the tube, the cost and the tolerance all far too large.
        if not tame.all() and residual_sd > 0.9 * sd:
            rest = summarise(*arrays, (1,), factored=False, rows=np.flatnonzero(tame))
            if 0 < (tame_sd := float(np.sqrt(rest.squares[-1] / rest.weight))) < sd / 2:
                sd, residual_sd = tame_sd, _residual_sd(rest, lambda: solve_least_squares(rest))
                tol *= sd / standardized(clipped(arrays.y), arrays.weights)[2]
        # A weight multiplies C. That suits counts of rows, but weights such as 1 / dollars² have a
        # scale that means nothing, so C is set as if their mean were between 1 and 10.
        mean_weight = summary.weight / summary.count
        return {
            "C": given_or(self.C, sd * (min(max(mean_weight, 1), 10) / mean_weight)),
            "epsilon": given_or(self.epsilon, residual_sd / 10),
            "gamma": given_or(self.gamma, 1 / max(len(training.basis.shift), 1)),
            "tol": given_or(self.tol, tol),
        }


def _sample_rows(landmarks: int) -> int:
    return max(SAMPLE_ROWS_A_LANDMARK * landmarks, 10_000)


def _judge(blueprint: Blueprint, basis: Basis, tube: Tube, rows: Rows) -> Floats:
    X = basis.apply(blueprint.design(rows.numbers, rows.codes))
    return tube.loss_and_slopes(X, rows.response, rows.weights)


def _predictor(training: Training, function: Expansion[Kernel]) -> Predictor:
    return training.predictor(
        KernelExpansion(
            intercept=function.constant,
            kernel=function.kernel,
            basis=training.basis,
            vectors=function.vectors,
            dual=function.coefficients,
        )
    )


def _residual_sd(summary: Summary, solve: Callable[[], LeastSquares]) -> float:
    """Of a linear fit; or of the target itself, if there are too few rows for one."""
    if summary.count <= summary.width + 1:
        return float(np.sqrt(summary.squares[-1] / summary.weight))
    solved = solve()
    unbiased = summary.count / (summary.count - solved.rank - 1)
    return float(np.sqrt(solved.sse / summary.weight * unbiased))


def _report(found: LinearSolution | KernelSolution, n_support: int) -> SolverReport:
    return SolverReport(
        converged=found.converged,
        iterations=found.iterations,
        n_support=n_support,
        duality_gap=found.duality_gap,
    )
