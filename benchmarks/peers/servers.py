"""MLServer and the plain FastAPI route, on loopback. Each is None if it is absent."""

import json
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from benchmarks.fits import Problem
from benchmarks.peers.environments import python_of
from benchmarks.peers.processes import running
from tests.service import until

HOST = "127.0.0.1"
MLSERVER_MODEL = "/v2/models/linear"
_APPS = {"sklearn": "plain_api", "categories": "categories_api"}  # by their environment


def mlserver_folder(problem: Problem) -> Path | None:
    """A model repository that holds a least-squares fit."""
    folder = problem.setting.folder / "mlserver"
    folder.mkdir(exist_ok=True)
    model = {"name": "linear", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "model-settings.json").write_text(json.dumps(model))
    name, file = "sklearn.linear_model.LinearRegression", folder / "model.joblib"
    return folder if problem.estimator(name, environment="mlserver", model_file=file) else None


@contextmanager
def mlserver(folder: Path | None) -> Iterator[httpx.Client | None]:
    if folder is None or (python := python_of("mlserver")) is None:
        yield None
        return
    ports = {f"{name}_port": _free_port() for name in ("http", "grpc", "metrics")}
    tuned = {"parallel_workers": 0, "gzip_enabled": False, "debug": False}  # debug: the access log
    (folder / "settings.json").write_text(json.dumps({"host": HOST, **ports, **tuned}))
    command = [python.with_name("mlserver"), "start", folder]
    with _serving(command, ports["http_port"], f"{MLSERVER_MODEL}/ready", folder) as client:
        yield client


@contextmanager
def plain_api(folder: Path, environment: str = "sklearn") -> Iterator[httpx.Client | None]:
    if (python := python_of(environment)) is None:
        yield None
        return
    port, app = _free_port(), f"benchmarks.peers.{_APPS[environment]}:app"
    command = [python, "-m", "uvicorn", app, "--host", HOST, "--port", port, "--no-access-log"]
    with _serving(command, port, "/openapi.json", folder) as client:
        yield client


@contextmanager
def _serving(command: list[Any], port: int, probe: str, folder: Path) -> Iterator[httpx.Client]:
    log = folder / "server.log"
    with (
        log.open("wb") as file,
        running(command, cwd=folder, stdout=file, stderr=subprocess.STDOUT) as process,
        httpx.Client(base_url=f"http://{HOST}:{port}", timeout=120, trust_env=False) as client,
    ):

        def is_ready() -> bool:
            assert process.poll() is None, log.read_text()
            with suppress(httpx.TransportError):
                return client.get(probe).is_success
            return False

        until(is_ready)
        yield client


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])
