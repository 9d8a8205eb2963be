"""Bounded disjunctions of abstract states, with their join and widening. Each state keeps its cheapest path trace."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import attrgetter, or_
from typing import Literal

from bt_agent.safety.analysis.domain import AbstractState
from bt_agent.safety.analysis.ir import IRNode

# The text appears in counterexamples.
type PathEvent = Literal[
    "succeeds",
    "fails",
    "is rejected",
    "is cancelled",
    "succeeds as it is cancelled",
    "holds",
    "does not hold",
    "has no value",
    "is reset",
]
# Failures cost more than successes, so that a counterexample has the fewest and the simplest failures.
_EVENT_COSTS: dict[PathEvent, int] = {
    "succeeds": 1,
    "holds": 1,
    "is reset": 1,
    "fails": 8,
    "does not hold": 8,
    "has no value": 9,
    "is cancelled": 9,
    "is rejected": 9,
    "succeeds as it is cancelled": 10,
}


@dataclass(slots=True, eq=False)
class PathTrace:
    """The derivation of a state: an `event` at `node` after the `previous` trace, or a join of `sources`."""

    cost: int = 0
    previous: "PathTrace | None" = None
    node: IRNode | None = None
    event: PathEvent = "succeeds"
    sources: "StateSet | None" = None

    def with_event(self, node: IRNode, event: PathEvent) -> "PathTrace":
        return PathTrace(self.cost + _EVENT_COSTS[event], self, node, event)


type StateSet = dict[AbstractState, PathTrace]

_get_cost = attrgetter("cost")


def add_state(states: StateSet, state: AbstractState, trace: PathTrace) -> None:
    """Add `state` to `states`, keeping the cheaper trace."""
    if states.setdefault(state, trace).cost > trace.cost:
        states[state] = trace


def merge_states(target: StateSet, source: StateSet) -> StateSet:
    """Add each state of `source` to `target`, and return `target`."""
    for state, trace in source.items():
        if target.setdefault(state, trace).cost > trace.cost:
            target[state] = trace
    return target


def join_states(states: StateSet) -> StateSet:
    """Return the least upper bound of `states`, which loses the correlations between slots."""
    if len(states) < 2:
        return states
    return {reduce(or_, states): PathTrace(min(map(_get_cost, states.values())), sources=dict(states))}


def map_states(function: Callable[[AbstractState], AbstractState], states: StateSet) -> StateSet:
    mapped: StateSet = {}
    for state, trace in states.items():
        add_state(mapped, function(state), trace)
    return mapped


def record_event(states: StateSet, node: IRNode, event: PathEvent) -> StateSet:
    """Return `states` with `event` appended to each trace."""
    return {state: trace.with_event(node, event) for state, trace in states.items()}


class BudgetExceededError(Exception):
    """The analysis has exceeded the `max_work` of its budget."""


class AnalysisBudget:
    """Limits the number of disjuncts in a state set to `max_states`, and the total work to `max_work`."""

    def __init__(self, max_states: int, max_work: int) -> None:
        self.max_states = max_states
        self.has_widened = False  # Whether precision was lost, so that an error may be a false positive.
        self._remaining_work = max_work

    def charge_work(self, work: int) -> None:
        self._remaining_work -= work
        if self._remaining_work < 0:
            raise BudgetExceededError

    def widen_states(self, states: StateSet) -> StateSet:
        """Over-approximate `states` with at most `max_states`, by joining sorted neighbours, which share most bits."""
        if len(states) <= self.max_states:
            return states
        self.has_widened = True
        if self.max_states == 1:
            return join_states(states)
        ordered, group_size = sorted(states), 4 * len(states) // self.max_states
        widened: StateSet = {}
        for start in range(0, len(ordered), group_size):
            merge_states(widened, join_states({state: states[state] for state in ordered[start : start + group_size]}))
        return widened


class FixedPoint:
    """The states seen at a loop head. Too many are widened to one that only grows, so the iteration terminates."""

    def __init__(self, budget: AnalysisBudget) -> None:
        self.states: StateSet = {}
        self._budget = budget
        self._is_widened = False

    def add_states(self, states: StateSet) -> StateSet:
        """Add `states`, and return those that need another iteration: none at the fixed point."""
        new_states = {state: trace for state, trace in states.items() if state not in self.states}
        self.states |= new_states
        if new_states and (self._is_widened or len(self.states) > 2 * self._budget.max_states):
            previous = next(iter(self.states)) if self._is_widened else None
            self.states = join_states(self.states)
            self._is_widened = self._budget.has_widened = True
            return {} if previous in self.states else dict(self.states)
        return new_states
