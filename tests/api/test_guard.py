import gzip
import subprocess

import httpx
import numpy as np
import pytest

from leastwise.api.guard import Guard
from leastwise.api.refusals import Forbidden
from leastwise.settings import Settings
from tests.api.samples import HOUSES, READ_KEY, WRITE_KEY, line, long_csv
from tests.service import COMMAND, environment, expect, refusal, until

READER = {"authorization": f"Bearer {READ_KEY}"}


def test_only_probes_and_docs_go_without_a_key(strict):
    with httpx.Client(base_url=strict.url, trust_env=False) as stranger:
        for path in ("/health/live", "/health/ready", "/openapi.json", "/docs"):
            assert stranger.get(path).status_code == 200
        for path in ("/models", "/metrics", "/aliases", "/jobs/1", "/v2/models/a", "/docsx"):
            assert refusal(reply := stranger.get(path), 401)
            assert reply.headers["www-authenticate"] == "Bearer"
        for sent in (b"Bearer wrong", b"Bearer \xff", b"Basic " + WRITE_KEY.encode()):
            assert refusal(stranger.post("/predict", headers={"authorization": sent}), 401)


def test_the_read_key_changes_nothing(strict):
    path = f"/models/{(model_id := strict.fit(**line(2))['id'])}"
    assert expect(strict.http.get(path, headers=READER))
    assert expect(strict.post("/predict", READER, model_id=model_id, X=[[1]]))
    assert expect(strict.post("/evaluate", READER, model_id=model_id, **line(2)))
    for request in (
        "POST /fit",
        "POST /models",
        "PUT /aliases/a",
        "DELETE /jobs/1",
        f"DELETE {path}",
    ):
        assert refusal(strict.http.request(*request.split(), headers=READER), 403)


def test_the_read_key_gets_no_support_vectors(strict):
    linear, kernel = (strict.fit(**line(2), algorithm=name)["id"] for name in ("ols", "svr"))
    assert expect(strict.http.get(f"/models/{linear}/export", headers=READER))
    assert expect(strict.http.get(f"/models/{kernel}/export"))
    assert "training rows" in refusal(
        strict.http.get(f"/models/{kernel}/export", headers=READER), 403
    )


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://elsewhere.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "same-site"},
        {"host": "elsewhere.example", "origin": "http://elsewhere.example"},
    ],
)
def test_without_a_key_other_sites_are_refused(api, strict, headers):
    assert refusal(api.post("/fit", headers, **line(2)), 403)
    assert refusal(api.http.get("/models/live/report", headers=headers), 403)
    assert api.http.get("/", headers=headers).is_success
    assert expect(strict.post("/fit", headers, **line(2)), 201)


def test_the_services_own_page_is_let_in(api):
    assert expect(api.post("/fit", {"origin": api.url}, **line(2)), 201)
    assert expect(api.post("/fit", {"sec-fetch-site": "same-origin"}, **line(2)), 201)


def test_hosts_are_addresses_or_allowed_names():
    guard = Guard(Settings(allowed_hosts="Models.example, other.example"))
    for host in (b"localhost:80", b"[::1]:8000", b"[::1]", b"192.0.2.1", b"models.example:8000"):
        assert guard.admit("GET", "/models", {b"host": host}) == "writer"
    with pytest.raises(Forbidden, match="LEASTWISE_ALLOWED_HOSTS"):
        guard.admit("GET", "/models", {b"host": b"localhost.example"})


@pytest.mark.parametrize(
    ("flags", "advice"),
    [(["--host", "0.0.0.0"], "LEASTWISE_API_KEY"), (["--max-body-mb", "x"], "--max-body-mb")],
)
def test_unsafe_or_bad_settings_stop_the_start(tmp_path, flags, advice):
    command = [COMMAND, "serve", *flags]
    ended = subprocess.run(
        command, env=environment(data_dir=tmp_path), capture_output=True, text=True, timeout=60
    )
    assert (ended.returncode, ended.stderr.count("\n")) == (1, 1)
    assert advice in ended.stderr


def test_a_key_or_consent_allows_any_address():
    assert Settings(host="0.0.0.0", open=True)
    assert Settings(host="0.0.0.0", api_key=WRITE_KEY)


def test_a_key_may_end_in_a_newline():
    guard = Guard(Settings(api_key=f"{WRITE_KEY}\n"))
    assert (
        guard.admit("POST", "/fit", {b"authorization": f"Bearer {WRITE_KEY}".encode()}) == "writer"
    )


def test_the_body_limit_holds_however_the_body_comes(strict):
    content = long_csv(400_000).encode()
    replies = [
        strict.send("/fit", content, target="y"),
        strict.send("/fit", iter([content]), target="y"),
        strict.send("/fit", gzip.compress(content), headers={"content-encoding": "gzip"}),
        strict.send("/inspect", gzip.compress(b"0" * 10**8), headers={"content-encoding": "gzip"}),
        strict.http.post("/inspect", files={"data": ("a.csv.gz", gzip.compress(content))}),
    ]
    for reply in replies:
        assert "LEASTWISE_MAX_BODY_MB" in refusal(reply, 413)
    until(lambda: not list(strict.data_dir.glob("tmp/body-*")))


def test_cells_and_terms_are_limited(strict):
    cells = strict.send("/fit", "x,y\n" + "1,2\n" * 500_000, target="y")
    assert "LEASTWISE_MAX_CELLS" in refusal(cells, 413)
    terms = strict.post(
        "/fit", X=np.random.default_rng(0).random((50, 20)), y=[*range(50)], degree=4
    )
    assert "LEASTWISE_MAX_TERMS" in refusal(terms, 413)


def test_logs_hold_request_ids_and_nothing_of_the_users(strict):
    data = {
        "secret-column": HOUSES["area"],
        "town": ["secret-level", "b"] * 3,
        "y": HOUSES["price"],
    }
    model = strict.fit(data=data, target="y", name="secret-name")
    strict.http.put("/aliases/secret-alias", json={"model_id": model["id"]})
    strict.post("/predict", model_id="secret-alias", data=data | {"town": ["secret-new"] * 6})
    strict.send("/fit", "--b\r\nsecret\x01", "multipart/form-data; boundary=b", target="secret")
    strict.http.get("/secret-path", headers={"authorization": "Bearer secret-key"})
    reply = strict.http.get("/models?name=secret-name", headers={"x-request-id": "trace-1"})
    assert reply.headers["x-request-id"] == "trace-1"
    until(lambda: "request=trace-1 GET /models 200" in strict.log)
    assert " PUT /aliases/{name} 200" in strict.log
    assert not any(word in strict.log for word in ("secret", WRITE_KEY, READ_KEY))
