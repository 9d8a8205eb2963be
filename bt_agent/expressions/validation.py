"""Validate a value against its declared type. The manifest loader, the validator and the gate all use this."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bt_agent.diagnostics import Diagnostic, DiagnosticCode, SpeakableMessage, suggest_name
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.frames import find_instances, propagate_frame
from bt_agent.expressions.quantities import (
    AnnotatedNumber,
    convert_quantity,
    detach_units,
    get_units,
    parse_quantity,
    replace_magnitude,
)
from bt_agent.expressions.types import ValueType, format_pose_hint
from bt_agent.expressions.values import Placeholder, Template, format_truncated, format_value, is_number

_BOOLEAN_STRINGS = {"yes": True, "on": True, "no": False, "off": False}
_TYPE_DESCRIPTIONS = {
    "string": "text",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "pose": "a pose such as {x: 1, y: 2}",
    "list": "a list",
    "object": "a mapping",
    "any": "any value",  # Only the validator infers this type.
}


@dataclass(slots=True)
class ValueValidator:
    """Normalises values (resolves aliases, converts units, applies defaults) and
    collects their type and range errors.

    Each placeholder is passed to `on_reference` with its expected type and its label; without that callback it is an
    error. A diagnostic's `path` is the label of the value, such as `target.x`. With `inherits_units`, as for a
    tree's inputs, a number keeps its units where the type declares none. Otherwise the results carry no units.
    """

    on_reference: Callable[[Any, ValueType, str], None] | None = None
    inherits_units: bool = False
    parses_quantities: bool = True  # Whether text such as `40 cm` is a number.
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def validate_fields(
        self, values_by_name: Mapping[str, Template], schema: Mapping[str, ValueType], parent_label: str = ""
    ) -> dict[str, Template]:
        """Normalise arguments, or the fields of the object `parent_label`. Omit optional fields that have no value."""
        prefix = f"{parent_label}." if parent_label else ""
        for key in values_by_name:
            if key not in schema:
                self._add_error(
                    "unknown_argument", f"{prefix}{key}", f"is not an argument; {suggest_name(key, schema)}"
                )
        normalised = {}
        for key, declared in schema.items():
            if values_by_name.get(key) is not None:
                normalised[key] = self.validate_value(values_by_name[key], declared, prefix + key)
            elif declared.default is not None:
                normalised[key] = self.validate_value(declared.default, declared, prefix + key)
            elif not declared.optional:
                text = f"{prefix}{key} is missing. Give {describe_type(declared)}."
                message = SpeakableMessage(text, "I need to know {:input}", prefix + key)
                self._add_message("missing_argument", prefix + key, message)
        return normalised

    def validate_value(self, value: Template, declared: ValueType, label: str) -> Template:
        """Normalise `value`. `declared` must be resolved."""
        base_type = declared.type
        if isinstance(value, Placeholder):
            if self.on_reference:
                self.on_reference(value, declared, label)
            else:
                self._add_error("undefined_reference", label, f"reads {value}, which has no value here.")
        elif value is None and declared.optional:
            pass
        elif base_type in {"number", "integer"} and is_number(value):
            validate = self._validate_quantity if isinstance(value, AnnotatedNumber) else self._validate_number
            return validate(value, declared, label)
        elif base_type != "boolean" and isinstance(value, str) and (base_type == "string" or value in declared.members):
            return self._validate_enum(
                declared.members[value].name if value in declared.members else value, declared, label
            )
        elif (
            base_type in {"number", "integer"}
            and isinstance(value, str)
            and self.parses_quantities
            and (quantity := parse_quantity(value)) is not None
        ):
            return self._validate_quantity(quantity, declared, label)
        elif base_type == "boolean" and isinstance(value, bool):
            pass
        elif base_type == "boolean" and isinstance(value, str) and value.lower() in _BOOLEAN_STRINGS:
            return _BOOLEAN_STRINGS[value.lower()]
        elif base_type == "list" and isinstance(value, list) and declared.items:
            if declared.max_items is not None and len(value) > declared.max_items:
                error = f"has {len(value)} items; the maximum is {declared.max_items}."
                message = SpeakableMessage(f"{label} {error}", f"the list of {{:input}} {error}", label)
                self._add_message("out_of_range", label, message)
            return [self.validate_value(item, declared.items, f"{label}[{index}]") for index, item in enumerate(value)]
        elif base_type == "pose" and isinstance(value, dict):
            pose = propagate_frame(self.validate_fields(value, declared.field_types, label))
            return (
                pose if pose.get("frame") or not declared.frame else propagate_frame(pose | {"frame": declared.frame})
            )
        elif base_type == "object" and isinstance(value, dict):
            if not declared.field_types:
                return self._validate_untyped(value, label)
            return self.validate_fields(value, declared.field_types, label)
        else:
            self._add_type_error(value, declared, label)
        return value

    def _validate_untyped(self, value: Template, label: str) -> Template:
        """Check a mapping that declares no fields, and so no units."""
        quantities = [] if self.inherits_units else list(filter(get_units, find_instances(value, AnnotatedNumber)))
        for quantity in [quantity for quantity in quantities if quantity.is_explicit][:1]:
            self._add_units_error(quantity, label)
        return detach_units(value) if quantities else value

    def _validate_quantity(self, quantity: Template, declared: ValueType, label: str) -> Template:
        if not declared.units and self.inherits_units:
            return replace_magnitude(quantity, self._validate_number(quantity, declared, label))
        if not declared.units and quantity.is_explicit:
            self._add_units_error(quantity, label)
            return quantity
        try:
            return self._validate_number(detach_units(convert_quantity(quantity, declared.units)), declared, label)
        except EvaluationError as error:
            self._add_error(error.diagnostic.code, label, f"is in {declared.units}: {error}")
            return quantity

    def _validate_number(self, value: float, declared: ValueType, label: str) -> Template:
        if value == declared.exempt_value:
            return int(value) if declared.type == "integer" else value
        if not abs(value) <= sys.float_info.max:
            self._add_error("out_of_range", label, f"is not a finite number. Give {describe_type(declared)}.")
        elif declared.type == "integer" and value != int(value):
            self._add_type_error(value, declared, label)
        elif declared.min is not None and value < declared.min:
            self._add_range_error(value, declared.min, declared, label)
        elif declared.max is not None and value > declared.max:
            self._add_range_error(value, declared.max, declared, label)
        else:
            return self._validate_enum(int(value) if declared.type == "integer" else value, declared, label)
        return value

    def _validate_enum(self, value: Template, declared: ValueType, label: str) -> Template:
        if declared.enum and value not in declared.enum:
            requirement = f"a known {declared.set_name}" if declared.set_name else "allowed"
            error = f"is {format_truncated(value)}, which is not {requirement}; {suggest_name(value, declared.enum)}"
            template = "{:input} cannot be {:value}. The choices are {:value}"
            message = SpeakableMessage(f"{label} {error}", template, label, value, declared.enum)
            self._add_message("out_of_range", label, message)
        return value

    def _add_units_error(self, quantity: Template, label: str) -> None:
        self._add_error("wrong_type", label, f"declares no units, so it cannot take {quantity!r}. Give a plain number.")

    def _add_type_error(self, value: Template, declared: ValueType, label: str) -> None:
        fix_hint = ""
        if declared.type == "string" and isinstance(value, int | float):
            fix_hint = " Put it in quotes."
        elif declared.type in {"number", "integer"} and isinstance(value, str):
            fix_hint = " Write digits with a decimal point, no quotes, and optionally units."
        elif declared.type == "pose" and isinstance(value, list):
            fix_hint = f" {format_pose_hint(value)}"
        self._add_error(
            "wrong_type", label, f"must be {describe_type(declared)}, not {format_truncated(value)}.{fix_hint}"
        )

    def _add_range_error(self, value: float, limit: float, declared: ValueType, label: str) -> None:
        relation = "below the minimum" if value < limit else "above the maximum"
        text = f"{label} is {format_value(value)}, {relation} of {f'{format_value(limit)} {declared.units}'.strip()}."
        template = f"{{:input}} would be {{:value}}, {relation} of {{:value}}"
        self._add_message(
            "out_of_range", label, SpeakableMessage(text, template, label, (value, declared), (limit, declared))
        )

    def _add_error(self, code: DiagnosticCode, label: str, error: str) -> None:
        self._add_message(code, label, f"{label} {error}")

    def _add_message(self, code: DiagnosticCode, label: str, message: str) -> None:
        self.diagnostics.append(Diagnostic(code, message, path=label))


def describe_type(declared: ValueType) -> str:
    """Describe a resolved type, as in "a number from 0 to 0.8 m/s"."""
    if declared.enum and not declared.is_inferred:
        return "one of " + ", ".join(map(str, declared.enum))
    text = _TYPE_DESCRIPTIONS[declared.type]
    if declared.items:
        text += f" of up to {declared.max_items} items" if declared.max_items is not None else ""
        return f"{text}, each {describe_type(declared.items)}"
    if declared.fields:
        return f"{text} with {', '.join(declared.fields)}"
    bounds = {"from": declared.min, "to" if declared.min is not None else "up to": declared.max}
    limits = "".join(
        f" {preposition} {format_value(bound)}" for preposition, bound in bounds.items() if bound is not None
    )
    return text + limits + (f" {'' if limits else 'in '}{declared.units}" if declared.units else "")
