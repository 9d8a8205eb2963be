"""The transfer function for `state_machine`."""

import math
from collections import defaultdict

from bt_agent.safety.analysis.context import AnalysisPass, BranchContext, ExitStates
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.machines import find_cycle
from bt_agent.safety.analysis.state_sets import FixedPoint, StateSet, merge_states
from bt_agent.tree.nodes import FINAL_STATES, StateMachine

_MAX_UNROLLED_TRANSITIONS = 16


def interpret_state_machine(
    analysis: AnalysisPass, node: IRNode, states: StateSet, context: BranchContext
) -> ExitStates:
    """Advance by one transition at a time. A cyclic machine that may make many is iterated to a fixed point."""
    machine, (min_count, max_count), budget = node.ast, node.iterations, analysis.budget
    assert isinstance(machine, StateMachine)
    children = dict(zip(machine.states, node.children, strict=True))
    exits: dict[str, StateSet] = {name: {} for name in FINAL_STATES}
    fixed_points: defaultdict[str, FixedPoint] = defaultdict(lambda: FixedPoint(budget))
    is_cyclic, frontier, count = bool(find_cycle(machine)), {machine.initial: states}, 0
    while frontier:
        is_unrolled = not is_cyclic or count < (3 if budget.has_widened else _MAX_UNROLLED_TRANSITIONS)
        is_unrolled |= max_count <= _MAX_UNROLLED_TRANSITIONS
        can_exceed_limit = count >= min_count if is_unrolled else min_count < math.inf
        previous, frontier = frontier, {}
        for name, entry_states in previous.items():
            child, state = children[name], machine.states[name]
            new_states = entry_states if is_unrolled else fixed_points[name].add_states(entry_states)
            succeeded, failed = analysis.interpret_node(child, new_states, context)
            absorbed = failed if state.on_failure == "failed" else analysis.absorb_failure(child, failed, context)
            for target, ended, continuing in (
                (state.on_success, succeeded, succeeded),
                (state.on_failure, failed, absorbed),
            ):
                if target in exits:
                    merge_states(exits[target], continuing)
                elif continuing:
                    analysis.add_preemption_point(continuing, context)
                    merge_states(exits["failed"], ended if can_exceed_limit else {})
                    if count < max_count or not is_unrolled:
                        merge_states(frontier.setdefault(target, {}), continuing)
                    if context.probe_mode == "single_tick" or (context.probe_mode and node.can_block):
                        merge_states(analysis.blocked, continuing)
        exits = {name: budget.widen_states(each) for name, each in exits.items()}
        count += 1
    return exits["succeeded"], exits["failed"]
