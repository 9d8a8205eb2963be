"""Sequence, fallback, parallel, race, if and ensure.

py_trees' composites iterate over every child on each tick and cannot wait for a pre-empted one, so these replace
their `tick`.
"""

from collections.abc import Callable
from functools import cache
from typing import ClassVar

from py_trees import composites
from py_trees.common import ParallelPolicy, Status

from bt_agent.execution.behaviours.base import FAILURE, RUNNING, SUCCESS, AnyBehaviour, BaseBehaviour, Ticks
from bt_agent.execution.behaviours.environment import NodeEnvironment
from bt_agent.execution.behaviours.evaluation import EvaluatingBehaviour
from bt_agent.tree import nodes


class SequentialBehaviour(BaseBehaviour[nodes.Node], composites.Composite):
    """Runs children in order while each ends with `continue_status`."""

    continue_status: ClassVar[Status]

    def __init__(self, node: nodes.Node, environment: NodeEnvironment, children: list[AnyBehaviour]) -> None:
        super().__init__(node, environment, memory=True, children=children)
        self._index = 0

    def tick_active(self) -> Ticks:
        if self.status is not RUNNING:
            self.start_activation()
            self._index = 0
        while True:
            child = self.current_child = self.children[self._index]
            was_running = child.status is RUNNING
            yield from child.tick()
            if child.status is not self.continue_status or self._index + 1 == len(self.children):
                yield self.report_status(child.status)
                return
            self._index += 1
            if was_running:
                # Let the ancestors recheck their conditions before the next child starts.
                self.request_tick()
                yield self.report_status(RUNNING)
                return

    def can_continue_after(self, child: AnyBehaviour) -> bool:
        return self.continue_status is FAILURE and child is not self.children[-1]

    def get_abandoned_children(self) -> list[AnyBehaviour]:
        return [child for child in super().get_abandoned_children() if child is self.current_child]


class SequenceBehaviour(SequentialBehaviour, composites.Sequence):
    continue_status = SUCCESS


class FallbackBehaviour(SequentialBehaviour, composites.Selector):
    continue_status = FAILURE


class ParallelBehaviour(BaseBehaviour[nodes.Composite], composites.Parallel):
    """The first child to end with `decisive_status` pre-empts the others. Ticks only children that request it.

    A `parallel` ticks a failing child first, so that no sibling acts on the state that the failure has left.
    """

    decisive_status: ClassVar[Status] = FAILURE
    _policy: ClassVar[ParallelPolicy.Base] = ParallelPolicy.SuccessOnAll()

    def __init__(self, node: nodes.Composite, environment: NodeEnvironment, children: list[AnyBehaviour]) -> None:
        super().__init__(node, environment, policy=self._policy, children=children)
        self._running_indices: dict[AnyBehaviour, int] = {}
        self._due_children: set[AnyBehaviour] = set()
        self._failing_children: set[AnyBehaviour] = set()
        self._is_decided = False

    def on_child_tick_requested(self, child: AnyBehaviour) -> None:
        self._due_children.add(child)

    def on_child_failing(self, child: AnyBehaviour) -> None:
        if self.decisive_status is FAILURE:
            self._failing_children.add(child)

    def tick_active(self) -> Ticks:
        if self.status is not RUNNING:
            self.start_activation()
            self._is_decided = False
            self._running_indices = {child: index for index, child in enumerate(self.children)}
            self._due_children = set(self.children)
        yield from self._tick_due_children()
        default_status = SUCCESS if self.decisive_status is FAILURE else FAILURE
        yield self.report_status(
            RUNNING if self._running_indices else self.decisive_status if self._is_decided else default_status
        )

    def halt_children(self) -> None:
        self._is_decided = True
        self._running_indices = {
            child: index for child, index in self._running_indices.items() if child.status is RUNNING
        }
        self._due_children = set(self._running_indices)
        for child in self._running_indices:
            child.request_halt()

    def tick_halting(self) -> Ticks:
        yield from self._tick_due_children()
        yield self.report_halted(not self._running_indices)

    def _tick_due_children(self) -> Ticks:
        due_children, self._due_children = self._due_children, set()
        failing_children, self._failing_children = self._failing_children, set()
        for child in sorted(
            (child for child in due_children if child in self._running_indices),
            key=lambda child: (child not in failing_children, self._running_indices[child]),
        ):
            self.current_child = child
            yield from child.tick()
            if child.status is not RUNNING:
                del self._running_indices[child]
            if child.status is self.decisive_status and not self._is_decided:
                self.halt_children()
                if self.decisive_status is FAILURE:
                    self.reset_setpoints()
                yield from self._tick_due_children()
                return

    def can_continue_after(self, child: AnyBehaviour) -> bool:
        return True


