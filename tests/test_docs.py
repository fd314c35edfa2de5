"""The commands in the docs work, and print what the docs show."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.service import COMMAND, environment

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run_page(page, url, folder):
    (folder / "examples").symlink_to(ROOT / "examples")
    script = "".join(blocks(page, "sh")).replace("localhost:8000", url)
    command = ["bash", "-euo", "pipefail", "-c", script]
    return subprocess.check_output(
        command, cwd=folder, text=True, env=environment() | {"no_proxy": "*"}
    )


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/inference.md"])
def test_a_page_prints_what_it_shows(page, api, tmp_path):
    printed, shown = run_page(page, api.url, tmp_path), "".join(blocks(page, "text"))
    assert NUMBER.sub("#", printed) == NUMBER.sub("#", shown)
    got, wanted = ([float(number) for number in NUMBER.findall(text)] for text in (printed, shown))
    assert got == pytest.approx(wanted, rel=0.02)


def test_the_demo():
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(
        [ROOT / "examples/demo.sh"], text=True, env=environment() | {"PATH": path}
    )
    assert re.findall(r"== (\w+)", printed) == ["ols", "gd", "ridge", "lasso", "svr"]
    masses = [int(grams) for grams in re.findall(r"Gentoo: +(\d+) g", printed)]
    assert masses == pytest.approx([4700] * 5, abs=100)
    assert printed.endswith("models left: 0\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
