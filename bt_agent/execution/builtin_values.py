"""The values of the built-in variables `time` and `last_failure` during a run."""

import time
from collections.abc import Iterable

from bt_agent.execution.timers import TIME_TOLERANCE
from bt_agent.expressions.syntax import BuiltinVariable, Expression
from bt_agent.expressions.values import Value
from bt_agent.robots.protocol import Robot

TIME_KEY = BuiltinVariable("time").key
LAST_FAILURE_KEY = BuiltinVariable("last_failure").key

# In seconds. It exceeds the rounding error of a Unix time, so that the minute has changed at its deadline.
_UNIX_TIME_TOLERANCE = 1000 * TIME_TOLERANCE


class LocalClock:
    """Local time on the robot's clock. Without a `start_time`, that clock is aligned to the wall clock at creation."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._default_start_time = time.time() - robot.now()

    def read_time(self) -> tuple[Value, float | None]:
        """Return the value of `time`, and the robot's time at which it next changes."""
        now, start_time = self._robot.now(), getattr(self._robot, "start_time", None)
        unix_time = now + (self._default_start_time if start_time is None else start_time)
        minute_start = (unix_time + _UNIX_TIME_TOLERANCE) // 60 * 60
        local = time.localtime(minute_start)
        value = {"hour": local.tm_hour, "minute": local.tm_min, "weekday": local.tm_wday}
        return value, now + (minute_start + 60 - unix_time)


class BuiltinValues:
    """`values` has only the variables that the run reads, by state key, so that no other one causes a tick."""

    def __init__(self, clock: LocalClock) -> None:
        self.clock = clock
        self.values: dict[str, Value] = {}
        self.next_deadline: float | None = None

    def enable_variables(self, terms: Iterable[Expression]) -> None:
        """Add the variables that are among `terms`."""
        keys = {term.key for term in terms if isinstance(term, BuiltinVariable)}
        if LAST_FAILURE_KEY in keys:
            self.values[LAST_FAILURE_KEY] = dict.fromkeys(("skill", "code", "stage", "message"))
        if TIME_KEY in keys:
            self.values[TIME_KEY] = None

    def update_time(self) -> None:
        if TIME_KEY in self.values:
            self.values[TIME_KEY], self.next_deadline = self.clock.read_time()
