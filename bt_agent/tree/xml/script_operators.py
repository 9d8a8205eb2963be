"""The operators of scripts, as expressions. Their implicit conversions are made explicit from the operands' types."""

from collections.abc import Mapping
from typing import NamedTuple, cast

from bt_agent.expressions import syntax
from bt_agent.expressions.syntax import Arithmetic, Compare, Constant, Expression, FunctionCall
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value, is_number
from bt_agent.tree.xml.values import BOOLEANS, parse_number, parse_untyped

# Two numbers are equal in a script if they differ by at most this: the epsilon of a 32-bit float.
EQUALITY_TOLERANCE = 2.0**-23
# From the narrowest to the widest.
NUMERIC_TYPES = ("boolean", "integer", "number")
_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "string"}
# The weights of the bits of a two's complement integer whose arithmetic is exact in 15 significant digits.
_BIT_WEIGHTS = (*(2**index for index in range(49)), -(2**49))
_BIT, _PAIR = syntax.LoopItem("_bit"), syntax.LoopItem("_pair")


class ScriptType(NamedTuple):
    """`name` is a scalar type, or None if unknown. `is_text` marks attribute text, whose C++ type is a string."""

    name: str | None = None
    is_text: bool = False

    @property
    def is_string(self) -> bool:
        return self.is_text or self.name == "string"

    def join_type(self, other: "ScriptType") -> "ScriptType":
        """Return the type of a key that is given both types. As in BehaviorTree.CPP, the first one wins a conflict."""
        if not (self.name and other.name):
            return self if self.name else other
        is_text = self.is_text and other.is_text
        if self.name in NUMERIC_TYPES and other.name in NUMERIC_TYPES:
            return ScriptType(max(self.name, other.name, key=NUMERIC_TYPES.index), is_text)
        return ScriptType("string" if is_text else self.name, is_text)


UNKNOWN_TYPE = ScriptType()


class ScriptOperand(NamedTuple):
    expression: Expression
    type: ScriptType = UNKNOWN_TYPE


BOOLEAN, INTEGER, NUMBER, STRING = map(ScriptType, (*NUMERIC_TYPES, "string"))


def to_script_type(declared: ValueType | None) -> ScriptType:
    return ScriptType(declared.type if declared and declared.type in _TYPE_NAMES.values() else None)


def build_constant(value: Value) -> ScriptOperand:
    return ScriptOperand(Constant(value), ScriptType(_TYPE_NAMES.get(type(value))))


def to_boolean(operand: ScriptOperand) -> Expression:
    expression = operand.expression
    if operand.type.name in {"integer", "number"}:
        return Compare(expression, "!=", Constant(0))
    if operand.type.name != "string":
        return expression
    # Any other text is an exception in BehaviorTree.CPP, and an invalid index here.
    return syntax.IndexAccess(
        syntax.MappingLiteral(tuple(BOOLEANS), tuple(map(Constant, BOOLEANS.values()))), expression
    )


def to_number(operand: ScriptOperand, enums: Mapping[str, Value]) -> ScriptOperand:
    """Convert a boolean or text to a number. Raises ValueError for constant text that is not one."""
    expression = operand.expression
    if operand.type.name == "boolean":
        return ScriptOperand(syntax.Conditional(Constant(1), expression, Constant(0)), INTEGER)
    if operand.type.name != "string":
        return operand
    if not isinstance(expression, Constant):
        return ScriptOperand(FunctionCall("float", (expression,)), NUMBER)
    number = {"true": 1, "false": 0, **enums}.get(expression.value, parse_number(expression.value))
    if not is_number(number):
        raise ValueError(f"the text {expression.value[:60]!r} is used as a number. To join text, use ..")
    return build_constant(number)


def apply_prefix(operator: str, operand: ScriptOperand, enums: Mapping[str, Value]) -> ScriptOperand:
    if operator == "!":
        return ScriptOperand(syntax.Not(to_boolean(operand)), BOOLEAN)
    expression, number_type = to_number(operand, enums)
    result = syntax.Negation(expression) if operator == "-" else Arithmetic(Constant(-1), "-", expression)
    return ScriptOperand(result, ScriptType(number_type.name))


