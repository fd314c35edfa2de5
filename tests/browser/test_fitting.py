"""From a training file to a model."""

import json

import openpyxl
import pytest

from tests.browser.steps import (
    ENDLESS,
    READ_KEY,
    WRITE_KEY,
    download,
    fit,
    follow,
    give_key,
    open_example,
    open_file,
    opened_model,
    predict_one,
    press,
    report_of,
    run_curl,
    sees,
    set_options,
    start_fit,
    text_of,
    upload,
    write_csv,
)
from tests.report.cases import CASES, HOSTILE, PENGUINS
from tests.service import expect, until

pytestmark = pytest.mark.browser


def test_upload_fit_and_report(page, api):
    page.goto(api.url)
    open_file(page, PENGUINS)
    assert page.locator("[name=algorithm]").input_value() == "auto"
    page.get_by_label("Column to predict").select_option("body_mass_g")
    page.get_by_role("checkbox", name="island").uncheck()
    page.get_by_label("Type of year").select_option("category")
    fit(page, "first")

    report = report_of(page)
    assert "year[2008]" in text_of(report, ".equation")
    assert "island" not in text_of(report, ".equation")
    assert report.locator(".dots use").count() > 1000
    # The frame inherits the page's policy, which must let the report's stylesheet through.
    assert report.locator("#verdict").evaluate("e => getComputedStyle(e).display") == "grid"


@pytest.mark.usefixtures("only_chromium")
def test_the_report_can_be_saved(page, api):
    model = api.fit(X=[1, 2, 3], y=[2, 4, 7])
    page.goto(f"{api.url}/#models/{model['id']}")
    saved = download(page, "Download the report")
    assert saved == api.http.get(f"/models/{model['id']}/report").content


def test_the_form_offers_what_the_service_describes(page, api):
    options = expect(api.http.get("/openapi.json"))["components"]["schemas"]["FitForm"]
    open_example(page, api)
    offered = page.locator("[name=algorithm] option").evaluate_all("all => all.map(e => e.value)")
    assert sorted(offered) == sorted(options["properties"]["algorithm"]["enum"])
    fields = set(page.locator("#data [name]").evaluate_all("all => all.map(e => e.name)"))
    by_other_means = {"data", "features", "exclude", "categorical", "source", "like"}
    assert set(options["properties"]) - fields <= by_other_means
    page.get_by_text("More options").click()
    for algorithm, has_alpha in [("ridge", True), ("ols", False)]:
        page.locator("[name=algorithm]").select_option(algorithm)
        assert page.locator("[name=alpha]").is_visible() == has_alpha


def test_hostile_names_stay_text_on_the_page_and_in_the_shell(page, api, tmp_path):
    target, left_out = "@it's; $(echo) `y`", "<left,out>"
    rows = [[i, i * i % 7, i % 3, HOSTILE[i % 4], i % 5, 2 * i + i % 4] for i in range(40, 0, -1)]
    path = write_csv(tmp_path / 'a "b", c\'s;$x.csv', [*HOSTILE, left_out, target], rows)
    page.goto(api.url)
    open_file(page, path)
    page.get_by_role("checkbox", name=left_out).uncheck()
    fit(page, HOSTILE[0])
    assert all(name in text_of(report_of(page), "#coefficients") for name in HOSTILE)
    predict_one(page)

    assert target in text_of(page, "#prediction")
    assert page.locator("#inputs bdi").all_inner_texts() == HOSTILE
    refitted = json.loads(run_curl(page, "#fit-curl", tmp_path))
    assert (refitted["target"], refitted["name"]) == (target, HOSTILE[0])
    assert [feature["name"] for feature in refitted["features"]] == HOSTILE
    assert len(json.loads(run_curl(page, "#predict-curl", tmp_path))["predictions"]) == 1


def test_errors_use_the_pages_words_and_lead_to_their_field(page, api, tmp_path):
    open_example(page, api)
    start_fit(page, "wrong", options={"Share to hold out": "7"})
    assert text_of(page, "#jobs .problem").startswith("Share to hold out must be less than 1")
    page.get_by_text("More options").click()
    press(page.locator("#jobs"), "Share to hold out")
    assert page.evaluate("document.activeElement.name") == "test_size"

    rows = [["about 3" if i == 5 else i, i * i] for i in range(40)]
    open_file(page, write_csv(tmp_path / "typo.csv", ["x", "y"], rows))
    fit_problem = page.locator("#jobs .problem", has_text="about 3")
    press(page, "Fit")
    assert "untick it" in fit_problem.inner_text()
    assert "`" not in fit_problem.inner_text()


