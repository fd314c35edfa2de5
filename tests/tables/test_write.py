import csv
import io

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leastwise.errors import Invalid
from leastwise.tables.write import beside_kept, kept_values, write_table
from tests.tables.support import from_json, read

IDS = ["007", "9007199254740993123"]
RESULT = {"prediction": pl.Series([-1.5, 0.1])}


@pytest.mark.parametrize(
    ("format", "load"),
    [
        ("parquet", lambda content: pq.read_table(pa.BufferReader(content))),
        ("arrow", lambda content: pa.ipc.open_file(content).read_all()),
        ("arrow_stream", lambda content: pa.ipc.open_stream(content).read_all()),
    ],
)
def test_kept_columns_are_as_sent(format, load):
    table = read(f"Id,x\n{IDS[0]},1\n\n{IDS[1]},2\n")
    written = load(write_table(beside_kept(RESULT, table, ["id"]), format))
    assert written.to_pydict() == {"Id": IDS, "prediction": [-1.5, 0.1]}
    assert kept_values(table, ["id"]) == {"Id": IDS}


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize("long_id", [2**63 - 1, 2**64 - 1])
def test_json_ids_stay_exact(repeats, long_id):
    ids = [7, long_id] * repeats
    table = from_json({"data": {"id": ids}})
    assert kept_values(table, ["id"]) == {"id": ids}
    written = write_table(beside_kept({}, table, ["id"]), "csv")
    assert written.decode().split() == ["id", *map(str, ids)]


def test_text_is_no_formula_in_csv():
    cells = ["=1+1", "+A1", "-A1", "@SUM(1)", " =1", "-5", "-1.5e3", "a=b"]
    table = from_json({"data": {"=note": cells}})
    written = write_table(
        beside_kept({"p": pl.Series([-2.5] * 8)}, table, ["=note"]), "csv"
    ).decode()
    notes, numbers = zip(*csv.reader(io.StringIO(written)), strict=True)
    assert notes == ("'=note", *(f"'{cell}" for cell in cells[:5]), *cells[5:])
    assert set(numbers[1:]) == {"-2.5"}


def test_a_kept_column_cannot_hide_a_result():
    with pytest.raises(Invalid, match="'prediction'"):
        beside_kept(RESULT, read("prediction\n1\n2\n"), ["prediction"])
