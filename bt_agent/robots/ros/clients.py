"""The client of one ROS name, shared by every skill that uses it: the base class, and services and topics."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from rclpy.duration import Duration
from rclpy.qos import QoSProfile

from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.calls import CallMapping
from bt_agent.robots.pending_calls import PendingCall
from bt_agent.robots.protocol import Accepted, Ended, Event, Failure, Lost
from bt_agent.robots.ros.messages import get_schema, to_data, to_message
from bt_agent.robots.ros.node_handle import LATCHED, NodeHandle
from bt_agent.robots.ros.rclpy_internals import Readers, is_server_available, send_request, take_responses
from bt_agent.robots.ros.servers import ServerSet
from bt_agent.robots.ros.service_servers import create_server_query

# Seconds by which a subscriber may match a publisher later than the reverse. It misses what is published in between.
MATCH_DELAY = 0.25
LINGER_DURATION = 0.5  # Seconds that a publisher outlives its last message, unless that is acknowledged.


class InterfaceClient(ABC):
    """Sends calls to the ROS name `name`, and passes their events to `emit`."""

    def __init__(self, node_handle: NodeHandle, name: str, ros_type: Any, emit: Callable[[Event], None]) -> None:
        self.node = node_handle.node
        self._clock = node_handle.clock
        self.name = name
        self.ros_type = ros_type
        self.emit = emit
        self.subscriptions: Readers = []
        self.service_clients: Readers = []

    @property
    @abstractmethod
    def is_busy(self) -> bool:
        """Whether a response is outstanding."""

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether a call would have a receiver now. Raises DuplicateServerError if it has several servers."""

    @abstractmethod
    def send_call(self, call: PendingCall, mapping: CallMapping, request: Value) -> None: ...

    def can_start(self, call: PendingCall) -> bool:
        """Whether `call` can be sent now."""
        return self.is_ready()

    def refresh_endpoints(self) -> None:
        """Query the graph for the ids that `get_endpoint_ids` returns."""
        return

    def get_endpoint_ids(self) -> frozenset[str] | None:
        """Return the ids of a setpoint's receivers or a service's servers; None while they are undetermined."""
        return None

    def check_deliveries(self) -> None:
        """Poll for acknowledgements, which trigger no wait set. Called after each wait while busy."""
        return

    def __contains__(self, goal_id: UUID) -> bool:
        return False

    def cancel_goal(self, goal_id: UUID) -> None:
        """Cancel an action's goal. Other calls cannot be cancelled, and run to completion."""
        return

    def adopt_goal(self, goal_id: UUID, mapping: CallMapping) -> None:
        """Cancel a goal that another process sent, and track it until it ends."""
        return

    def check_liveness(self) -> None:
        """Detect a lost server. Called once each heartbeat period while busy."""
        return

    def flush_messages(self) -> None:
        """Wait for the delivery of published messages. Called before the node is destroyed."""
        return

    def close(self) -> None:
        """Leave the ROS graph, while the node stays."""
        for subscription, _ in self.subscriptions:
            self.node.destroy_subscription(subscription)
        for client, _ in self.service_clients:
            self.node.destroy_client(client)


@dataclass(slots=True)
class _ServiceRequest:
    goal_id: UUID
    mapping: CallMapping
    server_ids: frozenset[str]
    is_lost: bool = False


