"""The plant: a base, a pump, a lift, a turret and a gripper, with their drivers and sensors."""

import heapq
import itertools
import math
from collections import deque
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from test.support.plant.manifests import CONDITION_SKILLS, MAX_SAMPLES, RELATIVE_SKILLS, SENSORS, SERVICES, STATIONS
from test.support.plant.units import FACTORS, UNITS, to_magnitude

SENSOR_PERIOD = 0.1
DURATIONS = {"scan": 0.25, "grip": 0.06, "release": 0.06, "carry": 0.3, "beep": 0.02, "measure": 0.02}
POLL_DURATION = 0.005
MEASUREMENTS = (0.03, 0.05, 0.09, 0.12, 0.16, 0.21)
GRIP_PROBABILITY = 0.6


class Entry(NamedTuple):
    """One line of the log. `name` is an interface or a goal id; an operator's entry has none."""

    time: float
    kind: str
    name: str | None = None
    value: object = None


class Scheduler:
    """Callbacks ordered by their time on `clock`, then by insertion."""

    def __init__(self, clock):
        self.clock = clock
        self._heap = []
        self._counter = itertools.count()

    @property
    def next_time(self):
        return self._heap[0][0] if self._heap else math.inf

    def call_later(self, delay, callback, *arguments):
        heapq.heappush(self._heap, (self.clock() + delay, next(self._counter), callback, arguments))

    def run_due(self):
        while self.next_time <= self.clock():
            _, _, callback, arguments = heapq.heappop(self._heap)
            callback(*arguments)


@dataclass
class Goal:
    """`progress` rises from 0 to 1 in `duration` seconds. `amount` is in the plant's units."""

    skill: str
    arguments: dict
    duration: float
    amount: float = 0.0
    progress: float = 0.0


