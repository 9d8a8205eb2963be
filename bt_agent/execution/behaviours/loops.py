"""Retry, repeat, while and for_each. Each starts at most one iteration per tick, so none blocks the control thread."""

import math
from typing import ClassVar

from py_trees.common import Status
from py_trees.decorators import Decorator

from bt_agent.diagnostics import SpeakableMessage
from bt_agent.execution.behaviours.base import FAILURE, RUNNING, SUCCESS, AnyBehaviour, Ticks
from bt_agent.execution.behaviours.environment import NodeEnvironment
from bt_agent.execution.behaviours.evaluation import EvaluatingBehaviour
from bt_agent.execution.blackboard_scope import RuntimeScope
from bt_agent.expressions.values import UNKNOWN, Value
from bt_agent.tree import nodes

# In a loop of more than MAX_UNTHROTTLED_ITERATIONS, each lasts at least MIN_ITERATION_DURATION seconds, so that the
# clock advances even if its calls take no time.
MIN_ITERATION_DURATION = 0.01
MAX_UNTHROTTLED_ITERATIONS = 1000


class IteratingBehaviour[Kind: nodes.Node](EvaluatingBehaviour[Kind]):
    """Paces the iterations of a loop. `max_count` is None until its setting has been evaluated.

    An iteration that made no progress would have the same result again. A counted loop then ends, and a `forever`
    loop waits for a change of the state.
    """

    def on_enter(self) -> None:
        self.max_count: float | None = None
        self.iteration_count = 0
        self.progress_at_start: tuple[int, int] | None = None
        self.timer_expired = True

    @property
    def is_idle(self) -> bool:
        return self.context.progress == self.progress_at_start

    @property
    def is_exhausted(self) -> bool:
        """Whether no further iteration is allowed, or none of those that remain could have another result."""
        assert self.max_count is not None
        return self.iteration_count >= self.max_count or (self.is_idle and self.max_count != math.inf)

    @property
    def is_iteration_due(self) -> bool:
        return self.timer_expired and not self.is_idle

    def start_iteration(self, is_throttled: bool) -> None:
        self.context.watchers.pop(self, None)
        self.iteration_count += 1
        self.progress_at_start = self.context.progress
        self.feedback_message = f"iteration {self.iteration_count}"
        if is_throttled:
            self.status = RUNNING
            self.start_timer(MIN_ITERATION_DURATION)

    def schedule_iteration(self) -> Status:
        """Arrange for a tick when the next iteration is due."""
        if self.is_iteration_due:
            self.request_tick()
        else:
            self.context.entered_leaf_count += 1
        if self.is_idle:
            self.watch_state()
        return RUNNING


class CountedLoopBehaviour(IteratingBehaviour[nodes.Retry | nodes.Repeat], Decorator):
    """Repeats the child while it ends with `continue_status`."""

    continue_status: ClassVar[Status]
    min_times: ClassVar[int]

    def __init__(self, node: nodes.Retry | nodes.Repeat, environment: NodeEnvironment, child: AnyBehaviour) -> None:
        super().__init__(node, environment, child=child)

    def tick_active(self) -> Ticks:
        if self.status is not RUNNING:
            self.start_activation()
        if self.max_count is None:
            self.max_count = self.evaluate_count(self.node.times, self.min_times)
        if not self.max_count:
            yield self.report_status(self.pending_status if self.max_count is None else self.continue_status)
            return
        if self.decorated.status is not RUNNING:
            if not self.is_iteration_due:
                yield self
                return
            self.start_iteration(self.max_count > MAX_UNTHROTTLED_ITERATIONS)
        yield from self.decorated.tick()
        yield self.report_status(self.update())

    def update(self) -> Status:
        if self.decorated.status is not self.continue_status or self.is_exhausted:
            return self.decorated.status
        return self.schedule_iteration()


class RetryBehaviour(CountedLoopBehaviour):
    continue_status = FAILURE
    min_times = 1

    def can_continue_after(self, child: AnyBehaviour) -> bool:
        return self.iteration_count < (self.max_count or 0)


