"""Learns an additive model: curves, then the target's scale, then pairs, a few at a time.

Each round sums the products of the terms that are likely to matter, learns the prior variances from
those sums alone, and then looks in the residuals for what to add. The rounds run on a sample that
fits in memory. If there are more rows, `Fit.extend` streams them through the last design.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Protocol

import numpy as np

from leastwise.arrays import Floats, Progress, no_progress
from leastwise.cores import in_parallel
from leastwise.solvers.additive.bases import Basis, learn_basis
from leastwise.solvers.additive.design import Effect, Products
from leastwise.solvers.additive.flukes import without_flukes
from leastwise.solvers.additive.grids import Grid, Grids
from leastwise.solvers.additive.pairs import PairSearch
from leastwise.solvers.additive.posterior import Posterior
from leastwise.solvers.additive.prior import Prior
from leastwise.solvers.additive.problem import Problem
from leastwise.solvers.additive.sample import Kind, Sample
from leastwise.solvers.additive.scales import Scale, Tangent, relative_error
from leastwise.solvers.additive.wide import WideEffect

BLOCK_ROWS = 8192  # for a pass over the rows
MOST_TERMS = 1300

_ROUNDS = 3
_PAIRS_A_ROUND = 12
_WIDE = 500  # levels, past which a category is fitted apart
_FIRST_VARIANCES = np.array([1, 0.3, 0.05, 0.02])  # by shape, shared among the columns
_NUMBERS, _LEVELS, _HOLIDAYS, _PAIRS = range(4)  # families, whose effects tend to be alike
_ROWS_FOR_SCALE = 4096
_STREAMED_WORK = 1.4e12  # rows × terms², past which a long table gets fewer terms


class Pass(Protocol):
    def __call__(self, work: Callable[[Sample], Any], /) -> Any:
        """The sum of `work` over blocks of at most BLOCK_ROWS rows."""


@dataclass(frozen=True)
class Settings:
    kinds: Sequence[Kind]  # by column
    n_levels: Sequence[int]  # by column, and 0 for a number
    most_pairs: int | None = None  # to look for
    forced_pairs: Sequence[tuple[int, int]] = ()
    choose_scale: bool = True


class Fit:
    """The state of the learning. In standard units, the model is `constant` plus the `grids`."""

    def __init__(self, sample: Sample, settings: Settings, progress: Progress = no_progress):
        self.mean_weight = float(sample.weights.mean())
        self.sample, self.settings = sample, settings
        self._blocks = sample.blocks(BLOCK_ROWS)
        scales = Scale.candidates(sample.target, sample.weights)
        self._plain_error = np.inf  # of curves on the target's own scale, leaving one row out
        self._learn(scales if settings.choose_scale else scales[:1], progress)
        if self.scale.name != "identity":  # on a very long tail, Gauss-Newton may not settle
            rows = sample.thinned(_ROWS_FOR_SCALE)
            means = self.scale.undo(self.problem.sums(rows))
            if not relative_error(means, rows.target, rows.weights) < 1.02 * self._plain_error:
                self._learn(scales[:1], no_progress)

    def _learn(self, scales: list[Scale], progress: Progress) -> None:
        sample, settings = self.sample, self.settings
        self._search = PairSearch(settings.kinds, settings.forced_pairs, settings.most_pairs)
        self.prior, self.noise = Prior(), 0.3
        self.tangent: Tangent | None = None
        self.wide = [WideEffect.empty(c, n) for c, n in enumerate(settings.n_levels) if n > _WIDE]
        self._start_curves()
        self._fit_curves(scales)
        for round_ in range(1, _ROUNDS + 1):
            progress(round_**2 / (_ROUNDS + 1) ** 2)
            found = self._look_at_residuals(
                max(_PAIRS_A_ROUND, -(-(settings.most_pairs or 0) // _ROUNDS))
            )
            is_last = round_ == _ROUNDS or not (found or (round_ == 1 and self._iterates))
            share = 1 if is_last else 0.3 + 0.2 * round_
            self._refit(self._over_sample, len(sample), int(share * self._most_terms))
            if is_last:
                break
        self._drop_flukes()

    @property
    def grids(self) -> list[Grid]:
        return [*self._fitted, *(wide.grid for wide in self.wide)]

    @property
    def problem(self) -> Problem:
        wide = Grids([wide.grid for wide in self.wide])
        model = self.constant, Grids(self.grids), wide
        return Problem(self.scale, self.mean_weight, *model, self.tangent)

    @property
    def variances(self) -> Floats:
        """Of each of the `grids`, over the sample."""
        rows = self.sample.thinned(_ROWS_FOR_SCALE)
        values = Grids(self.grids).each(rows.columns)
        values -= np.average(values, axis=0, weights=rows.weights)
        return np.asarray(np.average(values**2, axis=0, weights=rows.weights))

    def is_forced(self, grid: Grid) -> bool:
        return {axis.column for axis in grid.axes} in map(set, self.settings.forced_pairs)

    def resume(self, sample: Sample) -> None:
        """One more round, on a larger sample."""
        self.sample, self._blocks = sample, sample.blocks(BLOCK_ROWS)
        self._look_at_residuals(_PAIRS_A_ROUND // 3)
        self._refit(self._over_sample, len(sample), self._most_terms)
        self._drop_flukes()

    def extend(self, total: Pass, count: int) -> None:
        """Fit again to all the `count` rows that the sample was drawn from."""
        self._fit_wide(total)
        most = np.clip(np.sqrt(_STREAMED_WORK / count), MOST_TERMS // 2, MOST_TERMS)
        self._refit(total, count, int(most))
        self._drop_flukes()

    def absorb(self, more: Pass, total: Pass) -> None:
        """After `extend`: take in `more` rows, without reading the others' terms again."""
        self._tune(self.products + more(self._step), 0)
        self._drop_flukes()
        self._fit_wide(total)

    def left_out(self, sample: Sample) -> tuple[Floats, Floats, Floats]:
        """For fitted rows: weights, the response, and the sum that each would get if left out."""
        problem = self.problem
        rows, response = problem(sample)
        leverages = self.posterior.leverages(self.design, rows)
        of_levels = rows.weights * Grids([w.uncertainty for w in self.wide]).total(rows.columns)
        kept = (1 - leverages) * np.maximum(1 - of_levels, 0.05)
        return rows.weights, response, response - (response - problem.sums(rows)) / kept

    @property
    def _most_terms(self) -> int:
        return min(max(len(self.sample) // 2, 150), MOST_TERMS)

    @property
    def _iterates(self) -> bool:
        """Whether another round would change the fit even with the same terms."""
        return self.scale.name != "identity" or bool(self.wide)

    def _over_sample(self, work: Callable[[Sample], Any]) -> Any:
        return reduce(operator.add, in_parallel(work, self._blocks))

    def _start_curves(self) -> None:
        kinds, n_levels = self.settings.kinds, self.settings.n_levels
        knots = min(max(len(self.sample) // 10, 12), 64)
        learned = [
            learn_basis(self.sample, column, kind, n_levels[column] or knots, n_levels[column])
            for column, kind in enumerate(kinds)
            if n_levels[column] <= _WIDE
        ]
        self.curves = bases = [basis for basis in learned if basis]

        def family(basis: Basis) -> int:
            if kinds[basis.axis.column] == "holiday":
                return _HOLIDAYS
            return _LEVELS if basis.axis.discrete and len(basis.spectra) > 1 else _NUMBERS

        self.prior.add(
            [Effect((basis,)) for basis in bases],
            [family(basis) for basis in bases],
            [_FIRST_VARIANCES / len(bases) for _ in bases],
            [np.maximum(b.mass @ b.squares, 1 / len(self.sample)) for b in bases],
        )

    def _fit_curves(self, scales: list[Scale]) -> None:
        """Fit every scale at once, and keep the one with the least leave-one-out error."""
        sample = self.sample
        self.design = self.prior.choose(len(sample), self.noise, int(0.6 * self._most_terms))

        def on_every_scale(rows: Sample) -> Products:
            responses = np.array([scale.apply(rows.target) for scale in scales])
            return self.design.products(rows.reweighted(rows.weights / self.mean_weight), responses)

        products = self._over_sample(on_every_scale)
        self._tune(products, 3)
        best = self._best_scale(scales) if len(scales) > 1 else 0
        self.scale = scales[best]
        if best:
            own = slice(best, best + 1)
            self._tune(
                replace(products, moments=products.moments[own], squares=products.squares[own]), 1
            )
        self._fit_wide(self._over_sample)

    def _best_scale(self, scales: list[Scale]) -> int:
        rows = self.sample.thinned(_ROWS_FOR_SCALE)
        rows = rows.reweighted(rows.weights / self.mean_weight)
        kept, errors = 1 - self.posterior.leverages(self.design, rows), []
        for scale, coefficients in zip(scales, self.posterior.coefficients, strict=True):
            sums = coefficients[0] + Grids(self.prior.grids(coefficients[1:])).total(rows.columns)
            response = scale.apply(rows.target)
            left_out = response - (response - sums) / kept
            errors.append(scale.error_undone(left_out, rows.target, rows.weights))
        self._plain_error = errors[0]
        # The log gains the most from the steps that follow, if the target spans enough to bend it.
        errors[-1] *= 1 - 0.015 * min(scales[-1].spread / 0.25, 1)
        errors[0] *= 0.997  # the target's own units are the easiest to read
        return int(np.argmin(np.nan_to_num(errors, nan=np.inf)))

    def _refit(self, total: Pass, count: int, most_terms: int) -> None:
        if self.scale.name != "identity":
            sample, sums = self.sample, self.problem.sums(self.sample)
            weights = sample.weights / self.mean_weight
            self.tangent = Tangent.at(self.scale, sums, sample.target, weights)
        self.design = self.prior.choose(count, self.noise, most_terms)
        self._step = partial(self.problem.products, self.design)
        self._tune(total(self._step), 2)
        self._fit_wide(total)

    def _tune(self, products: Products, updates: int) -> None:
        prior, self.products = self.prior, products
        for left in range(updates, -1, -1):
            variances = prior.term_variances[prior.chosen]
            self.posterior = Posterior.solve(products, variances, self.noise)
            self.noise = self.posterior.noise
            prior.note(prior.chosen, self.posterior.evidence)
            if left:
                prior.update()
        self._adopt(self.posterior)

    def _adopt(self, posterior: Posterior) -> None:
        self.posterior, coefficients = posterior, posterior.coefficients[0]
        self.constant, self._fitted = float(coefficients[0]), self.prior.grids(coefficients[1:])

    def _drop_flukes(self) -> None:
        is_forced = np.array(list(map(self.is_forced, self._fitted)), np.bool_)
        tested = self.prior, self.products, self._search.n_tried, is_forced
        self._adopt(without_flukes(self.posterior, *tested))

    def _fit_wide(self, total: Pass) -> None:
        for place, wide in enumerate(self.wide):
            self.wide[place] = wide.refitted(total(partial(self.problem.level_sums, wide)))

    def _look_at_residuals(self, most_pairs: int) -> bool:
        """Weigh the terms that were left out, and add pairs. Says whether any was added."""
        prior, problem = self.prior, self.problem
        rows, response = problem(self.sample)
        residuals = response - problem.sums(rows)
        prior.weigh_idle_terms(rows, residuals, self.posterior)
        curves = zip(self.curves, self._fitted, strict=False)
        strengths = {
            basis.axis.column: float(basis.mass @ grid.values**2) for basis, grid in curves
        }
        strengths |= {wide.grid.axes[0].column: wide.grid.values.var() for wide in self.wide}
        found = self._search.find(strengths, rows, residuals, self.noise, most_pairs)
        for pair, _, variances, evidence in found:
            prior.add([pair], [_PAIRS], [variances], [pair.sizes(rows)])
            prior.note(np.arange(*prior.starts[-2:]), evidence)
        prior.update()
        return bool(found)
