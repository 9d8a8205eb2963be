"""Resolve the field types of references, and check an actual type against an expected one."""

from bt_agent.diagnostics import DiagnosticCode, format_list, suggest_name
from bt_agent.expressions.type_algebra import convert_bounds, get_bounds, is_numeric
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import find_unit_mismatch, is_same_units
from bt_agent.expressions.validation import ValueValidator, describe_type
from bt_agent.expressions.values import Reference, Value

type TypeMismatch = tuple[DiagnosticCode, str]  # The code, and the message without its subject.


def get_field_type(declared: ValueType | None, reference: Reference) -> ValueType | None:
    """Return the type of `$name.a.b`, or None, given that of `$name`. Raises LookupError for an undeclared field."""
    for name in reference.fields:
        if declared is None or (declared.type == "object" and declared.fields is None):
            return None
        if name not in declared.field_types:
            if declared.type == "any":
                return None
            raise LookupError(f"In {reference}, {name} is not a field; {suggest_name(name, declared.field_types)}")
        field_type = declared.field_types[name]
        declared = field_type.model_copy(update={"optional": True}) if declared.optional else field_type
    return declared


def find_type_error(
    actual: ValueType | None, expected: ValueType | None, inherits_units: bool = False
) -> TypeMismatch | None:
    """Return an error if no value of type `actual` matches `expected`. The gate checks a partial overlap."""
    if actual is None or expected is None:
        return None
    if "any" in {actual.type, expected.type}:
        return _check_units(actual, expected)
    if {actual.type, expected.type} <= {"pose", "object"}:
        return _find_field_error(actual, expected, inherits_units)
    texts = actual.enum if actual.type == "string" != expected.type and actual.is_inferred else None
    if any(_is_valid(text, expected, inherits_units) for text in texts or ()):  # Such as `40 cm`, or `yes`.
        return None
    is_number = is_numeric(actual) and is_numeric(expected) and (actual.is_inferred or expected.type == "number")
    if actual.type != expected.type and not is_number:
        matching = [
            name for name, field_type in actual.field_types.items() if find_type_error(field_type, expected) is None
        ]
        fix_hint = f" Name one of its fields: {format_list(matching)}." if matching else " Pass a value of that type."
        return "wrong_type", f"is {describe_type(actual)}, but must be {describe_type(expected)}.{fix_hint}"
    if type_error := _check_units(actual, expected):
        return type_error
    if actual.has_explicit_units and not (expected.units or inherits_units or "" in actual.unit_variants):
        return "wrong_type", f"is in {actual.units}, but the input declares no units. Give a plain number."
    if not _has_overlap(actual, expected):
        return "out_of_range", f"is {describe_type(actual)}, so never {describe_type(expected)}. Pass another value."
    return find_type_error(actual.items, expected.items, inherits_units)


def is_subtype(actual: ValueType | None, expected: ValueType) -> bool:
    """Return whether every value of type `actual` is known to match `expected`."""
    if actual is None or (actual.optional and expected.is_required) or find_type_error(actual, expected):
        return False
    if expected.enum and not (actual.enum and all(_is_valid(value, expected, False) for value in actual.enum)):
        return False
    if is_numeric(actual) and is_numeric(expected):
        (low, high), (min_value, max_value) = convert_bounds(actual, expected.units), get_bounds(expected)
        return min_value <= low and high <= max_value and expected.type in {actual.type, "number"}
    if actual.type == expected.type == "list" and expected.items:
        is_short = expected.max_items is None or (
            actual.max_items is not None and actual.max_items <= expected.max_items
        )
        return is_short and (actual.max_items == 0 or is_subtype(actual.items, expected.items))
    fields = expected.field_types.items()
    return actual.type == expected.type and all(is_subtype(actual.field_types.get(name), each) for name, each in fields)


def _check_units(actual: ValueType, expected: ValueType) -> TypeMismatch | None:
    units = find_unit_mismatch(actual, expected)
    return ("wrong_type", f"is in {units[0]}, which does not convert to {units[1]}.") if units else None


def _is_valid(value: Value, expected: ValueType, inherits_units: bool) -> bool:
    validator = ValueValidator(inherits_units=inherits_units)
    validator.validate_value(value, expected, "")
    return not validator.diagnostics


def _find_field_error(actual: ValueType, expected: ValueType, inherits_units: bool) -> TypeMismatch | None:
    if not actual.field_types or not expected.field_types:
        return None
    missing = [
        name
        for name, field_type in expected.field_types.items()
        if field_type.is_required and name not in actual.field_types
    ]
    extra = [
        name
        for name, field_type in actual.field_types.items()
        if not field_type.optional and name not in expected.field_types
    ]
    if missing or extra:
        matching = [name for name, field_type in actual.field_types.items() if field_type.type == expected.type]
        fix_hint = f"Name one of its fields: {format_list(matching)}." if matching else "Give the fields one by one."
        return "wrong_type", f"is {describe_type(actual)}, but must be {describe_type(expected)}. {fix_hint}"
    for name, field_type in expected.field_types.items():
        if type_error := find_type_error(actual.field_types.get(name), field_type, inherits_units):
            return type_error[0], f"has a field {name} that {type_error[1]}"
    return None


def _has_overlap(actual: ValueType, expected: ValueType) -> bool:
    if actual.enum and expected.enum and is_same_units(actual.units, expected.units):
        return any(value in expected.enum or value in expected.members for value in actual.enum)
    (low, high), (min_value, max_value) = convert_bounds(actual, expected.units), get_bounds(expected)
    return low <= max_value and min_value <= high
