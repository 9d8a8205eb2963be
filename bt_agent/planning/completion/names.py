"""The names that a subtree reads and binds, and new names that collide with none of them."""

from collections.abc import Iterator
from itertools import chain, count

from bt_agent.expressions.syntax import Expression, Variable, walk_expression
from bt_agent.expressions.templates import find_terms
from bt_agent.expressions.values import Reference
from bt_agent.manifest.names import BUILTIN_VARIABLE_TYPES
from bt_agent.tree.nodes import Node, get_condition_fields, get_template_fields


def walk_terms(root: Node) -> Iterator[Expression]:
    """Yield every subexpression of the conditions, formulas and references in the subtree of `root`."""
    for node in root.walk_subtree():
        for field in get_template_fields(type(node)):
            yield from find_terms(getattr(node, field))
        for field in get_condition_fields(type(node)):
            if (condition := getattr(node, field)) is not None:
                yield from walk_expression(condition)


def get_read_names(root: Node) -> set[str]:
    return {term.name for term in walk_terms(root) if isinstance(term, Reference)}


def get_bound_names(*roots: Node) -> set[str]:
    return {name for root in roots for node in root.walk_subtree() for name in node.bound_names}


def get_reserved_names(root: Node) -> set[str]:
    """Return the names that an added binding may not have, since an expression in `root` could then read it."""
    undeclared = {term.name for term in walk_terms(root) if isinstance(term, Variable) and not term.declared}
    return get_read_names(root) | get_bound_names(root) | undeclared | BUILTIN_VARIABLE_TYPES.keys()


def generate_name(stem: str, reserved_names: set[str]) -> str:
    """Return `stem`, or `stem` with the lowest number from 2 that is not reserved."""
    names = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(name for name in names if name not in reserved_names)
