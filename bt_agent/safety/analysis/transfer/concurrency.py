"""The transfer function for `parallel` and `race`, as a thread-modular analysis.

Each branch is interpreted alone, and assumes at every read that the others may have made any of their writes.
That covers all interleavings, in time proportional to the sum of the branches' sizes rather than their product.
A branch *decides* a `parallel` by failing, and a `race` by succeeding.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from operator import or_
from typing import NamedTuple

from bt_agent.diagnostics import MAX_DIAGNOSTICS
from bt_agent.safety.analysis.context import AnalysisPass, BranchContext, ExitStates, PreemptedStates, Preemptor
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.resources import check_resources
from bt_agent.safety.analysis.state_sets import (
    PathTrace,
    StateSet,
    merge_states,
)
from bt_agent.safety.analysis.write_sets import WriteSet


def interpret_concurrent(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    """Interpret the branches. A precise pass separates the states that the first tick decides, which send no goal."""
    is_split = analysis.is_precise and not context.probe_mode
    immediate = _find_immediate_decisions(analysis, node, states, context) if is_split else {}
    remaining = {state: trace for state, trace in states.items() if state not in immediate}
    succeeded: StateSet = {}
    failed: StateSet = {}
    for preemptor, entry_states in ((Preemptor(node), remaining), (Preemptor(node, _preempt_always), immediate)):
        if entry_states:
            exits = _interpret_branches(analysis, preemptor, entry_states, context)
            merge_states(succeeded, exits[0])
            merge_states(failed, exits[1])
    return succeeded, failed


def _preempt_always(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    return {}, states


def _find_immediate_decisions(
    analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext
) -> StateSet:
    """Return the states in which some branch is certain to decide `node` in the first tick."""
    # Any branch may run its `let` first.
    let_bits = (analysis.write_sets.get_writes(each).all_bits for each in node.walk_subtree() if each.kind == "let")
    context = context._replace(interference=reduce(or_, let_bits, context.interference))
    decided: StateSet = {}
    for child in node.children:
        for state, trace in states.items():
            succeeded, failed, blocked = analysis.probe_node(child, {state: trace}, context, "single_tick")
            if not blocked and not (failed if node.kind == "race" else succeeded):
                decided[state] = trace
    return decided


def _interpret_branches(
    analysis: AnalysisPass, preemptor: Preemptor, states: StateSet, context: BranchContext
) -> ExitStates:
    """Combine the exits of the branches. When one decides, each other may be at any of its pre-emption points."""
    node = preemptor.node
    is_race = node.kind == "race"
    write_sets = [analysis.write_sets.get_writes(child) for child in node.children]
    prefix_writes, suffix_writes = _accumulate_writes(write_sets), _accumulate_writes(reversed(write_sets))[::-1]
    written_bits = [
        writes.all_bits | analysis.setpoints.get_written_bits(child.setpoints)
        for writes, child in zip(write_sets, node.children, strict=True)
    ]
    prefix_bits, suffix_bits = (
        [*accumulate(written_bits, or_)],
        [*accumulate(reversed(written_bits), or_, initial=0)][::-1],
    )
    outer_reset_bits = context.reset_bits & ~analysis.setpoints.get_reset_bits(node.setpoints)
    outer_bits = context.late_interference | analysis.masks.local | outer_reset_bits
    shared_context = context.with_preemptors(preemptor)
    total = _BranchExits({}, {}, {}, {})
    preempting_nodes: set[IRNode] = set()
    for index, child in enumerate(node.children):
        if index > MAX_DIAGNOSTICS and index.bit_count() == 1:  # The conflicts so far may already end the pass.
            check_resources(node, analysis.reachability.reached, analysis.verifier.collector)
        others = prefix_writes[index] | suffix_writes[index + 1]
        branch_context = shared_context._replace(
            interference=context.interference | (others.all_bits if is_race else others.non_fatal_bits),
            late_interference=context.late_interference | others.all_bits,
            pending_effects=context.pending_effects | others.predicted_bits,
        )
        with analysis.capture_preempted() as preempted:
            exits = analysis.interpret_node(child, states, branch_context)
        preempting_nodes |= preempted.keys()
        branch = _classify_exits(analysis, child, states, exits, preempted, context)
        if index == 0:
            total = branch
            continue
        combine = _BranchProduct(
            analysis, prefix_bits[index - 1], written_bits[index], suffix_bits[index + 1] | outer_bits
        )
        deciding = merge_states(combine(total.deciding, branch.halted), combine(total.halted, branch.deciding))
        halted = combine(total.halted, branch.halted)
        interrupted = combine(total.interrupted, branch.interrupted) if node.setpoints else halted
        total = _BranchExits(combine(total.undecided, branch.undecided), deciding, halted, interrupted)
    analysis.propagate_preempted(dict.fromkeys(preempting_nodes - {node}, total.interrupted))
    decided = _finalise_decision(analysis, node, total.deciding, context)
    # While the other branches halt, their writes may trigger an outer preemptor.
    analysis.add_preemption_point(decided if node in preempting_nodes else {}, context)
    return (decided, total.undecided) if is_race else (total.undecided, decided)


class _BranchExits(NamedTuple):
    """The final states of one branch, or of several combined."""

    undecided: StateSet  # It has exited with the status that lets the other branches continue.
    deciding: StateSet
    halted: StateSet  # Another branch has decided.
    interrupted: StateSet  # An ancestor has pre-empted it, and has yet to reset its setpoints.


def _classify_exits(
    analysis: AnalysisPass,
    child: IRNode,
    entry_states: StateSet,
    exits: ExitStates,
    preempted: PreemptedStates,
    context: BranchContext,
) -> _BranchExits:
    assert child.parent
    succeeded, failed = exits[0], analysis.abandon_scope(child, exits[1], context)
    is_race = child.parent.kind == "race"
    has_changes = bool(child.setpoints) and not context.probe_mode
    if is_race and has_changes:  # What a `finally` set is protected only in the branch that fails last.
        failed = merge_states(dict(failed), analysis.setpoints.unprotect_setpoints(child.parent, failed))
    running = dict(analysis.setpoints.enter_scope(child, entry_states) if has_changes else entry_states)
    for states in (*preempted.values(), succeeded if is_race else {}):
        merge_states(running, states)
    halted = merge_states(dict(analysis.abandon_scope(child, running, context)), failed)
    merge_states(halted, {} if is_race else succeeded)
    undecided, deciding = (failed, succeeded) if is_race else (succeeded, failed)
    return _BranchExits(undecided, deciding, halted, merge_states(running, halted))


def _finalise_decision(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> StateSet:
    """Update the setpoints as a `race` succeeds, or as a `parallel` fails and abandons its successful children."""
    if node.kind == "race":
        return states if context.probe_mode else analysis.setpoints.unprotect_setpoints(node, states)
    exempt = node.parent.children[1].setpoints if node.parent and node.parent.kind == "ensure" else ()
    for child in node.children:
        states = analysis.abandon_scope(child, states, context, exempt)
    return states


def _accumulate_writes(write_sets: Iterable[WriteSet]) -> list[WriteSet]:
    return list(accumulate(write_sets, WriteSet.__or__, initial=WriteSet()))


@dataclass(slots=True)
class _BranchProduct:
    """Combines the states of two branches. A bit is kept if both have it, or if one has it and it may be a write."""

    analysis: AnalysisPass
    left_writes: int
    right_writes: int
    other_writes: int

    def __call__(self, left_states: StateSet, right_states: StateSet) -> StateSet:
        budget = self.analysis.budget
        left_states, right_states = budget.widen_states(left_states), budget.widen_states(right_states)
        budget.charge_work(len(left_states) * len(right_states) // 4)
        combined: StateSet = {}
        for left, left_trace in left_states.items():
            written_bits = left & (self.left_writes | self.other_writes)
            for right, right_trace in right_states.items():
                state = written_bits | right & (left | self.right_writes | self.other_writes)
                if state not in combined and self.analysis.domain.is_feasible(state):
                    cost = max(left_trace.cost, right_trace.cost)
                    combined[state] = PathTrace(cost, sources={left: left_trace, right: right_trace})
        return combined
