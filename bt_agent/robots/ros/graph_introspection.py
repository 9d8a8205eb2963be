"""List the interfaces on the live ROS graph, for a draft manifest."""

import re
import time
from collections.abc import Callable, Iterator
from operator import itemgetter

from bt_agent.robots.draft.snapshot import TF_TOPICS, GraphInterface, GraphSnapshot, InterfaceKind
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.protocol import RobotUnavailableError
from bt_agent.robots.ros.graph_sampling import sample_graph
from bt_agent.robots.ros.messages import get_part_schemas, load_type
from bt_agent.robots.ros.node_handle import NodeHandle, close_context, open_context

STABLE_DURATION = 3.5  # Seconds for which the graph must be unchanged. Each DDS participant announces itself every 3 s.
INTROSPECTION_TIMEOUT = 15.0
POLL_INTERVAL = 0.2
# Packages whose interfaces every node has, or that manage nodes rather than move a robot.
_INFRASTRUCTURE_PACKAGES = {
    *("bond", "composition_interfaces", "lifecycle_msgs", "py_trees_ros_interfaces", "rcl_interfaces"),
    *("rosgraph_msgs", "tf2_msgs", "type_description_interfaces", "visualization_msgs"),
}
_LIST_PARAMETERS = "rcl_interfaces/srv/ListParameters"
_EXCLUDED_NAMES = re.compile(r"/_|/bt_agent(_viewer)?/|/sim/world$")  # Hidden names, and those of this package.


def take_snapshot(namespace: str = "") -> GraphSnapshot:
    """Return what the graph offers under `namespace`, with that prefix removed from the names. Commands nothing."""
    node_handle = NodeHandle("bt_agent_client", open_context(), namespace)
    try:
        prefix = node_handle.namespace
        entries = [
            (kind, name.removeprefix(prefix), ros_type)
            for kind, name, ros_type in sorted(_wait_for_stable_graph(node_handle), key=itemgetter(1, 0))
            if name.startswith(f"{prefix}/") and not _EXCLUDED_NAMES.search(name)
        ]
        snapshot = GraphSnapshot(list(_select_interfaces(entries)))
        if not snapshot.interfaces:
            scope = f"ROS domain {node_handle.context.get_domain_id()}" + (f" under {prefix}" if prefix else "")
            raise RobotUnavailableError(f"No robot was found in {scope}. Start it, and check ROS_DOMAIN_ID.")
        parameter_nodes = [name.rpartition("/")[0] for _, name, ros_type in entries if ros_type == _LIST_PARAMETERS]
        sample_graph(node_handle, snapshot, parameter_nodes)
        return snapshot
    finally:
        node_handle.node.destroy_node()
        close_context(node_handle.context)


def _select_interfaces(entries: list[tuple[InterfaceKind, str, str]]) -> Iterator[GraphInterface]:
    published_names = {name for kind, name, _ in entries if kind == "state"}
    for kind, name, ros_type in entries:
        is_internal = kind == "topic" and name in published_names and "cmd" not in name
        is_tf = kind == "state" and name in TF_TOPICS
        if is_tf or not (is_internal or name in TF_TOPICS or ros_type.split("/")[0] in _INFRASTRUCTURE_PACKAGES):
            yield _describe_interface(kind, name, ros_type)


def _wait_for_stable_graph(node_handle: NodeHandle) -> set[tuple[InterfaceKind, str, str]]:
    entries: set[tuple[InterfaceKind, str, str]] = set()
    started_at = changed_at = time.monotonic()
    while (now := time.monotonic()) < min(changed_at + STABLE_DURATION, started_at + INTROSPECTION_TIMEOUT):
        time.sleep(POLL_INTERVAL)
        if (current_entries := set(_list_served_names(node_handle))) != entries:
            entries, changed_at = current_entries, now
    return entries


def _list_served_names(node_handle: NodeHandle) -> Iterator[tuple[InterfaceKind, str, str]]:
    """Yield each kind, name and type, except for the names that have only clients."""
    node = node_handle.node
    queries: list[tuple[InterfaceKind, str, Callable[[str], int]]] = [
        ("action", "action", lambda name: node.count_services(f"{name}/_action/send_goal")),
        ("service", "service", node.count_services),
        ("topic", "topic", node.count_subscribers),
        ("state", "topic", node.count_publishers),
    ]
    for kind, ros_kind, count_endpoints in queries:
        types_by_name = node_handle.get_graph_types(ros_kind)
        yield from ((kind, name, types[0]) for name, types in types_by_name.items() if count_endpoints(name))


def _describe_interface(kind: InterfaceKind, name: str, ros_type: str) -> GraphInterface:
    ros_kind = "topic" if kind == "state" else kind
    try:
        return GraphInterface(kind, name, ros_type, get_part_schemas(load_type(ros_type, ros_kind), ros_kind))
    except MappingError:
        return GraphInterface(kind, name, ros_type, ())
