import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastwise import cores
from leastwise.solvers.kernels import Expansion, Kernel, Laplace, kernel_matrix
from leastwise.solvers.laplace_sums import LaplaceExpansion

KERNELS = [Kernel("rbf", 0.3), Kernel("poly", 0.2), Kernel("poly", 0.5, degree=6, coef0=-0.5)]


def kernel_sums(kernel, rows, vectors, coefficients):
    return Expansion(kernel, vectors, coefficients)(rows)


def in_extended_precision(kernel, rows, vectors):
    a, b = rows.astype(np.longdouble)[:, None], vectors.astype(np.longdouble)
    if kernel.name == "rbf":
        return np.exp(-kernel.gamma * ((a - b) ** 2).sum(axis=2))
    return (kernel.gamma * (a * b).sum(axis=2) + kernel.coef0) ** kernel.degree


def sample(n, m, p):
    random = np.random.default_rng(0)
    return random.normal(size=(n, p)), random.normal(size=(m, p)), random.normal(size=m)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 256, 4), (40, 300, 13), (3, 513, 0)], ids=str)
def test_sums_are_right_to_rounding(kernel, shape):
    rows, vectors, coefficients = sample(*shape)
    matrix = in_extended_precision(kernel, rows, vectors)
    errors = kernel_sums(kernel, rows, vectors, coefficients) - matrix @ coefficients
    assert (np.abs(errors) <= 1e-14 * (np.abs(matrix) @ np.abs(coefficients))).all()


def test_the_exponential_is_right_over_its_whole_range():
    rows = np.linspace(0, 24, 5000)[:, None]
    values = kernel_sums(Kernel("rbf", 1), rows, np.zeros((1, 1)), np.ones(1))
    assert_allclose(values, np.exp(-(rows[:, 0] ** 2)), rtol=1e-15)


def test_a_row_far_from_every_vector_sums_to_zero():
    rows = np.array([[30.0], [1e100], [1e308]])
    assert not kernel_sums(Kernel("rbf", 1), rows, np.zeros((1, 1)), np.ones(1)).any()


def test_an_offset_costs_no_digits():
    rows, vectors, coefficients = (np.round(part * 64) / 64 for part in sample(20, 50, 3))
    moved = kernel_sums(KERNELS[0], rows + 1.7e9, vectors + 1.7e9, coefficients)
    assert_array_equal(moved, kernel_sums(KERNELS[0], rows, vectors, coefficients))


@pytest.mark.parametrize("kernel", KERNELS[:2], ids=str)
def test_a_sum_depends_on_neither_its_batch_nor_the_cores(kernel, monkeypatch):
    rows, vectors, coefficients = sample(3000, 1500, 5)
    together = kernel_sums(kernel, rows, vectors, coefficients)
    assert kernel_sums(kernel, rows[-1:], vectors, coefficients)[0] == together[-1]
    monkeypatch.setattr(cores, "core_count", lambda: 1)
    assert_array_equal(
        kernel_sums(kernel, np.asfortranarray(rows), vectors, coefficients), together
    )


@pytest.mark.parametrize(("n", "m"), [(3, 0), (0, 3)])
def test_no_vectors_or_no_rows(n, m):
    assert_array_equal(kernel_sums(KERNELS[0], *sample(n, m, 2)), np.zeros(n))


@pytest.mark.parametrize("n_capped", [0, 2, 7])
@pytest.mark.parametrize("spread", [0.2, 30, 1000])  # too wide to factor, in part or in whole
def test_laplace_sums_match_the_formula_in_any_batch(n_capped, spread):
    rows, vectors, coefficients = sample(700, 300, 7)
    vectors *= spread
    rows = vectors[np.arange(700) % 300] + rows / 3
    rows[0, -1] = 1e300
    for points in (rows, vectors):
        points[:, :n_capped] = np.sign(points[:, :n_capped]) * 0.3
    kernel = Laplace(np.where(np.arange(7) < n_capped, 0.4, 1e6))
    distances = np.abs(rows.astype(np.longdouble)[:, None] - vectors)
    matrix = np.exp(-np.minimum(distances, kernel.caps).sum(axis=2)).astype(float)
    assert_allclose(kernel_matrix(kernel, rows, vectors), matrix, rtol=1e-12, atol=1e-250)
    expansion = LaplaceExpansion(kernel, vectors, coefficients, 2.0)
    together = expansion(rows)
    assert_allclose(together, 2 + matrix @ coefficients, rtol=0, atol=1e-12)
    assert_array_equal([expansion(row[None])[0] for row in rows[:50]], together[:50])
