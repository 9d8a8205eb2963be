"""The servers of one action or service name. Distinguishes two live servers from a killed one and its restart."""

import logging
import time
from concurrent.futures import Future
from contextlib import ExitStack

from rclpy.context import Context

from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.ros import middleware
from bt_agent.robots.ros.endpoints import EndpointCache, GraphQuery
from bt_agent.robots.ros.node_handle import ANNOUNCEMENT_PERIOD, NodeHandle, close_context

logger = logging.getLogger(__name__)

PROBE_TIMEOUT = ANNOUNCEMENT_PERIOD + 0.5  # Seconds. A live server may be discovered only by its next announcement.
PROBE_PERIOD = 4.0  # Seconds from a probe's result to the next probe.
POLL_INTERVAL = 0.05
SHARED_DISCOVERY_LEASE = 10.0  # Seconds for which Cyclone DDS lists a killed process.


class DuplicateServerError(MappingError):
    """Several live servers have one name. Each would execute every request."""


def find_dead_ids(node_handle: NodeHandle, query_graph: GraphQuery, ids: frozenset[str]) -> frozenset[str]:
    """Return the `ids` that a new ROS context does not discover, or none if it discovers none of them.

    A killed process answers no announcement, whereas a live one does even while its executor is blocked.
    """
    if middleware.HAS_SHARED_DISCOVERY:
        # A new context would list a killed server too, so wait out its lease. A new node has seen only live ones.
        if time.monotonic() - node_handle.created_at > ANNOUNCEMENT_PERIOD:
            node_handle.closing.wait(SHARED_DISCOVERY_LEASE)
        return frozenset()
    context = Context()
    context.init([], initialize_logging=False, domain_id=node_handle.context.get_domain_id())
    with ExitStack() as resources:
        resources.callback(close_context, context)
        node = NodeHandle("_bt_agent_probe", context).node
        resources.callback(node.destroy_node)
        undiscovered_ids, deadline = ids, time.monotonic() + PROBE_TIMEOUT
        while undiscovered_ids and time.monotonic() < deadline and not node_handle.closing.wait(POLL_INTERVAL):
            undiscovered_ids = undiscovered_ids.difference(query_graph(node))
        return frozenset() if undiscovered_ids == ids else undiscovered_ids


class ServerSet:
    """Identifies each server by its publisher in `query_graph`. Probes only while there is more than one."""

    def __init__(self, node_handle: NodeHandle, query_graph: GraphQuery) -> None:
        self._node_handle = node_handle
        self._cache = EndpointCache(node_handle, query_graph)
        self._probe: Future[frozenset[str]] | None = None
        self._probing_ids = self._probed_ids = self._dead_ids = frozenset[str]()
        self._next_probe_at = 0.0

    def get_ids(self) -> frozenset[str]:
        """Return the ids of the servers that are not known to be dead."""
        ids = frozenset(self._cache.refresh_endpoints())
        if len(ids) > 1:
            self._update_probe(ids)
        return ids - self._dead_ids or ids

    def is_unique(self) -> bool:
        """Return False while a probe is pending. Raises DuplicateServerError if it found several live servers."""
        ids = self.get_ids()
        if len(ids) > 1 and ids <= self._probed_ids:
            names = ", ".join(sorted(self._cache.endpoints[key].node_name or "an unnamed node" for key in ids))
            raise DuplicateServerError(f"it has {len(ids)} servers ({names}), and each would run the call. Keep one")
        return len(ids) <= 1

    def _update_probe(self, ids: frozenset[str]) -> None:
        now = self._node_handle.clock.now()
        if self._probe and self._probe.done():
            if error := self._probe.exception():
                logger.warning("The liveness probe failed, so every listed server counts as live: %r", error)
            self._probed_ids, self._dead_ids = self._probing_ids, frozenset() if error else self._probe.result()
            self._probe, self._next_probe_at = None, now + PROBE_PERIOD
        if self._probe is None and (not ids <= self._probed_ids or now >= self._next_probe_at):
            self._probing_ids = ids
            self._probe = self._node_handle.workers.submit(
                find_dead_ids, self._node_handle, self._cache.query_graph, ids
            )
