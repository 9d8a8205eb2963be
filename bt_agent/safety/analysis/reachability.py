"""The nodes that a pass reached, and the warnings for those that it did not."""

from dataclasses import dataclass, field

from bt_agent.diagnostics import Diagnostic
from bt_agent.safety.analysis.collector import DiagnosticCollector
from bt_agent.safety.analysis.ir import IRNode


@dataclass(slots=True)
class Reachability:
    """The nodes that can start, and start again."""

    reached: set[IRNode] = field(default_factory=set)
    rerun_children: set[IRNode] = field(default_factory=set)  # Earlier children of reactive nodes.
    restarting_nodes: set[IRNode] = field(default_factory=set)  # Reactive nodes that can restart a pre-empted child.


def find_unreachable_nodes(root: IRNode, reached: set[IRNode], max_count: int) -> list[Diagnostic]:
    """Return a warning for the first node of each run of unreachable siblings.

    The inlined bodies of library calls and `achieve` are skipped, because they are written for more than one state.
    """
    reached_ids: set[int] = set()
    candidates: list[IRNode] = []
    stack = [root]
    while stack:
        node = stack.pop()
        if not node.ast.is_action:
            is_previous_reached = True
            for child in node.children:
                if child.is_until or (child.selection and child not in reached):
                    continue
                if child in reached:
                    reached_ids.add(id(child.ast))
                    stack.append(child)
                elif is_previous_reached:
                    candidates.append(child)
                is_previous_reached = child in reached
    warnings = DiagnosticCollector()
    for node in [node for node in candidates if id(node.ast) not in reached_ids][:max_count]:
        message = f"{node.ast.key} can never run from this state. Remove it, or correct the nodes before it."
        warnings.add_diagnostic(node, Diagnostic("unreachable", message, severity="warning"))
    return warnings.diagnostics
