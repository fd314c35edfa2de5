import datetime as dt
import decimal
import gzip
import io
import random
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from leastwise.errors import Invalid, LeastwiseError, TooLarge, Unreadable, UnsupportedFormat
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import BY_CONTENT, format_of
from leastwise.tables.table import Column
from tests.tables.support import decoded, read, values, workbook


def saved(table, kind):
    file = io.BytesIO()
    if kind == "parquet":
        pq.write_table(table, file, compression="zstd")
    elif kind.startswith("polars"):
        getattr(pl.from_arrow(table), kind.replace("polars", "write"))(file, compression="zstd")
    else:
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with getattr(pa.ipc, kind)(file, table.schema, options=options) as writer:
            writer.write_table(table)
    return file.getvalue()


KINDS = ["parquet", "new_file", "new_stream", "polars_parquet", "polars_ipc", "polars_ipc_stream"]
TYPED = pa.table(
    {
        "n": pa.array([1, None], pa.int8()),
        "f": [float("nan"), 2.5],
        "money": [decimal.Decimal("1.50"), decimal.Decimal("2.25")],
        "town": pa.array(["York", None]).dictionary_encode(),
        "lift": [True, False],
        "day": [dt.date(1970, 1, 3), None],
        "at": pa.array([0, 43_200_000], pa.timestamp("ms", "Asia/Tokyo")),
        "tags": [[1], []],
    }
)


@pytest.mark.parametrize("kind", KINDS)
def test_typed_files(kind, tmp_path):
    (path := tmp_path / "spool[1]").write_bytes(content := saved(TYPED, kind))
    for sent in (content, path, gzip.compress(content)):
        assert decoded(read(sent, BY_CONTENT)) == {
            "n": [1, None],
            "f": [None, 2.5],
            "money": [1.5, 2.25],
            "town": ["York", None],
            "lift": ["true", "false"],
            "day": [2, None],
            "at": [0, 0.5],
        }


@pytest.mark.parametrize("kind", KINDS)
def test_too_many_cells_are_refused(kind, monkeypatch):
    monkeypatch.setattr("leastwise.tables.formats.columnar.table_of", None)
    with pytest.raises(TooLarge, match=r"100,000 cells.*LEASTWISE_MAX_CELLS"):
        read(saved(pa.table({"a": np.zeros(100_000)}), kind), BY_CONTENT, max_cells=99_999)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_repeated_names_are_refused(kind):
    with pytest.raises(LeastwiseError, match=r"'girth'|columns have one name"):
        read(saved(pa.table([[1], [2]], names=["girth", "girth"]), kind), BY_CONTENT)


@pytest.mark.parametrize("format", ["parquet", "arrow", "xlsx", "json"])
def test_another_format_is_unreadable(format):
    with pytest.raises(Unreadable):
        read("a,b\n1,2\n" * 10, format)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_file_cut_short_is_refused(kind):
    content = saved(TYPED, kind)
    for length in random.Random(0).sample(range(64, len(content) - 16), 20):
        with pytest.raises(LeastwiseError):
            read(content[:length], BY_CONTENT)


@pytest.mark.parametrize(
    ("media_type", "filename", "wanted"),
    [
        ("Text/CSV; charset=utf-8", None, "csv"),
        ("application/vnd.ms-excel", "a.CSV", "csv"),
        ("application/octet-stream", "a.jsonl.gz", "jsonl"),
        ("application/vnd.apache.arrow.stream", None, "arrow"),
        (None, "data.txt", BY_CONTENT),
    ],
)
def test_format_of(media_type, filename, wanted):
    assert format_of(media_type, filename, ReadOptions()) == wanted
    assert format_of(media_type, filename, ReadOptions(format="tsv")) == "tsv"


def test_unsupported_formats():
    with pytest.raises(UnsupportedFormat, match="image/png"):
        format_of("image/png", None, ReadOptions())


@pytest.mark.parametrize("format", [BY_CONTENT, "csv"])
def test_other_programs_files_are_named(format):
    pd.DataFrame({"x": [1]}).to_stata(old := io.BytesIO())
    pd.DataFrame({"x": [1]}).to_stata(new := io.BytesIO(), version=118)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "x\n1\n")
    for content, name in [
        (old.getvalue(), "Stata"),
        (new.getvalue(), "Stata"),
        (packed.getvalue(), "zip archive"),
        (b"$FL2@(#) IBM SPSS STATISTICS", "SPSS"),
        (gzip.compress(b"X\n\0\0\0\3"), "R data"),
        (b"<html><table><tr><td>1", "HTML"),
    ]:
        with pytest.raises(UnsupportedFormat, match=name):
            read(content, format)


