"""A model for each group, in each export."""

import numpy as np
import onnx
import pytest

from leastwise.export import export
from tests.export.engines import in_onnx
from tests.export.test_export import HOUSES, assert_agrees, fitted
from tests.in_process import fit, shops

SHOPS = HOUSES | {"shop": ["tiny", None, None] + [f"s{row % 4}" for row in range(297)]}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": ["roof"]},
        {"algorithm": "lasso", "alpha": 3, "degree": 2, "interactions": ["plot:roof"]},
        {"smooth": ["plot"], "log": ["area", "y"]},
        {"algorithm": "poisson", "exposure": "rooms"},
        {"algorithm": "gam", "features": ["area", "town", "plot"]},
    ],
    ids=str,
)
def test_each_row_gets_its_groups_model(run, options):
    assert_agrees(run, fitted(SHOPS, by="shop", cv=0, **options), SHOPS)


def test_kernels():
    assert_agrees(in_onnx, fitted(SHOPS, by="shop", algorithm="svr", cv=0), SHOPS)


def test_the_graph_does_not_grow_with_the_groups():
    def nodes(count):
        model = fit(*shops(0, count), by="shop")
        return len(onnx.load_from_string(export(model, "onnx").content).graph.node)

    assert nodes(100) < 1.5 * nodes(5)


def test_a_level_that_the_group_lacked(run):
    lacking = np.where(np.array(SHOPS["shop"]) == "s1", "York", SHOPS["town"]).tolist()
    assert_agrees(run, fitted(SHOPS | {"town": lacking}, by="shop"), SHOPS)


def test_an_unseen_group_has_no_prediction(run):
    rows = {name: cells[3:5] for name, cells in SHOPS.items()} | {"shop": ["s0", "new"]}
    assert np.isnan(run(fitted(SHOPS, by="shop"), rows)).tolist() == [False, True]
