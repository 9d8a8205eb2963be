"""The calls that leaves have queued, and their dispatch through the gate."""

from collections.abc import Callable, Sequence
from typing import Protocol

from bt_agent.diagnostics import Diagnostic, SpeakableMessage
from bt_agent.execution.formulas import BoundTemplate
from bt_agent.execution.goal_tracker import GoalTracker, TrackedGoal
from bt_agent.execution.outcome import CallRecord
from bt_agent.execution.record_buffer import RecordBuffer
from bt_agent.execution.timers import TIME_TOLERANCE, find_earliest
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.values import State
from bt_agent.manifest.skills import Skill
from bt_agent.safety.gate import CallAuthorisation, CallRejection, Gate


class QueuedLeaf(Protocol):
    """The interface of an object that has queued a call to `skill`. `SkillCallBehaviour` and `Poll` implement it."""

    skill: Skill
    is_resuming: bool
    # Whether the call is polled, and whether this is one of the repetitions, which `max_calls` does not count.
    is_condition: bool
    is_poll: bool

    def get_arguments(self) -> BoundTemplate: ...
    def is_under_outdated_watcher(self) -> bool: ...
    def wait_for_reading(self) -> bool: ...
    def abort_run(self, diagnostics: Sequence[Diagnostic]) -> None: ...
    def on_rejected(self, rejection: CallRejection) -> None: ...
    def on_goal_sent(self, goal: TrackedGoal) -> None: ...
    def on_goal_finished(self) -> None: ...


class SkillCallQueue:
    """One FIFO queue per skill. A leaf that is pre-empted before dispatch withdraws its call, so nothing is sent."""

    def __init__(
        self,
        gate: Gate,
        goals: GoalTracker,
        records: RecordBuffer,
        clock: Callable[[], float],
        calls: list[CallRecord],
        max_calls: int | None,
    ) -> None:
        self._gate = gate
        self._goals = goals
        self._records = records
        self._clock = clock
        self._calls = calls
        self._max_calls = self._remaining_call_count = max_calls
        self._queues: dict[str, dict[QueuedLeaf, None]] = {}
        # A call stays queued while this returns False for its skill.
        self.can_call: Callable[[Skill], bool] = lambda _: True
        # The earliest time at which a call that `min_interval` delays may be sent.
        self.rate_limited_until: float | None = None

    @property
    def leaves(self) -> list[QueuedLeaf]:
        return [leaf for queue in self._queues.values() for leaf in queue]

    def enqueue_call(self, leaf: QueuedLeaf) -> None:
        self._queues.setdefault(leaf.skill.name, {})[leaf] = None

    def withdraw_call(self, leaf: QueuedLeaf) -> None:
        if (queue := self._queues.get(leaf.skill.name)) is not None:
            queue.pop(leaf, None)
            if not queue:
                del self._queues[leaf.skill.name]

    def dispatch_call(self, state: State, *, is_blocked: bool, is_awaiting_readings: bool) -> bool:
        """Send or reject the first call that need not wait. Return False if there is none, or if `is_blocked`."""
        self.rate_limited_until = None
        for queue in () if is_blocked else self._queues.values():
            if self._try_call(next(iter(queue)), state, is_awaiting_readings):
                return True
        return False

    def dispatch_polls(self, state: State) -> None:
        """Send or reject each poll that need not wait, ahead of the other calls."""
        self.rate_limited_until = None
        for leaf in self.leaves:
            if leaf.is_poll:
                self._try_call(leaf, state, bool(self._gate.readings.awaited_keys))

    def _try_call(self, leaf: QueuedLeaf, state: State, is_awaiting_readings: bool) -> bool:
        """Send or reject the call of `leaf`. Return False if it must wait."""
        skill, holder = leaf.skill, self._goals.find_resource_holder(leaf.skill)
        # A poll waits only for another query: behind any other goal, it would leave that goal unchecked.
        is_queued = holder and not holder.is_finished and (not leaf.is_poll or holder.authorisation.skill.is_pollable)
        if is_queued or not self.can_call(skill):
            return False
        if not holder and (ready_at := self._gate.get_ready_time(skill)) > self._clock() + TIME_TOLERANCE:
            self.rate_limited_until = find_earliest(self.rate_limited_until, ready_at)
            return False
        if (decision := self._decide_call(leaf, holder, state, is_awaiting_readings)) is None:
            return False
        is_undecided = isinstance(decision, CallRejection) and (decision.needs_reading or decision.needs_transform)
        if is_undecided and leaf.wait_for_reading():
            return False
        self.withdraw_call(leaf)
        if isinstance(decision, CallRejection):
            leaf.on_rejected(decision)
            return True
        if leaf.is_poll:
            leaf.on_goal_sent(self._goals.send_goal(decision, leaf.on_goal_finished, "poll"))
            return True
        if self._remaining_call_count and not leaf.is_resuming:
            self._remaining_call_count -= 1
        self._records.record_state(state)
        leaf.on_goal_sent(goal := self._goals.send_goal(decision, leaf.on_goal_finished))
        self._calls.append(goal.call)
        return True

    def _decide_call(
        self, leaf: QueuedLeaf, holder: TrackedGoal | None, state: State, is_awaiting_readings: bool
    ) -> CallAuthorisation | CallRejection | None:
        """Evaluate the arguments of `leaf` in `state`, and ask the gate. Return None to await a newer reading."""
        gate, skill, template = self._gate, leaf.skill, leaf.get_arguments()
        if is_awaiting_readings and any(gate.is_outdated(formula, template.scope) for formula in template.formulas):
            return None
        try:
            args = template.evaluate(state)
        except EvaluationError as error:
            missing = template.find_missing_reading(gate, state)
            return CallRejection((missing[1] if missing else error.diagnostic,), is_fatal=bool(missing))
        if gate.is_stop_value(skill, args):
            return gate.authorise_stop_value(skill)
        if holder:
            return CallRejection((_build_conflict_diagnostic(holder, skill),))
        if is_awaiting_readings and (gate.is_call_outdated(skill, args) or leaf.is_under_outdated_watcher()):
            return None
        if self._remaining_call_count == 0 and not (leaf.is_resuming or leaf.is_poll):
            message = f"The run has made the {self._max_calls} calls that max_calls allows."
            return CallRejection((Diagnostic("over_budget", message),), is_fatal=True)
        return gate.authorise_call(skill, args)


def _build_conflict_diagnostic(holder: TrackedGoal, skill: Skill) -> Diagnostic:
    holder_skill = holder.authorisation.skill
    resource = min(skill.held_resources & holder_skill.held_resources)
    if not holder.is_finished:
        cause = f"{skill.name} cannot be polled while {holder_skill.name} holds {resource}"
        return Diagnostic("resource_conflict", f"{cause}. Remove {resource} from the resources of one of them.")
    message = (
        f"{skill.name} needs {resource}, held by a goal of {holder_skill.name} that may still be running. "
        f"It is free once {holder_skill.interface.name} reports that goal's end, or is restarted. "
        "If you know that it has ended, run bt-agent state --release."
    )
    template = 'An earlier step, "{:words}", may still be running. If it has ended, run bt-agent state --release'
    return Diagnostic("resource_conflict", SpeakableMessage(message, template, holder_skill.name))
