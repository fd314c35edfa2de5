"""Where a table starts and ends, which is the same in a text file, a sheet and a source."""

import csv
import io

import numpy as np
import pytest

from leastwise.errors import Invalid
from leastwise.tables.options import ReadOptions
from leastwise.tables.source.pieces import open_source
from leastwise.tables.source.sample import sample_table
from tests.tables.support import decoded, read, values, workbook

X = list(range(20))
WANTED = {"x": X, "y": [2 * x + 1 for x in X]}
BODY = "".join(f"{x},{2 * x + 1}\n" for x in X)
LINE = "x,y\n" + BODY
NAMED = "".join(f"shop {x % 3},{x},{2 * x + 1}\n" for x in X)


def as_sheet(text):
    def typed(cell):
        return int(cell) if cell.isdecimal() else cell or None

    return workbook(one=[list(map(typed, row)) for row in csv.reader(io.StringIO(text))])


@pytest.fixture(params=["csv", "sheet", "source"])
def open_table(request, tmp_path, monkeypatch):
    def from_source(text, **options):
        monkeypatch.setattr("leastwise.tables.source.pieces.PIECE_CELLS", 30)
        (tmp_path / "a.csv").write_text(text)
        return sample_table(open_source(tmp_path, "a.csv", ReadOptions(**options)))

    def from_sheet(text, **options):
        return read(as_sheet(text), "xlsx", **options)

    return {"csv": read, "sheet": from_sheet, "source": from_source}[request.param]


def messages(table, code):
    return " ".join(notice.message for notice in table.notices if notice.code == code)


SURROUNDED = {
    "comments": ("# a note, and more\n" * 60 + LINE, "lines 1 to 60 above"),
    "a long preamble": ("Station report\n" * 120 + "\n" + LINE, "lines 1 to 120 above"),
    "a commented header": ("# made today\n# x,y\n" + BODY, "line 1 above"),
    "notes as wide as the table": ("Source,Census\n\n" + LINE, "line 1 above"),
    "units": ("x,y\ndegC,umol/kg\n" + BODY, "line 2 above"),
    "one unit": ("x,y\n,kg\n" + BODY, "line 2 above"),
    "a dash for no unit": ("x,y\n-,USD\n" + BODY, "line 2 above"),
    "a code fence": ("```csv\n" + LINE + "```\n", "line 23 below"),
    "settings": ("Device,UV-3\nSlit,2\nSpeed,200\n\n" + LINE, "lines 1 to 3 above"),
    "a commented header and units": ("# x,y\n# m,m\n" + BODY, "line 2 above"),
    "a rule under the header": ("x,y\n---,---\n" + BODY, "line 2 above"),
    "a survey's labels": ('x,y\nHow old?,How tall?\n"{""id"":1}",{b}\n' + BODY, "lines 2 to 3"),
    "notes below": (LINE + "\nSource: us\nRevised\n", "lines 23 to 24 below"),
    "a note with a comma": (LINE + "Source: an office, 2024\n", "line 22 below"),
    "a padded note": (LINE + "* provisional,\n,\n", "line 22 below"),
    "a note of two lines": (LINE + '\n"See the\nwhole report"\n', "line"),
}


@pytest.mark.parametrize("case", SURROUNDED)
def test_what_surrounds_a_table_is_skipped_and_reported(open_table, case):
    text, report = SURROUNDED[case]
    table = open_table(text)
    assert decoded(table) == WANTED
    assert report in messages(table, "skipped_lines")


def test_comments_may_be_thousands():
    assert decoded(read('# a "note\n' * 3000 + LINE.replace(",", ";"))) == WANTED


@pytest.mark.parametrize(
    "text",
    [
        "# x y\n" + BODY.replace(",", " "),
        "% made by a logger, today\n%\n%  x   y\n" + BODY.replace(",", "  "),
        "x y\n" + BODY.replace(",", " \t", 7).replace(",", "  ").replace("\n", " \n"),
        "x\ty\n" + BODY.replace(",", "\t\t", 7).replace(",", "\t"),
        "Readings of 2024, by the hour\n\n  x   y\n" + BODY.replace(",", "   "),
    ],
)
def test_spaces_and_tabs(text):
    assert decoded(read(text)) == WANTED


