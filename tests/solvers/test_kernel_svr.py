import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from sklearn.svm import SVR

from leastwise import cores
from leastwise.arrays import no_progress
from leastwise.errors import Invalid
from leastwise.solvers import kernel_svr
from leastwise.solvers.kernels import Kernel

RBF, POLY = Kernel("rbf", 0.2), Kernel("poly", 0.2)


def friedman(n):
    X, y = make_friedman1(n, 5, noise=1, random_state=0)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def solve(X, y, weights=None, kernel=RBF, **options):
    usual = {"C": 5, "epsilon": 0.3, "tol": 1e-3, "max_iter": None, "progress": no_progress}
    return kernel_svr.solve_kernel_svr(X, y, weights, kernel, **usual | options)


def assert_optimal(X, y, weights=None, kernel=RBF, *, C=5, epsilon=0.3, tol=1e-3):
    """Solve, then check feasibility, the KKT conditions and the gap from the whole matrix."""
    solution = solve(X, y, weights, kernel, C=C, epsilon=epsilon, tol=tol)
    if kernel.name == "rbf":
        K = np.exp(-kernel.gamma * cdist(X, X, "sqeuclidean"))
    else:
        K = (kernel.gamma * X @ X.T + kernel.coef0) ** kernel.degree
    beta, bounds = np.zeros(len(y)), C * (np.ones(len(y)) if weights is None else weights)
    beta[solution.support] = solution.dual
    errors, slack = y - K @ beta - solution.intercept, 1.1 * tol * y.std()
    below_bound = np.abs(beta) < bounds * (1 - 1e-12)

    assert solution.converged
    assert (np.abs(beta) <= bounds * (1 + 1e-12)).all()
    assert abs(beta.sum()) <= 1e-12 * np.abs(beta).sum()
    assert (np.abs(errors[below_bound]) <= epsilon + slack).all()
    assert ((errors * np.sign(beta))[solution.support] >= epsilon - slack).all()
    assert_allclose(solution.fitted, y - errors, atol=1e-5)
    primal = beta @ K @ beta / 2 + bounds @ np.maximum(np.abs(errors) - epsilon, 0)
    dual = y @ beta - epsilon * np.abs(beta).sum() - beta @ K @ beta / 2
    assert solution.duality_gap == pytest.approx((primal - dual) / primal, abs=1e-6)
    return solution


@pytest.mark.parametrize(("kernel", "n"), [(RBF, 200), (RBF, 2000), (POLY, 200)], ids=str)
def test_agrees_with_libsvm(kernel, n):
    X, y = friedman(n)
    solution = assert_optimal(X, y, kernel=kernel, tol=1e-7)
    reference = SVR(kernel=kernel.name, gamma=0.2, coef0=1, C=5, epsilon=0.3, tol=1e-7).fit(X, y)
    assert_allclose(solution.fitted, reference.predict(X), atol=1e-3)
    assert_array_equal(solution.support, reference.support_)
    assert solution.duality_gap < 1e-6


@pytest.mark.parametrize("kernel", [RBF, POLY], ids=str)
@pytest.mark.parametrize("C", [1e-6, 5, 1e5])
@pytest.mark.parametrize("epsilon", [0, 2])
def test_is_optimal_with_uneven_weights(kernel, C, epsilon):
    weights = np.random.default_rng(0).uniform(0.2, 3, 300)
    assert_optimal(*friedman(300), weights, kernel, C=C, epsilon=epsilon)


@pytest.mark.parametrize("kernel", [RBF, POLY], ids=str)
def test_a_huge_c_on_a_kernel_of_low_rank_takes_few_steps(kernel):
    X, y = friedman(1200)
    assert assert_optimal(X[:, :2], y, kernel=kernel, C=1e6).iterations < 10**6


def test_duplicate_rows_that_disagree():
    X, y = friedman(200)
    assert_optimal(np.repeat(X[:10], 20, axis=0), y, C=1e5, epsilon=0)


def test_weights_are_repeated_rows():
    X, y = friedman(150)
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    weighted = solve(X, y, counts.astype(float), tol=1e-8)
    repeated = solve(X.repeat(counts, axis=0), y.repeat(counts), tol=1e-8)
    assert_allclose(weighted.fitted.repeat(counts), repeated.fitted, atol=1e-5)


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e9, 1e200])
def test_units_and_offsets_do_not_matter(unit):
    X, y = friedman(150)
    options = {"C": 5 * unit, "epsilon": 0.3 * unit, "tol": 1e-8}
    moved = solve(X * 1e3 + 1e9, (y + 1e6) * unit, None, Kernel("rbf", 0.2e-6), **options)
    assert_allclose(moved.fitted / unit - 1e6, solve(X, y, tol=1e-8).fitted, atol=1e-5)


def test_neither_the_cache_nor_the_cores_change_the_answer(monkeypatch):
    X, y = friedman(1500)
    usual = solve(X, y)
    monkeypatch.setattr(kernel_svr, "CACHE_BYTES", 1)
    monkeypatch.setattr(cores, "core_count", lambda: 1)
    assert_array_equal(solve(X, y).dual, usual.dual)


@pytest.mark.parametrize(
    ("y", "epsilon", "fitted"),
    [([7], 0, [7]), ([0.1] * 3, 0, [0.1] * 3), ([1, 3], 0, [1, 3]), ([1, 2, 5], 1e300, [3] * 3)],
)
def test_tiny_and_flat_problems(y, epsilon, fitted):
    solution = solve(np.eye(len(y)), np.array(y, float), epsilon=epsilon)
    assert solution.converged
    assert_allclose(solution.fitted, fitted)


@pytest.mark.parametrize("scale", [1e4, 1e60])
def test_a_badly_scaled_polynomial_is_refused(scale):
    X, y = friedman(200)
    with pytest.raises(Invalid, match="standardize=true"):
        solve((X + 10) * scale, y, kernel=POLY)


def test_stopping_short_is_reported():
    X, y = friedman(100)
    capped = solve(X, y, max_iter=10)
    assert (capped.converged, capped.iterations) == (False, 10)
    assert not solve(X, y, tol=1e-30).converged


def test_progress_rises_and_can_cancel():
    shares = []
    solve(*friedman(1500), progress=shares.append)
    assert shares == sorted(shares)
    assert 0 <= shares[0] < 0.5 < shares[-1] <= 1
    with pytest.raises(ZeroDivisionError):
        solve(*friedman(100), progress=lambda _: 1 / 0)
