"""Exhaustive dispatch on node kinds."""

from collections.abc import Callable
from typing import Concatenate

from bt_agent.tree.nodes import KINDS, Call, Node


class NodeVisitor[R, **P]:
    """Dispatches a node to `visit_<kind>(node, *args, **kwargs)`, which returns `R`. `P` is the extra parameters.

    There is no default handler: a subclass that lacks one for any kind raises TypeError at class creation. Kinds share
    a handler by assignment, as in `visit_race = visit_parallel`.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if missing := [f"visit_{kind}" for kind in (Call.kind, *KINDS) if not hasattr(cls, f"visit_{kind}")]:
            raise TypeError(f"Visitor {cls.__name__} does not define {', '.join(missing)}")

    def visit(self, node: Node, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Call the handler for `node.kind`. Children are visited only if the handler visits them."""
        handler: Callable[Concatenate[Node, P], R] = getattr(self, f"visit_{node.kind}")
        return handler(node, *args, **kwargs)
