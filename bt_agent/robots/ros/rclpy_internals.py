"""Every use of rclpy's private API: `rclpy.impl` and the entities' `handle`. Check it for each new ROS distribution.

The public API needs an executor and a future for each request, which would multiply the time of a step.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy

UnknownRosArgsError = _rclpy.UnknownROSArgsError

EndpointKind = Literal["publishers", "subscriptions"]
GraphEntries = dict[str, dict[str, Any]]  # By endpoint id.
# rclpy subscriptions or clients, each with the callback that reads it when it is ready.
Readers = list[tuple[Any, Callable[[], None]]]


def is_server_available(client: Any) -> bool:
    return bool(client.handle.service_server_is_available())


def send_request(client: Any, request: Any) -> int:
    """Send `request`, and return its sequence number."""
    return int(client.handle.send_request(request))


def take_responses(client: Any) -> Iterator[tuple[int, Any]]:
    """Yield each received response, after its request's sequence number."""
    while (taken := client.handle.take_response(client.srv_type.Response))[0] is not None:
        yield taken[0].request_id.sequence_number, taken[1]


def take_messages(subscription: Any, is_serialised: bool = False) -> Iterator[tuple[Any, dict[str, int]]]:
    """Yield each received message with its timestamps, up to the QoS depth so that a fast publisher cannot block."""
    for _ in range(subscription.qos_profile.depth):
        if (taken := subscription.handle.take_message(subscription.msg_type, is_serialised)) is None:
            return
        yield taken


def take_serialised_message(subscription: Any) -> bytes | None:
    taken = subscription.handle.take_message(subscription.msg_type, True)
    return bytes(taken[0]) if taken else None


def query_endpoints(node: Any, kind: EndpointKind, topic: str, is_dds_name: bool = False) -> GraphEntries:
    """Return the graph's entries for `topic`. The public methods spend most of their time constructing QoS profiles."""
    entries = getattr(_rclpy, f"rclpy_get_{kind}_info_by_topic")(node.handle, topic, is_dds_name)
    return {bytes(entry["endpoint_gid"]).hex(): entry for entry in entries}


class WaitSetPool:
    """Waits for ROS entities without an executor. A wait set has a fixed size, so one is kept for each size."""

    def __init__(self, context: Any, guard_condition: Any) -> None:
        self._context = context
        self._guard_condition = guard_condition
        self._wait_sets: dict[tuple[int, int], Any] = {}

    def wait_and_read(self, subscriptions: Readers, clients: Readers, timeout: float) -> bool:
        """Wait up to `timeout` seconds, read each ready entity, and return whether the guard condition triggered."""
        size = len(subscriptions), len(clients)
        if (wait_set := self._wait_sets.get(size)) is None:
            wait_set = self._wait_sets[size] = _rclpy.WaitSet(size[0], 1, 0, size[1], 0, 0, self._context.handle)
        wait_set.clear_entities()
        wait_set.add_guard_condition(self._guard_condition.handle)
        for subscription, _ in subscriptions:
            wait_set.add_subscription(subscription.handle)
        for client, _ in clients:
            wait_set.add_client(client.handle)
        wait_set.wait(max(int(timeout * 1e9), 0))
        for kind, readers in (("subscription", subscriptions), ("client", clients)):
            for index, (_, read_entity) in enumerate(readers):
                if wait_set.is_ready(kind, index):
                    read_entity()
        return bool(wait_set.is_ready("guard_condition", 0))

    def close(self) -> None:
        self._wait_sets.clear()
