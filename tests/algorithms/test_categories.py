"""Categories in least squares, against statsmodels on 0/1 columns."""

import numpy as np
import pytest

from tests.in_process import fit


def aliased(model):
    return {warning.column for warning in model.warnings if warning.code == "aliased"}


@pytest.mark.parametrize("covariance", ["classical", "hc3"])
@pytest.mark.parametrize("n_firms", [12, 100, 101])
@pytest.mark.parametrize("order", [1, -1])
def test_a_column_fixed_within_each_level_is_aliased(n_firms, covariance, order):
    rng = np.random.default_rng(0)
    firm, x = np.arange(5 * n_firms) // 5, rng.normal(size=5 * n_firms)
    columns = {
        "region": np.char.mod("r%d", firm % 3),
        "size": rng.normal(size=n_firms)[firm],
        "firm": np.char.mod("f%d", firm),
        "x": x,
    }
    y = x + columns["size"] + rng.normal(size=len(x))
    model = fit(dict(list(columns.items())[::order]), y, covariance=covariance, cv=0)
    assert aliased(model) == {"size", "region"}
    for term in ("size", "region[r1]", "region[r2]"):
        assert model.coefficients[term] == 0
        assert model.inference.coefficients[term] is None
    assert model.inference.df_residual == 4 * n_firms - 1
