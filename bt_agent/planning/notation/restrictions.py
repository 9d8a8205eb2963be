"""Reject the Python that would convert to a tree with another meaning."""

import ast
import builtins

from bt_agent.planning.notation.source import find_jumps, find_variables, walk_nodes

_GENERAL_EXCEPTIONS = {"BaseException", "Exception", "RuntimeError"}


def check_restrictions(statements: list[ast.stmt]) -> None:
    """Raise ValueError, with a fix hint, for the first such construct."""
    nodes, mutated_lists = list(walk_nodes(statements)), _find_mutated_lists(statements)
    for node in nodes:
        match node:
            case ast.Try():
                _check_try(node, nodes)
            case ast.For(ast.Name(item)):
                _check_for(node, item, nodes)
            case ast.Assign([ast.Name(alias)], ast.Name(name)) if {alias, name} & mutated_lists:
                raise ValueError(f"{alias} and {name} would be one list. Use one name")


def _check_try(statement: ast.Try, nodes: list[ast.AST]) -> None:
    """A failure has no class, and a `finally` that fails or jumps cancels what was in progress."""
    if statement.finalbody and find_jumps([statement]):
        is_nested = any(
            isinstance(outer, ast.Try | ast.With) and statement in walk_nodes(outer.body) for outer in nodes
        )
        if is_nested or find_jumps(statement.finalbody):
            raise ValueError("break, continue and return cannot leave this try with finally. Use a variable")
    for name in (name.id for each in statement.handlers if each.type for name in find_variables([each.type])):
        first, *others = statement.body
        is_timeout = name == "TimeoutError" and ast.unparse(first).startswith(("wait_until(", "with timeout("))
        if hasattr(builtins, name) and name not in _GENERAL_EXCEPTIONS and not (is_timeout and not others):
            raise ValueError(f"a failure is not a {name}. Use a bare except")


def _check_for(loop: ast.For, item: str, nodes: list[ast.AST]) -> None:
    """In a tree, the items are evaluated once, and the loop variable exists only in the loop."""
    if isinstance(loop.iter, ast.Name) and loop.iter.id in _find_mutated_lists(loop.body):
        raise ValueError(f"the loop changes {loop.iter.id} while it iterates over it. Use another list")
    scopes = [node for node in nodes if isinstance(node, ast.For) and ast.unparse(node.target) == item]
    scoped = set(walk_nodes([*(statement for each in scopes for statement in each.body)]))
    scoped |= set(walk_nodes(node for node in nodes if isinstance(node, ast.ListComp | ast.GeneratorExp)))
    reads = [name for name in nodes if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load)]
    reads = [name for name in reads if name.id == item]
    is_read_later = any(read.lineno > loop.lineno and read not in scoped for read in reads)
    is_reassigned = any(name.id == item for name in find_variables(loop.body, ast.Store))
    if reads and (is_read_later or is_reassigned):
        raise ValueError(f"{item} belongs to its for loop. To keep or change its value, copy it to another name")


def _find_mutated_lists(statements: list[ast.stmt]) -> set[str]:
    names = set()
    for node in walk_nodes(statements):
        match node:
            case ast.Attribute(ast.Name(name), "append") | ast.AugAssign(ast.Name(name), _, ast.List()):
                names.add(name)
    return names
