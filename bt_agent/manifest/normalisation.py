"""Put the expressions and constants of a manifest in canonical form: resolve bare names, and convert units."""

from collections.abc import Container, Mapping
from typing import Any

from bt_agent.expressions.quantities import convert_constant
from bt_agent.expressions.syntax import Variable
from bt_agent.expressions.templates import map_formulas
from bt_agent.expressions.types import Member, ValueType
from bt_agent.expressions.values import Template
from bt_agent.manifest.names import resolve_names
from bt_agent.manifest.skills import Effects, Skill
from bt_agent.manifest.state import StateVariable

_POSE = ValueType(type="pose")


def normalise_member(member: Member) -> Member:
    return member.model_copy(update={"pose": convert_constant(member.pose, _POSE)}) if member.pose else member


def normalise_type[T: ValueType](declared: T) -> T:
    """Return the resolved type `declared` with its defaults, examples and initial values in its own units."""
    if not declared.has_units:
        return declared
    keys = [key for key in ("default", "example", "initial") if getattr(declared, key, None) is not None]
    update: dict[str, Any] = {key: convert_constant(getattr(declared, key), declared) for key in keys}
    if isinstance(declared, StateVariable) and declared.has_initial_by_member:
        update["initial"] = {member: convert_constant(value, declared) for member, value in declared.initial.items()}
    if declared.fields:
        update["fields"] = {name: normalise_type(field_type) for name, field_type in declared.fields.items()}
    return declared.model_copy(update=update) if update else declared


def normalise_skill(skill: Skill, state: Mapping[str, StateVariable]) -> Skill:
    """Return `skill` with its names resolved, and its invariants appended to its preconditions."""
    inputs = skill.input_schema
    invariants = [resolve_names(condition, state, inputs) for condition in skill.invariants]
    # A request cannot read state, so an input takes precedence there.
    request = map_formulas(skill.interface.request, lambda expression: resolve_names(expression, {}, inputs))
    update = {
        "preconditions": [resolve_names(condition, state, inputs) for condition in skill.preconditions] + invariants,
        "invariants": invariants,
        "effects": _normalise_effects(skill.effects, state, skill.output_schema | inputs),
        "on_failure": _normalise_effects(skill.on_failure, state, inputs),
    }
    interface = skill.interface.model_copy(update={"request": request}) if request else skill.interface
    motion = skill.motion and skill.motion.model_copy(
        update=map_formulas(skill.motion.displacement, lambda expression: resolve_names(expression, {}, inputs))
    )
    return skill.model_copy(update={**update, "interface": interface, "motion": motion})


def _normalise_effects(effects: Effects, state: Mapping[str, StateVariable], names: Container[str]) -> Effects:
    normalised: dict[Variable, Template] = {}
    for target, template in effects.items():
        declared = state.get(target.name)
        value = map_formulas(template, lambda expression: resolve_names(expression, state, names))
        member = target.member and resolve_names(target.member, state, names)
        normalised[Variable(target.name, member, declared=declared)] = convert_constant(value, declared)
    return normalised
