import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.solvers.landmarks import draw, solve_ridge


@pytest.mark.parametrize(("in_float32", "tolerance"), [(False, 1e-6), (True, 1e-3)])
@pytest.mark.parametrize("n", [1, 20_000])
def test_ridge_by_blocks_solves_the_normal_equations(n, in_float32, tolerance):
    rng = np.random.default_rng(0)
    features, weights = 3 + rng.normal(size=(n, 6)), rng.uniform(0.5, 1.5, n)
    target, root = features[:, 0] + rng.normal(size=n), rng.normal(size=(9, 6))
    design = np.column_stack([np.ones(n), features])
    normal = design.T * weights @ design + np.pad(root.T @ root, (1, 0))
    found = solve_ridge(features.__getitem__, target, weights, root.T @ root, in_float32=in_float32)
    wanted = np.linalg.solve(normal, weights * target @ design)
    assert_allclose(found.coefficients, wanted, atol=tolerance)
    assert_allclose(found.factor @ found.factor.T, normal, rtol=tolerance)


def test_rows_are_drawn_once_each_and_by_their_chances():
    rng, chances = np.random.default_rng(0), np.array([1, 0, 3, 6.0])
    assert sorted(draw(chances, 9, rng)) == [0, 2, 3]
    firsts = [draw(chances, 2, rng)[0] for _ in range(3000)]
    assert_allclose(np.bincount(firsts) / 3000, chances / 10, atol=0.03)
