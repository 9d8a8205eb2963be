"""Reject a manifest under which the agent could no longer track or stop what the robot is doing."""

from operator import attrgetter

from bt_agent.diagnostics import AgentError
from bt_agent.execution.goal_tracker import GoalTracker
from bt_agent.manifest.changes import has_same_interface
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.gate import Gate

_get_call_contract = attrgetter("interface", "effects", "on_failure", "held_resources")
_get_stop_command = attrgetter("type", "units", "stop_value")


def has_same_setpoint(old: Manifest, new: Manifest, name: str) -> bool:
    """Return whether the setpoint `name` of `old` has the same topic, units and stop value in `new`."""
    is_kept = name in new.capabilities and has_same_interface(old, new, name)
    return is_kept and _get_stop_command(old.capabilities[name]) == _get_stop_command(new.capabilities[name])


def check_reload(old: Manifest, new: Manifest, gate: Gate, goals: GoalTracker) -> None:
    """Raise AgentError if `new` changes a skill whose goal has not ended, or a setpoint that may need its stop."""
    for goal in (*goals.active.values(), *goals.unconfirmed.values()):
        skill, replacement = goal.authorisation.skill, new.skills.get(goal.call.skill)
        is_kept = replacement and _get_call_contract(replacement) == _get_call_contract(skill)
        if not is_kept or (skill.name in old.capabilities and not has_same_setpoint(old, new, skill.name)):
            raise AgentError(
                f"The edit changes the skill {skill.name}, whose last call is not confirmed to have ended. "
                "Wait for its result, or check the robot and correct the state."
            )
    for name, capability in old.capabilities.items():
        may_be_active = capability.stop_value is not None and not gate.is_at_stop_value(old.skills[name])
        if may_be_active and not has_same_setpoint(old, new, name):
            raise AgentError(
                f"The edit changes how the setpoint {name} is stopped, while it is not at its stop value "
                f"{capability.stop_value}. Set it to that value first."
            )