class ServiceClient(InterfaceClient):
    """A call is lost when its server leaves the graph, and ends when another server replaces that one."""

    def __init__(self, node_handle: NodeHandle, name: str, ros_type: Any, emit: Callable[[Event], None]) -> None:
        super().__init__(node_handle, name, ros_type, emit)
        self._client = self.node.create_client(ros_type, node_handle.prefix_name(name))
        self._requests: dict[int, _ServiceRequest] = {}
        self._resolved_name = node_handle.resolve_name(name, "service")
        self._servers = ServerSet(node_handle, create_server_query(self._resolved_name))
        self.service_clients = [(self._client, self._read_responses)]

    @property
    def is_busy(self) -> bool:
        return bool(self._requests)

    def is_ready(self) -> bool:
        if not (is_server_available(self._client) and self._servers.is_unique()):
            return False
        # Without DDS a server may have no id, so such servers are counted.
        return bool(self._servers.get_ids() or self.node.count_services(self._resolved_name) <= 1)

    def get_endpoint_ids(self) -> frozenset[str] | None:
        """Return None unless there is exactly one server, so that a restart is reported as one id after another."""
        return ids if len(ids := self._servers.get_ids()) == 1 else None

    def send_call(self, call: PendingCall, mapping: CallMapping, request: Value) -> None:
        number = send_request(self._client, to_message(self.ros_type.Request, request))
        self._requests[number] = _ServiceRequest(call.goal, mapping, self._servers.get_ids())
        self.emit(Accepted(call.goal))

    def __contains__(self, goal_id: UUID) -> bool:
        return any(goal_id == request.goal_id for request in self._requests.values())

    def check_liveness(self) -> None:
        is_matched, server_ids = is_server_available(self._client), self._servers.get_ids()
        for number, request in list(self._requests.items()):
            if is_matched and request.server_ids and server_ids and not request.server_ids & server_ids:
                del self._requests[number]
                failure = Failure(f"The server of {self.name} restarted before it responded", "unknown_goal")
                self.emit(Ended(request.goal_id, "failed", failure=failure))
            elif not is_matched and not request.is_lost and not self._clock.is_rediscovering:
                request.is_lost = True
                self.emit(Lost(request.goal_id, f"The server of {self.name} left the ROS graph before it responded"))

    def _read_responses(self) -> None:
        for number, response in take_responses(self._client):
            if request := self._requests.pop(number, None):
                data = to_data(response, get_schema(self.ros_type.Response))
                self.emit(request.mapping.decode_result(request.goal_id, data))


class TopicClient(InterfaceClient):
    """A call succeeds as soon as its message is published."""

    qos = QoSProfile(depth=1000)

    def __init__(self, node_handle: NodeHandle, name: str, ros_type: Any, emit: Callable[[Event], None]) -> None:
        super().__init__(node_handle, name, ros_type, emit)
        self._topic = node_handle.prefix_name(name)
        self._publisher = self.node.create_publisher(ros_type, self._topic, self.qos)
        self._matched_at: float | None = None
        self._published_at = -LINGER_DURATION

    @property
    def is_busy(self) -> bool:
        return False

    @property
    def _is_latched(self) -> bool:
        return bool(self._publisher.qos_profile.durability == LATCHED.durability)

    def is_ready(self) -> bool:
        if self.node.count_subscribers(self._publisher.topic_name) > self._publisher.get_subscription_count():
            self._match_durability()
        if not self._publisher.get_subscription_count():
            self._matched_at = None
            return False
        if self._matched_at is None:
            self._matched_at = time.monotonic()
        return time.monotonic() - self._matched_at >= MATCH_DELAY

    def send_call(self, call: PendingCall, mapping: CallMapping, request: Value) -> None:
        self._publish_message(request)
        self.emit(Ended(call.goal, "succeeded"))

    def flush_messages(self) -> None:
        """Wait for acknowledgements: a subscriber may drop unread messages when their publisher is destroyed."""
        if (timeout := self._published_at + LINGER_DURATION - time.monotonic()) > 0:
            self._publisher.wait_for_all_acked(Duration(seconds=timeout))

    def close(self) -> None:
        self.node.destroy_publisher(self._publisher)

    def _publish_message(self, request: Value) -> None:
        self._publisher.publish(to_message(self.ros_type, request))
        self._published_at = time.monotonic()

    def _match_durability(self) -> None:
        """Latch the publisher if a subscriber requires that. Such a subscriber gets only the last value on joining."""
        subscribers = self.node.get_subscriptions_info_by_topic(self._publisher.topic_name)
        if not self._is_latched and any(each.qos_profile.durability == LATCHED.durability for each in subscribers):
            self._create_latched_publisher()

    def _create_latched_publisher(self) -> None:
        self.node.destroy_publisher(self._publisher)
        self._publisher = self.node.create_publisher(self.ros_type, self._topic, LATCHED)
        self._matched_at = None
