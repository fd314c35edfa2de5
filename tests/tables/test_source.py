import os
import pickle

import pandas as pd
import pytest

from leastwise.errors import Invalid
from leastwise.tables.options import ReadOptions
from leastwise.tables.source.pieces import open_source as open_pieces
from leastwise.tables.source.sample import sample_table
from tests.tables.support import values

FRAME = pd.DataFrame(
    {
        "id": range(600),
        "x": [index / 4 for index in range(600)],
        "note": ["plain", 'two\n"lines"', "a;b,é"] * 200,
    }
)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("leastwise.tables.source.pieces.PIECE_CELLS", 300)


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "root").mkdir()
    return root


def open_source(root, pattern):
    return open_pieces(root, pattern, ReadOptions())


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_parquet(f"{path}.parquet", index=False, row_group_size=40),
        lambda frame, path: frame.to_parquet(f"{path}.parquet", index=False),
        lambda frame, path: frame.to_csv(f"{path}.csv", index=False),
        lambda frame, path: frame.to_csv(
            f"{path}.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig"
        ),
    ],
)
@pytest.mark.parametrize("pattern", ["sales", "sales/*", "**/part-?.*", "."])
def test_pieces_hold_every_row_once(root, save, pattern):
    (root / "sales").mkdir()
    (root / "sales/_SUCCESS").touch()
    save(FRAME[350:], root / "sales/part-2")
    save(FRAME[:350], root / "sales/part-1")
    pieces = pickle.loads(pickle.dumps(open_source(root, pattern)))
    assert max(piece.n_rows for piece in pieces) <= 100
    assert [piece.first_row for piece in pieces] == [values(p.read(), "id")[0] for p in pieces]
    for name in FRAME:
        assert [cell for p in pieces for cell in values(p.read(), name)] == FRAME[name].tolist()
    sample = sample_table(pieces)
    assert sample.unusable("id").code == "row_index"
    assert [sample.infer(name).type for name in ("x", "note")] == ["number", "category"]


def test_faults_name_the_file_and_line(root):
    lines = ["Title", "x,part", *(f'{index},{index % 2}" pipe' for index in range(500))]
    (root / "a.csv").write_text("\n".join([*lines, "oops,b"]))
    with pytest.raises(Invalid, match=r"file 'a.csv', line 503 \(row 500\), 'oops'"):
        sample_table(open_source(root, "a.csv")).infer("x")
    (root / "a.csv").write_text("\n".join([*lines, "1,2,3"]))
    with pytest.raises(Invalid, match=r"'a.csv'.* line 503"):
        open_source(root, "a.csv")


def test_files_must_have_the_same_columns(root):
    (root / "a.csv").write_text("x,y\n1,2\n")
    (root / "b.csv").write_text("x,z\n1,2\n")
    with pytest.raises(Invalid, match=r"'a.csv' and 'b.csv'.*'y', 'z'"):
        open_source(root, "*.csv")


@pytest.mark.parametrize(
    "pattern",
    ["../out/a.csv", "{out}/a.csv", "folder/a.csv", "folder", "*/*", "file.csv", "**", "\0"],
)
def test_nothing_outside_is_read_or_revealed(root, pattern):
    out = root.parent / "out"
    (root / "folder").symlink_to(out)
    (root / "file.csv").symlink_to(out / "a.csv")

    def refusal():
        with pytest.raises(Invalid) as error:
            open_source(root, pattern.format(out=out))
        return str(error.value)

    while_absent = refusal()
    out.mkdir()
    (out / "a.csv").write_text("x\n1\n")
    assert refusal() == while_absent
    assert str(root.parent) not in while_absent


def test_a_link_inside_counts_once(root):
    (root / "a.csv").write_text("x\n1\n")
    (root / "latest.csv").symlink_to(root / "a.csv")
    assert [piece.name for piece in open_source(root, "*.csv")] == ["a.csv"]


