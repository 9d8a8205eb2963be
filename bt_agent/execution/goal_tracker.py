"""The goal state machine, common to all back ends: sent, accepted, cancelling, then ended or unconfirmed."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal
from uuid import UUID

from bt_agent.diagnostics import SpeakableMessage
from bt_agent.execution.outcome import CallOutcome, CallRecord
from bt_agent.execution.record_buffer import RecordBuffer
from bt_agent.execution.timers import TIME_TOLERANCE, find_earliest
from bt_agent.expressions.values import Value
from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import Accepted, Ended, Failure, Feedback, Lost, Robot
from bt_agent.safety.gate import CallAuthorisation, Gate

logger = logging.getLogger(__name__)

# In seconds: the wait for a back end to report on a published message, and between attempts at a stop value.
ACKNOWLEDGE_TIMEOUT = 5.0
RESEND_INTERVAL = 0.1
INVARIANT_VIOLATED = "invariant_violated"

GoalCause = Literal["tree", "stop", "resume", "poll"]
GoalPhase = Literal["sent", "accepted", "cancelling", "unconfirmed", "ended"]


@dataclass(eq=False, slots=True)
class TrackedGoal:
    """One attempt at a call. `on_finished` is called once, when the goal ends or becomes unconfirmed."""

    authorisation: CallAuthorisation
    call: CallRecord
    sent_at: float
    last_event_at: float
    on_finished: Callable[[], None] | None = None
    cause: GoalCause = "tree"
    phase: GoalPhase = "sent"
    feedback: Feedback | None = None
    # The timeout or invariant violation for which the goal is being cancelled, if any.
    fault: Failure | None = None
    # Whether a pause cancelled it.
    is_paused: bool = False
    # The outputs that the gate lets a tree bind.
    valid_outputs: Mapping[str, Value] = field(default_factory=dict)
    cancelled_at: float = 0.0
    # A simulated clock can stall, so waits for a server's reply are also bounded on the wall clock.
    reply_deadline: float = 0.0
    # Whether it is a stop value that may change its setpoint. It is then resent until it is delivered.
    must_arrive: bool = False
    resend_at: float | None = None
    # Whether an earlier process sent it.
    is_inherited: bool = False
    # In a replay, the failure in the trace. It replaces the one that is derived from the goal's events.
    recorded_failure: Failure | None = None

    @property
    def is_finished(self) -> bool:
        return self.phase in {"unconfirmed", "ended"}

    @property
    def is_ended_by_pause(self) -> bool:
        """Whether a pause ended the goal. Some action servers respond to a cancel request with an abort."""
        is_aborted = self.call.outcome == "failed" and self.authorisation.skill.interface.type == "action"
        return (
            self.is_paused
            and (is_aborted or self.call.outcome == "cancelled")
            and not _is_unknown_goal(self.call.failure)
        )


class GoalTracker:
    """Tracks every goal that may still be running. Each holds its skill's resources until its end is confirmed."""

    def __init__(self, robot: Robot, gate: Gate, records: RecordBuffer) -> None:
        self._robot = robot
        self._gate = gate
        self._records = records
        self.active: dict[UUID, TrackedGoal] = {}
        self.unconfirmed: dict[UUID, TrackedGoal] = {}
        # The setpoints that this process has set to their stop value, and has not changed since.
        self.stopped_setpoints: set[str] = set()

    @property
    def unconfirmed_skills(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(goal.call.skill for goal in self.unconfirmed.values()))

    @property
    def undelivered(self) -> list[TrackedGoal]:
        """The goals of the stop values that no subscriber has received."""
        return [goal for goal in self.unconfirmed.values() if goal.must_arrive]

    @property
    def is_stopping(self) -> bool:
        """Whether a stop value that no leaf has called for is in flight."""
        return any(goal.cause == "stop" for goal in self.active.values())

    def send_goal(
        self,
        authorisation: CallAuthorisation,
        on_finished: Callable[[], None] | None = None,
        cause: GoalCause = "tree",
    ) -> TrackedGoal:
        """Send a goal; all calls go through here."""
        goal = self._track_goal(authorisation)
        goal.on_finished, goal.cause = on_finished, cause
        if not self._gate.is_stop_value(authorisation.skill, authorisation.args):
            self.stopped_setpoints.discard(authorisation.skill.name)
        elif not self._gate.is_at_stop_value(authorisation.skill):
            goal.must_arrive = True
            self.stopped_setpoints.add(authorisation.skill.name)
        goal.reply_deadline = time.monotonic() + _get_accept_timeout(authorisation.skill)
        self._robot.send(authorisation.goal, authorisation.skill, authorisation.args)
        if cause != "poll":
            self._records.add_record(
                "call", goal=authorisation.goal, skill=authorisation.skill.name, args=authorisation.args, cause=cause
            )
        return goal

    def send_stop_value(self, skill: Skill, calls: list[CallRecord]) -> TrackedGoal:
        """Send the stop value of the setpoint `skill`, unless one is in flight or being resent.

        Its call is appended to `calls`, once, if it may change the setpoint.
        """
        for goal in (*self.active.values(), *self.unconfirmed.values()):
            if goal.must_arrive and goal.call.skill == skill.name:
                if all(call is not goal.call for call in reversed(calls)):
                    calls.append(goal.call)
                return goal
        if (goal := self.repeat_stop_value(skill)).must_arrive:
            calls.append(goal.call)
        return goal

    def repeat_stop_value(self, skill: Skill) -> TrackedGoal:
        """Send the stop value of `skill` as a new goal. One in flight may have been published before a subscription."""
        return self.send_goal(self._gate.authorise_stop_value(skill), cause="stop")

    def cancel_inherited_goal(self, authorisation: CallAuthorisation) -> None:
        """Track and cancel a goal that an earlier process left running."""
        action = "Its resources stay held." if authorisation.skill.interface.type == "service" else "Cancelling it."
        logger.warning("An earlier agent left %s running. %s", authorisation.skill.name, action)
        goal = self._track_goal(authorisation)
        goal.is_inherited = True
        self.cancel_goal(goal)

    def release_goal(self, goal: TrackedGoal, reason: str) -> None:
        """End a goal whose result will never arrive. Its effects become unknown."""
        self._end_goal(goal, Ended(goal.authorisation.goal, "failed", failure=Failure(reason, "unknown_goal")))

    def cancel_goal(self, goal: TrackedGoal, fault: Failure | None = None) -> None:
        """Request cancellation of `goal`, unless it is a stop value that must arrive."""
        if goal.phase in {"sent", "accepted"} and not goal.must_arrive:
            goal.phase, goal.fault = "cancelling", fault
            goal.reply_deadline = time.monotonic() + goal.authorisation.skill.cancel_timeout
            goal.cancelled_at = self._robot.now()
            self._robot.cancel(goal.authorisation.goal, goal.authorisation.skill)

    def cancel_all_goals(self, is_pause: bool = False) -> None:
        """Cancel every goal. Unconfirmed ones get another request but are not awaited. A pause skips services."""
        for goal in self.active.values():
            if not (is_pause and goal.authorisation.skill.interface.type == "service"):
                goal.is_paused |= is_pause and goal.phase != "cancelling"
                self.cancel_goal(goal)
        for goal in self.unconfirmed.values():
            if not goal.must_arrive:
                self._robot.cancel(goal.authorisation.goal, goal.authorisation.skill)

    def find_resource_holder(self, skill: Skill) -> TrackedGoal | None:
        """Return a goal that holds a resource of `skill`, preferring an unconfirmed one."""
        for goals in (self.unconfirmed, self.active):
            for goal in goals.values():
                if not skill.held_resources.isdisjoint(goal.authorisation.skill.held_resources):
                    return goal
        return None

    def handle_event(self, event: Accepted | Feedback | Ended | Lost) -> None:
        """Apply `event` to the goal with its id, so that one attempt's result never counts for another."""
        if (goal := self.active.get(event.goal) or self.unconfirmed.get(event.goal)) is None:
            return
        if isinstance(event, Ended) and event.outcome != "succeeded" and goal.must_arrive and self._robot.address:
            topic = goal.authorisation.skill.interface.name
            self._mark_unconfirmed(goal, event.failure or Failure(f"No subscriber of {topic} received the stop value."))
            goal.resend_at = self._robot.now() + RESEND_INTERVAL
            goal.reply_deadline = time.monotonic() + RESEND_INTERVAL
        elif isinstance(event, Ended):
            self._end_goal(goal, event)
        elif isinstance(event, Lost):
            self._mark_unconfirmed(goal, Failure(event.reason, "server_lost"))
        else:
            goal.last_event_at = self._robot.now()
            goal.phase = "accepted" if goal.phase == "sent" else goal.phase
            if isinstance(event, Feedback):
                goal.feedback = event
                if goal.cause != "poll":
                    self._records.record_feedback(goal.authorisation.skill.name, event)

    def get_next_deadline(self) -> float | None:
        deadlines = (deadline for goal in self.active.values() for deadline, _ in self._get_deadlines(goal))
        return find_earliest(*deadlines, *(goal.resend_at for goal in self.unconfirmed.values()))

    def enforce_deadlines(self) -> bool:
        """Resend due stop values and time out overdue goals. Return whether any goal was overdue."""
        if not (self.active or self.unconfirmed):
            return False
        now, wall_time = self._robot.now() + TIME_TOLERANCE, time.monotonic()
        for goal in self.unconfirmed.values():
            if goal.resend_at is not None and (goal.resend_at <= now or goal.reply_deadline <= wall_time):
                goal.resend_at = None
                self._robot.send(goal.authorisation.goal, goal.authorisation.skill, goal.authorisation.args)
        overdue = {
            goal: code
            for goal in self.active.values()
            for deadline, code in self._get_deadlines(goal)
            if deadline <= now
            or (code in {"no_acknowledgement", "cancel_unconfirmed"} and goal.reply_deadline <= wall_time)
        }
        for goal, code in overdue.items():
            fault = Failure(_format_timeout_message(goal.authorisation.skill, code), code)
            if code in {"timeout", "feedback_timeout"}:
                self.cancel_goal(goal, fault)
            else:
                self._mark_unconfirmed(goal, fault)
        return bool(overdue)

    def _get_deadlines(self, goal: TrackedGoal) -> list[tuple[float, str]]:
        skill = goal.authorisation.skill
        if goal.phase == "cancelling":
            return [(goal.cancelled_at + skill.cancel_timeout, "cancel_unconfirmed")]
        deadlines = [(goal.sent_at + skill.timeout, "timeout")] if skill.timeout else []
        if goal.phase == "sent":
            if (accept_timeout := _get_accept_timeout(skill)) < math.inf:
                deadlines.append((goal.sent_at + accept_timeout, "no_acknowledgement"))
        elif skill.feedback_timeout:
            deadlines.append((goal.last_event_at + skill.feedback_timeout, "feedback_timeout"))
        return deadlines

    def _track_goal(self, authorisation: CallAuthorisation) -> TrackedGoal:
        now = self._robot.now()
        goal = self.active[authorisation.goal] = TrackedGoal(
            authorisation, CallRecord(authorisation.skill.name, authorisation.args), now, now
        )
        return goal

    def _end_goal(self, goal: TrackedGoal, event: Ended) -> None:
        self.active.pop(event.goal, None)
        self.unconfirmed.pop(event.goal, None)
        if event.outcome == "succeeded" and goal.fault and goal.fault.code == INVARIANT_VIOLATED:
            goal.phase = "ended"
            # Neither its effects nor `on_failure` can be assumed.
            self._gate.apply_outcome(goal.authorisation, "forgotten")
            self._finalise_goal(goal, "failed", goal.fault)
            return
        failure = None if event.outcome == "succeeded" else _get_failure(goal, event)
        goal.phase, goal.call.outputs = "ended", event.outputs
        self._finalise_goal(goal, event.outcome, failure)
        if goal.must_arrive and event.outcome == "succeeded":
            for earlier in self.undelivered:
                if earlier.call.skill == goal.call.skill and earlier.phase != "ended":
                    self._end_goal(earlier, Ended(earlier.authorisation.goal, "succeeded"))

    def _mark_unconfirmed(self, goal: TrackedGoal, failure: Failure) -> None:
        """Stop waiting for `goal`, but keep its resources held."""
        if goal.phase == "unconfirmed":
            return
        if goal.fault:
            causes = [goal.fault.message, failure.message]
            failure = replace(failure, message=SpeakableMessage(" ".join(causes), "{}", causes))
        # A stop value is never cancelled.
        needs_cancel = goal.phase != "cancelling" and goal.cause != "stop" and not goal.must_arrive
        goal.phase = "unconfirmed"
        self.unconfirmed[goal.authorisation.goal] = self.active.pop(goal.authorisation.goal)
        self._finalise_goal(goal, "unconfirmed", failure)
        if needs_cancel:
            self._robot.cancel(goal.authorisation.goal, goal.authorisation.skill)

    def _finalise_goal(self, goal: TrackedGoal, outcome: CallOutcome, failure: Failure | None) -> None:
        failure = goal.recorded_failure or failure
        if failure and not failure.stage and goal.feedback:
            failure = replace(failure, stage=goal.feedback.stage)
        call, on_finished, goal.on_finished = goal.call, goal.on_finished, None
        call.outcome, call.failure = outcome, failure
        # After a result that cannot be interpreted, neither `effects` nor `on_failure` can be assumed.
        is_unknown = failure and failure.code in {"unknown_goal", "bad_result"}
        goal.valid_outputs = self._gate.apply_outcome(
            goal.authorisation, "forgotten" if is_unknown else outcome, call.outputs
        )
        if goal.cause != "poll":
            self._records.record_result(goal.authorisation.goal, call)
        if on_finished:
            on_finished()


