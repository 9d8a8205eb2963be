"""Control-flow queries on an inlined XML node: whether its ancestors restart it, pre-empt it or run it concurrently."""

from collections.abc import Iterator

from bt_agent.tree.xml.inlining import POSTCONDITION_WRAPPER, SCRIPT_ATTRIBUTES, SUBTREE, InlinedNode

PARALLELS = {"Parallel", "ParallelAll"}
_SEQUENCES = {"Sequence", "SequenceWithMemory", "ReactiveSequence"}
_FALLBACKS = {"Fallback", "ReactiveFallback"}
_REPEATS = {"Repeat", "KeepRunningUntilFailure", "LoopInt", "LoopDouble", "LoopBool", "LoopString"}
_REPEATS |= {"BtAgentForEach", "BtAgentWhile"}
_LOOPS = {*_REPEATS, "RetryUntilSuccessful", "RecoveryNode", "BtAgentStateMachine"}
_PREEMPTING_PREFIXES = ("Timeout", "BtAgentTimeout", "Parallel", "Reactive", "WhileDoElse", "Switch", "BlackboardCheck")
_ANY_STATUS = frozenset({True, False})


def can_restart_child(parent: InlinedNode, child: InlinedNode) -> bool:
    """Return whether `parent` may start `child` more than once."""
    if parent.kind.startswith("Reactive"):
        return child is not parent.children[-1] or "_recheck" in parent.attributes
    return _is_loop(parent)


def can_interleave_children(node: InlinedNode) -> bool:
    """Return whether a child of `node` may run between two steps of another child."""
    return node.kind in PARALLELS or node.is_call


def can_switch_branch(node: InlinedNode) -> bool:
    """Return whether `node` may halt one branch for another, and later return to it."""
    return node.kind.startswith("Switch") or (node.kind == "WhileDoElse" and len(node.children) > 2)


def is_repeated(node: InlinedNode) -> bool:
    return any(can_restart_child(parent, child) for parent, child in node.walk_ancestors())


def can_preempt(node: InlinedNode) -> bool:
    is_preempting_kind = node.kind.startswith(_PREEMPTING_PREFIXES) and node.kind != "ParallelAll"
    return is_preempting_kind or node.is_call or "_while" in node.attributes


def find_preempting_nodes(node: InlinedNode) -> Iterator[InlinedNode]:
    """Yield the nodes that may halt `node`: its ancestors, and itself if it has `_while`."""
    yield from [node] if "_while" in node.attributes else []
    yield from (parent for parent, _ in node.walk_ancestors() if can_preempt(parent))


def can_restart_after_failure(node: InlinedNode) -> bool:
    """Return whether `node` can be started again after it has failed or been halted."""
    statuses = {False}  # The possible statuses of `child` once `node` has failed. True is success.
    for parent, child in node.walk_ancestors():
        is_last = child is parent.children[-1]
        if can_restart_child(parent, child):
            restart_statuses = {"RetryUntilSuccessful": {False}, "RecoveryNode": {is_last}}.get(
                parent.kind, _ANY_STATUS
            )
            if statuses & ({True} if parent.kind in _REPEATS else restart_statuses):
                return True
        if parent.kind in _SEQUENCES | _FALLBACKS and not can_preempt(parent):
            statuses |= _ANY_STATUS if (parent.kind in _SEQUENCES) in statuses and not is_last else set()
        elif parent.kind == "Inverter":
            statuses = {not status for status in statuses}
        elif parent.kind in {"ForceSuccess", "ForceFailure"}:
            statuses = {parent.kind == "ForceSuccess"}
        elif parent.kind == "ReactiveSequence" and statuses == {False}:
            continue
        elif parent.kind not in {SUBTREE, "Delay", "Timeout", *_REPEATS}:
            statuses = set(_ANY_STATUS)
    return False


def is_dominator(earlier: InlinedNode, later: InlinedNode) -> bool:
    """Return whether `later` can start only after `earlier` has succeeded."""
    if earlier.is_call and earlier.contains_node(later):
        return False
    for parent, child in earlier.walk_ancestors():
        if any(name in child.attributes for name in SCRIPT_ATTRIBUTES):
            return False
        if parent.contains_node(later):
            return parent.kind in _SEQUENCES
        if parent.kind not in {*_SEQUENCES, SUBTREE, "Delay", "Timeout", "RetryUntilSuccessful"}:
            return False
    return False


def has_steps_after(ancestor: InlinedNode, descendant: InlinedNode) -> bool:
    """Return whether `ancestor` may continue to run after `descendant` has succeeded."""
    has_succeeded = True
    for parent, child in descendant.walk_ancestors():
        if parent is ancestor:
            break
        is_branch = parent.kind.startswith("Switch") or (
            parent.kind in {"IfThenElse", POSTCONDITION_WRAPPER} and child is not parent.children[0]
        )
        is_final = child is parent.children[-1] or is_branch or (parent.kind in _FALLBACKS and has_succeeded)
        if _is_loop(parent) or parent.kind in PARALLELS or not is_final:
            return True
        has_succeeded &= parent.kind not in {"Inverter", "ForceFailure", "TryCatch"}
    return False


def is_skip_success(node: InlinedNode) -> bool:
    """Return whether skipping `node` is equivalent to success (in a Sequence) rather than failure (in a Fallback).

    Raises:
        InvalidError: It is equivalent to neither: the parent is of another kind, or may skip all its children.
    """
    parent = node.parent
    if parent and parent.source is node.source:
        node.raise_error("cannot have _onStart or a postcondition when it may be skipped. Put that on its child.")
    if (
        not parent
        or parent.kind not in {"Sequence", "SequenceWithMemory", "Fallback"}
        or (parent.can_skip_all_children and (parent.parent or parent.kind == "Fallback"))
    ):
        node.raise_error("may be skipped, which is supported only in a Sequence or Fallback with an unskippable child.")
    return parent.kind != "Fallback"


def _is_loop(node: InlinedNode) -> bool:
    count = node.attributes.get("num_cycles") or node.attributes.get("num_attempts")
    return node.is_call or (node.kind in _LOOPS and count != "1")
