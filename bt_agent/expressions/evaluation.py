"""Evaluate expressions.

The logic is Kleene's three-valued one: a comparison with an unknown value is unknown, and so is its negation. Any other
operation on an unknown value is unknown. `and`, `or` and `if` evaluate only the operands that they need.
"""

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions import syntax
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.functions import FUNCTIONS, join_items
from bt_agent.expressions.operators import (
    apply_arithmetic,
    combine_truth_values,
    compare_values,
    get_field,
    get_item,
    is_known,
)
from bt_agent.expressions.quantities import AnnotatedNumber, attach_units
from bt_agent.expressions.syntax import Expression, Variable
from bt_agent.expressions.values import (
    UNKNOWN,
    Reference,
    Scope,
    State,
    Value,
    format_state_key,
    format_truncated,
    replace_aliases,
)
from bt_agent.geometry.transform import LookupResult, MissingTransform

# One step is one operation, one item of a list or mapping that is built or read, or `_CHARACTERS_PER_STEP` of text.
MAX_STEPS = 50_000
MAX_VALUE_DEPTH = 50
_CHARACTERS_PER_STEP = 10
_STEPS_PER_QUANTITY = 5  # Extra steps for an operand with units, which may need a conversion.


def compute_value(expression: Expression, state: State, scope: Scope) -> Value:
    """Return the value of `expression`, or `UNKNOWN`. Raises EvaluationError."""
    try:
        return _Evaluator(state, scope).evaluate(expression)
    except EvaluationError as error:
        raise EvaluationError(error.diagnostic.code, f"In {str(expression)[:200]}: {error}") from None


def evaluate_expression(expression: Expression, state: State, scope: Scope) -> Value:
    """Return the value of `expression`. It is `UNKNOWN` also if the evaluation fails."""
    try:
        return _Evaluator(state, scope).evaluate(expression)
    except EvaluationError:
        return UNKNOWN


def find_evaluation_error(expression: Expression, state: State, scope: Scope) -> Diagnostic | None:
    try:
        compute_value(expression, state, scope)
    except EvaluationError as error:
        return error.diagnostic
    return None


def is_satisfied(condition: Expression, state: State, scope: Scope) -> bool:
    """Return whether `condition` evaluates to true, rather than false or unknown."""
    return evaluate_expression(condition, state, scope) is True


def get_state_key(variable: Variable, state: State, scope: Scope) -> str | None:
    """Return the state key of `variable`, or None if its index is unknown or null."""
    if variable.member is None:
        return variable.name
    return _format_member_key(variable, evaluate_expression(variable.member, state, scope))


def _format_member_key(variable: Variable, member: Value) -> str | None:
    if member is UNKNOWN or member is None:
        return None
    return format_state_key(variable.name, replace_aliases(member, variable.aliases) if variable.aliases else member)