def test_other_sheets_can_be_reached_after_a_failed_read(page, api, tmp_path):
    book = openpyxl.Workbook()
    for row in [["total", "total"], *([i, i] for i in range(9))]:  # a name may not repeat
        book.active.append(row)
    sales = book.create_sheet("Sales")
    for row in [["x", "y"], *([i, 3 * i + i % 2] for i in range(9))]:
        sales.append(row)
    book.save(tmp_path / "book.xlsx")
    page.goto(api.url)
    upload(page, tmp_path / "book.xlsx")
    sees(page, "book.xlsx could not be read")
    page.get_by_label("Sheet").press_sequentially("Sales")
    page.keyboard.press("Enter")
    sees(page, "9 rows, 2 columns")
    assert expect(api.http.get(f"/models/{fit(page, 'sheet')}"))["n_rows"] == 9


@pytest.mark.usefixtures("only_chromium")
def test_each_file_keeps_its_own_setup(page, api, tmp_path):
    def setup():
        island = page.get_by_role("checkbox", name="island")
        names = [page.locator(f"[name={name}]").first.input_value() for name in ("name", "log")]
        return [*names, island.count() and island.is_checked()]

    page.goto(api.url)
    open_file(page, PENGUINS)
    page.locator("[name=name]").fill("birds")
    set_options(page, {"Take the logarithm of": "year"})
    page.get_by_role("checkbox", name="island").uncheck()

    (tmp_path / "empty.csv").touch()
    upload(page, tmp_path / "empty.csv")
    sees(page, "Still using penguins.csv")
    assert setup() == ["birds", "year", False]
    open_file(page, write_csv(tmp_path / "other.csv", ["island", "y"], [[1, 2], [3, 5], [2, 3]]))
    assert setup() == ["", "", True]
    open_file(page, PENGUINS)
    assert setup() == ["birds", "year", False]


def test_a_wide_table_has_search_and_tick_all_and_fit_comes_first(page, api, tmp_path):
    names = [f"{kind}{i}" for kind in ("room", "roof") for i in range(40)]
    rows = [[(i * (j + 3)) % 17 for j in range(81)] for i in range(30)]
    page.goto(api.url)
    open_file(page, write_csv(tmp_path / "wide.csv", [*names, "price"], rows))
    page.get_by_label("Tick all").uncheck()
    page.locator("#find-column").fill("ROOF1")
    assert page.locator("#columns tr:visible").count() == 11
    page.get_by_label("Tick all").check()
    sees(page, "11 of 80 ticked")

    page.get_by_label("Column to predict").focus()
    for key in ("Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.textContent") == "Fit"
    model = expect(api.http.get(f"/models/{fit(page, 'roofs', 'ridge')}"))
    assert [feature["name"] for feature in model["features"]] == ["roof1", *names[50:60]]


@pytest.mark.usefixtures("only_chromium")
def test_advice_is_applied_with_a_click_also_after_a_reload(page, api, tmp_path):
    columns, options = CASES["prices"]
    rows = [[area, "-", price] for area, price in zip(*columns.values(), strict=True)]
    path = write_csv(tmp_path / "prices.csv", ["面积", "note", options["target"]], rows)
    advice = f"Take the logarithm of {options['target']}"

    def request_after(action):
        before = page.evaluate("location.hash")
        action()
        until(lambda: page.evaluate("location.hash") not in (before, ""))
        return expect(api.http.get(f"/models/{opened_model(page, 'advised')}"))["request"]

    page.goto(api.url)
    open_file(page, path)
    first = fit(page, "advised", "ridge", {"Take the logarithm of": "面积", "Seed": "7"})
    request = expect(api.http.get(f"/models/{first}"))["request"]
    expected = request | {"log": ["面积", options["target"]]}
    assert request_after(lambda: press(page, advice)) == expected

    page.goto(f"{api.url}/#models/{first}")
    page.reload()
    assert request_after(lambda: upload(page, path, button=advice)) == expected


