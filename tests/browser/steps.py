"""What a user does on the page. Each step waits for its result."""

import json
import os
import subprocess

WRITE_KEY, READ_KEY = "a-key-that-may-write", "a-key-that-may-only-read"


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def text_of(scope, selector):
    """Its text, once it has any."""
    return scope.locator(f"{selector}:not(:empty)").inner_text()


def report_of(page):
    return page.frame_locator("iframe")


def upload(page, path):
    with page.expect_file_chooser() as chooser:
        press(page, "Choose a file")
    chooser.value.set_files(path)


def fit(page, name, algorithm="ols"):
    page.locator("[name=algorithm]").select_option(algorithm)
    page.locator("[name=name]").fill(name)
    press(page, "Fit")
    report_of(page).locator("header").get_by_text(name).wait_for()


def give_key(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def run_curl(page, box, folder):
    """Copies the command that the page offers, and runs it in a shell."""
    press(page.locator(box), "Copy")
    page.locator(box).get_by_text("Copied").wait_for()
    command = page.evaluate("navigator.clipboard.readText()")
    assert WRITE_KEY not in command
    variables = {"PATH": os.environ["PATH"], "LEASTWISE_API_KEY": WRITE_KEY}
    done = subprocess.run(
        ["sh", "-c", command], cwd=folder, env=variables, capture_output=True, check=True
    )
    return json.loads(done.stdout)
