import json

import numpy as np
import pytest

from leastwise.errors import Invalid, LeastwiseError, TooLarge, Unreadable
from leastwise.tables.array_tables import MatrixTable
from leastwise.tables.formats import fast_json
from leastwise.tables.formats.json_body import read_json_body
from leastwise.tables.options import ReadOptions
from leastwise.tables.table import Column
from tests.tables.support import decoded, from_json, read, values

ROWS = [[index + 0.5, index] for index in range(400)]  # long enough for the fast parser


@pytest.fixture(autouse=True, params=["simdjson", "orjson"])
def either_parser(request, monkeypatch):
    if request.param == "orjson":
        monkeypatch.setattr(fast_json, "simdjson", None)


def test_a_matrix_with_target_and_weights():
    sent = {"X": ROWS, "y": list(range(400)), "weights": [2] * 400, "log": ["a [m]"]}
    body = read_json_body(json.dumps(sent).encode(), 10**6)
    table = body.table(ReadOptions(), "price")
    weights = body.options.pop("weights")
    assert body.options == {"log": ["a [m]"]}
    assert (table.names, table.extras) == (["x0", "x1", "price", weights], ["price", weights])
    assert (table.positional, table.flat) == (True, False)
    assert table.numbers([table.infer("x0"), table.infer("x1")]).tolist() == ROWS
    assert values(table, "price") == list(range(400))
    assert values(table, weights) == [2] * 400


def test_a_matrix_is_not_copied():
    X = np.array(ROWS)
    table = MatrixTable(X, extras={"y": X[:, 0]})
    assert table.numbers([table.infer("x0"), table.infer("x1")]) is X
    assert table.numbers([table.infer("y"), table.infer("x1")]).tolist() == ROWS
    with pytest.raises(Invalid, match="row 1"):
        values(MatrixTable(np.array([[1], [np.inf]])), "x0")


@pytest.mark.parametrize("repeats", [1, 400])
def test_shapes_of_x(repeats):
    flat = from_json({"X": [1.5, 2] * repeats, "y": [[1], [2]] * repeats})
    assert flat.flat
    assert decoded(flat) == {"x0": [1.5, 2] * repeats, "y": [1, 2] * repeats}
    mixed = from_json({"X": [[1.5, "York"], [None, "York"]] * repeats}, columns=["a", "b"])
    assert not mixed.positional
    assert decoded(mixed) == {"a": [1.5, None] * repeats, "b": ["York"] * 2 * repeats}


@pytest.mark.parametrize(
    "row", [[1], [1, 2, 3], 7, "ab", [1, True], [[1], 2], [[1, 2], []], [1, {}], {"a": 1, "b": 2}]
)
def test_a_bad_row_is_located(row):
    with pytest.raises(Invalid, match="row 400"):
        from_json({"X": [*ROWS, row]})


@pytest.mark.parametrize("cell", ["NaN", "Infinity", "-Infinity", "1e999"])
def test_numbers_must_be_finite(cell):
    with pytest.raises(Unreadable, match="finite"):
        from_json(json.dumps({"X": ROWS}).replace("399.5", cell))


@pytest.mark.parametrize(
    "body",
    [
        *("", "[]", '{"X": ' + "[" * 100_000, {"X": []}, {"X": [[]] * 2000}, {"X": 3}),
        {"X": [[1, 2], [3], [4, 5, 6], *ROWS]},
        {"X": ROWS, "y": [1]},
        {"X": ROWS, "y": [[1, 2]] * 400},
        {"X": ROWS, "data": {"a": [1]}},
        {"X": ROWS, "weights": [1]},
        {"y": [1]},
        *(
            {"data": data}
            for data in ([], {}, [{}], [[1]], {"a": 1}, {"a": [1], "b": []}, "x" * 3000)
        ),
    ],
    ids=lambda body: str(body)[:30],
)
def test_bad_bodies_get_a_short_error(body):
    with pytest.raises(LeastwiseError) as error:
        from_json(body)
    assert len(str(error.value)) < 300


