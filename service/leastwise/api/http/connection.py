"""A client's connection: its requests are parsed by httptools and answered in order.

uvicorn's own class drops the body of a request that offers an upgrade, which Java's HttpClient
does by default. It also spends a task, a timer and two writes on each request, which together cost
as much as a small prediction. Here one task and one timer serve the whole connection.
"""

import asyncio
import logging
from collections import deque
from time import monotonic
from typing import Any, cast
from urllib.parse import unquote

import httptools
from uvicorn import Config

from leastwise.api.http.exchange import Exchange, head_of
from leastwise.logs import describe_bug

log = logging.getLogger(__name__)

_COMMON_SCOPE = {"type": "http", "asgi": {"version": "3.0", "spec_version": "2.3"}, "root_path": ""}
_MOST_HEAD_BYTES = 1 << 20
_LINGER_SECONDS = 5


def _problem(status: int, title: bytes, detail: bytes) -> bytes:
    layout = b'{"type":"about:blank","title":"%b","status":%d,"detail":"%b","errors":[]}'
    body = layout % (title, status, detail)
    headers = [(b"content-type", b"application/problem+json"), (b"connection", b"close")]
    return head_of(status, [*headers, (b"content-length", b"%d" % len(body))]) + body


_NOT_HTTP = _problem(400, b"Bad Request", b"The request is not valid HTTP/1.1.")
_LONG_HEAD = _problem(431, b"Request Header Fields Too Large", b"The headers are over 1 MB.")


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, config: Config, server_state: Any, **_: Any) -> None:
        self._config = config
        self._server = server_state
        self._loop = asyncio.get_running_loop()
        self._listeners: list[asyncio.Future[None]] = []
        self._unanswered: deque[Exchange] = deque()
        # Once set, no further request is read, and this is written after the last reply.
        self._farewell: bytes | None = None
        self._is_paused = False
        self.is_congested = False
        self._idle_since = monotonic()
        self._unsent_at_last_check = 0

        self._parser = httptools.HttpRequestParser(self)
        self._url = b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._head_bytes = 0
        self._awaits_continue = False
        self._arriving: Exchange | None = None  # whose body is being read

    # What asyncio and uvicorn call.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._timer = self._loop.call_later(self._config.timeout_keep_alive, self._check_progress)
        task = self._loop.create_task(self._answer_requests())
        task.add_done_callback(self._server.tasks.discard)
        self._server.tasks.add(task)
        self._server.connections.add(self)

    def connection_lost(self, _: Exception | None) -> None:
        self._server.connections.discard(self)
        self._timer.cancel()
        for exchange in self._unanswered:
            exchange.is_abandoned = True
        self._farewell, self._arriving = b"", None
        del self._parser  # which refers back to this object, and would delay freeing it
        self.notify()

    def data_received(self, data: bytes) -> None:
        if self._farewell is not None:
            return
        self._head_bytes += len(data)  # until the parser shows them to be something else
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self._refuse(_NOT_HTTP)
        if self._head_bytes > _MOST_HEAD_BYTES:
            self._refuse(_LONG_HEAD)
        self.notify()

    def pause_writing(self) -> None:
        self.is_congested = True

    def resume_writing(self) -> None:
        self.is_congested = False
        self.notify()

    def shutdown(self) -> None:
        """The server is draining: finish the request in hand, and take no other."""
        if self._unanswered:
            self._unanswered[0].keeps_alive = False
        else:
            self.transport.close()

    # What exchanges call.

    def default_headers(self) -> list[tuple[bytes, bytes]]:
        headers: list[tuple[bytes, bytes]] = self._server.default_headers
        return headers

    def pause_reading(self) -> None:
        if not (self._is_paused or self.transport.is_closing()):
            self._is_paused = True
            self.transport.pause_reading()

    def resume_reading(self) -> None:
        """Unless pipelined requests are waiting already."""
        if self._is_paused and len(self._unanswered) < 2 and not self.transport.is_closing():
            self._is_paused = False
            self.transport.resume_reading()

    def next_event(self) -> asyncio.Future[None]:
        """Done when bytes have come or gone, a reply is complete, or the connection has ended."""
        self._listeners.append(future := self._loop.create_future())
        return future

    def notify(self) -> None:
        while self._listeners:
            if not (future := self._listeners.pop()).done():
                future.set_result(None)

    # What the parser calls.

    def on_url(self, part: bytes) -> None:
        self._url += part

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._arriving is None:  # or else it is a trailer, which may not pass for a header
            self._headers.append((name := name.lower(), value := value.rstrip(b" \t")))
            if name == b"expect":
                self._awaits_continue = value.lower() == b"100-continue"

    def on_headers_complete(self) -> None:
        parser = self._parser
        if parser.should_upgrade():  # see `_parse`
            return
        url, version = httptools.parse_url(self._url), parser.get_http_version()
        raw_path = url.path or b"/"
        path = raw_path.decode()
        scope = _COMMON_SCOPE | {
            "http_version": version,
            "method": parser.get_method().decode(),
            "path": unquote(path) if "%" in path else path,
            "raw_path": raw_path,
            "query_string": url.query or b"",
            "headers": self._headers,
        }
        is_modern = version == "1.1"
        self._arriving = Exchange(
            self,
            scope,
            is_modern and parser.should_keep_alive(),
            is_modern and self._awaits_continue,
        )
        self._url, self._headers, self._head_bytes, self._awaits_continue = b"", [], 0, False
        if self._unanswered:
            self.pause_reading()
        self._unanswered.append(self._arriving)

    def on_body(self, chunk: bytes) -> None:
        if self._arriving:
            self._head_bytes, self._idle_since = 0, monotonic()
            self._arriving.add_body(chunk)

    def on_message_complete(self) -> None:
        if self._arriving:
            self._arriving.is_complete, self._arriving = True, None

    def _parse(self, data: bytes | memoryview) -> None:
        """The parser stops at an offer to upgrade. To decline it, parse the head again without."""
        while True:
            try:
                return self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                data = memoryview(data)[offer.args[0] :]
            method, version = self._parser.get_method(), self._parser.get_http_version()
            if method == b"CONNECT":
                return self._refuse(_NOT_HTTP)
            lines = [b"%b %b HTTP/%b" % (method, self._url, version.encode())]
            lines += [b": ".join(header) for header in self._headers if header[0] != b"upgrade"]
            self._parser, self._url, self._headers = httptools.HttpRequestParser(self), b"", []
            self._parser.feed_data(b"\r\n".join([*lines, b"\r\n"]))

    def _refuse(self, reply: bytes) -> None:
        """Earlier requests are still answered, and no request is answered twice."""
        self._farewell = reply
        if broken := self._arriving:
            broken.is_abandoned = True
            if broken.has_written:
                self._farewell = b""

    async def _answer_requests(self) -> None:
        app, unanswered = self._config.loaded_app, self._unanswered
        try:
            while unanswered or self._farewell is None:
                if not unanswered:
                    await self.next_event()
                    continue
                exchange = unanswered[0]
                if not exchange.is_abandoned:
                    await app(exchange.scope, exchange.receive, exchange.send)
                unanswered.popleft()
                if not (exchange.is_abandoned or (exchange.is_answered and exchange.keeps_alive)):
                    self._farewell = b""
                    break
                del exchange  # or an idle connection would keep its last request
                self._idle_since = monotonic()
                self.resume_reading()
                if unanswered:
                    await asyncio.sleep(0)  # a long pipeline must not hold up other clients
        except Exception as error:
            log.error("a connection failed unexpectedly:\n%s", describe_bug(error, False))
        finally:
            self._close()

    def _close(self) -> None:
        """Closing with input unread would reset the connection, and could destroy the reply."""
        farewell, self._farewell = self._farewell, b""
        expects_more = farewell or self._arriving or self._unanswered
        self._unanswered.clear()
        if expects_more and not self.transport.is_closing():
            self.transport.write(farewell or b"")
            self.transport.write_eof()
            self.resume_reading()
            self._loop.call_later(_LINGER_SECONDS, self.transport.close)
        else:
            self.transport.close()

    def _check_progress(self) -> None:
        """End a connection that sends no whole head, or reads none of its reply, for too long."""
        patience, unsent = self._config.timeout_keep_alive, self.transport.get_write_buffer_size()
        if unsent and unsent == self._unsent_at_last_check:
            self.transport.abort()
            return
        self._unsent_at_last_check = unsent
        left = patience if self._unanswered or unsent else self._idle_since + patience - monotonic()
        if left > 0:
            self._timer = self._loop.call_later(left, self._check_progress)
        else:
            self.transport.close()
