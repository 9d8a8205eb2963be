"""Semantic checks of a manifest: name conflicts, contradictions, and limits that can never apply."""

from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.machinery import PathFinder

from bt_agent.diagnostics import Diagnostic, DiagnosticCode, suggest_name, to_sentence
from bt_agent.documents.model import Location
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import compute_value
from bt_agent.expressions.parser import KEYWORDS
from bt_agent.expressions.syntax import TRANSFORMS, BuiltinVariable, Expression, ListLiteral, walk_expression
from bt_agent.expressions.templates import to_expression
from bt_agent.expressions.types import BUILTIN_TYPES, Member, ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import UNKNOWN, Reference, State, Template
from bt_agent.manifest.interface_checks import check_part_name, check_request_field, check_success, get_item_fields
from bt_agent.manifest.manifest import Manifest, ManifestFile
from bt_agent.manifest.phrases import find_phrase_error
from bt_agent.manifest.skills import UNCHANGED, Skill
from bt_agent.manifest.state import Capability, StateVariable
from bt_agent.manifest.type_checker import ConditionChecker
from bt_agent.manifest.zone_checks import check_motion, check_workspace, check_zone_skills

_LocatedErrors = Iterator[tuple[Location, DiagnosticCode, str]]

# The node keys that a version 1 manifest may not use as skill names. This set does not grow when a node kind is
# added: a released manifest keeps its names.
RESERVED = frozenset(
    {"sequence", "fallback", "reactive_sequence", "reactive_fallback", "parallel", "race", "retry", "repeat"}
    | {"timeout", "guard", "if", "for_each", "ensure", "optional", "invert", "check", "wait", "achieve"}
    | {"let", "as", "why", "name", "every_tick", "root"}
)


def find_name_conflicts(parsed: ManifestFile) -> _LocatedErrors:
    """Yield the naming errors, which must be fixed before names can be resolved."""
    if not parsed.skills and not parsed.capabilities:
        yield (), "syntax", "The manifest allows nothing. List skills or capabilities."
    names: list[tuple[Location, str]] = [
        (("capabilities", index, "id"), item.id) for index, item in enumerate(parsed.capabilities)
    ]
    names += [(("skills", index, "name"), skill.name) for index, skill in enumerate(parsed.skills)]
    seen: set[str] = set()
    for location, name in names:
        if name in RESERVED:
            yield location, "syntax", f"{name} is a reserved key in trees. Rename it, for example to do_{name}."
        elif name in seen or (location[0] == "capabilities" and name in parsed.state):
            yield location, "syntax", f"The name {name} is declared twice. Rename or remove one."
        seen.add(name)
    for name, variable in parsed.state.items():
        if name in KEYWORDS:
            yield ("state", name), "syntax", f"{name} is a keyword in conditions. Rename it."
        if variable.per and variable.per not in parsed.types:
            fix_hint = suggest_name(variable.per, parsed.types)
            yield ("state", name, "per"), "undefined_reference", f"{variable.per} is not under types; {fix_hint}"
    for name, members in parsed.types.items():
        all_names = [name_or_alias for member in members for name_or_alias in (member.name, *member.aliases)]
        if name in BUILTIN_TYPES or name == "float" or name.startswith("optional_"):
            yield ("types", name), "syntax", f"{name} conflicts with a built-in type. Rename it."
        elif len({isinstance(member.name, str) for member in members}) > 1:
            yield ("types", name), "wrong_type", f"{name} mixes strings and numbers. Put the numbers in quotes."
        elif len(set(all_names)) < len(all_names):
            ((duplicate, _),) = Counter(all_names).most_common(1)
            index = max(index for index, member in enumerate(members) if duplicate in (member.name, *member.aliases))
            yield ("types", name, index), "syntax", f"{duplicate} occurs twice in {name}. Keep one."


def find_contradictions(manifest: Manifest) -> _LocatedErrors:
    """Yield the errors in a manifest whose names and types resolve."""
    for name, members in manifest.types.items():
        for index, member in enumerate(members):
            if member.pose is not None:
                yield from _check_value(("types", name, index, "pose"), member.pose, ValueType(type="pose"))
        yield from _check_joint_names(name, members)
    for name, variable in manifest.state.items():
        if name not in manifest.capabilities:
            yield from _check_variable(manifest, name, variable)
    for index, capability in enumerate(manifest.capabilities.values()):
        yield from _check_capability(("capabilities", index), capability)
    for index, skill in enumerate(manifest.skills.values()):
        if skill.name not in manifest.capabilities:
            yield from _check_skill(manifest, ("skills", index), skill)
    yield from check_zone_skills(manifest)
    initial = manifest.get_initial_state()
    for index, rule in enumerate(manifest.rules):
        checker = ConditionChecker(manifest, lambda _: None)
        checker.check_condition(rule.always)
        yield from _attach_location(("rules", index, "always"), checker.diagnostics)
        yield from _check_builtin_variables(("rules", index, "always"), rule.always)
        if not checker.diagnostics:
            yield from _check_initial_rule(("rules", index, "always"), rule.always, initial)


