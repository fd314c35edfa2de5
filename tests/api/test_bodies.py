import gzip
import io
import json

import numpy as np
import polars as pl
import pytest

from tests.api.samples import HOUSES, HOUSES_CSV, line, long_csv
from tests.service import expect, refusal, until

WANTED = pytest.approx({"area": 2, "town[York]": 10})
RECORDS = json.dumps(pl.DataFrame(HOUSES).to_dicts())
ENVELOPE = json.dumps({"data": HOUSES})
CURLS_DEFAULT = "application/x-www-form-urlencoded"


def parquet():
    pl.DataFrame(HOUSES).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "media_type", "options"),
    [
        (HOUSES_CSV, "text/csv; charset=utf-8", {}),
        (HOUSES_CSV, "application/octet-stream", {"format": "csv"}),
        (HOUSES_CSV, "application/json", {"format": "csv"}),
        (HOUSES_CSV, CURLS_DEFAULT, {}),
        (ENVELOPE, CURLS_DEFAULT, {}),
        (ENVELOPE, "", {}),
        (RECORDS, "application/json", {}),
        (parquet(), "application/vnd.apache.parquet", {}),
        (parquet(), CURLS_DEFAULT, {}),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_every_body_fits_and_predicts(api, content, media_type, options):
    reply = api.send("/fit", content, media_type, target="price", **options)
    model = expect(reply, 201)
    assert model["coefficients"] == WANTED
    assert expect(api.http.get(reply.headers["location"])) == model
    answer = expect(api.send("/predict", content, media_type, model_id=model["id"], **options))
    assert answer["predictions"] == pytest.approx(HOUSES["price"])


@pytest.mark.parametrize(
    "files",
    [
        {"data": ("houses.csv", HOUSES_CSV)},
        {"data": ("houses.json", RECORDS)},
        {"data": (None, HOUSES_CSV)},
        {"file": ("houses.parquet", parquet())},
    ],
)
def test_forms(api, files):
    fields = {"target": "price", "features": ["area", "town"], "name": "größe", "cv": ""}
    model = expect(api.http.post("/fit", files=files, data=fields), 201)
    assert (model["coefficients"], model["name"]) == (WANTED, "größe")


def test_forms_have_no_limits_of_their_own(api):
    files = {"data": (None, long_csv(150_000))}
    model = expect(api.http.post("/fit", files=files, data={"target": ["y"] * 1500}), 201)
    assert model["n_rows"] == 150_000


@pytest.mark.parametrize(
    ("charset", "encoding"),
    [("windows-1251", "cp1251"), ("IBM855", "cp855"), ("UTF-8", "utf-8-sig")],
)
def test_a_charset_names_the_encoding(api, charset, encoding):
    content = "площадь,цена\n1,2\n2,4\n3,7\n".encode(encoding)
    media_type = f"text/csv; charset={charset}"
    form = {"files": {"data": ("flats", content, media_type)}, "data": {"target": "цена"}}
    for reply in (
        api.send("/fit", content, media_type, target="цена"),
        api.http.post("/fit", **form),
    ):
        assert list(expect(reply, 201)["coefficients"]) == ["площадь"]


def test_broken_forms(api):
    def send(content, media_type="multipart/form-data; boundary=b"):
        return refusal(api.send("/fit", content, media_type), 400)

    assert "boundary" in send("x", "multipart/form-data")
    assert "closing boundary" in send('--b\r\nContent-Disposition: form-data; name="data"\r\n\r\nx')
    assert "form" in send("--b\r\n\x01\x02")
    two = [("data", ("a.csv", HOUSES_CSV)), ("data", ("b.csv", HOUSES_CSV))]
    assert "two tables" in refusal(api.http.post("/fit", files=two))


@pytest.mark.parametrize("n_rows", [20, 150_000])
@pytest.mark.parametrize("packed", [False, True])
def test_small_and_large_bodies_agree_and_leave_no_file(api, n_rows, packed):
    content = long_csv(n_rows).encode()
    content, headers = (
        (gzip.compress(content), {"content-encoding": "gzip"}) if packed else (content, {})
    )
    model = expect(api.send("/fit", content, headers=headers, target="y"), 201)
    answer = expect(api.send("/predict", content, headers=headers, model_id=model["id"]))
    np.testing.assert_allclose(answer["predictions"], 2 * (np.arange(n_rows) % 997) + 0.5)
    score = expect(api.send("/evaluate", content, headers=headers, model_id=model["id"]))
    assert score["metrics"]["n"] == n_rows
    until(lambda: not list(api.data_dir.glob("tmp/body-*")))


def test_bodies_that_cannot_be_opened(api):
    stripped = api.send("/fit", HOUSES_CSV.replace("\n", ""), CURLS_DEFAULT, target="price")
    assert "--data-binary" in refusal(stripped, 415)
    assert "gzip" in refusal(api.send("/fit", "x", headers={"content-encoding": "gzip"}), 400)
    assert "gzip" in refusal(api.send("/fit", "x", headers={"content-encoding": "br"}), 415)
    assert "image/png" in refusal(api.send("/fit", "x", "image/png"), 415)
    assert "no table" in refusal(api.http.post("/inspect"))


@pytest.mark.parametrize(
    ("options", "detail"),
    [
        ({"alpah": 1}, "There is no option 'alpah'. Did you mean `alpha`?"),
        ({"c": 1}, "There is no option 'c'. Did you mean `C`?"),
        ({"alpha": -1}, "`alpha` must be at least 0 or 'auto', not '-1'."),
        ({"alpha": 1e200}, "`alpha` must be at most 1e+150 or 'auto', not '1e+200'."),
        ({"degree": "two"}, "`degree` must be a whole number or 'auto', not 'two'."),
        ({"cv": True}, "`cv` can't be true or false."),
        ({"exclude": [1]}, "Each of `exclude` must be text, not '1'."),
        ({"missing": "skip"}, "`missing` must be 'impute', 'drop' or 'error', not 'skip'."),
        ({"cv": 1}, "`cv` is 0 for no folds, or at least 2."),
    ],
)
def test_a_bad_option_gets_one_sentence(api, options, detail):
    assert refusal(api.post("/fit", **line(2), **options)) == detail


def test_a_pattern_is_put_in_words(api):
    assert "character between the cells" in refusal(api.send("/fit", HOUSES_CSV, separator="ab"))


def test_many_faults_make_a_short_reply(api):
    reply = api.post("/fit", **line(2), **{f"{'o' * 500}{n}": 1 for n in range(500)})
    assert refusal(reply)
    assert len(reply.json()["errors"]) == 20


def test_an_option_may_repeat_only_with_the_same_value(api):
    body = line(2) | {"algorithm": "ridge", "alpha": 1.0}
    assert expect(api.http.post("/fit?alpha=1&alpha=1.0", json=body), 201)["params"]["alpha"] == 1
    assert "`alpha` is given twice" in refusal(api.http.post("/fit?alpha=2", json=body))
    assert "`cv` is given twice" in refusal(api.http.post("/fit?cv=2&cv=3", json=body))


def test_inspect_tells_of_each_column(api):
    rows = [f"{n * 7 % 11},{'ab'[n % 2]},,{'1.2.3' if n == 50 else n % 9}" for n in range(100)]
    found = expect(api.send("/inspect", "\n".join(["area,town,blank,dirty", *rows])))
    area, town, blank, dirty = found["columns"]
    assert (found["n_rows"], area["type"], town["examples"]) == (100, "number", ["a", "b"])
    assert blank["unusable"]
    assert "1.2.3" in dirty["error"]


def test_unknown_paths_and_methods(api):
    assert "/docs" in refusal(api.http.get("/nothing"), 404)
    assert refusal(reply := api.http.get("/predict"), 405)
    assert reply.headers["allow"] == "POST"
