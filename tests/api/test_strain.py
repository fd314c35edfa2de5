"""Small requests that unpack to a great deal, and a data folder that is not as it was left."""

import io
import os
import socket

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leastwise.store.disk import CannotWrite, Disk
from leastwise.store.jobs import Jobs
from leastwise.tables.formats.fast_json import parse_numeric_body
from tests.service import Service, expect, refusal, until

PARQUET, ARROW = "application/vnd.apache.parquet", "application/vnd.apache.arrow.stream"
LINE = {"X": [[1], [2], [4]], "y": [1, 2, 3]}
WRITE, READ = "w" * 32, "r" * 32


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    limits = {"max_memory_mb": 100, "max_body_mb": 20}
    with Service(tmp_path_factory.mktemp("data"), api_key=WRITE, read_key=READ, **limits) as api:
        yield api


def saved(table, media_type):
    file = io.BytesIO()
    if media_type == PARQUET:
        pq.write_table(table, file, compression="zstd")
    else:
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write(table)
    return file.getvalue()


@pytest.mark.parametrize("media_type", [PARQUET, ARROW])
def test_a_long_text_in_a_dictionary_counts_for_every_row(small, media_type):
    text = pa.DictionaryArray.from_arrays(np.zeros(2000, np.int32), ["x" * 100_000])
    content = saved(pa.table({"x0": np.ones(2000), "note": text}), media_type)
    reply = small.send(
        "/predict", content, media_type, model_id=small.fit(**LINE)["id"], keep="note"
    )
    assert "LEASTWISE_MAX_BODY_MB" in refusal(reply, 413)


def test_memory_is_reserved_for_what_a_file_unpacks_to(small):
    content = saved(pa.table(dict.fromkeys("abcdefgh", np.zeros(1_000_000))), PARQUET)
    assert "LEASTWISE_MAX_MEMORY_MB" in refusal(small.send("/inspect", content, PARQUET), 413)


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
    assert expect(small.http.get("/aliases")) == {"aliases": []}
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
