"""Bind a stored mission to robots whose manifest or library has changed since its approval, as in an upgrade."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from bt_agent.diagnostics import InvalidError
from bt_agent.fleet.mission import FleetMission, Part
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.safety.validator import validate

# These depend on the state in which a part starts. Its robot validates it against that state.
_STATE_DEPENDENT_CODES = {"precondition_unmet", "rule_violated", "step_too_large", "stale_state"}


def rebind_mission(
    mission: FleetMission, unfinished: Collection[str], robots: Mapping[str, RobotInstance]
) -> FleetMission:
    """Return `mission` with the current profile of each changed robot that may run a part in `unfinished`.

    A real robot never replaces a simulated one, nor the reverse.

    Raises:
        InvalidError: A part in `unfinished` is no longer valid for one of its robots.
    """
    needed = {name for part in mission.parts if part.name in unfinished for name in part.robots}
    changed = {
        name: robot.robot_type
        for name, robot in sorted(robots.items())
        if name in needed and robot.report.digest != mission.digests[name]
        if robot.robot_type.profile.simulated == mission.profiles[mission.digests[name]].simulated
    }
    digests = mission.digests | {name: robot_type.profile.digest for name, robot_type in changed.items()}
    profiles = mission.profiles | {each.profile.digest: each.profile for each in changed.values()}
    update = {
        "parts": [_revalidate_part(part, changed) if part.name in unfinished else part for part in mission.parts],
        "digests": digests,
        "profiles": {digest: profiles[digest] for digest in digests.values()},
        "changed_robots": list(changed),
    }
    return mission.model_copy(update=update)


def _revalidate_part(part: Part, robot_types: Mapping[str, RobotType]) -> Part:
    """Validate `part` for each of its robots in `robot_types`, and return it with the bounds on its primary robot."""
    for name in filter(robot_types.__contains__, part.robots):
        report = validate(part.tree, robot_types[name].manifest, robot_types[name].library, None, {})
        prefix = f"Part {part.name}, on {name}: "
        if errors := [
            replace(diagnostic, message=prefix + diagnostic.message)
            for diagnostic in report.diagnostics
            if diagnostic.severity == "error" and diagnostic.code not in _STATE_DEPENDENT_CODES
        ]:
            raise InvalidError(*errors)
        if report.ok and name == part.robots[0]:
            part = part.model_copy(update={"bounds": report.bounds})
    return part
