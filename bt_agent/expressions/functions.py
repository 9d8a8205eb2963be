"""The built-in functions of expressions. A number keeps its units through each."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.operators import apply_arithmetic, merge_annotations, to_number
from bt_agent.expressions.poses import compute_distance, offset_pose, transform_pose
from bt_agent.expressions.quantities import convert_like, detach_units, get_units, replace_magnitude
from bt_agent.expressions.values import UNKNOWN, Value, format_truncated, format_value
from bt_agent.geometry.transform import ANGLES, AXES

MAX_TEXT_LENGTH = 100_000
_MAX_DIGITS = 100


class BuiltinFunction(NamedTuple):
    """With `reads_transforms`, `compute` takes a `TransformLookup` before the arguments."""

    compute: Callable[..., Value]
    min_arguments: int = 1
    max_arguments: float = 1
    keywords: tuple[str, ...] = ()
    reads_transforms: bool = False


def to_text(value: Value) -> str:
    """Format `value` as in interpolated text. A number is written without its units."""
    return value if isinstance(value, str) else format_value(detach_units(value))


def join_items(items: Value, separator: Value = ", ") -> str:
    texts, separator = list(map(to_text, _require_type(items, list, "a list"))), _require_type(separator, str, "text")
    if sum(map(len, texts)) + len(separator) * (len(texts) - 1) > MAX_TEXT_LENGTH:
        raise EvaluationError("too_large", f"A text exceeds the maximum length of {MAX_TEXT_LENGTH:,} characters.")
    return str(separator.join(texts))


def _require_type(value: Value, expected_type: Value, description: str) -> Value:
    if not isinstance(value, expected_type):
        raise EvaluationError("wrong_type", f"{format_truncated(value)} is not {description}.")
    return value


def _select_number(select: Callable[[list[Value]], Value], *arguments: Value) -> Value:
    numbers = list(map(to_number, arguments if len(arguments) > 1 else _require_type(arguments[0], list, "a list")))
    if not numbers:
        raise EvaluationError("out_of_range", "The list is empty. Test its len first.")
    first = next(filter(get_units, numbers), None)
    selected = select([convert_like(number, first) for number in numbers])
    return merge_annotations(int(selected) if isinstance(selected, int) else float(selected), get_units(first), numbers)


def _sum_numbers(items: Value) -> Value:
    total: Value = 0
    for number in map(to_number, _require_type(items, list, "a list")):
        total = total if total is UNKNOWN else apply_arithmetic(total, "+", number)
    return total


def _map_magnitude(transform: Callable[[float], float], value: Value) -> Value:
    return replace_magnitude(number := to_number(value), transform(number))


def _to_finite_number(value: Value) -> Value:
    """Return `value` as a finite number. Text may be a plain number, such as `12`."""
    try:
        number = float(value) if isinstance(value, str | bool) else to_number(value)
    except ValueError:
        raise EvaluationError("wrong_type", f"{format_truncated(value)} is not a plain number.") from None
    if not math.isfinite(number):
        raise EvaluationError("out_of_range", f"{format_truncated(value)} is not a finite number.")
    return number


def check_digits(digits: Value) -> None:
    """Raise EvaluationError unless `digits` is a valid second argument of `round`."""
    if not (abs(to_number(digits)) <= _MAX_DIGITS and digits % 1 == 0):
        raise EvaluationError("out_of_range", f"digits is {digits}; give a whole number up to {_MAX_DIGITS}.")


def _round_number(value: Value, digits: Value = 0) -> Value:
    check_digits(digits)
    return _map_magnitude(lambda number: round(number, int(digits) or None), _to_finite_number(to_number(value)))


FUNCTIONS = {
    "len": BuiltinFunction(lambda value: len(_require_type(value, list | str, "a list or text"))),
    "min": BuiltinFunction(partial(_select_number, min), 1, math.inf),
    "max": BuiltinFunction(partial(_select_number, max), 1, math.inf),
    "sum": BuiltinFunction(_sum_numbers),
    "abs": BuiltinFunction(partial(_map_magnitude, abs)),
    "round": BuiltinFunction(_round_number, 1, 2),
    "int": BuiltinFunction(lambda value: _map_magnitude(int, _to_finite_number(value))),
    "float": BuiltinFunction(lambda value: _map_magnitude(float, _to_finite_number(value))),
    "str": BuiltinFunction(to_text),
    "lower": BuiltinFunction(lambda value: _require_type(value, str, "text").lower()),
    "join": BuiltinFunction(join_items, 1, 2),
    "distance": BuiltinFunction(compute_distance, 2, 2, reads_transforms=True),
    "offset": BuiltinFunction(offset_pose, keywords=AXES + ANGLES),
    "transform": BuiltinFunction(transform_pose, 2, 2, reads_transforms=True),
}
