"""A ROS node and its context, with name resolution and cached graph queries."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rclpy.context import Context
from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile

from bt_agent.robots.liveness import LivenessClock
from bt_agent.robots.protocol import RobotUnavailableError
from bt_agent.robots.ros.rclpy_internals import UnknownRosArgsError

logger = logging.getLogger(__name__)

GRAPH_MAX_AGE = 0.1  # Seconds for which the result of a graph query is cached.
ANNOUNCEMENT_PERIOD = 3.0  # Seconds within which every DDS participant announces itself.
MIN_DISCOVERY_DURATION = 0.5  # Seconds for which a new participant repeats its first announcement.
QUIET_PERIOD = 0.25  # Seconds without a new node after which the initial discovery counts as complete.
FEEDBACK_SUFFIX = "/_action/feedback"
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_CONFIGURATION_ERRORS = (RuntimeError, ValueError, NameValidationException, UnknownRosArgsError)


def open_context(ros_args: Sequence[str] | None = None) -> Any:
    """Create a ROS context without signal handlers, since goals must be cancelled before ROS shuts down.

    Args:
        ros_args: The arguments after `--ros-args`. If None, they are read from the command line.
    """
    context = Context()
    try:
        context.init(None if ros_args is None else ["--ros-args", *ros_args])
    except _CONFIGURATION_ERRORS as error:
        raise RobotUnavailableError(f"ROS 2 did not start: {error}") from None
    return context


def close_context(context: Any) -> None:
    context.try_shutdown()
    context.destroy()


class NodeHandle:
    """`namespace` is prefixed to every name in the manifest, including absolute ones, before ROS remaps it."""

    def __init__(self, node_name: str, context: Any, namespace: str = "") -> None:
        self.context = context
        self.clock = LivenessClock()
        self.closing = threading.Event()
        self.workers = ThreadPoolExecutor(8, "bt_agent probe")  # Starts threads on demand.
        self._graph_cache: dict[str, tuple[float, dict[str, list[str]]]] = {}
        self.namespace = f"/{namespace.strip('/')}".rstrip("/")
        # A node-local rule takes precedence over a global `__node:=`, which is meant for the agent's node.
        rules = ["-r", f"__node:={node_name}", *(["-r", f"__ns:={self.namespace}"] if self.namespace else [])]
        try:
            self.node = Node(
                node_name,
                context=context,
                cli_args=["--ros-args", *rules],
                enable_rosout=False,
                start_parameter_services=False,
                parameter_overrides=[Parameter("start_type_description_service", value=False)],
            )
        except _CONFIGURATION_ERRORS as error:
            raise RobotUnavailableError(f"The namespace {namespace!r} is not valid in ROS 2: {error}") from None
        logger.debug("Created node %s/%s in ROS domain %d", self.namespace, node_name, context.get_domain_id())
        self.created_at = self._graph_changed_at = time.monotonic()
        self._node_count = 1
        self._is_graph_stable = False

    def is_graph_stable(self) -> bool:
        """Whether the initial discovery is complete, so that another agent or a second server would be listed.

        Call this regularly: each call samples the node count.
        """
        if not self._is_graph_stable:
            now, node_count = time.monotonic(), len(self.node.get_node_names())
            if node_count != self._node_count:
                self._node_count, self._graph_changed_at = node_count, now
            stable_at = max(self._graph_changed_at + QUIET_PERIOD, self.created_at + MIN_DISCOVERY_DURATION)
            self._is_graph_stable = now >= min(stable_at, self.created_at + ANNOUNCEMENT_PERIOD)
        return self._is_graph_stable

    def prefix_name(self, name: str) -> str:
        """Return the manifest's `name` as an argument for rclpy's `create_*` methods, which then remap it."""
        return self.namespace + name if name.startswith("/") else name

    def resolve_name(self, name: str, kind: str) -> str:
        """Return the manifest's `name` as it appears on the graph."""
        resolve = self.node.resolve_service_name if kind == "service" else self.node.resolve_topic_name
        try:
            return str(resolve(self.prefix_name(name)))
        except _CONFIGURATION_ERRORS:
            message = f"{name!r} in the manifest is not a ROS name. Use letters, digits, _ and /."
            raise RobotUnavailableError(message) from None

    def get_graph_types(self, kind: str) -> dict[str, list[str]]:
        """Return the types of every discovered action, service or topic, by name."""
        if time.monotonic() - self._graph_cache.get(kind, (-math.inf,))[0] >= GRAPH_MAX_AGE:
            types = self._query_graph_types(kind)
            self._graph_cache[kind] = time.monotonic(), types
        return self._graph_cache[kind][1]

    def _query_graph_types(self, kind: str) -> dict[str, list[str]]:
        if kind == "service":
            return dict(self.node.get_service_names_and_types())
        if kind == "topic":
            return dict(self.node.get_topic_names_and_types())
        # As rcl_action does. rclpy has no function for this that is common to all distributions.
        return {
            topic.removesuffix(FEEDBACK_SUFFIX): [name.removesuffix("_FeedbackMessage") for name in type_names]
            for topic, type_names in self.node.get_topic_names_and_types()
            if topic.endswith(FEEDBACK_SUFFIX)
        }
