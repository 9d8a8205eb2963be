"""The names in a program's scope, their types, and what the result of each call means."""

import ast
from dataclasses import dataclass, field
from itertools import count

from bt_agent.expressions import syntax
from bt_agent.expressions.syntax import Compare, Constant, Expression, Not, Variable
from bt_agent.expressions.templates import to_expression
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Template
from bt_agent.planning.completion.ports import is_id
from bt_agent.planning.functions import Function, FunctionRegistry, to_declared_name
from bt_agent.planning.notation.source import walk_nodes

# The names that test a call's outcome, with the outcome for which each is true.
OUTCOME_NAMES = {"succeeded": True, "success": True, "failed": False}
TEXT_LIST = ValueType(type="list", items=ValueType(type="string"))
_FALLIBLE_BUILTINS = {"wait_until", "achieve"}


@dataclass
class CallScope:
    """`used_names` are the program's own variables."""

    registry: FunctionRegistry
    used_names: set[str]
    # The function whose result each name holds, or None for any other value.
    bound: dict[str, Function | None] = field(default_factory=dict)
    _local_types: dict[str, ValueType | None] = field(default_factory=dict)
    _nullable_names: set[str] = field(default_factory=set)

    def bind_name(self, name: str, function: Function | None = None, value: Template = ()) -> None:
        """Record that `name` now holds the result of `function`, or else `value`."""
        self.bound[name] = function
        if value is None:
            self._nullable_names.add(name)
        else:
            self._local_types[name] = None if value == () else self._get_type(to_expression(value))

    def create_name(self, stem: str, function: Function | None = None) -> str:
        names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        name = next(name for name in names if name not in self.bound and name not in self.used_names)
        self.bound[name] = function
        return name

    def get_function(self, node: ast.AST) -> Function | None:
        """Return the robot's function that `node` calls, if any."""
        match node:
            case ast.Call(ast.Name(name)) | ast.NamedExpr(_, ast.Call(ast.Name(name))):
                return self.registry.functions.get(name)
        return None

    def is_state_read(self, node: ast.AST) -> bool:
        """Return whether `node` is a state variable, such as a setpoint, that is written as a call: `speed()`."""
        match node, self.get_function(node):
            case ast.Call(ast.Name(name), [], []), function if name in self.registry.manifest.state:
                return function is None or name in self.registry.manifest.capabilities
        return False

    def can_fail(self, node: ast.AST) -> bool:
        """Return whether `node` is a call that has an outcome."""
        is_builtin = isinstance(node, ast.Call) and getattr(node.func, "id", "") in _FALLIBLE_BUILTINS
        return is_builtin or (self.get_function(node) is not None and not self.is_state_read(node))

    def is_success_test(self, node: ast.expr) -> bool:
        """Return whether `node` is a call whose truth is its success, as no output says more."""
        function = self.get_function(node)
        return self.can_fail(node) and not (function and self.find_truth_output(function))

    def can_be_falsy_on_failure(self, node: ast.expr) -> bool:
        """A failed query has no answer, so it is not false: `if not is_blocked()` must not drive."""
        return self.is_success_test(node) or self.has_optional_result(node)

    def has_optional_result(self, node: ast.expr) -> bool:
        """Return whether `node` calls a function whose only result may be null, and is not a boolean."""
        function = self.get_function(node)
        results = list(function.results.values()) if function else []
        return len(results) == 1 and results[0].optional and results[0].type != "boolean"

    def is_outcome_name(self, name: str, call: ast.expr) -> bool:
        function = self.get_function(call)
        return name in OUTCOME_NAMES and not (function and name in function.results)

    def find_truth_output(self, function: Function) -> str | None:
        """Return the output that is true or false in place of the result: a boolean, or a query's list or count."""
        is_action = function.has_effects and function.target in self.registry.manifest.skills
        if (output := function.find_result("boolean")) or is_action:
            return output
        match list(function.results.items()):
            case [(name, declared)] if declared.optional or (declared.type == "integer" and not is_id(name)):
                return name
        return function.find_result("list")

    def find_attempt(self, node: ast.expr) -> tuple[ast.expr, bool] | None:
        """Return the call whose outcome is all that `node` tests, and the outcome for which `node` is true."""
        match node:
            case ast.UnaryOp(ast.Not(), operand) if attempt := self.find_attempt(operand):
                return attempt[0], not attempt[1]
            case ast.Attribute(call, name) if self.can_fail(call) and self.is_outcome_name(name, call):
                return call, OUTCOME_NAMES[name]
            case ast.Compare(
                call,
                [ast.Is() | ast.Eq() | ast.IsNot() | ast.NotEq() as operator],
                [ast.Constant(None | bool() as value)],
            ) if self.is_success_test(call):
                return call, bool(value) == isinstance(operator, ast.Is | ast.Eq)
        return (node, True) if self.is_success_test(node) else None

    def _has_call(self, *roots: ast.expr) -> bool:
        return any(map(self.can_fail, walk_nodes(roots)))

    def _is_indexed_state(self, node: ast.expr) -> bool:
        name = to_declared_name(node.id) if isinstance(node, ast.Name) else ""
        declared = self.registry.manifest.state.get(name)
        return bool(declared and declared.per) and name not in self.bound and name not in self.registry.functions

    def _get_source(self, expression: Expression) -> Function | None:
        """Return the function whose whole result `expression` is."""
        return self.bound.get(expression.name) if isinstance(expression, Reference) and not expression.fields else None

    def _find_output(self, function: Function, types: tuple[str, ...]) -> str | None:
        return next(iter(function.results)) if len(function.results) == 1 else function.find_result(*types)

    def _get_type(self, expression: Expression) -> ValueType | None:
        """Return the type of `expression`, where that is evident."""
        match expression:
            case Variable(name, _, ()):
                return self.registry.manifest.state.get(name)
            case Reference(name, ()):
                return self._local_types.get(name)
            case Reference(name, (output,)) if function := self.bound.get(name):
                return function.outputs.get(output)
            case Constant(bool()) | Compare() | Not():
                return ValueType(type="boolean")
            case Constant(str()) | syntax.Interpolation() | syntax.FunctionCall("str" | "lower" | "join"):
                return ValueType(type="string")
            case Constant(int() | float()) | syntax.FunctionCall() | syntax.Negation():
                return ValueType(type="number")
            case syntax.ListLiteral() | syntax.Comprehension():
                return TEXT_LIST
            case syntax.Arithmetic(left, _, right):
                declared = self._get_type(left) or self._get_type(right)
                return declared if declared is None or declared.type == "list" else ValueType(type="number")
        return None
