"""The rclpy `GraphReader`. Its node is never spun: each caller polls its own subscriptions and clients."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import product
from typing import Any

from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.node import Node, NodeNameNonExistentError
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSCompatibility, QoSProfile, ReliabilityPolicy, qos_check_compatible
from rclpy.serialization import deserialize_message

from bt_agent.expressions.values import Value
from bt_agent.introspection.graph import (
    PARAMETER_TIMEOUT,
    POLL_INTERVAL,
    NodeInterfaces,
    ParameterService,
    RawMessage,
    Subscription,
    TopicEndpoints,
    is_blob,
)
from bt_agent.robots.ros.messages import get_schema, load_type, to_data
from bt_agent.robots.ros.node_handle import ANNOUNCEMENT_PERIOD, NodeHandle, close_context, open_context
from bt_agent.robots.ros.rclpy_internals import is_server_available, send_request, take_messages, take_responses

_NODE_NAME = "_bt_agent_reader"  # Hidden, and excluded from a setpoint's subscribers by `is_tool_node`.
_QUEUE_DEPTH = 1000  # That of /rosout.
_DISCOVERY_DURATION = ANNOUNCEMENT_PERIOD + 0.5
_GOAL_SUFFIX = "/_action/send_goal"
_SERVICE_TYPES = {"list_parameters": ListParameters, "get_parameters": GetParameters}


class RosGraphReader:
    """Reads through `node`, which has no remappings. `node_handle` resolves the manifest's names."""

    def __init__(self, node: Any, node_handle: NodeHandle) -> None:
        self._node, self._node_handle = node, node_handle
        self.namespace = node_handle.node.get_namespace().rstrip("/")
        self.address = f"ros2:{node.context.get_domain_id()}:{self.namespace or '/'}"

    def resolve_name(self, name: str, kind: str = "topic") -> str:
        return self._node_handle.resolve_name(name, kind)

    def list_nodes(self) -> list[str]:
        self._wait_for_discovery()
        return [_join_name(*entry) for entry in self._node.get_node_names_and_namespaces()]

    def list_topics(self) -> dict[str, str]:
        self._wait_for_discovery()
        return {name: types[0] for name, types in self._node.get_topic_names_and_types()}

    def list_servers(self) -> list[str]:
        self._wait_for_discovery()
        services = self._node.get_service_names_and_types()
        return [name.removesuffix(_GOAL_SUFFIX) for name, _ in services if self._node.count_services(name)]

    def list_parameter_nodes(self) -> list[str]:
        return [
            name for name in dict.fromkeys(self.list_nodes()) if self._node.count_services(f"{name}/list_parameters")
        ]

    def find_endpoints(self, topic: str) -> TopicEndpoints:
        publishers = self._node.get_publishers_info_by_topic(topic)
        subscribers = self._node.get_subscriptions_info_by_topic(topic)
        mismatches = [
            f"One subscriber, {_get_node_name(subscriber)}, has {cause}, so it gets nothing on {topic}."
            for publisher, subscriber in product(publishers, subscribers)
            if (cause := _explain_mismatch(publisher, subscriber))
        ]
        return TopicEndpoints([*map(_get_node_name, publishers)], [*map(_get_node_name, subscribers)], mismatches)

    def find_interfaces(self, node: str) -> NodeInterfaces:
        namespace, _, name = node.rpartition("/")
        queries = (
            self._node.get_publisher_names_and_types_by_node,
            self._node.get_subscriber_names_and_types_by_node,
            self._node.get_service_names_and_types_by_node,
        )
        with suppress(NodeNameNonExistentError):
            return NodeInterfaces(
                *([each.removesuffix(_GOAL_SUFFIX) for each, _ in query(name, namespace or "/")] for query in queries)
            )
        return NodeInterfaces([], [], [])

    @contextmanager
    def subscribe(self, topic: str, type_name: str) -> Iterator[Subscription]:
        """Request the strictest QoS that every publisher offers."""
        publishers = self._node.get_publishers_info_by_topic(topic)
        message_type = load_type(publishers[0].topic_type if publishers else type_name, "topic")
        is_reliable = all(each.qos_profile.reliability == ReliabilityPolicy.RELIABLE for each in publishers)
        is_latched = all(each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in publishers)
        qos = QoSProfile(
            depth=_QUEUE_DEPTH,
            reliability=ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
        )
        subscription = self._node.create_subscription(message_type, topic, lambda _: None, qos)
        try:
            yield Subscription(get_schema(message_type), partial(_take_raw_messages, subscription), is_latched)
        finally:
            self._node.destroy_subscription(subscription)

    def query_parameters(self, service: ParameterService, requests: Sequence[tuple[str, Value]]) -> list[Value]:
        service_type, deadline = _SERVICE_TYPES[service], time.monotonic() + PARAMETER_TIMEOUT
        clients = [self._node.create_client(service_type, f"{node}/{service}") for node, _ in requests]
        unsent, responses = dict(zip(clients, requests, strict=True)), dict[Any, Value]()
        try:
            while len(responses) < len(clients) and time.monotonic() < deadline:
                time.sleep(POLL_INTERVAL)
                for client in clients:
                    if client in unsent and is_server_available(client):
                        send_request(client, service_type.Request(**unsent.pop(client)[1]))
                    for _, response in take_responses(client):
                        responses[client] = to_data(response, get_schema(service_type.Response))
            return [responses.get(client) for client in clients]
        finally:
            for client in clients:
                self._node.destroy_client(client)

    def get_system_time(self) -> float:
        return time.time()

    def _wait_for_discovery(self) -> None:
        """Wait until every participant has announced itself, since an absent name is reported as a fault."""
        time.sleep(max(self._node_handle.created_at + _DISCOVERY_DURATION - time.monotonic(), 0))


