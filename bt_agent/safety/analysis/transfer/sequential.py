"""Transfer functions for the nodes with no concurrency, repetition or pre-emption."""

import math

from bt_agent.safety.analysis.context import AnalysisPass, BranchContext, ExitStates
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.state_sets import StateSet, merge_states
from bt_agent.safety.analysis.truth import ERROR, FALSE, NEITHER


def interpret_sequence(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    failed: StateSet = {}
    for child in node.children:
        states, child_failed = analysis.interpret_node(child, states, context)
        failed = analysis.budget.widen_states(merge_states(failed, child_failed))
    return states, failed


def interpret_fallback(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    succeeded: StateSet = {}
    for child in node.children:
        child_succeeded, states = analysis.interpret_node(child, states, context)
        if child is not node.children[-1]:
            states = analysis.absorb_failure(child, states, context)
        succeeded = analysis.budget.widen_states(merge_states(succeeded, child_succeeded))
    return succeeded, states


def interpret_optional(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    succeeded, failed = analysis.interpret_node(node.children[0], states, context)
    return merge_states(dict(succeeded), analysis.absorb_failure(node.children[0], failed, context)), {}


def interpret_invert(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    succeeded, failed = analysis.interpret_node(node.children[0], states, context)
    return analysis.absorb_failure(node.children[0], failed, context), succeeded


def interpret_check(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    return analysis.narrow_states(node, states, context.interference)


def interpret_if(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    satisfied, unsatisfied = analysis.narrow_states(node, states, context.interference)
    failed: StateSet = {}
    if node.condition and node.condition.can_fail:  # An evaluation error selects neither branch.
        failed = analysis.select_states(node, states, context.interference, ERROR)
        unsatisfied = analysis.select_states(node, states, context.interference, FALSE | NEITHER)
    then_exits = analysis.interpret_node(node.children[0], satisfied, context)
    has_else = len(node.children) > 1
    else_exits = analysis.interpret_node(node.children[1], unsatisfied, context) if has_else else (unsatisfied, {})
    return merge_states(dict(then_exits[0]), else_exits[0]), merge_states(
        merge_states(failed, then_exits[1]), else_exits[1]
    )


def interpret_wait(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    analysis.add_preemption_point(states, context)
    return {} if context.preemptors and _is_always_timed_out(node) else states, {}


def _is_always_timed_out(wait: IRNode) -> bool:
    """Return whether a shorter `timeout` pre-empts its subtree before the node after `wait` can start.

    Both timers may expire in one tick. A success then propagates, up to a node that continues in the next tick.
    """
    child, has_yielded = wait, False
    for parent in wait.iter_ancestors():
        if parent.kind == "timeout" and has_yielded and not parent.has_variants and parent.seconds[1] < wait.seconds[0]:
            return True
        is_transparent = parent.traits.passes_success and not (parent.success_updates or parent.output_errors)
        if parent.kind == "ensure" or not (has_yielded or is_transparent):
            return False
        has_yielded |= parent.kind == "sequence" and child is not parent.children[-1]
        child = parent
    return False


def interpret_wait_until(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    """Only a reading or another branch can change the result, and `context.interference` has every such write."""
    satisfied, unsatisfied = analysis.narrow_states(node, states, context.interference)
    waiting = {
        state: trace
        for state, trace in states.items()
        if unsatisfied and analysis.narrow_states(node, {state: trace}, context.interference)[1]
    }
    analysis.add_preemption_point(waiting, context)
    if context.probe_mode and node.seconds[1]:
        merge_states(analysis.blocked, waiting)
    if node.seconds[0] < math.inf and not (context.probe_mode and node.seconds[0]):
        return satisfied, unsatisfied
    return satisfied, analysis.select_states(node, states, context.interference, ERROR)


def interpret_run(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    """Each child is a subtree that the selector may choose. Without one, the subtree is unknown or omitted."""
    succeeded: StateSet = {} if node.children or not node.iterations[1] else dict(states)
    failed: StateSet = {} if node.children else dict(states)
    for child in (child for child in node.children if not child.is_infeasible):
        child_succeeded, child_failed = analysis.interpret_node(child, states, context)
        succeeded = analysis.budget.widen_states(merge_states(succeeded, child_succeeded))
        failed = analysis.budget.widen_states(merge_states(failed, child_failed))
    return succeeded, failed


def interpret_let(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    states = analysis.apply_updates(states, node.success_updates)
    analysis.add_preemption_point(states, context)
    return states, {}