def test_spaces_beside_a_tab_before_the_last_column():
    text = 'a  b\tname\n1.5  2\t"x y"\n3    4\t"x y"\n'
    assert decoded(read(text)) == {"a": [1.5, 3], "b": [2, 4], "name": ["x y"] * 2}
    assert read("first name\tage\nAnn Lee\t3\nBo Li\t4\n").names == ["first name", "age"]


@pytest.mark.parametrize("name", ["#", "# of rooms", "#rooms", "% fat"])
def test_a_name_may_start_as_a_comment_does(name):
    table = read(f"{name},y\n{BODY}")
    assert (table.names, table.n_rows, table.notices) == ([name, "y"], 20, [])


def test_a_name_is_found_with_or_without_its_comment_sign():
    assert read("# x,y\n" + BODY).find("# x") == "x"


@pytest.mark.parametrize("n_wider", [3, 30, 600])
def test_rows_above_a_wider_header_do_not_vanish(open_table, n_wider):
    text = LINE + "x,y,z\n" + "1,5,0\n" * n_wider
    with pytest.raises(Invalid, match=r"line 22.*`lines`"):
        decoded(open_table(text))
    assert values(open_table(text, lines=":21"), "y") == WANTED["y"]
    assert open_table(text, lines="22:").n_rows == n_wider


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (LINE + ",\nYearly figures,\nx,y\n100,7\n200,9\n", 23),
        ("shop,Sales,,Costs,\n,a,b,a,b\n" + "A,1,2,3,4\n" * 9, 2),
        (",Sales,,Costs,\nshop,a,b,a,b\n" + "A,1,2,3,4\n" * 9, 2),
        ("sample,400,402\n" + "A,1,2\n" * 9, 1),
    ],
    ids=["two tables", "tiers", "tiers with repeats", "numbers as names"],
)
def test_what_is_in_doubt_is_refused(open_table, text, line):
    with pytest.raises(Invalid, match=rf"line {line}\b.*`lines`"):
        decoded(open_table(text))


def test_lines_settles_the_header(open_table):
    table = open_table("Spectra\nsample,400,402\nA,1,2\nA,3,4\nend\n", lines="2:4")
    assert (values(table, "402"), list(table.notices)) == ([2, 4], [])
    assert "line 4" in table.locate(1)
    assert decoded(open_table("a,b\nc,d\n" + BODY, lines="3:", columns=["x", "y"])) == WANTED


@pytest.mark.parametrize(
    "text",
    [
        *(f"{NAMED}{label},190,400\n" for label in ("", "Razem", "Total", "Итого")),
        f"{NAMED}Total,190,400\nMean,9.5,20\n",
        f"Suma,190,400\n{NAMED}",
        f"{NAMED}Ogółem,9.5,400\n\nSource: an office\n",
        f"{NAMED}Razem,$190,400\n".replace(",1,3\n", ",$1,3\n"),
    ],
)
def test_a_row_of_sums_is_no_observation(open_table, text):
    table = open_table("shop,x,y\n" + text)
    assert values(table, "y") == WANTED["y"]
    assert "is the sum" in messages(table, "total_row")


def test_sums_need_no_column_of_labels(open_table):
    assert decoded(open_table(LINE + "190,400\n")) == WANTED
    assert decoded(open_table(LINE + "Yhteensä,400\n")) == WANTED


@pytest.mark.parametrize(
    "foot", ["Mean,9.5,20\nSD,5.9,11.8\n", "Average,9.5,20\nTotal,190,400\n", "Total,191,398\n"]
)
def test_means_and_rounded_totals_are_no_observations(open_table, foot):
    table = open_table("shop,x,y\n" + NAMED + foot)
    assert values(table, "y") == WANTED["y"]
    assert "line 22" in messages(table, "total_row")


