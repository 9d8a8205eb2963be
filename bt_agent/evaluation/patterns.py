"""Value patterns: literals, partial mappings and lists, and operators such as `{near: 1, tolerance: 0.1}`."""

import math
import re
from collections.abc import Mapping, Sequence

from bt_agent.diagnostics import suggest_name
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator, describe_type
from bt_agent.expressions.values import Value, format_truncated, is_number, is_same_value

EPSILON = 1e-6
_NUMERIC_OPERATORS = ("near", "tolerance", "min", "max")
_TEXT_OPERATORS = ("contains", "matches")
# The types to which each operator applies. None is any type.
_OPERATORS: dict[str, tuple[str, ...] | None] = {
    **dict.fromkeys(_NUMERIC_OPERATORS, ("number", "integer")),
    **dict.fromkeys(_TEXT_OPERATORS, ("string",)),
    "ordered": ("list",),
    "one_of": None,
    "not": None,
}


def matches_pattern(pattern: Value, value: Value) -> bool:
    """Match `value` against `pattern`, ignoring extra keys, extra items, list order and the case of strings."""
    if isinstance(pattern, dict):
        if _has_operators(pattern, value if isinstance(value, dict) else {}):
            return all(_matches_operator(operator, pattern, value) for operator in pattern)
        return isinstance(value, dict) and all(
            key in value and matches_pattern(pattern[key], value[key]) for key in pattern
        )
    if isinstance(pattern, list):
        return isinstance(value, list) and _has_complete_matching(pattern, value)
    if isinstance(pattern, str) and isinstance(value, str):
        return pattern.casefold() == value.casefold()
    if is_number(pattern) and is_number(value):
        return math.isclose(pattern, value, abs_tol=EPSILON)
    return is_same_value(pattern, value)


def normalise_pattern(pattern: Value, declared: ValueType | None, label: str) -> Value:
    """Resolve the aliases and units in `pattern`. Raises ValueError if it is malformed or does not fit `declared`."""
    field_types = declared.field_types if declared else {}
    if isinstance(pattern, dict) and _has_operators(pattern, field_types):
        if ("near" in pattern) != ("tolerance" in pattern):
            raise ValueError(f"{label} needs both near and tolerance, as {{near: 1, tolerance: 0.1}}.")
        return {name: _normalise_operand(name, operand, declared, label) for name, operand in pattern.items()}
    if isinstance(pattern, dict) and (field_types or not declared or declared.type != "object"):
        for key in (key for key in pattern if declared and key not in field_types):
            raise ValueError(f"{label} has no field or operator {key}; {suggest_name(key, field_types or _OPERATORS)}")
        return {key: normalise_pattern(item, field_types.get(key), f"{label}.{key}") for key, item in pattern.items()}
    if isinstance(pattern, dict):
        return normalise_pattern(pattern, None, label)
    if isinstance(pattern, list) and (not declared or declared.items):
        return [normalise_pattern(item, declared.items if declared else None, label) for item in pattern]
    return _normalise_literal(pattern, declared, label) if declared else pattern


def _has_operators(pattern: Mapping[str, Value], fields: Mapping[str, Value]) -> bool:
    """Return whether all the keys of `pattern` are operators. A field of the same name takes precedence."""
    return bool(pattern) and all(key in _OPERATORS and key not in fields for key in pattern)


def _matches_operator(operator: str, pattern: Mapping[str, Value], value: Value) -> bool:
    operand = pattern[operator]
    match operator:
        case "near" | "tolerance":
            return is_number(value) and bool(abs(value - pattern["near"]) <= pattern["tolerance"] + EPSILON)
        case "min":
            return is_number(value) and bool(value >= operand - EPSILON)
        case "max":
            return is_number(value) and bool(value <= operand + EPSILON)
        case "contains":
            return isinstance(value, str) and all(_contains_text(value, text) for text in operand)
        case "matches":
            return isinstance(value, str) and all(re.search(regex, value, re.IGNORECASE) for regex in operand)
        case "ordered":
            return isinstance(value, list) and len(value) == len(operand) and all(map(matches_pattern, operand, value))
        case "one_of":
            return any(matches_pattern(alternative, value) for alternative in operand)
    return not matches_pattern(operand, value)


def _contains_text(text: str, part: str) -> bool:
    """Return whether `part` occurs in `text` without splitting a number: 3 is not in 13 or 3.5, but is in 3.0."""
    prefix = r"(?<![0-9])(?<![0-9]\.)" if part[:1].isdigit() else ""
    suffix = r"(?![0-9]|\.0*[1-9])" if part[-1:].isdigit() else ""
    return bool(re.search(prefix + re.escape(part) + suffix, text, re.IGNORECASE))


def _has_complete_matching(patterns: Sequence[Value], values: Sequence[Value]) -> bool:
    """Return whether each pattern matches a distinct value, by bipartite matching with augmenting paths."""
    pattern_indices: dict[int, int] = {}

    def find_augmenting_path(pattern_index: int, visited: set[int]) -> bool:
        for index, value in enumerate(values):
            if index not in visited and matches_pattern(patterns[pattern_index], value):
                visited.add(index)
                if index not in pattern_indices or find_augmenting_path(pattern_indices[index], visited):
                    pattern_indices[index] = pattern_index
                    return True
        return False

    return all(find_augmenting_path(pattern_index, set()) for pattern_index in range(len(patterns)))


def _normalise_operand(operator: str, operand: Value, declared: ValueType | None, label: str) -> Value:
    type_names = _OPERATORS[operator]
    if declared and type_names and declared.type not in type_names:
        raise ValueError(f"{label} is {describe_type(declared)}, so {operator} cannot apply. Write the value itself.")
    if operator in _NUMERIC_OPERATORS:
        units = declared.units if declared else ""
        return _normalise_literal(operand, ValueType(type="number", units=units), f"{label}.{operator}")
    if operator in _TEXT_OPERATORS:
        return [
            _normalise_text(operator, text, label) for text in (operand if isinstance(operand, list) else [operand])
        ]
    if operator == "not":
        return normalise_pattern(operand, declared, label)
    if not isinstance(operand, list):
        raise ValueError(f"{label}.{operator} must be a list, not {format_truncated(operand)}.")
    if operator == "ordered":
        return normalise_pattern(operand, declared, label)
    return [normalise_pattern(alternative, declared, label) for alternative in operand]


def _normalise_text(operator: str, text: Value, label: str) -> str:
    if not (isinstance(text, str) or is_number(text)):
        raise ValueError(f"{label}.{operator} must be text, not {format_truncated(text)}. Put it in quotes.")
    if operator == "matches":
        try:
            re.compile(str(text))
        except re.error as error:
            raise ValueError(f"{label}.matches is not a valid regular expression: {error}.") from None
    return str(text)


def _normalise_literal(value: Value, declared: ValueType, label: str) -> Value:
    """Validate `value` in any letter case and without its range, so that a pattern can name an excessive value."""
    if isinstance(value, str):
        names = (*declared.members, *(declared.enum or ()))
        value = next((name for name in names if str(name).casefold() == value.casefold()), value)
    validator = ValueValidator()
    value = validator.validate_value(value, declared.model_copy(update={"min": None, "max": None}), label)
    if validator.diagnostics:
        raise ValueError(validator.diagnostics[0].message)
    return value
