"""Find a number of the goal that a plan has changed: by dropping its units, or by replacing it with a limit."""

from collections.abc import Iterator
from math import isclose

from bt_agent.expressions.quantities import convert_quantity, get_units
from bt_agent.expressions.types import SECONDS_TYPE, ValueType
from bt_agent.expressions.units import can_convert_units
from bt_agent.expressions.values import Template, Value, format_value, is_number
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.matching import find_quantities
from bt_agent.tree.nodes import Call, Node, Timeout, Wait, WaitUntil
from bt_agent.tree.rendering.labels import format_label


def find_changed_quantities(written: Node, goal: str, registry: FunctionRegistry) -> list[str]:
    """Return a description of each changed number."""
    if not (quantities := find_quantities(goal)):
        return []
    used = {float(number) for node in written.walk_subtree() for number in find_quantities(format_label(node))}
    doubts = []
    for target, value, declared in _iter_numeric_arguments(written, registry):
        # A word after a number is parsed as units only if it matters, as that may import Pint.
        is_limit = value in {declared.min, declared.max}
        if not (is_limit or abs(value) in quantities):
            continue
        requests = [(each, _convert_request(each, declared.units)) for each in quantities]
        if any(requested is not None and isclose(requested, abs(value), rel_tol=0.01) for _, requested in requests):
            continue
        for quantity, requested in requests:
            is_unused = requested is not None and used.isdisjoint({float(quantity), float(requested)})
            is_clamped = is_limit and is_unused and _is_beyond_limit(requested, value, declared)
            if (is_clamped and abs(value) not in quantities) or (requested is not None and quantity == abs(value)):
                given = f"{format_value(value)} {declared.units}".strip()
                doubts.append(f"You said {format_value(quantity)}, but the plan gives {target} {given}.")
                break
    return list(dict.fromkeys(doubts))


def _convert_request(quantity: Value, units: str) -> Value:
    """Return `quantity` in `units`, or None if it measures something else. With no `units`, any number may be meant."""
    if not (units and get_units(quantity)):
        return quantity
    return convert_quantity(quantity, units) if can_convert_units(get_units(quantity), units) else None


def _is_beyond_limit(requested: float, limit: float, declared: ValueType) -> bool:
    """`requested` has no sign. A minimum of 0 therefore has nothing beyond it."""
    return requested > abs(limit) if limit == declared.max or limit < 0 else requested < limit


def _iter_numeric_arguments(root: Node, registry: FunctionRegistry) -> Iterator[tuple[str, float, ValueType]]:
    for node in root.walk_subtree():
        if isinstance(node, Wait | Timeout | WaitUntil):
            yield from _iter_numbers(
                node.key, node.timeout if isinstance(node, WaitUntil) else node.seconds, SECONDS_TYPE
            )
        elif isinstance(node, Call) and (function := registry.get_function(node.target)):
            for name, value in node.args.items():
                yield from _iter_numbers(node.target, value, function.inputs.get(name))


def _iter_numbers(target: str, value: Template, declared: ValueType | None) -> Iterator[tuple[str, float, ValueType]]:
    if declared and isinstance(value, dict):
        for name, part in value.items():
            yield from _iter_numbers(target, part, declared.field_types.get(name))
    elif declared and isinstance(value, list):
        for item in value:
            yield from _iter_numbers(target, item, declared.items)
    elif declared and is_number(value) and not get_units(value):
        yield target, value, declared
