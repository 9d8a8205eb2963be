"""Execute a script symbolically, which gives one expression for its result and one for each key that it assigns."""

from collections.abc import Callable, Hashable, Mapping
from itertools import pairwise
from typing import cast

from bt_agent.expressions import syntax
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import compute_value
from bt_agent.expressions.parser import MAX_EXPRESSION_LENGTH, MAX_HEIGHT
from bt_agent.expressions.syntax import Constant, Expression, Variable
from bt_agent.expressions.values import Reference, Value
from bt_agent.tree.xml import script_operators as operators
from bt_agent.tree.xml.script_operators import BOOLEAN, ScriptOperand, build_constant, to_boolean
from bt_agent.tree.xml.script_parser import (
    COMPARISONS,
    Infix,
    Prefix,
    ScriptAssignment,
    ScriptNode,
    Ternary,
    parse_script,
)


class ScriptLowering[K: Hashable]:
    """The assignments of one script. All their expressions read the values from before it, so one `let` binds them.

    Args:
        resolve_key: Returns the key to which a name refers.
        read_key: Returns the value of a key before the script. It is also given the type that its use suggests.
        enums: The value of each enum name.
        is_exact: Whether `==` on numbers has no tolerance.
    """

    def __init__(
        self,
        resolve_key: Callable[[str], K],
        read_key: Callable[[K, str | None], ScriptOperand],
        enums: Mapping[str, Value] = {},
        is_exact: bool = False,
    ) -> None:
        self.assignments: dict[K, ScriptOperand] = {}
        self._resolve_key, self._read_key, self._enums, self._is_exact = resolve_key, read_key, enums, is_exact
        # The expression, its term count, its height and whether it reads a name, by id().
        self._measures: dict[int, tuple[Expression, int, int, bool]] = {}

    def lower_statements(self, code: str) -> None:
        """Add the assignments of `code`. Raises ValueError."""
        for statement in parse_script(code):
            self._lower_node(statement)

    def lower_condition(self, code: str) -> Expression:
        """Add the assignments of `code`, and return the truth of its last statement. Raises ValueError."""
        if not (statements := parse_script(code)):
            raise ValueError("the script is empty. Write a condition")
        if isinstance(statements[-1], ScriptAssignment):
            raise ValueError(f"the condition ends with an assignment to {statements[-1].name}. To compare, use ==")
        for statement in statements[:-1]:
            self._lower_node(statement)
        return self._lower_truth(statements[-1])

    def convert_operand(self, operand: ScriptOperand, type_name: str | None) -> ScriptOperand:
        """Convert `operand` as an assignment to a key of the type `type_name` does."""
        if type_name in {"integer", "number"}:
            return self._fold_constants(operators.to_number(operand, self._enums))
        return self._fold_constants(ScriptOperand(to_boolean(operand), BOOLEAN)) if type_name == "boolean" else operand

    def count_terms(self, expression: Expression) -> int:
        return self._measure_expression(expression)[1]

    def _lower_truth(self, node: ScriptNode) -> Expression:
        return self.convert_operand(self._lower_node(node, "boolean"), "boolean").expression

    def _lower_node(self, node: ScriptNode, type_hint: str | None = None) -> ScriptOperand:
        match node:
            case Constant(value):
                return build_constant(value)
            case Variable(name):
                key = self._resolve_key(name)
                return self.assignments.get(key) or self._read_key(key, type_hint)
            case Prefix(operator, operand):
                lowered = self._lower_node(operand, "boolean" if operator == "!" else "number")
                return self._fold_constants(operators.apply_prefix(operator, lowered, self._enums))
            case Infix():
                return self._fold_constants(self._lower_infix(node))
            case Ternary():
                return self._lower_ternary(node)
            case ScriptAssignment(name, operator, value):
                is_update = operator not in {":=", "="}
                result = self._lower_node(Infix((operator[0],), (Variable(name), value)) if is_update else value)
                self.assignments[self._resolve_key(name)] = result
                return result

    def _lower_infix(self, node: Infix) -> ScriptOperand:
        if node.operators[0] in {"&&", "||"}:
            combine = syntax.And if node.operators[0] == "&&" else syntax.Or
            return ScriptOperand(combine(tuple(map(self._lower_truth, node.operands))), BOOLEAN)
        literal_types = [build_constant(each.value).type.name for each in node.operands if isinstance(each, Constant)]
        type_hint = next((name for name in literal_types if name in {"string", "boolean"}), "number")
        if ".." in node.operators or (not literal_types and {*node.operators} <= {"==", "!="}):
            type_hint = "string"
        operands = [self._lower_node(operand, type_hint) for operand in node.operands[:2]]
        assignments = dict(self.assignments) if len(node.operands) > 2 else self.assignments
        operands += [self._lower_node(operand, type_hint) for operand in node.operands[2:]]
        if node.operators[0] not in COMPARISONS:
            result = operands[0]
            for operator, operand in zip(node.operators, operands[1:], strict=True):
                result = self._fold_constants(operators.apply_infix(result, operator, operand, self._enums))
            return result
        if any(assignments.get(key) is not value for key, value in self.assignments.items()):
            raise ValueError("a chained comparison may stop before its assignment. Make that a statement")
        comparisons = [
            operators.compare_operands(left, cast("syntax.Operator", operator), right, self._enums, self._is_exact)
            for operator, (left, right) in zip(node.operators, pairwise(operands), strict=True)
        ]
        return ScriptOperand(syntax.And(tuple(comparisons)) if len(comparisons) > 1 else comparisons[0], BOOLEAN)

    def _lower_ternary(self, node: Ternary) -> ScriptOperand:
        """Lower both branches, and join their results and the keys that either assigns."""
        condition = self._lower_truth(node.condition)
        if isinstance(condition, Constant):
            return self._lower_node(node.then if condition.value else node.otherwise)
        before = dict(self.assignments)
        then = self._lower_node(node.then)
        then_values, self.assignments = self.assignments, before
        otherwise = self._lower_node(node.otherwise)
        for key in then_values | self.assignments:
            if then_values.get(key) is not self.assignments.get(key):
                first, second = (each.get(key) or self._read_key(key, None) for each in (then_values, self.assignments))
                self.assignments[key] = self._select_operand(condition, first, second)
        return self._select_operand(condition, then, otherwise)

    def _select_operand(self, condition: Expression, then: ScriptOperand, otherwise: ScriptOperand) -> ScriptOperand:
        joined_type = then.type.join_type(otherwise.type)
        if {then.type.name, otherwise.type.name} <= {*operators.NUMERIC_TYPES}:
            then, otherwise = (self.convert_operand(each, joined_type.name) for each in (then, otherwise))
        expression = syntax.Conditional(then.expression, condition, otherwise.expression)
        return self._fold_constants(ScriptOperand(expression, joined_type._replace(is_text=False)))

    def _fold_constants(self, operand: ScriptOperand) -> ScriptOperand:
        """Return the value of `operand` if it reads no name. Raises ValueError if it is too large, or fails."""
        _, term_count, height, reads_name = self._measure_expression(operand.expression)
        if term_count > MAX_EXPRESSION_LENGTH or height > MAX_HEIGHT:
            limits = f"{MAX_EXPRESSION_LENGTH:,} terms or {MAX_HEIGHT} chained operations"
            raise ValueError(f"the script computes a value with more than {limits}. Split it into several scripts")
        if reads_name or isinstance(operand.expression, Constant):
            return operand
        try:
            return build_constant(compute_value(operand.expression, {}, {}))
        except EvaluationError as error:
            raise ValueError(str(error)) from None

    def _measure_expression(self, expression: Expression) -> tuple[Expression, int, int, bool]:
        if id(expression) not in self._measures:
            measures = [self._measure_expression(operand) for operand in syntax.get_operands(expression)]
            self._measures[id(expression)] = (
                expression,
                1 + sum(measure[1] for measure in measures),
                1 + max((measure[2] for measure in measures), default=0),
                isinstance(expression, Reference | Variable) or any(measure[3] for measure in measures),
            )
        return self._measures[id(expression)]
