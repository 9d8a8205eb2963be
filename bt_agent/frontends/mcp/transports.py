"""The MCP transports: stdio and streamable HTTP."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, TextIO, cast

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.message import SessionMessage
from starlette.types import Receive, Scope, Send

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.mcp.progress import DISCONNECTED_KEY
from bt_agent.frontends.remote.access import AccessToken, check_duplicate_keys
from bt_agent.frontends.remote.http import ListenAddress, serve_app

MAX_SESSIONS = 1000


def start_stdio(server: Server[Any], protocol_stream: TextIO, on_end: Callable[[], None]) -> None:
    """Serve in a thread until standard input closes, then call `on_end`. Responses go to `protocol_stream`."""

    async def serve_streams() -> None:
        async def read_checked_lines() -> AsyncIterator[str]:
            async for line in await anyio.open_file(0, encoding="utf-8", errors="replace", closefd=False):
                try:
                    check_duplicate_keys(line)
                except AgentError as error:
                    await writer.send(_build_error_response(line, error))
                else:
                    yield line

        lines = cast("anyio.AsyncFile[str]", read_checked_lines())  # The SDK only iterates over it.
        async with stdio_server(lines, anyio.wrap_file(protocol_stream)) as (reader, writer):
            try:
                await server.run(reader, writer, server.create_initialization_options())
            finally:
                on_end()

    def run_event_loop() -> None:
        try:
            anyio.run(serve_streams)
        except* BrokenPipeError:
            on_end()

    threading.Thread(target=run_event_loop, name="bt_agent mcp", daemon=True).start()


def _build_error_response(line: str, error: AgentError) -> SessionMessage:
    request_id = None
    with suppress(ValueError):
        request_id = types.JSONRPCRequest.model_validate_json(line).id
    error_data = types.ErrorData(code=types.INVALID_REQUEST, message=str(error))
    return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error_data))


def serve_http(server: Server[Any], address: ListenAddress, token: AccessToken) -> AbstractContextManager[str]:
    """Return a context manager that serves `server` and yields its base URL. The endpoint is /mcp."""
    # `AccessMiddleware` checks Host and Origin on every address; the SDK does so only on loopback.
    security_settings = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    app = server.streamable_http_app(transport_security=security_settings, max_sessions=MAX_SESSIONS)

    async def signal_disconnect(scope: Scope, receive: Receive, send: Send) -> None:
        """Set an event on disconnect: before protocol version 2026-07-28, the SDK does not cancel the request."""
        disconnected = scope[DISCONNECTED_KEY] = asyncio.Event()
        try:
            await app(scope, receive, send)
        finally:
            disconnected.set()

    return serve_app(signal_disconnect, address, token)