@contextmanager
def open_ros_reader(namespace: str, node_handle: NodeHandle | None) -> Iterator[RosGraphReader]:
    """Yield a reader, which shares the context of `node_handle`, if there is one."""
    with ExitStack() as stack:
        if node_handle is None:
            stack.callback(close_context, context := open_context())
            node_handle = NodeHandle(f"{_NODE_NAME}_resolver", context, namespace)
            stack.callback(node_handle.node.destroy_node)
        node = Node(
            _NODE_NAME,
            context=node_handle.context,
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
            parameter_overrides=[Parameter("start_type_description_service", value=False)],
        )
        stack.callback(node.destroy_node)
        yield RosGraphReader(node, node_handle)


def _take_raw_messages(subscription: Any) -> list[RawMessage]:
    offset = time.monotonic() - time.time()
    return [
        RawMessage(
            stamps["received_timestamp"] / 1e9 + offset,
            len(data),
            partial(_decode_message, data, subscription.msg_type),
        )
        for data, stamps in take_messages(subscription, is_serialised=True)
    ]


def _decode_message(data: bytes, message_type: Any) -> Value:
    message = deserialize_message(data, message_type)
    return {
        name: getattr(message, name) if is_blob(field) else to_data(getattr(message, name), field)
        for name, field in get_schema(message_type).fields.items()
    }


def _explain_mismatch(publisher: Any, subscriber: Any) -> str | None:
    if publisher.topic_type != subscriber.topic_type:
        return f"a type mismatch ({subscriber.topic_type}, not {publisher.topic_type})"
    compatibility, reason = qos_check_compatible(publisher.qos_profile, subscriber.qos_profile)
    is_incompatible = compatibility == QoSCompatibility.ERROR
    return f"incompatible QoS ({reason.partition(';')[0].removeprefix('ERROR: ')})" if is_incompatible else None


def _get_node_name(endpoint: Any) -> str:
    return _join_name(endpoint.node_name, endpoint.node_namespace)


def _join_name(name: str, namespace: str) -> str:
    return f"{namespace.rstrip('/')}/{name}"