class RepeatBehaviour(CountedLoopBehaviour):
    continue_status = SUCCESS
    min_times = 0


class WhileBehaviour(IteratingBehaviour[nodes.While], Decorator):
    """Its length is unknown at entry, so only the iterations after `MAX_UNTHROTTLED_ITERATIONS` are throttled."""

    def __init__(self, node: nodes.While, environment: NodeEnvironment, child: AnyBehaviour) -> None:
        super().__init__(node, environment, child=child)

    def tick_active(self) -> Ticks:
        if self.status is not RUNNING:
            self.start_activation()
        if self.decorated.status is not RUNNING:
            if status := self._find_final_status():
                yield self.report_status(status)
                return
            if not self.is_iteration_due:
                yield self.report_status(self.schedule_iteration())
                return
            self.start_iteration(self.iteration_count >= MAX_UNTHROTTLED_ITERATIONS)
        yield from self.decorated.tick()
        yield self.report_status(self.update())

    def update(self) -> Status:
        if self.decorated.status is not SUCCESS:
            return self.decorated.status
        return self._find_final_status() or self.schedule_iteration()

    def _find_final_status(self) -> Status | None:
        """Return None if another iteration is needed, and RUNNING while a reading is awaited."""
        if self.max_count is None:
            self.max_count = self.evaluate_count(self.node.max_iterations)
        if self.max_count is None or (is_true := self.test_condition(must_be_known=True)) is None:
            return self.pending_status
        if not is_true:
            return SUCCESS
        if self.is_exhausted:
            text = f"{self.node.condition} still holds after max_iterations={self.max_count}"
            template = "I reached the limit of {:value} on repetitions, and {:true}"
            self.failure_reason = SpeakableMessage(text, template, self.max_count, self.capture_condition())
            return FAILURE
        return None


class ForEachBehaviour(EvaluatingBehaviour[nodes.ForEach], Decorator):
    """`item_scope` is the scope of the child and of `until`, which holds the current item."""

    def __init__(
        self, node: nodes.ForEach, environment: NodeEnvironment, child: AnyBehaviour, item_scope: RuntimeScope
    ) -> None:
        super().__init__(node, environment, child=child)
        self._item_scope = item_scope

    @property
    def remaining_items(self) -> list[Value]:
        """The items after the current one."""
        return (self._items or [])[self._iteration_count :]

    def on_enter(self) -> None:
        self._items: list[Value] | None = None
        self._iteration_count = 0
        self._is_in_iteration = False  # It includes the test of `until`.

    def on_exit(self) -> None:
        self._item_scope.clear()

    def tick_active(self) -> Ticks:
        if self.status is not RUNNING:
            self.start_activation()
        if self._items is None:
            self._items = self._evaluate_items()
        if not self._items:
            yield self.report_status(self.pending_status if self._items is None else SUCCESS)
            return
        if not self._is_in_iteration:
            self._item_scope.declare_name(self.node.item, self._items[self._iteration_count])
            self._iteration_count += 1
            self.feedback_message = f"item {self._iteration_count} of {len(self._items)}"
        if not self._is_in_iteration or self.decorated.status is RUNNING:
            self._is_in_iteration = True
            yield from self.decorated.tick()
        yield self.report_status(self.update())

    def update(self) -> Status:
        if self.decorated.status is not SUCCESS:
            return self.decorated.status
        is_done = self.node.until is not None and self.test_condition(self._item_scope, must_be_known=True)
        if is_done is None:
            return self.pending_status
        if is_done or self._iteration_count == len(self._items or ()):
            return SUCCESS
        self._is_in_iteration = False
        self.request_tick()
        return RUNNING

    def _evaluate_items(self) -> list[Value] | None:
        items = self.evaluate_template(self.node.items)
        if isinstance(items, list | None):
            return items or []
        if items is not UNKNOWN:
            self.reject_setting(self.node.items, items, "a list")
        return None
