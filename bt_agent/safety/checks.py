"""The checks on one call. The gate applies them to the concrete state, the validator to abstract states."""

import math
import shlex
from collections.abc import Collection, Iterator

from bt_agent.diagnostics import Diagnostic, DiagnosticCode, SpeakableMessage
from bt_agent.expressions.quantities import attach_units, detach_units
from bt_agent.expressions.syntax import Constant, Expression, Variable, walk_expression
from bt_agent.expressions.values import (
    UNKNOWN,
    Reference,
    Scope,
    State,
    Value,
    format_state_key,
    format_value,
    is_number,
    replace_aliases,
)
from bt_agent.manifest.manifest import Manifest, Rule
from bt_agent.manifest.skills import Skill
from bt_agent.manifest.state import Capability

_MAX_WAYPOINTS = 6


def build_call_scope(skill: Skill, args: Scope) -> dict[str, Value]:
    """Return the scope for the conditions and effects of `skill`. An input that `args` omits is null."""
    scope = {name: args.get(name) for name in skill.input_schema}
    for name, declared in skill.input_types_with_units.items():
        scope[name] = attach_units(scope[name], declared)
    return scope


def find_read_keys(manifest: Manifest, condition: Expression, scope: Scope) -> list[str]:
    """Return the state keys that `condition` may read."""
    variables = (term for term in walk_expression(condition) if isinstance(term, Variable))
    return list(dict.fromkeys(key for variable in variables for key in _iter_keys(manifest, variable, scope)))


def _iter_keys(manifest: Manifest, variable: Variable, scope: Scope) -> Iterator[str]:
    index = variable.member
    member = (
        index.value if isinstance(index, Constant) else index.get_value(scope) if isinstance(index, Reference) else 0
    )
    if isinstance(index, (Constant, Reference)) and isinstance(member, (str, int, float)):
        key = format_state_key(variable.name, replace_aliases(member, variable.aliases or {}))
        yield from [key] if key in manifest.variables_by_key else []
    else:
        yield from (key for key, _ in manifest.iter_members(variable.name))


def find_read_arguments(condition: Expression, scope: Scope) -> dict[str, Value]:
    """Return the value of each reference in `condition`, by its text."""
    references = (term for term in walk_expression(condition) if isinstance(term, Reference))
    return {str(term): detach_units(term.get_value(scope)) for term in references}


class RuleIndex:
    """A manifest's rules, indexed by the state keys that they read."""

    def __init__(self, manifest: Manifest) -> None:
        self._rules = manifest.rules
        self._indexes_by_key: dict[str, list[int]] = {}
        for index, rule in enumerate(manifest.rules):
            for key in find_read_keys(manifest, rule.always, {}):
                self._indexes_by_key.setdefault(key, []).append(index)

    def find_rules(self, keys: Collection[str]) -> list[Rule]:
        """Return the rules that read any of `keys`, in manifest order."""
        indexes = {index for key in keys for index in self._indexes_by_key.get(key, ())}
        return [self._rules[index] for index in sorted(indexes)]


def is_step_allowed(capability: Capability, old: Value, new: float) -> bool:
    """Return whether the step from `old` to `new` is within `max_delta`, allowing only for floating-point rounding."""
    if capability.max_delta is None:
        return True
    return is_number(old) and abs(new - old) <= capability.max_delta + 4 * math.ulp(max(abs(old), abs(new)))


