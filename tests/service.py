"""The real service on loopback, for tests and benchmarks."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import orjson
import psutil

COMMAND = str(Path(sys.executable).with_name("leastwise"))


def until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def expect(reply, status=200):
    assert reply.status_code == status, f"{reply.status_code}: {reply.text[:500]}"
    return reply.json()


def refusal(reply, status=422):
    """The detail of a short problem reply."""
    problem = expect(reply, status)
    of_protocol = reply.url.path.startswith("/v2")
    assert reply.headers["content-type"] == "application/" + (
        "json" if of_protocol else "problem+json"
    )
    assert problem["status"] == status
    assert len(reply.content) < 10_000
    return problem["detail"]


def environment(**settings):
    """This process's variables, with only the given LEASTWISE_ settings."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("LEASTWISE_")}
    return inherited | {f"LEASTWISE_{k.upper()}": str(v) for k, v in settings.items()}


class Service:
    """`with Service(folder, workers=2, api_key="…") as api:` takes any setting by its name."""

    def __init__(self, data_dir, **settings):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.data_dir = Path(data_dir)
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {"data_dir": data_dir, "port": self.port, "debug": True} | settings
        key = settings.get("api_key")
        headers = {"authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile("ab")
        self.process = subprocess.Popen(
            [COMMAND, "serve"],
            env=environment(**self.settings),
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )
        try:
            until(self._is_ready, seconds=600)  # the first start compiles
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        if " failed unexpectedly" in (log := self.log):
            print(log[log.index(" failed unexpectedly") :][:5000], file=sys.stderr)
        self.http.close()
        self._log.close()

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        with contextlib.suppress(httpx.TransportError):
            return self.http.get("/health/ready").is_success

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def post(self, path, headers=None, **body):
        """A JSON request, which may hold numpy arrays."""
        content = orjson.dumps(body, default=lambda array: array.tolist())
        headers = {"content-type": "application/json"} | (headers or {})
        return self.http.post(path, content=content, headers=headers)

    def send(self, path, content, media_type="text/csv", headers=None, **options):
        """A file as the body."""
        headers = {"content-type": media_type} | (headers or {})
        return self.http.post(path, content=content, params=options, headers=headers)

    def fit(self, **body):
        return expect(self.post("/fit", **body), 201)

    def predict(self, model_id, **body):
        return expect(self.post("/predict", model_id=model_id, **body))["predictions"]
