from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest

from leastwise.errors import Invalid
from leastwise.tables.array_tables import table_from_arrays
from leastwise.tables.cells.distinct import Distinct
from leastwise.tables.table import GAP, UNSEEN, Column, NoRows
from tests.tables.support import column_of, from_json, read, values

CATEGORY = Column(name="x", type="category")


def days(*moments):
    return [pd.Timestamp(moment).timestamp() / 86400 for moment in moments]


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["1,234.5", "1,000", "12"], [1234.5, 1000, 12]),
        (["1.234,5", "1.000", "12"], [1234.5, 1000, 12]),
        (["1 234,5", "1\u202f000", "1'000"], [1234.5, 1000, 1000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["$1,200", "-$5", "$-5", "($7)", "$(7)", "0"], [1200, -5, -5, -7, -7, 0]),
        (["1,5 €", "2 €"], [1.5, 2]),
        (["12%", "7.5 %", "0"], [0.12, 0.075, 0]),
        (["−3", "3-", "(3)", "+3", "１２"], [-3, -3, -3, 3, 12]),
        (["70 kg", "80.5kg", "NA"], [70, 80.5, None]),
        (["1e3", "1,5E-1", " 2 "], [1000, 0.15, 2]),
        (["1", "", "NA", "?", "#N/A", "null", "NaN", "-"], [1] + [None] * 7),
        (["1.234", "2.345"], [1.234, 2.345]),
        ([" $1.00 ", " $-   ", "$ -", " -   ", " - "], [1, 0, 0, 0, None]),
        (["1,5 €", "- €"], [1.5, 0]),
    ],
)
def test_numbers(cells, wanted):
    assert values(column_of(*cells), "x") == wanted


@pytest.mark.parametrize(
    "slip", ["1.2.3", "12k", "2 million", "<5", "1-2", "(3", "--3", "15%", "inf", "1e999", "1,23,4"]
)
def test_a_slip_in_a_numeric_column_is_an_error(slip):
    with pytest.raises(Invalid, match=r"line 4 \(row 2\)"):
        values(column_of(1, 2, slip, 4, 5), "x")


def test_currencies_do_not_mix():
    with pytest.raises(Invalid, match="€3"):
        column_of("$1", "$2", "€3").infer("x")


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "NA", "B"],
        ["1.2.10", "1.3.11"],
        ["2", "3", "4", "5more"],
        ["1Story", "1Story", "2Story", "SLvl"],
        ["None", "a"],
        ["2-door", "4-door"],
        ["5-Jan", "6-Jan"],
    ],
)
def test_levels_that_look_like_numbers_or_gaps(cells):
    assert values(column_of(*cells * 5), "x") == cells * 5


@pytest.mark.parametrize(
    "text",
    [
        *('x,n\n"1,234",1\n', "x;n\n1,234;1\n", "x;n\n1.234;1\n"),
        *("x,n\n1.234 €,1\n", "x\tn\n1.234\t1.200.000\n"),
    ],
)
def test_an_ambiguous_number_names_the_option(text):
    with pytest.raises(Invalid, match=r"line 2.*`decimal`"):
        read(text).infer("x")
    readings = {values(read(text, decimal=mark), "x")[0] for mark in ".,"}
    assert readings == {1.234, 1234}


def test_json_text_beside_decimal_commas_is_ambiguous():
    with pytest.raises(Invalid, match="`decimal`"):
        from_json({"data": [{"x": "1.234", "n": "0,5"}]}).infer("x")


def test_other_columns_settle_the_decimal_mark():
    assert values(read("x;n\n1.234;0,5\n"), "x") == [1234]
    assert values(read('x,n\n"1,234",0.5\n'), "x") == [1234]


def test_training_settles_what_one_row_cannot():
    trained = column_of("1.234,5", "7").infer("x")
    assert values(read("x\n1.234\n"), trained) == [1234]
    assert values(read("x\n1,234\n"), trained) == [1.234]
    assert values(read("x\n1.25\n"), trained) == [1.25]
    assert values(read("x\n1.234\n", decimal="."), trained) == [1.234]
    assert values(from_json({"data": {"x": ["1.234"]}}), trained) == [1234]
    assert values(from_json({"data": {"x": [1.234]}}), trained) == [1.234]
    assert values(from_json({"data": {"x": [1.234, "NA"]}}), trained) == [1.234, None]


