"""The publishers or subscribers of one topic, as the ROS graph lists them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bt_agent.manifest.skills import Interface
from bt_agent.robots.endpoint_reporter import is_tool_node
from bt_agent.robots.ros.node_handle import GRAPH_MAX_AGE, NodeHandle
from bt_agent.robots.ros.rclpy_internals import GraphEntries, query_endpoints

_UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"  # The RMW's placeholder until a node has announced its endpoints.
_GUID_PREFIX_LENGTH = 24  # Hexadecimal digits of a DDS id that identify the participant.

GraphQuery = Callable[[Any], GraphEntries]  # Takes the node that queries.


@dataclass(slots=True)
class GraphEndpoint:
    """A publisher or subscriber. One whose process was killed stays listed until its lease expires."""

    id: str
    qos: dict[str, Any]
    discovered_at: float
    node_name: str | None = None

    @property
    def participant_id(self) -> str:
        """On rmw_zenoh, whose ids are hashes, this differs for every endpoint."""
        return self.id[:_GUID_PREFIX_LENGTH]


class EndpointCache:
    def __init__(self, node_handle: NodeHandle, query_graph: GraphQuery) -> None:
        self.query_graph = query_graph
        self.endpoints: dict[str, GraphEndpoint] = {}
        self._node_handle = node_handle
        self._refreshed_at = -math.inf

    def refresh_endpoints(self, max_age: float = GRAPH_MAX_AGE) -> dict[str, GraphEndpoint]:
        """Return the endpoints by id. Query the graph if the cache is empty or at least `max_age` seconds old."""
        now = self._node_handle.clock.now()
        if self.endpoints and now - self._refreshed_at < max_age:
            return self.endpoints
        endpoints = self.endpoints.copy() if self._node_handle.clock.is_rediscovering else {}
        for key, entry in self.query_graph(self._node_handle.node).items():
            endpoint = endpoints[key] = self.endpoints.get(key) or GraphEndpoint(key, entry["qos_profile"], now)
            if entry["node_name"] != _UNKNOWN_NODE:
                endpoint.node_name = f"{entry['node_namespace'].rstrip('/')}/{entry['node_name']}"
        self.endpoints, self._refreshed_at = endpoints, now
        return endpoints


def count_receivers(node_handle: NodeHandle, interface: Interface) -> int:
    """Return the number of servers of `interface`, or of its subscribers other than tools. Thread-safe."""
    node, name = node_handle.node, node_handle.resolve_name(interface.name, interface.type)
    if interface.type == "topic":
        subscribers = query_endpoints(node, "subscriptions", name).values()
        return sum(not is_tool_node(entry["node_name"]) for entry in subscribers)
    return int(node.count_services(f"{name}/_action/send_goal" if interface.type == "action" else name))
