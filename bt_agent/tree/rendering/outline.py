"""Render a tree as indented lines."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from bt_agent.tree.rendering.diagram import build_diagram
from bt_agent.tree.tree import Tree


def walk_with_prefixes[T](root: T, get_children: Callable[[T], Sequence[T]]) -> Iterator[tuple[str, T]]:
    """Yield `(prefix, item)` in pre-order, where `prefix` is the box-drawing indentation of `item`."""
    stack = [("", "", root)]
    while stack:
        prefix, indent, item = stack.pop()
        yield prefix, item
        for reverse_index, child in enumerate(reversed(get_children(item))):
            connector, continuation = ("├─ ", "│  ") if reverse_index else ("└─ ", "   ")
            stack.append((indent + connector, indent + continuation, child))


def build_outline(tree: Tree, library: Mapping[str, Tree] | None = None) -> Iterator[tuple[str, str, str]]:
    """Yield `(prefix, label, why)` for each node. A tree in `library` is expanded at its first call only."""
    for prefix, item in walk_with_prefixes(build_diagram(tree, library), lambda item: item.children):
        yield prefix, item.prefixed_label, item.why
