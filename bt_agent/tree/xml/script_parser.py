"""Parse the scripting language of BehaviorTree.CPP 4.11."""

import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from bt_agent.expressions.parser import MAX_EXPRESSION_LENGTH, MAX_NESTING
from bt_agent.expressions.syntax import Constant, Variable

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_ASSIGNMENTS = (":=", "=", "+=", "-=", "*=", "/=")
# From the lowest precedence to the highest.
_INFIX_LEVELS = (("||",), ("&&",), COMPARISONS, ("|", "^"), ("&",), ("+", "-", ".."), ("*", "/"))
_NUMBER = re.compile(r"(?P<hex>0[xX][0-9a-fA-F]{1,16})|(?P<integer>[0-9]{1,19})|[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NAME = re.compile(r"[A-Za-z_@]\w*", re.ASCII)
# A token that starts with a digit extends over any malformed suffix, so that `3m` is an error and not two statements.
_TOKEN = re.compile(
    rf"""'[^']*'|"[^"]*"|0[xX]\w*|[0-9](?:[eE][-+]|\w|\.(?!\.))*|{_NAME.pattern}|\.\.|&&|\|\||[-+*/:=!<>]=|\S"""
)


class Prefix(NamedTuple):
    operator: str
    operand: "ScriptNode"


class Infix(NamedTuple):
    """Two or more operands, with operators of one precedence between them."""

    operators: tuple[str, ...]
    operands: "tuple[ScriptNode, ...]"


class Ternary(NamedTuple):
    condition: "ScriptNode"
    then: "ScriptNode"
    otherwise: "ScriptNode"


class ScriptAssignment(NamedTuple):
    name: str
    operator: str
    value: "ScriptNode"


type ScriptNode = Constant | Variable | Prefix | Infix | Ternary | ScriptAssignment


@lru_cache(maxsize=256)
def parse_script(code: str) -> tuple[ScriptNode, ...]:
    """Return the statements of `code`. Raises ValueError."""
    if len(code) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"the script has {len(code):,} characters; the maximum is {MAX_EXPRESSION_LENGTH:,}. Split it")
    return _ScriptParser(code).parse_statements()


class _ScriptParser:
    def __init__(self, code: str) -> None:
        self._code = code
        self._tokens = ["", *reversed(_TOKEN.findall(code))]  # The next token is last; "" marks the end.

    def parse_statements(self) -> tuple[ScriptNode, ...]:
        statements = []
        while self._tokens[-1]:
            statements.append(self._parse_assignment(0))
            if self._tokens[-1] and not (_NAME.fullmatch(self._tokens[-1]) and self._tokens[-2] in _ASSIGNMENTS):
                self._expect_token(";")  # Elsewhere BehaviorTree.CPP would discard the value before a missing operator.
            while self._tokens[-1] == ";":
                self._tokens.pop()
        return tuple(statements)

    def _parse_assignment(self, depth: int) -> ScriptNode:
        target = self._parse_ternary(depth)
        if self._tokens[-1] not in _ASSIGNMENTS:
            return target
        if not isinstance(target, Variable):
            self._raise_error(f"the left operand of {self._tokens[-1]} is not a name")
        return ScriptAssignment(target.name, self._tokens.pop(), self._parse_assignment(depth + 1))

    def _parse_ternary(self, depth: int) -> ScriptNode:
        condition = self._parse_infix(0, depth)
        if self._tokens[-1] != "?":
            return condition
        self._tokens.pop()
        then = self._parse_assignment(depth + 1)
        self._expect_token(":")
        return Ternary(condition, then, self._parse_ternary(depth + 1))

    def _parse_infix(self, level: int, depth: int) -> ScriptNode:
        if level == len(_INFIX_LEVELS):
            return self._parse_prefix(depth)
        operators, operands = [], [self._parse_infix(level + 1, depth)]
        while self._tokens[-1] in _INFIX_LEVELS[level]:
            operators.append(self._tokens.pop())
            operands.append(self._parse_infix(level + 1, depth))
        return Infix(tuple(operators), tuple(operands)) if operators else operands[0]

    def _parse_prefix(self, depth: int) -> ScriptNode:
        if depth > MAX_NESTING:
            self._raise_error(f"the nesting exceeds the maximum of {MAX_NESTING}. Flatten it")
        token = self._tokens[-1]
        if token in {"-", "~", "!"}:
            return Prefix(self._tokens.pop(), self._parse_prefix(depth + 1))
        if token == "(":
            self._tokens.pop()
            inner = self._parse_assignment(depth + 1)
            self._expect_token(")")
            return inner
        atom = self._parse_atom(token)
        self._tokens.pop()
        return atom

    def _parse_atom(self, token: str) -> ScriptNode:
        if token in {"true", "false"}:
            return Constant(token == "true")
        if _NAME.fullmatch(token):
            return Variable(token)
        if len(token) > 1 and token[0] in "'\"":
            return Constant(token[1:-1])
        if not (match := _NUMBER.fullmatch(token)):
            self._raise_syntax_error("a name, a number or text in closed quotes")
        number = int(token, 16) if match["hex"] else int(token) if match["integer"] else float(token)
        if number >= (2**63 if token.isdigit() or match["hex"] else float("inf")):
            self._raise_error(f"the number {token[:60]} does not fit in 64 bits")
        return Constant(number)

    def _expect_token(self, token: str) -> None:
        if self._tokens[-1] != token:
            self._raise_syntax_error("an operator or ;" if token == ";" else token)
        self._tokens.pop()

    def _raise_syntax_error(self, expected: str) -> NoReturn:
        token = self._tokens[-1]
        self._raise_error(f"expected {expected} but found {repr(token[:60]) if token else 'the end'}")

    def _raise_error(self, cause: str) -> NoReturn:
        raise ValueError(f"in the script {self._code[:200]!r}, {cause}")
