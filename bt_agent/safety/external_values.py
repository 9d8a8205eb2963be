"""Coerce values from a robot or from disk to their declared types, and discard those that do not match."""

from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import UNKNOWN, Scope, Value
from bt_agent.manifest.skills import Skill


def coerce_value(value: Value, declared: ValueType) -> Value:
    """Return `value` in canonical form without undeclared fields, or `UNKNOWN` if it does not match `declared`."""
    validator = ValueValidator(parses_quantities=False)  # Converting one could import Pint on the control thread.
    value = validator.validate_value(value, declared, "")
    return UNKNOWN if any(error.code != "unknown_argument" for error in validator.diagnostics) else value


def coerce_outputs(skill: Skill, outputs: Scope) -> dict[str, Value]:
    """Return the `outputs` that match their types. A missing optional output is null."""
    received = ((name, outputs.get(name, declared.default), declared) for name, declared in skill.output_schema.items())
    coerced = ((name, coerce_value(value, declared), declared) for name, value, declared in received)
    return {name: _fill_optional_fields(value, declared) for name, value, declared in coerced if value is not UNKNOWN}


def _fill_optional_fields(value: Value, declared: ValueType) -> Value:
    """Set omitted fields to null, so that a reference to an optional field, such as a pose's `z`, has a value."""
    if value is not None and declared.items:
        return [_fill_optional_fields(item, declared.items) for item in value]
    if value is not None and declared.field_types:
        return {
            name: _fill_optional_fields(value.get(name), field_type)
            for name, field_type in declared.field_types.items()
        }
    return value
