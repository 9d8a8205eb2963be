"""Open a `GraphReader` by back end name. Only the selected back end is imported."""

from contextlib import AbstractContextManager
from typing import Any

from bt_agent.introspection.graph import GraphReader
from bt_agent.robots.ros import require_ros
from bt_agent.robots.rosbridge import require_roslibpy

GRAPH_BACKENDS = ("ros", "rosbridge")


def open_graph_reader(
    backend: str, *, namespace: str = "", url: str | None = None, node_handle: Any = None
) -> AbstractContextManager[GraphReader]:
    """Connect to one of GRAPH_BACKENDS. `node_handle` is that of a `RosRobot` in this process."""
    if backend == "ros":
        require_ros()
        from bt_agent.introspection.ros import open_ros_reader

        return open_ros_reader(namespace, node_handle)
    require_roslibpy()
    from bt_agent.introspection.rosbridge import open_rosbridge_reader

    return open_rosbridge_reader(url or "", namespace)
