"""Evaluate the formulas of `interface.request`."""

from contextlib import suppress

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.quantities import attach_units, detach_units
from bt_agent.expressions.syntax import Constant, Expression, map_operands
from bt_agent.expressions.templates import Formula, evaluate_template, find_references
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import UNKNOWN, Reference, Scope, Value, is_number
from bt_agent.manifest.skills import Skill
from bt_agent.robots.mapping.encode import MemberValue
from bt_agent.robots.mapping.schema import MappingError, set_at_path


class FormulaError(MappingError):
    """A formula has no value for these arguments."""


def evaluate_formula(formula: Formula, skill: Skill, scope: Scope) -> Value:
    """Return the value of `formula` without units; None if it computes with an optional input that is omitted."""

    def read_input(reference: Reference) -> Value:
        value = reference.get_value(scope)
        return None if value is UNKNOWN else attach_units(_to_names(value), get_input_type(reference, skill))

    def substitute_inputs(term: Expression) -> Expression:
        return Constant(read_input(term)) if isinstance(term, Reference) else map_operands(term, substitute_inputs)

    try:
        return detach_units(evaluate_template(Formula(substitute_inputs(formula.expression)), {}, {}))
    except EvaluationError as error:
        if error.diagnostic.code == "wrong_type" and None in map(read_input, find_references(formula)):
            return None
        raise FormulaError(f"{formula} has no value. {error}".rstrip(".")) from None


def solve_formula(formula: Formula, skill: Skill, result: Value) -> Value:
    """Return the value of the one input of `formula` that gives `result`, if it is finite or linear; else None."""
    references = set(find_references(formula))
    if len(references) != 1:
        return None
    (reference,) = references
    declared = get_input_type(reference, skill)

    def compute_result(value: Value) -> Value:
        with suppress(FormulaError):
            return evaluate_formula(formula, skill, set_at_path({}, (reference.name, *reference.fields), value))
        return None

    if candidates := [True, False] if declared.type == "boolean" else declared.enum:
        return next((value for value in candidates if compute_result(value) == result), None)
    first, second = compute_result(1), compute_result(2)
    if not all(map(is_number, (first, second, result))) or first == second:
        return None
    return round(1 + (result - first) / (second - first), 9)


def get_input_type(reference: Reference, skill: Skill) -> ValueType:
    """Return the type of the input, or input field, that `reference` reads."""
    declared = skill.input_schema[reference.name]
    for name in reference.fields:
        if name not in (parts := declared.request_field_types):
            raise MappingError(f"{reference} has no value")
        declared = parts[name]
    return declared


def _to_names(value: Value) -> Value:
    """Replace each member that has a pose or joints by its name."""
    if isinstance(value, dict):
        return (
            value["name"] if isinstance(value, MemberValue) else {key: _to_names(part) for key, part in value.items()}
        )
    return list(map(_to_names, value)) if isinstance(value, list) else value
