"""The result types of arithmetic and of the built-in functions. Each raises EvaluationError for invalid operands.

Units and interval endpoints are computed by the evaluator's own operators, so that the two cannot disagree.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.functions import check_digits
from bt_agent.expressions.operators import apply_arithmetic, is_quantity_text
from bt_agent.expressions.poses import POSE
from bt_agent.expressions.quantities import create_quantity, get_units
from bt_agent.expressions.syntax import ArithmeticOperator
from bt_agent.expressions.type_algebra import (
    UNBOUNDED,
    convert_bounds,
    create_number_type,
    create_type,
    get_bounds,
    get_unit_variants,
    has_mixed_units,
    is_indeterminate,
    is_numeric,
    join_item_types,
    join_value_types,
    to_quantity_type,
)
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import can_convert_units, round_float
from bt_agent.expressions.validation import describe_type
from bt_agent.expressions.values import UNKNOWN, Value

type _Bounds = tuple[float, float]

_MAX_EXACT_BOUND = 1e12  # Beyond this, rounding to 15 digits could put a result outside its interval.
_STRING = create_type("string")


def infer_arithmetic_type(
    left: ValueType | None, symbol: ArithmeticOperator, right: ValueType | None
) -> ValueType | None:
    if symbol in {"+", "-", "%"}:
        _check_mixed_units([left, right])
    if symbol == "+" and not (_may_be_quantity(left) and _may_be_quantity(right)):
        return _infer_concatenation_type(left, right)
    if symbol == "+" and not any(is_numeric(each) for each in (left, right)):
        for operand in (left, right):
            require_type(operand, {"string"}, "a number, text or a list")
        if not all(each and each.enum and all(map(is_quantity_text, each.enum)) for each in (left, right)):
            return None  # Text, or a quantity.
    left, right = require_number(left), require_number(right)
    if left is None or right is None:
        return None
    if symbol in {"+", "-", "%"}:
        _check_plain_operand([left, right])
    samples = [
        apply_arithmetic(_create_sample(left, left_units), symbol, _create_sample(right, right_units))
        for left_units, right_units in product(get_unit_variants(left), get_unit_variants(right))
    ]
    is_uniform = not (left.unit_variants or right.unit_variants)
    sample = samples[0]
    if not is_uniform:
        sample = apply_arithmetic(_create_sample(left, left.units), symbol, _create_sample(right, right.units))
    variants = tuple(dict.fromkeys(map(get_units, [sample, *samples])))
    if other := next((each for each in variants[1:] if each and not can_convert_units(each, variants[0])), None):
        cause = f"The result is in {other} if an operand is a plain number, as an empty sum is"
        raise EvaluationError("wrong_type", f"{cause}. Give that operand units, as in (sum(widths) + 0 cm).")
    return create_number_type(
        _compute_bounds(left, symbol, right) if is_uniform else UNBOUNDED,
        len(variants) == 1 and (symbol == "//" or all(isinstance(each, int) for each in samples)),
        units=get_units(sample),
        has_explicit_units=getattr(sample, "is_explicit", False),
        unit_variants=variants if len(variants) > 1 else (),
    )


def infer_function_type(name: str, arguments: Sequence[ValueType | None]) -> ValueType | None:
    return _FUNCTION_TYPES[name](*arguments)


def require_number(actual: ValueType | None) -> ValueType | None:
    """Return `actual` as a numeric type, or None if its units are indeterminate."""
    actual = to_quantity_type(actual)
    return require_type(actual, {"number", "integer"}, "a number")


def require_type(actual: ValueType | None, names: set[str], description: str) -> ValueType | None:
    """Return `actual`, or None if it is indeterminate. Raises EvaluationError if its name is not in `names`."""
    if actual is None or is_indeterminate(actual):
        return None
    if actual.type not in names:
        raise EvaluationError("wrong_type", f"An operand is {describe_type(actual)}, but must be {description}.")
    return actual


def require_single_units(actual: ValueType | None) -> None:
    """Raise EvaluationError if the magnitude of `actual` depends on which units it happens to have."""
    if actual and len(units := [each for each in actual.unit_variants if each]) > 1:
        raise EvaluationError("wrong_type", f"An operand is in {' or '.join(units)}. Use the same units in each case.")


def _check_mixed_units(operands: Sequence[ValueType | None]) -> None:
    """Reject an operand that may have any of several units that do not convert, beside another that has units."""
    units = [each.units for each in map(to_quantity_type, operands) if each and each.units]
    if len(units) > 1 and any(map(has_mixed_units, operands)):
        raise EvaluationError("wrong_type", f"The operands are in {' and '.join(units)}, which may not convert.")


def _check_plain_operand(operands: Sequence[ValueType]) -> None:
    """Reject a plain number whose units would depend on the case that another operand takes."""
    varying = next((each for each in operands if each.unit_variants), None)
    if varying and any(not each.units and get_bounds(each) != (0, 0) for each in operands):
        units = " or ".join(each or "no units" for each in varying.unit_variants)
        raise EvaluationError("wrong_type", f"An operand has {units}, so a plain number is ambiguous. Give it units.")


def _may_be_quantity(actual: ValueType | None) -> bool:
    if actual and actual.type == "string" and actual.enum:
        return is_numeric(to_quantity_type(actual)) or any(map(is_quantity_text, actual.enum))
    return actual is None or actual.type != "list"


def _infer_concatenation_type(left: ValueType | None, right: ValueType | None) -> ValueType:
    if not any(each and each.type == "list" for each in (left, right)):
        for operand in (left, right):
            require_type(operand, {"string"}, "text, as the other is. Convert it with str")
        return _STRING
    left, right = (require_type(operand, {"list"}, "a list, as the other is") for operand in (left, right))
    if left is None or right is None:
        return create_type("list")
    items = join_item_types([each.items for each in (left, right) if each.max_items != 0])
    length = None if left.max_items is None or right.max_items is None else left.max_items + right.max_items
    return create_type("list", items=items, max_items=length)


def _create_sample(declared: ValueType, units: str, magnitude: float | None = None) -> Value:
    magnitude = (1 if declared.type == "integer" else 1.0) if magnitude is None else magnitude
    return create_quantity(magnitude, units, is_explicit=declared.has_explicit_units) if units else magnitude


def _widen_bounds(bounds: _Bounds) -> _Bounds:
    low, high = bounds
    low = -math.inf if low < -_MAX_EXACT_BOUND else min(low, _MAX_EXACT_BOUND)
    return low, math.inf if high > _MAX_EXACT_BOUND else max(high, -_MAX_EXACT_BOUND)


def _compute_bounds(left: ValueType, symbol: ArithmeticOperator, right: ValueType) -> _Bounds:
    left_bounds, right_bounds = _widen_bounds(get_bounds(left)), _widen_bounds(get_bounds(right))
    if symbol == "%":
        low, high = convert_bounds(right, left.units)
        is_exact = left.type == right.type == "integer" and (low, high) == get_bounds(right)
        low, high = (round_float(bound) for bound in _widen_bounds((low, high)))
        return min(low + is_exact, 0), max(high - is_exact, 0)
    if symbol in {"/", "//"} and right_bounds[0] <= 0 <= right_bounds[1]:
        return UNBOUNDED
    try:
        corners = [
            apply_arithmetic(
                _create_sample(left, left.units, x),
                "/" if symbol == "//" else symbol,
                _create_sample(right, right.units, y),
            )
            for x, y in dict.fromkeys(product(left_bounds, right_bounds))
        ]
    except EvaluationError:
        return UNBOUNDED
    # `inf - inf` lies between the other corners. `0 * inf` and `inf / inf` stand for the limit 0.
    values = [0 if each is UNKNOWN else each + 0 for each in corners if each is not UNKNOWN or symbol not in "+-"]
    bounds = _widen_bounds((min(values), max(values)))
    return _map_bounds(bounds, math.floor) if symbol == "//" else bounds


def _map_bounds(bounds: _Bounds, transform: Callable[[float], float]) -> _Bounds:
    low, high = (transform(bound) if abs(bound) < math.inf else bound for bound in bounds)
    return low, high


def _derive_number_type(source: ValueType, bounds: _Bounds, is_integer: bool) -> ValueType:
    """Return a numeric type in the units of `source`."""
    return create_number_type(
        bounds,
        is_integer,
        units=source.units,
        has_explicit_units=source.has_explicit_units,
        unit_variants=source.unit_variants,
    )


def _infer_length_type(argument: ValueType | None) -> ValueType:
    container = require_type(argument, {"list", "string"}, "a list or text")
    length = container.max_items if container else None
    return create_number_type((0, math.inf if length is None else length), is_integer=True)


def _get_numeric_items(argument: ValueType | None) -> ValueType | None:
    container = require_type(argument, {"list"}, "a list")
    _check_mixed_units([container.items] * 2 if container else [])
    return require_number(container.items) if container else None


def _infer_extremum_type(select: Callable[..., float], *arguments: ValueType | None) -> ValueType | None:
    _check_mixed_units(arguments)
    candidates = list(map(require_number, arguments)) if len(arguments) > 1 else [_get_numeric_items(arguments[0])]
    numbers = [each for each in candidates if each]
    joined = join_value_types(numbers)
    if joined is None or len(numbers) < len(candidates):
        return None
    if len(arguments) > 1:
        _check_plain_operand(numbers)
    if any(each.unit_variants for each in numbers):
        return _derive_number_type(joined, UNBOUNDED, is_integer=False)
    lows, highs = zip(*(convert_bounds(each, joined.units) for each in numbers), strict=True)
    result = _derive_number_type(joined, (select(lows), select(highs)), joined.type == "integer")
    return result.model_copy(update={"unit_variants": ()})


def _infer_sum_type(argument: ValueType | None) -> ValueType | None:
    if not (argument and (item := _get_numeric_items(argument))):
        return None
    count = math.inf if argument.max_items is None else argument.max_items
    is_integer = item.type == "integer" and not item.unit_variants
    margin = 1 if is_integer else 1 + 1e-9  # Each addition of floats is rounded.
    low, high = (bound * count * margin if bound and count else 0 for bound in _widen_bounds(get_bounds(item)))
    bounds = UNBOUNDED if item.unit_variants else _widen_bounds((min(low, 0), max(high, 0)))
    variants = tuple(dict.fromkeys((*get_unit_variants(item), ""))) if item.units else ()  # An empty sum is plain.
    return _derive_number_type(item, bounds, is_integer).model_copy(update={"unit_variants": variants})


def _infer_absolute_type(argument: ValueType | None) -> ValueType | None:
    if not (number := require_number(argument)):
        return None
    low, high = get_bounds(number)
    bounds = UNBOUNDED if number.unit_variants else (max(low, -high, 0), max(high, -low))
    return _derive_number_type(number, bounds, number.type == "integer")


def _infer_rounded_type(argument: ValueType | None, *digits: ValueType | None) -> ValueType | None:
    digits_type = require_number(digits[0]) if digits else create_number_type((0, 0), is_integer=True)
    if not (number := require_number(argument)):
        return None
    require_single_units(number)
    low, high = get_bounds(digits_type) if digits_type else UNBOUNDED
    if low == high:
        check_digits(low)
    if low != high or abs(low) > 15:
        return _derive_number_type(number, UNBOUNDED, high <= 0)
    bounds = _map_bounds(_widen_bounds(get_bounds(number)), lambda bound: round(bound, int(low)))
    return _derive_number_type(number, bounds, high <= 0 or number.type == "integer")


def _infer_cast_type(cast: Callable[[float], float], argument: ValueType | None) -> ValueType | None:
    source = require_type(argument, {"number", "integer", "boolean", "string"}, "a number or text")
    if source is None:
        return None
    if not is_numeric(source):
        return create_number_type((0, 1) if source.type == "boolean" else UNBOUNDED, cast is int)
    require_single_units(source)
    return _derive_number_type(source, _map_bounds(_widen_bounds(get_bounds(source)), cast), cast is int)


def _infer_text_type(*arguments: ValueType | None) -> ValueType:
    for argument in arguments:
        require_type(argument, {"string"}, "text")
    return _STRING


def _infer_joined_type(items: ValueType | None, *separator: ValueType | None) -> ValueType:
    require_type(items, {"list"}, "a list")
    return _infer_text_type(*separator)


def _require_pose(actual: ValueType | None) -> None:
    mapping = require_type(actual, {"pose", "object"}, "a pose")
    if mapping and mapping.fields is not None and not {"x", "y"} <= mapping.fields.keys() <= POSE.field_types.keys():
        fix_hint = "Give it x and y, or name its field that is a pose."
        raise EvaluationError("wrong_type", f"An operand is {describe_type(mapping)}, but must be a pose. {fix_hint}")


def _infer_distance_type(*poses: ValueType | None) -> ValueType:
    for pose in poses:
        _require_pose(pose)
    return create_number_type((0, math.inf), is_integer=False, units="m")


def _infer_pose_type(pose: ValueType | None, *frame: ValueType | None) -> ValueType:
    _require_pose(pose)
    _infer_text_type(*frame)
    return POSE


_FUNCTION_TYPES: dict[str, Callable[..., ValueType | None]] = {
    "len": _infer_length_type,
    "min": partial(_infer_extremum_type, min),
    "max": partial(_infer_extremum_type, max),
    "sum": _infer_sum_type,
    "abs": _infer_absolute_type,
    "round": _infer_rounded_type,
    "int": partial(_infer_cast_type, int),
    "float": partial(_infer_cast_type, float),
    "str": lambda *_: _STRING,
    "lower": _infer_text_type,
    "join": _infer_joined_type,
    "distance": _infer_distance_type,
    "offset": _infer_pose_type,
    "transform": _infer_pose_type,
}
