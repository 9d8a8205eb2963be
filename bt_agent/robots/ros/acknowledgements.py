"""Acknowledge a published message on an RMW whose `wait_for_all_acked` always succeeds."""

from collections.abc import Collection
from typing import Any

from rcl_interfaces.srv import GetParameterTypes

from bt_agent.robots.ros.rclpy_internals import is_server_available, send_request, take_responses


class RoundTripProbe:
    """Sends an empty request to each subscriber's node after a message, which the response then acknowledges.

    rmw_zenoh sends both in order over one connection. A node without parameter services is not probed.
    """

    def __init__(self, node: Any) -> None:
        self._node = node
        self._clients: dict[str, Any] = {}  # By node name.
        self._pending_numbers: dict[Any, int] = {}  # The sequence number of each client's latest request.

    def send_requests(self, node_names: Collection[str]) -> None:
        for name in node_names:
            if name not in self._clients:
                self._clients[name] = self._node.create_client(GetParameterTypes, f"{name}/get_parameter_types")
        clients = filter(is_server_available, map(self._clients.get, node_names))
        self._pending_numbers = {client: send_request(client, GetParameterTypes.Request()) for client in clients}

    def poll_responses(self) -> bool:
        """Return whether every node has responded to its latest request."""
        pending = self._pending_numbers.items()
        self._pending_numbers = {
            client: number for client, number in pending if number not in dict(take_responses(client))
        }
        return not self._pending_numbers
