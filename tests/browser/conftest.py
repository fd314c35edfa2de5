import shutil

import pytest

from tests.browser.steps import READ_KEY, WRITE_KEY
from tests.service import Service

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@pytest.fixture
def page(browser):
    """A new tab. A script's error, an alert or a breach of the policy fails the test."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda message: faults.append(message.text))
        yield tab
    # Chromium logs every refusal, also those that the page expects and shows.
    refusals = tuple(f"responded with a status of {status}" for status in (400, 401, 403, 409, 422))
    assert [fault for fault in faults if not any(text in fault for text in refusals)] == []


@pytest.fixture(scope="session")
def locked(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("locked"), api_key=WRITE_KEY, read_key=READ_KEY) as api:
        yield api
