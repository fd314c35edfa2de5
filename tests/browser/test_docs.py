"""The API reference at /docs."""

import json

import pytest

from tests.browser.steps import press
from tests.report.cases import PENGUINS
from tests.service import Service, expect

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("only_chromium")]


def try_out(page, name):
    operation = page.locator(f".opblock[id$='-{name}']")
    operation.locator(".opblock-summary-control").click()
    press(operation, "Try it out")
    return operation


def execute(operation):
    """The status and the body of the reply."""
    press(operation, "Execute")
    reply = operation.locator(".live-responses-table tbody tr")
    status, body = reply.locator("td").first.inner_text(), reply.locator("pre").first.inner_text()
    operation.locator(".opblock-summary-control").click()
    return status, body


def test_every_example_succeeds_on_a_new_service(page, tmp_path):
    with Service(tmp_path) as api:
        paths = expect(api.http.get("/openapi.json"))["paths"].values()
        names = [operation["operationId"] for path in paths for operation in path.values()]
        page.goto(f"{api.url}/docs")
        # /fit goes last, so that no example can lean on it.
        replies = {name: execute(try_out(page, name)) for name in reversed(names)}
    assert len(replies) > 20
    assert {name: reply for name, reply in replies.items() if not reply[0].startswith("2")} == {}


def test_the_upload_form_starts_empty_with_the_table_and_the_target(page, api):
    page.goto(f"{api.url}/docs")
    operation = try_out(page, "fit")
    operation.get_by_label("Request content type").select_option("multipart/form-data")
    operation.locator("[type=file]").set_input_files(PENGUINS)
    rows = operation.locator("tr[data-property-name]")
    names = rows.evaluate_all("all => all.map(row => row.dataset.propertyName)")
    assert names[:2] == ["data", "target"]
    assert operation.locator("tr[data-param-in=query]").count() == 0

    rows.nth(1).get_by_role("textbox").fill("body_mass_g")
    features = rows.nth(names.index("features"))
    for place, name in enumerate(["sex", "year"]):
        features.get_by_role("button", name="Add string item").click()
        features.get_by_role("textbox").nth(place).fill(name)
        page.wait_for_timeout(500)  # Swagger UI takes in what is typed only after a pause
    status, body = execute(operation)
    assert status == "201", body
    assert [feature["name"] for feature in json.loads(body)["features"]] == ["sex", "year"]
