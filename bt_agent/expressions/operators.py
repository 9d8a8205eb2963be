"""The operators of expressions, on values. Each raises EvaluationError for operands that it does not accept."""

import math
import operator
from collections.abc import Callable, Mapping

from bt_agent.diagnostics import suggest_name
from bt_agent.expressions.anchors import merge_frames
from bt_agent.expressions.dimensions import is_common_unit
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.frames import get_frame
from bt_agent.expressions.quantities import (
    AnnotatedNumber,
    convert_like,
    convert_quantity,
    create_quantity,
    get_units,
    parse_quantity,
    replace_magnitude,
)
from bt_agent.expressions.syntax import ArithmeticOperator, Operator
from bt_agent.expressions.units import can_convert_units, has_offset, is_percent, multiply_units, round_float
from bt_agent.expressions.values import UNKNOWN, Value, format_truncated, is_number, is_same_value

MAX_MAGNITUDE = 1e100
ORDERINGS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
}


def is_known(value: Value) -> bool:
    """Return false for `UNKNOWN` and for NaN, which sensors send for "not measured". Null is known."""
    return value is not UNKNOWN and not (isinstance(value, float) and math.isnan(value))


def to_number(value: Value) -> Value:
    """Return `value` if it is a number, or the quantity in text such as `40 cm`."""
    number = parse_quantity(value) if isinstance(value, str) else value
    if not is_number(number):
        raise EvaluationError("wrong_type", f"{format_truncated(value)} is not a number.")
    if isinstance(number, int) and abs(number) > MAX_MAGNITUDE:
        raise EvaluationError("too_large", f"An operand exceeds the maximum magnitude of {MAX_MAGNITUDE:g}.")
    return number


def compare_values(left: Value, comparator: Operator, right: Value) -> Value:
    """Apply `comparator` to two values, converting their units. Return true, false or `UNKNOWN`."""
    if not (is_known(left) and is_known(right)):
        return UNKNOWN
    if comparator == "in":
        if isinstance(right, list):
            return combine_truth_values([compare_values(left, "==", item) for item in right], dominant=True)
        return left in right if isinstance(left, str) and isinstance(right, str) else UNKNOWN
    if comparator not in ORDERINGS:
        is_equal = _is_equal(left, right)
        return is_equal if is_equal is UNKNOWN else is_equal == (comparator == "==")
    left, right = _parse_text(left), _parse_text(right)
    right = convert_like(right, left)
    return ORDERINGS[comparator](left, right) if is_number(left) and is_number(right) else UNKNOWN


def combine_truth_values(values: list[Value], dominant: bool) -> Value:
    """Compute a three-valued `or` if `dominant` is true, otherwise a three-valued `and`."""
    if any(value is dominant for value in values):
        return dominant
    return not dominant if all(isinstance(value, bool) for value in values) else UNKNOWN


def apply_arithmetic(left: Value, symbol: ArithmeticOperator, right: Value) -> Value:
    """Return `left symbol right`. A sum is in the units of its first operand that has any."""
    is_concatenation = any(isinstance(left, kind) and isinstance(right, kind) for kind in (str, list))
    if symbol == "+" and is_concatenation and not (is_quantity_text(left) and is_quantity_text(right)):
        return left + right
    left, right = to_number(left), to_number(right)
    if symbol in {"/", "//", "%"} and right == 0:
        raise EvaluationError("out_of_range", f"{left!r} {symbol} {right!r} divides by zero.")
    if not (isinstance(left, AnnotatedNumber) or isinstance(right, AnnotatedNumber)):
        return _compute_magnitude(left, symbol, right)
    left_units, right_units = get_units(left), get_units(right)
    if symbol in {"+", "-", "%"}:
        units = left_units or right_units
        magnitude = _compute_magnitude(left, symbol, _convert_addend(left, symbol, right))
    else:
        factor, units = _multiply_units(left, symbol, right)
        magnitude = _compute_magnitude(left if factor == 1 else round_float(left * factor), symbol, right)
    if magnitude is UNKNOWN:
        return UNKNOWN
    result = merge_annotations(magnitude, units, [left, right])
    result.is_explicit |= bool(units) and units not in {left_units, right_units}
    result.is_difference |= symbol == "-" and bool(left_units and right_units)
    return result


def merge_annotations(magnitude: float, units: str, operands: list[Value]) -> Value:
    """Return `magnitude` in `units`, with the frame and the tilt that any of `operands` has."""
    annotated = [operand for operand in operands if isinstance(operand, AnnotatedNumber)]
    if not annotated:
        return magnitude
    if len(frames := sorted(set(map(get_frame, annotated)) - {""})) > 1:
        raise EvaluationError("outside_zone", f"The operands are in the frames {frames[0]} and {frames[1]}.")
    source = max(
        annotated, key=lambda operand: (hasattr(operand, "tilt"), get_frame(operand), hasattr(operand, "frame"))
    )
    is_explicit = any(operand.is_explicit for operand in annotated)
    result = create_quantity(replace_magnitude(source, magnitude), units, is_explicit=is_explicit)
    result.is_difference = any(operand.is_difference for operand in annotated)
    if get_frame(result):
        result.frame = merge_frames(list(filter(None, map(get_frame, annotated))))
    return result


