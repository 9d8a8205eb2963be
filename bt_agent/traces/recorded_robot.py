"""A `Robot` that replays a trace's results and readings, in recorded order, on a virtual clock."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from itertools import chain
from uuid import UUID

from bt_agent.execution.record_buffer import YieldCause, decode_values
from bt_agent.expressions.values import UNKNOWN, Value
from bt_agent.geometry.cache import LookupResults
from bt_agent.geometry.transform import FIXED_FRAME, LookupResult, MissingTransform, Transform, parse_lookup_result
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import Accepted, Ended, Event, Lost, Reading
from bt_agent.traces.reader import Record
from bt_agent.traces.timeline import parse_failure
from bt_agent.tree.rendering.labels import format_call

# The maximum delay of a call or the outcome after its recorded time, in seconds.
LATENESS_TOLERANCE = 1.0
# The precision of a record's `clock`, in seconds.
CLOCK_RESOLUTION = 1e-6

# Kinds of record that are commands to the control loop, and kinds that the replayed tree must produce.
_CONTROL_KINDS = {"stop", "suspend", "pause", "resume", "setpoint_lost", "subscriber_joined"}
_OUTPUT_KINDS = {"call", "outcome"}


class ReplayDivergence(BaseException):
    """The replay differs from the trace. Not an Exception, which the control loop would catch to stop the robot."""


class RecordedRobot:
    """Replays the `records` of one run, from its `begin`. Each input among them is passed to `on_record` when due."""

    address = None

    def __init__(self, manifest: Manifest, records: list[Record], on_record: Callable[[Record], None]) -> None:
        self._on_record = on_record
        self._sensed_keys = {key for key, variable in manifest.variables_by_key.items() if variable.is_sensed}
        self._records = deque(records)
        self._unsent_calls: dict[str, deque[Record]] = defaultdict(deque)
        for record in records:
            if record["kind"] == "call":
                self._unsent_calls[record["skill"]].append(record)
        self.goal_ids: dict[str, UUID] = {}  # The replay's goal id, by recorded goal id.
        self._events: list[Event] = []
        self._now: float = records[0]["clock"]
        self._transforms: LookupResults = {}

    def now(self) -> float:
        return self._now

    def look_up_transform(self, source: str, target: str) -> LookupResult:
        """Return the result from the current turn; else from the next that has one, since a replay may be early."""
        later_turns = (_parse_lookups(record) for record in self._records if record["kind"] == "transforms")
        results = (turn[source, target] for turn in chain([self._transforms], later_turns) if (source, target) in turn)
        missing = MissingTransform("the trace has none")
        return next(results, Transform(source) if target == FIXED_FRAME else missing)

    def missing(self, skills: Collection[Skill], timeout: float) -> list[str]:
        """Consume the `begin` record: the tree starts now."""
        self._records.popleft()
        return []

    def is_yield_next(self, *causes: YieldCause) -> bool:
        """Return whether the recorded run yielded for one of `causes` before its next call or result."""
        for record in self._records:
            if record["kind"] not in {"state", "awaiting", "transforms"} and not self._is_sent_call(record):
                return record["kind"] == "yield" and any(cause in causes for cause in record["causes"])
        return False

    def send(self, goal: UUID, skill: Skill, args: Mapping[str, Value]) -> None:
        unsent_calls = self._unsent_calls[skill.name]
        if not unsent_calls or unsent_calls[0]["args"] != args:
            recorded = format_call(skill.name, unsent_calls[0]["args"]) if unsent_calls else "no such call"
            raise ReplayDivergence(f"The replay calls {format_call(skill.name, args)}, where the trace has {recorded}.")
        self.goal_ids[unsent_calls.popleft()["goal"]] = goal
        self._events.append(Accepted(goal))

    def cancel(self, goal: UUID, skill: Skill) -> None:
        """Do nothing: the goal's result is in the trace."""

    def poll(self, until: float | None) -> list[Event]:
        """Return the events of the next recorded turn of the control loop, unless `until` is earlier."""
        while self._records and self._is_sent_call(self._records[0]):
            self._now = max(self._now, self._records.popleft()["clock"])
        events, self._events = self._events, []
        is_due = until is not None and until <= self._now
        if is_due and self.is_yield_next("slice", "stop"):
            while self._records[0]["kind"] != "yield":
                events += self._consume_record()
            self._now = max(self._now, self._records[0]["clock"])
            return events + self._consume_turn()
        if events or is_due:
            return events
        if not self._records:
            raise ReplayDivergence("The trace ends with the tree still running.")
        record = self._records[0]
        age = float(record.get("age") or 0.0) if record["kind"] == "state" else 0.0
        due_time = record["clock"] - age + (LATENESS_TOLERANCE if record["kind"] in _OUTPUT_KINDS else 0.0)
        # An input shares a turn with a deadline at the same time, but a yield follows that deadline's turn.
        margin = CLOCK_RESOLUTION if record["kind"] == "yield" else -CLOCK_RESOLUTION
        if until is not None and until < due_time + margin:
            self._now = until
            if record["kind"] == "transforms" and until > record["clock"] - record["age"]:  # It is that turn's timer.
                self._transforms = _parse_lookups(record)
            return []
        if record["kind"] in _OUTPUT_KINDS:
            raise ReplayDivergence(
                self.describe_missing_call() or "The recorded run is over, but the replay's tree is still running."
            )
        self._now = max(self._now, until if until is not None and until <= due_time + CLOCK_RESOLUTION else due_time)
        return self._consume_record() if age else self._consume_turn()

    def describe_missing_call(self) -> str | None:
        """Describe the first recorded call that the replay has not made, if any."""
        calls = (record for record in self._records if record["kind"] == "call" and record["goal"] not in self.goal_ids)
        call = next(calls, None)
        return (
            f"The replay does not call {format_call(call['skill'], call['args'])}, as the trace does." if call else None
        )

    def wake(self) -> None:
        """Do nothing: `poll` never blocks."""

    def close(self) -> None:
        """Do nothing: there are no resources to release."""

    def _is_sent_call(self, record: Record) -> bool:
        return record["kind"] == "call" and record["goal"] in self.goal_ids

    def _consume_turn(self) -> list[Event]:
        """Consume the inputs of the next turn, up to an output or a control record that follows another input."""
        events: list[Event] = []
        turn, has_input = self._records[0]["turn"], False
        while self._records and (record := self._records[0])["turn"] == turn:
            if record["kind"] in _OUTPUT_KINDS or (has_input and _is_control_record(record)):
                break
            has_input |= record["kind"] not in {"yield", "transforms"}
            events += self._consume_record()
        return events

    def _consume_record(self) -> list[Event]:
        self._on_record(record := self._records.popleft())
        if record["kind"] == "result" and (goal := self.goal_ids.get(record["goal"])):
            failure = parse_failure(record)
            if record["outcome"] == "unconfirmed":
                return [Lost(goal, failure.message if failure else "")]
            return [Ended(goal, record["outcome"], record["outputs"], failure)]
        if record["kind"] == "transforms":
            self._transforms = _parse_lookups(record)
        if record["kind"] not in {"state", "correction"}:
            return []
        # The gate recomputes believed values, so that the replay exposes a change in its logic.
        values = decode_values(record, "values") | dict.fromkeys(record.get("unknown") or (), UNKNOWN)
        reading_keys = [key for key in values if key in self._sensed_keys or record["kind"] == "correction"]
        return [Reading(key, values[key], -math.inf) for key in reading_keys]


def _is_control_record(record: Record) -> bool:
    """Return whether `record` takes effect after the tick for the earlier records of its turn, as a rejection does."""
    return record["kind"] in _CONTROL_KINDS or (record["kind"] == "poll" and record["outcome"] == "rejected")


def _parse_lookups(record: Record) -> LookupResults:
    return {(source, target): parse_lookup_result(result) for source, target, result in record["lookups"]}
