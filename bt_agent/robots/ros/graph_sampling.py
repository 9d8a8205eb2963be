"""Read the joint names, the tf frames and the parameters of a live graph, for a draft manifest."""

import time
from functools import partial
from typing import Any

from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from bt_agent.robots.draft.snapshot import GraphSnapshot
from bt_agent.robots.ros.messages import load_type
from bt_agent.robots.ros.node_handle import NodeHandle

# In seconds.
SAMPLE_DURATION = 1.5  # For which topics are read: several drivers may share one.
PARAMETER_TIMEOUT = 3.0
POLL_INTERVAL = 0.05

_LIVE = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def sample_graph(node_handle: NodeHandle, snapshot: GraphSnapshot, parameter_nodes: list[str]) -> None:
    """Add to `snapshot` what its topics publish, and the parameters of those `parameter_nodes` that respond."""
    node, executor = node_handle.node, SingleThreadedExecutor(context=node_handle.context)
    executor.add_node(node)
    topics = [entry for entry in snapshot.interfaces if entry.has_joints or (entry.is_tf and entry.schemas)]
    for entry in topics:
        callback = partial(_add_frames, snapshot) if entry.is_tf else partial(_add_joints, snapshot, entry.name)
        qos = _STATIC if entry.name == "/tf_static" else _LIVE
        node.create_subscription(load_type(entry.ros_type, "topic"), node_handle.prefix_name(entry.name), callback, qos)
    queries = [_ParameterQuery(node_handle, snapshot, name) for name in parameter_nodes]
    started_at = time.monotonic()
    while time.monotonic() - started_at < (PARAMETER_TIMEOUT if queries else SAMPLE_DURATION if topics else 0):
        executor.spin_once(POLL_INTERVAL)
        queries = [query for query in queries if not query.poll_completion()]
    executor.shutdown()


def _add_joints(snapshot: GraphSnapshot, topic: str, message: Any) -> None:
    snapshot.joints_by_topic[topic].update(message.name)


def _add_frames(snapshot: GraphSnapshot, message: Any) -> None:
    for transform in message.transforms:
        snapshot.parents_by_frame[transform.child_frame_id.lstrip("/")] = transform.header.frame_id.lstrip("/")


class _ParameterQuery:
    """Lists the parameters of `node`, and then reads them into `snapshot`."""

    def __init__(self, node_handle: NodeHandle, snapshot: GraphSnapshot, node: str) -> None:
        create_client, name = node_handle.node.create_client, node_handle.prefix_name(node)
        self._list_client = create_client(ListParameters, f"{name}/list_parameters")
        self._get_client = create_client(GetParameters, f"{name}/get_parameters")
        self._snapshot, self._node = snapshot, node
        self._names: Any = None  # The future of each response.
        self._values: Any = None

    def poll_completion(self) -> bool:
        """Take the next step, and return whether the query is complete."""
        if self._names is None:
            if self._list_client.service_is_ready() and self._get_client.service_is_ready():
                self._names = self._list_client.call_async(ListParameters.Request())
        elif self._values is None:
            if self._names.done():
                request = GetParameters.Request(names=self._names.result().result.names)
                self._values = self._get_client.call_async(request)
        elif self._values.done():
            values = map(parameter_value_to_python, self._values.result().values)
            names = self._names.result().result.names
            self._snapshot.parameters_by_node[self._node] = dict(zip(names, values, strict=False))
            return True
        return False