def apply_infix(left: ScriptOperand, operator: str, right: ScriptOperand, enums: Mapping[str, Value]) -> ScriptOperand:
    """Apply an arithmetic, bitwise or concatenation operator."""
    if operator == "+" and left.type.is_string and right.type.is_string:
        if (left.type.is_text or right.type.is_text) and _is_numeric_text(left) and _is_numeric_text(right):
            raise ValueError("+ may join its operands, which are text. Write 0 + a + b to add them, or a .. b to join")
        operator = ".."
    if operator == "..":
        parts = (to_number(each, enums) if each.type == BOOLEAN else each for each in (left, right))
        return ScriptOperand(syntax.Interpolation(tuple(part for each in parts for part in _get_parts(each))), STRING)
    if operator == "+" and {left.type, right.type} <= {STRING, UNKNOWN_TYPE}:
        return ScriptOperand(Arithmetic(left.expression, "+", right.expression), left.type.join_type(right.type))
    if operator in "&|^" and left.type.name == right.type.name == "boolean":
        operands = left.expression, right.expression
        if operator == "^":
            return ScriptOperand(Compare(left.expression, "!=", right.expression), BOOLEAN)
        return ScriptOperand(syntax.And(operands) if operator == "&" else syntax.Or(operands), BOOLEAN)
    left, right = (to_number(_infer_text(each), enums) for each in (left, right))
    if operator in "&|^":
        return ScriptOperand(_build_bitwise(left.expression, operator, right.expression), INTEGER)
    result_type = NUMBER if operator == "/" else ScriptType(left.type.join_type(right.type).name)
    return ScriptOperand(
        Arithmetic(left.expression, cast("syntax.ArithmeticOperator", operator), right.expression), result_type
    )


def compare_operands(
    left: ScriptOperand, operator: syntax.Operator, right: ScriptOperand, enums: Mapping[str, Value], is_exact: bool
) -> Expression:
    """Compare as a script does. Unless `is_exact`, equality has a tolerance where an operand may be a fraction."""
    is_equality = operator in {"==", "!="}
    if left.type.is_string and right.type.is_string and not is_equality:
        raise ValueError(f"{operator} would order two texts alphabetically. To compare numbers, add 0 to one of them")
    if not left.type.name == right.type.name == "string":
        left, right = _infer_text(left), _infer_text(right)
    type_names = {left.type.name, right.type.name}
    if not is_equality or len(type_names - {None}) > 1:
        left, right = to_number(left, enums), to_number(right, enums)
    if is_exact or not is_equality or "number" not in {left.type.name, right.type.name}:
        return Compare(left.expression, operator, right.expression)
    distance = FunctionCall("abs", (Arithmetic(left.expression, "-", right.expression),))
    return Compare(distance, "<=" if operator == "==" else ">", Constant(EQUALITY_TOLERANCE))


def _infer_text(operand: ScriptOperand) -> ScriptOperand:
    """Return constant attribute text as the number or boolean that it spells, if any."""
    is_literal = operand.type.is_text and isinstance(operand.expression, Constant)
    return build_constant(parse_untyped(operand.expression.value)) if is_literal else operand  # type: ignore[union-attr]


def _is_numeric_text(operand: ScriptOperand) -> bool:
    if isinstance(operand.expression, Constant):
        return parse_number(operand.expression.value) is not None
    return operand.type.name != "string"


def _get_parts(operand: ScriptOperand) -> tuple[Expression, ...]:
    expression = operand.expression
    return expression.parts if isinstance(expression, syntax.Interpolation) else (expression,)


def _build_bitwise(left: Expression, operator: str, right: Expression) -> Expression:
    """Return the sum of the weights of the result's bits, as expressions have no bitwise operators."""
    masks = [each.value for each in (left, right) if isinstance(each, Constant)]
    if invalid := [mask for mask in masks if mask % 1 or not -(2**49) <= mask < 2**49]:
        raise ValueError(f"{operator} needs whole numbers of at most 50 bits, not {invalid[0]}")
    weights = [weight for weight in _BIT_WEIGHTS if operator != "&" or all(int(mask) & abs(weight) for mask in masks)]
    divisor = FunctionCall("abs", (_BIT,))
    operands = (syntax.IndexAccess(_PAIR, Constant(index)) for index in (0, 1))
    left_bit, right_bit = (Arithmetic(Arithmetic(each, "//", divisor), "%", Constant(2)) for each in operands)
    bit_count = Arithmetic(left_bit, "+", right_bit)
    is_set = Compare(bit_count, ">=" if operator == "|" else "==", Constant(2 if operator == "&" else 1))
    bits = syntax.Comprehension(_BIT, _BIT.name, syntax.ListLiteral(tuple(map(Constant, weights or [1]))), is_set)
    pairs = syntax.ListLiteral((syntax.ListLiteral((left, right)),))  # Evaluates each operand once, not once per bit.
    return FunctionCall("sum", (syntax.Comprehension(FunctionCall("sum", (bits,)), _PAIR.name, pairs),))