@pytest.mark.parametrize(("last", "codes"), [(FRAME.x.sum(), ["total_row"]), (7, [])])
def test_a_total_is_skipped_though_its_rows_are_in_other_pieces(root, last, codes):
    rows = "".join(f"shop,{x}\n" for x in FRAME.x)
    (root / "sales.csv").write_text(f"name,x\n{rows}Total,{last}\n")
    pieces = open_source(root, "sales.csv")
    assert len(pieces) > 1
    assert sum(piece.n_rows for piece in pieces) == len(FRAME) + (not codes)
    assert [notice.code for notice in sample_table(pieces).notices] == codes


def test_files_are_in_natural_order_and_none_is_skipped_in_silence(root):
    for name in ("part.10.parquet", "part.2.parquet", "part.3"):
        FRAME[:5].to_parquet(root / name)
    FRAME[:5].to_csv(root / "part.4.txt", index=False, encoding="cp1252")
    (root / "part.5.csv").touch()
    pieces = open_source(root, ".")
    assert [piece.name for piece in pieces] == ["part.2.parquet", "part.3", "part.10.parquet"]
    (notice,) = sample_table(pieces).notices
    assert "'part.4.txt', 'part.5.csv'" in notice.message
    pieces = open_pieces(root, "*.txt", ReadOptions(format="csv"))
    assert [notice.code for notice in sample_table(pieces).notices] == ["encoding"]


@pytest.mark.parametrize("cells", [10**6, 100])
@pytest.mark.parametrize(("value", "kind"), [(1.5, "number"), ("big", "category")])
def test_a_column_with_values_in_one_file_is_not_empty(root, monkeypatch, cells, value, kind):
    monkeypatch.setattr("leastwise.tables.source.sample._SAMPLE_CELLS", cells)
    for day in range(20):
        frame = pd.DataFrame({"x": range(10), "promo": value if day == 1 else None, "void": None})
        frame.to_csv(root / f"{day}.csv", index=False)
    sample = sample_table(open_source(root, "."))
    assert (sample.unusable("promo"), sample.infer("promo").type) == (None, kind)
    assert sample.unusable("void").code == "empty"


def test_files_may_differ_in_time_zone(root):
    for name, zone in {"a": None, "b": "UTC", "c": "Asia/Tokyo"}.items():
        moment = pd.Timestamp("1970-01-02", tz="UTC").tz_convert(zone)
        pd.DataFrame({"at": [moment]}).to_parquet(root / f"{name}.parquet")
    assert values(sample_table(open_source(root, ".")), "at") == [1, 1, 1]


def test_a_name_with_brackets_is_no_pattern(root):
    (root / "sales1.csv").write_text("x\n1\n")
    assert [piece.name for piece in open_source(root, "sales[1].csv")] == ["sales1.csv"]
    (root / "sales[1].csv").write_text("x\n2\n")
    assert [piece.name for piece in open_source(root, "sales[1].csv")] == ["sales[1].csv"]


@pytest.mark.parametrize("pattern", ["lake", ".", "lake/data/*.parquet"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/a", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_folder_that_keeps_deleted_rows_is_refused(root, pattern, log, kind):
    for name in (log, "data/a.parquet"):
        (root / "lake" / name).parent.mkdir(parents=True)
        FRAME.to_parquet(root / "lake" / name)
    with pytest.raises(Invalid, match=f"'lake' is a table of {kind}"):
        open_source(root, pattern)


def test_folder_names_are_columns(root):
    columns = {"x": [1, 2, 3], "shop": ["a/b c", "d", None], "year": [2023, 2024, 2024], "run": 1}
    pd.DataFrame(columns).to_parquet(root / "sales", partition_cols=["run", "year", "shop"])
    sample = sample_table(open_source(root, "sales"))
    rows = set(zip(*(values(sample, name) for name in ("x", "shop", "year")), strict=True))
    assert rows == {(1, "a/b c", 2023), (2, "d", 2024), (3, None, 2024)}
    assert "run" not in sample.names


@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_a_file_that_is_replaced_by_one_as_long_is_noticed(root, save):
    path = root / f"a.{save.__name__[3:]}"
    save(pd.DataFrame({"x": [1, 2]}), path)
    os.utime(path, (0, 0))
    (piece,) = open_source(root, path.name)
    save(pd.DataFrame({"x": [3, 4]}), path)
    with pytest.raises(Invalid, match="changed while"):
        piece.read()
