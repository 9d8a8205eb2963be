"""The rosbridge `GraphReader`. It has its own connection, so no subscription of the agent is shared or delayed."""

import time
from base64 import b64decode
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import closing, contextmanager
from functools import partial
from uuid import uuid4

from bt_agent.diagnostics import AgentError
from bt_agent.expressions.values import Value
from bt_agent.introspection.graph import (
    PARAMETER_TIMEOUT,
    NodeInterfaces,
    ParameterService,
    RawMessage,
    Subscription,
    TopicEndpoints,
    is_blob,
)
from bt_agent.robots.mapping.schema import MessageSchema, to_seconds
from bt_agent.robots.rosbridge.connection import BridgeError, Connection
from bt_agent.robots.rosbridge.encoding import decode_bridge_data, select_compression
from bt_agent.robots.rosbridge.rosapi import Rosapi

_QUEUE_DEPTH = 1000
_QUERY_TIMEOUT = 10.0  # Seconds. rosapi scans every node for a topic's endpoints.
_BLOB_THROTTLE_MS = 1000  # Encoding every image would delay the bridge's other clients.


class RosbridgeGraphReader:
    def __init__(self, url: str, namespace: str) -> None:
        self._inboxes: dict[str, tuple[Value, deque[tuple[float, Value]]]] = {}  # With the request, by its id.
        self.connection = Connection(url, self._on_message, self._on_state_change)
        self._rosapi = Rosapi(self.connection, _QUERY_TIMEOUT)
        self.namespace = f"/{namespace.strip('/')}".rstrip("/")
        self.address = f"rosbridge:{self.connection.server_address}:{self.namespace or '/'}"

    def resolve_name(self, name: str, kind: str = "topic") -> str:
        return f"{self.namespace}/{name.lstrip('/')}"

    def list_nodes(self) -> list[str]:
        return list(self._query_rosapi("nodes")["nodes"])

    def list_topics(self) -> dict[str, str]:
        response = self._query_rosapi("topics")
        return dict(zip(response["topics"], response["types"], strict=True))

    def list_servers(self) -> list[str]:
        """rosapi also lists an action or a service that has only clients."""
        return [*self._query_rosapi("action_servers")["action_servers"], *self._query_rosapi("services")["services"]]

    def list_parameter_nodes(self) -> list[str]:
        services = set(self._query_rosapi("services")["services"])
        return [name for name in dict.fromkeys(self.list_nodes()) if f"{name}/list_parameters" in services]

    def find_endpoints(self, topic: str) -> TopicEndpoints:
        """rosapi matches nodes by name, so it repeats a duplicate name even if only one such node uses `topic`."""
        ends = ("publishers", "subscribers")
        return TopicEndpoints(*(sorted(set(self._query_rosapi(end, topic=topic)[end])) for end in ends))

    def find_interfaces(self, node: str) -> NodeInterfaces:
        details = self._query_rosapi("node_details", node=node)
        return NodeInterfaces(details["publishing"], details["subscribing"], details["services"])

    @contextmanager
    def subscribe(self, topic: str, type_name: str) -> Iterator[Subscription]:
        with _translate_errors():
            (schema,) = self._rosapi.fetch_part_schemas(type_name, "topic")
        is_throttled = any(map(is_blob, schema.fields.values()))
        request = {"id": (key := uuid4().hex), "topic": topic, "type": type_name}
        options = {"compression": select_compression(schema), "throttle_rate": _BLOB_THROTTLE_MS * is_throttled}
        inbox = deque[tuple[float, Value]](maxlen=_QUEUE_DEPTH)

        def take_messages() -> list[RawMessage]:
            entries = [inbox.popleft() for _ in range(len(inbox))]
            return [RawMessage(received_at, 0, partial(_decode_message, data, schema)) for received_at, data in entries]

        self._inboxes[key] = request | options, inbox
        self.connection.send_operation("subscribe", **request, **options)
        try:
            yield Subscription(schema, take_messages, can_replay=True, is_throttled=is_throttled)
        finally:
            del self._inboxes[key]
            self.connection.send_operation("unsubscribe", id=key, topic=topic)

    def query_parameters(self, service: ParameterService, requests: Sequence[tuple[str, Value]]) -> list[Value]:
        futures = [
            self.connection.call_service(f"{node}/{service}", args, PARAMETER_TIMEOUT) for node, args in requests
        ]
        done, pending = wait(futures, PARAMETER_TIMEOUT)
        for future in pending:
            self.connection.discard_request(future)
        return [future.result() if future in done and not future.exception() else None for future in futures]

    def get_system_time(self) -> float:
        return to_seconds(self._query_rosapi("get_time")["time"])

    def _query_rosapi(self, service: str, **args: Value) -> Value:
        with _translate_errors():
            return self._rosapi.call_service(f"/rosapi/{service}", **args)

    def _on_message(self, message: Value) -> None:
        for request, inbox in list(self._inboxes.values()):
            if message.get("op") == "publish" and message["topic"] == request["topic"]:
                inbox.append((time.monotonic(), message["msg"]))

    def _on_state_change(self, is_connected: bool) -> None:
        for request, _ in list(self._inboxes.values()) if is_connected else ():
            self.connection.send_operation("subscribe", **request)


@contextmanager
def open_rosbridge_reader(url: str, namespace: str) -> Iterator[RosbridgeGraphReader]:
    reader = RosbridgeGraphReader(url, namespace)
    reader.connection.open()
    with closing(reader.connection):
        yield reader


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except BridgeError as error:
        raise AgentError(f"The rosapi query failed: {str(error) or 'rosbridge is disconnected'}.") from None


def _decode_message(data: Value, schema: MessageSchema) -> Value:
    return {
        name: b64decode(data[name])
        if is_blob(field) and isinstance(data[name], str)
        else decode_bridge_data(data[name], field)
        for name, field in schema.fields.items()
    }
