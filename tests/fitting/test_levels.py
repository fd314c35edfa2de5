"""Categories with very many levels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.data.context import RunContext
from leastwise.fitting import levels
from leastwise.model.model import Model
from tests.in_process import fit, mixed, predict, warnings_of


@pytest.mark.parametrize("algorithm", ["ols", "ridge", "lasso"])
def test_thousands_of_levels_are_fitted_exactly_in_little_memory(algorithm):
    estimates = []
    context = RunContext(reserve_memory=estimates.append)
    model = fit(*mixed(0, n=40_000, levels=4000), algorithm=algorithm, context=context)
    assert len(model.coefficients) > 3990
    assert model.metrics.cv.rmse < 1.2
    assert max(estimates) < 50e6


@pytest.mark.parametrize("slip", ["YORK", "York.", "Ｙｏｒｋ"])
def test_spellings_of_a_level_are_merged_and_pointed_out(slip):
    model = fit({"town": ["Leeds", "York"] * 5 + [slip]}, np.arange(11.0))
    [warning] = model.warnings
    assert (warning.code, list(model.coefficients)) == ("merged_levels", ["town[York]"])
    assert repr(slip) in warning.message


def test_codes_that_may_be_one_are_pointed_out():
    [warning] = fit({"grade": ["A", "B"] * 5 + ["a"]}, np.arange(11.0)).warnings
    assert (warning.code, warning.column) == ("similar_levels", "grade")


def test_rare_levels_share_a_term():
    towns = ["a"] * 6 + ["z"] * 5 + ["b", "b", "c", None]
    y = [1] * 6 + [2] * 5 + [7, 8, 9, 4]
    model = Model.from_json(fit({"town": towns}, y, max_levels=2, features=["town"]).to_json())
    assert model.coefficients == pytest.approx(
        {"town[z]": 1, "town[(other)]": 7, "town[(missing)]": 3}
    )
    assert model.features[0].levels == ["a", "z", "b", "c"]
    assert "rare_levels" in warnings_of(model)
    assert_allclose(predict(model, {"town": ["c", "b", None, "z"]}), [8, 8, 4, 2])


@pytest.mark.parametrize(
    ("options", "n_terms"), [({"pca": 2}, 2 + 250), ({"interactions": ["a:town"]}, 2 + 2 * 250)]
)
def test_a_fit_that_needs_a_column_a_level_gets_as_many_as_it_can_afford(options, n_terms):
    model = fit(*mixed(0, n=32_000, levels=3000), cv=0, **options)
    assert len(model.coefficients) == n_terms
    assert len(model.features[2].levels) == 3000


@pytest.mark.parametrize("covariance", ["hc3", "newey_west"])
def test_robust_errors_beside_groups(covariance, monkeypatch):
    data, y = mixed(0, n=600, levels=150)
    dense = fit(data, y, covariance=covariance).inference
    monkeypatch.setattr(levels, "_ALWAYS_AFFORDABLE", 100)
    grouped = fit(data, y, covariance=covariance).inference
    for name in "ab":
        assert dict(grouped.coefficients[name]) == pytest.approx(dict(dense.coefficients[name]))
    assert (grouped.intercept, grouped.coefficients["town[t009]"]) == (None, None)


def test_a_column_that_the_groups_determine_is_named_with_them():
    data, y = mixed(0, n=900, levels=150)
    data["b"] = np.sin([int(town[1:]) for town in data["town"]])
    [warning] = fit(data, y).warnings
    assert warning.message.startswith("'b' depends on the terms before it and the levels of 'town'")
