"""Check that each zone can govern the skills that name it or that it names, and check each skill's motion."""

from collections.abc import Iterator

from bt_agent.diagnostics import DiagnosticCode, suggest_name
from bt_agent.documents.model import Location
from bt_agent.expressions.poses import POSE
from bt_agent.expressions.syntax import BuiltinVariable, Variable
from bt_agent.expressions.templates import find_terms
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Reference
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.manifest.type_checker import ConditionChecker

type _LocatedErrors = Iterator[tuple[Location, DiagnosticCode, str]]

_NO_POSITION = "takes no pose, and no id that comes with a pose, and declares no relative motion."


def check_zone_skills(manifest: Manifest) -> _LocatedErrors:
    for zone_name, zone in manifest.zones.items():
        for index, name in enumerate(zone.skills or ()):
            location = ("zones", zone_name, "skills", index)
            if name not in manifest.skills:
                yield location, "unknown_skill", f"{name} is not a skill; {suggest_name(name, manifest.skills)}"
            elif not manifest.has_position(manifest.skills[name]):
                yield location, "syntax", f"The zone could never apply: {name} {_NO_POSITION}"


def check_workspace(manifest: Manifest, location: Location, skill: Skill) -> _LocatedErrors:
    name = skill.safety_limits.workspace
    if name is None:
        return
    if (zone := manifest.zones.get(name)) is None:
        yield location, "undefined_reference", f"{name} is not under zones; {suggest_name(name, manifest.zones)}"
    elif zone.forbidden:
        yield location, "outside_zone", f"The workspace {name} is forbidden, so {skill.name} could never run."
    elif zone.skills and skill.name not in zone.skills:
        yield location, "syntax", f"The skills of the zone {name} omit {skill.name}. Add it, or remove the workspace."
    elif not manifest.has_position(skill):
        yield location, "syntax", f"The workspace could never apply: {skill.name} {_NO_POSITION}"


def check_motion(manifest: Manifest, location: Location, skill: Skill) -> _LocatedErrors:
    motion, inputs = skill.motion, skill.input_schema
    if motion is None:
        return
    if motion.to is not None:
        declared = inputs.get(motion.to.name) if isinstance(motion.to, Reference) and not motion.to.fields else None
        if not (declared and declared.has_poses and not (declared.items or declared).fields):
            yield (*location, "to"), "wrong_type", f"to must be $NAME, an input of {skill.name} that is a pose."
    for name, template in motion.displacement.items():
        checker, validator = ConditionChecker(manifest, inputs.get), ValueValidator(on_reference=lambda *_: None)
        for term in find_terms(template):
            if isinstance(term, Variable | BuiltinVariable):
                message = f"{term} is not an input of {skill.name}; {suggest_name(term.name, inputs)}"
                yield (*location, name), "undefined_reference", message
                return
        checker.check_assignment(name, POSE.field_types[name], template)
        validator.validate_value(template, POSE.field_types[name], name)
        for error in checker.diagnostics + validator.diagnostics:
            yield (*location, name), error.code, error.message
