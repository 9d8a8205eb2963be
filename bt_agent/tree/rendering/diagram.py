"""The items that a drawing of a tree shows. The outline, the SVG image and the web console all render these."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.backchaining.backchainer import expand_achieve
from bt_agent.tree.nodes import Achieve, Call, Node, StateMachine
from bt_agent.tree.rendering.labels import format_label, format_state_label
from bt_agent.tree.tree import Tree


@dataclass
class DiagramItem:
    """A node, or a state of a `state_machine`, for which `node` is None.

    Attributes:
        role: The branch that the node is, such as `else` or `body`. It is empty if its siblings have the same role.
        location: The file and the path that a diagnostic of the node has.
    """

    node: Node | None
    label: str
    role: str = ""
    location: tuple[str | None, str] = (None, "")
    children: list["DiagramItem"] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.node.kind if self.node else "state"

    @property
    def why(self) -> str:
        return (self.node and self.node.why) or ""

    @property
    def prefixed_label(self) -> str:
        return f"{self.role}: {self.label}" if self.role else self.label


def build_diagram(
    tree: Tree, library: Mapping[str, Tree] | None = None, manifest: Manifest | None = None
) -> DiagramItem:
    """Return the root item. A tree in `library` is expanded at its first call, and with `manifest` each `achieve`."""
    unexpanded_trees = dict(library or {})
    root = _create_item(tree.root, "", tree.file, "")
    pending = [root]
    while pending:
        item = pending.pop()
        node, (file, path) = item.node, item.location
        if node:
            item.children = _create_children(node, file, path)
        if isinstance(node, Call) and (callee := unexpanded_trees.pop(node.target, None)):
            item.children.append(_create_item(callee.root, "definition" if node.bodies else "", callee.file, ""))
        elif isinstance(node, Achieve) and manifest:
            with suppress(ValueError):  # The validator reports the cause.
                expansion = expand_achieve(node, manifest).model_copy(update={"name": None})
                item.children.append(_create_item(expansion, "", file, path))
        pending += reversed(item.children)
    return root


def _create_item(node: Node, role: str, file: str | None, parent_path: str) -> DiagramItem:
    return DiagramItem(node, format_label(node), role, (file, f"{parent_path}.{node.key}" if parent_path else node.key))


def _create_children(node: Node, file: str | None, path: str) -> list[DiagramItem]:
    has_roles = len(node.child_fields) > 1 or isinstance(node, Call)
    children = [
        _create_item(child, segment[1:] if has_roles else "", file, path + segment)
        for segment, child in node.get_branches()
    ]
    if not isinstance(node, StateMachine):
        return children
    states = zip(node.states.items(), children, strict=True)
    return [DiagramItem(None, format_state_label(*state), children=[child]) for state, child in states]