def test_a_later_table_keeps_to_the_unit():
    kilos = column_of("70 kg", "80 kg").infer("x")
    assert values(column_of("75", "76 kg"), kilos) == [75, 76]
    for trained in (kilos, Column(name="x", type="number")):
        with pytest.raises(Invalid, match="150 lb"):
            values(column_of("150 lb"), trained)


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.24", "1/31/24"),
        *("31 Jan 2024", "31-Jan-24", "January 31st, 2024", "Wed, 31 Jan 2024", "2024年1月31日"),
        *("2024-01-31T00:00:00Z", "2024-01-31 05:30:00+05:30", "2024-01-30T20:30-0330"),
        *("1/31/2024 12:00 AM", "31Jan2024", "Jan. 31, 2024"),
    ],
)
def test_dates(cell):
    assert values(column_of(cell, "NA"), "x") == [*days("2024-01-31"), None]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S%z", "%d/%m/%Y %H:%M"])
def test_a_long_column_of_times(spelling):
    moments = pd.date_range("2024-01-01", periods=1500, freq="37min", tz="UTC")
    if "%z" in spelling:
        moments = moments.tz_convert("Asia/Kolkata")
    got = values(column_of(*moments.strftime(spelling)), "x")
    assert got == pytest.approx(days(*moments), abs=1e-9)


def test_day_order():
    with pytest.raises(Invalid, match=r"01/02/2024.*`date_order`"):
        column_of("01/02/2024", "03/04/2024").infer("x")
    with pytest.raises(Invalid, match="`date_order`"):
        column_of("24-01-15").infer("x")
    assert values(column_of("01.02.2024"), "x") == days("2024-02-01")
    trained = column_of("01/02/2024", "13/02/2024").infer("x")
    assert values(column_of("03/04/2024", "2024-05-06"), trained) == days(
        "2024-04-03", "2024-05-06"
    )
    assert values(column_of("12/31/2024"), trained) == days("2024-12-31")
    assert values(column_of("03/04/2024", date_order="mdy"), trained) == days("2024-03-04")


@pytest.mark.parametrize("spelling", ["%y/%m/%d", "%y.%m.%d"])
def test_dates_that_scatter_unless_the_year_is_first_are_ambiguous(spelling):
    with pytest.raises(Invalid, match="dmy or ymd"):
        column_of(*pd.date_range("2024-01-01", periods=20, freq="3D").strftime(spelling)).infer("x")


@pytest.mark.parametrize(
    ("spelling", "step"),
    [("%d.%m.%y", "MS"), ("%d/%m/%y", "ME"), ("%d/%m/%y", "QE"), ("%d.%m.%y", "YE")],
)
def test_a_fixed_day_is_not_taken_for_a_year(spelling, step):
    moments = pd.date_range("2012-01-01", "2024-12-31", freq=step)
    assert values(column_of(*moments.strftime(spelling)), "x") == days(*moments)


@pytest.mark.parametrize("slip", ["30/02/2024", "02/14/2024", "soon"])
def test_a_slip_among_dates_is_an_error(slip):
    with pytest.raises(Invalid, match=slip):
        column_of("13/02/2024", "14/02/2024", slip).infer("x")


def test_a_number_is_a_date_only_in_a_bare_matrix():
    assert values(from_json({"X": [[19000]]}), Column(name="x0", type="date")) == [19000]
    for table in (read("x\n45000\n"), from_json({"data": [{"x": 45000}]})):
        with pytest.raises(Invalid, match="45000"):
            values(table, Column(name="x", type="date"))


def test_levels_are_the_same_in_every_form():
    levels = {"3": 0, "2.5": 1, "007": 2, "true": 3}
    for table in (
        column_of("3.0", "2.50"),
        from_json({"data": {"x": [3, 2.5]}}),
        from_json({"data": {"x": [" 3", "2,5"]}}),
        table_from_arrays({"x": np.array([3, 2.5], np.float32)}),
    ):
        assert table.codes(CATEGORY, levels).tolist() == [0, 1]
    assert column_of("007", "7", "").codes(CATEGORY, levels).tolist() == [2, UNSEEN, GAP]
    assert column_of("TRUE").codes(CATEGORY, levels).tolist() == [3]
    assert values(from_json({"data": {"x": [True, False, None]}}), "x") == ["true", "false", None]
    assert values(table_from_arrays({"x": np.array([1, np.nan])}), CATEGORY) == ["1", None]


@pytest.mark.parametrize(
    ("name", "cells", "code"),
    [
        ("Unnamed: 0", range(30), "unnamed"),
        ("__index_level_0__", [5, 2, 9], "row_index"),
        ("PassengerId", range(892, 922), "row_index"),
        ("id", [5, 2, 9], None),
        ("t", range(1, 31), None),
        ("humid", range(30), None),
        ("x", [None] * 3, "empty"),
        ("x", [np.nan] * 3, "empty"),
        ("x", ["NA", "", " "], "empty"),
        ("x", [f"car {i % 304}" for i in range(397)], "identifier"),
        ("x", [f"estate {i % 450}" for i in range(2367)], None),
        ("x", ["Leeds", "York"] * 3, None),
        ("x", [f"${i}" for i in range(50)], None),
        ("x", [[1], [2]], "unsupported"),
    ],
)
def test_unusable_columns(name, cells, code):
    unusable = table_from_arrays({name: list(cells)}).unusable(name)
    assert (unusable and unusable.code) == code


