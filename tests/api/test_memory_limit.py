"""Small requests that unpack to a great deal, and honest ones that must still be served."""

import asyncio
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from threading import Event

import numpy as np
import openpyxl
import orjson
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leastwise.settings import MB
from leastwise.store.disk import Disk
from leastwise.workers.budget import Reservation
from tests.service import Service, expect, refusal, until

LIMIT_MB = 150


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("data"), max_memory_mb=LIMIT_MB) as api:
        yield api


@pytest.fixture(scope="module")
def model(small):
    return small.fit(data={"g": list("abab"), "y": [1, 3, 2, 4]}, target="y")["id"]


def parquet(table):
    pq.write_table(table, file := io.BytesIO(), compression="zstd")
    return file.getvalue()


def arrow(table, compression=None):
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(file := io.BytesIO(), table.schema, options=options) as writer:
        writer.write(table)
    return file.getvalue()


def long_levels():
    codes = np.arange(90_000, dtype=np.int8) % 2
    return pa.table({"g": pa.DictionaryArray.from_arrays(codes, ["a" * 30_000, "b" * 30_000])})


def zeros():
    return pa.table({"g": pa.chunked_array([np.zeros(1_000_000)] * 60)})


def workbook(rows):
    """With `rows` as its sheet's XML, where the shared string 0 is 30 kB long."""
    book = openpyxl.Workbook()
    book.active["A1"] = "g"
    book.save(plain := io.BytesIO())
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    with (
        zipfile.ZipFile(plain) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        parts = {name: old.read(name) for name in old.namelist()}
        parts["xl/sharedStrings.xml"] = f"<sst {space}><si><t>{'a' * 30_000}</t></si></sst>"
        header = '<row><c t="inlineStr"><is><t>g</t></is></c></row>'
        sheet = f"<worksheet {space}><sheetData>{header}{rows}</sheetData></worksheet>"
        for name, content in (parts | {"xl/worksheets/sheet1.xml": sheet}).items():
            new.writestr(name, content)
    return file.getvalue()


SWELLING = {
    "a dictionary in Arrow": ("arrow", lambda: arrow(long_levels())),
    "a dictionary in Parquet": ("parquet", lambda: parquet(long_levels())),
    "compressed Arrow": ("arrow", lambda: arrow(zeros(), "zstd")),
    "a far cell": (
        "xlsx",
        lambda: workbook(f'<row r="200000">{"<c/>" * 300}<c><v>1</v></c></row>'),
    ),
    "shared strings": ("xlsx", lambda: workbook('<row><c t="s"><v>0</v></c></row>' * 40_000)),
    "empty records": ("json", lambda: b'{"data":[' + b"{}," * 10_000_000 + b"{}]}"),
    "a line of commas": ("csv", lambda: b"," * 60_000_000 + b"\n1\n"),
}


@contextmanager
def bounded_growth(api):
    """No process grows far past the limit. The margin is for a busy machine."""
    done = Event()

    def sizes():
        with suppress(psutil.Error):
            processes = [psutil.Process(api.process.pid), *api.descendants()]
            return max(process.memory_info().rss for process in processes)
        return 0

    with ThreadPoolExecutor(1) as pool:
        before = until(sizes)
        peak = pool.submit(
            lambda: max([0, *(sizes() for _ in iter(lambda: done.wait(0.02), True))])
        )
        try:
            yield
        finally:
            done.set()
    assert peak.result() - before < 3 * LIMIT_MB * MB


@pytest.mark.parametrize("case", SWELLING)
def test_what_swells_is_stopped_at_the_limit(small, model, case):
    format, make = SWELLING[case]
    content, media_type = make(), "application/octet-stream"
    with bounded_growth(small):
        reply = small.send("/predict", content, media_type, model_id=model, format=format, keep="g")
    assert refusal(reply, 413)
    assert small.predict(model, data={"g": ["a"]}) == pytest.approx([1.5])


def test_long_names_in_many_terms_are_stopped_at_the_limit(small):
    columns = np.random.default_rng(0).normal(size=(6, 30))
    data = {letter * 200_000: cells for letter, cells in zip("abcde", columns, strict=False)}
    with bounded_growth(small):
        reply = small.post("/fit", data=data | {"y": columns[5]}, target="y", degree=6, cv=0)
    assert "LEASTWISE_MAX_MEMORY_MB" in refusal(reply, 413)


def test_honest_work_well_within_the_limit_is_served(small):
    """Its libraries reserve gigabytes of address space."""
    columns = np.random.default_rng(0).normal(size=(5, 100_000))
    content = parquet(pa.table(dict(zip("abcdy", columns, strict=True))))
    for _ in range(3):
        model = expect(small.send("/fit", content, "", target="y"), 201)
        assert len(expect(small.send("/predict", content, "", model_id=model["id"]))["predictions"])
    assert small.http.get(f"/models/{model['id']}/report").status_code == 200


def test_a_fit_that_is_crowded_out_starts_again_when_there_is_room(small):

    other = Reservation(Disk(small.data_dir), LIMIT_MB, patience=0)
    asyncio.run(other.wait_for(LIMIT_MB * MB))
    body = orjson.dumps({"data": [{"x": row, "y": row % 7} for row in range(150_000)]})
    with ThreadPoolExecutor(1) as pool:
        try:
            assert "Try again" in refusal(small.send("/inspect", body, "application/json"), 503)
            fit = pool.submit(small.send, "/fit", body, "application/json", target="y", cv=0)
            records = small.data_dir / "tmp"
            until(lambda: any(path.read_text().endswith("1") for path in records.glob("memory-*")))
        finally:
            other.release()
    assert expect(fit.result(), 201)["n_rows"] == 150_000


def test_surplus_separators_do_not_swell_the_server(small, model):
    content = b"g,h\n" + (b"a,b" + b"," * 900 + b"\n") * 100 + b"a,b\n" * 45_000
    with bounded_growth(small):
        assert refusal(small.send("/predict", content, model_id=model), 413)


def test_a_large_reply_is_not_held_for_a_slow_client(small, model):
    codes = np.zeros(1000, np.int8)
    texts = {"g": "a", "note": "x" * 15_000}
    table = pa.table({k: pa.DictionaryArray.from_arrays(codes, [v]) for k, v in texts.items()})
    request = {"content": parquet(table), "params": {"model_id": model, "keep": "note"}}
    server = psutil.Process(small.process.pid)
    before = server.memory_info().rss
    with ExitStack() as stack:
        streams = (small.http.stream("POST", "/predict", **request) for _ in range(10))
        replies = [stack.enter_context(stream) for stream in streams]
        assert server.memory_info().rss - before < 75 * MB
        assert orjson.loads(replies[0].read())["kept"]["note"] == [texts["note"]] * 1000
        assert replies[0].headers["content-type"] == "application/json"
    assert not list(small.data_dir.glob("tmp/reply-*"))
    until(lambda: not any("reply-" in file.path for file in server.open_files()), 10)
