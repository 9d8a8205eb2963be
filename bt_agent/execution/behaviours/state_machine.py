"""The state machine. It starts at most one state per tick, so the ancestors recheck their conditions between states."""

import math
from collections.abc import Iterator

from py_trees import composites
from py_trees.common import Status

from bt_agent.diagnostics import SpeakableMessage
from bt_agent.execution.behaviours.base import FAILURE, RUNNING, SUCCESS, AnyBehaviour, Ticks
from bt_agent.execution.behaviours.environment import NodeEnvironment
from bt_agent.execution.behaviours.loops import MAX_UNTHROTTLED_ITERATIONS, IteratingBehaviour
from bt_agent.tree import nodes


class StateMachineBehaviour(IteratingBehaviour[nodes.StateMachine], composites.Selector):
    """An iteration is the run of one state. The machine is idle if it returns to a state without progress."""

    def __init__(self, node: nodes.StateMachine, environment: NodeEnvironment, children: list[AnyBehaviour]) -> None:
        super().__init__(node, environment, memory=True, children=children)
        self._children_by_state = dict(zip(node.states, children, strict=True))

    def on_enter(self) -> None:
        super().on_enter()
        self.state_name, self.current_child = self.node.initial, None
        self._progress_by_state: dict[str, tuple[int, int]] = {}

    def tick_active(self) -> Ticks:
        if self.status is not RUNNING:
            self.start_activation()
        if self.max_count is None:
            self.max_count = self.evaluate_count(self.node.max_transitions)
            if self.max_count is None:
                yield self.report_status(self.pending_status)
                return
        child = self._children_by_state[self.state_name]
        if child.status is not RUNNING:
            if not self.is_iteration_due:
                yield self
                return
            self.start_iteration(self.iteration_count >= MAX_UNTHROTTLED_ITERATIONS)
            self._progress_by_state[self.state_name] = self.context.progress
            self.current_child, self.feedback_message = child, f"state {self.state_name}"
        yield from child.tick()
        yield self.report_status(RUNNING if child.status is RUNNING else self._follow_transition(child.status))

    def can_continue_after(self, child: AnyBehaviour) -> bool:
        target = self.node.states[self.state_name].on_failure
        return target == "succeeded" or (target != "failed" and self._can_enter_state(target))

    def get_abandoned_children(self) -> list[AnyBehaviour]:
        return [child for child in super().get_abandoned_children() if child is self.current_child]

    def iterate_failure_reasons(self) -> Iterator[str]:
        """Omit the earlier states, whose failures the machine has handled."""
        for child in self.get_abandoned_children():
            yield from () if child.is_cancelled else child.iterate_failure_reasons()
        if self.failure_reason:
            yield self.failure_reason

    def _can_enter_state(self, name: str) -> bool:
        """Return False if `max_transitions` is reached, or a cycle without progress is certain to reach it."""
        is_idle = self._progress_by_state.get(name) == self.context.progress
        return self.max_count == math.inf or (self.iteration_count <= (self.max_count or 0) and not is_idle)

    def _follow_transition(self, status: Status) -> Status:
        state = self.node.states[self.state_name]
        target = state.on_success if status is SUCCESS else state.on_failure
        if target == "succeeded":
            return SUCCESS
        if target == "failed":
            if status is SUCCESS:
                text = f"The state {self.state_name} led to failed"
                self.failure_reason = SpeakableMessage(text, "I gave up after the stage {:words}", self.state_name)
            return FAILURE
        if not self._can_enter_state(target):
            text = f"{self.name} did not end within max_transitions={self.max_count}"
            template = "I reached the limit of {:value} on changes of stage"
            self.failure_reason = SpeakableMessage(text, template, self.max_count)
            return FAILURE
        self.state_name, self.current_child = target, None
        self.progress_at_start = self._progress_by_state.get(target)
        self.context.transition_count += 1
        return self.schedule_iteration()
