"""Convert the Python expressions of a program to the expressions of a tree."""

import ast
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

from bt_agent.expressions import syntax
from bt_agent.expressions.functions import FUNCTIONS
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.syntax import Compare, Constant, Expression, Not, Variable
from bt_agent.expressions.templates import Formula, fold_formula, to_template
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Template
from bt_agent.planning.completion.ports import find_matching_output
from bt_agent.planning.functions import Function, resolve_member, to_declared_name, to_identifier
from bt_agent.planning.notation.calls import TEXT_LIST, CallScope
from bt_agent.planning.notation.literals import coerce_literal, parse_amount, read_key
from bt_agent.planning.notation.source import format_code
from bt_agent.tree import nodes
from bt_agent.tree.backchaining.backchainer import build_sequence
from bt_agent.tree.nodes import Call, Node

_COMPARATORS: dict[type, syntax.Operator] = {ast.Eq: "==", ast.NotEq: "!=", ast.Is: "==", ast.IsNot: "!="}
_COMPARATORS |= {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.In: "in", ast.NotIn: "in"}
_SYMBOLS: dict[type, syntax.ArithmeticOperator] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_SYMBOLS |= {ast.FloorDiv: "//", ast.Mod: "%"}
_LITERAL_NAMES = {"true": True, "false": False, "null": None, "pi": math.pi}
# These are evaluated while parsing, so their arguments must be constants.
_MATH_FUNCTIONS: dict[str, Callable[..., float]] = {
    name: getattr(math, name) for name in ("radians", "degrees", "sqrt", "pow", "hypot", "floor", "ceil", "sin", "cos")
}
_EMPTY_VALUES = {"number": 0, "integer": 0, "string": ""}
_NUMBER, _LIST, _TEXT = ("number", "integer"), ("list",), ("string",)


