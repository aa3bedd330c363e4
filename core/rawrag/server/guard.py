"""What every request passes before any of its body is read."""

import hmac
import logging
import traceback
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rawrag.errors import InputError
from rawrag.write import races

LOOPBACK = ("localhost", "127.0.0.1", "::1")
MAX_BODY_BYTES = 64 * 2**20
TOO_LARGE = f"A request's body may be at most {MAX_BODY_BYTES >> 20} MiB. Split it."

_OPEN_PATHS = ("/", "/health", "/openapi.json")  # they hold no data, as the files under /static/ don't
_POLICY = (
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"  # so that the browser refuses to parse any string as markup
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"cache-control", b"no-store"),  # a browser's cache would outlive an erasure
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]

_log = logging.getLogger("rawrag.server")


def check_token(token: object) -> str:
    if not (isinstance(token, str) and token and all("!" <= character <= "~" for character in token)):
        raise InputError("The token must be printable ASCII without spaces. `openssl rand -hex 32` makes a good one.")
    return token


class Guard:
    """Refuses other sites, other names than loopback's and `hosts`, a wrong token and a body that is too large."""

    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str], any_host: bool) -> None:
        self._app, self._token = app, check_token(token).encode()
        self._hosts, self._any_host = {*LOOPBACK, *map(str.lower, hosts)}, any_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), *_HEADERS]}
            await send(message)

        path = scope["path"].removeprefix(scope.get("root_path", ""))
        try:
            with races.begun():  # an erasure also covers a write whose body is still arriving
                await (self._refusal(path, Headers(scope=scope)) or self._app)(scope, receive, send_with_headers)
        except Exception as error:  # which has been answered with a 500. Its message may quote stored text.
            _log.error(
                "A request failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            )

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # A site can point its own name at this machine, and a browser then takes this server for that site.
        if not self._any_host and _name(f"//{host}") not in self._hosts:
            return _refused(403, "This server doesn't answer to that host name. Start it with --allow-host NAME.")
        if origin is not None and origin.partition("://")[2] != host and not self._is_proxy(origin):
            return _refused(403, "Pages of other sites may not call this server.")
        if path in _OPEN_PATHS or path.startswith("/static/"):
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode(), self._token):
            detail = "The token is missing or wrong. Send it as 'Authorization: Bearer TOKEN'."
            return _refused(401, detail, {"www-authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return _refused(413, TOO_LARGE)
        return None

    def _is_proxy(self, origin: str) -> bool:
        """A proxy may pass a page's request on under another host. Another port of this machine is another site."""
        return _name(origin) in self._hosts - set(LOOPBACK)


def _name(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def _refused(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
