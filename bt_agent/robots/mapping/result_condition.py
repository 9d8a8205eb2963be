"""`interface.success`, resolved against the fields and constants of a result."""

from collections.abc import Sequence

from bt_agent.diagnostics import suggest_name
from bt_agent.expressions.evaluation import evaluate_expression, get_state_key
from bt_agent.expressions.syntax import (
    And,
    Arithmetic,
    Compare,
    Comprehension,
    Constant,
    Expression,
    FunctionCall,
    ListLiteral,
    Negation,
    Not,
    Or,
    Variable,
    get_operands,
    walk_expression,
)
from bt_agent.expressions.values import Value, format_value, is_number
from bt_agent.robots.mapping.schema import (
    FLOATS,
    INTEGERS,
    JSON,
    FieldPath,
    MappingError,
    MessageSchema,
    NameKey,
    get_at_path,
    require_stable_path,
)

_KINDS_BY_CLASS: dict[type, str] = {ListLiteral: "list", Comprehension: "list", Negation: "number"}


class ResultCondition:
    """Each name is a field of the result, or a constant of the result or of a message whose field is read.

    Raises MappingError for any other name, and for a comparison of different types.
    """

    def __init__(self, condition: Expression, schema: MessageSchema) -> None:
        self._condition, self._schema = condition, schema
        variables = [term for term in walk_expression(condition) if isinstance(term, Variable)]
        self._paths = {it: _to_path(it) for it in variables if schema is JSON or it.name in schema.fields}
        for path in self.paths:
            require_stable_path(schema, path)
        self._constants = {it.name: self._get_constant(str(it)) for it in variables if it not in self._paths}
        if schema is not JSON:
            self._require_kind(condition, "boolean")

    def __str__(self) -> str:
        return str(self._condition)

    @property
    def paths(self) -> list[FieldPath]:
        """The fields that the condition reads."""
        return list(self._paths.values())

    def is_satisfied(self, data: Value) -> bool:
        """Return whether the condition is true. A missing or NaN field makes it unknown, and so not true."""
        return self._evaluate(self._condition, data) is True

    def find_mismatched_code(self, data: Value) -> FieldPath | None:
        """Return the first field whose comparison with a named constant is false."""
        for comparison in walk_expression(self._condition):
            if isinstance(comparison, Compare) and self._evaluate(comparison, data) is False:
                variables = [term for term in walk_expression(comparison) if isinstance(term, Variable)]
                if any(variable.name in self._constants for variable in variables):
                    return next((self._paths[variable] for variable in variables if variable in self._paths), None)
        return None

    def get_candidates(self) -> dict[FieldPath, list[Value]]:
        """Return values for each field that can make each comparison true and false."""
        literals = [term.value for term in walk_expression(self._condition) if isinstance(term, Constant)]
        literals += self._constants.values()
        return {path: get_sample_values(self._schema.get_field(path), literals) for path in self.paths}

    def _evaluate(self, expression: Expression, data: Value) -> Value:
        state = dict(self._constants)
        for variable, path in self._paths.items():
            if (value := get_at_path(data, path[: len(path) - len(variable.fields)])) is not None:
                state[str(get_state_key(variable, {}, {}))] = value
        return evaluate_expression(expression, state, {})

    def _get_constant(self, name: str) -> Value:
        messages = [self._schema.get_field(path[:-1]) for path in self.paths]
        values = {message.constants[name] for message in messages if name in message.constants}
        if len(values) > 1:
            raise MappingError(f"the constant {name} has the values {format_value(list(values))}. Write the number")
        if not values and name not in self._schema.constants:
            names = [*self._schema.fields, *(key for message in (*messages, self._schema) for key in message.constants)]
            raise MappingError(f"{name} is not a field or a constant of {self._schema}; {suggest_name(name, names)}")
        return values.pop() if values else self._schema.constants[name]

    def _require_kind(self, expression: Expression, expected: str | None) -> None:
        """Raise MappingError unless `expression` has the type `expected`: such a comparison would be constant."""
        if (kind := self._infer_kind(expression)) and expected and kind != expected:
            raise MappingError(f"{expression} is of the type {kind}, but {expected} is required in {self}")

    def _infer_kind(self, expression: Expression) -> str | None:
        """Return None for a form whose type is only known at evaluation, where a mismatch fails the call."""
        match expression:
            case Variable() if expression in self._paths:
                return _get_field_kind(self._schema.get_field(self._paths[expression]))
            case Variable(name):
                return _get_value_kind(self._constants[name])
            case Constant(value):
                return _get_value_kind(value)
            case Compare(left, "in", ListLiteral(items)):
                for item in items:
                    self._require_kind(item, self._infer_kind(left))
            case Compare(left, "in", right):
                is_text = self._infer_kind(left) == self._infer_kind(right) == "string"
                self._require_kind(right, None if is_text else "list")
            case Compare(left, _, right):
                self._require_kind(right, self._infer_kind(left))
            case Not() | And() | Or():
                for operand in get_operands(expression):
                    self._require_kind(operand, "boolean")
            case Arithmetic(left, symbol, right):
                kind = self._infer_kind(left) if symbol == "+" else "number"
                self._require_kind(left, kind)
                self._require_kind(right, kind)
                return kind
            case _:
                for operand in get_operands(expression):
                    self._infer_kind(operand)
                if isinstance(expression, FunctionCall):
                    return "string" if expression.name in {"str", "lower", "join"} else "number"
                return _KINDS_BY_CLASS.get(type(expression))
        return "boolean"


def get_sample_values(schema: MessageSchema, literals: Sequence[Value]) -> list[Value]:
    """Return the `literals` that fit a field of type `schema`, then values that differ from them."""
    neighbours = [value + step for value in literals if is_number(value) for step in (1, -1)]
    values: list[Value] = [*literals, *neighbours, True, False, 0, 1, "", "failed", []]
    if schema.item and schema.item.is_message:
        values.append([{}])
    return [value for value in values if schema is JSON or _get_value_kind(value) == _get_field_kind(schema)]


def _to_path(variable: Variable) -> FieldPath:
    """Convert `variable` to a path. The manifest loader has checked that its index is a literal."""
    if not isinstance(variable.member, Constant):
        return (variable.name, *variable.fields)
    index = variable.member.value
    return (variable.name, NameKey(index) if isinstance(index, str) else index, *variable.fields)


def _get_field_kind(schema: MessageSchema) -> str:
    if schema.type in (*FLOATS, *INTEGERS):
        return "number"
    return {"bool": "boolean", "array": "list"}.get(schema.type, schema.type)


def _get_value_kind(value: Value) -> str:
    return "number" if is_number(value) else {bool: "boolean", str: "string", list: "list"}.get(type(value), "null")
