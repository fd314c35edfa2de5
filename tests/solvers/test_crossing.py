"""Several absorbed categories, against numpy on their 0/1 columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.solvers.least_squares import solve_least_squares
from leastwise.solvers.summary import merge, summarise


def problem(seed):
    """So few rows that levels are often absent, alone or cut off."""
    rng = np.random.default_rng(seed)
    sizes = tuple(rng.integers(2, 40, size=rng.integers(2, 6)).tolist())
    n = int(rng.integers(5, 2 * sum(sizes)))
    strata = (rng.integers(sizes, size=(n, len(sizes))) + np.cumsum(sizes) - sizes).astype(np.int32)
    D = np.eye(sum(sizes))[strata].sum(axis=1)
    X, y, weights = rng.normal(size=(n, 2)), rng.normal(size=n), 10 ** rng.uniform(-1, 1, n)
    halves = np.array_split(np.arange(n), 2)
    summary = merge([summarise(X, y, weights, strata, sizes, False, rows) for rows in halves])
    return summary, X, y, weights, strata, D


@pytest.mark.parametrize("seed", range(30))
def test_the_rank_and_the_fit_are_those_of_the_columns(seed):
    summary, X, y, weights, strata, D = problem(seed)
    assert summary.n_intercepts == np.linalg.matrix_rank(D)
    solved, columns, roots = solve_least_squares(summary), np.hstack([D, X]), np.sqrt(weights)
    assert summary.n_intercepts + solved.rank == np.linalg.matrix_rank(columns)
    fits = solved.fits()
    wanted = columns @ np.linalg.lstsq(columns * roots[:, None], y * roots)[0]
    assert_allclose(
        X @ fits.slopes[0] + fits.intercepts[0] + fits.effects[0][strata].sum(axis=1),
        wanted,
        atol=1e-6,
    )


@pytest.mark.parametrize("seed", range(5))
def test_errors_and_added_columns_need_no_rows(seed):
    summary, X, y, weights, _, D = problem(seed)
    rng = np.random.default_rng(seed)
    slopes, intercepts, effects = (rng.normal(size=shape) for shape in [(3, 2), 3, (3, D.shape[1])])
    errors = y[:, None] - X @ slopes.T - intercepts - D @ effects.T
    assert_allclose(summary.squared_errors(slopes, intercepts, effects), weights @ errors**2)
    wanted = np.cov(np.column_stack([X, y, D @ effects.T]).T, aweights=weights, ddof=0)
    assert_allclose(summary.with_effects(effects.T).pooled().scatter(), wanted * weights.sum())