def find_module_conflicts(manifest: Manifest) -> _LocatedErrors:
    """Yield an error for each Python skill whose module is in the directories of several of the manifest's files."""
    for index, skill in enumerate(manifest.skills.values()):
        if skill.interface.type == "python":
            module = skill.interface.name.partition(":")[0].partition(".")[0]
            directories = [str(path) for path in manifest.directories if PathFinder.find_spec(module, [str(path)])]
            if len(directories) > 1:
                message = f"The module {module} is in both {' and '.join(directories[:2])}. Rename one."
                yield ("skills", index, "interface", "name"), "syntax", message


def _check_joint_names(name: str, members: list[Member]) -> _LocatedErrors:
    first = next((member for member in members if member.joints), members[0])
    for index, member in enumerate(members):
        if first.joints and member.joints and (joints := first.joints.keys() ^ member.joints.keys()):
            message = (
                f"Only one of {first.name} and {member.name} has the joint {min(joints)}. Give both the same joints."
            )
            yield ("types", name, index, "joints"), "syntax", message


def _check_initial_rule(location: Location, condition: Expression, initial: State) -> _LocatedErrors:
    fix_hint = "Correct it, or the initial values."
    try:
        if compute_value(condition, initial, {}) is False:
            yield location, "rule_violated", f"The rule {condition} is false at the start. {fix_hint}"
    except EvaluationError as error:
        if error.diagnostic.code != "stale_state":  # It reads tf, which only the monitor has.
            yield location, error.diagnostic.code, f"The rule has no value at the start. {error} {fix_hint}"


def _check_builtin_variables(location: Location, expression: Expression, allows_time: bool = False) -> _LocatedErrors:
    for term in walk_expression(expression):
        if isinstance(term, BuiltinVariable) and term is not TRANSFORMS and not (allows_time and term.name == "time"):
            scope = "in a tree or a precondition" if term.name == "time" else "in a tree"
            yield location, "undefined_reference", f"{term} has a value only {scope}. Test it there."


def _check_phrase(location: Location, phrase: str, names: list[str]) -> _LocatedErrors:
    if error := find_phrase_error(phrase, names):
        yield (*location, "phrase"), "syntax", to_sentence(error)


def _check_variable(manifest: Manifest, name: str, variable: StateVariable) -> _LocatedErrors:
    location = ("state", name)
    yield from _check_phrase(location, variable.phrase, ["value", "member"] if variable.per else ["value"])
    members = {str(member): member for _, member in manifest.iter_members(name)}
    for key in variable.initial if variable.has_initial_by_member else ():
        if key not in members:
            message = f"{key} is not a {variable.per}; {suggest_name(key, members)}"
            yield (*location, "initial", key), "out_of_range", message
    for member in members.values():
        if (initial := variable.get_initial_value(member)) is not UNKNOWN:
            yield from _check_value((*location, "initial"), initial, variable)
    if variable.topic and variable.parameter:
        yield (*location, "parameter"), "syntax", f"{name} has both a topic and a parameter. Keep one."
    for key, source in (("ros_type", variable.topic), ("field", variable.topic), ("max_age", variable.source)):
        if getattr(variable, key) is not None and source is None:
            message = f"{key} could never apply, because {name} has no topic. Add one, or remove it."
            yield (*location, key), "syntax", message
    for part in variable.field if isinstance(variable.field, dict) else ():
        for message in check_part_name(part, get_item_fields(variable), name) if part != "." else ():
            yield (*location, "field", part), "undefined_reference", message
    if variable.tf and (variable.type != "pose" or variable.topic or variable.parameter):
        yield (*location, "tf"), "syntax", f"{name} is read from tf, so it is a pose, with no topic or parameter."
    elif variable.tf and not manifest.uses_tf:
        yield (*location, "tf"), "syntax", f"{name} could never be read, because tf.listen is false."


