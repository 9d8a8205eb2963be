"""The syntax tree of expressions. `str` of a node gives text that parses to an equal node."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from bt_agent.expressions.quantities import get_units
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import to_literal_units
from bt_agent.expressions.values import AliasTable, Reference, Value, format_value

Operator = Literal["==", "!=", "<", "<=", ">", ">=", "in"]
ArithmeticOperator = Literal["+", "-", "*", "/", "//", "%"]


@dataclass(frozen=True, slots=True, eq=False)
class Constant:
    """Null, a boolean, text, or a number, which may have units."""

    value: Value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[Value, bool, str]:
        return self.value, isinstance(self.value, bool), get_units(self.value)

    def __str__(self) -> str:
        if units := get_units(self.value):
            return f"{self.value + 0!r} {to_literal_units(units)}"
        return repr(self.value) if isinstance(self.value, float) else format_value(self.value)


@dataclass(frozen=True, slots=True)
class Variable:
    """A state variable (`battery`, `open[$place]`) or a field of one (`pose.x`).

    The parser reads every bare name as one. `manifest.names.resolve_names` replaces those that are not state, and sets
    `declared`, the variable's type, which gives its value units. `aliases` apply to the value of `member`.
    """

    name: str
    member: "Expression | None" = None
    fields: tuple[str, ...] = ()
    declared: ValueType | None = field(default=None, compare=False, repr=False)
    aliases: AliasTable | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return ".".join((self.name if self.member is None else f"{self.name}[{self.member}]", *self.fields))


@dataclass(frozen=True, slots=True)
class BuiltinVariable:
    """`time` or `last_failure`. The executor supplies its value, in the state, under `key`."""

    name: str

    @property
    def key(self) -> str:
        return f"@{self.name}"

    def __str__(self) -> str:
        return self.name


# The value of this variable is a `TransformLookup`. No name resolves to it: only a function call reads it.
TRANSFORMS = BuiltinVariable("/tf")


@dataclass(frozen=True, slots=True)
class LoopItem:
    """The name that an enclosing comprehension binds."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class IsKnown:
    """`known(range)`: whether a state variable has a value. It is true or false, never unknown."""

    variable: Variable

    def __str__(self) -> str:
        return f"known({self.variable})"


@dataclass(frozen=True, slots=True)
class ListLiteral:
    items: "tuple[Expression, ...]"

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.items))}]"


@dataclass(frozen=True, slots=True)
class MappingLiteral:
    keys: tuple[str, ...]
    items: "tuple[Expression, ...]"

    def __str__(self) -> str:
        keys = (key if key.isidentifier() else repr(key) for key in self.keys)
        return "{" + ", ".join(f"{key}: {item}" for key, item in zip(keys, self.items, strict=True)) + "}"


@dataclass(frozen=True, slots=True)
class Comprehension:
    """`[element for name in items if condition]`. In `element` and `condition`, `name` is a `LoopItem`."""

    element: "Expression"
    name: str
    items: "Expression"
    condition: "Expression | None" = None

    def __str__(self) -> str:
        suffix = "" if self.condition is None else f" if {_format_operand(self.condition, _OR)}"
        return f"[{self.element} for {self.name} in {_format_operand(self.items, _OR)}{suffix}]"


@dataclass(frozen=True, slots=True)
class FieldAccess:
    operand: "Expression"
    name: str

    def __str__(self) -> str:
        return f"{_format_operand(self.operand, _POSTFIX)}.{self.name}"


@dataclass(frozen=True, slots=True)
class IndexAccess:
    operand: "Expression"
    index: "Expression"

    def __str__(self) -> str:
        return f"{_format_operand(self.operand, _POSTFIX)}[{self.index}]"


@dataclass(frozen=True, slots=True)
class FunctionCall:
    """`keywords` name the last of the `arguments`. `implicit_operand` is TRANSFORMS if the function may read tf."""

    name: str
    arguments: "tuple[Expression, ...]"
    keywords: tuple[str, ...] = ()
    implicit_operand: "Expression | None" = None

    @property
    def positional_count(self) -> int:
        return len(self.arguments) - len(self.keywords)

    def __str__(self) -> str:
        prefixes = [""] * self.positional_count + [f"{keyword}=" for keyword in self.keywords]
        return f"{self.name}({', '.join(map('{}{}'.format, prefixes, self.arguments))})"


@dataclass(frozen=True, slots=True)
class Negation:
    operand: "Expression"

    def __str__(self) -> str:
        return f"-{_format_operand(self.operand, _POSTFIX)}"


@dataclass(frozen=True, slots=True)
class Arithmetic:
    left: "Expression"
    operator: ArithmeticOperator
    right: "Expression"

    def __str__(self) -> str:
        precedence = _get_precedence(self)
        return f"{_format_operand(self.left, precedence)} {self.operator} {_format_operand(self.right, precedence + 1)}"


@dataclass(frozen=True, slots=True)
class Compare:
    """A comparison. `aliases` apply to the values of both operands, unless it searches in text."""

    left: "Expression"
    operator: Operator
    right: "Expression"
    aliases: AliasTable | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        right = _format_operand(self.right, _SUM)
        return f"{_format_operand(self.left, _SUM)} {self.operator} {right}"


