"""From a model to predictions."""

import csv
import io
import json
import re

import pytest

from tests.browser.steps import (
    download,
    fit,
    follow,
    open_example,
    open_file,
    opened_model,
    predict_one,
    press,
    run_curl,
    sees,
    text_of,
    write_csv,
)
from tests.report.cases import PENGUINS

pytestmark = pytest.mark.browser


def numbers_in(text):
    return [float(found.replace(",", "")) for found in re.findall(r"-?\d[\d,]*\.?\d*", text)]


def test_a_model_has_an_address_that_outlasts_back_and_reload(page, api):
    open_example(page, api)
    fit(page, "addressed")
    page.evaluate("history.back()")
    page.locator("#home").wait_for()
    assert page.locator("[name=name]").input_value() == "addressed"
    page.evaluate("history.forward()")
    opened_model(page, "addressed")

    follow(page, "Try one row")
    page.locator("#inputs").get_by_label("flipper_length_mm").fill("210")
    shown = predict_one(page)
    page.reload()
    assert page.locator("#inputs").get_by_label("species").input_value() == "Adelie"
    assert predict_one(page) == shown
    again = json.loads(run_curl(page, "#predict-curl", PENGUINS.parent))
    assert again["predictions"] == pytest.approx(numbers_in(shown), abs=0.5)

    page.locator("#inputs").get_by_label("flipper_length_mm").fill("180")
    assert page.locator("#prediction").inner_text() == ""
    page.goto(f"{api.url}/#models/no-such-model")
    assert "no-such-model" in text_of(page, "#model-problem")


def test_a_narrow_interval_shows_its_prediction_inside(page, api, tmp_path):
    rows = [[i, f"{1013.25 + i / 100 + (i * 7 % 5) / 10_000:.4f}"] for i in range(40, 0, -1)]
    page.goto(api.url)
    open_file(page, write_csv(tmp_path / "pressure.csv", ["x", "pressure"], rows))
    fit(page, "narrow")
    [value] = numbers_in(predict_one(page))
    _, lower, upper = numbers_in(text_of(page, "#prediction > small"))
    assert lower < value < upper


@pytest.mark.usefixtures("only_chromium")
def test_a_file_of_new_rows_becomes_a_spreadsheet_of_predictions(page, api, tmp_path):
    header = ["编号", "town", "area"]
    known = [[f"房{i}", "AB"[i % 2], i, 3 * i + 50 * (i % 2) + i * 7 % 5] for i in range(60)]
    new = [["房甲", "A", "10"], ["=1+1", "B", "20"], ["007", "C", "30"], ["?", "A", "big"]]
    page.goto(api.url)
    open_file(page, write_csv(tmp_path / "known.csv", [*header, "price"], known))
    fit(page, "prices", "huber")
    follow(page, "Predict for a file")
    open_file(page, write_csv(tmp_path / "new.csv", header, new))

    content = download(page, "Download the predictions")
    assert content.decode() == "\ufeff" + run_curl(page, "#outcome", tmp_path).decode()
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [row["编号"] for row in rows] == ["房甲", "'=1+1", "007", "?"]
    assert "big" in rows.pop()["error"]
    sees(page, "1 row got no prediction")
    assert [float(row["prediction"]) for row in rows[:2]] == pytest.approx([32, 112], abs=1)
    assert all(float(r["lower"]) < float(r["prediction"]) < float(r["upper"]) for r in rows)
    assert "in row 3 of the data" in text_of(page, "#outcome")  # town C is new
    assert "How well it did" not in text_of(page, "#outcome")

    rival = api.fit(data={"area": [1, 2, 4], "price": [9, 2, 5]}, target="price")
    api.http.put("/aliases/a-rival", json={"model_id": rival["id"]})
    later = [[name, town, area + 100, price + 320] for name, town, area, price in known]
    open_file(page, write_csv(tmp_path / "later.csv", [*header, "Price"], later))
    sees(page, "On the 60 rows with a true value")
    assert numbers_in(text_of(page, "#outcome b")) == pytest.approx([20], abs=1.5)
    sees(page, "It does better than")
    sees(page, "Yes, in 1 column")
    assert text_of(page, "#outcome ul").startswith("area: ")


@pytest.mark.usefixtures("only_chromium")
def test_a_date_is_predicted_as_a_date(page, api, tmp_path):
    days = [f"2024-03-{day:02}" for day in range(2, 22, 2)]
    model = api.fit(data={"size": list(range(1, 11)), "done": days}, target="done")
    page.goto(f"{api.url}/#models/{model['id']}/file")
    open_file(page, write_csv(tmp_path / "new.csv", ["note", "size"], [['a "b",\n7', 5.25]]))
    content = download(page, "Download the predictions").decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(content))
    assert (row["note"], row["size"]) == ('a "b",\n7', "5.25")
    assert row["prediction"] == "2024-03-10 12:00"
    sees(page, "2024-03-10")


def test_copying_a_command(page, api):
    open_example(page, api)
    fit(page, "copied")
    predict_one(page)
    page.locator("#predict-curl summary").click()
    press(page, "Copy")
    sees(page, "Copied")
