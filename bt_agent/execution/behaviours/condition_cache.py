"""The conditions and polled calls that a child of a reactive node has tested. It runs again when one changes."""

from collections.abc import Iterable

from bt_agent.execution.behaviours.poll_cache import PollCache
from bt_agent.execution.blackboard_scope import RuntimeScope
from bt_agent.expressions.evaluation import evaluate_expression
from bt_agent.expressions.syntax import BuiltinVariable, Expression, Variable, walk_expression
from bt_agent.expressions.values import Reference, Scope, State, Value


class ConditionCache:
    """`scope` is the reactive node's. Inner scopes are cleared when the child ends, so their values are copied."""

    def __init__(self, scope: RuntimeScope, polls: PollCache) -> None:
        self.scope = scope
        self.polls = polls
        self._conditions: dict[tuple[int, str], tuple[Expression, Scope]] = {}
        self._results: list[Value] = []

    def __bool__(self) -> bool:
        return bool(self._conditions or self.polls)

    @property
    def conditions(self) -> Iterable[tuple[Expression, Scope]]:
        return self._conditions.values()

    def clear(self) -> None:
        """Start recording a new run of the child."""
        self._conditions.clear()
        self.polls.begin_child()

    def add_condition(self, condition: Expression, scope: RuntimeScope) -> None:
        terms = [] if scope is self.scope else list(walk_expression(condition))
        names = sorted({term.name for term in terms if isinstance(term, Reference)})
        reads_state = any(isinstance(term, Variable | BuiltinVariable) for term in terms)
        if terms and not reads_state and all(name in scope and name not in self.scope for name in names):
            return  # It reads only copied values, so it cannot change. A long loop would add one for each iteration.
        captured_scope, scope_key = scope.capture_names(names, self.scope)
        self._conditions[id(condition), scope_key] = (condition, captured_scope)

    def store_results(self, state: State) -> None:
        """Store the value of each condition in `state` and start the polls, when the child ends."""
        self.polls.start_polls()
        self._results = self._evaluate_conditions(state)

    def has_changed(self, state: State) -> bool:
        return self.polls.has_changed or self._evaluate_conditions(state) != self._results

    def _evaluate_conditions(self, state: State) -> list[Value]:
        return [evaluate_expression(condition, state, scope) for condition, scope in self._conditions.values()]
