"""Simulated robots: one clock and goal life cycle, shared by several world models."""

from collections.abc import Mapping
from importlib.util import find_spec
from random import Random

from bt_agent.diagnostics import suggest_name
from bt_agent.expressions.values import Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.protocol import RobotUnavailableError
from bt_agent.robots.sim.robot import SimRobot
from bt_agent.robots.sim.scenario import Scenario, ScenarioSource, load_scenario
from bt_agent.robots.sim.script import ScenarioScript
from bt_agent.robots.sim.tabletop import Tabletop
from bt_agent.robots.sim.world import World

__all__ = ["SimRobot", "create_sim_robot"]


def create_sim_robot(
    manifest: Manifest,
    fail: Mapping[str, int | None] = {},
    state: Mapping[str, Value] = {},
    real_time: bool = False,
    failure_rate: Mapping[str, float] = {},
    seed: int = 0,
    scenario: ScenarioSource | None = None,
) -> SimRobot:
    """Create a robot in a new world. `fail` and `state` override the entries of `scenario`.

    `fail` maps a skill to how many of its first calls fail, or None for all.
    """
    for name in (*fail, *failure_rate):
        if name not in manifest.skills:
            raise RobotUnavailableError(f"There is no skill {name} to make fail; {suggest_name(name, manifest.skills)}")
    overrides = Scenario(fail=dict(fail), state=dict(state))
    script = overrides if scenario is None else overrides.apply_defaults(load_scenario(scenario, manifest))
    world = _get_world_class(manifest)(manifest, script.state, Random(seed))
    world.set_frames(script.frames)
    world.set_state({key: pose for key, pose in script.state.items() if key in manifest.tf_sources})
    return SimRobot(world, ScenarioScript(script, failure_rate, Random(f"faults {seed}")), real_time)


def _get_world_class(manifest: Manifest) -> type[World]:
    if manifest.simulator != "pyrobosim":
        return Tabletop if manifest.simulator == "tabletop" else World
    if find_spec("pyrobosim") is None:
        raise RobotUnavailableError(f"{manifest.robot} is simulated by pyrobosim. Run: pip install 'pyrobosim>=5'")
    from bt_agent.robots.sim.household import Household

    return Household
