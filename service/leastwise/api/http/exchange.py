"""One request and its reply, as the `receive` and `send` of ASGI."""

import asyncio
from http import HTTPStatus
from typing import Protocol

from starlette.types import Message, Scope

_STATUS_LINES = {s.value: f"HTTP/1.1 {s.value} {s.phrase}\r\n".encode() for s in HTTPStatus}
_NEVER_HAVE_BODIES = (204, 304)
_MOST_UNREAD_BYTES = 1 << 20


class Wire(Protocol):
    """What an exchange needs of its connection."""

    transport: asyncio.Transport
    is_congested: bool

    def default_headers(self) -> list[tuple[bytes, bytes]]: ...
    def resume_reading(self) -> None: ...
    def pause_reading(self) -> None: ...
    def notify(self) -> None: ...
    def next_event(self) -> asyncio.Future[None]: ...


def head_of(status: int, headers: list[tuple[bytes, bytes]]) -> bytes:
    lines = b"\r\n".join(map(b": ".join, headers))
    if not lines.count(b"\r") == lines.count(b"\n") == len(headers) - 1:
        raise ValueError("a line break in a header")
    return b"%b%b\r\n\r\n" % (_STATUS_LINES.get(status) or b"HTTP/1.1 %d \r\n" % status, lines)


class Exchange:
    is_complete = False  # the whole request has arrived
    is_answered = False  # the whole reply is written
    is_abandoned = False  # no more of the request will come, and no reply is wanted
    has_written = False
    _unread_bytes = 0
    _told_all = False
    _head = b""

    def __init__(self, wire: Wire, scope: Scope, keeps_alive: bool, awaits_continue: bool) -> None:
        self.scope = scope
        self.keeps_alive = keeps_alive
        self._wire = wire
        self._awaits_continue = awaits_continue
        self._sends_body = scope["method"] != "HEAD"
        self._unread: list[bytes] = []

    def add_body(self, chunk: bytes) -> None:
        self._awaits_continue = False
        if not self.is_answered:
            self._unread.append(chunk)
            self._unread_bytes += len(chunk)
            if self._unread_bytes > _MOST_UNREAD_BYTES:
                self._wire.pause_reading()

    async def receive(self) -> Message:
        while not (self.is_abandoned or self.is_answered):
            if self._unread or (self.is_complete and not self._told_all):
                body, self._told_all = b"".join(self._unread), self.is_complete
                self._unread, self._unread_bytes = [], 0
                return {"type": "http.request", "body": body, "more_body": not self.is_complete}
            if self._awaits_continue and not (self.is_complete or self.has_written):
                self._awaits_continue = False
                self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self._wire.resume_reading()  # for the body, or to notice that the client has left
            await self._wire.next_event()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        """The head is held back, so that a small reply is one system call and one packet."""
        if message["type"] == "http.response.start":
            self._start(message["status"], message.get("headers", ()))
            return
        while self._wire.is_congested and not self.is_abandoned:
            await self._wire.next_event()
        if not (self.is_abandoned or self.is_answered):
            self._write(self._head, message.get("body", b"") if self._sends_body else b"")
            self._head, self.has_written = b"", True
            if not message.get("more_body"):
                self.is_answered = True
                self._wire.notify()

    def _start(self, status: int, own_headers: list[tuple[bytes, bytes]]) -> None:
        headers = [*own_headers, *self._wire.default_headers()]
        if status in _NEVER_HAVE_BODIES:
            self._sends_body = False
        elif b"content-length" not in dict(headers):
            self.keeps_alive = False  # closing is what marks the end of this reply
        if self._awaits_continue and not self.is_complete:
            self.keeps_alive = False  # nobody can tell whether the body will still be sent
        if not self.keeps_alive:
            headers.append((b"connection", b"close"))
        self._head = head_of(status, headers)

    def _write(self, *pieces: bytes) -> None:
        if not self._wire.transport.is_closing():
            self._wire.transport.writelines(pieces)