def test_a_sheet_as_people_lay_it_out():
    rows = [
        [],
        [None, "Sales"],
        [None, "x", "day", 2024, "code"],
        [None, 1.23456789012345e-7, dt.date(1970, 1, 3), "#N/A", "007"],
        [None, "n/a", "1970-01-04", 5, 7],
        [None, 1.234, dt.datetime(1970, 1, 5, 12), 6, "B"],
        [None, "2.5", None, 6, "B"],
    ]
    table = read(workbook(Data=rows), BY_CONTENT)
    assert decoded(table) == {
        "x": [1.23456789012345e-7, None, 1.234, 2.5],
        "day": [2, 3, 4.5, None],
        "2024": [None, 5, 6, 6],
        "code": ["007", "7", "B", "B"],
    }
    assert table.locate(1) == "line 5 of sheet 'Data' (row 1)"


def test_a_late_cell_of_another_kind_is_not_lost():
    for odd in ("oops", dt.date(2024, 1, 2), True):
        table = read(workbook(Data=[["x"], *([i] for i in range(1100)), [odd]]), "xlsx")
        with pytest.raises(Invalid, match="line 1102"):
            table.infer("x")


def test_booleans_in_a_sheet_leave_the_numbers_beside_them():
    table = read(workbook(Data=[["x", "sold"], [1e-12, True], [1, False]]), "xlsx")
    assert decoded(table) == {"x": [1e-12, 1], "sold": ["true", "false"]}


def test_a_table_of_several_blocks():
    cells = np.random.default_rng(0).normal(size=(300_000, 2))
    cells[-5, 0] = np.nan
    columns = [Column(name=name, type="number") for name in "ab"]

    def as_read():
        pl.DataFrame(cells, ["a", "b"]).fill_nan(None).write_parquet(file := io.BytesIO())
        return read(file.getvalue(), "parquet").numbers(columns)

    np.testing.assert_array_equal(as_read(), cells)
    cells[-1, 1] = np.inf
    with pytest.raises(Invalid, match="'b', row 299999"):
        as_read()


def test_sheets():
    content = workbook(Notes=[["about"], ["this"]], Data=[["x"], [3]])
    assert read(content, "xlsx").sheets == ["Notes", "Data"]
    with pytest.raises(Invalid, match="'Data' was read; `sheet` can choose 'Notes'"):
        read(content, "xlsx").find("y")
    with pytest.raises(Invalid, match=r"no header.*`sheet` can choose 'Data'"):
        read(workbook(Raw=[[1, 2], [3, 4]], Data=[["x"], [3]]), "xlsx")
    for sheet in ("data", "2"):
        assert values(read(content, "xlsx", sheet=sheet), Column(name="x", type="category")) == [
            "3"
        ]
    with pytest.raises(Invalid, match="'Notes', 'Data'"):
        read(content, "xlsx", sheet="3")
    with pytest.raises(Invalid, match="no rows"):
        read(workbook(Empty=[]), "xlsx")


def test_a_far_corner_is_too_large():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ5000"] = "x", 1
    book.save(file := io.BytesIO())
    with pytest.raises(TooLarge, match="LEASTWISE_MAX_CELLS"):
        read(file.getvalue(), "xlsx", max_cells=10**6)


def test_text_in_a_sheet_with_decimal_commas_is_not_read_with_points():
    sheet = workbook(one=[["x", "y"], ["1,5", "158.542"], ["3,25", "201.300"]])
    with pytest.raises(Invalid, match=r"158\.542.*`decimal`"):
        decoded(read(sheet, "xlsx"))
    assert decoded(read(sheet, "xlsx", decimal=",")) == {"x": [1.5, 3.25], "y": [158542, 201300]}


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_sheets_number_is_not_read_again_as_text(options):
    table = read(
        workbook(one=[["x", "y"], [1.234, 1.234], ["2,5", "-"], [3, 2]]), "xlsx", **options
    )
    assert values(table, "x") == [1.234, 2.5, 3]
    assert values(table, Column(name="y", type="number", decimal=",")) == [1.234, None, 2]


def test_words_and_errors_among_a_sheets_numbers():
    rows = [["level", "x"], ["None", "#NAME?"], [1, 1e-12], [None, 2]]
    table = read(workbook(one=rows), "xlsx")
    assert values(table, Column(name="level", type="category")) == ["None", "1", None]
    assert values(table, "x") == [None, 1e-12, 2]


@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_pandas_own_types(save):
    frame = pd.DataFrame(
        {"x": [1.0, 2.0], "month": pd.period_range("2024-01", periods=2, freq="M")}
    )
    moments = pd.to_datetime(["1970-01-02T05:30+05:30"] * 2)
    save(frame.assign(band=pd.interval_range(0, 2), at=moments), file := io.BytesIO())
    table = read(file.getvalue(), BY_CONTENT)
    assert decoded(table) == {"x": [1, 2], "at": [1, 1]}
    assert table.sent_values("at")[0].startswith("1970-01-02 00:00:00")
    with pytest.raises(Invalid, match="cannot be kept"):
        table.sent_values("month")


