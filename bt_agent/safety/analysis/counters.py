"""Bound the names that a `let` computes from themselves, such as `n + 1` or `xs + [x]`, by the loops around it."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import MAX_STEPS
from bt_agent.expressions.operators import MAX_MAGNITUDE
from bt_agent.expressions.syntax import Arithmetic, Conditional, Expression, walk_expression
from bt_agent.expressions.type_algebra import convert_bounds, create_number_type, create_type, get_bounds, is_numeric
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.machines import find_cycle
from bt_agent.safety.analysis.type_inference import join_types, widen_type
from bt_agent.tree.nodes import StateMachine

# A list takes several steps for each item. Text has no bound on its length.
_MAX_SAFE_EXTENTS = {"integer": MAX_MAGNITUDE, "number": MAX_MAGNITUDE, "list": MAX_STEPS // 50, "string": 0}


class UpdateTotals(NamedTuple):
    """The maximum number of updates between two resets of a counter, and the most that they subtract and add."""

    update_count: float = 0
    decrease: float = 0
    increase: float = 0

    def add_updates(self, count: float, increment: ValueType | None) -> "UpdateTotals":
        low, high = _get_extent(increment) if increment else (0, 0)
        decrease, increase = (count * amount if count and amount > 0 else 0 for amount in (-low, high))
        return UpdateTotals(self.update_count + count, self.decrease + decrease, self.increase + increase)

    def join_totals(self, other: "UpdateTotals") -> "UpdateTotals":
        return UpdateTotals(*map(max, self, other))


@dataclass(slots=True)
class CounterSummary:
    """A counter has one constant definition for each of its values or, once it `is_widened`, one for its range."""

    totals: UpdateTotals = field(default_factory=UpdateTotals)  # The maximum over all calls of the tree.
    # By the index of each computed constant: the fewest updates that give it.
    depths: dict[int, int] = field(default_factory=dict)
    is_widened: bool = False
    range_index: int | None = None
    increment: ValueType | None = None  # Covers what each update adds.

    def compute_range(self, start: ValueType | None) -> ValueType | None:
        """Return the type of every value that the updates can give, from any `start`."""
        increment = self.increment
        if start and increment and start.type == increment.type == "list":
            length = _get_extent(start)[1] + self.totals.increase
            items = join_types([each.items for each in (start, increment) if each.max_items != 0])
            return create_type("list", items=items, max_items=int(length) if length < math.inf else None)
        if start and increment and is_numeric(start) and is_numeric(increment) and not increment.unit_variants:
            with suppress(EvaluationError):
                low, high = convert_bounds(start, increment.units)
                bounds = low - self.totals.decrease, high + self.totals.increase
                units = {"units": increment.units, "has_explicit_units": increment.has_explicit_units}
                return create_number_type(bounds, start.type == increment.type == "integer", **units)
        return widen_type(join_types([start, increment]))


def count_executions(node: IRNode, boundaries: Collection[IRNode]) -> float:
    """Return how often `node` can start during one run of the nearest of `boundaries` above it."""
    count = 1.0
    while node.parent and node not in boundaries:
        factor = _count_starts(node.parent, node)
        count, node = count * (factor if factor < 1e100 else math.inf) if count and factor else 0, node.parent
    return count


def is_additive(expression: Expression, name: str) -> bool:
    """Return whether `expression` is `$name` plus an amount whose type does not depend on it."""
    match expression:
        case Conditional(then, _, otherwise):
            return is_additive(then, name) and is_additive(otherwise, name)
        case Arithmetic(left, "+" | "-", right) if not _reads_name(right, name):
            return is_additive(left, name)
        case Arithmetic(left, "+", right) if not _reads_name(left, name):
            return is_additive(right, name)
    return expression == Reference(name)


def create_zero_type(declared: ValueType | None) -> ValueType | None:
    """Return the type of zero, or of the empty list; None if `declared` has neither."""
    if declared and is_numeric(declared):
        return create_number_type((0, 0), True, units=declared.units, has_explicit_units=declared.has_explicit_units)
    return create_type("list", max_items=0) if declared and declared.type == "list" else None


def extrapolate_type(
    current: ValueType | None, infer_next: Callable[[ValueType | None], ValueType | None]
) -> ValueType | None:
    """Return the type of the next value after any number of updates. A bound that grows twice is dropped."""
    result = infer_next(current)
    for is_last in (False, True):
        if not (current and result and (joined := join_types([current, result]))):
            break
        (low, high), (next_low, next_high) = _get_extent(current), _get_extent(joined)
        if (low, high) == (next_low, next_high):
            break
        dropped = ["min"] * (next_low < low) + ["max", "max_items"] * (next_high > high)
        current = joined.model_copy(update=dict.fromkeys(dropped)) if is_last else joined
        result = infer_next(current)
    return result


def can_overflow(declared: ValueType | None) -> bool:
    """Return whether computing a value of the type `declared` may exceed a size limit of the evaluator."""
    return declared is None or max(map(abs, _get_extent(declared))) > _MAX_SAFE_EXTENTS.get(declared.type, math.inf)


def _count_starts(parent: IRNode, child: IRNode) -> float:
    """Return how often one run of `parent` can start `child`."""
    if parent.has_variants or not parent.ast.repeats_children:
        return 1
    if isinstance(parent.ast, StateMachine):
        return parent.iterations[1] + 1 if find_cycle(parent.ast) else 1
    if not parent.ast.can_preempt:
        return parent.iterations[1]
    is_last = len(parent.children) == len(parent.ast.get_children()) and child is parent.children[-1]
    return 1 if is_last and not any(each.can_block_again for each in parent.children[:-1]) else math.inf


def _get_extent(declared: ValueType) -> tuple[float, float]:
    """Return the bounds of a number, or of the length of a list."""
    if declared.type == "list":
        return 0, math.inf if declared.max_items is None else declared.max_items
    return get_bounds(declared)


def _reads_name(expression: Expression, name: str) -> bool:
    return any(isinstance(term, Reference) and term.name == name for term in walk_expression(expression))