class Plant:
    """`transport` has `publish(sensor, value)`, `set_online(name, is_online)` and
    `send_result(goal_id, outcome, outputs)`.

    An outcome is `succeeded`, `cancelled`, `aborted`, `unsuccessful` (status SUCCEEDED, `success` false) or `killed`.
    """

    def __init__(self, case, scheduler, transport):
        self.log = []
        self.offline = set()
        self.goals = {}
        self._case = case
        self._scheduler = scheduler
        self._transport = transport
        self._rng = Random(f"plant {case.seed} {case.index}")
        self._setpoints = {name: item.keys.get("initial", 0.0) for name, item in case.specification.setpoints.items()}
        self._odometer, self._angle = dict.fromkeys(UNITS, 0.0), 0.0
        self._integrated_at = scheduler.clock()
        self._is_gripping = False
        self._toggled, self._silent = set(), set()
        self._samples = {name: deque(maxlen=lag + 1) for name, lag in case.sensor_lags.items()}
        self._sample_sensors()

    def schedule_faults(self):
        for fault in self._case.faults:
            self._scheduler.call_later(fault.delay, self._begin_fault, fault)
            self._scheduler.call_later(fault.delay + fault.duration, self._end_fault, fault)

    def apply_setpoint(self, name, value):
        self._integrate_motion()
        self._setpoints[name] = value
        self._record_entry("command", name, value)

    def should_accept_goal(self):
        return self._rng.random() >= self._case.failure_probability / 5

    def start_goal(self, goal_id, skill, arguments):
        self._integrate_motion()
        rng, amount = self._rng, 0.0
        if skill in CONDITION_SKILLS:
            self._start_poll(goal_id, skill, arguments)
            return
        if skill == "point":
            duration = 0.02 + abs(STATIONS[arguments["station"]] - self._angle)
        elif skill in RELATIVE_SKILLS:
            amount = arguments["amount"] * FACTORS[self._case.specification.units[skill]]
            duration = max(amount, 0.001)
        else:
            duration = DURATIONS[skill]
        self.goals[goal_id] = Goal(skill, arguments, duration, amount)
        self._record_entry("goal", goal_id, (skill, arguments | ({"amount": amount} if amount else {})))
        if rng.random() >= self._case.failure_probability:
            self._scheduler.call_later(duration, self._finish_goal, goal_id, "succeeded")
        elif skill in SERVICES or rng.random() < 0.9:
            outcome = rng.choice(["aborted", "unsuccessful"])
            self._scheduler.call_later(rng.uniform(0, duration), self._finish_goal, goal_id, outcome)
        else:  # The server hangs, for longer than the skill's timeout.
            self._scheduler.call_later(2.0, self._finish_goal, goal_id, "aborted")

    def cancel_goal(self, goal_id):
        """Most servers brake. Some abort the goal, and some ignore the request."""
        self._record_entry("cancel", goal_id)
        if outcome := self._rng.choices(["cancelled", "aborted", None], [8, 1, 1])[0]:
            self._scheduler.call_later(self._rng.choice([0.001, 0.03]), self._finish_goal, goal_id, outcome)

    def _start_poll(self, goal_id, skill, arguments):
        is_clear = "person" not in self._toggled
        has_failed = self._rng.random() < self._case.failure_probability / 10
        self.goals[goal_id] = Goal(skill, arguments, POLL_DURATION)
        self._record_entry("poll", arguments["leaf"], is_clear and not has_failed)
        outcome = "unsuccessful" if has_failed or (skill == "probe" and not is_clear) else "succeeded"
        outputs = {"is_clear": is_clear} if skill == "sense" else {}
        self._scheduler.call_later(POLL_DURATION, self._finish_goal, goal_id, outcome, outputs)

    def _measure_quantities(self, goal_id):
        """Log random quantities, and return them in the units that the manifest declares."""
        rng, units, quantities, outputs = self._rng, self._case.specification.units, {}, {}
        for name in UNITS:
            quantity, *samples = rng.sample(MEASUREMENTS, 1 + rng.randint(1, MAX_SAMPLES))
            quantities |= {name: quantity, f"{name}s": samples}
            outputs[name] = to_magnitude(quantity, units[name])
            outputs[f"{name}s"] = [to_magnitude(sample, units[f"{name}s"]) for sample in samples]
        self._record_entry("measurement", goal_id, quantities)
        return outputs

    def _finish_goal(self, goal_id, outcome, outputs=None):
        self._integrate_motion()
        if (goal := self.goals.pop(goal_id, None)) is None:
            return
        if goal.skill == "point":
            self._angle += (STATIONS[goal.arguments["station"]] - self._angle) * goal.progress
            facing = next((name for name, angle in STATIONS.items() if abs(angle - self._angle) < 1e-6), None)
            self._record_entry("facing", value=facing)
        elif goal.skill in ("grip", "release") and outcome == "succeeded":
            # A grip can succeed and hold nothing: the sensor then contradicts the skill's effect.
            self._is_gripping = goal.skill == "grip" and self._rng.random() < GRIP_PROBABILITY
        elif goal.skill == "measure" and outcome == "succeeded":
            outputs = self._measure_quantities(goal_id)
        if goal.skill not in CONDITION_SKILLS:
            self._record_entry("result", goal_id, (outcome, goal.progress * goal.amount))
        self._transport.send_result(goal_id, outcome, outputs or {})

    def _integrate_motion(self):
        now = self._scheduler.clock()
        elapsed, self._integrated_at = now - self._integrated_at, now
        self._odometer["length"] += self._setpoints["speed"] * elapsed
        self._odometer["volume"] += self._setpoints["flow"] * elapsed
        for goal in self.goals.values():
            increment = min(elapsed / goal.duration, 1.0 - goal.progress)
            goal.progress += increment
            if goal.skill in RELATIVE_SKILLS:
                self._odometer[RELATIVE_SKILLS[goal.skill]] += increment * goal.amount

    def _sample_sensors(self):
        self._integrate_motion()
        distance = 0.0 if "range" in self._toggled else self._case.wall_position - self._odometer["length"]
        values = {
            "person": "person" in self._toggled,
            "gripped": self._is_gripping != ("gripped" in self._toggled),
            # As in REP 117: -inf is too close to measure, and inf is too far.
            "range": -math.inf if distance < 0.3 else math.inf if distance > 10 else round(distance, 3),
        }
        for name in SENSORS:
            self._samples[name].append(values[name])
            if name not in self.offline and name not in self._silent:
                self._record_entry("reading", name, self._samples[name][0])
                self._transport.publish(name, self._samples[name][0])
        self._scheduler.call_later(SENSOR_PERIOD, self._sample_sensors)

    def _begin_fault(self, fault):
        if fault.kind in ("toggle", "silence"):
            (self._toggled if fault.kind == "toggle" else self._silent).add(fault.name)
            self._record_entry("person", value="person" in self._toggled)
            return
        self.offline.add(fault.name)
        self._transport.set_online(fault.name, False)
        self._record_entry("offline", fault.name, fault.kind)
        for goal_id in [goal_id for goal_id, goal in self.goals.items() if goal.skill == fault.name]:
            self._finish_goal(goal_id, "killed")
        if fault.kind == "restart" and fault.name in ("speed", "flow"):
            self._integrate_motion()
            self._setpoints[fault.name] = self._case.specification.setpoints[fault.name].stop_value
            self._record_entry("power_on_value", fault.name, self._setpoints[fault.name])

    def _end_fault(self, fault):
        if fault.kind in ("toggle", "silence"):
            (self._toggled if fault.kind == "toggle" else self._silent).discard(fault.name)
            self._record_entry("person", value="person" in self._toggled)
            return
        self.offline.remove(fault.name)
        self._record_entry("online", fault.name)
        self._transport.set_online(fault.name, True)

    def record_odometer(self):
        self._integrate_motion()
        self._record_entry("odometer", value={name: round(total, 4) for name, total in self._odometer.items()})

    def _record_entry(self, kind, name=None, value=None):
        self.log.append(Entry(self._scheduler.clock(), kind, name, value))
