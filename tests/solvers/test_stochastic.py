import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.arrays import no_progress
from leastwise.errors import Invalid
from leastwise.solvers.stochastic import descend_stochastically


def sample(n=300, p=4, shared=0.0, power=1):
    random = np.random.default_rng(0)
    X = (random.normal(size=(n, p)) + shared * random.normal(size=(n, 1))) ** power
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, X @ random.normal(size=p) + random.normal(size=n) + 4


def descend(X, y, weights=None, **options):
    derived = dict.fromkeys(["learning_rate", "decay", "max_iter", "tol"])
    usual = {"fit_intercept": True, "batch_size": 1, "seed": 0, "progress": no_progress}
    return descend_stochastically(X, y, weights, **derived | usual | options)


CASES = {
    "plain": (*sample(), None),
    "correlated": (*sample(p=8, shared=5), None),
    "heavy tails": (*sample(power=7), None),
    "uneven weights": (*sample(), np.random.default_rng(1).lognormal(sigma=1.5, size=300)),
    "collinear": (np.tile(sample()[0], 2), sample()[1], None),
    "wide": (*sample(20, 60), None),
    "two rows": (*sample(2, 1), None),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("batch_size", [1, 32, 1000])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_defaults_reach_least_squares(case, batch_size, fit_intercept):
    X, y, weights = CASES[case]
    solution = descend(X, y, weights, batch_size=batch_size, fit_intercept=fit_intercept)
    terms = np.column_stack([X, np.full(len(y), float(fit_intercept))])
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    best = terms @ np.linalg.lstsq(terms * roots[:, None], y * roots)[0]
    fitted = X @ solution.coefficients + solution.intercept
    variance = np.cov(y, aweights=weights, ddof=0)

    assert solution.converged
    assert fit_intercept or solution.intercept == 0
    assert np.average((fitted - best) ** 2, weights=weights) <= 1.001 * solution.tol * variance
    assert len(solution.loss_history) == solution.iterations
    assert solution.loss_history[-1] == pytest.approx(
        np.average((y - fitted) ** 2, weights=weights)
    )


def test_the_update_is_the_documented_one():
    X, y = sample()
    options = {"batch_size": len(y), "learning_rate": 0.01, "decay": 0.5, "max_iter": 3}
    solution = descend(X, y, fit_intercept=False, **options)
    w = np.zeros(4)
    for epoch in range(3):
        w -= 0.01 / (1 + 0.5 * epoch) * 2 * X.T @ (X @ w - y) / len(y)
    assert_allclose(solution.coefficients, w)
    assert (solution.converged, solution.iterations) == (False, 3)


@pytest.mark.parametrize("rate", [1, 50, 1e300])
@pytest.mark.parametrize("batch_size", [1, 32])
def test_divergence_names_a_rate_that_works(rate, batch_size):
    X, y = sample(shared=2)
    with pytest.raises(Invalid, match="diverged") as caught:
        descend(X, y, learning_rate=rate, batch_size=batch_size)
    advised = float(re.search(r"Use learning_rate=(\S+),", str(caught.value))[1])
    assert descend(X, y, learning_rate=advised, batch_size=batch_size).converged


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_offsets_do_not_matter(unit):
    X, y = sample()
    moved = descend(X, (y + 1e6) * unit)
    assert_allclose(moved.coefficients / unit, descend(X, y).coefficients, rtol=1e-6)


def test_the_seed_decides_the_path():
    first, again, other = (descend(*sample(), seed=seed).loss_history for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(1, 2), (5, 2), (5, 0)], ids=str)
def test_nothing_to_learn(shape, fit_intercept):
    solution = descend(np.zeros(shape), np.full(shape[0], 0.1), fit_intercept=fit_intercept)
    assert solution.converged
    assert solution.intercept == (0.1 if fit_intercept else 0)


def test_progress_rises():
    shares = []
    descend(*sample(shared=5), progress=shares.append)
    assert shares == sorted(shares)
    assert 0 <= shares[0] < 0.5 < shares[-1] <= 1
