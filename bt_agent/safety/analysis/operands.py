"""Check the operands of one node: its arguments, its settings or its list."""

import math
from typing import NamedTuple

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.syntax import ListLiteral
from bt_agent.expressions.templates import Formula, find_placeholders
from bt_agent.expressions.type_algebra import UNBOUNDED, convert_bounds, is_numeric, to_quantity_type
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Placeholder, Reference, Scope, Template
from bt_agent.safety.analysis.formulas import check_placeholder, infer_template_type
from bt_agent.safety.analysis.ir import ConditionalError, IRNode, get_argument_name
from bt_agent.safety.analysis.symbol_table import SymbolTable
from bt_agent.safety.analysis.type_compatibility import is_subtype
from bt_agent.tree.fields import MAX_SECONDS
from bt_agent.tree.nodes import ForEach

_SECONDS_TYPE = ValueType(type="number", units="s", min=0, max=MAX_SECONDS)
_ATTEMPTS_TYPE, _ITERATIONS_TYPE = ValueType(type="integer", min=1), ValueType(type="integer", min=0)


class CheckedArguments(NamedTuple):
    values: dict[str, Template]  # In canonical form.
    errors: list[Diagnostic]
    symbolic_types: dict[str, list[ValueType | None]]  # By label, for each placeholder that remains in `values`.


def check_arguments(
    node: IRNode, symbols: SymbolTable, args: Scope, schema: dict[str, ValueType], inherits_units: bool = False
) -> CheckedArguments:
    symbolic_types: dict[str, list[ValueType | None]] = {}

    def check_symbolic(placeholder: Reference | Formula, expected: ValueType, label: str) -> None:
        symbolic_types[label] = check_placeholder(node, placeholder, symbols, expected, label, inherits_units)

    def check_known_input(placeholder: Reference | Formula, expected: ValueType, label: str) -> None:
        is_typed = isinstance(placeholder, Reference) and symbols.types.get(placeholder.name)
        is_valid = all(error.path != label for error in validator.diagnostics)
        if is_typed and is_valid and not isinstance(symbols.substitute_constants(placeholder), Reference | None):
            check_placeholder(node, placeholder, symbols, expected, label, inherits_units)

    validator = ValueValidator(check_symbolic, inherits_units)
    values = validator.validate_fields(symbols.substitute_constants(args), schema)
    for error in validator.diagnostics:
        report_value_error(node, error, args, symbols)
    if any(map(symbols.types.get, symbols.values)):  # The type of an input must match, as well as its value.
        ValueValidator(check_known_input).validate_fields(args, schema)
    return CheckedArguments(values, validator.diagnostics, symbolic_types)


def report_value_error(node: IRNode, error: Diagnostic, args: Scope, symbols: SymbolTable) -> None:
    """Report `error`. One in a value that is computed from a name applies only if `node` is reached."""
    formulas = (each for each in find_placeholders(args.get(get_argument_name(error))) if isinstance(each, Formula))
    if any(symbols.summary.get_terms(formula.expression).has_names for formula in formulas):
        node.conditional_errors += (ConditionalError({}, error),)
    else:
        symbols.collector.add_diagnostic(node, error)


def check_seconds(node: IRNode, seconds: Template, symbols: SymbolTable, label: str = "seconds") -> None:
    node.seconds = _compute_interval(node, symbols, seconds, _SECONDS_TYPE, label)


def check_count(node: IRNode, count: Template, symbols: SymbolTable, label: str, needs_bound: bool = True) -> None:
    """Set `node.iterations` from the setting `label`."""
    if count == "forever":
        node.iterations = math.inf, math.inf
        cause = f"{node.kind} forever" if label == "times" else f"{node.kind} has no {label}, so it"
        cause, fix_hint = f"{cause} may never end", f"Give {label} a number"
    else:
        expected = _ATTEMPTS_TYPE if node.kind == "retry" else _ITERATIONS_TYPE
        low, high = _compute_interval(node, symbols, count, expected, label)
        node.iterations = math.ceil(low), high if high == math.inf else math.floor(high)
        cause, fix_hint = f"{count} has no max", "Give its type a max, limit it with min"
    if needs_bound and node.iterations[1] == math.inf:
        report_unbounded(node, symbols, cause, fix_hint)


def check_items(node: IRNode, loop: ForEach, items: Template, symbols: SymbolTable) -> ValueType | None:
    """Check the list of `loop`, which folds to `items`. Return its item type. A symbolic list sets the iterations."""
    if isinstance(loop.items, Reference) and loop.items.name in symbols.types:
        list_types = symbols.check_reference(node, loop.items, None, "in")
    else:
        list_types = (
            check_placeholder(node, items, symbols, None, "in") if isinstance(items, (Reference, Formula)) else []
        )
    if isinstance(items, list):
        for placeholder in find_placeholders(items):
            check_placeholder(node, placeholder, symbols, None, "in")
    elif not isinstance(items, Placeholder) or (
        list_types and all(actual and actual.type not in {"list", "any"} for actual in list_types)
    ):
        symbols.collector.add_error(node, "wrong_type", f"{loop.items} is not a list. Give for_each a list.")
    else:
        lengths = [math.inf if not actual or actual.max_items is None else actual.max_items for actual in list_types]
        max_length = max(lengths, default=1)
        node.iterations = min(_get_min_length(items), max_length), max_length
        node.can_fail_on_entry |= not all(actual and actual.type == "list" for actual in list_types)
        if node.iterations[1] == math.inf:
            report_unbounded(node, symbols, f"{loop.items} may be of any length", "Give its type max_items")
    if isinstance(loop.items, Reference) and loop.items.name in symbols.types:
        declared = next(iter(list_types), None)
    else:
        declared = None if isinstance(items, list) else infer_template_type(loop.items, symbols)
    return declared and declared.items


def report_unbounded(node: IRNode, symbols: SymbolTable, cause: str, fix_hint: str) -> None:
    if not node.is_under_timeout and symbols.manifest.limits.max_duration != "forever":
        symbols.collector.add_error(node, "unbounded", f"{cause}. {fix_hint}, or put a timeout above it.")


def _get_min_length(items: Placeholder) -> int:
    expression = items.expression if isinstance(items, Formula) else None
    return len(expression.items) if isinstance(expression, ListLiteral) else 0


def _compute_interval(
    node: IRNode, symbols: SymbolTable, operand: Template, expected: ValueType, label: str
) -> tuple[float, float]:
    """Return the minimum and the maximum of a numeric `operand`. This ends the selection of a variant."""
    if not isinstance(operand, Placeholder):
        return operand, operand
    values, errors, symbolic_types = check_arguments(node, symbols, {label: operand}, {label: expected})
    symbols.select_definitions({})
    if errors or not symbolic_types.get(label, True):
        return 1, 1
    if label not in symbolic_types:
        return values[label], values[label]
    types = list(map(to_quantity_type, symbolic_types[label]))
    node.can_fail_on_entry |= not all(is_subtype(actual, expected) for actual in types)
    bounds = [convert_bounds(each, expected.units) if each and is_numeric(each) else UNBOUNDED for each in types]
    return max(min(low for low, _ in bounds), expected.min or 0), max(high for _, high in bounds)
