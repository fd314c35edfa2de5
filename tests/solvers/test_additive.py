"""The parts of the additive solver, against numpy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator
from scipy.stats import multivariate_normal

from leastwise.solvers.additive.bases import learn_basis
from leastwise.solvers.additive.design import Design, Effect
from leastwise.solvers.additive.grids import Axis, Grid, Grids
from leastwise.solvers.additive.posterior import Posterior
from leastwise.solvers.additive.sample import Sample
from leastwise.solvers.additive.trend import carried_on


def test_grids_interpolate_and_stay_level_beyond_their_knots():
    rng = np.random.default_rng(0)
    axes = tuple(Axis(column, np.sort(rng.normal(size=n))) for column, n in enumerate((7, 4)))
    curve, surface, X = rng.normal(size=8), rng.normal(size=(8, 5)), 2 * rng.normal(size=(600, 2))
    values = Grids([Grid(axes[:1], curve), Grid(axes, surface)]).each(X)
    assert_allclose(values[:, 0], np.interp(X[:, 0], axes[0].knots, curve[1:]))
    held = np.column_stack([np.clip(X[:, a.column], *a.knots[[0, -1]]) for a in axes])
    wanted = RegularGridInterpolator([axis.knots for axis in axes], surface[1:, 1:])(held)
    assert_allclose(values[:, 1], wanted)


def test_a_gap_or_an_unlisted_code_takes_slot_zero():
    grid = Grid((Axis(0, np.array([2.0, 5]), discrete=True),), np.array([9.0, 20, 50]))
    codes = np.array([np.nan, -2, 2, 3, 5, 6])[:, None]
    assert Grids([grid]).total(codes).tolist() == [9, 9, 20, 9, 50, 9]


@pytest.fixture(scope="module")
def problem():
    """A design of two curves and their pair, and its dense matrix."""
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.lognormal(size=500), rng.integers(4, size=500)])
    X[::11, 0] = np.nan
    sample = Sample(X, np.cos(X[:, 1]) + rng.normal(size=500), rng.uniform(0.5, 1.5, 500))
    bases = learn_basis(sample, 0, "number", 6), learn_basis(sample, 1, "level", 4)
    effects = [Effect(bases[:1]), Effect(bases[1:]), Effect(bases)]
    units = [(effect, unit) for effect in effects for unit in np.eye(len(effect.spectra))]
    terms = Grids([effect.grid(unit) for effect, unit in units]).each(X)
    design = Design(effects, [np.arange(len(effect.spectra)) for effect in effects])
    return sample, effects, design, np.column_stack([np.ones(500), terms])


def test_sums_of_products_match_the_dense_design(problem):
    sample, effects, design, Z = problem
    products = design.products(sample, sample.target[None])
    assert_allclose(products.gram, np.tril(Z.T * sample.weights @ Z), atol=0.01)
    pulls = sample.weights * sample.target
    assert_allclose(products.moments[0], pulls @ Z, atol=0.001)
    by_histogram = np.concatenate([effect.products(sample, pulls) for effect in effects])
    assert_allclose(by_histogram, pulls @ Z[:, 1:], atol=1e-9)


def test_the_posterior_is_that_of_a_gaussian_model(problem):
    sample, _, design, Z = problem
    y, w, products = sample.target, sample.weights, design.products(sample, sample.target[None])
    variances = np.geomspace(0.1, 0.001, design.size - 1)
    posterior = Posterior.solve(products, variances, 1.0)
    inverse = np.linalg.inv(Z.T * w @ Z + np.diag(np.append(0, 1 / variances)))
    assert_allclose(posterior.coefficients[0], inverse @ (w * y @ Z), atol=1e-4)
    leverages = w * np.einsum("ij,jk,ik->i", Z, inverse, Z)
    assert_allclose(posterior.leverages(design, sample), leverages, rtol=0.005)
    assert posterior.freedom == pytest.approx(leverages.sum(), rel=0.002)

    def likelihood(variances):
        """At the best scale of the whole covariance."""
        covariance = np.diag(1 / w) + Z * np.append(1e4, variances) @ Z.T
        scale = y @ np.linalg.solve(covariance, y) / len(y)
        return multivariate_normal(cov=scale * covariance).logpdf(y)

    gain = posterior.likelihood - Posterior.solve(products, variances / 30, 1.0).likelihood
    assert gain == pytest.approx(likelihood(variances) - likelihood(variances / 30), abs=0.05)


def test_a_steady_trend_goes_on_and_one_that_has_ended_does_not():
    days, ahead = np.linspace(0, 100, 21), np.array([[-20.0], [120], [1e6]])

    def forecast(values):
        return Grids([carried_on(Grid((Axis(0, days),), np.append(0, values)))]).total(ahead)

    assert_allclose(forecast(days)[:2], [-20, 120], atol=0.6)
    assert forecast(days)[2] < 1200
    assert_allclose(forecast(np.minimum(days, 50))[1:], 50)
