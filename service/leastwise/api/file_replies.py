"""Large replies, which go from a worker process to the client by way of the disk.

A small compressed table can ask for a reply of gigabytes. Held in the server process for as long as
a client takes to read it, that would be outside every limit.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from leastwise.settings import MB
from leastwise.store.disk import Disk

_MOST_HELD_BYTES = 8 * MB


def file_reply(path: Path, headers: Mapping[str, str], media_type: str | None = None) -> Response:
    """The file is opened at once, so its name may then be removed."""
    headers = {**headers, "content-length": str(path.stat().st_size)}
    return StreamingResponse(_chunks_of(path.open("rb")), 200, headers, media_type)


def spooled_if_large(reply: Response, disk: Disk) -> Response:
    """For a worker process. If the reply is never sent, its file is removed as a leftover."""
    if len(reply.body) <= _MOST_HELD_BYTES:
        return reply
    scratch = disk.scratch("reply")
    try:
        scratch.write(reply.body)
    except BaseException:
        scratch.close()
        raise
    scratch.file.close()
    return _SpooledReply(scratch.path, reply.headers)


class _SpooledReply(Response):
    def __init__(self, path: Path, headers: Mapping[str, str]) -> None:
        super().__init__(headers=headers)
        self._path = path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = file_reply(self._path, self.headers)
        self._path.unlink()
        await reply(scope, receive, send)


def _chunks_of(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(MB):
            yield chunk
