"""Keep the units of a value that is substituted for an input or a state variable.

A plain number takes the declared units where it is bound. For a value that is only known at run time, the expression
`0 m + $value` does the same. Comparisons drop that coercion wherever it changes nothing.
"""

from contextlib import suppress

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.quantities import (
    attach_units,
    convert_constant,
    convert_quantity,
    create_quantity,
    detach_units,
    get_units,
)
from bt_agent.expressions.syntax import Arithmetic, Constant, Expression, ListLiteral, Variable
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import is_same_units


def get_field_type(declared: ValueType | None, fields: tuple[str, ...]) -> ValueType | None:
    for name in fields:
        declared = declared and declared.field_types.get(name)
    return declared


def coerce_units(expression: Expression, declared: ValueType | None) -> Expression:
    """Return `expression` in the units of `declared`."""
    if declared is None or not declared.has_units:
        return expression
    if isinstance(expression, Constant):
        return Constant(attach_units(convert_constant(expression.value, declared), declared))
    if isinstance(expression, ListLiteral):
        return ListLiteral(tuple(coerce_units(item, declared.items) for item in expression.items))
    if not declared.units or is_same_units(_get_own_units(expression), declared.units):
        return expression
    return Arithmetic(Constant(create_quantity(0, declared.units)), "+", expression)


def strip_units(expression: Expression, declared: ValueType | None) -> Expression:
    """Return `expression` in its simplest form, for a position that gives plain numbers the units of `declared`."""
    if isinstance(expression, Constant):
        return Constant(detach_units(convert_constant(expression.value, declared)))
    if isinstance(expression, ListLiteral):
        return ListLiteral(tuple(strip_units(item, declared and declared.items) for item in expression.items))
    units, operand = _split_coercion(expression)
    return operand if declared and is_same_units(units, declared.units) else expression


def simplify_units(left: Expression, right: Expression) -> tuple[Expression, Expression]:
    """Return the operands of a comparison in their simplest equivalent form."""
    left, right = _simplify_against(left, right)
    right, left = _simplify_against(right, left)
    return left, right


def _simplify_against(subject: Expression, other: Expression) -> tuple[Expression, Expression]:
    if isinstance(subject, Variable):
        declared = get_field_type(subject.declared, subject.fields)
        is_convertible = not isinstance(other, Constant) or not get_units(convert_constant(other.value, declared))
        return subject, strip_units(other, declared) if is_convertible else other
    units, operand = _split_coercion(subject)
    other_units, other_operand = _split_coercion(other)
    if units and is_same_units(units, other_units):
        return operand, other_operand
    if units and isinstance(other, Constant):
        with suppress(EvaluationError):
            converted = convert_quantity(other.value, units)
            return operand, Constant(attach_units(converted, ValueType(type="number", units=units)))
    return subject, other


def _split_coercion(expression: Expression) -> tuple[str, Expression]:
    """Return `m` and `$value` for `0 m + $value`, and no units for any other expression."""
    match expression:
        case Arithmetic(Constant(zero), "+", operand) if zero == 0 and get_units(zero):
            return get_units(zero), operand
    return "", expression


def _get_own_units(expression: Expression) -> str:
    if isinstance(expression, Variable) and (declared := get_field_type(expression.declared, expression.fields)):
        return declared.units
    return _split_coercion(expression)[0]