@pytest.mark.parametrize(("part", "whole"), [("Subtotal", "Total"), ("Razem", "Ogółem")])
def test_subtotals_are_refused(open_table, part, whole):
    with pytest.raises(Invalid, match=r"line 44.*subtotals"):
        open_table("shop,x,y\n" + f"{NAMED}{part},190,400\n" * 2 + f"{whole},380,800\n")


def test_subtotals_need_no_total_below_them():
    with pytest.raises(Invalid, match=r"line 22.*subtotals"):
        read(f"shop,x,y\n{NAMED}North total,190,400\n{NAMED}South total,190,400\n")


@pytest.mark.parametrize("label", ["Subtotal", "North total", "Razem", ""])
@pytest.mark.parametrize("n_below", [1, 5, 20])
def test_a_subtotal_among_the_rows_is_refused(label, n_below):
    below = "".join(NAMED.splitlines(keepends=True)[:n_below])
    with pytest.raises(Invalid, match=r"line 22.*subtotals"):
        read(f"shop,x,y\n{NAMED}{label},190,400\n{below}")


@pytest.mark.parametrize("label", ["Total", "Zwischensumme"])
@pytest.mark.parametrize("is_above", [False, True])
@pytest.mark.parametrize("spell", ["{:.2f}".format, lambda v: f"{v:.2f} €".replace(".", ",")])
def test_subtotals_of_small_groups_are_refused(label, is_above, spell):
    lines = []
    for group in np.random.default_rng(0).uniform(5, 90, (300, 3)).round(2):
        rows = [f"shop;2024;{spell(value)}\n" for value in group]
        rows.insert(0 if is_above else 3, f"{label};2024;{spell(group.sum())}\n")
        lines += rows
    for text in ("".join(lines), "".join(lines[:20])):
        with pytest.raises(Invalid, match="subtotals"):
            read("shop;year;y\n" + text + ("" if is_above else "shop;2024;1\n"))


def test_a_source_with_a_subtotal_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text(f"shop,x,y\n{NAMED}Subtotal,190,400\n{NAMED}")
    with pytest.raises(Invalid, match=r"line 22.*subtotals"):
        open_source(tmp_path, "a.csv", ReadOptions())


@pytest.mark.parametrize(
    "unit", ["kg", "(m/s²)", "[°C]", "deg C", "%", "µg m-3", "mmol/L", "Years", "$", "kWh"]
)
@pytest.mark.parametrize("keeps_every_row", [False, True])
def test_a_row_with_a_unit_is_no_data(unit, keeps_every_row):
    assert decoded(read(f"x,y\nNTU,{unit}\n{BODY}", keeps_every_row=keeps_every_row)) == WANTED


@pytest.mark.parametrize(
    "row",
    ["lost,broken", "pending,", "M,T", "(D),(D)", "n/d,nd", "day off,not in use", "what?,#ERR"],
)
def test_a_first_row_of_other_words_is_data(open_table, row):
    with pytest.raises(Invalid, match=r"line 2 .*cannot be read.*`lines`"):
        decoded(open_table(f"x,y\n{row}\n{BODY}"))
    assert read(f"x,y\n{row}\n{BODY}", keeps_every_row=True).n_rows == 21
    assert read(f"{row}\n{BODY}", keeps_every_row=True, columns=["x", "y"]).n_rows == 21


@pytest.mark.parametrize(
    "rows",
    [
        "".join(f"{'Total' if n % 4 else 'BP'},{n * 7 % 5},{n % 3}\n" for n in range(60)),
        "".join(f"A,{n},{2 * n}\n" for n in [1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233]),
        "".join(f"A,{n},{n}\n" for n in [2, 3, 1, 2, 3, 1, 1, 13, 6, 2]),
        "A,1,5\nB,2,6\nC,1,3\nD,3,4\nE,1,5\nF,2,6\nG,10,4\n",
        "A,1,50\nB,2,70\nC,1,33\nTotal Wine,4,41\nD,7,10\n",
        "Shell,2,50\nBP,4,70\nEni,4,10\nTotal,5,41\n",
        "Poor,1,4\nFair,2,9\nSo-so,3,8\nAverage,4,7\nGood,5,1\n",
        "A,<LOD,<LOD\n" + NAMED,
        "A,inf,-inf\n" + NAMED,
        "A,5 kg,3 m\n" + NAMED,
        "shop 1,lost,broken\n" + NAMED,
        "shop 0,1,1\n,,\nshop 1,due,due\n" + NAMED,
        NAMED + "Mission: Impossible,3,unknown\n",
    ],
)
def test_a_real_row_is_no_total_label_or_note(open_table, rows):
    table = open_table("shop,x,y\n" + rows)
    assert (table.names, table.n_rows) == (["shop", "x", "y"], rows.count("\n"))


