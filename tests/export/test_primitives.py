"""Primitives that need more than one operator, in each engine, against numpy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.features.expressions import Input, Operation, interpolate
from leastwise.model.predictor import Predictor
from tests.in_process import fit

X = np.arange(-40, 41) / 4


@pytest.fixture
def value_of(run, monkeypatch):
    def evaluate(expression):
        model = fit({"x": X}, X, cv=0)
        monkeypatch.setattr(Predictor, "expression", lambda _: expression)
        return run(model, {"x": X.tolist()})

    return evaluate


def test_floor(value_of):
    assert_allclose(value_of(Operation("floor", (Input("x"),))), np.floor(X))


@pytest.mark.parametrize("count", [1, 2, 9, 400])
def test_interpolate(count, value_of):
    knots, heights = np.linspace(-8, 8, count), np.random.default_rng(0).normal(size=count)
    values = value_of(interpolate(Input("x"), knots, heights))
    assert_allclose(values, np.interp(X, knots, heights), atol=1e-12)
