"""Check that two typed expressions may be compared, or one assigned to the other."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from bt_agent.diagnostics import Diagnostic, suggest_name
from bt_agent.expressions.operator_types import require_single_units, require_type
from bt_agent.expressions.syntax import Constant, Expression, Operator, Variable
from bt_agent.expressions.type_algebra import (
    get_bounds,
    get_unit_variants,
    is_indeterminate,
    is_numeric,
    to_quantity_type,
)
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import find_unit_mismatch, has_offset, is_same_units


class Operand(NamedTuple):
    source: Expression | str  # An expression, or the label of what is assigned to.
    type: ValueType | None


def find_assignment_errors(target: Operand, value: Operand) -> Iterator[Diagnostic]:
    yield from _find_mismatch(target, value)
    yield from _find_explicit_units(target, value)


def find_comparison_errors(left: Operand, comparator: Operator, right: Operand) -> Iterator[Diagnostic]:
    """Yield the errors in `left comparator right`. May also raise EvaluationError."""
    if comparator == "in":
        yield from _find_membership_errors(left, right)
        return
    is_equality = comparator in {"==", "!="}
    for source, actual in () if is_equality else (left, right):
        if source == Constant(None) or not (is_indeterminate(actual) or is_numeric(to_quantity_type(actual))):
            comparison = f"{left.source} {comparator} {right.source}"
            yield Diagnostic("wrong_type", f"In {comparison}, {source} is not a number. Use == or !=.")
            return
    if not is_equality:
        left, right = (each._replace(type=to_quantity_type(each.type)) for each in (left, right))
    first, second = (right, left) if isinstance(left.source, Constant) else (left, right)
    yield from _find_mismatch(first, second, checks_enum=is_equality)
    yield from find_state_units_errors(left, right)
    for own, other in ((left.type, right.type), (right.type, left.type)):
        if other and other.unit_variants and own and not own.units and get_bounds(own) != (0, 0):
            require_single_units(other)


def find_state_units_errors(left: Operand, right: Operand) -> Iterator[Diagnostic]:
    """Reject explicit units beside state that declares none, whose magnitude may be in any units."""
    for own, other in ((left, right), (right, left)):
        if isinstance(own.source, Variable):
            yield from _find_explicit_units(own, other)


def may_fail_to_convert(left: Operand, right: Operand) -> bool:
    """Return whether comparing operands that have no type error may still meet units that do not convert."""
    if Constant(None) in (left.source, right.source):
        return False
    first, second = _list_units(left.type), _list_units(right.type)
    return any(
        one is None or other is None or (not is_same_units(one, other) and (has_offset(one) or has_offset(other)))
        for one, other in product(first, second)
    )


def _list_units(declared: ValueType | None) -> list[str | None]:
    """Return the units in a value of the type `declared`. None stands for any units."""
    if declared is None or declared.type == "any":
        return [None]
    if declared.type == "list":
        return [] if declared.max_items == 0 else _list_units(declared.items)
    nested = [units for field_type in declared.field_types.values() for units in _list_units(field_type)]
    return [*nested, *filter(None, get_unit_variants(to_quantity_type(declared) or declared))]


def _find_membership_errors(item: Operand, container: Operand) -> Iterator[Diagnostic]:
    if container.type and container.type.type == "string":
        require_type(item.type, {"string"}, "text, to be found in text")
    elif container.type and container.type.type not in {"list", "any"}:
        cause = f"In {item.source} in {container.source}, {container.source} is not a list"
        yield Diagnostic("wrong_type", f"{cause}. Write [a, b], or use ==.")
    elif container.type:
        yield from _find_mismatch(Operand(f"an item of {container.source}", container.type.items), item)


def _find_mismatch(first: Operand, second: Operand, checks_enum: bool = True) -> Iterator[Diagnostic]:
    (subject, expected), (other, actual) = first, second
    if expected is None or actual is None:
        return
    if is_numeric(expected) != is_numeric(actual):
        expected, actual = to_quantity_type(expected) or expected, to_quantity_type(actual) or actual
    allowed = expected.enum if checks_enum and not (expected.is_inferred or actual.units) else None
    names = {expected.type, actual.type}
    if not (len(names) == 1 or "any" in names or names in ({"integer", "number"}, {"pose", "object"})):
        yield Diagnostic("wrong_type", f"{subject} is of the type {expected.type}, but {other} is {actual.type}.")
    elif units := find_unit_mismatch(expected, actual):
        cause = f"{subject} is in {units[0]}, but {other} is in {units[1]}"
        yield Diagnostic("wrong_type", f"{cause}, which cannot be converted to that.")
    elif allowed and isinstance(other, Constant) and other.value not in allowed:
        member = expected.members.get(other.value)
        fix_hint = f"write {member.name!r}." if member else suggest_name(other.value, allowed)
        yield Diagnostic("out_of_range", f"{subject} can never be {other}; {fix_hint}")


def _find_explicit_units(plain: Operand, other: Operand) -> Iterator[Diagnostic]:
    is_plain = plain.type and is_numeric(plain.type) and not plain.type.units
    if is_plain and (actual := to_quantity_type(other.type)) and actual.has_explicit_units:
        cause = f"{plain.source} declares no units, but {other.source} is in {actual.units}"
        yield Diagnostic("wrong_type", f"{cause}. Give a plain number, or declare the units.")
