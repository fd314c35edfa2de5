import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from sklearn.svm import SVR

from leastwise.arrays import no_progress
from leastwise.errors import Invalid
from leastwise.solvers.linear_svr import solve_linear_svr


def sample(n, p):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, p))
    return X, X @ random.normal(size=p) + random.standard_t(3, n) + 4


def with_categories(n):
    X, y = sample(n, 3)
    levels = np.minimum(np.arange(n) // 3, 3)  # three rare levels and a common one
    return np.column_stack([X, X[:, 0], np.eye(4)[levels]]), y + 5 * levels


def solve(X, y, weights=None, **options):
    usual = {"C": 2, "epsilon": 0.3, "tol": 1e-4, "max_iter": None, "progress": no_progress}
    return solve_linear_svr(X, y, weights, **usual | options)


def predictions(solution, X):
    return X @ solution.coefficients + solution.intercept


def assert_optimal(X, y, weights=None, *, C=2, epsilon=0.3):
    """Solve, then build a dual solution from the KKT conditions alone and check the gap."""
    solution = solve(X, y, weights, C=C, epsilon=epsilon)
    w, errors = solution.coefficients, y - predictions(solution, X)
    bounds = C * (np.ones(len(y)) if weights is None else weights)
    beyond = np.abs(errors) - epsilon
    edge = np.abs(beyond) < 1e-4
    beta = np.sign(errors) * bounds * (beyond > 0) * ~edge
    terms = np.column_stack([X, np.ones(len(y))]).T
    if edge.any():
        down, up = (errors < 0) | (epsilon == 0), (errors > 0) | (epsilon == 0)
        limits = ((-bounds * down)[edge], (bounds * up)[edge])
        beta[edge] = lsq_linear(terms[:, edge], np.append(w, 0) - terms @ beta, limits, "bvls").x
    primal = w @ w / 2 + bounds @ np.maximum(beyond, 0)
    dual = y @ beta - epsilon * np.abs(beta).sum() - np.sum((beta @ X) ** 2) / 2
    assert solution.converged
    assert abs(beta.sum()) < 1e-6 * C
    assert abs(primal - dual) < 1e-7 * primal
    assert solution.duality_gap < 1e-8


@pytest.mark.parametrize("data", [sample(201, 5), sample(30, 80), with_categories(101)])
@pytest.mark.parametrize("C", [0.02, 2])
def test_agrees_with_libsvm(data, C):
    X, y = data
    solution = solve(X, y, C=C)
    reference = SVR(kernel="linear", C=C, epsilon=0.3, tol=1e-9).fit(X, y)
    assert_allclose(solution.coefficients, reference.coef_[0], atol=1e-3)
    # With no row on the tube's edge, a short range of intercepts is optimal.
    assert solution.intercept == pytest.approx(reference.intercept_[0], abs=0.01)
    assert solution.n_support == len(reference.support_)


@pytest.mark.parametrize("n", [300, 20_000], ids=["whole", "pooled"])
@pytest.mark.parametrize(("C", "epsilon"), [(1e-3, 0.3), (2, 0), (2, 4), (1e4, 0.3)])
def test_is_optimal(n, C, epsilon):
    assert_optimal(*sample(n, 4), C=C, epsilon=epsilon)
    weights = np.random.default_rng(1).lognormal(size=n)
    assert_optimal(*with_categories(n), weights, C=C, epsilon=epsilon)


def test_weights_are_repeated_rows():
    X, y = sample(150, 4)
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    weighted = solve(X, y, counts.astype(float))
    repeated = solve(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(predictions(weighted, X), predictions(repeated, X), atol=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_offsets_do_not_matter(unit):
    X, y = sample(151, 4)
    moved = solve(X + 1e6, (y + 1e6) * unit, C=2 * unit, epsilon=0.3 * unit)
    assert_allclose(
        predictions(moved, X + 1e6) / unit - 1e6, predictions(solve(X, y), X), atol=1e-6
    )


def test_raw_columns_of_any_scale():
    X, y = sample(301, 4)
    raw = X * [1e9, 1e6, 1e4, 1e3]  # so large that the penalty is nothing, as with a huge C
    solution = solve(raw, y, tol=1e-3)
    assert solution.converged
    assert_allclose(predictions(solution, raw), predictions(solve(X, y, C=1e8), X), atol=1e-4)
    with pytest.raises(Invalid, match="standardize"):
        solve(X * 1e200, y)


@pytest.mark.parametrize(
    ("y", "epsilon", "wanted"),
    [([7], 0, [7]), ([0.1] * 3, 0, [0.1] * 3), ([1, 3], 0, [1, 3]), ([1, 2, 5], 9, [3] * 3)],
)
def test_tiny_and_flat_problems(y, epsilon, wanted):
    X = np.eye(len(y))
    solution = solve(X, np.array(y, float), epsilon=epsilon)
    assert solution.converged
    assert_allclose(predictions(solution, X), wanted)


def test_an_exact_fit_converges():
    X = np.arange(500.0)[:, None] * 1e6
    solution = solve(X, 3e-7 * X[:, 0] + 1, epsilon=0)
    assert solution.converged
    assert_allclose(solution.coefficients, [3e-7])


@pytest.mark.parametrize("n", [100, 20_000])
def test_stopping_short_is_reported(n):
    solution = solve(*sample(n, 4), max_iter=2)
    assert (solution.converged, solution.iterations) == (False, 2)


def test_progress_rises():
    shares = []
    solve(*sample(20_000, 4), progress=shares.append)
    assert shares == sorted(shares)
    assert 0 <= shares[0] < 0.5 < shares[-1] <= 1


def test_weights_that_span_many_orders_take_few_steps():
    X, y = sample(1500, 30)
    solution = solve(X, y, np.random.default_rng(1).lognormal(sigma=6, size=len(y)))
    assert solution.converged
    assert solution.iterations < 80