def format_step_error(capability: Capability, old: Value, new: float) -> SpeakableMessage:
    """Return the message, with a fix hint, for a step from `old` to `new` that exceeds `max_delta`."""
    max_delta, new = capability.max_delta or math.inf, detach_units(new)
    limit = f"{format_value(max_delta)} {capability.units}".strip()
    if not is_number(old):
        cause = f"{capability.id} is unknown, so a step to {format_value(new)} may exceed the max_delta of {limit}"
        stop_value = capability.stop_value
        alternative = "" if stop_value is None else f", or set it to {format_value(stop_value)} first"
        text = f"{cause}. Correct the value with bt-agent state{alternative}."
        return SpeakableMessage(text, "{:unknown}", capability.id)
    stride = math.copysign(max(math.floor(max_delta), 1) if capability.type == "integer" else max_delta, new - old)
    waypoints: list[float] = []
    while (
        not is_step_allowed(capability, waypoints[-1] if waypoints else old, new) and len(waypoints) <= _MAX_WAYPOINTS
    ):
        waypoints.append(float(f"{old + stride * (len(waypoints) + 1):.12g}"))
    ramp = ", then ".join(map(format_value, waypoints[:_MAX_WAYPOINTS]))
    ramp += " and so on" if len(waypoints) > _MAX_WAYPOINTS else ""
    fix_hint = "Use smaller steps." if capability.enum else f"First set it to {ramp}."
    return SpeakableMessage(
        f"{capability.id} goes from {format_value(old)} to {format_value(new)}, a step of {abs(new - old):.12g}; "
        f"max_delta is {limit}. {fix_hint}",
        "{:subject} cannot go from {:value} to {:value} at once. The largest change is {:value}",
        capability.id,
        old,
        (new, capability),
        (max_delta, capability),
    )


def format_values(values: State) -> str:
    """Format up to six `values`, as in `holding false and at unknown`."""
    return " and ".join(f"{key} {format_value(value)[:80]}" for key, value in list(values.items())[:6])


def format_rule(rule: Rule) -> str:
    """Format the condition of `rule`, followed by its message in parentheses."""
    return f"{rule.always} ({rule.message.rstrip('.')})" if rule.message else str(rule.always)


def build_violation(
    manifest: Manifest,
    skill: Skill,
    args: Scope,
    constraint: Expression | Rule,
    values: State,
    cause: str = "",
    fix_hint: str = "",
) -> Diagnostic:
    """Return the error for a precondition or rule that `values` violate. The clause `cause` says how they arise."""
    values_clause = f" with {format_values(values)}" if values else ""
    code: DiagnosticCode
    if isinstance(constraint, Rule):
        code = "rule_violated"
        text = f"The rule {format_rule(constraint)} may be violated: {cause}{skill.name} would end{values_clause}."
    else:
        code = "precondition_unmet"
        text = f"{skill.name} needs {constraint}, but {cause}{skill.name if cause else 'it'} would run{values_clause}."
    text = f"{text} {fix_hint or _format_fix_hint(manifest, skill, values, not cause)}"
    violation = (skill.name, args, constraint, None if cause else values)
    return Diagnostic(code, SpeakableMessage(text, "{:violation} {}", violation, fix_hint))


def _format_fix_hint(manifest: Manifest, skill: Skill, values: State, are_present: bool) -> str:
    """Return the fix. An operator can correct `values` only if they `are_present`, not predicted."""
    variables = {key: manifest.variables_by_key[key] for key in values if key in manifest.variables_by_key}
    names = {key.partition("[")[0] for key in variables}
    current_values = {format_value(value) for value in values.values()}
    setters = [
        other.name
        for other in manifest.skills.values()
        if other is not skill
        if any(
            target.name in names and format_value(value) not in current_values
            for target, value in other.effects.items()
        )
    ]
    unknown_keys = [key for key, variable in variables.items() if values[key] is UNKNOWN and not variable.is_sensed]
    correction = f" {format_correction_hint(unknown_keys[0])}" if unknown_keys and are_present else ""
    if setters:
        return f"Let {' or '.join(setters[:4])} succeed first, or test for it with check or if.{correction}"
    return f"Test for it first with check or if.{correction}" if variables else "Change the arguments."


def format_correction_hint(key: str) -> str:
    """Return the instruction for overriding the unknown believed variable `key`."""
    option = shlex.quote(f"{key}=VALUE")
    text = f"If {key} stays unknown, check the robot and run: bt-agent state -m MANIFEST --set {option}"
    return SpeakableMessage(text, "{:unknown}", key)
