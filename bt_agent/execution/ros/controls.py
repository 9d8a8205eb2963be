"""The ROS interfaces of every agent, in any front end: stop, reset, pause, resume and the viewer's streams."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Empty
from std_srvs.srv import Trigger

from bt_agent.execution.executor import Executor
from bt_agent.robots.protocol import Robot
from bt_agent.robots.ros.robot import RosRobot
from bt_agent.robots.ros.spinning import spin_in_thread

logger = logging.getLogger(__name__)

_TOPIC_STOP_REASON = "requested on the stop topic"
VIEWER_MISSING_MESSAGE = "To watch the tree in py-trees-tree-viewer, install py_trees_ros and py_trees_ros_viewer."


def create_trigger_service(node: Any, name: str, callback: Callable[[], tuple[bool, str]]) -> None:
    """Create the Trigger service `~/name`. `callback` returns the response's `success` and `message`."""

    def on_request(_: Any, response: Any) -> Any:
        response.success, response.message = callback()
        return response

    node.create_service(Trigger, f"~/{name}", on_request)


def create_control_services(node: Any, executor: Executor, on_change: Callable[[], None] = lambda: None) -> None:
    def create_control(name: str, callback: Callable[[], None], message: str) -> None:
        def on_trigger() -> tuple[bool, str]:
            if name in {"pause", "resume"} and executor.is_stopped:
                return False, "The agent is stopped. Reset it first."
            callback()
            on_change()
            if name == "resume" and (holders := executor.pause_holders):
                return True, f"Your pause has ended, but the robot stays paused by: {', '.join(sorted(holders))}."
            return True, message

        create_trigger_service(node, name, on_trigger)

    create_control(
        "stop", lambda: executor.stop("requested on the stop service"), "Stopping. No work is taken until reset."
    )
    create_control("reset", executor.reset, "Ready for new work.")
    create_control("pause", executor.pause, "Paused.")
    create_control("resume", executor.resume, "Resumed.")
    # A reliable subscription gets lost messages retransmitted, but only a best-effort one matches every publisher.
    for qos in (10, qos_profile_sensor_data):
        node.create_subscription(Empty, "~/stop", lambda _: _stop_once(executor), qos)


def _stop_once(executor: Executor) -> None:
    if executor.stop_reason != _TOPIC_STOP_REASON:
        executor.stop(_TOPIC_STOP_REASON)


@contextmanager
def open_viewer_streams(executor: Executor, agent_node: Any, warn: Callable[[str], None]) -> Iterator[None]:
    """Serve the viewer's streams from a separate node and thread, so that no subscriber can delay a stop."""
    with ExitStack() as stack:
        if find_spec("py_trees_ros_interfaces"):
            from bt_agent.execution.ros.viewer import ViewerServer

            node = Node(
                f"{agent_node.get_name()}_viewer",
                namespace=agent_node.get_namespace(),
                context=agent_node.context,
                use_global_arguments=False,
                enable_rosout=False,
            )
            ViewerServer(node, executor)
            stack.enter_context(spin_in_thread(node))
        else:
            warn(VIEWER_MISSING_MESSAGE)
        yield


@contextmanager
def open_ros_controls(executor: Executor, robot: Robot) -> Iterator[None]:
    """Serve the control services and the viewer's streams, in the ROS context and namespace of `robot`."""
    assert isinstance(robot, RosRobot)
    node_handle = robot.node_handle
    node = Node(
        "bt_agent",
        namespace=node_handle.node.get_namespace(),
        context=node_handle.context,
        start_parameter_services=False,
    )
    create_control_services(node, executor)
    with spin_in_thread(node), open_viewer_streams(executor, node, logger.warning):
        yield
