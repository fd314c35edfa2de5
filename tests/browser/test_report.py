"""What only a browser can tell of a report: where its text falls, and in what colours."""

import io

import numpy as np
import pytest
from matplotlib.image import imread

from leastwise.report.html import render_report
from tests.report.cases import model_of

pytestmark = pytest.mark.browser

# Tick labels that touch each other, or that cross the edge of their chart.
MISPLACED_LABELS = """() => [...document.querySelectorAll(".plot div svg")].flatMap((chart) => {
  const frame = chart.getBoundingClientRect();
  const labels = [...chart.querySelectorAll("text")];
  const touch = (a, b) =>
    a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  return labels.filter((label) => {
    const box = label.getBoundingClientRect();
    const others = labels.filter((other) => other !== label);
    return box.left < frame.left - 1 || box.right > frame.right + 1
      || others.some((other) => touch(box, other.getBoundingClientRect()));
  }).map((label) => label.textContent);
})"""


def show(page, case, folder):
    (folder / "report.html").write_text(render_report(model_of(case), with_points=True), "utf-8")
    page.goto((folder / "report.html").as_uri())


@pytest.mark.parametrize("case", ["prices", "dates", "date_target", "huge", "ridge", "shop"])
def test_no_label_overlaps_or_is_clipped_at_any_width(page, case, tmp_path):
    show(page, case, tmp_path)
    assert page.locator(".plot text").count() > 20
    for width in (360, 720, 1200):  # a phone, a printed page, a desktop
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(MISPLACED_LABELS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        heights = page.locator(".bars tr").evaluate_all("all => all.map(row => row.offsetHeight)")
        assert max(heights, default=0) < 60  # no name is squeezed into a column of letters


def test_the_verdict_and_the_drivers_are_on_the_first_screen(page, tmp_path):
    page.set_viewport_size({"width": 1200, "height": 600})
    show(page, "wide", tmp_path)
    box = page.locator("#verdict").bounding_box()
    assert box["y"] + box["height"] < 600
    assert page.locator("#verdict .bars tr").count() == 10


@pytest.mark.usefixtures("only_chromium")
def test_forced_dark_modes_leave_the_curve_visible(page, tmp_path):
    show(page, "degree", tmp_path)

    def picture():
        return imread(io.BytesIO(page.locator("#effects .plot div").screenshot()))

    def change():
        return np.abs(picture() - usual)[5:-5, 5:-5].mean()

    usual = picture()
    devtools = page.context.new_cdp_session(page)
    devtools.send("Emulation.setAutoDarkModeOverride", {"enabled": True})
    assert change() < 0.01
    page.emulate_media(color_scheme="dark", forced_colors="active")
    assert change() < 0.01
