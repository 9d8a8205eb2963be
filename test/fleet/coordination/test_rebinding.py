"""A stored mission, for robots whose manifest has changed."""

from dataclasses import replace

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.fleet.coordination.rebinding import rebind_mission
from bt_agent.fleet.registry import RobotType
from bt_agent.fleet.transport.messages import RobotProfile
from bt_agent.frontends.cli.fleet_terminal import FleetTerminal
from bt_agent.frontends.cli.output import CommandOutput


@pytest.fixture
def mission(create_mission):
    return create_mission(
        first={"robot": "alpha", "tree": {"honk": {}}},
        second={"robot": "beta", "standby": ["gamma"], "tree": {"honk": {}}},
    )


@pytest.fixture
def change_robots(create_robots):
    def change_robots(*names, simulated=True, removed_skill=None):
        robots = create_robots(alpha={}, beta={}, gamma={})
        document = robots["alpha"].robot_type.profile.manifest
        skills = [skill for skill in document["skills"] if skill["name"] != removed_skill]
        document = document | {"description": "Upgraded.", "skills": skills}
        profile = RobotProfile(manifest=document, library={}, simulated=simulated)
        for name in names:
            report = robots[name].report.model_copy(update={"digest": profile.digest})
            robots[name] = replace(robots[name], report=report, robot_type=RobotType.from_profile(profile))
        return robots

    return change_robots


def test_rebind_mission_changes_only_robots_of_unfinished_parts(mission, change_robots, capsys):
    robots = change_robots("alpha", "gamma")
    rebound = rebind_mission(mission, {"second"}, robots)
    assert rebound.digests == mission.digests | {"gamma": robots["gamma"].report.digest}
    assert rebound.changed_robots == ["gamma"] and rebound.profiles.keys() == set(rebound.digests.values())
    assert FleetTerminal(CommandOutput(False), auto_approve=False, dry_run=False)._approve_mission(rebound)
    output = capsys.readouterr().out
    assert "The manifest or library of gamma has changed." in output and "On its standby gamma:" in output


def test_rebind_mission_with_real_robot_in_place_of_simulated_one_keeps_digest(mission, change_robots):
    assert rebind_mission(mission, {"second"}, change_robots("beta", simulated=False)) == mission


def test_rebind_mission_with_removed_skill_is_rejected(mission, change_robots):
    with pytest.raises(InvalidError, match=r"unknown_skill.*Part second, on gamma: "):
        rebind_mission(mission, {"second"}, change_robots("gamma", removed_skill="honk"))
