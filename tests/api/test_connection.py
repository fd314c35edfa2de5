"""HTTP itself, by raw sockets, against an application that echoes."""

import asyncio
import hashlib
import random
import socket
import threading
import time
from contextlib import contextmanager, suppress

import h11
import pytest
import uvicorn

from leastwise.api.http.connection import Connection
from tests.service import until

PATIENCE = 1
UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
CHUNKED = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n"


class Echo:
    def __init__(self):
        self.disconnects, self.large_replies = 0, 0
        self.go_on = threading.Event()

    async def __call__(self, scope, receive, send):
        path, body, more = scope["path"], b"", scope["path"] != "/early"
        while path == "/held" and not self.go_on.is_set():
            await asyncio.sleep(0.01)
        while more or path == "/endless":
            if (message := await receive())["type"] == "http.disconnect":
                self.disconnects += 1
                return
            body, more = body + message["body"], message["more_body"]
        if path == "/large":
            body, self.large_replies = bytes(8 << 20), self.large_replies + 1
        elif path == "/held":
            body = hashlib.sha1(body).digest()
        elif path == "/headers":
            body = b" ".join(name for name, _ in scope["headers"])
        elif path.startswith("/path"):
            body = path.encode() + b"|" + scope["query_string"]
        headers = [] if path == "/unsized" else [(b"content-length", b"%d" % len(body))]
        headers += [(b"x-split", b"a\r\nb: c")] * (path == "/split")
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body[:1], "more_body": True})
        await send({"type": "http.response.body", "body": body[1:]})


@contextmanager
def serving():
    options = {"lifespan": "off", "log_config": None, "timeout_keep_alive": PATIENCE}
    server = uvicorn.Server(uvicorn.Config(Echo(), port=0, http=Connection, **options))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        until(lambda: server.started)
        yield server
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def server():
    with serving() as server:
        yield server


class Client:
    """Replies are checked by h11, which shares nothing with the server."""

    def __init__(self, server):
        self.socket = socket.create_connection(server.servers[0].sockets[0].getsockname(), 30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.send, self.unread = self.socket.sendall, b""

    def reply(self, method="POST"):
        parser, body = h11.Connection(h11.CLIENT), b""
        parser.send(h11.Request(method=method, target="/", headers=[("host", "")]))
        if self.unread:
            parser.receive_data(self.unread)
        while not isinstance(event := parser.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                parser.receive_data(self.socket.recv(1 << 20))
            elif isinstance(event, h11.Data):
                body += event.data
            else:
                self.head = event
                if event.status_code == 100:
                    break
        self.unread = parser.trailing_data[0]
        return self.head.status_code, body

    def is_closed(self):
        return not self.unread and not self.socket.recv(1)


@pytest.fixture
def client(server):
    client = Client(server)
    with client.socket:
        yield client


def post(body, headers=b"", path=b"/"):
    return b"POST %b HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n%b" % (path, headers, len(body), body)


def chunked(body, headers=b""):
    chunks = [b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:3], body[3:]) if part]
    return CHUNKED + headers + b"\r\n" + b"".join(chunks) + b"0\r\n\r\n"


@pytest.mark.parametrize("seed", range(20))
def test_pipelined_requests_of_every_framing_however_they_are_cut(client, seed):
    chance = random.Random(seed)
    bodies = [chance.randbytes(chance.choice([0, 1, 50, 3000])) for _ in range(12)]
    stream = b"".join(
        chance.choice([post, chunked])(body, chance.choice([b"", UPGRADE])) for body in bodies
    )
    while stream:
        size = chance.choice([1, 7, 100, 5000])
        client.send(stream[:size])
        stream = stream[size:]
        time.sleep(0.0002)
    assert [client.reply() for _ in bodies] == [(200, body) for body in bodies]
    assert b"date" in dict(client.head.headers)


@pytest.mark.parametrize("offer", [b"", UPGRADE])
def test_continue_is_sent_when_the_body_is_wanted(client, offer):
    client.send(post(b"abc", offer + b"Expect: 100-Continue\r\n")[:-3])
    assert client.reply() == (100, b"")
    client.send(b"abc" + post(b"d"))
    assert [client.reply(), client.reply()] == [(200, b"abc"), (200, b"d")]


def test_a_reply_in_place_of_continue_ends_the_connection(client):
    client.send(post(b"abc", b"Expect: 100-continue\r\n", b"/early")[:-3])
    assert client.reply() == (200, b"")
    assert client.is_closed()


@pytest.mark.parametrize("closes", [False, True])
def test_an_early_reply_reaches_a_client_that_first_sends_all_its_body(client, closes):
    client.send(post(bytes(20 << 20), b"Connection: close\r\n" * closes, b"/early") + post(b"a"))
    assert client.reply() == (200, b"")
    assert client.is_closed() if closes else client.reply() == (200, b"a")


