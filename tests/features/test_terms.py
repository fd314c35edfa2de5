"""Term blocks, against the design matrix written out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.features.blueprint import Blueprint
from leastwise.features.category import Category
from leastwise.features.expressions import Input, Operation, Select
from leastwise.features.layout import Layout
from leastwise.features.unseen import with_absent_levels_averaged, without_absent_levels
from leastwise.tables.table import UNSEEN, Column

NUMBERS = np.array([[1.0, 10], [2, 30], [4, np.nan], [3, 20]])
CODES = np.array([[0, 1], [1, 0], [2, 1], [0, 0]], np.int32)
A, B = (NUMBERS[:, 0] - 2) / 2, (np.array([10, 30, 20, 20]) - 20) / 16
TOWN, ROOF = np.eye(3)[CODES[:, 0]], np.eye(2)[CODES[:, 1]]


def blueprint(**structure):
    def category(name, levels):
        column = Column(name=name, type="category")
        return Category(column=column, levels=levels, rare=[], has_gaps=False)

    layout = Layout(
        target=Column(name="y", type="number"),
        numbers=[Column(name=name, type="number") for name in "ab"],
        categories=[category("town", ["H", "L", "Y"]), category("roof", ["s", "t"])],
        order=["a", "b", "town", "roof"],
        logged=[],
        **{"degree": 1, "interactions": [], "n_absorbed": 0} | structure,
    )
    centres = [2, 20]
    learned = {"centres": centres, "means": centres, "lows": [1, 10], "highs": [4, 30]}
    return Blueprint(layout=layout, factors=[1 / 2, 1 / 16], imputed=[False, True], **learned)


def value_of(expression, row):
    match expression:
        case Input(name):
            return NUMBERS[row, "ab".index(name)]
        case Select(category, options):
            code = CODES[row, ["town", "roof"].index(category.column.name)]
            return value_of(options.get(code, 0.0), row)
        case Operation(name, operands):
            values = [value_of(operand, row) for operand in operands]
            if name == "fill":
                return values[int(np.isnan(values[0]))]
            return {"add": np.sum, "multiply": np.prod}[name](values)
    return expression


def test_names_and_columns():
    own = blueprint(degree=2, interactions=[("roof", "a"), ("roof", "town")])
    wanted = {"a": A, "b": B, "a^2": A * A, "a*b": A * B, "b^2": B * B}
    towns = dict(zip(["town[H]", "town[L]", "town[Y]"], TOWN.T, strict=True))
    roofs = dict(zip(["roof[s]", "roof[t]"], ROOF.T, strict=True))
    wanted |= towns | roofs | {f"a*{roof}": A * roofs[roof] for roof in roofs}
    wanted |= {f"{town}*{roof}": towns[town] * roofs[roof] for roof in roofs for town in towns}
    assert own.layout.names == list(wanted)
    assert_allclose(own.design(NUMBERS, CODES).T, list(wanted.values()))
    assert own.layout.is_numeric.tolist() == [name[0] in "ab" for name in wanted]


@pytest.mark.parametrize("pair", [("a", "town"), ("town", "b"), ("town", "roof"), ("roof", "town")])
def test_each_block_describes_what_it_expands(pair):
    own = blueprint(degree=3, interactions=[pair])
    design, numbers = own.design(NUMBERS, CODES), own.number_expressions()
    for block in own.layout.blocks:
        weights = np.random.default_rng(0).normal(size=block.size)
        expression = block.weighted_sum(dict(enumerate(weights.tolist())), numbers)
        values = [value_of(expression, row) for row in range(len(NUMBERS))]
        assert_allclose(values, design[:, block.span] @ weights)


def test_an_absorbed_category_has_terms_but_no_columns():
    own = blueprint(n_absorbed=1)
    assert own.layout.names[own.layout.width :] == ["roof[s]", "roof[t]"]
    assert_allclose(own.design(NUMBERS, CODES), np.column_stack([A, B, TOWN]))
    assert own.strata(CODES).ravel().tolist() == CODES[:, 1].tolist()


def test_too_many_terms_are_counted_without_being_listed():
    layout = blueprint(degree=30).layout
    assert layout.width == 31 * 32 // 2 - 1 + 5
    assert "terms" not in vars(layout)


def test_raw_shares_multiply_the_terms_out():
    own = blueprint(degree=2, interactions=[("a", "roof")])
    a, b = NUMBERS[:, 0], np.array([10, 30, 20, 20])
    raw = np.column_stack([np.ones(4), a, b, a * a, a * b, b * b, TOWN, ROOF, a[:, None] * ROOF])
    rebuilt = np.zeros((4, own.layout.width))
    for place, term, share in own.raw_shares(float):
        rebuilt[:, term] += share * raw[:, place]
    assert_allclose(rebuilt, own.design(NUMBERS, CODES), atol=1e-14)


def test_a_level_that_a_fold_lacks_is_averaged_alike_in_rows_and_in_weights():
    own = blueprint(interactions=[("a", "town")])
    means = own.design(NUMBERS[[0, 1, 3]], CODES[[0, 1, 3]]).mean(axis=0)  # without town Y
    weights = np.random.default_rng(0).normal(size=own.layout.n_terms) * (means != 0)
    codes = without_absent_levels(own.layout, CODES, means)
    assert codes[:, 0].tolist() == [0, 1, UNSEEN, 0]
    by_weights = with_absent_levels_averaged(own.layout, weights[None], means)[0]
    assert_allclose(
        own.design(NUMBERS, codes, means) @ weights, own.design(NUMBERS, CODES) @ by_weights
    )
