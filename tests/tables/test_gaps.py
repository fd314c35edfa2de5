import numpy as np
import pytest

from leastwise.errors import Invalid
from leastwise.tables.array_tables import MatrixTable, table_from_arrays
from leastwise.tables.table import GAP, Column
from tests.tables.support import column_of, from_json, read, values

WARM = [10 + 0.7 * step for step in range(30)]


@pytest.mark.parametrize(
    "mark", ["#NULL!", "#SPILL!", "#CALC!", "#REF!", "#NAME?", ".a", ".Z", ":", ": c", "***", "..."]
)
def test_marks_of_other_programs(mark):
    assert values(column_of(1, mark, 3), "x") == [1, None, 3]


@pytest.mark.parametrize(
    ("real", "codes"),
    [
        (WARM, [-999]),
        (WARM, [-99.9, -99.9]),
        (WARM, [9999, 9999]),
        (WARM, [999.9, 999.9, -9999]),
        (WARM, [-200] * 3),
        (WARM, [-999, -999, -888, -888]),
        (WARM, [-999] * 300),
        ([value - 20 for value in WARM], [-9999]),
        ([200 * value for value in WARM], [-999, -999]),
        ([1, 2, 3, 4, 5] * 4, [98, 98, 99, 99]),
        (list(range(11)), [77, 77, 88, 88, 99, 99]),
        ([1, 2, 3, 4, 5] * 4, [99]),
        ([0, 0, 0.2, 1.5], [-999]),
        (list(range(1990, 2020)), [9999, 9999]),
    ],
)
def test_codes_are_gaps_in_every_form(real, codes):
    cells = real + codes
    for table in (
        column_of(*cells),
        column_of(*(str(cell).replace(".", ",") for cell in cells)),
        table_from_arrays({"x": np.array(cells, np.float32)}),
        MatrixTable(np.array(cells, float)[:, None], ["x"]),
    ):
        assert values(table, "x") == pytest.approx(real + [None] * len(codes))
        assert [(notice.code, notice.column) for notice in table.notices] == [("gap_code", "x")]
    assert values(column_of(*cells, gaps=["none"]), "x") == cells


@pytest.mark.parametrize(
    "cells",
    [
        [499, 799, 999, 999, 1299],
        [19, 29, 49, 69, 79, 9999, 9999],
        [*range(100), 99],
        [*WARM, 9999],
        [0, 0, 0, 9999, 9999],
        [0, 5, 99, 99],
        [1, 2, 3, 4, 5, 999],
        [*range(-1000, 1000, 70), -999, -999][1:],
        [*range(50, 500, 10), -200, -200, -200],
        [*range(80, 96), -100, -100, -100],
        [-1, -1, -1, *WARM],
        [10, 20, 25, 35, 50, 75, 100, 120, 999, 999],
        [*(price + 0.99 for price in range(12)), 99.99, 99.99],
        [120, 300, 45, 250, 800, 60, -99, -99],
        [*WARM, 9.99, -9.99, -9.99],
        [*(2**n for n in range(13)), 32768, 32768],
    ],
)
def test_a_value_that_could_be_real_is_kept(cells):
    table = column_of(*cells)
    assert (values(table, "x"), table.notices) == (cells, [])


def test_one_column_proves_a_code_for_the_others():
    wide = [70.0 * step for step in range(30)]
    table = table_from_arrays({"warm": WARM + [-200] * 3, "wide": wide + [-200] * 3})
    assert values(table, "wide") == wide + [None] * 3


def test_nines_fill_each_columns_width():
    degrees = [12.0 * step for step in range(30)]
    table = table_from_arrays({"to": [*degrees, 999, 999], "hPa": [*WARM, 9999, 9999]})
    assert values(table, "to") == [*degrees, None, None]


def test_a_column_keeps_its_codes_and_an_older_one_has_none():
    trained = column_of(*WARM, -999).infer("x")
    matrix = np.array([[-999.0], [5]])
    for later in (column_of("-999.0", 5), from_json({"data": {"x": [-999, 5]}})):
        assert values(later, trained) == [None, 5]
        assert values(later, Column(name="x", type="number")) == [-999, 5]
    assert values(MatrixTable(matrix, ["x"]), trained) == [None, 5]
    assert matrix[0, 0] == -999


def test_gaps_can_be_named():
    table = read("x,t\n1,a\nRefused,refused\n77.0,a\n4,77\n", gaps=["refused", 77])
    assert (values(table, "x"), values(table, "t")) == ([1, None, None, 4], ["a", None, "a", None])
    assert values(column_of("refused", 77, 3), table.infer("x")) == [None, None, 3]
    later = from_json({"data": {"t": ["refused"]}})
    assert later.codes(table.infer("t"), {"a": 0}).tolist() == [GAP]
    assert values(column_of("lost", 3, gaps=["lost"]), table.infer("x")) == [None, 3]
    with pytest.raises(Invalid, match="`gaps`"):
        column_of(1, 2, "refused").infer("x")
