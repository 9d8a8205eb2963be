"""The definitions of a name, as in reaching-definitions analysis, and their type checks at a use."""

from dataclasses import dataclass, field
from functools import cached_property

from bt_agent.expressions.type_algebra import infer_value_type
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import UNKNOWN, Reference, Value
from bt_agent.safety.analysis.type_compatibility import TypeMismatch, find_type_error, get_field_type


@dataclass(frozen=True)
class ConstantDefinition:
    """A value that is known before the run. Its numbers carry their units."""

    text: str  # The `repr` of `value`, which distinguishes true from 1.
    value: Value = field(compare=False)

    @classmethod
    def from_value(cls, value: Value) -> "ConstantDefinition":
        return cls(repr(value), value)

    @cached_property
    def inferred_type(self) -> ValueType | None:
        return infer_value_type(self.value)


# What a name is bound to: a constant, any value of a type, or None if even the type is unknown.
type Definition = ConstantDefinition | ValueType | None


def get_definition_type(definition: Definition) -> ValueType | None:
    return definition.inferred_type if isinstance(definition, ConstantDefinition) else definition


def is_null(definition: Definition) -> bool:
    return isinstance(definition, ConstantDefinition) and definition.value is None


def check_definition(
    definition: Definition, reference: Reference, expected: ValueType | None, label: str, inherits_units: bool
) -> tuple[ValueType | None, TypeMismatch | None]:
    """Return the type of `reference` under `definition`, and the error if it does not match `expected`."""
    subject = f"{reference}, given as {label}," if label else str(reference)
    if isinstance(definition, ConstantDefinition):
        value = reference.get_value({reference.name: definition.value})
        if value is UNKNOWN:
            return None, ("undefined_reference", f"{reference} has no value: ${reference.name} has no such field.")
        validator = ValueValidator(inherits_units=inherits_units)
        if expected and (value is not None or expected.is_required):
            validator.validate_value(value, expected, subject)
        if validator.diagnostics:
            return None, (validator.diagnostics[0].code, validator.diagnostics[0].message)
        return infer_value_type(value) if reference.fields else definition.inferred_type, None
    try:
        actual = get_field_type(definition, reference)
    except LookupError as error:
        return None, ("undefined_reference", str(error))
    type_error = find_type_error(actual, expected, inherits_units)
    return actual, type_error and (type_error[0], f"{subject} {type_error[1]}")
