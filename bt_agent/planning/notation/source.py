"""Parse a program's text into Python statements, and query them."""

import ast
import keyword
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator

type Jump = type[ast.Break | ast.Continue | ast.Return]

_KEYWORDS = "|".join(keyword.kwlist)
# A string, or a keyword that is used as the name of an argument or a field.
_STRING_OR_KEYWORD = re.compile(
    rf"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|\b(?:{_KEYWORDS})(?==[^=])|(?<=[a-z_)]\.)(?:{_KEYWORDS})\b"""
)


def parse_statements(text: str) -> list[ast.stmt]:
    """Return the statements of `text`, or of the one function that it defines and calls. Raises SyntaxError."""
    source = _STRING_OR_KEYWORD.sub(lambda match: match[1] or f"{match[0]}_", text)
    with warnings.catch_warnings(action="ignore"):
        try:
            module = ast.parse(text)
        except SyntaxError:
            module = ast.parse(textwrap.dedent(source))
    match [statement for statement in module.body if not isinstance(statement, ast.Import | ast.ImportFrom)]:
        case [ast.FunctionDef(name, arguments, body, []), ast.Expr(ast.Call(ast.Name(called), [], []))] if (
            called == name and not ast.unparse(arguments)
        ):
            return body
        case statements:
            return statements


def walk_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (node for root in roots for node in ast.walk(root))


def find_variables(roots: Iterable[ast.AST], context: type[ast.expr_context] = ast.expr_context) -> list[ast.Name]:
    """Return the names in `roots` that have `context`, apart from those that are called."""
    nodes = list(walk_nodes(roots))
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    return [
        node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, context) and node not in callees
    ]


def find_jumps(statements: Iterable[ast.AST]) -> set[Jump]:
    """Return the kinds of the jumps that can leave `statements`."""
    jumps: set[Jump] = set()
    for statement in statements:
        if isinstance(statement, ast.Break | ast.Continue | ast.Return):
            jumps.add(type(statement))
        elif isinstance(statement, ast.For | ast.While):
            jumps |= find_jumps(statement.body) & {ast.Return} | find_jumps(statement.orelse)
        elif not isinstance(statement, ast.expr):
            jumps |= find_jumps(ast.iter_child_nodes(statement))
    return jumps


def bind_arguments(call: ast.Call, *names: str, min_count: int = 1) -> list[ast.expr]:
    """Return the arguments of the built-in `call`, in the order of its parameters `names`."""
    arguments = dict(zip(names, call.args, strict=False)) | {str(each.arg): each.value for each in call.keywords}
    count = len(call.args) + len(call.keywords)
    if not min_count <= count == len(arguments) or arguments.keys() != set(names[:count]):
        raise ValueError(f"{format_code(call)} does not match {ast.unparse(call.func)}({', '.join(names)})")
    return [arguments[name] for name in names[:count]]


def read_text_argument(call: ast.Call) -> str:
    """Return the first argument of `call` if it is literal text, or else an empty string."""
    match [*call.args, *(keyword.value for keyword in call.keywords)]:
        case [ast.Constant(str(text)), *_]:
            return text
    return ""


def format_code(node: ast.AST) -> str:
    """Quote the start of `node`, for an error message."""
    return repr(ast.unparse(ast.fix_missing_locations(node)).partition("\n")[0][:60])
