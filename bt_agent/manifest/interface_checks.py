"""Check the expressions of a skill's interface, as far as that needs no message type. The back end checks the rest."""

from collections.abc import Iterator, Mapping

from bt_agent.diagnostics import Diagnostic, suggest_name
from bt_agent.expressions.quantities import get_units
from bt_agent.expressions.syntax import (
    TRANSFORMS,
    BuiltinVariable,
    Constant,
    Expression,
    ListLiteral,
    Variable,
    walk_expression,
)
from bt_agent.expressions.templates import Formula, find_placeholders, find_references, find_terms
from bt_agent.expressions.type_algebra import get_unit_variants
from bt_agent.expressions.types import ValueType, walk_type
from bt_agent.expressions.units import can_convert_units, is_same_units
from bt_agent.expressions.values import Reference, Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Interface, Skill
from bt_agent.manifest.type_checker import ConditionChecker


def check_request_field(manifest: Manifest, skill: Skill, template: Template) -> list[Diagnostic]:
    """Return the errors in one value of `interface.request`, which may read only the inputs of `skill`."""
    inputs = skill.input_schema
    checker = _RequestChecker(manifest, inputs.get)
    for term in find_terms(template):
        if term is TRANSFORMS:
            message = "A request cannot read tf. Give the input a frame, as in {type: pose, frame: base_link}."
            checker.diagnostics.append(Diagnostic("undefined_reference", message))
        elif isinstance(term, Reference | Variable | BuiltinVariable) and term.name not in inputs:
            message = f"{term} is not an input of {skill.name}; {suggest_name(term.name, inputs)}"
            checker.diagnostics.append(Diagnostic("undefined_reference", message))
    for placeholder in () if checker.diagnostics else find_placeholders(template):
        if isinstance(placeholder, Formula):
            checker.check_formula(placeholder)
    return checker.diagnostics


def check_success(interface: Interface) -> Iterator[str]:
    """Yield the errors in `interface.success`."""
    condition = interface.success
    if condition is None:
        return
    if interface.type == "topic":
        yield "success could never apply: a topic has no result. Remove it."
    if isinstance(condition, Constant | ListLiteral) and condition != Constant(True):
        yield f"success is {condition}, so no call could succeed. Write a condition, such as error_code == NONE."
    for node in walk_expression(condition):
        if isinstance(node, Reference):
            yield f"success reads {node}, but only the result's fields and constants are in scope. Omit the $."
        elif isinstance(node, Variable) and node.member and not _is_literal_index(node.member):
            yield f"The index in {node} must be a whole number from 0, or a name in quotes."
        elif isinstance(node, Constant) and get_units(node.value):
            yield f"success has {node}, but the result's fields declare no units. Write a plain number."


def check_part_name(part: str, fields: Mapping[str, ValueType], parent: str) -> Iterator[str]:
    """Yield an error unless `part`, such as `objects.label`, is one of the `fields` of `parent` or nested in one."""
    name, separator, rest = part.partition(".")
    if name not in fields:
        yield f"{name} is not in {parent}; {suggest_name(name, fields)}"
    elif separator:
        yield from check_part_name(rest, get_item_fields(fields[name]), name)


def get_item_fields(declared: ValueType) -> Mapping[str, ValueType]:
    """Return the fields of an object, or of the objects in a list."""
    return get_item_fields(declared.items) if declared.items else declared.fields or {}


class _RequestChecker(ConditionChecker):
    """In a request, a member of a named set also has the fields `name`, `pose` and `joints`."""

    def infer_type(self, expression: Expression) -> ValueType | None:
        if not (isinstance(expression, Reference) and expression.fields):
            return super().infer_type(expression)
        declared = self.get_bound_type(expression.name)
        for name in expression.fields:
            member_fields = declared.request_field_types if declared and declared.members else {}
            declared = member_fields.get(name) or self._infer_field_type(declared, (name,), expression)
        return declared

    def check_formula(self, formula: Formula) -> None:
        """A message's field has no units, so a result must be plain, or in the one unit of the inputs that it reads."""
        result = self.infer_type(formula.expression)
        if result is None or self.diagnostics:
            return
        read_types = filter(None, map(self.infer_type, find_references(formula)))
        read_units = {part.units for each in read_types for part in walk_type(each) if part.units}
        for units in {units for part in walk_type(result) for units in get_unit_variants(part) if units}:
            similar = [other for other in read_units if can_convert_units(other, units)]
            if not similar or not all(is_same_units(other, units) for other in similar):
                cause = f"{formula} is in {units}, which may not be the units of the field"
                self._add_error("wrong_type", f"{cause}. Divide it by the field's unit, as in (...) / 1 {units}.")


def _is_literal_index(index: Expression) -> bool:
    return isinstance(index, Constant) and (type(index.value) is str or (type(index.value) is int and index.value >= 0))
