"""What every request passes through: its id, the guard, problem replies, metrics and the log."""

import asyncio
import itertools
import re
import secrets
from collections.abc import Awaitable, Iterable
from http import HTTPMethod
from time import perf_counter

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.routing import Match
from starlette.types import Message, Receive, Scope, Send

from leastwise.api import metrics
from leastwise.api.guard import Guard
from leastwise.api.problems import problem_reply
from leastwise.api.state import ServerState

_METHODS = frozenset(HTTPMethod.__members__)
_PLAIN_ID = re.compile(rb"[\w.:-]{1,64}")


class Middleware:
    """Routes of `direct` routers skip FastAPI's layers, which cost more than a small prediction.

    Their endpoints take only the request, and return a Response.
    """

    def __init__(self, api: FastAPI, state: ServerState, direct: Iterable[APIRouter]) -> None:
        self._api = api
        self._state = state
        self._guard = Guard(state.settings)
        self._direct = [
            route for router in direct for route in router.routes if isinstance(route, APIRoute)
        ]
        self._ids = map(f"{secrets.token_hex(4)}-{{:x}}".format, itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["server_state"] = state = self._state
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        start, status = perf_counter(), 0
        method, path, headers = scope["method"], scope["path"], dict(scope["headers"])
        scope["header_values"] = headers
        sent_id = headers.get(b"x-request-id")
        request_id = (
            sent_id.decode() if sent_id and _PLAIN_ID.fullmatch(sent_id) else next(self._ids)
        )
        scope["request_id"] = request_id

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                id_header = b"x-request-id", request_id.encode()
                message["headers"] = [*message.get("headers", ()), id_header]
            return send(message)

        if method == "HEAD":  # the connection leaves out the body
            scope["method"] = "GET"
        try:
            scope["role"] = self._guard.admit(method, path, headers)
            if self._match_direct(scope):
                reply = await scope["route"].endpoint(Request(scope, receive))
                await reply(scope, receive, send_with_id)
            else:
                await self._api(scope, receive, send_with_id)
        except (Exception, asyncio.CancelledError) as error:
            reply = problem_reply(error, path, request_id, state.settings.debug)
            if reply.status_code == 405:
                reply.headers["allow"] = ", ".join(self._methods_at(scope))
            if not status:
                await reply(scope, receive, send_with_id)

        seconds = perf_counter() - start
        route = getattr(scope.get("route"), "path", "other")
        method = method if method in _METHODS else "other"
        metrics.count_request(method, route, status, seconds)
        if state.settings.access_log:
            state.access_log.add(request_id, method, route, status, seconds)
        return None

    def _methods_at(self, scope: Scope) -> list[str]:
        """The router would name only those of the first route with this path."""

        def is_routed(method: str) -> bool:
            request = {"type": "http", "method": method, "path": scope["path"], "headers": []}
            return any(route.matches(request)[0] is Match.FULL for route in self._api.routes)

        return [name for name in sorted(_METHODS) if is_routed("GET" if name == "HEAD" else name)]

    def _match_direct(self, scope: Scope) -> bool:
        for route in self._direct:
            match = route.path_regex.match(scope["path"])
            if match and scope["method"] in (route.methods or ()):
                scope["route"], scope["path_params"] = route, match.groupdict()
                return True
        return False
