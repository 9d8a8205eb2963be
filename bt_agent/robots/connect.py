"""Create a `Robot` by back end name. Only the selected back end is imported."""

import logging
from dataclasses import replace
from typing import Any

from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.protocol import Robot, RobotUnavailableError
from bt_agent.robots.ros import require_ros
from bt_agent.robots.rosbridge import require_roslibpy

logger = logging.getLogger(__name__)


def connect_robot(manifest: Manifest, backend: str, **options: Any) -> Robot:
    """Connect to `backend` with its own `options`, such as `fail` for the simulator or `namespace` for ROS."""
    logger.info("Connecting to back end %s", backend)
    if backend == "sim":
        from bt_agent.robots.sim import create_sim_robot

        return create_sim_robot(manifest, **options)
    manifest = remove_python_skills(manifest)
    if backend == "ros":
        require_ros()
        from bt_agent.robots.ros.robot import RosRobot

        return RosRobot(manifest, **options)
    if backend == "rosbridge":
        require_roslibpy()
        from bt_agent.robots.rosbridge.robot import RosbridgeRobot

        return RosbridgeRobot(manifest, **options)
    raise RobotUnavailableError(f"backend is {backend!r}; expected sim, ros or rosbridge.")


def remove_python_skills(manifest: Manifest) -> Manifest:
    """Return `manifest` with only the skills that have a ROS interface."""
    skills = {name: skill for name, skill in manifest.skills.items() if skill.interface.type != "python"}
    return replace(manifest, skills=skills)
