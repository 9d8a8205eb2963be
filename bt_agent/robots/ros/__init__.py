"""The rclpy back end. This file does not import rclpy, so that a missing installation gets a clear error."""

from importlib.util import find_spec

from bt_agent.robots.protocol import RobotUnavailableError


def require_ros() -> None:
    """Raise RobotUnavailableError unless rclpy is installed. Call this before importing a module of this package."""
    if find_spec("rclpy") is None:
        raise RobotUnavailableError(
            "ROS 2 was not found. Source your ROS install. "
            "On a computer with none, use Python 3.12 to 3.14 and run: pip install '.[ros]'"
        )
