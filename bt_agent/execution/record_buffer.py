"""The records of a run. The control thread only queues them, so no disk, terminal or viewer can block it."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from queue import SimpleQueue
from typing import Any, Literal
from uuid import UUID

from bt_agent.execution.blackboard_scope import is_identical_value
from bt_agent.execution.builtin_values import LAST_FAILURE_KEY, TIME_KEY
from bt_agent.execution.outcome import CallRecord, RunOutcome
from bt_agent.expressions.syntax import TRANSFORMS
from bt_agent.expressions.values import UNKNOWN, State, Value
from bt_agent.geometry.cache import LookupResults, TransformCache
from bt_agent.geometry.transform import Transform
from bt_agent.robots.protocol import Feedback

type BufferedRecord = tuple[str, dict[str, Any]]
# Batches of records, then the outcome.
# A function is a `SuspensionDecider`.
type RecordQueue = SimpleQueue[list[BufferedRecord] | RunOutcome | Callable[[], bool]]
# Why a turn ended with work left: it reached its limit of steps, a command or an event was waiting, or a stop began.
type YieldCause = Literal["slice", "input", "stop"]

MAX_UNTHROTTLED_STAGE_CHANGES = 50
MIN_FEEDBACK_INTERVAL = 0.25
MAX_FEEDBACK_LENGTH = 500
_UNRECORDED_KEYS = {LAST_FAILURE_KEY, TRANSFORMS.key}
_BUILTIN_KEYS = {TIME_KEY, *_UNRECORDED_KEYS}


@dataclass(slots=True)
class _FeedbackThrottle:
    """Passes a goal's first stage changes. Limits other feedback to a rate that falls with the goal's age."""

    started_at: float
    next_record_at: float = 0.0
    stage: str | None = None
    stage_change_count: int = 0

    def should_record(self, stage: str | None, now: float) -> bool:
        if stage != self.stage and self.stage_change_count < MAX_UNTHROTTLED_STAGE_CHANGES:
            self.stage_change_count += 1
        elif now < self.next_record_at:
            return False
        self.stage, self.next_record_at = stage, now + max(MIN_FEEDBACK_INTERVAL, (now - self.started_at) / 50)
        return True


class RecordBuffer:
    """Batches the records of the current run, and discards records between runs.

    A record's `clock` is the robot time in seconds since the run began. Records of one batch have the same `turn`.
    """

    def __init__(self, clock: Callable[[], float], transforms: TransformCache) -> None:
        self._clock = clock
        self._transforms = transforms
        self._recorded_transforms: LookupResults = {}
        self._transforms_due_at: float | None = None  # Set in a turn whose state is recorded.
        self._flushed_at = 0.0
        self._outbox: RecordQueue | None = None
        self._batch: list[BufferedRecord] = []
        self._started_at = 0.0
        self._batch_index = 0
        self._state: State = {}
        # The latest change of the state, its time, and whether it happened before this turn.
        self._changed_state: State | None = None
        self._changed_at = 0.0
        self._is_change_delayed = False
        self._throttles: dict[UUID, _FeedbackThrottle] = {}
        self._yield_causes: list[YieldCause] = []

    def open(self, outbox: RecordQueue) -> None:
        self._outbox, self._started_at, self._batch_index = outbox, self._clock(), 0
        self._recorded_transforms = {}

    def close(self, outcome: RunOutcome) -> None:
        self.add_record("outcome", status=outcome.status, failure=outcome.failure, unconfirmed=outcome.unconfirmed)
        self.flush()
        if self._outbox:
            self._outbox.put(outcome)
        self._outbox = None

    def flush(self) -> None:
        self._is_change_delayed = True
        if self._outbox and self._transforms_due_at is not None:
            self._record_transforms(self._transforms_due_at)
        self._transforms_due_at, self._flushed_at = None, self._clock()
        if len(self._batch) == 1 and self._batch[0][1].get("causes") == ["input"]:
            self._batch.clear()  # The input was irrelevant to the tree, as most readings are.
        if self._batch and self._outbox:
            self._outbox.put(self._batch)
            self._batch = []
            self._batch_index += 1

    def add_record(self, kind: str, **fields: Any) -> None:
        if self._outbox:
            fields["clock"], fields["turn"] = round(self._clock() - self._started_at, 6), self._batch_index
            if "goal" in fields:
                fields["goal"] = fields["goal"].hex
            self._batch.append((kind, fields))

    def add_yield_cause(self, cause: YieldCause) -> None:
        """Mark this turn as ending with work left, so that the next turn's inputs precede that work."""
        self._yield_causes.append(cause)

    def record_yield(self) -> None:
        """Start a turn with a record of the previous turn's yield, if any. A replay yields at the same point."""
        if self._yield_causes:
            self.add_record("yield", causes=self._yield_causes)
            self._yield_causes = []

    def record_begin(self, state: State, poses: Mapping[str, Value]) -> None:
        """Record the start of the tree, with the initial `state` and the known `poses`."""
        self._state, self._transforms_due_at = state, self._clock()
        self.add_record("begin", **_encode_values(state, "state"), poses=poses)

    def record_result(self, goal: UUID, call: CallRecord) -> None:
        self._throttles.pop(goal, None)
        failure = asdict(call.failure) if call.failure else None
        self.add_record(
            "result", goal=goal, skill=call.skill, outcome=call.outcome, outputs=call.outputs, failure=failure
        )

    def record_feedback(self, skill: str, event: Feedback) -> None:
        now = time.monotonic()
        if self._throttles.setdefault(event.goal, _FeedbackThrottle(now)).should_record(event.stage, now):
            stage, message = (text and text[:MAX_FEEDBACK_LENGTH] for text in (event.stage, event.message))
            self.add_record(
                "feedback", goal=event.goal, skill=skill, stage=stage, progress=event.progress, message=message
            )

    def mark_state_changed(self, state: State) -> None:
        """Store the time of a change. If it is recorded later, a replay still applies it before the next deadline."""
        self._changed_state, self._changed_at, self._is_change_delayed = state, self._clock(), False

    def record_state(self, state: State) -> None:
        """Record the difference between `state` and the last recorded state."""
        if self._transforms_due_at is None:
            self._transforms_due_at = self._clock()
        if state is not self._state:
            previous, self._state = self._state, state
            values = {
                key: value
                for key, value in state.items()
                if key not in _UNRECORDED_KEYS
                and (old := previous.get(key, UNKNOWN)) is not value
                and not is_identical_value(old, value)
            }
            unknown = [key for key in previous if key not in state and key not in _BUILTIN_KEYS]
            if values or unknown:
                is_delayed = self._is_change_delayed and state is self._changed_state
                age = {"age": round(self._clock() - self._changed_at, 6)} if is_delayed else {}
                self.add_record("state", **_encode_values(values, "values"), unknown=unknown, **age)

    def _record_transforms(self, read_at: float) -> None:
        """Record the transforms that this turn has read, before its inputs. `age` is the time since the last turn."""
        results = {frames: each for frames, each in self._transforms.results.items() if each != Transform(frames[0])}
        if results == self._recorded_transforms:
            return
        self._recorded_transforms = results
        index = max((index + 1 for index, (kind, _) in enumerate(self._batch) if kind in {"yield", "begin"}), default=0)
        clock = self._batch[max(index - 1, 0)][1]["clock"] if self._batch else round(read_at - self._started_at, 6)
        age = round(max(clock + self._started_at - self._flushed_at, 0), 6)
        lookups = [[*frames, result] for frames, result in results.items()]
        self._batch.insert(
            index, ("transforms", {"lookups": lookups, "age": age, "clock": clock, "turn": self._batch_index})
        )


def _encode_values(values: State, field: str) -> dict[str, Any]:
    """Return the record fields for `values`. JSON has no infinity, so `infinite` gives the sign of each such reading.

    The built-in variables are not state: `time` has a field of its own, and a replay recomputes `last_failure`.
    """
    fields = {field: {key: value for key, value in values.items() if key not in _BUILTIN_KEYS}}
    signs = {key: 1 if value > 0 else -1 for key, value in values.items() if value in (math.inf, -math.inf)}
    return fields | {name: value for name, value in (("infinite", signs), ("time", values.get(TIME_KEY))) if value}


def decode_values(record: Mapping[str, Any], field: str) -> dict[str, Value]:
    """Return the state values in `record[field]`, with their infinite readings."""
    signs = record.get("infinite") or {}
    return {**(record.get(field) or {}), **{key: sign * math.inf for key, sign in signs.items()}}
