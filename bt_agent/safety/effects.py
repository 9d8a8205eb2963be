"""Compute the state changes of a call for each outcome."""

from collections.abc import Iterator

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import compute_value, evaluate_expression, get_state_key
from bt_agent.expressions.strictness import iter_required_variables
from bt_agent.expressions.syntax import TRANSFORMS, Constant, Expression, Variable, walk_expression
from bt_agent.expressions.templates import (
    Formula,
    contains_unknown,
    find_placeholders,
    find_references,
    has_formula,
    map_placeholders,
    to_expression,
)
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import UNKNOWN, Reference, Scope, State, Template, Value, format_state_key
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import UNCHANGED, Effects, Skill
from bt_agent.safety.checks import find_read_keys
from bt_agent.safety.symbolic_values import ANY_VALUE, SymbolicValue, is_symbolic

# New values by state key. Unlike in a state, a value may be `UNKNOWN`.
Changes = dict[str, Value]


def compute_success_changes(manifest: Manifest, skill: Skill, state: State, scope: Scope) -> Changes:
    """Return the changes on success. `state` is from dispatch; `scope` has the inputs and any outputs."""
    return compute_changes(manifest, skill.effects, state, scope)


def compute_failure_changes(manifest: Manifest, skill: Skill, state: State, scope: Scope) -> Changes:
    """Return the changes on failure or cancel. Each effect's target is unknown unless `on_failure` covers it."""
    invalidated = {target: UNKNOWN for target in skill.effects if target not in skill.on_failure}
    changes = compute_changes(manifest, invalidated, state, scope)
    for target in skill.on_failure if changes else ():
        changes.pop(get_state_key(target, state, scope) or "", None)
    explicit = {target: value for target, value in skill.on_failure.items() if value != UNCHANGED}
    return changes | compute_changes(manifest, explicit, state, scope)


def compute_changes(manifest: Manifest, effects: Effects, state: State, scope: Scope) -> Changes:
    """Evaluate `effects`. An unknown or symbolic index affects every member, and a null index affects none.

    A formula that fails, or a value that is not of the variable's type, leaves the variable unknown.
    """
    changes: Changes = {}
    for target, template in effects.items():
        member = _evaluate_index(manifest, target.member, state, scope) if target.member else None
        if member is UNKNOWN or isinstance(member, SymbolicValue):
            value = UNKNOWN if member is UNKNOWN else ANY_VALUE
            changes |= {key: value for key, _ in manifest.iter_members(target.name)}
        elif (key := format_state_key(target.name, member)) in manifest.variables_by_key:
            try:
                value, errors = _evaluate_effect(manifest, target, template, state, scope)
                changes[key] = UNKNOWN if errors else value
            except EvaluationError:
                changes[key] = UNKNOWN
    return changes


def find_effect_errors(manifest: Manifest, skill: Skill, state: State, scope: Scope) -> Iterator[Diagnostic]:
    """Yield an error for each effect whose formula fails, or that takes believed state out of its type."""
    for effects in (skill.effects, skill.on_failure):
        for target, template in effects.items():
            if not _can_be_invalid(skill, target, template):
                continue
            subject = f"The effect of {skill.name} on {target} is invalid"
            try:
                if _is_computed(target.member):
                    _check_index(manifest, target, state, scope)
                _, errors = _evaluate_effect(manifest, target, template, state, scope)
            except EvaluationError as error:
                yield Diagnostic(error.diagnostic.code, f"{subject}. {error}")
                continue
            if effects is skill.effects and not manifest.state[target.name].is_sensed:
                yield from (Diagnostic(error.code, f"{subject}: {error.message}") for error in errors)


def has_formula_effects(skill: Skill) -> bool:
    """Return whether `find_effect_errors` may reject a call of `skill`."""
    effects = (*skill.effects.items(), *skill.on_failure.items())
    return any(_can_be_invalid(skill, target, template) for target, template in effects)


