"""Fixtures for a cart manifest, registry entries and missions."""

from functools import cache
from pathlib import Path

import pytest

from bt_agent.fleet.mission import Outline, PartSpec
from bt_agent.fleet.planning.mission_builder import build_mission
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.fleet.transport.messages import RobotProfile, RobotReport
from bt_agent.manifest.loader import load_manifest

CART = Path(__file__).with_name("cart.yaml")


@cache
def load_robot_type(manifest):
    return RobotType.from_profile(RobotProfile(manifest=load_manifest(manifest).document, library={}, simulated=True))


@pytest.fixture(scope="session")
def cart_path():
    return CART


@pytest.fixture(scope="session")
def create_robots():
    """create_robots(alpha={STATE}, ...) returns instances by name. The key `manifest` selects another robot type."""

    def create_instance(name, manifest=CART, **state):
        robot_type = load_robot_type(manifest)
        state = robot_type.manifest.get_initial_state() | state
        report = RobotReport(robot=name, instance=name, clock=0, digest=robot_type.profile.digest, state=state)
        return RobotInstance(report, robot_type, 0, 0)

    return lambda **robots: {name: create_instance(name, **state) for name, state in robots.items()}


@pytest.fixture(scope="session")
def create_mission(create_robots):
    """create_mission(NAME={PART}, ...) builds a mission for the carts alpha, beta and gamma."""

    def create_mission(robots=None, **specs):
        outline = Outline(goal="test", parts=[PartSpec(name=name, **spec) for name, spec in specs.items()])
        return build_mission(
            outline, robots or create_robots(alpha={}, beta={}, gamma={}), None, lease=2, reassign=True
        )

    return create_mission
