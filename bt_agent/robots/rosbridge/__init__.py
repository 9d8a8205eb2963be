"""The rosbridge back end, for a host without ROS. This file does not import roslibpy, which is optional."""

from importlib.util import find_spec

from bt_agent.robots.protocol import RobotUnavailableError


def require_roslibpy() -> None:
    """Raise RobotUnavailableError unless roslibpy is installed. Call this before importing a module of this package."""
    if find_spec("roslibpy") is None:
        raise RobotUnavailableError("The rosbridge back end needs roslibpy. Run: pip install 'roslibpy>=2.1'")