def test_a_type_that_cannot_be_read_is_named():
    pq.write_table(pa.table({"x": pa.array([1], pa.decimal256(50, 9))}), file := io.BytesIO())
    with pytest.raises(UnsupportedFormat, match="38 digits"):
        read(file.getvalue(), "parquet")
    rare = {"use_byte_stream_split": True, "use_dictionary": False}
    pq.write_table(pa.table({"x": [decimal.Decimal("1.5")]}), file := io.BytesIO(), **rare)
    for content in (file.getvalue(), saved(pa.table({"x": pc.run_end_encode([1])}), "new_stream")):
        with pytest.raises(UnsupportedFormat, match="an encoding"):
            read(content, BY_CONTENT)


def test_a_hidden_sheet_is_read_only_if_named():
    book = openpyxl.load_workbook(io.BytesIO(workbook(Old=[["x"], [1]], New=[["x"], [2]])))
    book["Old"].sheet_state, book.active = "hidden", 1
    book.save(file := io.BytesIO())
    table = read(file.getvalue(), "xlsx")
    assert (values(table, "x"), [notice.code for notice in table.notices]) == ([2], ["sheet"])
    assert values(read(file.getvalue(), "xlsx", sheet="Old"), "x") == [1]


@pytest.mark.parametrize("kind", ["xlsx", "xls", "xlsb", "ods"])
def test_every_kind_of_workbook_with_merged_cells(kind):
    if kind == "xlsx":
        rows = [[], [None, "site", "dose"], [None, "A", 1.5], [None, None, 2], [None, "B", 3]]
        book = openpyxl.load_workbook(io.BytesIO(workbook(one=rows)))
        book["one"].merge_cells("B3:B4")
        book.save(file := io.BytesIO())
        content = file.getvalue()
    else:
        content = (Path(__file__).parents[1] / f"data/workbooks/merged.{kind}").read_bytes()
    for format in (kind, BY_CONTENT):
        assert decoded(read(content, format)) == {"site": ["A", "A", "B"], "dose": [1.5, 2, 3]}


def test_a_header_may_be_merged_over_two_lines():
    book = openpyxl.load_workbook(io.BytesIO(workbook(one=[["x", "y"], [], [1, 2], [3, 5]])))
    for cells in ("A1:A2", "B1:B2"):
        book["one"].merge_cells(cells)
    book.save(file := io.BytesIO())
    assert decoded(read(file.getvalue(), "xlsx")) == {"x": [1, 3], "y": [2, 5]}


def test_a_sheet_of_measures_is_a_table():
    measures = [["x", "y"], ["5 kg", "1 m"], ["7 kg", "2 m"]]
    content = workbook(one=measures, two=[["a"], [1], [2]])
    assert decoded(read(content, "xlsx")) == {"x": [5, 7], "y": [1, 2]}


def test_elapsed_times_are_seconds():
    runs = [dt.timedelta(hours=30), dt.timedelta(seconds=90.5), None]
    for content in (
        saved(pa.table({"x": runs, "n": [1, 1, 1]}), "parquet"),
        workbook(one=[["x", "n"], *([run, 1] for run in runs)]),
        workbook(one=[["x", "n"], *([run or "n/a", 1] for run in runs)]),
    ):
        table = read(content, BY_CONTENT)
        assert values(table, "x") == [108_000, 90.5, None]
        assert table.sent_values("x")[:2] == ["30:00:00", "0:01:30.5"]
        assert values(read("x\n1:00:00\n"), table.infer("x")) == [3600]


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_timestamps_are_not_clamped(store_schema):
    days = [dt.datetime(year, 1, 1) for year in (1500, 2000, 9999)]
    old = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    pq.write_table(pa.table({"x": days}), file := io.BytesIO(), **old)
    wanted = [(day - dt.datetime(1970, 1, 1)).days for day in days]
    assert values(read(file.getvalue(), "parquet"), "x") == wanted


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize(
    ("dated", "end"), [(pa.date32(), 2**31 - 1), (pa.timestamp("us"), 2**63 - 1)]
)
def test_an_infinite_date_is_shown_and_refused(kind, dated, end):
    content = saved(pa.table({"x": pa.array([0, 0, end, -end], dated)}), kind)
    table = read(content, BY_CONTENT)
    assert table.sent_values("x")[2:] == [table.cell("x", 2), "-infinity"]
    table = read(saved(pa.table({"x": pa.array([0, 0, end], dated)}), kind), BY_CONTENT)
    with pytest.raises(Invalid, match=r"'infinity'.*`gaps`"):
        table.infer("x")
    table = read(content, BY_CONTENT, gaps=["infinity", "-infinity"])
    assert values(table, "x") == [0, 0, None, None]


@pytest.mark.parametrize("kind", KINDS[:3])
def test_an_unknown_time_zone_is_utc(kind):
    moments = pa.array([43_200_000], pa.timestamp("ms", "Mars/Olympus"))
    table = read(saved(pa.table({"x": moments}), kind), BY_CONTENT)
    assert (values(table, "x"), table.cell("x", 0)[:16]) == ([0.5], "1970-01-01 12:00")
