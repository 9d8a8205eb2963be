"""Repeat the call of a condition skill. A poll is like a sensor: only a changed result is recorded."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Protocol

from bt_agent.diagnostics import Diagnostic
from bt_agent.execution.blackboard_scope import is_identical_value
from bt_agent.execution.context import RunContext
from bt_agent.execution.formulas import BoundTemplate
from bt_agent.execution.goal_tracker import TrackedGoal
from bt_agent.execution.outcome import CallRecord, PollRecord
from bt_agent.execution.timers import TimerQueue, find_earliest
from bt_agent.expressions.values import Scope, Value
from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import Failure
from bt_agent.safety.gate import CallRejection

# In seconds, for a skill with no `timeout`. Otherwise a call that hangs would leave the running child unchecked.
DEFAULT_POLL_TIMEOUT = 5.0


@dataclass(frozen=True, slots=True)
class PollResult:
    """`references` has the values of the bound names that the arguments read, as text. `time` is in robot time."""

    call: CallRecord | CallRejection
    references: str
    time: float
    valid_outputs: Mapping[str, Value] = field(default_factory=dict)


class PolledLeaf(Protocol):
    """The interface of a behaviour whose call is polled. `PolledCallBehaviour` implements it."""

    skill: Skill

    def bind_arguments(self, scope: Scope) -> BoundTemplate: ...
    def select_bindings(self, outputs: Mapping[str, Value]) -> dict[str, Value]: ...
    def report_rejection(self, rejection: CallRejection) -> None: ...


class Poll:
    """Repeats the call of `leaf` in `scope`. It is waiting for its period, queued, or in flight as `_goal`."""

    is_poll = is_condition = True
    is_resuming = False

    def __init__(self, scheduler: "PollScheduler", leaf: PolledLeaf, scope: Scope, result: PollResult) -> None:
        self.leaf, self.skill = leaf, leaf.skill
        # The latest recorded result, and the one with which the leaf last ran.
        self.result = self.consumed_result = result
        # Whether `result` predates a pause.
        self.is_outdated = result.time < scheduler.resumed_at
        self._scheduler, self._context, self._scope = scheduler, scheduler.context, scope
        self._references = result.references
        self._is_pending = False
        self._goal: TrackedGoal | None = None

    @property
    def has_changed(self) -> bool:
        return self._is_different(self.result, self.consumed_result)

    def schedule_call(self, previous_time: float) -> None:
        due_time = max(previous_time + self.skill.poll_period, self._context.gate.get_ready_time(self.skill))
        self._scheduler.set_deadline(self, due_time)

    def withdraw_call(self, fault: Failure | None = None) -> None:
        """Drop the queued call, or cancel the one in flight and ignore its result."""
        goal, self._goal, self._is_pending = self._goal, None, False
        self._context.call_queue.withdraw_call(self)
        if goal:
            self._context.goals.cancel_goal(goal, fault)

    def on_deadline(self) -> None:
        if not self._is_pending:
            self._is_pending = True
            self._context.call_queue.enqueue_call(self)
            self._scheduler.set_deadline(self, self._context.now() + self._timeout)
            return
        args = self._goal.call.args if self._goal else {}
        failure = Failure(f"A poll of {self.skill.name} gave no result within {self._timeout:g} s.", "timeout")
        self.withdraw_call(failure)
        self._finish_call(PollRecord(self.skill.name, args, "failed", failure=failure), {})

    def get_arguments(self) -> BoundTemplate:
        template = self.leaf.bind_arguments(self._scope)
        self._references = template.format_references()
        return template

    def is_under_outdated_watcher(self) -> bool:
        return False

    def wait_for_reading(self) -> bool:
        """Return False: like a guard, a poll cannot wait while the child that it protects is running."""
        return False

    def abort_run(self, diagnostics: Sequence[Diagnostic]) -> None:
        self.on_rejected(CallRejection(tuple(diagnostics), is_fatal=True))

    def on_rejected(self, rejection: CallRejection) -> None:
        self._finish_call(rejection, {})

    def on_goal_sent(self, goal: TrackedGoal) -> None:
        self._goal = goal
        self._scheduler.set_deadline(self, goal.sent_at + self._timeout)

    def on_goal_finished(self) -> None:
        if (goal := self._goal) and goal.is_finished:
            call = goal.call  # It is copied, because an unconfirmed goal may get a second result.
            self._finish_call(
                PollRecord(call.skill, call.args, call.outcome, call.outputs, call.failure), goal.valid_outputs
            )

    def apply_result(self, result: PollResult) -> None:
        """Store and record `result`, unless it repeats the previous one."""
        is_different = self._is_different(result, self.result)
        if not (is_different or self.is_outdated or result.references != self.result.references):
            return
        self.result, self.is_outdated = result, False
        self._scheduler.record_result(self)
        if isinstance(result.call, CallRejection):
            self.leaf.report_rejection(result.call)
        elif is_different:
            self._context.calls.append(result.call)
        self._context.notify_change()

    @property
    def _timeout(self) -> float:
        return self.skill.timeout or DEFAULT_POLL_TIMEOUT

    def _finish_call(self, call: CallRecord | CallRejection, valid_outputs: Mapping[str, Value]) -> None:
        self._goal, self._is_pending, now = None, False, self._context.now()
        self.schedule_call(now)
        self.apply_result(PollResult(call, self._references, now, valid_outputs))

    def _is_different(self, left: PollResult, right: PollResult) -> bool:
        return not is_identical_value(self._summarise_result(left), self._summarise_result(right))

    def _summarise_result(self, result: PollResult) -> list[Value]:
        """Return the parts of `result` that the tree can react to."""
        if isinstance(call := result.call, CallRejection):
            return ["rejected", call.diagnostics[0].code, call.is_fatal]
        if call.outcome == "succeeded":
            return [call.outcome, self.leaf.select_bindings(result.valid_outputs)]
        return ["failed", call.failure and call.failure.code]


class PollScheduler:
    """The active polls of a run. They have their own timers, which a pause does not postpone."""

    def __init__(self, context: RunContext) -> None:
        self.context = context
        # If set, no call is sent: the results come from a trace.
        self.is_replay = False
        # The robot's time at the latest resume. An earlier result is outdated.
        self.resumed_at = -math.inf
        self._timers: TimerQueue[Poll] = TimerQueue()
        # A leaf stays in here, so that its index identifies it in the trace.
        self._polls_by_leaf: dict[PolledLeaf, list[Poll]] = {}

    @property
    def polls(self) -> list[Poll]:
        return [poll for polls in self._polls_by_leaf.values() for poll in polls]

    @property
    def has_outdated_results(self) -> bool:
        return any(poll.is_outdated for poll in self.polls)

    def start_poll(self, leaf: PolledLeaf, scope: Scope, result: PollResult) -> Poll:
        self._polls_by_leaf.setdefault(leaf, []).append(poll := Poll(self, leaf, scope, result))
        self.context.transition_count += 1
        poll.schedule_call(result.time)
        return poll

    def stop_poll(self, poll: Poll) -> None:
        if self.is_active(poll):
            self._polls_by_leaf[poll.leaf].remove(poll)
            self.context.transition_count += 1
            self._timers.clear_deadline(poll)
            poll.withdraw_call()

    def is_active(self, poll: Poll) -> bool:
        return poll in self._polls_by_leaf[poll.leaf]

    def find_poll(self, leaf_index: int, poll_index: int) -> Poll | None:
        """Return the active poll that a record identifies."""
        polls = dict(enumerate(self._polls_by_leaf.values())).get(leaf_index, [])
        return dict(enumerate(polls)).get(poll_index)

    def set_deadline(self, poll: Poll, deadline: float) -> None:
        if not self.is_replay:
            self._timers.set_deadline(poll, deadline)

    def get_next_deadline(self) -> float | None:
        return find_earliest(self._timers.get_next_deadline(), self.context.call_queue.rate_limited_until)

    def expire_timers(self) -> None:
        for poll in self._timers.pop_expired(self.context.now()):
            poll.on_deadline()

    def invalidate_results(self) -> None:
        """Handle a pause: each poll needs a new result before the tree continues."""
        for poll in self.polls:
            poll.is_outdated = True
            poll.withdraw_call()
            poll.schedule_call(poll.result.time)

    def send_due_polls(self) -> None:
        """Send the polls that are due, and no other call."""
        self.expire_timers()
        self.context.call_queue.dispatch_polls(self.context.gate.get_evaluation_state())

    def record_result(self, poll: Poll) -> None:
        call, records = poll.result.call, self.context.records
        if isinstance(call, CallRejection):
            diagnostics = [{"code": item.code, "message": item.message} for item in call.diagnostics]
            fields = {
                "args": {},
                "outcome": "rejected",
                "outputs": {},
                "diagnostics": diagnostics,
                "is_fatal": call.is_fatal,
            }
        else:
            fields = asdict(call)
        index = [list(self._polls_by_leaf).index(poll.leaf), self._polls_by_leaf[poll.leaf].index(poll)]
        records.add_record(
            "poll", **fields | {"skill": poll.skill.name}, index=index, references=poll.result.references
        )
