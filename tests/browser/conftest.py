import shutil

import pytest

from tests.browser.steps import READ_KEY, WRITE_KEY
from tests.service import Service

_PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Browsers log every failed request, also those that the page expects and shows.
_EXPECTED = "Failed to load resource"


@pytest.fixture(scope="session", params=_PROGRAMS)
def browser(request):
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, _PROGRAMS[request.param])), None)
    if path is None and request.param == "firefox":
        pytest.skip("firefox is not on PATH")
    assert path, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        if request.param == "chromium":
            launched = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        else:
            launched = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A new tab. A script's error, an alert or a breach of the policy fails the test."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda message: faults.append(message.text))
        yield tab
    assert [fault for fault in faults if not fault.startswith(_EXPECTED)] == []


@pytest.fixture
def only_chromium(browser):
    """In a stock Firefox, Playwright can't save a download or open a second file dialog."""
    if browser.browser_type.name != "chromium":
        pytest.skip("only in Chromium")


@pytest.fixture(scope="session")
def locked(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("locked"), api_key=WRITE_KEY, read_key=READ_KEY) as api:
        yield api