def test_no_table():
    assert from_json({"source": "a.csv"}) is None


@pytest.mark.parametrize("repeats", [1, 200])
def test_records_and_columns_read_alike(repeats):
    columns = {
        "a": [1, 2.5, None] * repeats,
        "b": ["x", None, "x"] * repeats,
        "c": [1, 2, 3] * repeats,
    }
    records = [
        {"a": 1, "b": "x", "c": 1},
        {"c": 2, "A": 2.5},
        {"a": None, "b": "x", "c": 3},
    ] * repeats
    keyed = {name: dict(enumerate(cells)) for name, cells in columns.items()}
    for data in (columns, records, keyed):
        assert decoded(from_json({"data": data})) == columns
        assert decoded(read(json.dumps(data), "json")) == columns
    assert decoded(read("\n".join(map(json.dumps, records)), "jsonl")) == columns


@pytest.mark.parametrize("cell", [True, "many", [1], {"a": 1}])
def test_a_record_needs_a_number_for_a_number(cell):
    with pytest.raises(Invalid, match="'a'"):
        values(from_json({"data": [{"a": cell}]}), Column(name="a", type="number"))


def test_one_plain_record_makes_no_series(monkeypatch):
    monkeypatch.setattr("leastwise.tables.array_tables.series_of", None)
    table = from_json({"data": [{"a": 1, "town": "York", "b": 2.5}]})
    assert table.numbers([Column(name=name, type="number") for name in "ba"]).tolist() == [[2.5, 1]]
    assert table.codes(Column(name="town", type="category"), {"York": 4}).tolist() == [4]


def test_json_lines_are_located():
    with pytest.raises(Unreadable, match="line 3"):
        read('{"a": 1}\n\n{"a": }\n', "jsonl")
    with pytest.raises(Invalid, match=r"line 4 \(row 2\)"):
        read('{"a": 1}\n\n{"a": 2}\n{"a": "x"}\n', "jsonl").infer("a")
    assert decoded(read('{"a": 1}\n', "jsonl")) == {"a": [1]}


@pytest.mark.parametrize("body", [{"X": ROWS}, {"data": [{str(i): 1} for i in range(30)]}])
def test_the_limit_on_cells(body):
    with pytest.raises(TooLarge, match="LEASTWISE_MAX_CELLS"):
        from_json(body, max_cells=799)


@pytest.mark.parametrize("cells", ["[1, 2]", str(list(range(2000)))])
@pytest.mark.parametrize(
    "body",
    [
        '{"X": CELLS, "alpha": 1, "alpha": 2}',
        '{"data": {"alpha": CELLS, "alpha": [5]}}',
        '{"data": [{"at": "12:30", "alpha": 1, "alph\\u0061": 2}], "weights": CELLS}',
    ],
)
def test_a_repeated_key_is_refused(body, cells):
    with pytest.raises(Invalid, match="'alpha' twice"):
        from_json(body.replace("CELLS", cells))


@pytest.mark.parametrize("format", ["json", "jsonl"])
def test_a_repeated_key_in_a_file(format):
    with pytest.raises(Invalid, match="'a' twice"):
        read('{"a": 1}\n{"a": 2, "a": 3}\n', format)
    assert decoded(read('{"a": 1}\n{"a": 2, "a": 2}\n', format)) == {"a": [1, 2]}


def test_one_line_of_json_lines_is_one_record():
    assert decoded(read('{"x": 1, "items": [{"x": 100}, {"x": 200}]}\n', "jsonl")) == {"x": [1]}


@pytest.mark.parametrize("n_rows", [1, 1000])
@pytest.mark.parametrize("number", [7, 2**53 + 1])
def test_an_id_in_a_named_matrix_is_kept_whole(number, n_rows):
    table = from_json({"X": [[0.5, number]] * n_rows, "columns": ["x", "id"]}, columns=["x", "id"])
    assert list(map(repr, table.sent_values("id"))) == [str(number)] * n_rows
