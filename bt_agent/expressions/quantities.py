"""Numbers that carry their units at run time, so that they are converted wherever they flow."""

import re
import sys
from collections.abc import Callable

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import UNITS_PATTERN, can_convert_units, convert_magnitude, has_offset, is_same_units
from bt_agent.expressions.values import Template, Value, is_number

NUMBER_PATTERN = re.compile(r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_QUANTITY = re.compile(rf"(?>([-+]?{NUMBER_PATTERN.pattern}))\s*({UNITS_PATTERN.pattern}|%)")
_MAX_QUANTITY_LENGTH = 100


class AnnotatedNumber:
    """A mixin for a number with attributes, which arithmetic and conversion keep.

    Attributes:
        is_explicit: Whether the units were written after a number or derived by arithmetic, rather than declared.
            Such a number cannot be sent to an input that declares no units.
        is_difference: Whether it derives from subtracting two quantities. A temperature then cannot be converted.
    """

    units = ""
    is_explicit = is_difference = False

    def __repr__(self) -> str:
        return f"{super().__repr__()} {self.units}".rstrip()


class Quantity(AnnotatedNumber, float):
    pass


class IntegerQuantity(AnnotatedNumber, int):
    pass


def get_units(value: Value) -> str:
    return value.units if isinstance(value, AnnotatedNumber) else ""


def create_quantity(magnitude: float, units: str, *, is_explicit: bool = False) -> Value:
    """Return `magnitude` in `units`. Its other attributes, such as a frame, are kept."""
    is_annotated = isinstance(magnitude, AnnotatedNumber)
    quantity = replace_magnitude(magnitude, magnitude) if is_annotated else _to_annotated(magnitude)
    quantity.units, quantity.is_explicit = units, is_explicit and bool(units)
    return quantity


def replace_magnitude(number: Value, magnitude: float) -> Value:
    """Return `magnitude` with the attributes of `number`."""
    if not isinstance(number, AnnotatedNumber):
        return magnitude
    result = _to_annotated(magnitude) if type(number) in _PLAIN_TYPES else type(number)(magnitude)  # type: ignore[call-arg]
    vars(result).update(vars(number))
    return result


def parse_quantity(text: str) -> Value | None:
    """Return the number in text such as `40 cm`, or None if `text` is not a finite number followed by units."""
    match = _QUANTITY.fullmatch(text.strip()) if len(text) <= _MAX_QUANTITY_LENGTH else None
    if not match or abs(float(match[1])) > sys.float_info.max:
        return None
    return create_quantity(
        int(match[1]) if match[1].lstrip("+-").isdigit() else float(match[1]), match[2], is_explicit=True
    )


def convert_quantity(number: Value, units: str) -> Value:
    """Return `number` in `units`. It is unchanged if either has none. Raises EvaluationError."""
    source = get_units(number)
    if not (source and units) or is_same_units(source, units):
        return number
    if not can_convert_units(source, units):
        raise EvaluationError("wrong_type", f"{number!r} cannot be converted to {units}.")
    _check_offsets(number, units)
    magnitude = convert_magnitude(number, source, units) if abs(number) <= sys.float_info.max else number
    if magnitude != magnitude or (isinstance(number, int) and abs(number) > sys.float_info.max):
        raise EvaluationError("out_of_range", f"A number in {source} is out of the range of {units}.")
    converted = replace_magnitude(number, magnitude)
    converted.units = units
    return converted


def convert_like(number: Value, other: Value) -> Value:
    """Return `number` in the units of `other`, for a comparison with it. Raises EvaluationError."""
    converted = convert_quantity(number, get_units(other))
    if converted is not number:
        _check_offsets(other, get_units(number))
    return converted


def _check_offsets(number: Value, units: str) -> None:
    if number.is_difference and (has_offset(number.units) or has_offset(units)):
        message = f"{number!r} may be a temperature or a difference, so it has no value in {units}. Use the same units."
        raise EvaluationError("wrong_type", message)


def attach_units(value: Value, declared: ValueType | None) -> Value:
    """Return `value`, which is in the units of `declared`, with them on each number that has none."""
    return _map_scalars(_attach_scalar_units, value, declared)


def convert_units(value: Value, declared: ValueType | None) -> Value:
    """Return `value` with each number in the units that `declared` gives it, if any. Raises EvaluationError."""
    return _map_scalars(_convert_scalar, value, declared)


def convert_constant(template: Template, declared: ValueType | None) -> Template:
    """Return `template` with its quantities as plain numbers in the declared units. The rest of it is unchanged."""
    return _map_scalars(_convert_constant_scalar, template, declared)


def _map_scalars(function: Callable[[Value, ValueType], Value], value: Value, declared: ValueType | None) -> Value:
    """Return `value` with `function` applied to each scalar whose type in `declared` has units."""
    if declared is None or not declared.has_units:
        return value
    if isinstance(value, list):
        return [_map_scalars(function, item, declared.items) for item in value]
    if isinstance(value, dict):
        return {name: _map_scalars(function, item, declared.field_types.get(name)) for name, item in value.items()}
    return function(value, declared)


def _attach_scalar_units(scalar: Value, declared: ValueType) -> Value:
    is_plain = is_number(scalar) and not get_units(scalar)
    return create_quantity(scalar, declared.units) if is_plain and declared.units else scalar


def _convert_scalar(scalar: Value, declared: ValueType) -> Value:
    quantity = parse_quantity(scalar) if isinstance(scalar, str) and declared.type != "string" else None
    return _attach_scalar_units(convert_quantity(scalar if quantity is None else quantity, declared.units), declared)


def _convert_constant_scalar(scalar: Template, declared: ValueType) -> Template:
    try:
        return detach_units(_convert_scalar(scalar, declared))
    except EvaluationError:  # `ValueValidator` reports it.
        return scalar


def detach_units(value: Value) -> Value:
    """Return `value` with no units on its numbers. Their other attributes are kept."""
    if isinstance(value, list):
        return [detach_units(item) for item in value]
    if isinstance(value, dict):
        return {name: detach_units(item) for name, item in value.items()}
    if type(value) in _PLAIN_TYPES:
        return _PLAIN_TYPES[type(value)](value)
    return create_quantity(value, "") if get_units(value) else value


_PLAIN_TYPES: dict[type, type] = {Quantity: float, IntegerQuantity: int}


def _to_annotated(magnitude: float) -> Value:
    return IntegerQuantity(magnitude) if isinstance(magnitude, int) else Quantity(magnitude)
