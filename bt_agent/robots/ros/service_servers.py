"""Identify the servers of a service by publishers, since the graph of ROS 2 Jazzy lists ids only for topics."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from bt_agent.robots.ros import middleware
from bt_agent.robots.ros.endpoints import GraphQuery
from bt_agent.robots.ros.rclpy_internals import GraphEntries, query_endpoints


def create_server_query(service: str) -> GraphQuery:
    """Return a query for one publisher per server of `service`, whose id changes when that server restarts."""
    if middleware.IS_DDS:
        return partial(query_endpoints, kind="publishers", topic=f"rr{service}Reply", is_dds_name=True)
    return _ServerNodeQuery(service)


class _ServerNodeQuery:
    """Identifies a server by its node's publisher of parameter events.

    The result is empty if that is ambiguous: a node has no such publisher, or shares its name with another node.
    """

    def __init__(self, service: str) -> None:
        self._service = service
        # Listing every node's services is slow, so the result is reused within a second while the graph is unchanged.
        self._cache: tuple[object, GraphEntries] = None, {}

    def __call__(self, node: Any) -> GraphEntries:
        server_count = node.count_services(self._service)
        publishers = query_endpoints(node, "publishers", "/parameter_events") if server_count else {}
        cache_key = server_count, publishers.keys(), int(time.monotonic())
        previous_key, servers = self._cache
        if cache_key != previous_key:
            servers = {key: entry for key, entry in publishers.items() if self._has_service(node, entry)}
            self._cache = cache_key, servers
        return servers if len(servers) == server_count else {}

    def _has_service(self, node: Any, entry: dict[str, Any]) -> bool:
        with suppress(RuntimeError):  # The node has left the graph.
            services = node.get_service_names_and_types_by_node(entry["node_name"], entry["node_namespace"])
            return self._service in dict(services)
        return False
