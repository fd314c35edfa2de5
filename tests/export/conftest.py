import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import pytest

from tests.export import engines


@pytest.fixture(scope="session")
def psql():
    """The command of a client of a PostgreSQL server, which listens only on a private socket."""
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
    )
    if found is None:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*arguments):
            command = [found, "--silent", "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder)

        pg_ctl("init", "-o", "--no-sync --auth=trust --username=test --encoding=UTF8 --locale=C")
        pg_ctl("start", "--log", f"{folder}/log", "-o", f"-h '' -k {folder} -c jit=off")
        try:
            yield ["psql", "-XqAt", "-vON_ERROR_STOP=1", "-h", folder, "-U", "test", "postgres"]
        finally:
            pg_ctl("stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def run_sql(request):
    return runner(request)


@pytest.fixture(params=["onnx", "sqlite", "duckdb", "postgres"])
def run(request):
    return runner(request)


def runner(request):
    function = getattr(engines, f"in_{request.param}")
    is_server = request.param == "postgres"
    return partial(function, request.getfixturevalue("psql")) if is_server else function
