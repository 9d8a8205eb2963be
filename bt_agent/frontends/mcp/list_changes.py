"""Notify MCP clients that the tool list has changed, in both generations of the protocol."""

import asyncio
from collections import OrderedDict
from typing import Any

from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

MAX_NOTIFIED_CLIENTS = 1000


class NotifyingServer(Server[Any]):
    """Declares `tools.listChanged` in the handshake, for which the SDK's HTTP transport has no option."""

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))


class ToolListNotifier:
    """From protocol version 2026-07-28 a client subscribes. Before it, each one that has listed the tools is told."""

    def __init__(self) -> None:
        self._bus = InMemorySubscriptionBus()
        self._listen_handler = ListenHandler(self._bus)
        # By the identity of `client_params`, of which a connection has one. A session lasts for one request.
        self._sessions: OrderedDict[int, ServerSession] = OrderedDict()
        self._loop: asyncio.AbstractEventLoop | None = None

    def on_list_tools(self, session: ServerSession) -> None:
        self._loop, self._sessions[id(session.client_params)] = asyncio.get_running_loop(), session
        if len(self._sessions) > MAX_NOTIFIED_CLIENTS:
            self._sessions.popitem(last=False)

    async def on_listen(
        self, context: ServerRequestContext[Any, Any], params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        self._loop = asyncio.get_running_loop()
        return await self._listen_handler(context, params)

    def notify_clients(self) -> None:
        """Thread-safe, and does not block."""
        if self._loop and not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._send_notifications(), self._loop)

    async def _send_notifications(self) -> None:
        await self._bus.publish(ToolsListChanged())
        sessions = list(self._sessions.values())
        # A client that has disconnected raises an error, which must not affect the others.
        await asyncio.gather(*(session.send_tool_list_changed() for session in sessions), return_exceptions=True)
