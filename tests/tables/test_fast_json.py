"""Whatever the text, the fast way gives what the general parser gives: table, options or error."""

import json
import random

import pytest

from leastwise.errors import LeastwiseError
from leastwise.tables.formats import fast_json, json_file
from leastwise.tables.formats.json_body import read_json_body
from leastwise.tables.options import ReadOptions
from tests.tables.support import read

pytestmark = pytest.mark.skipif(fast_json.simdjson is None, reason="simdjson is not installed")

NUMBERS = [[0.5, -1.25e-7, 1e300, 3], [1, 0, -99_999_999_999_999], [2.5, None], [7, None], [None]]
TEXT = [["York", 'a "b", [c]: {d}\\', "é\n", "", None], ["1,5", 2.5, 3]]
ODD = [[True, False], [2**53 + 1, 1], [2**53 + 1, 0.5], [2**70, None], [[1, "]"], {"a": {}}, 1]]
NAMES = ["a", "A", "ab", "b", 'c"[', "ü", "", "data"]
FORMS = ["matrix", "flat", "columns", "lines"]


@pytest.fixture(autouse=True)
def short_texts_count_as_long(monkeypatch):
    monkeypatch.setattr(fast_json, "_WORTHWHILE_BYTES", 0)


def written(form, rng, kinds):
    names, n_rows = rng.sample(NAMES, rng.randint(1, 4)), rng.randint(2, 12)
    columns = {name: rng.choices(rng.choice(kinds), k=n_rows) for name in names}
    rows = list(zip(*columns.values(), strict=True))
    n_kept = rng.choice([len(names), max(len(names) - 1, 1)])
    records = [list(zip(names, row, strict=True)) for row in rows]
    records = [dict(rng.sample(r, n_kept) if rng.random() < 0.1 else r) for r in records]
    style = rng.choice([{}, {"separators": (",", ":")}, {"ensure_ascii": False}, {"indent": 1}])
    if form == "lines":
        ending = rng.choice(["\n", "\r\n", "\n\n"])
        return "".join(json.dumps(r, **style | {"indent": None}) + ending for r in records)
    cells = columns[names[0]]
    bodies = {"matrix": {"X": rows, "y": cells}, "flat": {"X": cells}}
    body = bodies.get(form, {"data": columns, "weights": cells})
    options = {"log": rng.choice([[], ["x]"], [1, 2.5]]), "name": "[0]"}
    return json.dumps(options | body, **style)


def outcome(form, text):
    content, options = text.encode(), None
    try:
        if form == "lines":
            table = read(content, "json")
        else:
            body = read_json_body(content, 10**6)
            table, options = body.table(ReadOptions()), repr(body.options)
    except LeastwiseError as error:
        return str(error)
    if table is None:
        return options
    series = map(table.series, table.names)
    cells = [(s.dtype, (s.fill_nan(None) if s.dtype.is_float() else s).to_list()) for s in series]
    return options, type(table), table.names, table.flat, table.locate(table.n_rows - 1), cells


def assert_alike(form, text, monkeypatch):
    fast = outcome(form, text)
    with monkeypatch.context() as patch:
        patch.setattr(fast_json, "simdjson", None)
        patch.setattr(json_file, "parse_records", lambda *_: None)
        assert fast == outcome(form, text), text


@pytest.mark.parametrize("form", FORMS)
def test_sound_tables(form, monkeypatch):
    rng = random.Random(0)
    for kinds in [NUMBERS[:2], NUMBERS, NUMBERS + TEXT, NUMBERS + TEXT + ODD] * 30:
        assert_alike(form, written(form, rng, kinds), monkeypatch)


@pytest.mark.parametrize("form", FORMS)
def test_damaged_tables(form, monkeypatch):
    rng = random.Random(1)
    for kinds in [[[0.25, 11]], NUMBERS + TEXT + ODD] * 300:
        text = written(form, rng, kinds)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text) + 1)
            slip = rng.choice([*'[]{},:"\\\n\r 0-.eal', "", "", ",1", "],[", "[1],", '"a":1,'])
            text = text[:at] + slip + text[at + rng.choice([0, 0, 1, 1, 2, 7]) :]
        assert_alike(form, text, monkeypatch)


@pytest.mark.parametrize(("form", "kinds"), [("matrix", NUMBERS[1:2]), ("columns", NUMBERS + TEXT)])
def test_usual_tables_take_the_fast_way(form, kinds):
    rng = random.Random(2)
    assert all(fast_json.parse_numeric_body(written(form, rng, kinds).encode()) for _ in range(30))


def test_a_list_too_long_for_simdjson_to_count():
    cells = b"[null%s]" % (b",0" * 2**24)
    assert len(fast_json.parse_numeric_body(b'{"y": %s}' % cells)["y"]) == 2**24 + 1
    assert fast_json.parse_numeric_body(b'{"log": {"a": %s}}' % cells) is None


@pytest.mark.parametrize(
    "rows", ["[1,2],[3],4", "[1,2,[3,4]]", "[[1,2],[3,4]]", "[1],[2,3,4]", "[1,2],[],[3]"]
)
def test_rows_whose_cells_add_up_but_are_uneven(rows):
    even = "[1, 2], " * 20
    with pytest.raises(LeastwiseError, match=r"row 2[01]"):
        read_json_body(f'{{"X": [{even}{rows}, {even[:-2]}]}}'.encode(), 10**6).table(ReadOptions())
