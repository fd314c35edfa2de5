"""What a user does on the page. Each step waits for its result."""

import csv
import os
import re
import subprocess
from pathlib import Path

WRITE_KEY, READ_KEY = "a-key-that-may-write", "a-key-that-may-only-read"
ENDLESS = {"Method": "stochastic", "Tol": "0", "Max iter": "10000000"}  # options of gd


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def text_of(scope, selector):
    """Its text, once it has any."""
    return scope.locator(f"{selector}:not(:empty)").inner_text()


def sees(scope, text):
    scope.get_by_text(text).filter(visible=True).first.wait_for()


def report_of(page):
    return page.frame_locator("iframe")


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def upload(page, path, button="Choose a file"):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files(path)


def open_file(page, path):
    upload(page, path)
    page.locator(".status b", has_text=path.name).filter(visible=True).wait_for()


def open_example(page, api):
    page.goto(api.url)
    press(page, "Use the penguins example")
    sees(page, "344 rows, 8 columns")


def set_options(page, options):
    box = page.locator("#more-options")
    if box.get_attribute("open") is None:
        box.locator("summary").click()
    for label, value in options.items():
        field = box.locator("label", has_text=re.compile(f"^{label}")).locator("[name]").last
        is_menu = field.evaluate("e => e.tagName") == "SELECT"
        field.select_option(value) if is_menu else field.fill(value)


def start_fit(page, name, algorithm="ols", options=None):
    page.locator("[name=algorithm]").select_option(algorithm)
    page.locator("[name=name]").fill(name)
    if options:
        set_options(page, options)
    press(page, "Fit")


def fit(page, name, algorithm="ols", options=None):
    """The id of the model, once its report shows."""
    start_fit(page, name, algorithm, options)
    return opened_model(page, name)


def opened_model(page, name):
    page.locator("#model-title", has_text=name).wait_for()
    report_of(page).locator("header").get_by_text(name).wait_for()
    return page.evaluate("location.hash").split("/")[1]


def predict_one(page):
    follow(page, "Try one row")
    press(page, "Predict")
    return text_of(page, "#prediction strong")


def download(page, name):
    """The bytes that a link saves."""
    with page.expect_download() as saved:
        follow(page, name)
    return Path(saved.value.path()).read_bytes()


def give_key(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def run_curl(page, box, folder):
    """The output of the command that the page offers, run in a shell."""
    command = page.locator(f"{box} pre").text_content()
    assert WRITE_KEY not in command
    variables = {"PATH": os.environ["PATH"], "LEASTWISE_API_KEY": WRITE_KEY}
    return subprocess.run(
        ["sh", "-c", command], cwd=folder, env=variables, capture_output=True, check=True
    ).stdout
