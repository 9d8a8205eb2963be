"""The WebSocket connection to rosbridge. It reconnects automatically, and discards messages while disconnected.

It uses roslibpy's transport but not its `Ros` class, which queues messages while disconnected: a stale command would
move the robot on reconnection.
"""

import json
import logging
import socket
import struct
import threading
from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import cbor2
from roslibpy.comm.comm_asyncio import AsyncioRosBridgeClientFactory, AsyncioRosBridgeProtocol

from bt_agent.expressions.values import Value
from bt_agent.robots.protocol import RobotUnavailableError

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT = 5.0
PING_PERIOD = 1.0
PING_TIMEOUT = 2.0  # Seconds without a pong after which the connection counts as lost.
MAX_MESSAGE_BYTES = 16 << 20
# Recent rosbridge releases time a service call out after 5 s by default. The skill's own timeout must apply instead.
SERVICE_TIMEOUT = 86_400.0


class BridgeError(Exception):
    """rosbridge could not complete a service call."""


class ConnectionLostError(BridgeError):
    """The connection was lost before the response arrived."""


class _WebSocketProtocol(AsyncioRosBridgeProtocol):  # type: ignore[misc]
    def onMessage(self, payload: bytes, is_binary: bool) -> None:  # noqa: N802
        if is_binary:
            self.factory.emit("message", cbor2.loads(payload))
        else:
            super().onMessage(payload, is_binary)

    def on_message(self, payload: bytes) -> None:
        self.factory.emit("message", json.loads(payload))

    def onPong(self, payload: bytes) -> None:  # noqa: N802
        self.factory.emit("pong", payload.decode(errors="replace"))


class Connection:
    """Thread-safe. The callbacks run on the network thread; `on_state_change` receives the new `is_connected`."""

    def __init__(self, url: str, on_message: Callable[[Value], None], on_state_change: Callable[[bool], None]) -> None:
        self.server_address = _parse_server_address(url)
        self.session = 0  # Incremented on each connection, since rosbridge discards a disconnected client's state.
        self._on_message, self._on_state_change = on_message, on_state_change
        self._protocol: Any = None
        self._pending_responses: dict[str, Future[Value]] = {}
        self._lock = threading.Lock()
        self._request_numbers = count()
        self._opened = threading.Event()
        self._closed = threading.Event()
        self._factory = factory = AsyncioRosBridgeClientFactory(url)
        factory.protocol, factory.initialDelay, factory.maxDelay = _WebSocketProtocol, 0.1, 1.0
        factory.setProtocolOptions(
            autoPingInterval=PING_PERIOD, autoPingTimeout=PING_TIMEOUT, maxMessagePayloadSize=MAX_MESSAGE_BYTES
        )
        factory.on("ready", self._on_connect)
        factory.on("close", self._on_disconnect)
        factory.on("message", self._dispatch_message)
        factory.on("pong", lambda request_id: self._resolve_request(request_id, {"values": None}))

    @property
    def is_connected(self) -> bool:
        return self._protocol is not None

    def open(self) -> None:
        self._factory.connect()
        if not self._opened.wait(CONNECT_TIMEOUT):
            self.close()
            raise RobotUnavailableError(
                f"No rosbridge server responded at {self.server_address} in {CONNECT_TIMEOUT:g} s. "
                "Start it, or correct --url."
            )

    def close(self) -> None:
        self._factory.maxRetries = 0
        if protocol := self._protocol:
            protocol.send_close()
            self._closed.wait(1)

    def send_operation(self, op: str, **fields: Value) -> None:
        if protocol := self._protocol:
            protocol.send_message(json.dumps({"op": op, **fields}).encode())

    def call_service(self, service: str, args: Value, timeout: float = SERVICE_TIMEOUT) -> Future[Value]:
        request_id, response = self._register_request()
        if not response.done():
            self.send_operation("call_service", id=request_id, service=service, args=args, timeout=timeout)
        return response

    def request_receipt(self) -> Future[Value]:
        """Send a ping, whose pong confirms all earlier messages. The rosbridge protocol has no acknowledgements."""
        request_id, response = self._register_request()
        if protocol := self._protocol:
            self._factory.manager.loop.call_soon_threadsafe(protocol.sendPing, request_id.encode())
        return response

    def discard_request(self, response: Future[Value]) -> None:
        with self._lock:
            self._pending_responses = {
                key: each for key, each in self._pending_responses.items() if each is not response
            }

    def _register_request(self) -> tuple[str, Future[Value]]:
        request_id, response = f"bt_agent:{next(self._request_numbers)}", Future[Value]()
        with self._lock:
            if self.is_connected:
                self._pending_responses[request_id] = response
            else:
                response.set_exception(ConnectionLostError())
        return request_id, response

    def _resolve_request(self, request_id: str, message: Value) -> None:
        with self._lock:
            response = self._pending_responses.pop(request_id, None)
        if response and message.get("result", True):
            response.set_result(message.get("values"))
        elif response:
            response.set_exception(BridgeError(str(message.get("values"))))

    def _dispatch_message(self, message: Value) -> None:
        if message.get("op") == "service_response":
            self._resolve_request(message.get("id"), message)
        else:
            self._on_message(message)

    def _on_connect(self, protocol: Any) -> None:
        if self._factory.maxRetries == 0:
            protocol.send_close()
            return
        # Without a zero linger time, the kernel keeps retransmitting a closed socket's undelivered data.
        tcp_socket = protocol.transport.get_extra_info("socket")
        tcp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.session += 1
        self._closed.clear()
        self._protocol = protocol
        self._opened.set()
        self._on_state_change(True)
        logger.info("Connected to rosbridge at %s (session %d)", self.server_address, self.session)

    def _on_disconnect(self, protocol: Any) -> None:
        if protocol is not self._protocol:
            return
        with self._lock:
            self._protocol, responses, self._pending_responses = None, self._pending_responses, {}
        self._closed.set()
        self._on_state_change(False)
        for response in responses.values():
            response.set_exception(ConnectionLostError())
        logger.info("Disconnected from rosbridge at %s", self.server_address)


def _parse_server_address(url: str) -> str:
    """Return HOST:PORT. The rest of `url` may hold a secret, so no message includes it."""
    try:
        parts = urlsplit(url)
        if parts.scheme in {"ws", "wss"} and parts.hostname and not parts.fragment and parts.port != 0:
            return f"{parts.hostname}:{parts.port or (443 if parts.scheme == 'wss' else 80)}"
    except ValueError:
        pass
    raise RobotUnavailableError("Give the rosbridge server as --url ws://HOST:9090, or wss:// for TLS.")
