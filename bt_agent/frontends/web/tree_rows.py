"""Flatten a tree into the rows that the page renders: a plan with its diagnostics, or a run with node statuses."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from bt_agent.diagnostics import Diagnostic, InvalidError
from bt_agent.execution.view import NodeStatus, NodeView
from bt_agent.manifest.manifest import Manifest
from bt_agent.text import to_printable
from bt_agent.tree.library import Library
from bt_agent.tree.linker import link_tree
from bt_agent.tree.nodes import KINDS, get_file_key
from bt_agent.tree.rendering.diagram import build_diagram
from bt_agent.tree.tree import Tree

MAX_LIVE_ROWS = 500
# The branch names of each kind whose children differ in role, such as `then` and `else`.
_ROLES = {
    kind: [get_file_key(node_class, name) for name in node_class.child_fields]
    for kind, node_class in KINDS.items()
    if len(node_class.child_fields) > 1
}


@dataclass(frozen=True)
class DiagnosticView:
    severity: str
    code: str
    message: str

    @classmethod
    def from_diagnostic(cls, diagnostic: Diagnostic) -> "DiagnosticView":
        return cls(diagnostic.severity, diagnostic.code, to_printable(diagnostic.message))


@dataclass
class TreeRow:
    """A node. `role` is its branch of an `if`, `ensure` or call; `note` is its feedback or failure message."""

    depth: int
    kind: str
    label: str
    why: str
    role: str = ""
    status: NodeStatus = "idle"
    progress: float | None = None
    note: str = ""
    findings: list[DiagnosticView] = field(default_factory=list)


def build_plan_rows(
    tree: Tree, manifest: Manifest, library: Library, diagnostics: Iterable[Diagnostic]
) -> tuple[list[TreeRow], list[DiagnosticView]]:
    """Return all rows, and the diagnostics that match no row. A library tree is expanded at its first call."""
    with suppress(InvalidError):  # It is among `diagnostics`.
        tree = link_tree(tree, manifest, library)
    rows: list[TreeRow] = []
    rows_by_location: dict[tuple[str | None, str], TreeRow] = {}
    pending = [(build_diagram(tree, library, manifest), 0)]
    while pending:
        item, depth = pending.pop()
        rows.append(
            TreeRow(depth, item.kind, to_printable(item.label), to_printable(item.why), to_printable(item.role))
        )
        rows_by_location[item.location] = rows[-1]
        pending += [(child, depth + 1) for child in reversed(item.children)]
    unattached: list[DiagnosticView] = []
    for diagnostic in diagnostics:
        path = diagnostic.path or ""
        while path and (diagnostic.file, path) not in rows_by_location:
            path = path.rpartition(".")[0]
        (rows_by_location[diagnostic.file, path].findings if path else unattached).append(
            DiagnosticView.from_diagnostic(diagnostic)
        )
    return rows, unattached


def build_live_rows(view: NodeView) -> list[TreeRow]:
    """Return at most `MAX_LIVE_ROWS` node rows, centred on the active node or else the last visited one."""
    nodes = list(_walk_view(view))
    active_indices = [index for index, (node, _, _) in enumerate(nodes) if node.status in {"running", "cancelling"}]
    visited_indices = (
        active_indices or [index for index, (node, _, _) in enumerate(nodes) if node.status != "idle"] or [0]
    )
    start_index = max(0, min(visited_indices[-1] - MAX_LIVE_ROWS // 2, len(nodes) - MAX_LIVE_ROWS))
    rows = [_build_live_row(*item) for item in nodes[start_index : start_index + MAX_LIVE_ROWS]]
    return [*_build_gap_rows(start_index), *rows, *_build_gap_rows(len(nodes) - start_index - len(rows))]


def _walk_view(root: NodeView) -> Iterator[tuple[NodeView, int, str]]:
    pending = [(root, 0, "")]
    while pending:
        yield (item := pending.pop())
        node, depth, _ = item
        roles = _ROLES.get(node.kind)
        pending += reversed(
            [(child, depth + 1, roles[index] if roles else "") for index, child in enumerate(node.children)]
        )


def _build_live_row(node: NodeView, depth: int, role: str) -> TreeRow:
    note = to_printable(": ".join(filter(None, (node.stage, node.message))))
    progress = node.progress if node.progress is not None and 0 <= node.progress <= 1 else None
    return TreeRow(
        depth, node.kind, to_printable(node.label), to_printable(node.why or ""), role, node.status, progress, note
    )


def _build_gap_rows(count: int) -> list[TreeRow]:
    return [TreeRow(0, "gap", f"{count:,} more nodes", "")] if count else []
