"""Find concurrent branches, and polls, that hold the same resource."""

from bt_agent.safety.analysis.collector import DiagnosticCollector
from bt_agent.safety.analysis.ir import IRNode

_POLL_HINT = "Check sensed state instead, or call it once, before the reactive node."


def check_resources(node: IRNode, reached: set[IRNode], collector: DiagnosticCollector) -> dict[str, IRNode]:
    """Report the resource conflicts under `node`. Return each resource that it may hold, with a call that holds it."""
    if node.call:
        return dict.fromkeys(node.call.skill.held_resources, node) if node in reached else {}
    holders: dict[str, IRNode] = {}
    polls: list[IRNode] = []
    for child in filter(reached.__contains__, node.children):
        child_holders = check_resources(child, reached, collector)
        for resource in sorted(child_holders.keys() & holders.keys()) if node.ast.runs_concurrently else ():
            call, other = child_holders[resource], holders[resource].ast
            if collector.claim_subject(call, "resource"):
                location = f" on line {other.line}" if other.line else ""
                conflict = "cannot run twice at once" if other.key == call.ast.key else f"both hold {resource}"
                message = (
                    f"{call.ast.key} and {other.key}{location} are in branches of one {node.kind}, but {conflict}."
                )
                collector.add_error(call, "resource_conflict", f"{message} Put them in a sequence.")
        for poll in polls:
            _check_poll(poll, child_holders, node.kind, collector)
        polls += [poll for poll in child.polls or () if poll in reached]
        holders |= child_holders
    return holders


def _check_poll(poll: IRNode, holders: dict[str, IRNode], kind: str, collector: DiagnosticCollector) -> None:
    """Report `poll` if a later child may hold one of its resources. Polls wait for each other."""
    assert poll.call
    for resource in sorted(poll.call.skill.held_resources & holders.keys()):
        holder = holders[resource]
        if holder.call and not holder.call.skill.is_pollable and collector.claim_subject(poll, "resource"):
            cause = f"{kind} polls {poll.ast.key} while {holder.ast.key} runs, but both hold {resource}."
            collector.add_error(poll, "resource_conflict", f"{cause} {_POLL_HINT}")
