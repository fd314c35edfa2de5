"""Least squares, ridge and the lasso fit thousands of groups in a few calls.

Each group gets its own centres, fills and scales, as `Blueprint` and `Basis` would give its rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from leastwise.algorithms.algorithm import Algorithm
from leastwise.algorithms.ols import LeastSquares
from leastwise.algorithms.penalised import Penalised
from leastwise.arrays import Floats, Progress
from leastwise.cores import in_parallel
from leastwise.features.basis import CONSTANT, precedence
from leastwise.features.blueprint import Blueprint, rounding_noise
from leastwise.features.column_stats import scale_factors
from leastwise.features.group_scales import GroupScales
from leastwise.features.group_terms import listed_terms
from leastwise.features.layout import Layout
from leastwise.fitting.groups.members import Members
from leastwise.fitting.groups.sorted_rows import SortedRows
from leastwise.solvers.groups import Runs, scatters_of, solve_each, spreads_of

Result = TypeVar("Result")

_WIDEST = 200  # terms. Beyond that, BLAS on one group at a time is quicker.
_BATCH_CELLS = 250_000
_MOST_INVERSE_CELLS = 1_000_000  # that a model will store for exact intervals
# Shares of the largest alpha: closely spaced where the best usually lies, then down to no penalty.
ALPHA_SHARES = 10 ** -np.r_[np.arange(16) / 4, np.arange(4, 13)]


def can_batch(algorithm: Algorithm, layout: Layout) -> bool:
    if algorithm.pca is not None or layout.absorbed or layout.width > _WIDEST:
        return False
    is_plain = algorithm.standardize and algorithm.fit_intercept and not algorithm.keeps_signs
    is_ols = isinstance(algorithm, LeastSquares) and not algorithm.positive
    return is_ols or (isinstance(algorithm, Penalised) and is_plain)


@dataclass(frozen=True)
class Batcher:
    algorithm: Algorithm
    pooled: Blueprint
    usual_weight: float  # of a group
    alpha_share: float | None = None  # of each group's largest alpha, if alpha was tuned

    def fit(self, rows: SortedRows, progress: Progress) -> Members:
        is_small = len(rows.groups) * self.pooled.layout.width**2 <= _MOST_INVERSE_CELLS
        work = partial(self._fit_batch, rows, is_small)
        return Members.joined(list(self._by_batch(work, rows, progress)))

    def held_out_errors(self, rows: SortedRows, held_out: SortedRows, progress: Progress) -> Floats:
        """The SSE for each of `ALPHA_SHARES`. Both sets of rows are of the same groups."""
        work = partial(self._score_batch, rows, held_out)
        return np.asarray(np.sum(list(self._by_batch(work, rows, progress)), axis=0))

    def _by_batch(
        self, work: Callable[[tuple[int, int]], Result], rows: SortedRows, progress: Progress
    ) -> Iterator[Result]:
        width = self.pooled.layout.width + 1
        cells = np.cumsum(width * (rows.sizes + width + len(ALPHA_SHARES)))
        firsts = np.unique(cells // _BATCH_CELLS, return_index=True)[1].tolist()
        batches = list(zip(firsts, [*firsts[1:], len(cells)], strict=True))
        for done, result in enumerate(in_parallel(work, batches), 1):
            progress(done / len(batches))
            yield result

    def _fit_batch(self, rows: SortedRows, with_inverses: bool, ends: tuple[int, int]) -> Members:
        batch = _Batch(rows.stretch(*ends), self.pooled, self.algorithm.fit_intercept)
        count = len(batch.means)
        if not isinstance(self.algorithm, Penalised):
            return batch.least_squares(with_inverses)
        if self.alpha_share is None:
            alphas = np.full(count, self.algorithm.alpha, float)
        else:
            alphas = self.alpha_share * self._largest_alphas(batch)
        paths, converged = self.algorithm.solve_groups(*batch.penalised(), alphas[:, None])
        members = batch.members(paths[:, 0] * batch.factors[:, :-1])
        return replace(members, converged=converged, params=[{"alpha": a} for a in alphas.tolist()])

    def _score_batch(self, rows: SortedRows, held_out: SortedRows, ends: tuple[int, int]) -> Floats:
        assert isinstance(self.algorithm, Penalised)
        batch = _Batch(rows.stretch(*ends), self.pooled, intercept=True)
        alphas = np.outer(self._largest_alphas(batch), ALPHA_SHARES)
        paths, _ = self.algorithm.solve_groups(*batch.penalised(), alphas)
        paths = np.concatenate([paths, -np.ones_like(paths[..., :1])], axis=2)
        scatters = scatters_of(batch.runs_of(held_out.stretch(*ends)), batch.means, batch.factors)
        return np.asarray(np.maximum(((paths @ scatters) * paths).sum(axis=2), 0).sum(axis=0))

    def _largest_alphas(self, batch: "_Batch") -> Floats:
        assert isinstance(self.algorithm, Penalised)
        return self.algorithm.largest_alphas(self.usual_weight, batch.sds[:, -1])


class _Batch:
    """Some groups' designs. `means`, `sds` and `factors` are (groups, width + 1): the response is
    their last column."""

    def __init__(self, rows: SortedRows, pooled: Blueprint, intercept: bool) -> None:
        self.rows, self.pooled, self.intercept = rows, pooled, intercept
        means, _, lows, highs = rows.spreads
        is_blank = np.isnan(means)
        means = np.where(is_blank, pooled.means, means)
        factors = np.where(is_blank, 0, scale_factors(lows, highs, intercept))
        self.scales = GroupScales(centres=means * intercept, factors=factors, means=means)
        self.runs = self.runs_of(rows)
        self.means, self.sds, _, _ = spreads_of(self.runs)
        self.varies = (self.sds > CONSTANT * np.abs(self.means))[:, :-1]
        scaled = np.where(pooled.layout.is_numeric, 1 / self.sds[:, :-1], 1)
        self.factors = np.column_stack([np.where(self.varies, scaled, 0), np.ones(len(means))])

    def runs_of(self, own: SortedRows) -> Runs:
        rows = own.rows
        design = self.scales.design(
            self.pooled, rows.numbers, rows.codes, own.places, compact=False, spare=1
        )
        design[:, -1] = rows.response
        return own.runs(design)

    def penalised(self) -> tuple[Floats, Floats]:
        """Each group's standardised scatter, and its weight."""
        weights = np.add.reduceat(self.runs.weights, self.runs.starts[:-1])
        return scatters_of(self.runs, self.means, self.factors), weights

    def least_squares(self, with_inverses: bool) -> Members:
        layout, means = self.pooled.layout, self.means[:, :-1]
        usable = self.varies if self.intercept else self.varies | (means != 0)
        usable = usable & listed_terms(layout, means, penalised=False, intercept=self.intercept)
        order = np.argsort(precedence(layout), kind="stable")
        noise = rounding_noise(self.scales.means, self.scales.factors)
        solved = solve_each(self.runs, self.means * self.intercept, usable, order, noise)
        members = self.members(solved.slopes)
        if not with_inverses:
            return members
        return replace(
            members, inverses=solved.inverses.reshape(len(means), -1), ranks=solved.ranks
        )

    def members(self, slopes: Floats) -> Members:
        scales, means = self.scales, self.means[:, :-1]
        intercepts = (self.means[:, -1] - (means * slopes).sum(axis=1)) * self.intercept
        return Members(
            *(self.rows.groups, scales.centres, scales.factors, scales.means, means),
            converged=np.ones(len(means), np.bool_),
            params=[{}] * len(means),
            linear=np.column_stack([intercepts, slopes]),
        )
