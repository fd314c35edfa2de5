"""A request's body, taken from the socket without stalling the event loop."""

import asyncio
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from starlette.requests import ClientDisconnect, Request

from leastwise.api.bodies.compression import UNPACKERS
from leastwise.api.bodies.spool import SMALL_BYTES, Spool, body_too_large
from leastwise.api.bodies.upload import Upload
from leastwise.api.refusals import TooSlow
from leastwise.api.state import state_of
from leastwise.errors import UnsupportedFormat, quote


async def receive(request: Request) -> AbstractContextManager[Upload]:
    """`with await receive(request) as upload:` a large body is a file until the block ends."""
    state, headers = state_of(request), request.scope["header_values"]
    max_bytes = state.settings.max_body_bytes
    if int(headers.get(b"content-length", 0)) > max_bytes:
        raise body_too_large(max_bytes)
    encoding = headers.get(b"content-encoding", b"").decode("latin-1").lower()
    if encoding and encoding != "identity" and encoding not in UNPACKERS:
        raise UnsupportedFormat(
            f"Content-Encoding {quote(encoding)} is not read. Use gzip or deflate."
        )

    content_type = headers.get(b"content-type", b"").decode("latin-1")
    about = content_type, encoding, request.scope["query_string"]
    chunks, more = await _some_chunks(request)
    if not more and len(body := b"".join(chunks)) <= min(SMALL_BYTES, max_bytes):
        return nullcontext(Upload(body, *about))
    spool = Spool(state.store.disk, max_bytes)
    try:
        await asyncio.to_thread(spool.write, *chunks)
        while more:
            chunks, more = await _next_chunks(request, state.settings.max_stall_seconds)
            await asyncio.to_thread(spool.write, *chunks)
    except BaseException:
        _close_later(spool)
        raise
    return _until_done(Upload(spool.content, *about), spool)


async def _some_chunks(request: Request) -> tuple[list[bytes], bool]:
    """A little over SMALL_BYTES, or the rest of the body; and whether more follows."""
    chunks, size, more = [], 0, True
    while more and size <= SMALL_BYTES:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message["body"])
        size += len(chunks[-1])
        more = message["more_body"]
    return chunks, more


async def _next_chunks(request: Request, seconds: float) -> tuple[list[bytes], bool]:
    """A client that vanished without closing would otherwise keep its file on disk for ever."""
    try:
        return await asyncio.wait_for(_some_chunks(request), seconds)
    except TimeoutError:
        raise TooSlow(
            f"Less than 1 MB of the body came in {seconds:g} seconds. Send it again, or raise "
            "LEASTWISE_MAX_STALL_SECONDS."
        ) from None


@contextmanager
def _until_done(upload: Upload, spool: Spool) -> Iterator[Upload]:
    try:
        yield upload
    finally:
        _close_later(spool)


def _close_later(spool: Spool) -> None:
    """Deleting a large file takes long enough to delay predictions."""
    asyncio.get_running_loop().run_in_executor(None, spool.close)
