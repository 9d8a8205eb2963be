"""A recursive-descent parser for expressions, with Python's precedence."""

import math
import re
from ast import literal_eval
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, NoReturn, cast, get_args

from bt_agent.diagnostics import suggest_name
from bt_agent.documents.model import build_field_parser
from bt_agent.documents.reader import parse_plain_scalar
from bt_agent.expressions import syntax
from bt_agent.expressions.functions import FUNCTIONS
from bt_agent.expressions.quantities import NUMBER_PATTERN, parse_quantity, replace_magnitude
from bt_agent.expressions.syntax import Compare, Constant, Expression, Variable
from bt_agent.expressions.units import UNITS_PATTERN
from bt_agent.expressions.values import REFERENCE_PATTERN, Reference, is_number

MAX_EXPRESSION_LENGTH = 10_000
MAX_NESTING = 30
MAX_HEIGHT = 100  # Of the syntax tree, which a chain such as `a + b + c` also deepens.
# `if`, `else` and `for` are keywords only where an operator may stand, so they remain valid names.
KEYWORDS = frozenset({"and", "or", "not", "in", "true", "false", "null"})

_OPERATOR_WORD = r"(?:and|or|not|in|if|else|for)\b"
_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})"""
_STRING = re.compile(rf"""'(?:[^'\\\n\r\0]|{_ESCAPE})*+'|"(?:[^"\\\n\r\0]|{_ESCAPE})*+\"""")
# After a number, `%` is the unit if no operand follows it.
_PERCENT = rf"%(?=\s*(?:$|[])}},<>=!*/%]|[-+]\s|{_OPERATOR_WORD}))"
_NUMBER = re.compile(
    rf"(?>{NUMBER_PATTERN.pattern})(?:\s*+(?:(?!{_OPERATOR_WORD}){UNITS_PATTERN.pattern}|{_PERCENT}))?"
)
_TOKEN = re.compile(rf"{_STRING.pattern}|{_NUMBER.pattern}|{REFERENCE_PATTERN.pattern}|\w+|[=!<>]=|//|\*\*|\S")
_FIX_HINTS = {"=": "==", "&": "and", "|": "or", "!": "not", "AND": "and", "OR": "or", "is": "=="} | dict.fromkeys(
    "\u2018\u2019\u201c\u201d", "straight quotes"
)


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    """Parse `text`, which may be enclosed in `${...}`. Raises ValueError with the cause and a fix hint."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ValueError(
            f"The expression is {len(text):,} characters long; the maximum is {MAX_EXPRESSION_LENGTH:,}. Split it"
        )
    return _ExpressionParser(text).parse_text()


def find_expression_end(text: str, start: int) -> int:
    """Return the index of the `}` that closes the `${` at `start`. Raises ValueError."""
    depth = 0
    for token in _TOKEN.finditer(text, start, start + MAX_EXPRESSION_LENGTH):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if token[0] == "}" and not depth:
            return token.start()
    raise ValueError(
        f"{text[start : start + 60]!r} has no closing }} within {MAX_EXPRESSION_LENGTH:,} characters. "
        "Add it, or write $${ for a literal ${"
    )


def _to_condition(data: Any) -> Expression:
    if isinstance(data, Expression):
        return data
    if isinstance(data, bool):
        return Constant(data)
    if not isinstance(data, str):
        raise ValueError("A condition must be text, such as \"battery > 20 and at != 'stairs'\"")
    return parse_expression(data)


Condition = Annotated[Expression, build_field_parser(_to_condition, str | bool)]


class _ExpressionParser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = ["", *reversed(_TOKEN.findall(text))]  # The next token is last; "" marks the end.

    def parse_text(self) -> Expression:
        expression = self._parse_conditional(0)
        if self._tokens[-1]:
            self._raise_syntax_error("an operator or the end")
        _check_size(expression)
        return expression

    def _parse_conditional(self, depth: int) -> Expression:
        then = self._parse_or(depth)
        if not self._accept_token("if"):
            return then
        condition = self._parse_or(depth)
        self._expect_token("else")
        return syntax.Conditional(then, condition, self._parse_conditional(depth + 1))

    def _parse_or(self, depth: int) -> Expression:
        operands = [self._parse_and(depth)]
        while self._accept_token("or"):
            operands.append(self._parse_and(depth))
        return syntax.Or(tuple(operands)) if len(operands) > 1 else operands[0]

    def _parse_and(self, depth: int) -> Expression:
        operands = [self._parse_not(depth)]
        while self._accept_token("and"):
            operands.append(self._parse_not(depth))
        return syntax.And(tuple(operands)) if len(operands) > 1 else operands[0]

    def _parse_not(self, depth: int) -> Expression:
        _check_nesting(depth)
        return syntax.Not(self._parse_not(depth + 1)) if self._accept_token("not") else self._parse_comparison(depth)

    def _parse_comparison(self, depth: int) -> Expression:
        left = self._parse_sum(depth)
        if self._accept_token("not"):
            self._expect_token("in")
            return syntax.Not(Compare(left, "in", self._parse_container(depth)))
        if self._accept_token("in"):
            return Compare(left, "in", self._parse_container(depth))
        comparisons: list[Expression] = []
        while self._tokens[-1] in get_args(syntax.Operator):
            comparator = cast("syntax.Operator", self._tokens.pop())
            comparisons.append(Compare(left, comparator, left := self._parse_sum(depth)))
        return syntax.And(tuple(comparisons)) if len(comparisons) > 1 else comparisons[0] if comparisons else left

    def _parse_container(self, depth: int) -> Expression:
        """Parse the operand after `in`, where one constant or name in round brackets is a list."""
        is_bracketed = self._tokens[-1] == "("
        container = self._parse_sum(depth)
        is_item = is_bracketed and isinstance(container, Constant | Variable | Reference)
        return syntax.ListLiteral((container,)) if is_item else container

    def _parse_sum(self, depth: int) -> Expression:
        return self._parse_chain(("+", "-"), self._parse_product, depth)

    def _parse_product(self, depth: int) -> Expression:
        return self._parse_chain(("*", "/", "//", "%"), self._parse_unary, depth)

    def _parse_chain(
        self, symbols: tuple[syntax.ArithmeticOperator, ...], parse_operand: Callable[[int], Expression], depth: int
    ) -> Expression:
        left = parse_operand(depth)
        while self._tokens[-1] in symbols:
            left = syntax.Arithmetic(left, cast("syntax.ArithmeticOperator", self._tokens.pop()), parse_operand(depth))
        return left

    def _parse_unary(self, depth: int) -> Expression:
        _check_nesting(depth)
        if self._tokens[-1] not in {"+", "-"}:
            return self._parse_postfix(depth)
        is_negated, is_literal = self._tokens.pop() == "-", _NUMBER.fullmatch(self._tokens[-1])
        operand = self._parse_unary(depth + (not is_literal))
        if is_negated and is_literal and isinstance(operand, Constant):
            return Constant(replace_magnitude(operand.value, -operand.value))
        return syntax.Negation(operand) if is_negated else operand

    def _parse_postfix(self, depth: int) -> Expression:
        operand = self._parse_primary(depth)
        while self._tokens[-1] in {".", "["}:
            if self._tokens.pop() == ".":
                operand = syntax.select_fields(operand, (self._parse_name(allows_keyword=True),))
                continue
            index = self._parse_conditional(depth + 1)
            self._expect_token("]")
            is_bare_name = isinstance(operand, Variable) and operand == Variable(operand.name)
            operand = Variable(str(operand), index) if is_bare_name else syntax.IndexAccess(operand, index)
        return operand

    def _parse_primary(self, depth: int) -> Expression:
        token = self._tokens[-1]
        if token == "$" and self._tokens[-2] == "{":
            del self._tokens[-2:]
            inner = self._parse_conditional(depth + 1)
            self._expect_token("}")
            return inner
        if self._accept_token("("):
            items, has_comma = self._parse_items(")", depth)
            return items[0] if len(items) == 1 and not has_comma else syntax.ListLiteral(items)
        if self._accept_token("["):
            items, is_list = self._parse_items("]", depth, is_list=True)
            return syntax.ListLiteral(items) if is_list else items[0]
        if self._accept_token("{"):
            return self._parse_mapping(depth)
        if REFERENCE_PATTERN.fullmatch(token):
            return Reference.from_text(self._tokens.pop())
        if _STRING.fullmatch(token):
            return Constant(literal_eval(self._tokens.pop()))
        if _NUMBER.fullmatch(token):
            number = parse_plain_scalar(token) if NUMBER_PATTERN.fullmatch(token) else parse_quantity(token)
            if is_number(number) and math.isfinite(float(token) if type(number) is int else number):
                del self._tokens[-1]
                return Constant(number)
        if token.isidentifier() and not isinstance(parse_plain_scalar(token), str):
            return Constant(parse_plain_scalar(self._tokens.pop()))
        name = self._parse_name()
        return self._parse_call(name, depth) if self._accept_token("(") else Variable(name)

    def _parse_call(self, name: str, depth: int) -> Expression:
        if name != "known" and name not in FUNCTIONS:
            self._raise_error(f"{name} is not a function; {suggest_name(name, ['known', *FUNCTIONS]).rstrip('.')}")
        if name != "known" and FUNCTIONS[name].keywords:
            return self._parse_keyword_call(name, depth)
        arguments, _ = self._parse_items(")", depth)
        if name == "known":
            if len(arguments) != 1 or not isinstance(arguments[0], Variable):
                self._raise_error("expected the name of a state variable after known(")
            return syntax.IsKnown(arguments[0])
        _, minimum, maximum, _, reads_transforms = FUNCTIONS[name]
        if not minimum <= len(arguments) <= maximum:
            expected = minimum if minimum == maximum else f"{minimum} or {'more' if maximum == math.inf else maximum}"
            self._raise_error(f"the number of arguments of {name} must be {expected}, not {len(arguments)}")
        return syntax.FunctionCall(name, arguments, implicit_operand=syntax.TRANSFORMS if reads_transforms else None)

    def _parse_keyword_call(self, name: str, depth: int) -> Expression:
        """Parse one positional argument, and then `keyword=value` pairs."""
        first, keywords = self._parse_conditional(depth + 1), FUNCTIONS[name].keywords
        arguments: dict[str, Expression] = {}
        while self._accept_token(",") and self._tokens[-1] != ")":
            if (keyword := self._tokens[-1]) not in keywords:
                self._raise_syntax_error(f"one of {', '.join(f'{each}=' for each in keywords)}")
            if keyword in arguments:
                self._raise_error(f"the argument {keyword} is given twice. Remove one")
            self._expect_token(keyword)
            self._expect_token("=")
            arguments[keyword] = self._parse_conditional(depth + 1)
        self._expect_token(")")
        return syntax.FunctionCall(name, (first, *arguments.values()), tuple(arguments))

    def _parse_items(
        self, closing_token: str, depth: int, is_list: bool = False
    ) -> tuple[tuple[Expression, ...], bool]:
        """Return the items up to `closing_token`, or one comprehension, and whether they form a list literal."""
        items: list[Expression] = []
        while not self._accept_token(closing_token):
            items.append(self._parse_conditional(depth + 1))
            if len(items) == 1 and self._accept_token("for"):
                return (self._parse_comprehension(items[0], closing_token, depth + 1),), False
            if self._tokens[-1] != closing_token:
                self._expect_token(",")
                is_list = True
        return tuple(items), is_list

    def _parse_comprehension(self, element: Expression, closing_token: str, depth: int) -> Expression:
        name = self._parse_name()
        self._expect_token("in")
        items = self._parse_or(depth)
        condition = self._parse_or(depth) if self._accept_token("if") else None
        self._expect_token(closing_token)
        _check_size(syntax.Comprehension(element, name, items, condition))
        return syntax.Comprehension(_bind_item(element, name), name, items, condition and _bind_item(condition, name))

    def _parse_mapping(self, depth: int) -> Expression:
        fields: dict[str, Expression] = {}
        while not self._accept_token("}"):
            key = (
                literal_eval(self._tokens.pop())
                if _STRING.fullmatch(self._tokens[-1])
                else self._parse_name(allows_keyword=True)
            )
            if key in fields:
                self._raise_error(f"the field {key} is given twice. Remove one")
            self._expect_token(":")
            fields[key] = self._parse_conditional(depth + 1)
            if self._tokens[-1] != "}":
                self._expect_token(",")
        return syntax.MappingLiteral(tuple(fields), tuple(fields.values()))

    def _parse_name(self, allows_keyword: bool = False) -> str:
        if not self._tokens[-1].isidentifier() or (self._tokens[-1] in KEYWORDS and not allows_keyword):
            self._raise_syntax_error("a name, a $reference, a number or text in closed quotes")
        return str(self._tokens.pop())

    def _accept_token(self, token: str) -> bool:
        return self._tokens[-1] == token and bool(self._tokens.pop())

    def _expect_token(self, token: str) -> None:
        if not self._accept_token(token):
            self._raise_syntax_error(token)

    def _raise_syntax_error(self, expected: str) -> NoReturn:
        token = self._tokens[-1]
        fix_hint = f". Write {_FIX_HINTS[token]} instead" if token in _FIX_HINTS else ""
        self._raise_error(f"expected {expected} but found {repr(token[:60]) if token else 'the end'}{fix_hint}")

    def _raise_error(self, cause: str) -> NoReturn:
        raise ValueError(f"In the expression {self._text[:200]!r}, {cause}")


def _check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f"The expression is nested more than {MAX_NESTING} deep. Flatten it")


def _check_size(expression: Expression) -> None:
    """Limit the height and the terms of the tree. A chained comparison repeats its middle operands."""
    level, term_count = [expression], 0
    for _ in range(MAX_HEIGHT):
        level = [operand for each in level for operand in syntax.get_operands(each)]
        if not level:
            return
        if (term_count := term_count + len(level)) > 2 * MAX_EXPRESSION_LENGTH:
            break
    raise ValueError(f"The expression chains too many operations; the maximum is {MAX_HEIGHT}. Split it, or use sum")


def _bind_item(expression: Expression, name: str) -> Expression:
    """Return `expression` with each free `name` or `$name` replaced by the comprehension's item."""
    if isinstance(expression, Reference) and expression.name == name:
        return syntax.select_fields(syntax.LoopItem(name), expression.fields)
    if isinstance(expression, syntax.IsKnown) and expression.variable.name == name:
        raise ValueError(f"known takes a state variable, not the item {name}")
    expression = syntax.map_operands(expression, lambda operand: _bind_item(operand, name))
    if isinstance(expression, Variable) and expression.name == name:
        return syntax.replace_variable(expression, syntax.LoopItem(name))
    return expression
