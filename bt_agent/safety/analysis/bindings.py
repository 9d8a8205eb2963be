"""Compute the definitions that a `let` binds."""

from math import prod

from bt_agent.expressions.templates import Formula, find_placeholders, to_expression
from bt_agent.expressions.type_algebra import to_quantity_type
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Template, is_number
from bt_agent.safety.analysis.counters import (
    UpdateTotals,
    can_overflow,
    count_executions,
    create_zero_type,
    extrapolate_type,
    is_additive,
)
from bt_agent.safety.analysis.definitions import ConstantDefinition
from bt_agent.safety.analysis.formulas import check_placeholder, infer_template_type
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.symbol_table import SymbolTable
from bt_agent.safety.analysis.tree_summaries import MAX_DEFINITIONS
from bt_agent.safety.analysis.type_inference import join_types
from bt_agent.tree.nodes import Let

_MAX_UNROLLED_COUNT = 1024  # The interpreter unrolls each loop for as long as a counter takes new values.
_MAX_EXACT_UPDATES = 6  # Of a sum that has too many values to enumerate.
_MAX_CONSTANT_LENGTH = 10_000  # Each `let: {b: [$a, $a]}` doubles the length of a value.


def find_updated_names(let: Let, symbols: SymbolTable) -> list[str]:
    """Return the counters that `let` updates. A loop item of the same name hides a counter."""
    return [name for name in symbols.summary.find_updated_names(let) if name not in symbols.types]


def bind_values(node: IRNode, let: Let, symbols: SymbolTable) -> None:
    """Check the values of `let`, and set the `success_updates` of `node`."""
    values, indexes = symbols.substitute_constants(let.values), {}
    constants = {name: _to_constant(values[name], template) for name, template in let.values.items()}
    for name in find_updated_names(let, symbols):
        indexes[name] = _update_counter(node, name, let.values[name], constants[name], symbols)
    for placeholder in () if node.is_infeasible else find_placeholders(values):
        check_placeholder(node, placeholder, symbols)
    definitions = {
        name: constant or infer_template_type(let.values[name], symbols)
        for name, constant in constants.items()
        if name not in indexes and not node.is_infeasible
    }
    node.set_bindings([*symbols.bind_names(definitions), *symbols.bind_indexes(indexes)])
    parent = node.parent and node.parent.parent if node.selection else node.parent
    if parent and parent.kind == "sequence":
        for name in (definitions.keys() & symbols.summary.counters.keys()) - symbols.types.keys():
            symbols.reset_nodes[name].add(parent)


def _to_constant(value: Template, template: Template) -> ConstantDefinition | None:
    if any(find_placeholders(value)):
        return None
    constant = ConstantDefinition.from_value(value)
    return constant if len(constant.text) <= _MAX_CONSTANT_LENGTH or not any(find_placeholders(template)) else None


def _update_counter(
    node: IRNode, name: str, template: Template, constant: ConstantDefinition | None, symbols: SymbolTable
) -> int:
    """Register an update of the counter `name`, and return the index of the definition that it binds."""
    summary, counter = symbols.summary, symbols.summary.counters[name]
    count = count_executions(node, symbols.reset_nodes[name])
    totals = symbols.update_totals.get(name, UpdateTotals())
    summary.add_totals(name, counted_totals := totals.add_updates(count, None))
    is_sum, index = is_additive(to_expression(template), name), symbols.selection.get(name)
    if index is not None and not counter.is_widened:
        symbols.update_totals[name] = counted_totals
        if (depth := counter.depths.get(index, 0)) >= counter.totals.update_count:
            node.is_infeasible = True
            return index
        if constant is None and isinstance(template, Formula) and symbols.find_constant_error(template):
            return index
        if constant and _can_enumerate(node, name, constant, is_sum, depth, symbols):
            return summary.intern_definition(name, constant, depth + 1)
    # A sum of numbers keeps its first values beside its range, which the interpreter reaches only after them.
    is_delayed = index is not None and (index == counter.range_index or (constant and is_number(constant.value)))
    if not (is_sum and is_delayed):
        summary.widen_counter(name)
    current = to_quantity_type(symbols.join_definitions(summary.read_definitions(name)))

    def infer_next(previous: ValueType | None) -> ValueType | None:
        return infer_template_type(template, symbols, {name: previous})

    increment = infer_next(zero) if is_sum and (zero := create_zero_type(current)) else None
    if increment is None:
        summary.widen_counter(name)
        extrapolated = extrapolate_type(current, infer_next)
        node.can_fail_on_entry |= counter.totals.update_count >= MAX_DEFINITIONS and can_overflow(extrapolated)
        return summary.intern_definition(name, extrapolated)
    symbols.update_totals[name] = totals.add_updates(count, increment)
    summary.add_totals(name, symbols.update_totals[name])
    counter.increment = join_types([counter.increment or increment, increment])
    starts = [
        each
        for index, each in enumerate(summary.definitions[name])
        if index != counter.range_index and not counter.depths.get(index)
    ]
    value_range = counter.compute_range(to_quantity_type(symbols.join_definitions(starts)))
    node.can_fail_on_entry |= increment.type == "list" and can_overflow(value_range)
    return summary.set_range(name, value_range)


def _can_enumerate(
    node: IRNode, name: str, constant: ConstantDefinition, is_sum: bool, depth: int, symbols: SymbolTable
) -> bool:
    """Return whether the counter can keep one definition for each value. Lists that grow in a loop are too many."""
    definitions, totals = symbols.summary.definitions[name], symbols.summary.counters[name].totals
    if constant in definitions:
        return True
    if is_sum and isinstance(constant.value, (list, str)):
        return not any(each.ast.repeats_children for each in node.iter_ancestors()) and totals.update_count < 4
    loop_counts = (min(each.iterations[1], len(definitions) + 1) for each in node.iter_ancestors())
    is_long_sum = is_sum and totals.update_count >= MAX_DEFINITIONS
    if (is_long_sum and depth >= _MAX_EXACT_UPDATES) or prod(loop_counts) > _MAX_UNROLLED_COUNT:
        return False
    return len(definitions) < MAX_DEFINITIONS
