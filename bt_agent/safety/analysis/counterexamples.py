"""Format the path to an error as a clause, such as "if unfold fails and note succeeds, "."""

from collections.abc import Collection, Iterator
from itertools import islice

from bt_agent.expressions.values import format_value
from bt_agent.safety.analysis.domain import AbstractState
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.state_sets import PathEvent, PathTrace
from bt_agent.tree.nodes import get_condition_fields

_MAX_FAILURES = 4
_MAX_TRACE_DEPTH = 2_000


def format_counterexample(
    node: IRNode, trace: PathTrace, state: AbstractState, fact_bits: int, slots: Collection[str] = ()
) -> str:
    """Format the last events of `trace` that lead to `fact_bits`, the offending values of `slots`.

    Bits that are not in `state` are attributed to another branch.
    """
    if fact_bits & ~state:
        return _format_interference(node)
    events = [
        (link.node, link.event)
        for link in islice(_walk_backwards(trace, fact_bits), _MAX_TRACE_DEPTH)
        if link.node and (link.event != "is reset" or not link.node.setpoints.isdisjoint(slots))
    ]
    failures = [index for index, (_, event) in enumerate(events) if event not in ("succeeds", "holds")][:_MAX_FAILURES]
    writers = (index for index, (source, _) in enumerate(events) if source.call and source.call.can_write(slots))
    # The success that follows the last failure explains why the tree continued.
    selected = {*failures, *islice(writers, 1), *(max(index - 1, 0) for index in failures[:1])}
    *first, last = [_format_event(*events[index]) for index in sorted(selected, reverse=True)] or [""]
    if not last:
        return ""
    return f"{'if' if failures else 'once'} {', '.join(first)}{' and ' if first else ''}{last}, "


def _walk_backwards(trace: PathTrace | None, fact_bits: int) -> Iterator[PathTrace]:
    """Yield `trace` and its predecessors. At a join, follow the cheapest source that has the most of `fact_bits`."""
    while trace:
        yield trace
        sources = [((fact_bits & ~state).bit_count(), source) for state, source in (trace.sources or {}).items()]
        trace = min(sources, key=lambda pair: (pair[0], pair[1].cost))[1] if sources else trace.previous


def _format_event(node: IRNode, event: PathEvent) -> str:
    key = node.ast.key
    if event == "is reset":
        return f"the abandoned {key} resets {' and '.join(sorted(node.setpoints))}"
    if event != "fails" and (fields := get_condition_fields(type(node.ast))):
        return f"{str(getattr(node.ast, fields[0]))[:80]} {event}"
    scalars = [
        value for value in (node.call.scope if node.call else {}).values() if isinstance(value, (str, int, float))
    ]
    return f"{key}({format_value(scalars[0])[:40]}) {event}" if scalars else f"{key} {event}"


def _format_interference(node: IRNode) -> str:
    ancestors = list(node.iter_ancestors())
    concurrent_kind = next((ancestor.kind for ancestor in ancestors if ancestor.ast.runs_concurrently), None)
    if concurrent_kind is None and any(ancestor.kind == "ensure" for ancestor in ancestors):
        return "if a pre-emption resets a setpoint meanwhile, "
    return f"with another branch of the {concurrent_kind or 'tree'} running, "
