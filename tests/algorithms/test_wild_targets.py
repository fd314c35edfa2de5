"""A robust fit does not care how far away an outlier is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.errors import Invalid
from tests.in_process import fit, predict, slopes, warnings_of

ROBUST = {
    "huber": {"algorithm": "huber"},
    "linear svr": {"algorithm": "svr", "kernel": "linear"},
    "rbf": {"algorithm": "svr"},
}


def line(n=300):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, n)
    return x[:, None], 1 + 3 * x + rng.normal(size=n) / 10


@pytest.mark.parametrize("options", ROBUST.values(), ids=ROBUST)
@pytest.mark.parametrize("fill", [1e6, -1e20, 9.97e36])
@pytest.mark.parametrize("count", [1, 20])
def test_fill_values_leave_the_line(options, fill, count):
    X, y = line()
    y[:count] = fill
    model = fit(X, y, **options)
    assert model.solver.converged
    assert_allclose(predict(model, [[-1.0], [0], [1]]), [-2, 1, 4], atol=0.08)


@pytest.mark.parametrize("name", ["huber", "linear svr"])
def test_a_far_target_that_the_features_explain_is_fitted(name):
    X, y = line()
    X[0], y[0] = 1e5, 3e5
    options = ROBUST[name] | ({"C": 1e6, "epsilon": 0.01} if name == "linear svr" else {})
    assert predict(fit(X, y, **options), X[:1]) == pytest.approx(3e5, rel=1e-4)


def test_huber_on_an_exact_line_with_an_outlier():
    x = np.arange(20.0)
    model = fit(x[:, None], np.append(2 * x[:-1], 900), algorithm="huber")
    assert (model.solver.converged, model.params["scale"]) == (True, 0)
    assert_allclose(slopes(model), [2], atol=1e-9)
    assert "exact_fit" in warnings_of(model)


def test_weights_that_underflow_count_as_zero():
    X, y = line(2000)
    fading = 0.5 ** np.arange(len(y))
    assert_allclose(slopes(fit(X, y, fading)), slopes(fit(X[:99], y[:99], fading[:99])))
    with pytest.raises(Invalid, match="weight under"):
        fit(X, y, np.full(len(y), 1e-320))
