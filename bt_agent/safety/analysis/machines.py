"""Properties of the transition graph of a `state_machine`."""

import math
from graphlib import CycleError, TopologicalSorter

from bt_agent.tree.nodes import FINAL_STATES, StateMachine

_MAX_EXACT_WORK = 20_000


def find_successors(machine: StateMachine) -> dict[str, list[str]]:
    """Return the next states of each state that `initial` leads to."""
    successors: dict[str, list[str]] = {}
    names = [machine.initial]
    for name in names:
        if name not in successors:
            state = machine.states[name]
            successors[name] = [each for each in (state.on_success, state.on_failure) if each not in FINAL_STATES]
            names += successors[name]
    return successors


def find_cycle(machine: StateMachine) -> list[str]:
    """Return the states of one cycle, with the first repeated at the end; an empty list if there is none."""
    try:
        TopologicalSorter(find_successors(machine)).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def compute_max_path_weight(machine: StateMachine, weights: dict[str, float], max_transitions: float) -> float:
    """Return an upper bound on the sum of `weights` along a path of at most `max_transitions`."""
    successors, totals = find_successors(machine), {machine.initial: weights[machine.initial]}
    best, work, transition_count = totals[machine.initial], 0, 0
    while totals and transition_count < max_transitions:
        work += len(totals)
        if work > _MAX_EXACT_WORK or transition_count > len(successors) + 100:
            heaviest = max(weights[name] for name in successors)
            remaining_count = max_transitions - transition_count
            return best + heaviest * (remaining_count if remaining_count < 1e308 else math.inf) if heaviest else best
        previous, totals, transition_count = totals, {}, transition_count + 1
        for name, total in previous.items():
            for successor in successors[name]:
                totals[successor] = max(totals.get(successor, 0), total + weights[successor])
        best = max([best, *totals.values()])
    return best
