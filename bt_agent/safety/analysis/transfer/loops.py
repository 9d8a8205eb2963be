"""Transfer functions for `retry`, `repeat`, `while` and `for_each`."""

import math

from bt_agent.safety.analysis.context import AnalysisPass, BranchContext, ExitStates
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.state_sets import FixedPoint, StateSet, merge_states
from bt_agent.safety.analysis.truth import ERROR, FALSE, NEITHER, TRUE

_MAX_UNROLLED_ITERATIONS = 64


def interpret_for_each(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    """Interpret a literal list, which the inliner has unrolled, item by item, and any other list as a loop."""
    if node.iterations != (1, 1):
        return interpret_loop(analysis, node, states, context)
    solver = _LoopSolver(analysis, node, context)
    for child in node.children:
        if child is not node.children[0] and not child.is_until and solver.block_probe(states):
            return solver.succeeded, solver.failed
        states = solver.test_until(child, states) if child.is_until else solver.interpret_body(child, states)
    return merge_states(solver.succeeded, states), solver.failed


def interpret_loop(analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
    if node.children[0].is_scope and not context.probe_mode:  # So that no reset precedes the first attempt.
        states = analysis.setpoints.enter_scope(node.children[0], states)
    solver = _LoopSolver(analysis, node, context)
    completed = solver.compute_completed(states)
    if node.condition:
        completed = solver.test_while(completed)
    merge_states(solver.failed if node.kind in {"retry", "while"} else solver.succeeded, completed)
    return solver.succeeded, solver.failed


class _LoopSolver:
    """`succeeded` and `failed` collect the early exits. Each method returns the states in which the loop continues."""

    def __init__(self, analysis: AnalysisPass, node: IRNode, context: BranchContext) -> None:
        self._analysis, self._node, self._context = analysis, node, context
        self.succeeded: StateSet = {}
        self.failed: StateSet = {}

    def compute_completed(self, states: StateSet) -> StateSet:
        """Return the states after the last iteration. Unroll until they cycle, or else iterate to a fixed point."""
        min_count, max_count = self._node.iterations
        is_finite, budget = min_count != math.inf, self._analysis.budget
        completed: StateSet = {}
        history: list[StateSet] = []
        counts_by_states: dict[frozenset[int], int] = {}
        while states and len(history) <= max_count:
            count = len(history)
            if count >= min_count:
                merge_states(completed, states)
            if 0 < count < max_count and self.block_probe(states):
                break
            if (cycle_start := counts_by_states.setdefault(frozenset(states), count)) < count:
                start, period = max(min_count, count), count - cycle_start
                for index in range(int(start), int(min(max_count, start + count)) + 1) if is_finite else ():
                    merge_states(completed, history[cycle_start + (index - cycle_start) % period])
                break
            if count == _MAX_UNROLLED_ITERATIONS or (count > 2 and budget.has_widened and count < max_count):
                fixed_point = FixedPoint(budget)
                while states := fixed_point.add_states(states):
                    states = self._interpret_iteration(states)
                merge_states(completed, fixed_point.states if is_finite else {})
                break
            history.append(states)
            states = self._interpret_iteration(states) if count < max_count else {}
        return completed

    def block_probe(self, states: StateSet) -> bool:
        """Stop a `single_tick` probe in `states`, which follow an iteration. Return False if the loop goes on."""
        if is_blocked := self._context.probe_mode == "single_tick" and self._node.can_take_several_ticks:
            merge_states(self._analysis.blocked, self.test_while(states) if self._node.condition else states)
        return is_blocked

    def interpret_body(self, body: IRNode, states: StateSet) -> StateSet:
        analysis, node, context = self._analysis, self._node, self._context
        succeeded, failed = analysis.interpret_node(body, analysis.apply_updates(states, node.entry_updates), context)
        if context.probe_mode and node.can_block:
            merge_states(analysis.blocked, merge_states(dict(succeeded), failed))
        if node.kind == "retry":
            self.succeeded = analysis.budget.widen_states(merge_states(self.succeeded, succeeded))
            return failed
        self.failed = analysis.budget.widen_states(merge_states(self.failed, failed))
        return succeeded

    def test_until(self, test: IRNode, states: StateSet) -> StateSet:
        self._analysis.add_preemption_point(states, self._context)
        self._analysis.interpret_node(test, states, self._context)
        return self._test_condition(test, states, exit_truth=TRUE)

    def test_while(self, states: StateSet) -> StateSet:
        analysis, node, context = self._analysis, self._node, self._context
        analysis.verifier.report_conditional_errors(node, node.conditional_errors, states, context.interference)
        return self._test_condition(node, states, exit_truth=FALSE)

    def _test_condition(self, test: IRNode, states: StateSet, exit_truth: int) -> StateSet:
        analysis, interference = self._analysis, self._context.interference
        analysis.verifier.report_unknown_condition(test, states, interference)
        merge_states(self.succeeded, analysis.select_states(test, states, interference, exit_truth))
        merge_states(self.failed, analysis.select_states(test, states, interference, NEITHER | ERROR))
        return analysis.select_states(test, states, interference, (TRUE | FALSE) ^ exit_truth)

    def _interpret_iteration(self, states: StateSet) -> StateSet:
        analysis, node, context, body = self._analysis, self._node, self._context, self._node.children[0]
        if node.kind == "retry":
            states = analysis.absorb_failure(body, states, context)
        states = self.interpret_body(body, self.test_while(states) if node.condition else states)
        if node.children[-1].is_until:
            states = self.test_until(node.children[-1], states)
        # Even an iteration that does not block ends in a pre-emption point.
        for preemptor in context.preemptors:
            if preemptor.trigger is None or node.condition:
                analysis.add_preempted(preemptor.node, preemptor.split_states(analysis, states, context)[1])
        return states
