"""Transfer functions for `timeout`, `guard` and `ensure`."""

import math

from bt_agent.safety.analysis.context import AnalysisPass, BranchContext, ExitStates, Preemptor
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.state_sets import (
    PathTrace,
    StateSet,
    join_states,
    merge_states,
    record_event,
)


def interpret_timeout(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    min_seconds = node.seconds[0]
    if _compute_max_wait(analysis, node.children[0]) < min_seconds:
        return analysis.interpret_node(node.children[0], states, context)
    succeeded, failed = _interpret_preemptible(analysis, Preemptor(node), states, context)
    return succeeded, failed if min_seconds else merge_states(failed, record_event(states, node, "fails"))


def _compute_max_wait(analysis: AnalysisPass, body: IRNode) -> float:
    """Return the maximum duration of `body` in seconds: infinite if it has a call or a loop, or needs a reading."""
    seconds = 0.0
    for node in body.walk_subtree():
        if node.call or node.ast.repeats_children or analysis.is_reading_any(node, analysis.masks.sensed):
            return math.inf
        seconds += node.seconds[1] if node.traits.is_blocking else 0
    return seconds


def interpret_guard(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    satisfied, unsatisfied = analysis.narrow_states(node, states, context.interference)
    succeeded, failed = _interpret_preemptible(analysis, Preemptor(node, _recheck_guard), satisfied, context)
    return succeeded, merge_states(failed, unsatisfied)


def _recheck_guard(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    return analysis.narrow_states(node, states, context.interference, is_traced=False)


def _interpret_preemptible(
    analysis: AnalysisPass, preemptor: Preemptor, states: StateSet, context: BranchContext
) -> ExitStates:
    """Interpret the child of `preemptor.node`, with each pre-emption as a failure."""
    body = preemptor.node.children[0]
    succeeded, failed = analysis.interpret_node(body, states, context.with_preemptors(preemptor))
    preempted = analysis.abandon_scope(body, analysis.preempted.pop(preemptor.node, {}), context)
    return succeeded, merge_states(dict(failed), preempted)


def interpret_ensure(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    """Interpret the `finally` after each exit of the body. Outer pre-emptions are deferred until it has ended."""
    body, cleanup = node.children
    reset_bits = context.reset_bits & ~analysis.setpoints.get_reset_bits(cleanup.setpoints)
    with analysis.capture_preempted() as preempted:
        analysis.add_preemption_point(states, context)
        body_succeeded, body_failed = analysis.interpret_node(body, states, context._replace(reset_bits=reset_bits))
    body_failed = analysis.abandon_scope(body, body_failed, context, exempt=cleanup.setpoints)
    late_bits = context.late_interference
    shielded = context._replace(preemptors=(), interference=context.interference | late_bits, reset_bits=0)
    after_reset = shielded._replace(
        interference=shielded.interference | reset_bits, late_interference=late_bits | reset_bits
    )

    def interpret_cleanup(entry_states: StateSet, cleanup_context: BranchContext) -> StateSet:
        exits = analysis.interpret_node(cleanup, entry_states, cleanup_context)
        return _merge_cleanup_exits(analysis, cleanup, exits, context)

    succeeded, cleanup_failed = analysis.interpret_node(cleanup, body_succeeded, shielded)
    failed = merge_states(interpret_cleanup(body_failed, shielded), cleanup_failed)
    for source, preempted_states in preempted.items():
        reset_states = _reset_before_cleanup(analysis, node, source, preempted_states, context)
        analysis.add_preempted(source, interpret_cleanup(reset_states, after_reset))
    if context.preemptors:
        cleanup_bits = analysis.write_sets.get_writes(cleanup).all_bits
        entry_states = merge_states(dict(body_succeeded), body_failed)
        during_cleanup = {state | cleanup_bits: PathTrace() for state in join_states(entry_states)}
        if triggered := [
            each for each in context.preemptors if each.split_states(analysis, during_cleanup, context)[1]
        ]:
            ended = (
                interpret_cleanup(entry_states, after_reset)
                if reset_bits
                else _merge_cleanup_exits(analysis, cleanup, (succeeded, failed), context)
            )
            for preemptor in triggered:
                analysis.add_preempted(preemptor.node, ended)
    return succeeded, failed


def _merge_cleanup_exits(
    analysis: AnalysisPass, cleanup: IRNode, exits: ExitStates, context: BranchContext
) -> StateSet:
    """Merge both `exits` of a `finally` that ran during a failure or a pre-emption. Success protects its setpoints."""
    succeeded, failed = exits
    if not context.probe_mode:
        succeeded = analysis.setpoints.protect_setpoints(cleanup, succeeded)
    return merge_states(dict(succeeded), failed)


def _reset_before_cleanup(
    analysis: AnalysisPass, node: IRNode, source: IRNode, states: StateSet, context: BranchContext
) -> StateSet:
    """Reset the setpoints that no pre-empted `finally` may set, as `source` pre-empts the `ensure` `node`."""
    if not context.reset_bits:
        return states
    scope = next(each for each in (node, *node.iter_ancestors()) if each.parent in (source, source.parent))
    if (key := (scope, "cleanup setpoints")) not in analysis.cache:
        cleanups = (descendant.children[1] for descendant in scope.walk_subtree() if descendant.kind == "ensure")
        analysis.cache[key] = {name for cleanup in cleanups for name in cleanup.setpoints}
    return analysis.abandon_scope(scope, states, context, exempt=analysis.cache[key])
