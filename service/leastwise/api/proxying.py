"""Layers for a proxy's prefix and for pages of other origins. Each is added only if it is set."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_EXPOSED = (
    *("Location", "ETag", "Retry-After", "Preference-Applied", "Content-Disposition"),
    *("X-Request-Id", "Leastwise-Model-Id", "Leastwise-Warnings"),
    "Inference-Header-Content-Length",
)


def with_cors(app: ASGIApp, origins: list[str]) -> ASGIApp:
    methods = ("GET", "HEAD", "POST", "PUT", "DELETE")
    return CORSMiddleware(app, origins, methods, allow_headers=["*"], expose_headers=_EXPOSED)


class Prefixed:
    """Adds the prefix to each Location, and takes it off a path if the proxy has left it on.

    A prefix such as /models begins paths of our own too. That one the proxy must take off.
    """

    def __init__(self, app: ASGIApp, prefix: str, own_paths: list[str]) -> None:
        self._app, self._prefix = app, prefix
        self._takes_off = prefix.split("/")[1] not in {path.split("/")[1] for path in own_paths}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_prefixed(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if location := headers.get("location"):
                    # Without the host, which would be the one that the proxy called us by.
                    own = urlsplit(location)._replace(scheme="", netloc="").geturl()
                    headers["location"] = self._prefix + own
            await send(message)

        path = scope.get("path", "")
        if self._takes_off and path == self._prefix:  # the page's relative links need the slash
            return await RedirectResponse("/")(scope, receive, send_prefixed)
        if self._takes_off and path.startswith(f"{self._prefix}/"):
            scope["path"] = path.removeprefix(self._prefix)
        return await self._app(scope, receive, send_prefixed)
