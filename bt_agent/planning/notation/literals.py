"""Read literals from the notation, and format values and calls in it."""

import ast
import json
from collections.abc import Mapping

from bt_agent.expressions.quantities import NUMBER_PATTERN, parse_quantity
from bt_agent.expressions.syntax import Constant, Expression
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value, is_number
from bt_agent.planning.functions import Function, resolve_member, to_identifier


def format_literal(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(format_literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{format_literal(key)}: {format_literal(part)}" for key, part in value.items()) + "}"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return f"{value:.12g}" if isinstance(value, float) else repr(value)


def format_call_code(function: Function, args: Mapping[str, str]) -> str:
    """Format a call with its required `args` by position, and its optional ones by keyword."""
    named = [f"{to_identifier(name)}={args[name]}" for name in function.optional if name in args]
    return f"{function.name}({', '.join([*(args[name] for name in function.required), *named])})"


def parse_amount(expression: Expression) -> Expression:
    """Return the number that `expression` spells, if it is text such as "40 cm"."""
    match expression:
        case Constant(str(text)) if (quantity := parse_quantity(text)) is not None:
            return Constant(quantity)
    return expression


def coerce_literal(value: Value, declared: ValueType | None) -> Value:
    """Return `value` as `declared` spells it: a member for its alias, a number for its digits, and the reverse."""
    if declared and declared.type == "string" and is_number(value):
        value = str(value)
    if not (declared and isinstance(value, str)):
        return value
    if declared.type in {"number", "integer"} and NUMBER_PATTERN.fullmatch(value.removeprefix("-")):
        return int(value) if value.removeprefix("-").isdigit() else float(value)
    return resolve_member(value, declared) if declared.enum else value


def read_key(key: ast.expr | None) -> str:
    if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
        raise ValueError("the keys of a mapping must be text")
    return key.value