class RaceBehaviour(ParallelBehaviour):
    decisive_status = SUCCESS
    _policy = ParallelPolicy.SuccessOnOne()

    def get_abandoned_children(self) -> list[AnyBehaviour]:
        """Exclude the failed children but the last, because the race continued after them."""
        last = None if self.is_halting else self.current_child
        return [child for child in self.children if child.status is RUNNING or child.is_cancelled or child is last]


class IfBehaviour(EvaluatingBehaviour[nodes.If], composites.Selector):
    def __init__(self, node: nodes.If, environment: NodeEnvironment, children: list[AnyBehaviour]) -> None:
        super().__init__(node, environment, memory=True, children=children)

    def tick_active(self) -> Ticks:
        if self.status is not RUNNING:
            self.start_activation()
            self.current_child = None
        if self.current_child is None:
            if (is_true := self.test_condition()) is None:
                yield self.report_status(self.pending_status)
                return
            self.current_child = next(iter(self.children if is_true else self.children[1:]), None)
        if self.current_child:
            yield from self.current_child.tick()
        yield self.report_status(self.current_child.status if self.current_child else SUCCESS)


class EnsureBehaviour(BaseBehaviour[nodes.Ensure], composites.Sequence):
    """A halt pre-empts only `do`; `tick_halting` then runs `finally` to completion.

    `get_cleanup_skills` returns the names of the skills that `finally` may call.
    """

    def __init__(
        self,
        node: nodes.Ensure,
        environment: NodeEnvironment,
        children: list[AnyBehaviour],
        get_cleanup_skills: Callable[[], frozenset[str]],
    ) -> None:
        super().__init__(node, environment, memory=True, children=children)
        self._get_cleanup_skills = cache(get_cleanup_skills)

    def can_continue_after(self, child: AnyBehaviour) -> bool:
        return child is self.children[0]

    def get_cleanup_setpoints(self, child: AnyBehaviour) -> frozenset[str]:
        return self._get_cleanup_skills()

    def get_protected_setpoints(self) -> frozenset[str]:
        cleanup = self.children[1]
        if cleanup.status is FAILURE:
            return (super().get_protected_setpoints() - cleanup.changed_setpoints) | cleanup.get_protected_setpoints()
        protected = cleanup.changed_setpoints if cleanup.status is SUCCESS else self._get_cleanup_skills()
        return protected | super().get_protected_setpoints()

    def tick_active(self) -> Ticks:
        do, cleanup = self.children
        if self.status is not RUNNING:
            self.start_activation()
            self.current_child = do
        yield from self._tick_active_child()
        has_ended = do.status is not RUNNING and cleanup.status is not RUNNING
        yield self.report_status(
            RUNNING if not has_ended else SUCCESS if do.status is cleanup.status is SUCCESS else FAILURE
        )

    def halt_children(self) -> None:
        self.children[0].request_halt()

    def tick_halting(self) -> Ticks:
        yield from self._tick_active_child()
        yield self.report_halted(not any(child.status is RUNNING for child in self.children))

    def _tick_active_child(self) -> Ticks:
        do, cleanup = self.children
        if cleanup is not self.current_child:
            yield from do.tick()
        if do.status is not RUNNING:
            self.current_child = cleanup
            yield from cleanup.tick()
