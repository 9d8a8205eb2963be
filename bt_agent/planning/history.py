"""The latest goals of an agent, to which a new goal may refer."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bt_agent.expressions.values import State, Value

MAX_PAST_GOALS = 3
_MAX_CALLS = 8


class PastCall(NamedTuple):
    """A call that succeeded."""

    skill: str
    args: Mapping[str, Value]
    outputs: Mapping[str, Value]


@dataclass(frozen=True, slots=True)
class PastGoal:
    """`calls` are the run's last ones. `previous_state` has the earlier value of each variable that it changed."""

    goal: str
    status: str
    calls: Sequence[PastCall]
    previous_state: State


class GoalHistory:
    def __init__(self) -> None:
        self.goals: deque[PastGoal] = deque(maxlen=MAX_PAST_GOALS)

    def add_goal(self, goal: str, status: str, calls: Iterable[PastCall], before: State, after: State) -> None:
        changed = {key: value for key, value in before.items() if value is not None and after.get(key) != value}
        self.goals.append(PastGoal(goal, status, tuple(deque(calls, _MAX_CALLS)), changed))
