"""Find the calls whose effects satisfy one goal literal, with every argument determined by that literal."""

from collections.abc import Iterator
from dataclasses import dataclass

from bt_agent.expressions.syntax import Compare, Constant, Expression, Variable, walk_expression
from bt_agent.expressions.templates import reads_state
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Reference, Template, is_number
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.tree.semantics.coercion import coerce_units, strip_units
from bt_agent.tree.semantics.symbolic import FALSE, TRUE, ground_effects, regress_condition, to_expression, to_template


@dataclass(frozen=True, slots=True)
class Achiever:
    """A call that can satisfy a goal. `is_guaranteed` is false if that depends on its result or on a reference."""

    skill: Skill
    args: dict[str, Template]
    is_guaranteed: bool


def find_achievers(manifest: Manifest, goal: Expression, rejections: list[str]) -> Iterator[Achiever]:
    """Yield the achievers of `goal`. The reason why a candidate's arguments are invalid is appended to `rejections`."""
    for variable in dict.fromkeys(term for term in walk_expression(goal) if isinstance(term, Variable)):
        for skill in manifest.skills.values():
            for assigned, value in skill.effects.items():
                if assigned.name != variable.name:
                    continue
                if reads_state(value):
                    rejections.append(f"the effect of {skill.name} depends on state, so call it in a while loop")
                    continue
                args = {}
                if (name := _get_input_name(assigned.member, skill)) and variable.member:
                    args[name] = to_template(variable.member)
                if (name := _get_input_name(value, skill)) and name not in args:
                    args |= _infer_argument(goal, variable, name, skill, manifest)
                if achiever := _build_achiever(goal, skill, args, rejections):
                    yield achiever


def _get_input_name(value: Template, skill: Skill) -> str | None:
    """Return the input of `skill` to which `value` refers as a whole, if any."""
    is_input = isinstance(value, Reference) and not value.fields and value.name in skill.input_schema
    return value.name if is_input else None


def _infer_argument(
    goal: Expression, variable: Variable, name: str, skill: Skill, manifest: Manifest
) -> dict[str, Template]:
    """Return `{name: value}` for the input that is assigned to `variable`, or `{}` if `goal` does not determine it.

    The value is the operand in `goal`, else the only value that satisfies `goal`, else the setpoint's initial value.
    """
    input_type = skill.input_schema[name]
    if isinstance(goal, Compare) and not variable.fields and variable in (goal.left, goal.right):
        operand = goal.right if goal.left == variable else goal.left
        if not reads_state(to_template(operand)) and goal.operator in {"==", "<=", ">="}:
            if goal.operator != "==" and input_type.enum:
                return {name: _find_nearest_enum_value(goal, variable, input_type)}
            return {name: to_template(strip_units(coerce_units(operand, variable.declared), input_type))}
    domain = [True, False] if input_type.type == "boolean" else input_type.enum or []
    solutions = _filter_solutions(goal, variable, input_type, domain)
    if len(solutions) != 1 and skill.name in manifest.capabilities:
        solutions = _filter_solutions(goal, variable, input_type, [manifest.capabilities[skill.name].initial])
    if not solutions and input_type.type == "integer" and isinstance(goal, Compare) and goal.operator != "!=":
        bounds = [term.value for term in walk_expression(goal) if isinstance(term, Constant) and is_number(term.value)]
        candidates = [int(bound) + offset for bound in bounds for offset in (0, 1, -1)]
        solutions = _filter_solutions(goal, variable, input_type, candidates)[:1]
    return {name: solutions[0]} if len(solutions) == 1 else {}


def _find_nearest_enum_value(goal: Compare, variable: Variable, input_type: ValueType) -> Template:
    solutions = _filter_solutions(goal, variable, input_type, sorted(input_type.enum or []))
    is_lower_bound = (goal.operator == ">=") == (goal.left == variable)
    return solutions[0 if is_lower_bound else -1] if solutions else None


def _filter_solutions(
    goal: Expression, variable: Variable, input_type: ValueType, candidates: list[Template]
) -> list[Template]:
    """Return the `candidates` that satisfy `goal` when assigned to `variable`."""
    target = Variable(variable.name, variable.member)
    return [
        value
        for value in candidates
        if value is not None
        and regress_condition(goal, [(target, coerce_units(to_expression(value), input_type))]) == TRUE
    ]


def _build_achiever(
    goal: Expression, skill: Skill, args: dict[str, Template], rejections: list[str]
) -> Achiever | None:
    for name, input_type in skill.input_schema.items():
        if name not in args and input_type.is_required and input_type.enum and len(input_type.enum) == 1:
            args[name] = input_type.enum[0]
    validator = ValueValidator(on_reference=lambda *_: None)
    validator.validate_fields(args, skill.input_schema)
    residual = regress_condition(goal, ground_effects(skill, args))
    if residual in (FALSE, goal) or reads_state(args):
        return None
    for diagnostic in validator.diagnostics:
        is_missing = diagnostic.code == "missing_argument"
        reason = f"the goal does not determine its input {diagnostic.path}" if is_missing else diagnostic.message
        rejections.append(f"for {skill.name}, {reason.removesuffix('.')}")
    return None if validator.diagnostics else Achiever(skill, args, is_guaranteed=residual == TRUE)
