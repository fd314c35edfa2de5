"""Comparing, promoting and deleting models."""

import re

import pytest

from tests.browser.steps import fit, follow, open_example, press, sees, text_of
from tests.service import expect

pytestmark = pytest.mark.browser
LINE = {"x": [1, 2, 3, 4], "y": [2, 4, 7, 8]}


@pytest.fixture
def fresh(api):
    """The service, with no aliases."""
    for alias in expect(api.http.get("/aliases"))["aliases"]:
        api.http.delete(f"/aliases/{alias['name']}")
    return api


def titled(action, model_id):
    return re.compile(f"^{action} .* #{model_id[-4:]}$")


def test_compare_names_the_winner_and_the_columns_that_differ(page, api):
    open_example(page, api)
    whole = fit(page, "twin")
    follow(page, "All models")
    for name in ("species", "sex"):
        page.get_by_role("checkbox", name=name, exact=True).uncheck()
    poorer = fit(page, "poorer", "ridge")
    untested = api.fit(data=LINE, target="y", cv=0, name="twin")["id"]
    follow(page, "All models")
    for model_id in (poorer, whole):
        page.get_by_label(titled("Compare", model_id)).check()

    assert text_of(page, ".verdict").startswith(f"twin #{whole[-4:]} predicts best")
    columns = page.locator("#comparison tbody", has_text="Columns that differ")
    assert columns.locator("[scope=row]").all_inner_texts() == ["species", "sex"]

    page.get_by_label(titled("Compare", untested)).check()
    sees(page, "none is the winner")
    errors = page.locator("#comparison tr", has_text="Average miss")
    assert errors.locator("td").last.inner_text() == "–"  # and not its training error


def test_promote_roll_back_and_delete(page, fresh):
    old, new = (fresh.fit(data=LINE, target="y")["id"] for _ in range(2))
    fresh.http.put("/aliases/live", json={"model_id": old})
    newest = [fresh.fit(data=LINE, target="y")["id"] for _ in range(20)][-1]

    def confirm(button, answer):
        press(page, button)
        press(page.locator("dialog[open]"), answer)

    def is_live(model_id):
        sees(page.locator("#aliases li > div > a").first, model_id[-4:])
        return expect(fresh.http.get("/aliases/live"))["model_id"] == model_id

    page.goto(fresh.url)
    assert old[-4:] in text_of(page, "#model-list li:first-child")  # though 21 are newer
    press(page, "Show older models")
    confirm(titled("Promote", new), "Promote")
    assert is_live(new)
    page.get_by_text("History of live").click()
    confirm(titled("Roll back to", old), "Promote")
    assert is_live(old)

    fresh.http.put("/aliases/live", json={"model_id": newest})  # by someone else
    confirm(titled("Promote", old), "Promote")
    sees(page, "Someone has changed this alias")
    assert is_live(newest)
    press(page.locator("dialog[open]"), "Cancel")

    confirm(titled("Delete", newest), "Delete")
    assert "live" in text_of(page, "dialog[open] .problem")  # an alias holds it
    press(page.locator("dialog[open]"), "Cancel")
    for button in ("Delete the alias live", titled("Delete", newest)):
        confirm(button, "Delete")
        page.get_by_label(button, exact=True).wait_for(state="detached")
    assert fresh.http.get(f"/models/{newest}").status_code == 404


def test_promoting_a_model_of_another_target_asks_twice(page, fresh):
    of_y, of_x = (fresh.fit(data=LINE, target=name)["id"] for name in "yx")
    fresh.http.put("/aliases/live", json={"model_id": of_y})
    page.goto(fresh.url)
    page.get_by_label(titled("Promote", of_x)).click()
    press(page, "Promote")
    assert "Move it anyway" in text_of(page, "dialog[open] .problem")
    page.get_by_label("Move it anyway").check()
    press(page, "Promote")
    sees(page.locator("#aliases"), f"#{of_x[-4:]}")
    assert expect(fresh.http.get("/aliases/live"))["model_id"] == of_x