def test_names_match_where_that_is_unambiguous():
    table = read(" Price ,ab,AB\n1,2,3\n")
    assert (table.find("price"), table.find("AB")) == ("Price", "AB")
    with pytest.raises(Invalid, match="Did you mean 'Price'"):
        table.find("prise")
    with pytest.raises(Invalid, match="exactly"):
        table.find("Ab")
    with pytest.raises(Invalid, match="only 'Price'"):
        table.numbers([Column(name=name, type="number") for name in ("price", "PRICE")])


def test_a_comma_separated_row_casts_doubt_on_a_trained_decimal_comma():
    trained = read("x;y\n900,5;1\n1500,5;2\n").infer("x")
    assert values(read("x\n1.234\n"), trained) == values(read("x;k\n1.234;1\n"), trained) == [1234]
    with pytest.raises(Invalid, match="`decimal`"):
        values(read("x,k\n1.234,1\n"), trained)


def test_months_as_excel_shows_them():
    assert values(column_of("Jan-70", "Feb-70", "Jan-00"), "x") == [0, 31, 10957]


def test_a_year_that_could_be_in_either_century_is_refused():
    with pytest.raises(Invalid, match=r"line 3.*'15/06/67'.*century"):
        values(column_of("15/06/70", "15/06/67", ""), "x")
    assert values(column_of("15/06/70", "15/06/2067", ""), "x") == [165, 35594, None]


def test_one_odd_cell_among_measures_is_a_slip():
    cells = [f"{60 + 5 * step} bhp" for step in range(12)]
    with pytest.raises(Invalid, match=r"line 14.*'Petrol'"):
        column_of(*cells, "Petrol").infer("x")
    assert values(column_of(*cells, "0"), "x") == [*range(60, 120, 5), 0]
    storeys = ["1Story"] * 6 + ["2Story"] * 3 + ["SLvl"]
    bands = [f"{hours} hours" for hours in range(5, 10)] * 4 + ["4 or less hours"] * 3
    for levels in (storeys, bands):
        assert values(column_of(*levels), "x") == levels


@pytest.mark.parametrize(
    "cell", ["2024-Q2", "2024Q2", "2024 q2", "Q2 2024", "Q2/2024", "2Q2024", "2024M04", "2024-W14"]
)
def test_a_period_is_its_first_day(cell):
    assert values(column_of(cell, "NA"), "x") == [*days("2024-04-01"), None]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["1:02:03", "59:30", "-0:00:01.5"], [3723, 3570, -1.5]),
        (["1:30", "26:00"], [5400, 93_600]),
        (["1:30.25", "1:31"], [90.25, 91]),
        (["2 days 01:00:00", "-1 days +23:00:00", "1 day, 0:00:01"], [176_400, -3600, 86_401]),
    ],
)
def test_elapsed_times(cells, seconds):
    assert values(column_of(*cells), "x") == seconds


def test_times_of_day_that_recur_are_levels():
    hours = [f"{hour}:00" for hour in range(24)] * 3
    assert values(column_of(*hours), "x") == hours


def test_hours_past_a_day_are_elapsed_though_they_recur():
    assert values(column_of(*["26:00", "27:30"] * 9), "x") == [26 * 3600, 27.5 * 3600] * 9


def test_spellings_of_one_level():
    table = column_of("YORK", "York", "york.", "York", "new  town", "New Town", "no", "NO", "no")
    assert values(table, "x") == ["York"] * 4 + ["New Town"] * 2 + ["no"] * 3
    assert values(column_of(">50K", ">50K.", "да", "Да", "да"), "x") == [">50K"] * 2 + ["да"] * 3
    assert values(column_of("Ms Empa", "MS EMPA", "5 pm", "5 PM", "5 pm"), "x")[1::2] == [
        "Ms Empa",
        "5 pm",
    ]
    later = column_of("yORK", "Yorks")
    assert later.codes(table.infer("x"), {"York": 0}).tolist() == [0, UNSEEN]
    assert later.codes(CATEGORY, {"York": 0}).tolist() == [UNSEEN, UNSEEN]


@pytest.mark.parametrize(
    "codes",
    [
        ["AA", "Aa", "aa"],
        ["AABB", "AaBb", "aabb"],
        ["x7Qp", "X7qP"],
        ["A", "a", "A."],
        ["mPa", "MPa"],
        ["10 mW", "10 MW"],
        ["mg/ha", "Mg/ha"],
        ["100 Mbps", "100 MBps"],
        ["power (mWh)", "power (MWh)"],
    ],
)
def test_codes_that_differ_in_case_stay_apart(codes):
    assert values(column_of(*codes), "x") == codes