@dataclass
class ExpressionConverter(CallScope, ABC):
    """Calls inside an expression are appended to `hoisted`: they must run before it is evaluated.

    A result that stands alone, as in `if weigh() > 5`, is its only output of a type that fits.
    """

    hoisted: list[Node] = field(default_factory=list)
    # The names that have been read as state, or as an output of an earlier call.
    free_names: set[str] = field(default_factory=set)
    _outputs: dict[str, Reference] = field(default_factory=dict)  # Those read by bare name, as in `if weight > 5`.

    def take_hoisted(self) -> list[Node]:
        hoisted, self.hoisted = self.hoisted, []
        return hoisted

    @abstractmethod
    def convert_step(self, node: ast.expr) -> list[Node]:
        """Return the steps that make the call `node`, after the calls in its arguments."""

    def convert_attempt(self, call: ast.expr, flag: str) -> Node:
        """Return a step that makes `call`, and binds `flag` to whether it succeeded."""
        # A failure must not leave an earlier result under the name.
        name = call.target.id if isinstance(call, ast.NamedExpr) else None
        cleared = {name: None} if name and name in self.bound else {}
        earlier = self.take_hoisted()
        attempt = build_sequence([*self.convert_step(call), nodes.Let(values={flag: True})])
        self.hoisted = earlier
        return nodes.Fallback(children=[attempt, nodes.Let(values={flag: False, **cleared})])

    def convert_call(self, node: ast.expr, needs_result: bool = False) -> Call:
        """Convert `function(...)` or `name := function(...)`."""
        call, bind = (node.value, node.target.id) if isinstance(node, ast.NamedExpr) else (node, None)
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError(f"{format_code(call)} is not supported. Call a function by its name alone")
        function = self.get_function(call)
        target = function.target if function else call.func.id
        inputs = function.inputs if function else {}
        names = [*function.required, *function.optional] if function else []
        arguments = {
            names[index] if index < len(names) else f"argument_{index + 1}": value
            for index, value in enumerate(call.args)
        }
        for keyword in call.keywords:
            name = next((name for name in inputs if to_identifier(name) == keyword.arg), keyword.arg)
            if name is None or name in arguments:
                raise ValueError(f"{format_code(call)} must give each argument once, without **")
            arguments[name] = keyword.value
        if function:
            _move_lookup_options(function, arguments)
        args = {name: self.convert_value(value, inputs.get(name), name) for name, value in arguments.items()}
        outputs = self.used_names.intersection(function.results if function else ())
        outputs -= {*self.bound, *self.registry.manifest.state, bind}
        if bind:
            self.bind_name(bind, function)
        elif needs_result or outputs:
            # One name for all calls, so that an output's bare name is the latest value after a loop or a branch too.
            shared = (each.name for each in self._outputs.values() if self.bound[each.name] is function)
            bind = (None if needs_result else next(shared, None)) or self.create_name("result", function)
        for name in outputs:
            if self._outputs.setdefault(name, output := Reference(str(bind), (name,))) != output:
                if name in self.free_names:
                    raise ValueError(f"{name} may be an output of several calls. Write result.{name}")
                self._outputs[name] = output
        return Call(target=target, args={name: value for name, value in args.items() if value is not None}, bind=bind)

    def convert_value(self, node: ast.expr, declared: ValueType | None = None, name: str = "") -> Template:
        """Convert the value of the input `name`. Literals stay literals, and anything else becomes a formula."""
        match node:
            case ast.List(items) | ast.Tuple(items):
                return [self.convert_value(item, declared and declared.items) for item in items]
            case ast.Dict(keys, values):
                fields = declared.field_types if declared else {}
                pairs = zip(map(read_key, keys), values, strict=True)
                return {key: self.convert_value(value, fields.get(key), key) for key, value in pairs}
        expression = self.convert_expression(node, keeps_result=True)
        if function := self._get_source(expression):
            output = (declared and find_matching_output(name, declared, function.outputs)) or self._find_output(
                function, (_NUMBER if declared.type in _NUMBER else (declared.type,)) if declared else ()
            )
            expression = syntax.select_fields(expression, (output,) if output else ())
        if isinstance(expression, Constant):
            return coerce_literal(expression.value, declared)
        is_text = declared and declared.type == "string" and not declared.enum
        if is_text and (actual := self._get_type(expression)) and actual.type in _NUMBER:
            expression = syntax.FunctionCall("str", (expression,))
        template = to_template(expression)
        value = fold_formula(template) if isinstance(template, Formula) else template
        return coerce_literal(value, declared) if isinstance(value, str) else value

    def convert_items(self, node: ast.expr) -> Template:
        """Convert the list of a `for` loop. The name of a named set stands for its members."""
        named_sets, name = self.registry.manifest.types, ast.unparse(node)
        if name in named_sets and name not in self.bound and name not in self.registry.manifest.state:
            return [member.name for member in named_sets[name]]
        return self.convert_value(node, None if isinstance(node, ast.List | ast.Tuple) else TEXT_LIST)

    def convert_test(self, node: ast.expr) -> Expression:
        """Convert a condition, with Python's truth values and its short-circuit evaluation of calls."""
        if attempt := self.find_attempt(node):
            flag = self.create_name("succeeded")
            step = self.convert_attempt(attempt[0], flag)
            self.hoisted.append(step)
            return Reference(flag) if attempt[1] else Not(Reference(flag))
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return Not(self.convert_test(operand))
            case ast.BoolOp(operator, (first, *others)):
                test = self.convert_test(first)
                for other in others:
                    test = self._combine_tests(test, isinstance(operator, ast.And), other)
                return test
            case ast.Call() if self.has_optional_result(node):
                node = ast.NamedExpr(ast.Name(self.create_name("result")), node)
                del self.bound[node.target.id]
                return self.convert_test(node)
            case ast.NamedExpr(name) if self.has_optional_result(node):
                return self.convert_test(ast.BoolOp(ast.And(), [ast.Attribute(node, "success"), name]))
        expression = self.convert_expression(node, keeps_result=True)
        if (function := self._get_source(expression)) and (output := self.find_truth_output(function)):
            expression = syntax.select_fields(expression, (output,))
        elif function:
            return Constant(True)  # The name is bound only if its call has succeeded.
        return self._test_value(expression)

    def _test_value(self, expression: Expression) -> Expression:
        """Return whether `expression` is true in Python: not null, zero or empty."""
        declared = self._get_type(expression)
        is_nullable = isinstance(expression, Reference) and str(expression)[1:] in self._nullable_names
        is_set = Compare(expression, "!=", Constant(None))
        match declared:
            case None:
                return is_set if is_nullable else expression
            case ValueType(type="boolean"):
                test = expression
            case ValueType(type="list"):
                test = Compare(syntax.FunctionCall("len", (expression,)), ">", Constant(0))
            case ValueType(type=kind) if kind in _EMPTY_VALUES and not (declared.enum and all(declared.enum)):
                test = Compare(expression, "!=", Constant(_EMPTY_VALUES[kind]))
            case _:
                return is_set
        return syntax.And((is_set, test)) if declared.optional or is_nullable else test

    def convert_expression(self, node: ast.expr, types: tuple[str, ...] = (), keeps_result: bool = False) -> Expression:
        """Convert `node`. Unless `keeps_result`, a bare result is replaced by its output of one of `types`."""
        expression = self._convert_node(node)
        function = None if keeps_result else self._get_source(expression)
        output = function and self._find_output(function, types)
        return syntax.select_fields(expression, (output,)) if output else expression

    def _convert_node(self, node: ast.expr) -> Expression:
        convert = self.convert_expression
        match node:
            case ast.Constant(None | bool() | int() | float() | str() as value):
                return Constant(value)
            case ast.Name(name):
                return self._convert_name(name)
            case _ if self.find_attempt(node) and not self.can_fail(node):
                return self.convert_test(node)
            case ast.Attribute(ast.Name("math"), "pi"):
                return Constant(math.pi)
            case ast.Attribute(owner, name) | ast.Call(ast.Attribute(owner, "get"), [ast.Constant(str(name))], []):
                return self._convert_field(owner, name)
            case ast.Subscript(owner, ast.Constant(str(name))) if not self._is_indexed_state(owner):
                return self._convert_field(owner, name)
            case ast.Subscript(owner, index) | ast.Call(owner, [index], []) if self._is_indexed_state(owner):
                name = to_declared_name(ast.unparse(owner))
                member_type = ValueType(type=str(self.registry.manifest.state[name].per))
                return Variable(
                    name, self._convert_operand(index, member_type.resolve_named_sets(self.registry.manifest.types))
                )
            case ast.Subscript(owner, index):
                return syntax.IndexAccess(convert(owner, _LIST), convert(index, _NUMBER))
            case ast.UnaryOp(ast.USub(), operand):
                return syntax.Negation(convert(operand, _NUMBER))
            case ast.UnaryOp(ast.UAdd(), operand):
                return convert(operand, _NUMBER)
            case ast.UnaryOp(ast.Not()):
                return self.convert_test(node)
            case ast.BoolOp(_, operands) if not any(map(self._is_non_boolean_value, operands)):
                return self.convert_test(node)
            case ast.BinOp(left, ast.Pow(), right):
                return self._evaluate_math("pow", [left, right])
            case ast.BinOp(left, operator, right) if type(operator) in _SYMBOLS:
                first, second = convert(left, _NUMBER), convert(right, _NUMBER)
                is_text = all((each := self._get_type(part)) and each.type == "string" for part in (first, second))
                amounts = parse_amount(first), parse_amount(second)
                if is_text and isinstance(operator, ast.Add) and (amounts[0] is first or amounts[1] is second):
                    return syntax.Interpolation((first, second))
                return syntax.Arithmetic(amounts[0], _SYMBOLS[type(operator)], amounts[1])
            case ast.Compare(left, [operator], [right]):
                return self._convert_comparison(left, operator, right)
            case ast.Compare(left, [operator, *operators], [middle, *operands]):
                if self.can_fail(middle) and not self._has_call(left):
                    middle = ast.Name(self._hoist_call(middle).name)
                if not self._has_call(middle):
                    tests = [ast.Compare(left, [operator], [middle]), ast.Compare(middle, operators, operands)]
                    return self.convert_test(ast.BoolOp(ast.And(), [*tests]))
            case ast.IfExp(test, then, otherwise) if not self._has_call(then, otherwise):
                return syntax.Conditional(convert(then), self.convert_test(test), convert(otherwise))
            case ast.List(items) | ast.Tuple(items):
                return syntax.ListLiteral(tuple(map(convert, items)))
            case ast.JoinedStr([ast.FormattedValue() as part]):
                return syntax.FunctionCall("str", (convert(part),))
            case ast.JoinedStr(parts):
                return syntax.Interpolation(tuple(map(convert, parts)))
            case ast.FormattedValue(value, _, None | ast.JoinedStr([ast.Constant("d" | "s" | "g")])):
                return convert(value, _NUMBER)
            case ast.FormattedValue(value, _, ast.JoinedStr([ast.Constant(str(spec))])) if re.fullmatch(r"\.\df", spec):
                return syntax.FunctionCall("round", (convert(value, _NUMBER), Constant(int(spec[1]))))
            case ast.ListComp(element, [loop]) | ast.GeneratorExp(element, [loop]) if not self._has_call(
                element, *loop.ifs
            ):
                name, items_expression = ast.unparse(loop.target), convert(loop.iter, _LIST)
                outer, self.bound = self.bound, self.bound | {name: None}
                condition = self.convert_test(ast.BoolOp(ast.And(), loop.ifs)) if loop.ifs else None
                comprehension = syntax.Comprehension(convert(element), name, items_expression, condition)
                self.bound = outer
                return parse_expression(str(comprehension))  # The parser binds the item.
            case ast.Call() | ast.NamedExpr(value=ast.Call()):
                return self._convert_call_value(node)
        raise ValueError(f"{format_code(node)} is not supported. Use a simpler expression")

    def _convert_name(self, name: str) -> Expression:
        if name in self.bound:
            return Reference(name)
        name = to_declared_name(name)
        if name in _LITERAL_NAMES and name not in self.registry.manifest.state:
            return Constant(_LITERAL_NAMES[name])
        self.free_names.add(name)
        return self._outputs.get(name) or Variable(name)

    def _convert_field(self, owner: ast.expr, name: str) -> Expression:
        """`result.count` is the length of the result's list, unless it is an output."""
        expression = self.convert_expression(owner, keeps_result=True)
        function = self._get_source(expression)
        if function and name == "count" and name not in function.outputs and (items := function.find_result("list")):
            return syntax.FunctionCall("len", (syntax.select_fields(expression, (items,)),))
        return syntax.select_fields(expression, (to_declared_name(name),))

    def _convert_call_value(self, node: ast.expr) -> Expression:
        function = self.get_function(node)
        match node:
            case ast.Call(ast.Name(name)) if self.is_state_read(node):
                return Variable(name)
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("math"), name), arguments, []) if (
                name in _MATH_FUNCTIONS and not function
            ):
                return self._evaluate_math(name, arguments)
            case ast.Call(ast.Attribute(text, "lower"), [], []):
                return syntax.FunctionCall("lower", (self.convert_expression(text, _TEXT),))
            case ast.Call(ast.Name("len"), [operand], []) if not function:
                expression = self.convert_expression(operand, keeps_result=True)
                if source := self._get_source(expression):
                    if "count" in source.results and not source.find_result("list"):
                        return syntax.select_fields(expression, ("count",))
                    output = self._find_output(source, _LIST)
                    expression = syntax.select_fields(expression, (output,) if output else ())
                return syntax.FunctionCall("len", (expression,))
            case ast.Call(ast.Name("known"), [operand], []) if not function:
                if isinstance(variable := self.convert_expression(operand), Variable):
                    return syntax.IsKnown(variable)
            case ast.Call(ast.Attribute(separator, "join"), [items], []):
                return syntax.FunctionCall(
                    "join", (self.convert_expression(items, _LIST), self.convert_expression(separator))
                )
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS and not function:
                if not FUNCTIONS[name].min_arguments <= len(arguments) <= FUNCTIONS[name].max_arguments:
                    raise ValueError(f"{name} cannot take {len(arguments)} arguments")
                return syntax.FunctionCall(name, tuple(self.convert_expression(each, _LIST) for each in arguments))
        return self._hoist_call(node)

    def _hoist_call(self, node: ast.expr) -> Reference:
        call = self.convert_call(node, needs_result=True)
        self.hoisted.append(call)
        return Reference(str(call.bind))

    def _evaluate_math(self, name: str, arguments: list[ast.expr]) -> Expression:
        values = [self.convert_value(argument) for argument in arguments]
        if not all(type(value) in {int, float} for value in values):
            raise ValueError(f"{name} takes only constant numbers")
        return Constant(_MATH_FUNCTIONS[name](*values))

    def _convert_comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Expression:
        literal = right.value if isinstance(right, ast.Constant) else 0
        types = ("boolean",) if isinstance(literal, bool) else _TEXT if isinstance(literal, str) else _NUMBER
        is_membership = isinstance(operator, ast.In | ast.NotIn)
        first = self.convert_expression(left, _TEXT if is_membership else types)
        second = (
            self.convert_expression(right, _LIST)
            if is_membership
            else self._convert_operand(right, self._get_type(first))
        )
        comparison = Compare(first, _COMPARATORS[type(operator)], second)
        return Not(comparison) if isinstance(operator, ast.NotIn) else comparison

    def _convert_operand(self, node: ast.expr, declared: ValueType | None) -> Expression:
        """Convert `node`, which is compared with a value of the type `declared`."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and declared and declared.enum:
            return Constant(resolve_member(node.value, declared))
        expression = self.convert_expression(node, _NUMBER)
        return parse_amount(expression) if declared and declared.type in _NUMBER else expression

    def _combine_tests(self, test: Expression, is_conjunction: bool, other: ast.expr) -> Expression:
        """Return `test and other`, or `test or other`. The calls in `other` run only if `test` does not decide."""
        earlier = self.take_hoisted()
        second, calls = self.convert_test(other), self.take_hoisted()
        self.hoisted = earlier
        if not calls:
            return (syntax.And if is_conjunction else syntax.Or)((test, second))
        flag = self.create_name("holds")
        evaluation = build_sequence([*calls, nodes.Let(values={flag: to_template(second)})])
        decided = nodes.Let(values={flag: not is_conjunction})
        then, otherwise = (evaluation, decided) if is_conjunction else (decided, evaluation)
        self.hoisted.append(nodes.If(condition=test, then=then, otherwise=otherwise))
        return Reference(flag)

    def _is_non_boolean_value(self, node: ast.expr) -> bool:
        """Python's `a or b` is one of its operands, so as a value it converts only if those are booleans."""
        if self.can_fail(node):
            function = self.get_function(node)
            return bool(function and not function.find_result("boolean") and self.find_truth_output(function))
        if isinstance(node, ast.Compare | ast.UnaryOp) or self._has_call(node):
            return False
        declared = self._get_type(self.convert_expression(node))
        return declared is not None and declared.type != "boolean"


def _move_lookup_options(function: Function, arguments: dict[str, ast.expr]) -> None:
    """Rewrite the `arguments` of `pick("cup", color="red")` to those of `pick(detect("cup", color="red"))`."""
    names = [name for name in function.lookup_options if name in arguments]
    if names and isinstance(description := arguments.get(first := function.required[0]), ast.Constant):
        options = [ast.keyword(name, arguments.pop(name)) for name in names]
        arguments[first] = ast.Call(ast.Name(to_identifier(function.lookup_inputs[first].name)), [description], options)
