"""Lower a tree's conditions to abstract conditions."""

from dataclasses import replace

from bt_agent.expressions.syntax import And, Compare, Expression, Not, Or
from bt_agent.expressions.values import Reference
from bt_agent.safety.analysis.definitions import ConstantDefinition
from bt_agent.safety.analysis.formulas import check_expression, may_read_null
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.narrowing import AbstractCondition
from bt_agent.safety.analysis.symbol_table import SymbolTable
from bt_agent.safety.analysis.type_inference import may_contain_null
from bt_agent.safety.checks import find_read_keys
from bt_agent.safety.symbolic_values import ANY_VALUE, to_symbolic

INVALID_CONDITION = Reference("invalid")  # Replaces a condition that has type errors; it may be true or false.


def build_condition(node: IRNode, expression: Expression, symbols: SymbolTable) -> AbstractCondition:
    """Report the errors in `expression` at `node`, and return it with its references resolved through `symbols`."""
    if cached := symbols.summary.closed_conditions.get(expression):
        return cached
    summary, terms = symbols.summary, symbols.summary.get_terms(expression)
    checked = check_expression(node, expression, symbols)
    if checked.errors:
        return AbstractCondition(INVALID_CONDITION, {INVALID_CONDITION.name: ANY_VALUE}, [])
    scope = {each.name: to_symbolic(symbols.values.get(each.name, each)) for each in terms.references}
    predicate_slots = _track_predicates(terms.resolved, symbols) if scope and not checked.can_fail else {}
    keys = find_read_keys(symbols.manifest, terms.resolved, scope) if terms.variables else []
    condition = AbstractCondition(terms.resolved, scope, keys, predicate_slots, can_fail=checked.can_fail)
    if not (terms.has_operations and terms.variables) and not may_read_null(expression, symbols):
        condition.unknown_sources = [key for key in keys if not symbols.manifest.variables_by_key[key].is_sensed]
    for name in (scope.keys() & summary.constant_names) - symbols.types.keys() - symbols.values.keys():
        values = [
            each.value if isinstance(each, ConstantDefinition) else ANY_VALUE for each in summary.definitions[name]
        ]
        condition.name_slots[name] = symbols.track_name(name), dict(enumerate(values))
    if not scope:
        summary.closed_conditions[expression] = condition
    return condition


def _track_predicates(expression: Expression, symbols: SymbolTable) -> dict[Expression, str]:
    """Return a slot for each atom over symbolic inputs and outputs, so that testing it twice gives one result."""
    if isinstance(expression, (And, Or, Not)):
        operands = (expression.operand,) if isinstance(expression, Not) else expression.operands
        return {atom: slot for each in operands for atom, slot in _track_predicates(each, symbols).items()}
    terms = symbols.summary.get_terms(expression)
    names = {reference.name for reference in terms.references}
    if (
        not names
        or terms.variables
        or terms.builtin_types
        or names & symbols.values.keys()
        or names & symbols.summary.constant_names
        or any(name in symbols.types and not symbols.types[name] for name in names)
    ):
        return {}
    # An ordering of a null value is neither true nor false.
    is_equality = isinstance(expression, Compare) and expression.operator in ("==", "!=") and not terms.has_operations
    types = map(symbols.infer_reference_type, terms.references)
    if not is_equality and any(map(may_contain_null, types)):
        return {}
    if isinstance(expression, Compare) and expression.operator == "!=":
        expression = replace(expression, operator="==")
    return {expression: symbols.track_predicate(expression, names)}
