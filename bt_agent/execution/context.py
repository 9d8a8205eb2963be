"""The state, scopes, timers and call queue that the behaviours of one run share."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Set
from functools import partial
from typing import Protocol

from bt_agent.diagnostics import MAX_DIAGNOSTICS, Diagnostic, SpeakableMessage
from bt_agent.execution.blackboard_scope import RuntimeScope, is_identical_value
from bt_agent.execution.builtin_values import LAST_FAILURE_KEY, BuiltinValues, LocalClock
from bt_agent.execution.call_queue import SkillCallQueue
from bt_agent.execution.goal_tracker import GoalTracker
from bt_agent.execution.outcome import CallRecord
from bt_agent.execution.record_buffer import RecordBuffer
from bt_agent.execution.robot_stopper import format_undelivered
from bt_agent.execution.setpoints import SetpointResets
from bt_agent.execution.timers import TimerQueue, find_earliest
from bt_agent.expressions.values import Scope, State, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.protocol import Failure, Robot
from bt_agent.safety.gate import Gate

MAX_TRACED_POSES = 100

_scope_numbers = itertools.count(1)


class Tickable(Hashable, Protocol):
    """The interface of a behaviour that has a timer or watches the state. `BaseBehaviour` implements it."""

    timer_expired: bool

    def request_tick(self) -> None: ...


class RunContext:
    """A tick sends no call. Leaves queue their calls, and `dispatch_call` sends those that no node has pre-empted."""

    def __init__(self, manifest: Manifest, robot: Robot, gate: Gate, goals: GoalTracker, records: RecordBuffer) -> None:
        self.manifest = manifest
        self.goals = goals
        self.now = robot.now
        self.gate = gate
        self.records = records
        self.state: State = {}
        self.calls: list[CallRecord] = []
        self.diagnostics: dict[Diagnostic, None] = {}
        # If set, the run fails immediately with this message. No fallback or `finally` runs.
        self.fatal_error: str | None = None
        self.resets = SetpointResets(manifest, gate, goals, self.calls)
        self.call_queue = SkillCallQueue(gate, goals, records, robot.now, self.calls, manifest.limits.max_calls)
        # The setpoint values that a resume will restore. They are already part of `state`.
        self.suspended_setpoints: dict[str, Value] = {}
        self.builtins = BuiltinValues(LocalClock(robot))
        # The memory of each library call, by the ids of its node and of the enclosing calls.
        self.memories: dict[tuple[int, ...], Scope] = {}
        # Set while a reactive node rechecks an earlier child. Each function reverts a change of a binding or a memory.
        self.undo_log: list[Callable[[], None]] | None = None
        self.timers: TimerQueue[Tickable] = TimerQueue()
        # Running nodes that need a tick whenever the state or a binding changes.
        self.watchers: dict[Tickable, None] = {}
        self.is_tick_due = True
        # Counters that a node compares with earlier values to detect progress.
        self.revision = 0  # changes to the state, a binding or the goals
        self.expired_timer_count = 0  # waits and timeouts that expired
        self.entered_leaf_count = 0  # calls and waits entered
        self.transition_count = 0  # running nodes that ended or were pre-empted, and changed bindings
        self._scopes: list[RuntimeScope] = []
        self._awaited_keys: frozenset[str] = frozenset()
        # Equal poses may differ in their anchors.
        self._pose_keys = [key for key, variable in manifest.variables_by_key.items() if variable.has_poses]

    @property
    def is_probing(self) -> bool:
        """Whether a reactive node is rechecking an earlier child, which then cannot wait for a reading."""
        return self.undo_log is not None

    @property
    def progress(self) -> tuple[int, int]:
        """A value that changes with everything that could give a node another result."""
        return self.revision, self.expired_timer_count

    def bind_names(self, scope: RuntimeScope, values: Scope) -> None:
        change_flags = [scope.bind_name(name, value, self.undo_log) for name, value in values.items()]
        if any(change_flags):
            self.transition_count += 1
            self.notify_change()

    def set_last_failure(self, skill_name: str, failure: Failure) -> None:
        """Set `last_failure`, if the tree reads it. It is in `state` at once, for the next node of the same tick."""
        if LAST_FAILURE_KEY in self.builtins.values:
            details = {"code": str(failure.code), "stage": failure.stage, "message": failure.message}
            self.builtins.values[LAST_FAILURE_KEY] = value = {"skill": skill_name, **details}
            if value != self.state.get(LAST_FAILURE_KEY):
                self.state = {**self.state, LAST_FAILURE_KEY: value}
                self.notify_change()

    def store_memory(self, key: tuple[int, ...], values: Scope) -> None:
        if self.undo_log is not None:
            self.undo_log.append(partial(self.memories.update, {key: self.memories.get(key, {})}))
        self.memories[key] = values

    def create_scope(self, name: str, outer: RuntimeScope | None = None) -> RuntimeScope:
        label = name if name.isidentifier() else "tree"
        self._scopes.append(scope := RuntimeScope(f"/bt_agent/{label}_{next(_scope_numbers)}", outer))
        return scope

    def get_bindings(self) -> dict[str, Value]:
        return {key: value for scope in list(self._scopes) for key, value in scope.get_blackboard_values().items()}

    def clear_scopes(self) -> None:
        for scope in self._scopes:
            scope.clear()

    def notify_change(self) -> None:
        self.revision += 1
        for watcher in self.watchers:
            watcher.request_tick()

    def read_state(self) -> None:
        """Update `state` from the gate, with the target value of each setpoint that is being reset or restored."""
        state = self.gate.get_evaluation_state()
        if self.resets.pending or self.suspended_setpoints:
            self.resets.remove_finished()
            state |= self.suspended_setpoints | self.resets.pending_values
        if self.goals.unconfirmed and (undelivered := self.goals.undelivered):
            self.fatal_error = self.fatal_error or format_undelivered(undelivered[0].call)
        elif call := self.resets.failed_call:
            text = f"A setpoint did not return to its stop value: {call}"
            self.fatal_error = self.fatal_error or SpeakableMessage(text, "{}", call.to_message())
        if (awaited_keys := self.gate.readings.awaited_keys) != self._awaited_keys:
            self.state, self._awaited_keys = state, frozenset(awaited_keys)
            self.records.record_state(state)
            self.records.add_record("awaiting", keys=sorted(awaited_keys))
            self.notify_change()
        elif state != self.state or not all(
            is_identical_value(state.get(key), self.state.get(key)) for key in self._pose_keys
        ):
            self.state = state
            self.records.mark_state_changed(state)
            self.notify_change()

    def reset_setpoints(self, changed: Set[str], protected: Set[str]) -> None:
        """Send the stop value of each setpoint that an abandoned branch has `changed`, except the `protected`."""
        self.records.record_state(self.state)
        for name in changed:
            self.suspended_setpoints.pop(name, None)
        self.resets.send_stop_values(changed - protected)
        self.read_state()

    def get_latest_poses(self) -> dict[str, Value]:
        """Return the most recent poses from the results of earlier runs."""
        return dict(itertools.islice(reversed(self.gate.poses.items()), MAX_TRACED_POSES))

    def expire_timers(self) -> None:
        for behaviour in self.timers.pop_expired(self.now()):
            behaviour.timer_expired = True
            behaviour.request_tick()

    def get_next_deadline(self) -> float | None:
        return find_earliest(
            self.timers.get_next_deadline(), self.call_queue.rate_limited_until, self.builtins.next_deadline
        )

    def dispatch_call(self) -> bool:
        """Send or reject one queued call, unless a stop value is in flight. Return whether one was handled."""
        is_blocked = bool(self.resets.pending) or self.goals.is_stopping
        return self.call_queue.dispatch_call(
            self.state, is_blocked=is_blocked, is_awaiting_readings=bool(self._awaited_keys)
        )

    def record_rejection(self, target: str, diagnostics: Iterable[Diagnostic]) -> None:
        """Record each of `diagnostics` once, even if a loop repeats it."""
        unseen = [diagnostic for diagnostic in diagnostics if diagnostic not in self.diagnostics]
        if added := unseen[: MAX_DIAGNOSTICS - len(self.diagnostics)]:
            self.diagnostics |= dict.fromkeys(added)
            self.records.record_state(self.state)
            self.records.add_record("refusal", skill=target, diagnostics=[str(diagnostic) for diagnostic in added])
