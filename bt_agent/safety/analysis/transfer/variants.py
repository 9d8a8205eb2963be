"""The transfer function for a node with one variant for each combination of the definitions and state that it reads."""

from bt_agent.safety.analysis.context import AnalysisPass, BranchContext, ExitStates
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.state_sets import StateSet, add_state, merge_states


def interpret_variants(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    """Interpret each variant in the states that allow its `selection`."""
    succeeded: StateSet = {}
    failed: StateSet = {}
    unmatched = dict(states)
    for variant in node.children:
        mask, bits = analysis.encode_selection(variant)
        selected: StateSet = {}
        for state, trace in states.items():
            if analysis.domain.is_feasible(narrowed := state & ~mask | (state | context.interference) & bits):
                add_state(selected, narrowed, trace)
                unmatched.pop(state, None)
        if not selected or variant.is_infeasible:
            continue
        for origin, error in variant.deferred_errors:
            analysis.verifier.collector.add_diagnostic(origin, error)
        variant_succeeded, variant_failed = analysis.interpret_node(variant, selected, context)
        merge_states(succeeded, variant_succeeded)
        merge_states(failed, variant_failed)
    # A name is unbound in the unmatched states, which is already an error. Continue, to find the other errors.
    merge_states(succeeded, analysis.apply_updates(unmatched, node.children[0].success_updates))
    return succeeded, merge_states(failed, unmatched)
