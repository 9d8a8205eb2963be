"""Decide from the manifest whether a part may be restarted, on any robot, after an incomplete attempt."""

from functools import lru_cache

from bt_agent.expressions.templates import find_placeholders, reads_state
from bt_agent.expressions.values import Reference
from bt_agent.fleet.mission import Part
from bt_agent.fleet.registry import RobotType
from bt_agent.fleet.transport.messages import AttemptResult, ReportedCall
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import UNCHANGED, Skill
from bt_agent.planning.completion.dataflow import is_query
from bt_agent.tree.backchaining.backchainer import expand_achieve
from bt_agent.tree.library import walk_reachable_nodes
from bt_agent.tree.nodes import Call, Node, get_template_fields
from bt_agent.tree.rendering.labels import format_call
from bt_agent.tree.semantics.repeatability import get_precondition_variables, is_destination_skill, is_repeatable
from bt_agent.tree.tree import Tree


def find_restart_hazard_if_lost(part: Part, robot_type: RobotType) -> str | None:
    """Return why `part` must not restart after a committed attempt with no result, or None if it may."""
    idempotent = find_restartable_skills(part.tree, robot_type)
    unsafe_skills = [
        skill.name for skill in find_reachable_skills(part.tree, robot_type) if skill.name not in idempotent
    ]
    if unsafe_skills and not part.repeatable:
        return f"it may have run {', '.join(unsafe_skills)}, which the manifest does not show to be idempotent"
    return None


def find_restart_hazard(result: AttemptResult, part: Part, robot_type: RobotType) -> str | None:
    """Return why `part` must not restart after an attempt that ended with `result`, or None if it may."""
    if not result.certain:
        return "its list of calls may be incomplete, or the robot may still be moving"
    restartable = find_restartable_skills(part.tree, robot_type)
    calls = (call for call in result.calls if call.skill not in restartable)
    call = next((call for call in calls if _has_possible_side_effect(call, robot_type.manifest)), None)
    if call and not part.repeatable:
        return f"it is partly executed: {format_call(call.skill, call.args)} may have had side effects"
    return None


def find_reachable_skills(tree: Tree, robot_type: RobotType) -> list[Skill]:
    """Return the distinct skills that the valid `tree` can call."""
    skills, nodes = robot_type.manifest.skills, _find_reachable_nodes(tree, robot_type)
    return [skills[key] for key in dict.fromkeys(node.key for node in nodes) if key in skills]


def find_restartable_skills(tree: Tree, robot_type: RobotType) -> frozenset[str]:
    """Return the skills whose calls in `tree` are idempotent.

    If a formula reads state, as `${pose.x + 1}` does, any computed target may differ after a restart.
    """
    manifest, nodes = robot_type.manifest, _find_reachable_nodes(tree, robot_type)
    idempotent = find_idempotent_skills(manifest)
    if not any(reads_state(getattr(node, name)) for node in nodes for name in get_template_fields(type(node))):
        return idempotent
    computed = {node.target for node in nodes if isinstance(node, Call) and any(find_placeholders(node.args))}
    return frozenset(name for name in idempotent if name not in computed or _is_read_only(manifest.skills[name]))


def _find_reachable_nodes(tree: Tree, robot_type: RobotType) -> list[Node]:
    manifest, root = robot_type.manifest, robot_type.link_tree(tree).root
    return list(walk_reachable_nodes(root, robot_type.library, lambda achieve: expand_achieve(achieve, manifest)))


def _has_possible_side_effect(call: ReportedCall, manifest: Manifest) -> bool:
    skill = manifest.skills[call.skill]
    if call.skill in find_idempotent_skills(manifest):  # Its target was computed from state.
        return True
    is_state_unchanged = call.outcome != "succeeded" and all(
        skill.on_failure.get(key) == UNCHANGED for key in skill.effects
    )
    return not (is_state_unchanged and is_repeatable(Call(target=call.skill, args=call.args), manifest))


@lru_cache(64)
def find_idempotent_skills(manifest: Manifest) -> frozenset[str]:
    """Return the motion skills, the skills whose effects a motion skill overwrites, and the read-only queries."""
    skills = [
        skill
        for skill in manifest.skills.values()
        if skill.repeatable is not False and skill.interface.type != "topic" and not _find_consumed_variables(skill)
    ]
    consumed = {name for skill in manifest.skills.values() for name in _find_consumed_variables(skill)}
    motion_skills = {
        skill.name
        for skill in skills
        if skill.repeatable or is_destination_skill(skill, manifest)
        if all(
            not variable.member and (value is None or (isinstance(value, Reference) and variable.name not in consumed))
            for variable, value in skill.effects.items()
        )
    }
    motion_variables = {variable for name in motion_skills for variable in manifest.skills[name].effects}
    return frozenset(
        skill.name
        for skill in skills
        if skill.name in motion_skills
        or (skill.effects and skill.effects.keys() <= motion_variables)
        or _is_read_only(skill)
    )


def _is_read_only(skill: Skill) -> bool:
    """Return whether `skill` is a query service, or a condition that declares its `poll_period`, and holds no lock."""
    is_declared_condition = skill.is_pollable and "poll_period" in skill.model_fields_set
    return not skill.resources and (is_declared_condition or (is_query(skill) and skill.interface.type == "service"))


def _find_consumed_variables(skill: Skill) -> set[str]:
    """Return the variables in both the preconditions and the effects of `skill`, such as `holding` for a pick."""
    return get_precondition_variables(skill) & {variable.name for variable in skill.effects}
