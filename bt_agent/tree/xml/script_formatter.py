"""Write a condition as a script, where BehaviorTree.CPP can evaluate it."""

from bt_agent.expressions.syntax import And, Compare, Constant, Expression, Not, Or, Variable
from bt_agent.tree.xml.script_lowering import ScriptLowering
from bt_agent.tree.xml.script_operators import ScriptOperand


def format_script_condition(condition: Expression) -> str | None:
    """Return the script that is read back as `condition` under `_exact`, or None if there is none."""
    try:
        code = _format_expression(condition)
        lowering = ScriptLowering(Variable, lambda variable, _: ScriptOperand(variable), is_exact=True)
        return code if lowering.lower_condition(code) == condition else None
    except ValueError:
        return None


def _format_expression(expression: Expression, is_operand: bool = False) -> str:
    match expression:
        case Constant(value) if value is not None:
            return str(expression)
        case Variable(name, None, ()):
            return name
        case Not(operand):
            return f"!{_format_expression(operand, is_operand=True)}"
        case Compare(left, operator, right):
            code = f" {operator} ".join(_format_expression(operand, is_operand=True) for operand in (left, right))
        case And(operands) | Or(operands):
            separator = " && " if isinstance(expression, And) else " || "
            code = separator.join(_format_expression(operand, isinstance(operand, And | Or)) for operand in operands)
        case _:
            raise ValueError(f"{expression} has no equivalent in a script")
    return f"({code})" if is_operand else code
