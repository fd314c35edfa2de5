import re

from leastwise.report.html import REPORT_POLICY
from tests.report.cases import WAVE
from tests.service import refusal


def test_the_report_is_served_under_its_policy(api):
    reply = api.http.get(f"/models/{api.fit(data=WAVE, target='y')['id']}/report")
    assert reply.headers["content-type"] == "text/html; charset=utf-8"
    assert reply.headers["content-security-policy"] == REPORT_POLICY
    assert "Predicted against actual" in reply.text


def test_the_page_and_its_files_are_served_under_a_strict_policy(api):
    page = api.http.get("/")
    assert "unsafe" not in page.headers["content-security-policy"]
    for path in [*re.findall(r'"(static/[^"]+)"', page.text), "static/penguins.csv"]:
        assert api.http.get(path).status_code == 200
    assert "nothing at this path" in refusal(api.http.get("/static/web.py"), 404)
