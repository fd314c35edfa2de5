"""What real clients send by default."""

import json
import shutil
import subprocess
import zlib

import numpy as np
import pytest
import tritonclient.http as triton

from leastwise.api.predictions import preferred_type
from tests.api.samples import line, long_csv
from tests.service import expect, refusal

JAVA_CLIENT = """
import java.io.ByteArrayInputStream;
import java.net.URI;
import java.net.http.*;

public class Fit {
    public static void main(String[] arguments) throws Exception {
        var body = arguments[1].getBytes();
        var sized = HttpRequest.BodyPublishers.ofByteArray(body);
        var chunked = HttpRequest.BodyPublishers
            .ofInputStream(() -> new ByteArrayInputStream(body));
        var client = HttpClient.newHttpClient();
        for (var expectsContinue : new boolean[] {false, true}) {
            for (var publisher : new HttpRequest.BodyPublisher[] {sized, chunked}) {
                var request = HttpRequest.newBuilder(URI.create(arguments[0]))
                    .header("Content-Type", "application/json")
                    .expectContinue(expectsContinue).POST(publisher).build();
                var reply = client.send(request, HttpResponse.BodyHandlers.ofString());
                System.out.println(reply.body());
            }
        }
    }
}
"""


def output_of(*command):
    return subprocess.run(command, capture_output=True, check=True, text=True, timeout=120).stdout


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_javas_default_client(api, tmp_path):
    (source := tmp_path / "Fit.java").write_text(JAVA_CLIENT)
    replies = output_of("java", source, f"{api.url}/fit", json.dumps(line(2))).splitlines()
    assert [json.loads(reply).get("n_rows") for reply in replies] == [3] * 4


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_that_offers_http2(api, tmp_path):
    (table := tmp_path / "table.csv").write_text(long_csv(150_000))  # so that it expects a 100
    options = ["--silent", "--noproxy", "*", "--http2", "-F", f"data=@{table}", "-F", "target=y"]
    assert json.loads(output_of("curl", *options, f"{api.url}/fit"))["n_rows"] == 150_000


@pytest.mark.parametrize("algorithm", ["deflate", "gzip"])
def test_tritons_compression(api, algorithm):
    tensor = triton.InferInput("X", [1, 1], "FP64").set_data_from_numpy(np.array([[4.0]]))
    with triton.InferenceServerClient(api.url.removeprefix("http://")) as client:
        model = api.fit(**line(2))["id"]
        result = client.infer(model, [tensor], request_compression_algorithm=algorithm)
    assert result.as_numpy("predictions").ravel() == pytest.approx([8])


def test_deflate_is_read_whole_and_within_the_limit(strict):
    def fit(content):
        return strict.send("/fit", content, headers={"content-encoding": "deflate"}, target="y")

    packed = zlib.compress(long_csv(150_000).encode())
    assert expect(fit(packed), 201)["n_rows"] == 150_000
    for damaged in (packed[:-5], packed + packed, b"x,y\n1,2\n"):
        assert "zlib" in refusal(fit(damaged), 400)
    assert "LEASTWISE_MAX_BODY_MB" in refusal(fit(zlib.compress(bytes(50 << 20))), 413)


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/models", "GET, HEAD, POST"),
        ("/aliases/live", "DELETE, GET, HEAD, PUT"),
        ("/predict", "POST"),
        ("/v2/models/live/infer", "POST"),
    ],
)
def test_a_405_names_every_method(api, path, allowed):
    reply = api.http.patch(path)
    assert (reply.status_code, reply.headers["allow"]) == (405, allowed)


def test_head_is_get_without_the_body(api):
    head, get = api.http.head("/health/ready"), api.http.get("/health/ready")
    assert (head.status_code, head.content) == (200, b"")
    assert int(head.headers["content-length"]) == len(get.content)


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", "application/json"),
        ("*/*", "application/json"),
        ("image/png", "application/json"),
        ("text/html, image/gif, *; q=.2, */*; q=.2", "application/json"),
        ("text/*", "text/csv"),
        ("*/*, text/csv", "text/csv"),
        ("text/csv, application/json", "text/csv"),
        ("text/csv;q=0.5, */*", "application/json"),
        ("text/csv;q=0.5, application/*;q=.4", "text/csv"),
        ("application/json;q=0, */*", "text/csv"),
        ("application/json;q=0, application/*", "application/vnd.apache.parquet"),
    ],
)
def test_accept_with_wildcards(accept, chosen):
    assert preferred_type(accept) == chosen