def test_a_full_row_of_data_above_a_likely_header_is_not_skipped(open_table):
    with pytest.raises(Invalid, match=r"line 4.*`lines`"):
        open_table("shop,x,y\nA,1,1\n,,\nB,due,late\n" + NAMED)


@pytest.mark.parametrize("n_hashed", [2, 20])
def test_cells_may_start_as_comments_do(open_table, n_hashed):
    assert open_table("#,x,y\n" + NAMED.replace("shop ", "#", n_hashed)).n_rows == 20


def test_the_first_of_two_commented_headers_has_the_names():
    assert read("#YY WSPD\n#yr m/s\n" + BODY.replace(",", " ")).names == ["#YY", "WSPD"]


def test_a_row_of_levels_is_no_label_and_no_note():
    rows = "studio,two,a\n" + "1,2,a\n2,3,a\n" * 3 + "studio,two,b\n" * 9
    assert read("rooms,doors,t\n" + rows).n_rows == 16
    assert read("t,rooms\na,1\nb,2\na big old house,many\n").n_rows == 3


def test_sums_with_decimal_commas():
    rows = "".join(f"a;{x}00,5\n" for x in range(1, 9))
    assert read(f"t;x\n{rows}Summa;3.604,0\n").n_rows == 8


@pytest.mark.parametrize(
    "xs", [[1, 2, 3], [1, 2, 3, 4, 10], [2**n for n in range(15)], [*X, 5000], [0, 1, 0, 0, 1]]
)
def test_a_row_that_only_stands_out_is_kept(open_table, xs):
    for column in (xs, xs[::-1]):
        assert (
            values(open_table("x,y\n" + "".join(f"{x},{2 * x}\n" for x in column)), "x") == column
        )


def test_random_tables_lose_no_row():
    rng = np.random.default_rng(0)
    for _ in range(150):
        cells = rng.lognormal(0, 1.5, (rng.integers(2, 30), rng.integers(1, 6))).astype(int)
        header = ",".join(["shop", *"abcde"[: cells.shape[1]]])
        rows = "".join(f"s{n}," + ",".join(map(str, row)) + "\n" for n, row in enumerate(cells))
        assert read(f"{header}\n{rows}").n_rows == len(cells)


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        ("a,b\n1,1\n,\n20,1\n", 3),
        ("a,b\n,\n1,1\n\n20,1\n,\n,\n", 3),
        ("shop,a,b\nA,1,1\nB,3,2\nTotal Wine,4,3\n", 3),
        ("shop,a,b\nA,1,1\nThe Corner Shop,,\n", 2),
        ("a,b\noops,\n1,1\n2,2\nNA,NA\n", 4),
        ("a\noops\n1\n2\nnot a number\n", 4),
        ("town,kind\nYork,a\n\nThe New Forest,b\n", 2),
        ("a,b\nkg,m\n1,1\n\nSource: an office\n", 1),
    ],
)
def test_every_row_to_predict_from_is_kept(text, n_rows):
    assert read(text, keeps_every_row=True).n_rows == n_rows
    if "\n\n" not in text:  # a sheet has no blank lines, only empty rows
        assert read(as_sheet(text), "xlsx", keeps_every_row=True).n_rows == n_rows


@pytest.mark.parametrize("lines", ["5", "0:3", "9:3", "a:b"])
def test_lines_is_a_range(lines):
    with pytest.raises(ValueError, match="lines"):
        ReadOptions(lines=lines)
