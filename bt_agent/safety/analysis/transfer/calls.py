"""Transfer functions for skill calls, library calls and `achieve`."""

from dataclasses import replace
from itertools import chain

from bt_agent.expressions.values import UNKNOWN
from bt_agent.safety.analysis.context import AnalysisPass, BranchContext, ExitStates
from bt_agent.safety.analysis.domain import AbstractState, Assignment
from bt_agent.safety.analysis.ground_calls import GroundCall, Transition
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.state_sets import (
    StateSet,
    add_state,
    merge_states,
    record_event,
)
from bt_agent.safety.analysis.write_sets import WriteSet


def interpret_call(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    if node.call:
        return _interpret_skill_call(analysis, node, node.call, states, context)
    if node.error_if_reached:
        analysis.verifier.collector.add_diagnostic(node, node.error_if_reached)
    if not node.children:  # The node is invalid. Continue, to find the other errors.
        return analysis.apply_updates(states, node.success_updates), states
    body = node.children[0]
    succeeded, failed = analysis.interpret_node(body, analysis.apply_updates(states, node.entry_updates), context)
    analysis.verifier.report_conditional_errors(body, node.output_errors, succeeded, 0)
    succeeded = analysis.apply_updates(analysis.apply_updates(succeeded, node.entry_updates), node.success_updates)
    if node.success_updates:
        analysis.add_preemption_point(succeeded, context)
    return succeeded, analysis.apply_updates(failed, node.entry_updates)


def _interpret_skill_call(
    analysis: AnalysisPass, node: IRNode, call: GroundCall, states: StateSet, context: BranchContext
) -> ExitStates:
    """Let the call succeed and fail, even if it has an error, so that later errors are found too."""
    succeeded: StateSet = {}
    failed: StateSet = {}
    interference = context.interference | context.pending_effects
    # The gate may also reject the call for falsifying a precondition of another branch's call in flight.
    is_concurrent = bool(context.pending_effects or context.late_interference)
    for state, trace in sorted(states.items(), key=lambda item: item[1].cost):
        is_rejectable = analysis.verifier.verify_call(node, call, state, interference, trace) or is_concurrent
        for part, transition in _list_transitions(analysis, call, state, context):
            if analysis.is_precise:
                success, failure = transition.success.bits, transition.failure.bits
                analysis.record_writes(node, WriteSet(success | failure, success, transition.predicted.bits))
            for error in transition.errors:
                analysis.verifier.collector.add_diagnostic(node, error)
            is_rejectable |= transition.is_rejectable
            if transition.rules:
                is_rejectable |= analysis.verifier.verify_rules(node, transition, part, interference, trace)
            add_state(succeeded, transition.success(part), trace.with_event(node, "succeeds"))
            add_state(failed, transition.failure(part), trace.with_event(node, "fails"))
        if is_rejectable and state not in failed:
            failed[state] = trace.with_event(node, "is rejected")
    succeeded = _record_success(analysis, node, call, succeeded)
    all_cancelled = _cancel_call(analysis, node, call, states, context) if context.preemptors else {}
    for preemptor in context.preemptors:
        if triggered := preemptor.split_states(analysis, states, context)[1]:
            cancelled = all_cancelled if triggered == states else _cancel_call(analysis, node, call, triggered, context)
            analysis.add_preempted(preemptor.node, cancelled)
    return succeeded, failed


def _list_transitions(
    analysis: AnalysisPass, call: GroundCall, state: AbstractState, context: BranchContext
) -> list[tuple[AbstractState, Transition]]:
    """Return the transitions of `call`, with the slots that the gate may make unknown when it ends.

    Those are all that it writes, if it succeeds despite a violated invariant; and each that it computes from its own
    value, if another branch has written that meanwhile.
    """
    domain, other_bits = analysis.domain, context.interference | context.late_interference
    transitions = call.list_transitions(state, context.interference, domain)
    if not (call.invariants or call.is_concurrent):
        return transitions
    if (key := (call, "unknown bits")) not in analysis.cache:
        analysis.cache[key] = domain.encode_values(
            pair for pair in chain(*call.list_writes()[1:]) if pair[1] is UNKNOWN
        )
    unknown_bits: int = analysis.cache[key]
    lost_mask = domain.get_mask(slot for slot in call.operand_slots if other_bits & domain.get_mask([slot]))
    can_violate = any(
        invariant.partition_state(state | other_bits, domain).unsatisfied for invariant in call.invariants
    )

    def weaken_transition(transition: Transition) -> Transition:
        success, failure = transition.success, transition.failure
        failure_mask = success.mask | failure.mask if can_violate else failure.mask & lost_mask
        return replace(
            transition,
            success=Assignment(success.mask, success.bits | unknown_bits & success.mask & lost_mask),
            failure=Assignment(failure.mask, failure.bits | unknown_bits & failure_mask),
        )

    return [(part, weaken_transition(transition)) for part, transition in transitions]


def _record_success(analysis: AnalysisPass, node: IRNode, call: GroundCall, states: StateSet) -> StateSet:
    """Bind the call's outputs, and mark its setpoint as changed."""
    states = analysis.apply_updates(states, node.success_updates)
    return analysis.setpoints.mark_changed(node, states, call.is_stop_value) if node.setpoints else states


def _cancel_call(
    analysis: AnalysisPass, node: IRNode, call: GroundCall, states: StateSet, context: BranchContext
) -> StateSet:
    """Return the states after a cancel. The goal may still succeed, or be unsent behind `min_interval` or a reset."""
    ended: StateSet = {}
    succeeded: StateSet = {}
    for state, trace in states.items():
        for part, transition in _list_transitions(analysis, call, state, context):
            add_state(ended, transition.failure(part), trace.with_event(node, "is cancelled"))
            add_state(succeeded, transition.success(part), trace.with_event(node, "succeeds as it is cancelled"))
    merge_states(ended, _record_success(analysis, node, call, succeeded))
    can_be_delayed = call.skill.safety_limits.min_interval or analysis.setpoints.has_resets
    return merge_states(ended, record_event(states, node, "is cancelled")) if can_be_delayed else ended
