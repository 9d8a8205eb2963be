"""Find the rules that make the goal of an `achieve` impossible."""

from itertools import pairwise

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.quantities import get_units, parse_quantity
from bt_agent.expressions.syntax import And, Compare, Constant, Expression, Variable, walk_expression
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Scope, Value, is_number
from bt_agent.manifest.manifest import Manifest, Rule
from bt_agent.safety.analysis.domain import BitsetDomain
from bt_agent.safety.analysis.narrowing import AbstractCondition, has_operations
from bt_agent.safety.checks import RuleIndex, find_read_keys, format_rule
from bt_agent.safety.symbolic_values import ANY_VALUE


def check_goal(manifest: Manifest, goal: AbstractCondition) -> Diagnostic | None:
    """Return an error if no state satisfies both `goal` and the rules."""
    rules = [f"the rule {format_rule(rule)}" for rule in _find_contradicting_rules(manifest, goal)]
    message = f"{goal.expression} cannot hold without violating {', or '.join(rules)}. Change the condition."
    return Diagnostic("rule_violated", message) if rules else None


def _find_contradicting_rules(manifest: Manifest, goal: AbstractCondition) -> list[Rule]:
    """Return a minimal list of rules that cannot all hold together with `goal`; empty if some state allows both."""
    rule_index, rules = RuleIndex(manifest), list[Rule]()
    keys = set(goal.slots)
    while (related := rule_index.find_rules(keys)) != rules:
        rules = related
        keys.update(key for rule in rules for key in find_read_keys(manifest, rule.always, {}))

    def is_allowed(subset: list[Rule]) -> bool:
        return _is_satisfiable(manifest, And((goal.expression, *(rule.always for rule in subset))), goal.scope)

    if not rules or is_allowed(rules):
        return []
    for rule in list(rules):
        if not is_allowed(remaining := [other for other in rules if other is not rule]):
            rules = remaining
    return rules


def _is_satisfiable(manifest: Manifest, condition: Expression, scope: Scope) -> bool:
    """Return False only if no state satisfies `condition`."""
    terms = list(walk_expression(condition))
    constants = [term.value for term in terms if isinstance(term, Constant)]
    constants += [term.get_value(scope) for term in terms if isinstance(term, Reference)]
    constants += [item for constant in constants if isinstance(constant, list) for item in constant]
    # Sample points around the constants cannot represent arithmetic, or a conversion of units.
    is_sampled = not has_operations(condition) and not any(map(_has_units, constants))
    numbers = sorted(set(filter(is_number, constants))) if is_sampled else []
    # Sample points cannot represent two variables that are compared with each other.
    pairs = [(term.left, term.right) for term in terms if isinstance(term, Compare)]
    variable_groups = (
        [term for side in pair for term in walk_expression(side) if isinstance(term, Variable)] for pair in pairs
    )
    related_names = {variable.name for group in variable_groups if len(group) > 1 for variable in group}
    keys = find_read_keys(manifest, condition, scope)
    domain = BitsetDomain(
        {
            key: _sample_values(
                manifest.variables_by_key[key], [] if key.partition("[")[0] in related_names else numbers
            )
            for key in keys
        }
    )
    return bool(AbstractCondition(condition, scope, keys).partition_state(domain.get_mask(keys), domain).satisfied)


def _has_units(value: Value) -> bool:
    return bool(get_units(parse_quantity(value) if isinstance(value, str) else value))


def _sample_values(declared: ValueType, numbers: list[float]) -> list[Value]:
    """Return values of `declared` that cover every outcome of comparing it with `numbers`."""
    values: list[Value] = [ANY_VALUE]
    if declared.type == "boolean":
        values = [True, False]
    elif declared.type == "string" and declared.enum:
        values = list(declared.enum)
    elif declared.type in {"number", "integer"} and numbers:
        values = [*numbers, *((low + high) / 2 for low, high in pairwise([numbers[0] - 1, *numbers, numbers[-1] + 1]))]
    return [*values, None] if declared.optional else values