def is_quantity_text(value: Value) -> bool:
    """Return whether `value` is text such as `40 cm`. `3 boxes` may be words, and `3m` a name."""
    units = get_units(_parse_text(value)) if isinstance(value, str) else ""
    return bool(units) and " " in value and is_common_unit(units)


def get_field(value: Value, name: str) -> Value:
    """Return a field of a mapping. A field of null is null, and one that is absent is `UNKNOWN`."""
    return None if value is None else value.get(name, UNKNOWN) if isinstance(value, Mapping) else UNKNOWN


def get_item(container: Value, index: Value) -> Value:
    """Return `container[index]`. A negative index counts from the end of a list or text."""
    if isinstance(container, Mapping) and isinstance(index, str):
        if index not in container:
            raise EvaluationError("out_of_range", f"There is no field {index[:80]!r}; {suggest_name(index, container)}")
        return container[index]
    if not (isinstance(container, list | str) and is_number(index) and index % 1 == 0):
        raise EvaluationError("wrong_type", f"{format_truncated(container)} has no index {format_truncated(index)}.")
    if not -len(container) <= index < len(container):
        message = f"The index {format_truncated(index)} is out of range: the length is {len(container)}."
        raise EvaluationError("out_of_range", message)
    return container[int(index)]


def _convert_addend(left: Value, symbol: ArithmeticOperator, right: Value) -> Value:
    converted = convert_quantity(right, get_units(left))
    if converted is not right and (has_offset(get_units(left)) or has_offset(get_units(right))):
        message = f"{symbol} is ambiguous between {get_units(left)} and {get_units(right)}. Use the same units."
        raise EvaluationError("wrong_type", message)
    if symbol == "%" and converted == 0:
        raise EvaluationError("out_of_range", f"{left!r} % {right!r} divides by zero.")
    return converted


def _multiply_units(left: Value, symbol: ArithmeticOperator, right: Value) -> tuple[float, str]:
    left_units, right_units = get_units(left), get_units(right)
    for operand, other_units in ((left, right_units), (right, left_units)):
        # In `speed * battery / 100`, a percentage that counted as a fraction would be divided by 100 twice.
        if is_percent(get_units(operand)) and not operand.is_explicit and other_units and not is_percent(other_units):
            message = f"{symbol} is ambiguous between % and {other_units}. Write the fraction, as in (battery / 100%)."
            raise EvaluationError("wrong_type", message)
    if not (product := multiply_units(left_units, right_units, 1 if symbol == "*" else -1)):
        raise EvaluationError("wrong_type", f"The units {left_units or 1} {symbol} {right_units} cannot be combined.")
    return product


def _compute_magnitude(left: float, symbol: ArithmeticOperator, right: float) -> Value:
    result = _ARITHMETIC[symbol](left, right)
    if symbol in {"//", "%"} and isinstance(result, float) and math.isfinite(ratio := left / right):
        is_multiple = round_float(ratio) % 1 == 0 and (ratio != 0 or left == 0)  # `0.3 // 0.1` is 3.
        result = result if not is_multiple else round_float(ratio) if symbol == "//" else 0.0
    if abs(result) > MAX_MAGNITUDE and math.isfinite(left) and math.isfinite(right):
        raise EvaluationError("too_large", f"A result exceeds the maximum magnitude of {MAX_MAGNITUDE:g}.")
    return UNKNOWN if math.isnan(result) else result if isinstance(result, int) else round_float(result)


def _align_units(left: Value, right: Value) -> tuple[Value, Value]:
    """Return the operands in the same units. Text such as `40 cm` is a quantity beside a number or like text."""
    if is_quantity_text(left) and is_quantity_text(right):
        quantities = to_number(left), to_number(right)
        left, right = quantities if can_convert_units(*map(get_units, quantities)) else (left, right)
    elif is_number(left) != is_number(right):
        left, right = _parse_text(left), _parse_text(right)
    return left, convert_like(right, left)


def _parse_text(value: Value) -> Value:
    return quantity if isinstance(value, str) and (quantity := parse_quantity(value)) is not None else value


def _is_equal(left: Value, right: Value) -> Value:
    """Return true, false or `UNKNOWN`, which a part of a list or mapping may be."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and combine_truth_values(list(map(_is_equal, left, right)), dominant=False)
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and _is_equal(list(left.values()), [right[name] for name in left])
    return is_same_value(*_align_units(left, right)) if is_known(left) and is_known(right) else UNKNOWN
