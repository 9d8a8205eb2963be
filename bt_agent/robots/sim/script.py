"""The run-time state of a scenario: the next result of each skill, and the pending sensor events."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from random import Random

from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import Failure
from bt_agent.robots.sim.scenario import FAILURE_KEY, Scenario, ScriptedFailure, SensorEvent
from bt_agent.robots.sim.world import CallResult


class ScenarioScript:
    """`scenario` must be normalised. `failure_rates` gives each skill's probability of an injected failure."""

    def __init__(self, scenario: Scenario, failure_rates: Mapping[str, float], random: Random) -> None:
        self.scenario = scenario
        self._failure_rates, self._random = failure_rates, random
        self._remaining_failures = dict(scenario.fail)
        self._result_counts: Counter[str] = Counter()
        self._events = deque(sorted(scenario.events, key=lambda event: event.after))
        self._origin: float | None = None

    @property
    def next_event_time(self) -> float:
        return self._origin + self._events[0].after if self._events and self._origin is not None else math.inf

    def start_timeline(self, now: float) -> None:
        """Count the events' `after` from `now`, unless the timeline has started."""
        if self._origin is None:
            self._origin = now

    def pop_due_events(self, now: float) -> Iterator[SensorEvent]:
        """Yield each event that is due at `now`. One with `after: 0` is due before the first run."""
        while self._events and (self._events[0].after == 0 or self.next_event_time <= now):
            yield self._events.popleft()

    def should_fail(self, skill: Skill) -> bool:
        """Draw whether the next call of `skill` gets an injected failure."""
        remaining = self._remaining_failures.get(skill.name, 0)
        if remaining:
            self._remaining_failures[skill.name] = remaining - 1
        return remaining != 0 or self._random.random() < self._failure_rates.get(skill.name, 0)

    def pop_result(self, skill: Skill) -> CallResult:
        """Return the next scripted result of `skill`; the last one repeats. It is empty if there is none."""
        results = self.scenario.outputs.get(skill.name, [{}])
        result = results[min(self._result_counts[skill.name], len(results) - 1)]
        self._result_counts[skill.name] += 1
        if isinstance(failure := result.get(FAILURE_KEY), ScriptedFailure):
            return Failure(failure.message or f"The scenario made {skill.name} fail.", failure.code, failure.stage)
        if skill.interface.type != "python" and skill.interface.success is None:  # The ROS conventions apply.
            for flag in (name for name in ("success", "ok") if result.get(name) is False):
                message = result.get("message") or f"{skill.interface.name} reported that {flag} is false."
                return Failure(str(message), str(result.get("reason") or "failed"), result.get("stage"))
        return result
