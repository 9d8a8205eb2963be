"""Resolve the bare names of an expression: state first, then bound names, then the built-in variables."""

from collections.abc import Container, Mapping

from bt_agent.expressions import syntax
from bt_agent.expressions.syntax import BuiltinVariable, Expression, IsKnown, Variable
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference
from bt_agent.manifest.state import StateVariable

_OPTIONAL_TEXT = ValueType(type="string", optional=True)
BUILTIN_VARIABLE_TYPES = {
    "last_failure": ValueType(
        type="object", fields=dict.fromkeys(("skill", "code", "stage", "message"), _OPTIONAL_TEXT)
    ),
    syntax.TRANSFORMS.name: ValueType(type="object"),
    "time": ValueType(
        type="object",
        fields={
            name: ValueType(type="integer", min=0, max=maximum)
            for name, maximum in (("hour", 23), ("minute", 59), ("weekday", 6))
        },
    ),
}


def resolve_names(
    expression: Expression, state: Mapping[str, StateVariable], bound_names: Container[str]
) -> Expression:
    """Return `expression` with each `Variable` resolved. An undeclared one remains, for the type checker to report."""

    def resolve_operand(operand: Expression) -> Expression:
        return resolve_names(operand, state, bound_names)

    if isinstance(expression, IsKnown):
        resolved = resolve_operand(expression.variable)
        return IsKnown(resolved) if isinstance(resolved, Variable) else expression
    expression = syntax.map_operands(expression, resolve_operand)
    if not isinstance(expression, Variable):
        return expression
    name = expression.name
    if declared := state.get(name):
        if not declared.per and declared.type in {"list", "object"}:
            return syntax.replace_variable(expression, Variable(name, declared=declared))
        return Variable(name, expression.member, expression.fields, declared, expression.aliases)
    if name in bound_names:
        return syntax.replace_variable(expression, Reference(name))
    return syntax.replace_variable(expression, BuiltinVariable(name)) if name in BUILTIN_VARIABLE_TYPES else expression
