"""The reactive sequence and fallback: an earlier child runs again when a condition that it tested has changed."""

from collections.abc import Generator
from typing import ClassVar

from py_trees import composites
from py_trees.behaviour import Behaviour
from py_trees.common import Status

from bt_agent.execution.behaviours.base import FAILURE, INVALID, RUNNING, SUCCESS, AnyBehaviour, BaseBehaviour, Ticks
from bt_agent.execution.behaviours.condition_cache import ConditionCache
from bt_agent.execution.behaviours.environment import NodeEnvironment
from bt_agent.execution.behaviours.loops import MIN_ITERATION_DURATION
from bt_agent.tree import nodes

# A recheck that needs more ticks, as nested loops of `let` may, pre-empts the running child like a wait.
MAX_PROBE_TICKS = 10_000


class ReactiveBehaviour(BaseBehaviour[nodes.Composite], composites.Composite):
    """Runs children in order while each ends with `continue_status`. `caches` has one entry per child."""

    continue_status: ClassVar[Status]

    def __init__(
        self,
        node: nodes.Composite,
        environment: NodeEnvironment,
        children: list[AnyBehaviour],
        caches: list[ConditionCache],
    ) -> None:
        super().__init__(node, environment, memory=False, children=children)
        self._condition_caches = caches

    def on_enter(self) -> None:
        self._completed_count = self._active_index = 0
        # Among the completed children: those that tested a condition, and those that must run again.
        self._watched_indices: list[int] = []
        self._restart_indices: set[int] = set()
        self._final_status: Status | None = None
        self._checked_revision = -1
        self.timer_expired = True

    def on_exit(self) -> None:
        for cache in self._condition_caches:
            cache.polls.stop_polls()

    def halt_children(self) -> None:
        self.on_exit()
        super().halt_children()

    def tick_active(self) -> Ticks:
        if self.status is not RUNNING:
            self.start_activation()
        child = self.children[self._active_index]
        if child.status is RUNNING:
            was_halting = child.is_halting
            yield from child.tick()
            if child.status is not RUNNING and not was_halting:
                self._handle_child_status(child.status)
                if self._final_status is None:
                    # Let the ancestors recheck their conditions before the next child starts.
                    self.request_tick()
                    yield self.report_status(RUNNING)
                    return
        if child.status is RUNNING and not child.is_halting:
            yield from self._recheck_children()
        while self._final_status is None and child.status is not RUNNING:
            yield from self._recheck_children()
            if self._final_status or (self._restart_indices and not self.timer_expired):
                break
            if self._restart_indices:
                self.start_timer(MIN_ITERATION_DURATION)  # Prevents a busy loop if children undo each other.
            self._active_index = min(self._restart_indices, default=self._completed_count)
            child = self.current_child = self.children[self._active_index]
            self._condition_caches[self._active_index].clear()
            self._condition_caches[self._active_index].polls.stop_polls()
            yield from child.tick()
            if child.status is not RUNNING:
                self._handle_child_status(child.status)
        status = self._final_status if self._final_status and child.status is not RUNNING else RUNNING
        if status is RUNNING:
            self.watch_state()
        yield self.report_status(status)

    def is_watching_outdated_reading(self) -> bool:
        conditions = (
            entry for index in self._get_watched_indices() for entry in self._condition_caches[index].conditions
        )
        return any(self.context.gate.is_outdated(condition, scope) for condition, scope in conditions)

    def on_child_failing(self, child: AnyBehaviour) -> None:
        """Pass nothing on: after a pre-empted `child`, this node may test conditions and continue."""

    def can_continue_after(self, child: AnyBehaviour) -> bool:
        return self.continue_status is FAILURE and child is not self.children[-1]

    def get_abandoned_children(self) -> list[AnyBehaviour]:
        return [child for child in super().get_abandoned_children() if child is self.current_child]

    def _handle_child_status(self, status: Status) -> None:
        """Handle the end of the active child with `status`."""
        if status is not self.continue_status or self._active_index + 1 == len(self.children):
            self._final_status = status
            return
        self._condition_caches[self._active_index].store_results(self.context.state)
        if self._condition_caches[self._active_index] and self._active_index not in self._watched_indices[-1:]:
            self._watched_indices = sorted({*self._watched_indices, self._active_index})
        if self._active_index == self._completed_count:
            self._completed_count += 1
        else:
            self._restart_indices.remove(self._active_index)
            self._checked_revision = -1

    def _get_watched_indices(self) -> list[int]:
        first_pending_index = min(self._restart_indices, default=self._completed_count)
        return [index for index in self._watched_indices if index < first_pending_index]

    def _recheck_children(self) -> Ticks:
        """Tick each earlier child whose conditions have changed, up to its first call or wait."""
        if self._checked_revision == self.context.revision:
            return
        self._checked_revision = self.context.revision
        for index in self._get_watched_indices():
            child, cache = self.children[index], self._condition_caches[index]
            if not cache.has_changed(self.context.state):
                continue
            cache.clear()
            if not (yield from self._probe_child(child)):
                self._restart_indices.add(index)  # It restarts once the running child has halted.
            elif child.status is self.continue_status:
                cache.store_results(self.context.state)
                continue
            else:
                self._final_status = child.status
            if (running := self.children[self._active_index]).status is RUNNING:
                running.request_halt()
                yield from running.tick()
            return

    def _probe_child(self, child: AnyBehaviour) -> Generator[Behaviour, None, bool]:
        """Run `child` and return True. If it reaches a call or a wait, revert its changes and return False."""
        context, outer_log, initial_leaf_count = self.context, self.context.undo_log, self.context.entered_leaf_count
        undo_log = context.undo_log = []
        for _ in range(MAX_PROBE_TICKS):
            yield from child.tick()
            if child.status is not RUNNING or context.entered_leaf_count != initial_leaf_count:
                break
        else:
            context.entered_leaf_count += 1
        if not (has_ended := context.entered_leaf_count == initial_leaf_count):
            child.stop(INVALID)  # Nothing was sent.
            while undo_log:
                undo_log.pop()()
        context.undo_log = outer_log
        if outer_log is not None:
            outer_log += undo_log
        return has_ended


class ReactiveSequenceBehaviour(ReactiveBehaviour, composites.Sequence):
    continue_status = SUCCESS


class ReactiveFallbackBehaviour(ReactiveBehaviour, composites.Selector):
    continue_status = FAILURE
