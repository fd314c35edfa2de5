"""Odd requests, and a data folder that is not as it was left."""

import os
import socket

import pytest

from leastwise.store.disk import CannotWrite, Disk
from leastwise.store.jobs import Jobs
from leastwise.tables.formats.fast_json import parse_numeric_body
from tests.service import Service, expect, refusal, until

LINE = {"X": [[1], [2], [4]], "y": [1, 2, 3]}
WRITE, READ = "w" * 32, "r" * 32


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("data"), api_key=WRITE, read_key=READ) as api:
        yield api


def test_a_stalled_upload_is_ended_and_its_file_removed(tmp_path):
    head = b"POST /fit HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n"
    with (
        Service(tmp_path, max_stall_seconds=1) as api,
        socket.create_connection(("127.0.0.1", api.port), timeout=60) as client,
    ):
        client.sendall(head + b"1,2\n" * 600_000)
        until(lambda: any(tmp_path.rglob("body-*")))
        assert client.recv(1000).startswith(b"HTTP/1.1 408")
        until(lambda: not any(tmp_path.rglob("body-*")))


def test_a_body_of_very_many_keys(small):
    keys = {f"k{number}": 1 for number in range(50_000)}
    assert "no option 'k0'" in refusal(small.post("/fit", **LINE, **keys))
    assert parse_numeric_body(repr(keys).replace("'", '"').encode()) is None


def test_unknown_options_of_a_get_are_refused(small):
    assert "`name`" in refusal(small.http.get("/models?nme=a"))
    assert "twice" in refusal(small.http.get("/models?limit=1&limit=2"))
    assert "`format`" in refusal(small.http.get("/models/live/export?fromat=sql"))


def test_the_read_key_is_not_told_why_a_job_failed(small):
    data = {"x": ["1", "2", "3", "4", "5", "SECRET"], "y": [1, 2, 3, 4, 5, 6]}
    job = small.post("/fit", {"prefer": "respond-async"}, data=data, target="y").headers["location"]
    assert "SECRET" in until(lambda: expect(small.http.get(job))["error"])["detail"]
    reply = small.http.get(job, headers={"authorization": f"Bearer {READ}"})
    assert (expect(reply)["status"], "SECRET" in reply.text) == ("failed", False)


def test_foreign_entries_in_the_data_folder_are_passed_over(small):
    model = small.fit(**LINE)["id"]
    (small.data_dir / "aliases/folder.json").mkdir(parents=True)
    (small.data_dir / "aliases/bad.json").write_text("{")
    (loop := small.data_dir / f"models/{'f' * 24}.json").symlink_to(loop)
    assert expect(small.http.get("/aliases"))["aliases"] == []
    assert expect(small.http.get("/models"))["models"][0]["id"] == model
    assert small.http.delete("/aliases/bad").status_code == 204
    assert small.http.delete(f"/models/{model}").status_code == 204


def test_a_model_restored_with_its_old_time_is_served_again(small):
    path = small.data_dir / f"models/{small.fit(**LINE)['id']}.json"
    whole, times = path.read_bytes(), (path.stat().st_atime_ns, path.stat().st_mtime_ns)
    for content, status in ((whole[:-9], 404), (whole, 200)):
        path.write_bytes(content)
        os.utime(path, ns=times)
        until(lambda wanted=status: small.http.get(f"/models/{path.stem}").status_code == wanted, 5)
    assert expect(small.http.get(f"/models/{path.stem}"))["n_rows"] == 3


def test_a_job_can_be_stopped_on_a_full_disk(tmp_path, monkeypatch):
    jobs = Jobs(disk := Disk(tmp_path), expiry_seconds=60)
    job, claim = jobs.create()

    def refuse(*_):
        raise CannotWrite("full")

    with claim:
        monkeypatch.setattr(disk, "write", refuse)
        assert (
            jobs.cancel(job.id).status == jobs.update(job.id, status="running").status == "failed"
        )
