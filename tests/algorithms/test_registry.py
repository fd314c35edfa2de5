"""What the rest of the service takes on trust from each algorithm's declarations."""

import ast
from pathlib import Path

import numpy as np
import pytest

import leastwise
from leastwise.algorithms.registry import APPROACHES, FitOptions
from leastwise.data.subset import Subset
from tests.in_process import correlated, fit


@pytest.mark.parametrize("key", [key for key in APPROACHES if key != "auto"])
def test_needs_rows_is_true_to_what_it_does(key, monkeypatch):
    loads, load = [], Subset.load
    monkeypatch.setattr(Subset, "load", lambda subset: loads.append(1) or load(subset))
    X, y = correlated(0, 60)
    fit(X, np.abs(y).round(), algorithm=key)
    assert bool(loads) == FitOptions(algorithm=key).approach().needs_rows


def test_algorithms_that_share_an_option_define_it_alike():
    for name in FitOptions.model_fields.keys() - {"algorithm"}:
        fields = [own.model_fields[name] for own in APPROACHES.values() if name in own.model_fields]
        assert len({(repr(f.annotation), repr(f.default), f.description) for f in fields}) <= 1, (
            name
        )


def test_no_code_compares_an_algorithms_name():
    names = set(APPROACHES) - {"auto"}  # which is also a value of other options
    for file in Path(leastwise.__file__).parent.rglob("*.py"):
        comparisons = (
            n for n in ast.walk(ast.parse(file.read_text())) if isinstance(n, ast.Compare)
        )
        for node in (part for comparison in comparisons for part in ast.walk(comparison)):
            assert getattr(node, "value", None) not in list(names), f"{file}:{node.lineno}"
