"""The rclpy node that Python skills share, in their worker process."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bt_agent.robots.ros.node_handle import NodeHandle, close_context, open_context
from bt_agent.robots.ros.spinning import spin_in_thread


@contextmanager
def open_skill_node(domain_id: int, namespace: str, ros_args: Sequence[str]) -> Iterator[Any]:
    """Yield a spinning node. It has its own context, so that a skill's module may call `rclpy.init`."""
    os.environ["ROS_DOMAIN_ID"] = str(domain_id)
    node_handle = NodeHandle("bt_agent_skills", open_context(ros_args), namespace)
    try:
        with spin_in_thread(node_handle.node):
            yield node_handle.node
    finally:
        close_context(node_handle.context)