def find_effect_read_keys(manifest: Manifest, skill: Skill, scope: Scope) -> list[str]:
    """Return the state keys that the values of the effects of `skill` may read."""
    if not skill.has_relative_effects:
        return []
    templates = [*skill.effects.values(), *skill.on_failure.values()]
    return find_read_keys(manifest, to_expression(list(find_placeholders(templates))), scope)


def _evaluate_index(manifest: Manifest, index: Expression, state: State, scope: Scope) -> Value:
    is_open = _is_computed(index) and _reads_symbolic(manifest, index, state, scope)
    return ANY_VALUE if is_open else evaluate_expression(index, state, scope)


def _check_index(manifest: Manifest, target: Variable, state: State, scope: Scope) -> None:
    member = compute_value(target.member, state, scope) if target.member else None
    if member not in (None, UNKNOWN) and format_state_key(target.name, member) not in manifest.variables_by_key:
        raise EvaluationError("out_of_range", f"{member!r} is not a {manifest.state[target.name].per}.")


def _evaluate_effect(
    manifest: Manifest, target: Variable, template: Template, state: State, scope: Scope
) -> tuple[Value, list[Diagnostic]]:
    """Return the value in the units of `target`, and its type errors. Raises EvaluationError."""

    def evaluate_placeholder(placeholder: Reference | Formula) -> Value:
        if isinstance(placeholder, Reference):
            return placeholder.get_value(scope)
        if not _reads_symbolic(manifest, placeholder.expression, state, scope):
            return compute_value(placeholder.expression, state, scope)
        required = iter_required_variables(placeholder.expression, is_deep=True)
        is_unknown = any(each.member is None and state.get(each.name) is UNKNOWN for each in required)
        return UNKNOWN if is_unknown else ANY_VALUE

    value, validator = map_placeholders(template, evaluate_placeholder), ValueValidator()
    declared = manifest.state[target.name]
    if contains_unknown(value) or (value is None and isinstance(template, Reference) and not declared.optional):
        return UNKNOWN, []  # An omitted input says nothing about the variable.
    value = validator.validate_value(value, declared, target.name)
    return value, validator.diagnostics if validator.diagnostics and not is_symbolic(value) else []


def _can_be_invalid(skill: Skill, target: Variable, template: Template) -> bool:
    """Return whether the effect computes its index or value, or reads an input that `target` may be unable to hold."""
    if _is_computed(target.member) or has_formula(template):
        return True
    if isinstance(template, Reference) and not template.fields and (actual := skill.input_schema.get(template.name)):
        return target.declared is not None and not _is_subtype(actual, target.declared)
    return any(reference.name in skill.input_schema for reference in find_references(template))


def _is_subtype(actual: ValueType, expected: ValueType) -> bool:
    """Return whether every value of `actual`, null aside, is certainly one of `expected`."""
    if any(getattr(actual, key) != getattr(expected, key) for key in ("type", "units", "items", "max_items", "fields")):
        return False
    is_above_min = expected.min is None or (actual.min is not None and actual.min >= expected.min)
    is_below_max = expected.max is None or (actual.max is not None and actual.max <= expected.max)
    is_member = expected.enum is None or (actual.enum is not None and set(actual.enum) <= set(expected.enum))
    return is_above_min and is_below_max and is_member


def _reads_symbolic(manifest: Manifest, expression: Expression, state: State, scope: Scope) -> bool:
    """Return whether `expression` reads a symbolic value of the validator, or tf, which the validator lacks."""
    if TRANSFORMS.key not in state and TRANSFORMS in walk_expression(expression):
        return True
    values = [term.get_value(scope) for term in walk_expression(expression) if isinstance(term, Reference)]
    return is_symbolic(values + [state.get(key) for key in find_read_keys(manifest, expression, scope)])


def _is_computed(index: Expression | None) -> bool:
    return not isinstance(index, Constant | Reference | Variable | None)