def _check_capability(location: Location, capability: Capability) -> _LocatedErrors:
    yield from _check_phrase(location, capability.phrase, ["value"])
    for key, value in (("initial", capability.initial), ("on_stop", capability.stop_value)):
        if value is not None and getattr(capability, key) is not None:
            yield from _check_value((*location, key), value, capability)
    if capability.max_delta is not None and capability.type not in {"number", "integer"}:
        yield (*location, "max_delta"), "syntax", f"max_delta could never apply to a {capability.type}. Remove it."
    elif capability.max_delta is not None and capability.initial is None:
        yield (*location, "max_delta"), "syntax", "max_delta needs a value to measure the first step from. Add initial."
    if not capability.is_required:
        yield location, "syntax", f"{capability.id} always needs a value. Remove its default or optional_."


def _check_skill(manifest: Manifest, location: Location, skill: Skill) -> _LocatedErrors:
    inputs = skill.input_schema
    yield from _check_phrase(location, skill.phrase, [*inputs, *(target.name for target in skill.effects)])
    yield from _check_defaults_and_examples((*location, "input_schema"), inputs)
    yield from _check_defaults_and_examples((*location, "output_schema"), skill.output_schema)
    yield from _check_example_calls((*location, "examples"), skill)
    preconditions = skill.preconditions[: len(skill.preconditions) - len(skill.invariants)]
    for key, conditions in (("preconditions", preconditions), ("invariants", skill.invariants)):
        for index, condition in enumerate(conditions):
            checker = ConditionChecker(manifest, inputs.get)
            checker.check_condition(condition)
            yield from _attach_location((*location, key, index), checker.diagnostics)
            yield from _check_builtin_variables((*location, key, index), condition, key == "preconditions")
    yield from _check_effects(manifest, location, skill, "effects", skill.output_schema | inputs)
    yield from _check_effects(manifest, location, skill, "on_failure", inputs)
    for field, template in skill.interface.request.items():
        errors = check_request_field(manifest, skill, template)
        yield from _attach_location((*location, "interface", "request", field), errors)
    for part in skill.interface.response:
        for message in check_part_name(part, skill.output_schema, "output_schema"):
            yield (*location, "interface", "response", part), "undefined_reference", message
    for message in check_success(skill.interface):
        yield (*location, "interface", "success"), "syntax", message
    if skill.feedback_timeout and skill.interface.type not in {"action", "python"}:
        message = "feedback_timeout could never apply: only actions and Python skills give feedback."
        yield (*location, "feedback_timeout"), "syntax", message
    yield from check_workspace(manifest, (*location, "safety_limits", "workspace"), skill)
    yield from check_motion(manifest, (*location, "motion"), skill)


def _check_effects(
    manifest: Manifest, location: Location, skill: Skill, key: str, bound_types: Mapping[str, ValueType]
) -> _LocatedErrors:
    for variable, value in getattr(skill, key).items():
        checker = ConditionChecker(manifest, bound_types.get)
        declared = checker.infer_type(variable)
        effect_location = (*location, key, str(variable))
        if declared and not (key == "on_failure" and value == UNCHANGED):
            checker.check_assignment(variable, declared, value)
            if not isinstance(value, Reference):
                yield from _check_value(effect_location, value, declared)
        yield from _attach_location(effect_location, checker.diagnostics)
        yield from _check_builtin_variables(effect_location, ListLiteral((variable, to_expression(value))))


def _check_defaults_and_examples(location: Location, schema: Mapping[str, ValueType]) -> _LocatedErrors:
    for name, declared in schema.items():
        for key in ("default", "example"):
            if (value := getattr(declared, key)) is not None:
                yield from _check_value((*location, name, key), value, declared)
        yield from _check_defaults_and_examples((*location, name, "fields"), declared.fields or {})


def _check_example_calls(location: Location, skill: Skill) -> _LocatedErrors:
    """Check the `inputs` of each example as the arguments of a call. An example may be a goal alone."""
    for index, example in enumerate(skill.examples):
        if not example.goal.strip():
            yield (*location, index, "goal"), "syntax", f"An example of {skill.name} has an empty goal. Write one."
        validator = ValueValidator()
        if example.inputs:
            validator.validate_fields(example.inputs, skill.input_schema)
        for diagnostic in validator.diagnostics:
            name = (diagnostic.path or "").partition(".")[0].partition("[")[0]
            keys = (name,) if name in example.inputs else ()
            yield (*location, index, "inputs", *keys), diagnostic.code, diagnostic.message


def _check_value(location: Location, value: Template, declared: ValueType) -> _LocatedErrors:
    validator = ValueValidator(on_reference=lambda *_: None)
    validator.validate_value(value, declared, str(location[-1]))
    return _attach_location(location, validator.diagnostics)


def _attach_location(location: Location, diagnostics: list[Diagnostic]) -> _LocatedErrors:
    return ((location, diagnostic.code, diagnostic.message) for diagnostic in diagnostics)
