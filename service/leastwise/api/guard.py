"""Who may do what: keys, and without keys, a defence against other sites' pages."""

import hmac
import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Literal

from leastwise.api.refusals import Forbidden, Unauthorized
from leastwise.errors import quote
from leastwise.settings import Settings

Role = Literal["anyone", "reader", "writer"]
Headers = dict[bytes, bytes]

_SAFE_METHODS = ("GET", "HEAD")
_READERS_POSTS = re.compile(r"/predict|/evaluate|/inspect|/v2/models/.+/infer")

is_open = re.compile(r"/|/openapi\.json|/docs|/(static|health|v2/health)/.*").fullmatch


class Guard:
    def __init__(self, settings: Settings) -> None:
        keys = ((settings.api_key, "writer"), (settings.read_key, "reader"))
        self._roles = {key.get_secret_value().encode(): role for key, role in keys if key}
        self._hosts = {"localhost", *settings.allowed_hosts}
        self._any_host = "*" in self._hosts or (settings.has_key and not settings.allowed_hosts)
        self._last_good_host = b""
        self._origins = {origin.encode() for origin in settings.cors_origins}

    def admit(self, method: str, path: str, headers: Headers) -> Role:
        """The caller's role. Raises if that does not allow the request."""
        is_safe = method in _SAFE_METHODS
        if is_safe and is_open(path):
            return "anyone"
        if not self._any_host:
            self._check_host(headers.get(b"host", b""))
        if not self._roles:
            if _is_cross_site(headers) and headers.get(b"origin") not in self._origins:
                raise Forbidden(
                    "A page from another site may not use a service that has no key, unless its "
                    "origin is in LEASTWISE_CORS_ORIGINS."
                )
            return "writer"
        if self._role_of(headers.get(b"authorization", b"")) == "writer":
            return "writer"
        if is_safe or (method == "POST" and _READERS_POSTS.fullmatch(path)):
            return "reader"
        raise Forbidden(
            "The read key may only read, predict, evaluate and inspect. Use the API key."
        )

    def _role_of(self, authorization: bytes) -> str:
        scheme, _, sent = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise Unauthorized("This service needs a key. Send `Authorization: Bearer KEY`.")
        for key, role in self._roles.items():
            if hmac.compare_digest(sent.strip(), key):
                return role
        raise Unauthorized("The key in the Authorization header is not valid.")

    def _check_host(self, host: bytes) -> None:
        """A hostile name can be made to resolve to this machine. An address can't."""
        if host == self._last_good_host:
            return
        name = re.sub(r":\d*$", "", host.decode("latin-1").lower()).strip("[]")
        if name not in self._hosts and not _is_address(name):
            raise Forbidden(
                f"The host {quote(name)} is not allowed. Add it to LEASTWISE_ALLOWED_HOSTS."
            )
        self._last_good_host = host


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(name))
    return False


def _is_cross_site(headers: Headers) -> bool:
    """Browsers say where a request comes from in one of these headers; other clients don't."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")