class _Evaluator:
    __slots__ = ("_loop_items", "_remaining_steps", "_scope", "_state", "_state_cache")

    def __init__(self, state: State, scope: Scope) -> None:
        self._state, self._scope = state, scope
        self._loop_items: dict[str, Value] = {}
        self._state_cache: dict[str, Value] = {}  # With units, which take a pass over a list to attach.
        self._remaining_steps = MAX_STEPS

    def evaluate(self, expression: Expression) -> Value:
        self._charge_steps(1)
        match expression:
            case syntax.Constant(value):
                return value
            case Variable():
                return self._read_variable(expression)
            case Reference():
                return expression.get_value(self._scope)
            case syntax.Compare(left, comparator, right, aliases):
                values = [self._evaluate_sized(left), self._evaluate_sized(right)]
                if aliases and not (comparator == "in" and isinstance(values[1], str)):
                    values = replace_aliases(values, aliases)
                return compare_values(values[0], comparator, values[1])
            case syntax.Not(operand):
                value = self.evaluate(operand)
                return not value if isinstance(value, bool) else UNKNOWN
            case syntax.And(operands) | syntax.Or(operands):
                dominant, values = isinstance(expression, syntax.Or), []
                for operand in operands:
                    values.append(self.evaluate(operand))
                    if values[-1] is dominant:
                        break
                return combine_truth_values(values, dominant)
            case syntax.IsKnown(variable):
                return is_known(self._read_variable(variable))
            case syntax.BuiltinVariable():
                return self._state.get(expression.key, UNKNOWN)
            case syntax.LoopItem(name):
                return self._loop_items.get(name, UNKNOWN)  # Absent while a part of a comprehension is folded.
            case syntax.FieldAccess(operand, name):
                return get_field(self.evaluate(operand), name)
            case syntax.IndexAccess(operand, index):
                container, key = self.evaluate(operand), self.evaluate(index)
                return get_item(container, key) if is_known(key) and container is not UNKNOWN else UNKNOWN
            case syntax.Conditional(then, condition, otherwise):
                truth = self.evaluate(condition)
                return self.evaluate(then if truth else otherwise) if isinstance(truth, bool) else UNKNOWN
            case syntax.ListLiteral(items):
                return [self._evaluate_sized(item) for item in items]
            case syntax.MappingLiteral(keys, items):
                return dict(zip(keys, map(self._evaluate_sized, items), strict=True))
            case syntax.Comprehension():
                return self._evaluate_comprehension(expression)
            case syntax.FunctionCall("len", (argument,)):  # Its cost does not depend on the items.
                return FUNCTIONS["len"].compute(value) if is_known(value := self.evaluate(argument)) else UNKNOWN
            case syntax.FunctionCall():
                return self._call_function(expression)
            case syntax.Negation() | syntax.Arithmetic() | syntax.Interpolation():
                values = [self.evaluate(operand) for operand in syntax.get_operands(expression)]
                return _apply_operation(expression, values) if self._charge_size(values) else UNKNOWN

    def _call_function(self, call: syntax.FunctionCall) -> Value:
        function, values = FUNCTIONS[call.name], list(map(self.evaluate, call.arguments))
        if not self._charge_size(values):
            return UNKNOWN
        keywords = dict(zip(call.keywords, values[call.positional_count :], strict=True))
        implicit_arguments = [self._look_up_transform] if function.reads_transforms else []
        return function.compute(*implicit_arguments, *values[: call.positional_count], **keywords)

    def _look_up_transform(self, source: str, target: str) -> LookupResult:
        look_up = self._state.get(syntax.TRANSFORMS.key)
        return look_up(source, target) if look_up else MissingTransform("tf is available only in a run")

    def _read_variable(self, variable: Variable) -> Value:
        member = variable.member
        key = variable.name if member is None else _format_member_key(variable, self._evaluate_sized(member))
        value = UNKNOWN if key is None else self._state.get(key, UNKNOWN)
        if key and variable.declared and variable.declared.has_units:
            if key not in self._state_cache:
                self._state_cache[key] = attach_units(value, variable.declared)
            value = self._state_cache[key]
        for name in variable.fields:
            value = get_field(value, name)
        return value

    def _evaluate_comprehension(self, comprehension: syntax.Comprehension) -> Value:
        items, outer_items, results = self.evaluate(comprehension.items), self._loop_items, []
        if not isinstance(items, list):
            if items is UNKNOWN:
                return UNKNOWN
            raise EvaluationError("wrong_type", f"{comprehension.items} is {format_truncated(items)}, not a list.")
        try:
            for item in items:
                self._loop_items = outer_items | {comprehension.name: item}
                is_selected = comprehension.condition is None or self.evaluate(comprehension.condition)
                if not isinstance(is_selected, bool):
                    return UNKNOWN
                if is_selected:
                    results.append(self._evaluate_sized(comprehension.element))
        finally:
            self._loop_items = outer_items
        return results

    def _evaluate_sized(self, expression: Expression) -> Value:
        value = self.evaluate(expression)
        if isinstance(value, (list, dict, str, AnnotatedNumber)):
            self._charge_size(value)
        return value

    def _charge_size(self, value: Value, depth: int = 0) -> bool:
        """Charge a step for each part of `value`, and return whether all its parts are known."""
        if isinstance(value, AnnotatedNumber):
            self._charge_steps(_STEPS_PER_QUANTITY)
        if not isinstance(value, (list, dict)):
            self._charge_steps(len(value) // _CHARACTERS_PER_STEP if isinstance(value, str) else 0)
            return is_known(value)
        if depth > MAX_VALUE_DEPTH:
            raise EvaluationError("too_large", f"A value exceeds the maximum nesting of {MAX_VALUE_DEPTH}.")
        self._charge_steps(len(value))
        items = value.values() if isinstance(value, dict) else value
        return not [item for item in items if not self._charge_size(item, depth + 1)]

    def _charge_steps(self, count: int) -> None:
        self._remaining_steps -= count
        if self._remaining_steps < 0:
            raise EvaluationError("too_large", f"The evaluation exceeds the maximum of {MAX_STEPS:,} steps.")


def _apply_operation(expression: Expression, values: list[Value]) -> Value:
    match expression:
        case syntax.Arithmetic(_, symbol, _):
            return apply_arithmetic(values[0], symbol, values[1])
        case syntax.Negation():
            return apply_arithmetic(0, "-", values[0])
    return join_items(values, "")
