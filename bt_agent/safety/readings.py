"""Sensed state: the latest reading of each variable, when it goes stale, and which ones an effect has outdated."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Set
from dataclasses import dataclass
from statistics import median

from bt_agent.diagnostics import SpeakableMessage
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import UNKNOWN, Value, is_same_value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.state import StateVariable
from bt_agent.safety.effects import Changes
from bt_agent.safety.external_values import coerce_value

MISSED_PERIODS = 10
# In seconds. A fast topic is never stale sooner than this, since scheduling alone can delay its messages.
MIN_PERIODIC_AGE = 1.0
# Seconds after an effect during which a reading that contradicts it may be sensor lag.
MAX_SENSOR_LAG = 1.0
# Seconds to wait, after an effect, for a topic whose readings do not expire.
CONFIRMATION_TIMEOUT = 2.0
# The maximum of that wait in seconds, for a topic whose period is learned.
MAX_CONFIRMATION_WAIT = 10.0
# Seconds that a node waits for a missing reading.
READING_TIMEOUT = 1.0


def get_max_wait(variable: StateVariable) -> float:
    """Return the maximum number of seconds to wait for a reading of `variable` after an effect on it."""
    return CONFIRMATION_TIMEOUT if variable.max_age == math.inf else variable.max_age or MAX_CONFIRMATION_WAIT


class _PeriodEstimator:
    """A topic is periodic once three recent intervals agree, unless it looks published on change only."""

    def __init__(self) -> None:
        self.period = math.inf
        self.last_time = -math.inf
        self._last_value: Value = UNKNOWN
        self._intervals: deque[float] = deque(maxlen=5)
        self.is_sampled = False

    def add_reading(self, value: Value, timestamp: float) -> None:
        self.is_sampled |= isinstance(value, float | dict) or value == self._last_value
        if self.last_time > -math.inf:
            self._intervals.append(timestamp - self.last_time)
        self.last_time, self._last_value = timestamp, value
        if self.is_sampled and len(self._intervals) >= 3:
            median_interval = median(self._intervals)
            if sum(median_interval / 1.5 <= interval <= median_interval * 1.5 for interval in self._intervals) >= 3:
                self.period = median_interval if self.period == math.inf else max(self.period, median_interval)


@dataclass(slots=True)
class _AwaitedReading:
    """The wait for a reading newer than `start_time`, when a call ended with the predicted `changes`."""

    start_time: float
    deadline: float
    changes: Changes


class ReadingTracker:
    """`values` holds the fresh readings by state key, as of the last `expire_readings`."""

    def __init__(self, manifest: Manifest, clock: Callable[[], float]) -> None:
        self._variables, self._clock = manifest.variables_by_key, clock
        self._tf_max_age = manifest.tf.max_age
        self.values: dict[str, Value] = {}
        self._expiries: dict[str, float] = {}
        self._estimators: defaultdict[str, _PeriodEstimator] = defaultdict(_PeriodEstimator)
        self._awaited: dict[str, _AwaitedReading] = {}
        self._causes: dict[str, str] = {}

    @property
    def awaited_keys(self) -> Set[str]:
        """The keys whose reading predates an effect on them."""
        return self._awaited.keys()

    @property
    def unconfirmed_changes(self) -> list[Changes]:
        """The predicted changes of each call that a reading has yet to confirm."""
        return [awaited.changes for awaited in self._awaited.values()]

    @property
    def next_deadline(self) -> float | None:
        """The earliest time at which a reading expires or the wait for one times out."""
        return min((*self._expiries.values(), *(item.deadline for item in self._awaited.values())), default=None)

    def apply_manifest(self, manifest: Manifest, changed_keys: Set[str]) -> None:
        """Discard the readings of `changed_keys`, and hold the others to the types and ages in `manifest`."""
        self._variables, self._tf_max_age = manifest.variables_by_key, manifest.tf.max_age
        for key in changed_keys:
            for entries in (self.values, self._expiries, self._estimators, self._awaited, self._causes):
                entries.pop(key, None)
        for key, value in list(self.values.items()):
            if value not in (-math.inf, math.inf) and coerce_value(value, self._variables[key]) is UNKNOWN:
                self._discard_reading(key, "its last reading is outside the type that was reloaded")
            elif (read_at := self._estimators[key].last_time) > -math.inf:
                self._set_expiry(key, read_at)

    def record_reading(self, key: str, value: Value, age: float) -> None:
        """Store a reading that is `age` seconds old. With an `age` of -inf it is exact and never expires."""
        variable, validator = self._variables[key], ValueValidator()
        if value is UNKNOWN:
            return self._discard_reading(key, "its last message had no value")
        if not (variable.type == "number" and value in (-math.inf, math.inf)):
            value = validator.validate_value(value, variable, "its last reading")
        if errors := [error.message for error in validator.diagnostics if error.code != "unknown_argument"]:
            return self._discard_reading(key, errors[0].rstrip("."))
        self.values[key], timestamp = value, self._clock() - age
        self._expiries.pop(key, None)
        if age > -math.inf:
            self._estimators[key].add_reading(value, timestamp)
            self._set_expiry(key, timestamp)
        if (awaited := self._awaited.get(key)) and timestamp >= awaited.start_time:
            is_confirmed = age == -math.inf or is_same_value(value, awaited.changes[key])
            awaited.deadline = -math.inf if is_confirmed else min(awaited.deadline, awaited.start_time + MAX_SENSOR_LAG)
        return None

    def mark_publisher_lost(self, key: str) -> None:
        """Discard the reading, unless the variable's `max_age` determines its lifetime."""
        if key in self._variables and self._variables[key].max_age is None:
            self._discard_reading(key, "its topic has no publisher any more")
            self._estimators.pop(key, None)

    def await_readings(self, changes: Changes, dispatch_time: float) -> None:
        """Mark the sensed keys in `changes` as outdated by a call that was sent at `dispatch_time` and has ended."""
        now = self._clock()
        for key in changes:
            if not self._variables[key].is_sensed:
                continue
            # A topic that is published on change only sends no further message after the change.
            estimator = self._estimators[key]
            has_changed = estimator.last_time > dispatch_time and is_same_value(
                self.values.get(key, UNKNOWN), changes[key]
            )
            if key in self._expiries or estimator.is_sampled or not has_changed:
                deadline = self._expiries.get(key, now + CONFIRMATION_TIMEOUT)
                self._awaited[key] = _AwaitedReading(
                    now, min(deadline, now + get_max_wait(self._variables[key])), changes
                )

    def expire_readings(self) -> None:
        now = self._clock()
        for key in [key for key, expiry in self._expiries.items() if expiry <= now]:
            cause = f"there is none from the last {self._get_max_age(key):.3g} s"
            fix_hint = "" if self._get_declared_age(key) else " (if the topic is not periodic, set max_age: forever)"
            self._discard_reading(key, cause + fix_hint)
        for key in [key for key, awaited in self._awaited.items() if awaited.deadline <= now]:
            awaited, estimator = self._awaited.pop(key), self._estimators[key]
            if estimator.is_sampled and estimator.last_time < awaited.start_time and awaited.deadline > -math.inf:
                self._discard_reading(key, "none has arrived since a call changed it")

    def explain_missing_reading(self, key: str) -> str:
        cause = self._causes.get(key, "none has arrived")
        text = f"There is no usable reading of {key}: {cause}. Check {self._variables[key].source}."
        template = "I have no usable reading of {:subject}: {:text}. Check its sensor"
        return SpeakableMessage(text, template, key, cause.partition(" (")[0])

    def _set_expiry(self, key: str, read_at: float) -> None:
        self._expiries.pop(key, None)
        if (max_age := self._get_max_age(key)) < math.inf:
            self._expiries[key] = read_at + max_age

    def _get_max_age(self, key: str) -> float:
        return self._get_declared_age(key) or max(MISSED_PERIODS * self._estimators[key].period, MIN_PERIODIC_AGE)

    def _get_declared_age(self, key: str) -> float | None:
        variable = self._variables[key]
        return variable.max_age or (self._tf_max_age if variable.tf else None)

    def _discard_reading(self, key: str, cause: str) -> None:
        self.values.pop(key, None)
        self._expiries.pop(key, None)
        self._causes[key] = cause
