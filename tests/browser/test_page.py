import csv
from pathlib import Path

import pytest

from tests.browser.steps import (
    READ_KEY,
    WRITE_KEY,
    fit,
    give_key,
    press,
    report_of,
    run_curl,
    text_of,
    upload,
)
from tests.report.cases import HOSTILE, PENGUINS
from tests.service import expect, until

pytestmark = pytest.mark.browser


def open_example(page, api):
    page.goto(api.url)
    press(page, "Use the penguins example")


def test_upload_fit_report_and_predict(page, api):
    page.goto(api.url)
    upload(page, PENGUINS)
    page.locator("#target").select_option("body_mass_g")
    assert "344 rows, 8 columns" in text_of(page, "#table-status")
    page.get_by_role("checkbox", name="island").uncheck()
    page.get_by_label("Type of year").select_option("category")
    fit(page, "first")

    report = report_of(page)
    assert "year[2008]" in text_of(report, ".equation")
    assert "island" not in text_of(report, ".equation")
    assert report.locator(".dots use").count() > 1000
    # The frame inherits the page's policy, which must let the report's stylesheet through.
    assert report.locator(".headline").evaluate("e => getComputedStyle(e).display") == "flex"
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert "Predicted against actual" in Path(download.value.path()).read_text()

    page.locator("#inputs").get_by_label("flipper_length_mm").fill("210")
    press(page, "Predict")
    shown = float(text_of(page, "#prediction strong").replace(",", ""))
    assert "95% interval" in text_of(page, "#prediction")
    again = run_curl(page, "#predict-curl", PENGUINS.parent)
    assert again["predictions"] == [pytest.approx(shown, abs=0.1)]


def test_hostile_names_stay_text_on_the_page_and_in_the_shell(page, api, tmp_path):
    target, left_out = "@it's; $(echo) `y`", "<left,out>"
    path = tmp_path / 'a "b", c\'s;$x.csv'
    with path.open("w", newline="") as file:
        rows = [[i, i * i % 7, i % 3, HOSTILE[i % 4], i % 5, 2 * i + i % 4] for i in range(1, 41)]
        csv.writer(file).writerows([[*HOSTILE, left_out, target], *reversed(rows)])
    page.goto(api.url)
    upload(page, path)
    page.get_by_role("checkbox", name=left_out).uncheck()
    fit(page, HOSTILE[0])
    press(page, "Predict")

    assert target in text_of(page, "#prediction")
    assert page.locator("#inputs bdi").all_inner_texts() == HOSTILE
    assert all(name in text_of(report_of(page), "#coefficients") for name in HOSTILE)
    refitted = run_curl(page, "#fit-curl", tmp_path)
    assert (refitted["target"], refitted["name"]) == (target, HOSTILE[0])
    assert [feature["name"] for feature in refitted["features"]] == HOSTILE
    assert len(run_curl(page, "#predict-curl", tmp_path)["predictions"]) == 1


def test_errors_appear_beside_their_cause(page, api, tmp_path):
    page.goto(api.url)
    (tmp_path / "empty.csv").touch()
    upload(page, tmp_path / "empty.csv")
    assert "empty" in text_of(page, "#data-problem")

    press(page, "Use the penguins example")
    page.get_by_text("More options").click()
    for option, message in [("alpah=1", "Did you mean `alpha`?"), ("log=species", "species")]:
        page.locator("#extra").fill(option)  # refused at once, and then by the job
        press(page, "Fit")
        assert message in text_of(page, "#fit-problem")


def test_a_file_can_be_dropped(page, api):
    page.goto(api.url)
    dragged = page.evaluate_handle(
        """text => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([text], "a.csv"));
          return transfer;
        }""",
        "day,y\n2024-01-01,1\n2024-01-03,2\n2024-01-05,3",
    )
    page.locator("#drop").dispatch_event("drop", {"dataTransfer": dragged})
    fit(page, "dropped")
    page.locator("#inputs").get_by_label("day").fill("2024-01-04")
    press(page, "Predict")
    assert text_of(page, "#prediction strong") == "2.5"


def test_a_fit_can_be_cancelled(page, api):
    open_example(page, api)
    page.get_by_text("More options").click()
    page.locator("#extra").fill("algorithm=gd\nmethod=stochastic\ntol=0\nmax_iter=10000000")
    press(page, "Fit")
    page.get_by_text("Fitting…").wait_for()
    assert page.get_by_role("progressbar").is_visible()
    press(page, "Cancel")
    assert until(lambda: text_of(page, "#fit-status") == "Cancelled.")


def test_compare_promote_and_delete(page, api):
    open_example(page, api)
    for name, algorithm in [("plain", "ols"), ("shrunk", "ridge")]:
        fit(page, name, algorithm)
        page.get_by_label(f"Compare {name}").check()
    assert "alpha" in page.locator("#comparison:visible").filter(has_text="RMSE").inner_text()

    press(page, "Promote shrunk")
    page.locator("#alias").fill("penguins")
    page.keyboard.press("Enter")
    page.locator(".tag", has_text="penguins").wait_for()
    assert expect(api.http.get("/models/penguins"))["name"] == "shrunk"

    dialog = page.locator("#delete-dialog")
    press(page, "Delete shrunk")
    press(dialog, "Delete")
    assert "penguins" in text_of(dialog, ".problem")  # an alias holds it
    press(dialog, "Cancel")
    for name in ("Delete the alias penguins", "Delete shrunk"):
        press(page, name)
        press(dialog, "Delete")
        page.get_by_label(name, exact=True).wait_for(state="detached")
    assert expect(api.http.get("/models", params={"name": "shrunk"}))["models"] == []
    assert page.locator("#model").is_hidden()
    assert page.locator("#comparison").is_hidden()


def test_keys(page, locked):
    page.goto(locked.url)
    give_key(page, "wrong")
    assert "not valid" in text_of(page, "#key-problem")
    give_key(page, WRITE_KEY)
    press(page, "Use the penguins example")
    fit(page, "guarded")
    assert report_of(page).locator(".dots use").count()
    assert run_curl(page, "#fit-curl", PENGUINS.parent)["n_rows"] == 342

    press(page, "Change key")
    with page.expect_response("**/models?*"):
        give_key(page, READ_KEY)
    page.reload()
    page.locator("#model-list .link").first.click()
    assert "read key" in text_of(report_of(page), "#residuals")
    assert not report_of(page).locator(".dots use").count()


def test_by_keyboard_at_phone_width(page, api):
    def tab_to_and_press(text):
        for _ in range(100):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return page.keyboard.press("Enter")
        raise AssertionError(f"the keyboard never reaches {text}")

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(api.url)
    tab_to_and_press("Use the penguins example")
    page.locator("#fit").wait_for()
    tab_to_and_press("Fit")
    report_of(page).locator("h1").wait_for()
    tab_to_and_press("Predict")
    assert "body_mass_g" in text_of(page, "#prediction")
    for scope in (page, report_of(page)):
        assert scope.locator("html").evaluate("e => e.scrollWidth <= e.clientWidth")
    assert until(
        lambda: report_of(page).locator("html").evaluate("e => e.scrollHeight <= innerHeight")
    )