def _get_accept_timeout(skill: Skill) -> float:
    """Return infinity where only the skill's `timeout` limits the wait for an acknowledgement."""
    interface = skill.interface
    if interface.type == "topic":
        return ACKNOWLEDGE_TIMEOUT + (interface.discovery_timeout or 0.0)
    return (interface.accept_timeout if interface.type == "action" else None) or math.inf


def _is_unknown_goal(failure: Failure | None) -> bool:
    """Return whether the server has no record of the goal, which it may have executed before a restart."""
    return failure is not None and failure.code == "unknown_goal"


def _get_failure(goal: TrackedGoal, event: Ended) -> Failure | None:
    """Return the failure of an unsuccessful goal, or None if it was cancelled at the tree's request."""
    server = goal.authorisation.skill.interface.name
    if goal.fault and not _is_unknown_goal(event.failure):
        return replace(event.failure or goal.fault, message=goal.fault.message, code=goal.fault.code)
    if event.outcome == "failed":
        return event.failure or Failure(SpeakableMessage(f"{server} gave no reason.", "I was given no reason"))
    if goal.phase in {"sent", "accepted"}:
        text = f"Another client cancelled the goal on {server}."
        return Failure(SpeakableMessage(text, "Another program cancelled it"), "cancelled")
    return None


def _format_timeout_message(skill: Skill, code: str) -> str:
    server = skill.interface.name
    if code == "timeout":
        text = f"{server} gave no result within the skill's timeout of {skill.timeout:g} s."
        return SpeakableMessage(text, "It took longer than {:seconds}", skill.timeout)
    if code == "feedback_timeout":
        text = f"{server} gave no feedback for {skill.feedback_timeout:g} s."
        return SpeakableMessage(text, "It reported no progress for {:seconds}", skill.feedback_timeout)
    if code == "no_acknowledgement":
        return f"{server} did not acknowledge the goal within {_get_accept_timeout(skill):g} s."
    text = f"{server} did not end the goal within the skill's cancel_timeout of {skill.cancel_timeout:g} s."
    return SpeakableMessage(text, "It did not end within {:seconds} of being cancelled", skill.cancel_timeout)
