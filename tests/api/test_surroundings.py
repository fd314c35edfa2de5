"""What containers, systemd and cleaners do to a service."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from leastwise.api.metrics_folder import shared_metrics
from leastwise.cores import core_count
from leastwise.settings import MB, Settings, machine_memory
from tests.api.samples import line, metric
from tests.service import Service, environment, until

UNIT = "system.slice/leastwise.service"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 256 * MB, "cpu.max": "50000 100000"}),
        (
            f"0::/{UNIT}",
            {f"{UNIT}/memory.max": 256 * MB, "system.slice/memory.max": "max"}
            | {f"{UNIT}/cpu.max": "max 100000", "system.slice/cpu.max": "100000 100000"},
        ),
        (
            f"4:memory:/{UNIT}\n2:cpu,cpuacct:/docker/not-mounted\n0::/",
            {f"memory/{UNIT}/memory.limit_in_bytes": 256 * MB}
            | {"memory/memory.limit_in_bytes": 2**63 - 4096}
            | {"cpu/cpu.cfs_quota_us": 100_000, "cpu/cpu.cfs_period_us": 100_000},
        ),
    ],
    ids=["a container", "a systemd unit", "version 1"],
)
def test_the_tightest_cgroup_limit_applies(tmp_path, membership, files):
    assert machine_memory(tmp_path) > 256 * MB
    contents = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    for name, content in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert (machine_memory(tmp_path), core_count(tmp_path)) == (256 * MB, 1)


def test_the_port_that_kubernetes_injects_is_ignored(monkeypatch):
    monkeypatch.setenv("LEASTWISE_PORT", "tcp://192.0.2.1:80")
    assert Settings().port == 8000


def test_the_images_health_check_ignores_a_proxy(api):
    dockerfile = (Path(__file__).parents[2] / "Dockerfile").read_text()
    _, *arguments = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", dockerfile, re.M)[1])
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = deaf.getsockname()[1]
        proxy = {"http_proxy": f"http://127.0.0.1:{nowhere}", "no_proxy": ""}
        for port, status in ((api.port, 0), (nowhere, 1)):
            variables = environment(port=port) | proxy
            check = subprocess.run([sys.executable, *arguments], env=variables, capture_output=True)
            assert check.returncode == status


KERNELS = """
import errno, sys
from leastwise.arrays import compiled

def refuse_writing(event, arguments):
    if event == "open" and arguments[2] & 3:
        raise OSError(errno.EROFS, "Read-only file system")

if sys.argv[1:]:  # permissions would not stop root
    sys.addaudithook(refuse_writing)

@compiled()
def twice(x):
    return 2 * x

print(twice(1), *(twice(0.25) for _ in sys.argv[1:]), len(twice.stats.cache_hits))
"""


def test_compiled_kernels_are_loaded_from_a_read_only_cache(tmp_path):
    (script := tmp_path / "kernels.py").write_text(KERNELS)
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for arguments, printed in (([], "2 0"), (["read-only"], "2 0.5 1")):
        output = subprocess.check_output([sys.executable, script, *arguments], env=variables)
        assert output.decode().strip() == printed


def kill_workers(api):
    for worker in [p for p in api.descendants() if p.nice() > psutil.Process().nice()]:
        worker.kill()
        until(lambda worker=worker: not worker.is_running())  # once its parent has noticed
    api.http.get("/health/live")


def test_it_needs_no_temporary_folder_and_replaces_its_fork_server(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    with Service(tmp_path / "data") as api:
        model = api.fit(**line(2))["id"]
        assert not any(temporary.iterdir())
        shutil.rmtree(temporary)
        kill_workers(api)
        api.fit(**line(2))

        (fork_server,) = psutil.Process(api.process.pid).children()
        fork_server.kill()
        until(lambda: api.http.get("/health/ready").status_code == 503)
        assert api.predict(model, X=[[4]]) == pytest.approx([8])
        until(lambda: api.http.get("/health/ready").is_success)
        assert api.http.get(f"/models/{model}/export").is_success  # in a new worker


def metrics_folder(api):
    variables = (process.environ() for process in psutil.Process(api.process.pid).children())
    return Path(max(found.get("PROMETHEUS_MULTIPROC_DIR", "") for found in variables))


def test_metric_files_do_not_pile_up(replica):
    until(lambda: replica.log.count("ready, with models") == 2)
    model, folder = replica.fit(**line(2))["id"], metrics_folder(replica)
    tensor = {"name": "X", "datatype": "FP64", "shape": [200_000, 1], "data": [1] * 200_000}
    assert replica.post(f"/v2/models/{model}/infer", inputs=[tensor]).is_success
    assert len({path.stem.rpartition("_")[2] for path in folder.iterdir()}) == 2

    left_by_a_kill = shutil.copytree(folder, f"{folder}-killed")
    with shared_metrics():
        assert not Path(left_by_a_kill).exists()
    assert metric(replica, "leastwise_rows_predicted_total") >= 200_000
