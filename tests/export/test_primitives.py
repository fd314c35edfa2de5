"""Primitives that need more than one operator, in each engine, against numpy."""

import sqlite3

import duckdb
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from leastwise.export.onnx import to_onnx
from leastwise.export.sql import to_sql
from leastwise.features.expressions import Input, Operation, interpolate
from leastwise.model.predictor import Predictor
from tests.in_process import fit

X = np.arange(-40, 41) / 4


def in_each_engine(expression, monkeypatch):
    model = fit({"x": X}, X, cv=0)
    monkeypatch.setattr(Predictor, "expression", lambda _: expression)
    yield onnxruntime.InferenceSession(to_onnx(model)).run(None, {"x": X[:, None]})[0].ravel()
    for database in (sqlite3.connect(":memory:"), duckdb.connect()):
        database.execute("CREATE TABLE t (x DOUBLE)")
        database.executemany("INSERT INTO t VALUES (?)", X[:, None].tolist())
        yield np.ravel(database.execute(f"SELECT {to_sql(model.predictor)} FROM t").fetchall())
        database.close()


def test_floor(monkeypatch):
    for values in in_each_engine(Operation("floor", (Input("x"),)), monkeypatch):
        assert_allclose(values, np.floor(X))


@pytest.mark.parametrize("count", [1, 2, 9, 400])
def test_interpolate(count, monkeypatch):
    knots, heights = np.linspace(-8, 8, count), np.random.default_rng(0).normal(size=count)
    for values in in_each_engine(interpolate(Input("x"), knots, heights), monkeypatch):
        assert_allclose(values, np.interp(X, knots, heights), atol=1e-12)
