"""The transfer function for `reactive_sequence` and `reactive_fallback`.

A child *passes* when it exits with the status that lets the next child run. Its other status is *terminal*.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from operator import or_

from bt_agent.safety.analysis.context import AnalysisPass, BranchContext, ExitStates, Preemptor
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.state_sets import (
    FixedPoint,
    StateSet,
    merge_states,
)

_MAX_VOLATILE_CHILDREN = 16


def interpret_reactive(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    """For each child in turn, compute the fixed point over its pre-emptions by earlier children and its restarts."""
    mutable_bits = context.interference | analysis.write_sets.get_writes(node).all_bits | analysis.masks.sensed
    volatile = {
        child
        for child in node.children[:-1]
        if child.polls or _summarise_subtree(analysis, child).can_change(mutable_bits)
    }
    if len(volatile) > _MAX_VOLATILE_CHILDREN:
        can_restart = any(_can_restart(analysis, child) for child in volatile)
        return _interpret_coarsely(analysis, node, states, context, can_restart)
    terminated: StateSet = {}
    preemptors: dict[int, Preemptor] = {}
    for frontier, child in enumerate(node.children):
        worklist, states = {frontier: states}, {}
        fixed_points: defaultdict[int, FixedPoint] = defaultdict(lambda: FixedPoint(analysis.budget))
        while worklist:
            index, entry_states = worklist.popitem()
            current = node.children[index]
            earlier = {position: preemptor for position, preemptor in preemptors.items() if position < index}
            analysis.budget.charge_work(len(earlier))
            new_states = fixed_points[index].add_states(entry_states)
            exits = analysis.interpret_node(current, new_states, context.with_preemptors(*earlier.values()))
            passed, terminal = _classify_exits(analysis, node, current, exits, context)
            terminated = analysis.budget.widen_states(merge_states(terminated, terminal))
            if index == frontier:
                merge_states(states, passed)
            elif passed:  # The later child that was pre-empted restarts.
                analysis.reachability.restarting_nodes.add(node)
                blocking = [
                    position
                    for position in preemptors
                    if position > index and _summarise_subtree(analysis, node.children[position]).can_block
                ]
                for position in [frontier, *blocking]:
                    merge_states(worklist.setdefault(position, {}), passed)
            for position, preemptor in earlier.items():
                if preempted := analysis.preempted.pop(preemptor.node, None):
                    analysis.reachability.rerun_children.add(preemptor.node)
                    can_restart = _can_restart(analysis, preemptor.node)
                    preempted = _abandon_child(analysis, current, preempted, context, can_restart)
                    merge_states(worklist.setdefault(position, {}) if can_restart else terminated, preempted)
        if child in volatile:
            preemptors[frontier] = Preemptor(child, _recheck_child)
            context = context._replace(interference=context.interference | _get_rebound_bits(analysis, child))
    return _swap_for_fallback(node, (states, terminated))


def _interpret_coarsely(
    analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext, can_restart: bool
) -> ExitStates:
    """Assume that any child may pre-empt at any time and, if `can_restart`, that any may have run before."""
    written_bits = analysis.write_sets.get_writes(node).all_bits | analysis.setpoints.get_written_bits(node.setpoints)
    restart_bits = written_bits if can_restart else 0
    interference = reduce(or_, (_get_rebound_bits(analysis, child) for child in node.children), context.interference)
    for child in node.children:  # A poll may be sent in any state.
        if child.polls:
            _recheck_child(analysis, child, {state | written_bits: trace for state, trace in states.items()}, context)
    child_context = context._replace(interference=interference).with_preemptors(Preemptor(node))
    terminated: StateSet = {}
    for child in node.children:
        entry_states = {state | restart_bits: trace for state, trace in states.items()}
        analysis.add_preemption_point(entry_states, child_context)
        merge_states(terminated, analysis.preempted.pop(node, {}))
        exits = analysis.interpret_node(child, entry_states, child_context)
        states, terminal = _classify_exits(analysis, node, child, exits, context)
        preempted = analysis.preempted.pop(node, {})
        merge_states(terminated, _abandon_child(analysis, child, preempted, context, can_restart))
        terminated = analysis.budget.widen_states(merge_states(terminated, terminal))
    if can_restart:
        analysis.reachability.restarting_nodes.add(node)
    return _swap_for_fallback(node, (states, terminated))


def _classify_exits(
    analysis: AnalysisPass, node: IRNode, child: IRNode, exits: ExitStates, context: BranchContext
) -> ExitStates:
    """Return the passing and the terminal states of `child`. A failure after which `node` continues is absorbed."""
    passed, terminal = _swap_for_fallback(node, exits)
    if node.kind == "reactive_fallback" and child is not node.children[-1]:
        passed = analysis.absorb_failure(child, passed, context)
    return passed, terminal


def _abandon_child(
    analysis: AnalysisPass, child: IRNode, states: StateSet, context: BranchContext, can_restart: bool
) -> StateSet:
    """Return the states after pre-empting `child`. What a `finally` set stays protected if the reactive node fails."""
    assert child.parent
    if child.parent.kind == "reactive_fallback":
        return analysis.absorb_failure(child, states, context)
    failed = analysis.abandon_scope(child, states, context)
    return merge_states(dict(failed), analysis.absorb_failure(child, states, context)) if can_restart else failed


def _swap_for_fallback(node: IRNode, exits: ExitStates) -> ExitStates:
    """Convert between `(succeeded, failed)` and `(passed, terminal)`."""
    return exits if node.kind == "reactive_sequence" else (exits[1], exits[0])


def _recheck_child(analysis: AnalysisPass, child: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    """Probe the earlier `child` again. One that can block is re-run only if one of its conditions has changed."""
    assert child.parent
    if child.polls:  # The gate checks a poll against the effects of the calls in flight.
        predicted_bits = analysis.write_sets.get_writes(child.parent).predicted_bits
        context = context._replace(pending_effects=context.pending_effects | predicted_bits)
    succeeded, failed, blocked = analysis.probe_node(child, states, context, "until_blocked")
    passed, terminal = _swap_for_fallback(child.parent, (succeeded, failed))
    continuing = merge_states(dict(states), passed) if _can_restart(analysis, child) else passed
    if blocked and _get_rebound_bits(analysis, child):  # A probe that blocks is rolled back.
        merge_states(blocked, states)
    return continuing, merge_states(blocked, terminal)


def _can_restart(analysis: AnalysisPass, child: IRNode) -> bool:
    """Return whether running the earlier `child` again may block. A poll that has a result does not."""
    if not child.polls:
        return _summarise_subtree(analysis, child).can_block
    if (key := (child, "can restart")) not in analysis.cache:
        analysis.cache[key] = child.can_block_again
    return bool(analysis.cache[key])


def _get_rebound_bits(analysis: AnalysisPass, child: IRNode) -> int:
    """Return the bits that the earlier `child` may set at any time, by `let` or with the outputs of a poll."""
    if child.polls:
        binders = (node for node in child.walk_subtree() if node.success_updates)
        return reduce(or_, (analysis.write_sets.get_binding_bits(node) for node in binders), 0)
    return _summarise_subtree(analysis, child).let_bits


@dataclass(slots=True)
class _SubtreeSummary:
    can_block: bool
    let_bits: int  # The bits of the names that it binds without a skill call.
    read_mask: int  # The slots that its conditions read.
    reads_symbolic_values: bool

    def can_change(self, mutable_bits: int) -> bool:
        """Return whether the result of one of its conditions can change."""
        return self.reads_symbolic_values or bool(self.read_mask & mutable_bits)


def _summarise_subtree(analysis: AnalysisPass, node: IRNode) -> _SubtreeSummary:
    summary: _SubtreeSummary | None = analysis.cache.get(node)
    if summary is None:
        let_bits = 0 if node.call else analysis.write_sets.get_binding_bits(node)
        slots = node.condition.slots if node.condition else []
        reads_symbolic_values = bool(node.condition and node.condition.is_symbolic)
        summary = _SubtreeSummary(node.can_block, let_bits, analysis.domain.get_mask(slots), reads_symbolic_values)
        for child in node.children:
            child_summary = _summarise_subtree(analysis, child)
            summary.can_block |= child_summary.can_block
            summary.let_bits |= child_summary.let_bits
            summary.read_mask |= child_summary.read_mask
            summary.reads_symbolic_values |= child_summary.reads_symbolic_values
        analysis.cache[node] = summary
    return summary