@dataclass(frozen=True, slots=True)
class Not:
    operand: "Expression"

    def __str__(self) -> str:
        return f"not {_format_operand(self.operand, _NOT if isinstance(self.operand, Not) else _SUM)}"


@dataclass(frozen=True, slots=True)
class And:
    operands: "tuple[Expression, ...]"

    def __str__(self) -> str:
        return " and ".join(_format_operand(operand, _NOT) for operand in self.operands)


@dataclass(frozen=True, slots=True)
class Or:
    operands: "tuple[Expression, ...]"

    def __str__(self) -> str:
        return " or ".join(_format_operand(operand, _NOT) for operand in self.operands)


@dataclass(frozen=True, slots=True)
class Conditional:
    then: "Expression"
    condition: "Expression"
    otherwise: "Expression"

    def __str__(self) -> str:
        return f"{_format_operand(self.then, _OR)} if {_format_operand(self.condition, _OR)} else {self.otherwise}"


@dataclass(frozen=True, slots=True)
class Interpolation:
    """Text with `${...}` in it. Its literal parts are constants."""

    parts: "tuple[Expression, ...]"

    def __str__(self) -> str:
        return f"join({ListLiteral(self.parts)}, '')"


Expression = (
    Constant
    | Variable
    | BuiltinVariable
    | Reference
    | LoopItem
    | IsKnown
    | ListLiteral
    | MappingLiteral
    | Comprehension
    | FieldAccess
    | IndexAccess
    | FunctionCall
    | Negation
    | Arithmetic
    | Compare
    | Not
    | And
    | Or
    | Conditional
    | Interpolation
)

# The fields of each class that hold an expression, None, or a tuple of expressions.
_OPERAND_FIELDS: dict[type, tuple[str, ...]] = {
    Variable: ("member",),
    IsKnown: ("variable",),
    ListLiteral: ("items",),
    MappingLiteral: ("items",),
    Comprehension: ("items", "condition", "element"),
    FieldAccess: ("operand",),
    IndexAccess: ("operand", "index"),
    FunctionCall: ("arguments", "implicit_operand"),
    Negation: ("operand",),
    Arithmetic: ("left", "right"),
    Compare: ("left", "right"),
    Not: ("operand",),
    And: ("operands",),
    Or: ("operands",),
    Conditional: ("condition", "then", "otherwise"),
    Interpolation: ("parts",),
}

_CONDITIONAL, _OR, _NOT, _COMPARISON, _SUM, _PRODUCT, _UNARY, _POSTFIX = range(8)
_PRECEDENCES = {Conditional: _CONDITIONAL, Or: _OR, And: _OR, Not: _NOT, Compare: _COMPARISON, Negation: _UNARY}


def get_operands(expression: Expression) -> list[Expression]:
    """Return the direct subexpressions of `expression`, in evaluation order."""
    operands: list[Expression] = []
    for name in _OPERAND_FIELDS.get(type(expression), ()):
        value = getattr(expression, name)
        operands += value if isinstance(value, tuple) else () if value is None else (value,)
    return operands


def map_operands(expression: Expression, transform: Callable[[Expression], Expression]) -> Expression:
    """Return `expression` with each direct subexpression replaced by `transform(subexpression)`."""
    if not (names := _OPERAND_FIELDS.get(type(expression))):
        return expression
    changes: dict[str, Value] = {
        name: tuple(map(transform, value)) if isinstance(value, tuple) else transform(value)
        for name in names
        if (value := getattr(expression, name)) is not None
    }
    return replace(expression, **changes) if changes else expression


def walk_expression(expression: Expression) -> Iterator[Expression]:
    """Yield `expression` and all its subexpressions, in pre-order."""
    stack = [expression]
    while stack:
        yield (current := stack.pop())
        if type(current) in _OPERAND_FIELDS:
            stack += reversed(get_operands(current))


def select_fields(expression: Expression, fields: tuple[str, ...]) -> Expression:
    """Return the expression for `expression.field1.field2`."""
    if isinstance(expression, Reference | Variable):
        return replace(expression, fields=expression.fields + fields)
    for name in fields:
        expression = FieldAccess(expression, name)
    return expression


def replace_variable(variable: Variable, replacement: Expression) -> Expression:
    """Return `variable` with `replacement` in place of its name, keeping its index and its fields."""
    indexed = replacement if variable.member is None else IndexAccess(replacement, variable.member)
    return select_fields(indexed, variable.fields)


def _get_precedence(expression: Expression) -> int:
    if isinstance(expression, Arithmetic):
        return _SUM if expression.operator in "+-" else _PRODUCT
    if isinstance(expression, Constant) and not isinstance(expression.value, str | bool | None):
        return _UNARY  # `-(1)` and `(1).x` need their brackets.
    return _PRECEDENCES.get(type(expression), _POSTFIX)


def _format_operand(expression: Expression, min_precedence: int) -> str:
    return f"({expression})" if _get_precedence(expression) < min_precedence else str(expression)
