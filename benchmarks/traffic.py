"""Requests that are encoded once, then sent singly or by wrk."""

import io
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx
import orjson
import polars as pl

from benchmarks.peers.processes import output_of
from benchmarks.setting import ROOT, Setting

MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_WRITERS: dict[str, Callable[[pl.DataFrame, io.BytesIO], object]] = {
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda frame, file: frame.write_csv(file, separator="\t"),
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc_stream,
    "xlsx": lambda frame, file: frame.to_pandas().to_excel(file, index=False),
}


class Load(NamedTuple):
    rate: float  # requests a second
    p99: float  # seconds


@dataclass(frozen=True)
class Call:
    path: str
    content: bytes
    format: str = "json"
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def all_headers(self) -> dict[str, str]:
        return {"content-type": MEDIA_TYPES[self.format]} | self.headers

    def post(self, client: httpx.Client, **options: Any) -> httpx.Response:
        # In pieces, since httpx copies all that is left of a body after each partial write.
        size, view = len(self.content), memoryview(self.content)
        pieces = (bytes(view[start : start + 2**20]) for start in range(0, size, 2**20))
        headers = self.all_headers | {"content-length": str(size)}
        return client.post(self.path, params=options or None, content=pieces, headers=headers)

    def send(self, client: httpx.Client) -> httpx.Response:
        reply = self.post(client)
        if not reply.is_success:
            raise RuntimeError(f"{self.path}: {reply.status_code} {reply.text[:500]}")
        return reply

    def load(
        self, client: httpx.Client, setting: Setting, connections: int, seconds: int
    ) -> Load | None:
        """Send it again and again. None if wrk is absent."""
        if not shutil.which("wrk"):
            return None
        body = setting.folder / "body"
        body.write_bytes(self.content)
        headers = [f"--header={name}: {value}" for name, value in self.all_headers.items()]
        pace = ["-t1", f"-c{connections}", f"-d{1 if setting.quick else seconds}", "--timeout=30"]
        script, url = ROOT / "benchmarks/post.lua", client.base_url.join(self.path)
        output = output_of(["wrk", *pace, *headers, "-s", script, url, "--", body]) or b""
        found = json.loads(output.splitlines()[-1])
        if found.pop("errors"):
            raise RuntimeError(f"Requests to {self.path} failed under load: {output.decode()}")
        return Load(**found)


def as_json(**fields: Any) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def as_file(frame: pl.DataFrame, format: str) -> bytes:
    _WRITERS[format](frame, file := io.BytesIO())
    return file.getvalue()
