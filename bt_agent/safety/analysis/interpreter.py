"""The abstract interpreter: dispatches each IR node to its transfer function. docs/trees.md has the semantics."""

from bt_agent.safety.analysis.collector import DiagnosticLimitError
from bt_agent.safety.analysis.context import AnalysisPass, BranchContext, ExitStates
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.node_kinds import build_dispatch_table
from bt_agent.safety.analysis.state_sets import StateSet, merge_states, record_event
from bt_agent.safety.analysis.transfer import (
    calls,
    concurrency,
    loops,
    preemption,
    reactive,
    sequential,
    state_machine,
    variants,
)
from bt_agent.tree.visitor import NodeVisitor


class AbstractInterpreter(AnalysisPass, NodeVisitor[ExitStates, [StateSet, BranchContext]]):
    """Its handlers take an `IRNode`."""

    visit_call = visit_achieve = calls.interpret_call
    visit_sequence = sequential.interpret_sequence
    visit_fallback = sequential.interpret_fallback
    visit_reactive_sequence = visit_reactive_fallback = reactive.interpret_reactive
    visit_parallel = visit_race = concurrency.interpret_concurrent
    visit_retry = visit_repeat = visit_while = loops.interpret_loop
    visit_for_each = loops.interpret_for_each
    visit_state_machine = state_machine.interpret_state_machine
    visit_run = sequential.interpret_run
    visit_wait_until = sequential.interpret_wait_until
    visit_timeout = preemption.interpret_timeout
    visit_guard = preemption.interpret_guard
    visit_ensure = preemption.interpret_ensure
    visit_optional = sequential.interpret_optional
    visit_invert = sequential.interpret_invert
    visit_if = sequential.interpret_if
    visit_check = sequential.interpret_check
    visit_wait = sequential.interpret_wait
    visit_let = sequential.interpret_let

    def interpret_node(self, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
        if not states:
            return {}, {}
        if self.verifier.collector.is_full:
            raise DiagnosticLimitError
        self.reachability.reached.add(node)
        self.budget.charge_work(len(states))
        states = self.budget.widen_states(states)
        if context.probe_mode:
            if not node.has_variants and self._is_probe_blocked(node, states, context):
                merge_states(self.blocked, states)
                return {}, {}
        elif node.is_scope:
            states = self.setpoints.enter_scope(node, states)
            if node.parent and node.parent.ast.can_preempt:
                context = context._replace(
                    reset_bits=context.reset_bits | self.setpoints.get_reset_bits(node.setpoints)
                )
        if context.preemptors:
            if self.is_reading_any(node, self.masks.awaited):
                self.add_preemption_point(states, context)
            if node.traits.is_preemption_point:
                states = self._apply_triggers(node, states, context)
        if node.conditional_errors:
            self.verifier.report_conditional_errors(node, node.conditional_errors, states, context.interference)
        if node.has_variants:
            return variants.interpret_variants(self, node, states, context)
        if node.ast.repeats_children or node.kind == "ensure":
            succeeded, failed = self._interpret_memoised(node, states, context)
        else:
            succeeded, failed = _HANDLERS[node.kind](self, node, states, context)
        if node.can_fail_on_entry:
            failed = merge_states(dict(failed), record_event(states, node, "fails"))
        elif node.needs_known_state:
            bits = self.domain.get_mask(node.read_keys) & self.masks.uncertain
            uncertain = {state: trace for state, trace in states.items() if (state | context.interference) & bits}
            failed = merge_states(dict(failed), record_event(uncertain, node, "fails"))
        return succeeded, failed

    def _is_probe_blocked(self, node: IRNode, states: StateSet, context: BranchContext) -> bool:
        if context.probe_mode == "until_blocked" and node in (
            polls := (context.probe_root and context.probe_root.polls) or {}
        ):
            merge_states(self.blocked, {} if polls[node] else states)  # It may have no earlier result to use.
            return False
        is_single_tick = context.probe_mode == "single_tick"
        is_waiting = node.traits.is_blocking and not node.condition and (node.seconds[1] > 0 or not is_single_tick)
        if node.call or is_waiting:
            return True
        if not (is_single_tick and self.is_reading_any(node, self.masks.sensed)):
            return False
        if not node.condition or node.traits.operand_field:  # A formula, or a later test of a loop, may wait too.
            return True
        # The test may wait for a newer reading, or for the first one.
        partitions = (node.condition.partition_state(state | context.interference, self.domain) for state in states)
        return self.is_reading_any(node, self.masks.awaited) or any(partition.is_undecided for partition in partitions)

    def _apply_triggers(self, node: IRNode, states: StateSet, context: BranchContext) -> StateSet:
        """Return the states in which `node` may start. Once a trigger holds, a call or a nonzero wait does not."""
        continuing = states
        for preemptor in context.preemptors:
            if preemptor.trigger:
                continuing, preempted = preemptor.trigger(self, preemptor.node, continuing, context)
                self.add_preempted(preemptor.node, preempted)
        return continuing if node.call or (node.kind == "wait" and node.seconds[0]) else states

    def _interpret_memoised(self, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
        """Cache the result of a node that interprets a child several times, or nesting would take exponential time."""
        key = (node, context, frozenset(states))
        if key not in self.cache:
            outer, self.blocked = self.blocked, {}
            with self.capture_preempted() as preempted:
                self.cache[key] = _HANDLERS[node.kind](self, node, states, context), preempted, self.blocked
            self.blocked = outer
        (succeeded, failed), preempted, blocked = self.cache[key]
        self.propagate_preempted(preempted)
        merge_states(self.blocked, blocked)
        return succeeded, failed


_HANDLERS = build_dispatch_table(AbstractInterpreter)
