import gzip
import zlib

import pytest

from leastwise.errors import Invalid, LeastwiseError, TooLarge, Unreadable
from tests.tables.support import decoded, read, values

CLEAN = "größe,town,price\n1.5,Köln,1003\n2.25,Genève,1015\n3,Köln,990\n"
WANTED = {"größe": [1.5, 2.25, 3], "town": ["Köln", "Genève", "Köln"], "price": [1003, 1015, 990]}
HEADER, BODY = CLEAN.split("\n", 1)
WRITE_TABLE = (
    '"größe" "town" "price"\n"1" 1.5 "Köln" 1003\n"2" 2.25 "Genève" 1015\n"3" 3 "Köln" 990\n'
)
SAVED = {
    "clean": CLEAN,
    "no final newline": CLEAN.strip(),
    "byte order mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16, unmarked": CLEAN.encode("utf-16-le"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("10", "1.0"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",Köln,", ', "Köln" ,'),
    "title": "Prices, 2026\n\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "notes": "Source,Census\nYear,2026\n" + CLEAN,
    "comments": "# size, town, price\n# made today\n" + CLEAN,
    "leading blank lines": "\n\n" + CLEAN,
    "blank line below the header": f"{HEADER}\n\n{BODY}",
    "empty rows": CLEAN.replace("1015\n", "1015\n\n  \n") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing on rows": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "trailing on one row": CLEAN.replace("1015", "1015,"),
    "trailing on the header": f"{HEADER},\n{BODY}",
    "row index": "," + CLEAN.strip().replace("\n", "\n7,"),
    "total": CLEAN + "6.75,Total,3008\n",
    "total and notes": CLEAN + "6.75,Total général,3008\n,,\nSource: census,,\n",
    "a note beside it": CLEAN.replace("\n", ",,,\n").replace("1015,,,", "1015,,mean,1003"),
    "R's write.table": WRITE_TABLE,
    "R's write.table, with tabs": WRITE_TABLE.replace(" ", "\t"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_alike(form):
    assert decoded(read(SAVED[form])) == WANTED


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1252", ["Café", "Paris"]),
        ("cp1252", ["São Paulo", "Brasília"]),
        ("cp1250", ["Łódź", "Gdańsk"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp932", ["東京都", "大阪府"]),
        ("cp949", ["서울", "부산"]),
        ("cp1252", ["St John’s", "€ zone"]),
        ("gbk", ["北京市朝阳区", "上海市浦东新区"]),
        ("cp1252", ["Besançon", "Orléans"]),
        ("cp1252", ["größe", "Zürich"]),
        ("gbk", ["朝阳", "海淀"]),
        ("cp1252", ["Málaga", "Sevilla"]),
        ("cp1252", ["Price (£)", "area"]),
        ("cp1252", ["Air °C", "Sea °C"]),
        ("cp1252", ["España", "Perú"]),
        ("cp1254", ["İstanbul", "Muğla"]),
    ],
)
def test_encodings(encoding, towns):
    text = "town,y\n" + "".join(f"{town},1\n" for town in towns)
    table = read(text.encode(encoding))
    assert values(table, "town") == towns
    assert [notice.code for notice in table.notices] == ["encoding"]
    above_numbers = ",".join(towns) + "\n" + "".join(f"{n}.5,{n * 7}\n" for n in range(300))
    assert read(above_numbers.encode(encoding)).names == towns


def test_a_code_page_may_show_only_after_megabytes():
    table = read(("town,y\n" + "York,1234567890123\n" * 250_000 + "Málaga,1\n").encode("cp1252"))
    assert table.cell("town", 250_000) == "Málaga"


def test_a_name_lost_to_another_encoding_points_to_the_option():
    with pytest.raises(Invalid, match=r"read as cp\d+, which gives .*`encoding`"):
        read("town,größe\nYork,1\n".encode("cp850")).find("größe")


def test_json_in_a_code_page_says_so():
    table = read('[{"town": "Москва"}, {"town": "Казань"}]'.encode("cp1251"), "json")
    assert values(table, "town") == ["Москва", "Казань"]
    assert "cp1251, which gives 'Москва'" in table.notices[0].message


def test_an_encoding_can_be_named():
    content = "town,y\nΑθήνα,1\n".encode("cp1253")
    assert values(read(content, encoding="cp1253"), "town") == ["Αθήνα"]
    with pytest.raises(Unreadable, match=r"Line 2 .* `encoding`"):
        read(content, encoding="utf-8")
    for name in ("klingon", "zip", "\0"):
        with pytest.raises(Invalid, match="`encoding`"):
            read(content, encoding=name)


@pytest.mark.parametrize("line", [2, 3, 77, 200])
@pytest.mark.parametrize("row", ["1,2,3,4", "1,2", "1"])
@pytest.mark.parametrize("gap", ["3", ""])
def test_a_ragged_row_is_located(line, row, gap):
    lines = ["a,b,c", *[f"1,2,{gap}", "1,2,3"] * 99]
    lines.insert(line - 1, row)
    with pytest.raises(Invalid, match=f"line {line} has"):
        read("\n".join(lines))


def test_a_trailing_separator_on_the_first_row_excuses_no_later_cell():
    with pytest.raises(Invalid, match="line 3 has 3 cells"):
        read("town,x\na,1,\nb,1,200\nc,3,\n")


def test_row_names_from_r_shift_no_column():
    with pytest.raises(Invalid, match="line 2 has 3 cells"):
        read('"town","x"\n"Leeds",1,5\n"York",2,5\n')
    assert values(read('"x"\t"note"\n"1"\t50\t\n"2"\t60\t"a"\n'), "x") == [50, 60]
    assert values(read('"town" "x"\n"New York" 1\n"York" 2\n'), "town") == ["New York", "York"]


@pytest.mark.parametrize(
    "notes", [['"', '"'], ['"Heroes', 'Single 12"'], ['"Weird Al" Yankovic', "a"], ['"a', "b"]]
)
def test_quotes_in_unquoted_tsv_are_text(notes):
    table = read("x\tnote\n" + "".join(f"1\t{note}\n" for note in ["first", *notes, "last"]))
    assert values(table, "note") == ["first", *notes, "last"]


def test_quoted_tsv_keeps_its_tabs_and_lines():
    table = read('x\tnote\n1\t"a\tb"\n2\t"two\nlines"\n3\t"say ""so"""\n')
    assert values(table, "note") == ["a\tb", "two\nlines", 'say "so"']


def test_gaps_in_the_last_column_are_no_short_rows():
    assert decoded(read('a,b\n"x,y",\n"x,y",2\n\n')) == {"a": ["x,y", "x,y"], "b": [None, 2]}


@pytest.mark.parametrize("stray", ["", '5" pipe'])
def test_lines_count_titles_blanks_and_quoted_newlines(stray):
    table = read(f'Title\n\nnote,x\n"two\nlines",1\n\n{stray},2\nb,3\nb,4\nb,oops\n')
    with pytest.raises(Invalid, match=r"'x', line 10 \(row 4\), 'oops'"):
        table.infer("x")


@pytest.mark.parametrize("n_rows", [1, 2, 3, 100])
def test_stray_quotes_swallow_no_rows(n_rows):
    table = read("x,part\n" + '1,5" pipe\n' * n_rows + "2,valve\n")
    assert values(table, "part") == ['5" pipe'] * n_rows + ["valve"]


@pytest.mark.parametrize("rest", ["3,c\n", '3,"c\n4,d\n', '3,"c"\n4,d\n'])
def test_an_unclosed_quote_is_located(rest):
    with pytest.raises(Unreadable, match="line 3"):
        read('x,part\n1,a\n2,"b\n' + rest)


def test_types_come_from_the_whole_column():
    table = read("a,b,c\n" + "".join(f"{i},{i},{i}\n" for i in range(500)) + "0.5,NA,x\n")
    assert (values(table, "a")[-1], values(table, "b")[-1]) == (0.5, None)
    with pytest.raises(Invalid, match=r"line 502.*'x'.*`categorical` or `exclude`"):
        table.infer("c")


@pytest.mark.parametrize("text", ["M,0.4,15\nF,0.3,7\n", "1,2\n3,4\n", "NA,2\n3,4\n", "1.5,York\n"])
def test_a_file_with_no_header_needs_columns(text):
    with pytest.raises(Invalid, match=r"no header.*`columns`"):
        read(text)
    names = list("abc")[: text.split()[0].count(",") + 1]
    table = read(text, columns=names)
    assert (table.names, table.n_rows) == (names, len(text.split()))
    with pytest.raises(Invalid, match="5 names"):
        read(text, columns=list("abcde"))


@pytest.mark.parametrize("header", ["0,1,2", "0,1,y", "town,2019,2020", "x^2,*,^a$"])
def test_odd_headers_are_headers(header):
    assert decoded(read(f"{header}\n5,6,7\n")) == dict(
        zip(header.split(","), [[5], [6], [7]], strict=True)
    )


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("x\n1\n\n3\n\n", [1, None, 3]),
        ("x\n\n1\n", [None, 1]),
        ('x\n1\n""\n', [1, None]),
        ("x\n1,5\n2\n", [1.5, 2]),
        ("x\nNew York\nYork\n", ["New York", "York"]),
        ('x\n"Smith, J"\n"Smith, J"\n', ["Smith, J"] * 2),
        ("x\na;b\nc\n", ["a;b", "c"]),
        (",x\n0,5\n1,6\n", [5, 6]),
        (",x,t\n0,5,a\n", [5]),
        (",x,t\nfirst,a,b\nsecond,c,d\nthird,NA,1\n", ["a", "c", "NA"]),
    ],
)
def test_narrow_files(text, wanted):
    assert values(read(text), "x") == wanted


def test_skipped_rows_are_reported():
    table = read("t,x\na,1\n\nb,2\nTotal,3\n")
    assert [notice.code for notice in table.notices] == ["empty_rows", "total_row"]
    assert values(read("t,x\nShell,1\nBP,2\nTotal,7\n"), "t") == ["Shell", "BP", "Total"]
    assert read("ages,x\nkids,0\nadults,0\nAll,0\n").n_rows == 3
    assert read("ages,x\nAll,1\nkids,1\nAll,2\n").n_rows == 3
    assert read("shop,year,x\na,2020,10\nb,2020,22\nTotal,2020,32\n").n_rows == 2


@pytest.mark.parametrize(
    ("text", "codes"),
    [("x,k\n1,a\n,\n", ["empty_rows"]), ("x\n1\n\n", ["empty_rows"]), ("x,k\n1,a\n\n\n", [])],
)
def test_a_last_row_that_may_be_all_gaps_is_not_dropped_in_silence(text, codes):
    table = read(text)
    assert ([notice.code for notice in table.notices], len(table.sent("x"))) == (codes, 1)


def test_repeated_names_are_refused():
    with pytest.raises(Invalid, match="'girth'"):
        read("girth, girth,y\n1,2,3\n")


@pytest.mark.parametrize("text", ["", "\n\n", "a,b", "a,b\n", "a,b\n,\n"])
def test_a_file_without_rows_is_refused(text):
    with pytest.raises(LeastwiseError, match=r"empty|no rows"):
        read(text)


def test_limits():
    text = "a,b\n" + "1,2\n" * 1000
    assert read(text, max_cells=2000).n_rows == 1000
    with pytest.raises(TooLarge, match="LEASTWISE_MAX_CELLS"):
        read(text, max_cells=1999)
    with pytest.raises(TooLarge, match="LEASTWISE_MAX_BODY_MB"):
        read(gzip.compress(text.encode()), max_bytes=1000)


@pytest.mark.parametrize("pack", [zlib.compress, lambda b: gzip.compress(gzip.compress(b))])
def test_nothing_is_unpacked_unasked(pack):
    with pytest.raises(LeastwiseError):
        read(pack(b"a,b\n" + b"1,2\n" * 1000))


def test_a_late_padded_quote_is_no_new_level():
    assert set(values(read("x,t\n" + "1,a\n" * 50 + '2, "a"\n'), "t")) == {"a"}


def test_a_first_row_with_gaps_is_no_title():
    assert read("Sales\nYork,,\nLeeds,5,6\n", columns=["a", "b", "c"]).n_rows == 2


@pytest.mark.parametrize("blank", [b"\n", b" \r\n", b",,\n"])
def test_a_table_below_very_many_blank_lines_is_found(blank):
    table = read(blank * 50_000 + b"a,b\n1,2\n3,4\n", keeps_every_row=True)
    assert (table.names, table.n_rows, table.locate(0)) == (["a", "b"], 2, "line 50002 (row 0)")
