"""The simulated robot: goals that take time, publish feedback, fail by injection and can be cancelled."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from uuid import UUID

from bt_agent.expressions.values import Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import Accepted, Ended, Event, Failure, Feedback, Reading
from bt_agent.robots.sim.scenario import SensorEvent
from bt_agent.robots.sim.script import ScenarioScript
from bt_agent.robots.sim.svg import WIDTH, render_svg
from bt_agent.robots.sim.world import World
from bt_agent.robots.transform_listener import preload_geometry

# In seconds.
CANCEL_DURATION = 0.05
FEEDBACK_PERIOD = 0.25
READING_PERIOD = 0.5
# The number of feedback messages above which a long goal reports less often, if its `feedback_timeout` allows.
MAX_FEEDBACK_COUNT = 20
_ACTION_TYPES = frozenset({"action", "python"})


@dataclass(slots=True)
class ReceivedCall:
    """A call as the robot saw it. Times are on its clock; `outcome` is None until the call has ended."""

    skill: Skill
    args: Mapping[str, Value]
    start_time: float
    end_time: float = math.inf
    outcome: str | None = None


@dataclass
class _SimGoal:
    call: ReceivedCall
    end_time: float
    stages: Sequence[str]
    feedback_count: int
    feedback_index: int = 0
    must_fail: bool = False
    early_result: Ended | None = None

    @property
    def has_pending_feedback(self) -> bool:
        return self.feedback_index < self.feedback_count and not self.early_result

    @property
    def next_event_time(self) -> float:
        if not self.has_pending_feedback:
            return self.end_time
        return self.call.start_time + (self.end_time - self.call.start_time) * self.feedback_index / self.feedback_count

    def pop_feedback(self, key: UUID) -> Feedback:
        index, self.feedback_index = self.feedback_index, self.feedback_index + 1
        return Feedback(key, self.stages[index * len(self.stages) // self.feedback_count], index / self.feedback_count)


class SimRobot:
    """A `Robot` whose clock jumps to the next event, unless `real_time` is set.

    Attributes:
        start_time: The Unix time at which `now()` is 0.
        call_log: If it is set to a list, each call is appended as it arrives.
        is_run_active: An idle virtual clock jumps to the scenario's next event only while this returns True.
    """

    address = None

    def __init__(self, world: World, script: ScenarioScript, real_time: bool) -> None:
        self.world = world
        self._script = script
        self._real_time = real_time
        self._virtual_now = 0.0
        start_time = script.scenario.start_time
        self.start_time = (start_time.timestamp() if start_time else time.time()) - self.now()
        self.call_log: list[ReceivedCall] | None = None
        self.is_run_active: Callable[[], bool] = lambda: False
        self._goals: dict[UUID, _SimGoal] = {}
        self._external_calls: dict[UUID, ReceivedCall] = {}
        self._wake_queue: SimpleQueue[None] = SimpleQueue()  # Unlike a lock, it is safe in a signal handler.
        self._schedule_readings()
        self._events: list[Event] = []
        world.frames.clock, self.transform_buffer = self.now, world.frames.buffer
        for event in script.pop_due_events(self.now()):
            self._apply_event(event)

    def get_ground_truth(self) -> Mapping[str, Value] | None:
        """Return the true state of the world, or None if the state variables describe it fully."""
        return self.world.get_ground_truth()

    def picture(self, width: int = WIDTH) -> str | None:
        """Return the top-down view as SVG, or None if the world has no geometry."""
        shapes = list(self.world.get_shapes())
        return render_svg(shapes, width) if shapes else None

    def now(self) -> float:
        return time.monotonic() if self._real_time else self._virtual_now

    def missing(self, skills: Collection[Skill], timeout: float) -> list[str]:
        self.start_timeline()  # Each run starts with this call.
        return []

    def start_timeline(self) -> None:
        """Count the times of the scenario's events from now, unless an earlier run has started them."""
        self._script.start_timeline(self.now())

    def send(self, goal: UUID, skill: Skill, args: Mapping[str, Value]) -> None:
        stages = self.world.get_stages(skill)
        default_duration = min(self.world.get_duration(skill), (skill.timeout or math.inf) / 2)
        duration = self._script.scenario.durations.get(skill.name, default_duration)
        period = min(max(FEEDBACK_PERIOD, duration / MAX_FEEDBACK_COUNT), (skill.feedback_timeout or math.inf) / 2)
        has_feedback = skill.interface.type == "action" or skill.feedback_timeout
        feedback_count = max(len(stages), math.ceil(duration / period)) if has_feedback else 0
        if self.world.can_halt_others(skill):
            for other in self._goals:
                self._interrupt_goal(Ended(other, "failed", failure=Failure(f"{skill.name} halted it.", "halted")))
        call = self._log_call(skill, args)
        self._goals[goal] = _SimGoal(call, call.start_time + duration, stages, feedback_count)
        self._events.append(Accepted(goal))

    def is_overridden(self, skill: Skill) -> bool:
        """Return whether the scenario replaces every call of `skill`, so that a Python skill never runs."""
        scenario = self._script.scenario
        return skill.name in scenario.outputs or scenario.fail.get(skill.name, 0) is None

    def intercept_call(self, goal: UUID, skill: Skill, args: Mapping[str, Value]) -> bool:
        """Start a call of a Python skill if it is scripted or must fail, and return whether it was started.

        Otherwise the caller runs the function, and passes the result to `finish_external_call`.
        """
        is_scripted = self.is_overridden(skill)
        if not (is_scripted or self._script.should_fail(skill)):
            self._external_calls[goal] = self._log_call(skill, args)
            return False
        self.send(goal, skill, args)
        self._goals[goal].must_fail = not is_scripted
        return True

    def finish_external_call(self, result: Ended) -> None:
        """Apply the effects of a call that `intercept_call` left to its caller."""
        call = self._external_calls.pop(result.goal)
        if result.outcome == "succeeded":
            self.world.apply_success(call.skill, call.args, result.outputs)
        else:
            self.world.apply_failure(call.skill, call.args)
        self._end_call(call, result)

    def cancel(self, goal: UUID, skill: Skill) -> None:
        if goal in self._goals:
            self._interrupt_goal(Ended(goal, "cancelled"))

    def poll(self, until: float | None) -> list[Event]:
        self._emit_due_events()
        if not self._events:
            event_times = [goal.next_event_time for goal in self._goals.values()]
            if self._real_time or event_times or until is not None or self.is_run_active():
                event_times.append(self._script.next_event_time)
            self._wait_until(min(math.inf if until is None else until, self._next_reading_time, *event_times))
            self._emit_due_events()
        events, self._events = self._events, []
        return events

    def read_sensors(self, timeout: float) -> list[Event]:
        return self.poll(self.now() + timeout)

    def prepare_reload(self, manifest: Manifest) -> Callable[[], None]:
        def apply_manifest() -> None:
            self.world.apply_manifest(manifest)
            self._schedule_readings()

        preload_geometry(manifest)
        return apply_manifest

    def wake(self) -> None:
        self._wake_queue.put(None)

    def close(self) -> None:
        self._goals.clear()

    def _schedule_readings(self) -> None:
        self._sensed = {key: item for key, item in self.world.manifest.variables_by_key.items() if item.is_sensed}
        periods = [min(READING_PERIOD, (item.max_age or math.inf) / 4) for item in self._sensed.values()]
        self._reading_period = min(periods) if self._real_time and periods else math.inf
        self._next_reading_time = self.now()

    def _interrupt_goal(self, result: Ended) -> None:
        """Schedule `result` for its goal. As in ROS, a service or a topic cannot be interrupted."""
        goal = self._goals[result.goal]
        if goal.call.skill.interface.type in _ACTION_TYPES and not goal.early_result:
            goal.early_result, goal.end_time = result, self.now() + CANCEL_DURATION

    def _wait_until(self, deadline: float) -> None:
        if deadline == math.inf:
            self._wake_queue.get()
        elif self._real_time or not self._wake_queue.empty():
            with suppress(Empty):
                self._wake_queue.get(timeout=min(max(0.0, deadline - self.now()), 3600))
        else:
            self._virtual_now = max(self._virtual_now, deadline)
            return
        for _ in range(self._wake_queue.qsize()):  # One return serves every wake, so a backlog cannot stall the clock.
            self._wake_queue.get()

    def _emit_due_events(self) -> None:
        now = self.now()
        for key, goal in list(self._goals.items()):
            while goal.has_pending_feedback and goal.next_event_time <= now:
                self._events.append(goal.pop_feedback(key))
            if goal.end_time <= now:
                result = self._compute_result(key, self._goals.pop(key))
                self._end_call(goal.call, result)
                self._events.append(result)
        # Periodic readings would advance an idle virtual clock without end, so on it they never expire.
        age = 0.0 if self._real_time else -math.inf
        for event in self._script.pop_due_events(now):
            self._apply_event(event)
            self._events += [
                Reading(key, self.world.state[key], age) for key in event.values if key in self.world.state
            ]
        if self._next_reading_time <= now:
            self._next_reading_time = now + self._reading_period
            state = self.world.state
            self._events += [Reading(key, state[key], age) for key in self._sensed if key in state]

    def _apply_event(self, event: SensorEvent) -> None:
        poses = {key: self.world.state[key] for key in self.world.manifest.tf_sources if key in self.world.state}
        self.world.set_frames(event.frames)
        self.world.set_state(event.values)
        # The last reading of a muted frame has an age, so that it expires on the virtual clock too.
        self._events += [Reading(key, pose) for key, pose in poses.items() if key not in self.world.state]
        if self.world.manifest.tf_sources:
            self._next_reading_time = -math.inf

    def _compute_result(self, key: UUID, goal: _SimGoal) -> Ended:
        skill, args = goal.call.skill, goal.call.args
        if goal.early_result:
            self.world.apply_failure(skill, args)
            return goal.early_result
        should_fail = goal.must_fail or self._script.should_fail(skill)
        scripted = self.world.inject_failure(skill, args) if should_fail else self._script.pop_result(skill)
        result = self.world.execute_call(skill, args, scripted)
        if isinstance(result, Failure):
            return Ended(key, "failed", failure=result)
        return Ended(key, "succeeded", result)

    def _log_call(self, skill: Skill, args: Mapping[str, Value]) -> ReceivedCall:
        call = ReceivedCall(skill, args, self.now())
        if self.call_log is not None:
            self.call_log.append(call)
        return call

    def _end_call(self, call: ReceivedCall, result: Ended) -> None:
        call.outcome, call.end_time = result.outcome, self.now()
        self._next_reading_time = -math.inf
