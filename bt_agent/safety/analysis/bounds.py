"""Check the worst-case cost of a tree against the manifest's `max_calls` and `max_duration`."""

import math
from dataclasses import replace
from typing import Literal

from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.analysis.collector import DiagnosticCollector
from bt_agent.safety.analysis.costs import Cost, CostVisitor
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.reachability import Reachability
from bt_agent.safety.analysis.reading_waits import ReadingWaits


def check_bounds(root: IRNode, manifest: Manifest, reachability: Reachability, collector: DiagnosticCollector) -> Cost:
    """Return the worst-case cost of the reachable nodes, and report each limit that it exceeds."""
    skills = {node.call.skill.name: node.call.skill for node in reachability.reached if node.call}
    waits, all_waits = ReadingWaits(manifest, skills), ReadingWaits(manifest, manifest.sensed_targets)
    visitor, limits = CostVisitor(manifest, reachability, collector, waits), manifest.limits
    cost = visitor.compute_cost(root, math.inf)
    # An effect of the previous run may have outdated a reading. That delays this run once.
    if inherited_keys := all_waits.outdated_seconds.keys() - waits.outdated_seconds.keys():
        read_keys = (key for node in reachability.reached for key in waits.find_sensed_keys(node))
        if delay := all_waits.get_outdated_wait(inherited_keys.intersection(read_keys)):
            upper_bound = CostVisitor(manifest, reachability, DiagnosticCollector(), all_waits).compute_cost(
                root, math.inf
            )
            cost = replace(cost, seconds=min(cost.seconds + delay, upper_bound.seconds))

    def report_excess(measure: Literal["calls", "seconds"], cause: str, fix_hint: str) -> None:
        """Report at the deepest node that accounts for more than half of `measure`."""

        def get_amount(node: IRNode) -> float:
            return float(getattr(visitor.costs.get(node, Cost()), measure))

        node = root
        while node.children and 2 * get_amount(max_child := max(node.children, key=get_amount)) > get_amount(root):
            node = max_child
        if node.call and get_amount(node) == math.inf:
            fix_hint = f"{node.call.skill.name} has no timeout: put one above it."
        collector.add_error(node, "over_budget", f"In the worst case the tree can {cause}. {fix_hint}")

    if limits.max_calls is not None and cost.calls > limits.max_calls:
        cause = f"make {format_call_count(cost.calls)}, and max_calls is {limits.max_calls}"
        report_excess("calls", cause, "Use fewer calls or iterations.")
    if isinstance(limits.max_duration, (int, float)) and cost.seconds > limits.max_duration * (1 + 1e-12):
        cause = f"take {format_duration(cost.seconds)}, and max_duration is {limits.max_duration:g} s"
        report_excess("seconds", cause, "Use fewer calls or iterations, or put a timeout above them.")
    return replace(cost, calls=max(cost.calls, limits.max_calls or 0)) if visitor.has_restarts else cost


def format_call_count(calls: float) -> str:
    return "any number of calls" if calls == math.inf else f"{calls:,.0f} call{'' if calls == 1 else 's'}"


def format_duration(seconds: float) -> str:
    return "any length of time" if seconds == math.inf else f"{seconds:,.10g} s"