@pytest.mark.parametrize(
    "request_",
    [
        post(b"a", b"Connection: close\r\n"),
        post(b"a").replace(b"1.1", b"1.0"),
        post(b"a", path=b"/unsized"),
    ],
)
def test_what_ends_a_connection(client, request_):
    client.send(request_ + post(b"never"))
    assert client.reply() == (200, b"a")
    assert (b"connection", b"close") in client.head.headers
    assert client.is_closed()


def test_head_has_the_length_and_no_body(client):
    client.send(b"HEAD /path HTTP/1.1\r\n\r\nGET http://h/path%20%C3%A9?a=%20 HTTP/1.1\r\n\r\n")
    assert client.reply("HEAD") == (200, b"")
    assert (b"content-length", b"6") in client.head.headers
    assert client.reply() == (200, "/path é|a=%20".encode())


def test_a_trailer_is_no_header_of_this_request_or_the_next(client):
    first = CHUNKED.replace(b" / ", b" /headers ") + b"\r\n0\r\nAuthorization: x\r\n\r\n"
    client.send(first + post(b"", path=b"/headers"))
    assert [client.reply()[1], client.reply()[1]] == [b"transfer-encoding", b"content-length"]


@pytest.mark.parametrize(
    ("broken", "status"),
    [
        (b"\x16\x03\x01 hello", 400),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
        (b"CONNECT /a HTTP/1.1\r\n\r\n", 400),
        (CHUNKED + b"\r\n1\r\na\r\nzz\r\n", 400),
        (CHUNKED + b"Content-Length: 5\r\n\r\n0\r\n\r\n", 400),
        (CHUNKED + UPGRADE + b"Content-Length: 5\r\n\r\n0\r\n\r\n", 400),
        (post(b"a", b"Content-Length: 2\r\n"), 400),
        (b"GET / HTTP/1.1\r\nName: " + b"a" * (2 << 20), 431),
        (CHUNKED + b"\r\n0\r\nName: " + b"a" * (2 << 20), 431),
    ],
    ids=range(9),
)
def test_a_broken_request_is_refused_after_those_before_it(client, broken, status):
    client.send(post(b"fine") + broken)
    assert client.reply() == (200, b"fine")
    assert client.reply()[0] == status
    assert client.is_closed()


def test_a_line_break_in_a_header_is_never_sent(client):
    client.send(post(b"", path=b"/split"))
    assert client.is_closed()


@pytest.mark.parametrize("sent", [post(b"abc")[:-1], post(b"abc", path=b"/endless")])
def test_the_application_learns_that_the_client_left(server, client, sent):
    before = server.config.app.disconnects
    client.send(post(b"") + sent)
    client.reply()
    time.sleep(0.05)
    client.socket.close()
    until(lambda: server.config.app.disconnects > before)
    until(lambda: not server.server_state.tasks)


def test_a_body_is_taken_no_faster_than_it_is_used(server, client):
    rest = memoryview(post(body := random.Random(0).randbytes(48 << 20), path=b"/held"))
    client.socket.settimeout(0.3)
    with suppress(TimeoutError):
        while rest:
            rest = rest[client.socket.send(rest) :]
    server.config.app.go_on.set()
    assert rest
    client.socket.settimeout(30)
    client.send(rest)
    assert client.reply() == (200, hashlib.sha1(body).digest())


def test_a_client_that_reads_nothing_is_not_buffered_for_and_is_dropped(server, client):
    client.send(post(b"", path=b"/large") * 30)
    until(lambda: server.config.app.large_replies)
    until(lambda: not server.server_state.connections)
    assert server.config.app.large_replies < 10


def test_a_head_that_never_ends_is_timed_out_but_a_request_in_hand_is_not(server, client):
    dripping = Client(server)
    client.send(post(b"ab")[:-1])
    dripping.send(b"GET / HTTP/1.1\r\nName: ")
    with dripping.socket, pytest.raises(ConnectionError):
        until(lambda: dripping.send(b"a"), 30)
    client.send(b"b")
    assert client.reply() == (200, b"ab")


def test_a_drain_finishes_the_request_in_hand_and_closes_idle_connections():
    with serving() as server:
        idle, busy = Client(server), Client(server)
        with idle.socket, busy.socket:
            busy.send(post(b"ab", b"Expect: 100-continue\r\n")[:-2])
            assert busy.reply()[0] == 100
            server.should_exit = True
            assert idle.is_closed()
            time.sleep(0.05)
            busy.send(b"ab")
            assert busy.reply() == (200, b"ab")
            assert (b"connection", b"close") in busy.head.headers
            assert busy.is_closed()
