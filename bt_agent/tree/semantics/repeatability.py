"""Decide whether an incomplete call is safe to send again, in a retry or after a pause."""

from bt_agent.expressions.templates import reads_state
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import UNCHANGED, Skill
from bt_agent.tree.nodes import Call
from bt_agent.tree.semantics.symbolic import (
    FALSE,
    compute_requirements,
    get_variable_names,
    ground_effects,
    regress_condition,
)


def is_repeatable(call: Call, manifest: Manifest) -> bool:
    """Return whether a second attempt of `call` is allowed after a failure, and cannot apply its effects twice."""
    skill = manifest.skills[call.target]
    if skill.repeatable is False or skill.interface.type == "topic":
        return False
    if _has_relative_argument(call, skill):
        return False
    requirements = compute_requirements(manifest, skill, call.args)
    invalidated_names = {
        variable.name
        for variable in (*skill.effects, *skill.on_failure)
        if skill.on_failure.get(variable) != UNCHANGED and not manifest.state[variable.name].is_sensed
    } - {variable.name for variable in skill.on_failure}
    if any(get_variable_names(requirement) & invalidated_names for requirement in requirements):
        return False
    if skill.repeatable or is_destination_skill(skill, manifest):
        return True
    if not skill.effects or any(skill.on_failure.get(variable) != UNCHANGED for variable in skill.effects):
        return False
    # A failure changes no modelled state, but may have applied part of a numeric argument. That is harmless only if
    # the effects falsify a requirement, so that the call can succeed only once.
    has_numeric_argument = any(
        input_type.type in {"number", "integer"} and (input_type.is_required or call.args.get(name) is not None)
        for name, input_type in skill.input_schema.items()
    )
    effects = ground_effects(skill, call.args)
    return not has_numeric_argument or any(regress_condition(condition, effects) == FALSE for condition in requirements)


def _has_relative_argument(call: Call, skill: Skill) -> bool:
    """Return whether a target is computed from state, as `${pose.x + 1}` is. An attempt may have changed that state."""
    return any(
        reads_state(call.args.get(name)) and (skill.effects or input_type.type not in {"string", "boolean"})
        for name, input_type in skill.input_schema.items()
    )


def is_destination_skill(skill: Skill, manifest: Manifest) -> bool:
    """Return whether every required input of `skill` is an absolute target state, as in `go` with `at: $to`."""
    required_inputs = {name: input_type for name, input_type in skill.input_schema.items() if input_type.is_required}
    precondition_names = {name for other in manifest.skills.values() for name in get_precondition_variables(other)}

    def is_location(name: str, input_type: ValueType) -> bool:
        """Exclude a record of the last call, such as `served: $drink`: it is initially null, and in no precondition."""
        is_state = name in precondition_names or (input_type.enum and manifest.state[name].initial is not None)
        return input_type.has_poses or (input_type.type == "string" and bool(is_state))

    destinations = {
        value.name
        for variable, value in skill.effects.items()
        if isinstance(value, Reference)
        and value.name in required_inputs
        and variable.name not in get_precondition_variables(skill)
        if variable.member is None and is_location(variable.name, required_inputs[value.name])
    }
    return bool(destinations) and destinations == required_inputs.keys()


def get_precondition_variables(skill: Skill) -> set[str]:
    return {name for condition in skill.preconditions for name in get_variable_names(condition)}
