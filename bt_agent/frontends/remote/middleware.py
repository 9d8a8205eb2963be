"""ASGI middleware that checks the host, origin, token and body of every HTTP request."""

import ipaddress
import logging
import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.remote.access import MAX_REQUEST_BYTES, AccessToken, RequestTooLargeError, check_duplicate_keys

logger = logging.getLogger(__name__)

_HOST_PATTERN = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_SECURITY_HEADERS = [
    (b"content-security-policy", _CONTENT_SECURITY_POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


class AccessMiddleware:
    """Requires `token` except for a GET of `public_paths`, and a Host that is an IP address or in `host_names`."""

    def __init__(
        self, app: ASGIApp, token: AccessToken, host_names: Collection[str], public_paths: Collection[str] = ()
    ) -> None:
        self._app, self._token, self._public_paths = app, token, public_paths
        self._host_names = {name.lower() for name in host_names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_SECURITY_HEADERS]
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        else:
            await (self._check_headers(scope) or self._forward_with_checked_body)(
                scope, receive, send_with_security_headers
            )

    async def _forward_with_checked_body(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def replay_body() -> Message:
            return buffered_messages.pop() if buffered_messages else await receive()

        try:
            buffered_messages = [{"type": "http.request", "body": await _read_checked_body(Request(scope, receive))}]
        except ClientDisconnect:
            return
        except AgentError as error:
            status = 413 if isinstance(error, RequestTooLargeError) else 400
            await _build_error_response(status, str(error))(scope, receive, send)
        else:
            await self._app(scope, replay_body, send)

    def _check_headers(self, scope: Scope) -> JSONResponse | None:
        """Return the error response for the request's headers, or None if they are acceptable."""
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self._is_allowed_host(host):
            return _build_error_response(
                421, f"Host {host[:100]!r} is not allowed. Use the server's IP address, or pass --allow-host."
            )
        if headers.get("origin", f"http://{host}").lower() not in {f"http://{host}", f"https://{host}"}:
            return _build_error_response(403, f"Origin {headers['origin'][:100]!r} does not match Host {host!r}.")
        is_public = scope["method"] == "GET" and scope["path"] in self._public_paths
        if not is_public and not self._token.matches_header(headers.get("authorization", "")):
            return _build_error_response(
                401,
                "The token is missing or invalid. Send Authorization: Bearer TOKEN.",
                {"www-authenticate": "Bearer"},
            )
        return None

    def _is_allowed_host(self, host: str) -> bool:
        """Return whether `host` is allowed. Any IP address is, since DNS rebinding needs a domain name."""
        if not (match := _HOST_PATTERN.fullmatch(host)):
            return False
        try:
            ipaddress.ip_address(name := match[1] or match[2])
        except ValueError:
            return name in self._host_names
        return True


async def _read_checked_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise RequestTooLargeError
    check_duplicate_keys(body)
    return bytes(body)


def _build_error_response(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    logger.debug("Rejected an HTTP request with status %d: %s", status, detail)
    return JSONResponse({"detail": detail}, status, headers)