@pytest.mark.parametrize("first", [2**53, 2**63, 10**25])
@pytest.mark.parametrize("n_rows", [1, 200, 9000])
def test_long_whole_numbers_in_json_stay_whole(first, n_rows):
    ids = [first, first + 1, 0.5] * n_rows
    for body in ({"data": {"x0": ids}}, {"data": [{"x0": id} for id in ids]}, {"X": ids}):
        table = from_json(body)
        assert set(table.levels(table.category("x0"))) == set(map(str, ids))
        assert str(table.sent_values("x0")[1]) == str(first + 1)


def test_a_counter_beside_dates_in_order_is_left_out():
    dates = [f"2024-01-{day:02}" for day in range(1, 11) for _ in range(2)]
    table = table_from_arrays({"instant": list(range(20)), "day": dates})
    assert "in step with 'day'" in table.unusable("instant").reason
    assert table.unusable("instant", excluded=["day"]) is None
    shuffled = table_from_arrays({"instant": list(range(20)), "day": dates[::2] + dates[1::2]})
    assert shuffled.unusable("instant") is None
    assert read("id,x\n1,1\n2,1\n,\n3,1\n4,1\n").unusable("id").code == "row_index"


def test_bad_cells_can_be_listed_instead_of_raised():
    columns = {"a": [1, "oops", [2], 4, "5"], "b": np.array([1, 2, 3, np.inf, 5]), "c": [{}] * 5}
    table = table_from_arrays(columns)
    table.row_errors = {}
    matrix = table.numbers([Column(name=name, type="number") for name in "ab"])
    np.testing.assert_array_equal(matrix.T, [[1, np.nan, np.nan, 4, 5], [1, 2, 3, np.nan, 5]])
    assert sorted(table.row_errors) == [1, 2, 3]
    assert "'a', row 1, 'oops' cannot be read" in table.row_errors[1]


@pytest.mark.parametrize("body", [{"data": []}, {"data": {"x": []}}, {"X": []}, "x,y\n", "x\n"])
def test_no_rows_is_an_error_of_its_own(body):
    with pytest.raises(NoRows):
        read(body) if isinstance(body, str) else from_json(body)


@pytest.mark.parametrize(
    "cells",
    [
        ["York", "york.", "Bath 2", "", "NA"],
        ["$1,200.50", "(30)", "", "$ -"],
        ["12 kg", "7 kg", "NA"],
        ["31/01/2024 1:05 pm", "01/02/2024", "02/02/2024,  23:59:59.5 +01:00", "?"],
        ["2024年1月31日 08:30", "2024-02-01T10:00Z", "Q1 2024"],
        ["30:00:01", "1:02:03.5"],
    ],
)
def test_a_long_column_reads_as_a_short_one(cells):
    short, long = column_of(*cells), column_of(*cells * 2500)
    assert long.infer("x") == short.infer("x")
    assert values(long, "x") == values(short, "x") * 2500


def test_a_long_column_is_judged_by_its_rows_and_not_its_distinct_cells():
    table = column_of(*["5 €"] * 5000, "$1", "$2", "$3")
    with pytest.raises(Invalid, match=r"row 5000\), '\$1' .* in '€' .* nor can 2 other"):
        table.infer("x")
    table = column_of(*["31/01/2024"] * 5000, "01/30/2024", "01/31/2024")
    with pytest.raises(Invalid, match=r"row 5000\), '01/30/2024'"):
        table.infer("x")


@pytest.mark.parametrize("n_levels", [1, 255, 256, 3000])
@pytest.mark.parametrize("spell", [str, int, lambda n: n - 9, lambda n: n * 10**12])
def test_distinct_cells_give_back_the_column(n_levels, spell):
    drawn = (np.random.default_rng(0).zipf(2, 20_000) % n_levels).tolist() + list(range(n_levels))
    cells = [None, *map(spell, drawn), None]
    distinct = Distinct(pl.Series(cells))
    assert distinct.values.gather(distinct.places).to_list() == cells
    assert dict(zip(distinct.values, distinct.counts, strict=True)) == Counter(cells)
    assert len(distinct) == len(distinct.values) - 1 == n_levels


def test_a_long_column_of_ids_is_left_out_and_one_of_amounts_is_not():
    numbers = range(30_000, 0, -1)
    table = table_from_arrays({kind: [f"{kind}{n}" for n in numbers] for kind in "A$"})
    assert table.unusable("A").code == "identifier"
    assert values(table, "$") == list(numbers)


@pytest.mark.parametrize("cell", ["2024-01-31", "31 Jan 2024", "2024-W05"])
@pytest.mark.parametrize("n_rows", [2, 1000])
def test_whole_days_are_floats(cell, n_rows):
    table = column_of(*[cell] * n_rows)
    assert table.numbers([table.infer("x")]).dtype == np.float64
