"""Forward dataflow over the transitions of a `state_machine`."""

from collections.abc import Callable

from bt_agent.planning.completion.constant_state import ConstantState, ExitStates, join_states
from bt_agent.tree.nodes import StateMachine


def solve_entry_states(
    machine: StateMachine, entry: ConstantState, transfer: Callable[[str, ConstantState], ExitStates]
) -> dict[str, ConstantState]:
    """Return what holds at each entry to each reachable state, the final states included.

    `transfer` returns the exits of the named state. Its last call for each name is with the returned entry.
    """
    entries, worklist = {machine.initial: entry}, [machine.initial]
    while worklist:
        name = worklist.pop(0)
        state = machine.states[name]
        for target, exit_state in zip((state.on_success, state.on_failure), transfer(name, entries[name]), strict=True):
            joined = join_states(entries.get(target), exit_state)
            if joined and joined != entries.get(target):
                entries[target] = joined
                if target in machine.states and target not in worklist:
                    worklist.append(target)
    return entries