@pytest.mark.usefixtures("only_chromium")
def test_advice_for_gam_takes_out_the_options_that_it_refuses(page, api, tmp_path):
    rows = [[x, x * 7 % 31, abs(x - 90) + x % 3] for x in range(0, 600, 3)]
    path = write_csv(tmp_path / "bend.csv", ["a", "b", "y"], rows)
    page.goto(api.url)
    open_file(page, path)
    first = fit(page, "bend", "ols", {"Smooth": "b"})
    press(page, "Fit a curve to each column")
    until(lambda: first not in page.evaluate("location.hash"))
    request = expect(api.http.get(f"/models/{opened_model(page, 'bend')}"))["request"]
    assert request["algorithm"] == "gam"
    assert "smooth" not in request


def test_a_file_can_be_dropped(page, api):
    page.goto(api.url)
    page.locator(".drop").evaluate(
        """(zone, text) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([text], "a.csv"));
          zone.dispatchEvent(Object.assign(new Event("drop", { bubbles: true }), { dataTransfer }));
        }""",
        "day,y\n2024-01-01,1\n2024-01-03,2\n2024-01-05,3",
    )
    fit(page, "dropped")
    follow(page, "Try one row")
    page.locator("#inputs").get_by_label("day").fill("2024-01-04")
    assert predict_one(page) == "2.5"


def test_a_job_outlasts_a_reload_and_a_lost_network_and_can_be_cancelled(page, api):
    open_example(page, api)
    start_fit(page, "endless", "gd", ENDLESS)
    sees(page, "Fitting…")
    page.reload()
    sees(page, "Fitting…")
    page.route("**/jobs/*", lambda route: route.abort())
    sees(page, "Trying again…")
    page.unroute("**/jobs/*")
    page.locator("#offline").wait_for(state="hidden")
    assert page.locator("#jobs .problem").inner_text() == ""
    press(page, "Cancel")
    sees(page, "Cancelled.")


def test_a_fit_pressed_during_another_runs_too(page, api):
    open_example(page, api)
    start_fit(page, "slow", "gd", ENDLESS)
    sees(page, "Fitting…")
    press(page, "Fit")  # the same again counts as a double click
    start_fit(page, "quick")
    slow, quick = (page.locator("#jobs li", has_text=name) for name in ("slow", "quick"))
    press(slow, "Cancel")
    sees(slow, "Cancelled.")
    follow(quick, "Open it")
    opened_model(page, "quick")


def test_keys(page, locked):
    page.goto(locked.url)
    give_key(page, "wrong")
    assert "not valid" in text_of(page, "#key-problem")
    give_key(page, WRITE_KEY)
    press(page, "Use the penguins example")
    fit(page, "guarded")
    assert report_of(page).locator(".dots use").count()
    assert json.loads(run_curl(page, "#fit-curl", PENGUINS.parent))["n_rows"] == 342

    press(page, "Change key")
    with page.expect_response("**/models/*"):
        give_key(page, READ_KEY)
    page.reload()
    assert "read key" in text_of(report_of(page), "#residuals")
    assert not report_of(page).locator(".dots use").count()


def test_by_keyboard_at_phone_width(page, api):
    def tab_to_and_press(text):
        for _ in range(12):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return page.keyboard.press("Enter")
        raise AssertionError(f"the keyboard does not soon reach {text}")

    def fits_the_width(scope):
        return scope.locator("html").evaluate("e => e.scrollWidth <= e.clientWidth")

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(api.url)
    page.locator("#home").wait_for()
    tab_to_and_press("Use the penguins example")
    page.locator("[name=algorithm]").select_option("ols")
    assert fits_the_width(page)
    tab_to_and_press("Fit")
    report = report_of(page)
    report.locator("h1").wait_for()
    assert fits_the_width(page)
    assert fits_the_width(report)
    assert until(lambda: report.locator("html").evaluate("e => e.scrollHeight <= innerHeight"))
    tab_to_and_press("Try one row")
    page.locator("#predict").wait_for()
    tab_to_and_press("Predict")
    assert "body_mass_g" in text_of(page, "#prediction")
