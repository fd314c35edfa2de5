"""Behind nginx under a prefix, and called from another origin's page."""

import re
import shutil
import socket
import subprocess
from urllib.parse import urljoin

import httpx
import pytest
from pydantic import ValidationError

from leastwise.settings import Settings
from tests.api.samples import ASYNC, line
from tests.service import Service, expect, refusal, until
from tests.test_docs import blocks

APP = "https://app.example"
NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = {"root_path": "/ml/", "cors_origins": f"{APP}/, http://localhost:3000"}
    with Service(tmp_path_factory.mktemp("data"), **settings) as service:
        yield service


@pytest.fixture(scope="module", params=["takes the prefix off", "leaves it on"])
def proxy(request, service, tmp_path_factory):
    """A client of nginx, which runs the manual's configuration."""
    if not NGINX:
        pytest.skip("needs nginx")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    upstream = service.url + "/" * request.param.startswith("takes")
    location = blocks("docs/operations.md", "nginx")[0].replace("http://127.0.0.1:8000/", upstream)
    folder = tmp_path_factory.mktemp("nginx")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {} http { access_log off; "
        + "".join(f"{kind}_temp_path {kind}; " for kind in kinds)
        + "gzip on; gzip_types application/json; "
        + f"server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    command = [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    url = f"http://127.0.0.1:{port}/ml/"
    with subprocess.Popen(command) as nginx, httpx.Client(base_url=url, trust_env=False) as client:
        try:
            until(lambda: (folder / "pid").exists() or nginx.poll() is not None)
            client.timeout = 60
            yield client
        finally:
            nginx.terminate()


def test_every_location_leads_somewhere(proxy):
    fitted = proxy.post("fit", json=line(2))
    export = proxy.get(f"models/{fitted.json()['id']}/export").json()
    for reply in (
        fitted,
        proxy.post("fit", json=line(2), headers=ASYNC),
        proxy.post("models", json=export),
        proxy.get("models/?limit=1"),
    ):
        assert reply.headers["location"].startswith("/ml/")
        assert expect(proxy.get(reply.url.join(reply.headers["location"])))


def test_the_pages_and_the_spec_stay_under_the_prefix(proxy):
    for page in (proxy.get(str(proxy.base_url)[:-1], follow_redirects=True), proxy.get("docs")):
        links = re.findall(r'(?:src|href)="([^"#]+)"', page.text)
        assert links
        assert all(proxy.get(urljoin(str(page.url), link)).is_success for link in links)
    assert expect(proxy.get("openapi.json"))["servers"] == [{"url": "/ml"}]


def test_a_guarded_move_and_a_large_table_pass_the_proxy(proxy):
    table = "x,y\n" + "1.000,2\n2.000,4\n" * 100_000
    one, two = (expect(proxy.post("fit?target=y&format=csv", content=table), 201) for _ in "12")
    tag = proxy.put("aliases/live", json={"model_id": one["id"]}).headers["etag"]
    for status in (200, 412):
        reply = proxy.put("aliases/live", json={"model_id": two["id"]}, headers={"if-match": tag})
        assert reply.status_code == status


def test_only_the_listed_origins_may_call(service, api):
    def preflight(server, origin):
        headers = {"origin": origin, "access-control-request-method": "PUT"}
        headers["access-control-request-headers"] = "authorization,if-match"
        return server.http.options("/aliases/a", headers=headers).headers

    def page_of(origin):
        return {"origin": origin, "sec-fetch-site": "cross-site"}

    assert preflight(service, APP)["access-control-allow-origin"] == APP
    for server, origin in ((service, "https://other.example"), (service, "null"), (api, APP)):
        assert "access-control-allow-origin" not in preflight(server, origin)
        assert "CORS_ORIGINS" in refusal(server.post("/fit", page_of(origin), **line(2)), 403)
    fitted, refused = (service.post("/fit", page_of(APP), **body) for body in (line(2), {}))
    assert (fitted.status_code, refused.status_code) == (201, 422)
    assert refused.headers["access-control-allow-origin"] == APP
    assert "Location" in fitted.headers["access-control-expose-headers"]


@pytest.mark.parametrize(
    "settings",
    [
        {"cors_origins": "*"},  # with no key
        {"cors_origins": "app.example"},
        {"cors_origins": "null"},
        {"cors_origins": f"{APP}/page"},
        {"root_path": "https://example.com/ml"},
        {"root_path": "/ml/../x"},
    ],
)
def test_settings_that_would_not_work_or_not_be_safe(settings):
    with pytest.raises(ValidationError):
        Settings(**settings)
