"""The log as intervals: what each actuator did, what each sensor reported, and when each run was active."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from test.support.plant.manifests import SENSORS
from test.support.plant.model import POLL_DURATION, SENSOR_PERIOD
from test.support.plant.nodes import Node

# Without `max_age`, a reading is stale after this many periods. The period is measurable after MIN_READINGS.
STALE_PERIODS = 10
MIN_READINGS = 6

get_time = attrgetter("time")


class Tolerances(NamedTuple):
    """The agent's time to reply, in seconds: to a message, to a driver's loss, and to a driver's return."""

    round_trip: float
    discovery: float
    redelivery: float


class RunReport(NamedTuple):
    """The agent's claim about a run, which the oracle compares with the log."""

    status: str
    is_unconfirmed: bool
    state: dict
    failure: str | None


@dataclass(eq=False)
class Activity:
    """A goal from its start to its result, or a setpoint's value until the next command.

    A stop value, and a step of the ramp after a resume, have no `leaf`. `origin` is when the leaf ran: before `start`
    if a resume restored the value. `outputs` are the quantities that a `measure` returned.
    """

    name: str
    value: object
    leaf: Node | None
    start: float
    origin: float
    end: float = math.inf
    cancelled_at: float = math.inf
    outcome: str | None = None
    amount: float = 0.0
    outputs: dict | None = None

    def __str__(self):
        return f"{self.name}({self.value}) from {self.start:.3f} s"


@dataclass
class Run:
    """`report` is None if the agent was killed first."""

    root: Node
    start: float
    end: float = math.inf
    report: RunReport | None = None


class History:
    def __init__(self, case, log, tolerances):
        self.specification = case.specification
        self.tolerances = tolerances
        self.end = log[-1].time
        self.entries = defaultdict(list)
        self.readings = {name: [] for name in SENSORS}
        self.runs, self.goals = [], []
        self.holds = {
            name: [Activity(name, setpoint.keys.get("initial", 0.0), None, -math.inf, -math.inf)]
            for name, setpoint in case.specification.setpoints.items()
        }
        # By interface: [start, end] of each interval in which its driver was off the graph.
        self.outages = defaultdict(list)
        self.activities_by_leaf = defaultdict(list)
        self._read_log(case, log)

    def is_stop_value(self, hold):
        return hold.value == self.specification.setpoints[hold.name].stop_value

    def get_hold(self, name, time):
        return self.holds[name][bisect_right(self.holds[name], time, key=attrgetter("start")) - 1]

    def find_next(self, kinds, time):
        """Return the time of the first entry of one of `kinds` after `time`, or else the end of the log."""
        times = (entry.time for kind in kinds for entry in self.entries[kind] if entry.time > time)
        return min(times, default=self.end)

    def get_deadline(self, name, time):
        """Return when the driver `name` must have the agent's reply to an event at `time`; inf if no agent is alive."""
        deadline = time + self.tolerances.round_trip
        for start, end in self.outages[name]:
            if start <= deadline and time <= end + self.tolerances.redelivery:
                deadline = max(deadline, end + self.tolerances.redelivery)
        is_served = any(
            entry.time <= time and deadline < self.find_next(("kill", "exit"), entry.time)
            for entry in self.entries["ready"]
        )
        return deadline if is_served else math.inf

    def is_unreachable(self, name, time):
        return any(start <= time <= end + self.tolerances.redelivery for start, end in self.outages[name])

    def has_undetected_outage(self, name, time):
        """Return whether the driver `name` went offline too close to `time` for the agent to know."""
        return any(abs(start - time) <= self.tolerances.discovery for start, _ in self.outages[name])

    def has_pause_near(self, time):
        margin = self.tolerances.round_trip
        pauses = ((entry.time, self.find_next(("resume",), entry.time - 1e-9)) for entry in self.entries["pause"])
        return any(start <= time + margin and time <= end + margin for start, end in pauses)

    def has_repeated_reading(self, sensor, time):
        """Return whether the agent alive at `time` can distinguish `sensor` from an on-change topic."""
        ready_at = max(entry.time for entry in self.entries["ready"] if entry.time <= time)
        start, end = ready_at - self.tolerances.round_trip, time - self.tolerances.round_trip
        values = [reading.value for reading in self.readings[sensor] if start <= reading.time <= end]
        return any(previous == value for previous, value in pairwise(values))

    def find_evidence(self, condition, time, newer_than=-math.inf):
        """Return the first time from `time` on at which the agent can have a fresh reading that meets `condition`."""
        readings, margin = self.readings[condition.sensor], self.tolerances.round_trip
        for index in range(max(bisect_left(readings, time - margin, key=get_time) - 1, 0), len(readings)):
            reading = readings[index]
            if not condition.is_met_by(reading.value) or reading.time < newer_than:
                continue
            if reading.time >= time or time <= self._get_expiry(condition.sensor, index) + margin:
                return max(time, reading.time)
        return math.inf

    def find_contradiction(self, condition, time):
        """Return the time of the first reading from `time` on that does not meet `condition`."""
        readings = self.readings[condition.sensor]
        later = readings[bisect_left(readings, time, key=get_time) :]
        return next((reading.time for reading in later if not condition.is_met_by(reading.value)), math.inf)

    def find_staleness(self, sensor, time):
        """Return the first time from `time` on at which the latest reading of `sensor` is stale."""
        readings = self.readings[sensor]
        for index in range(max(bisect_left(readings, time, key=get_time) - 1, 0), len(readings)):
            next_time = readings[index + 1].time if index + 1 < len(readings) else math.inf
            if next_time - readings[index].time <= 2 * SENSOR_PERIOD:
                continue
            if (expiry := max(self._get_expiry(sensor, index), time)) + self.tolerances.round_trip < next_time:
                return expiry
        return math.inf

    def find_poll(self, leaf, time, is_clear):
        """Return when the first call of the `poll` node `leaf` from `time` on that answers `is_clear` began."""
        polls = (entry for entry in self.entries["poll"] if entry.name == leaf.value["leaf"] and entry.time >= time)
        return next((entry.time for entry in polls if entry.value == is_clear), math.inf)

    def find_poll_deadline(self, leaf, time):
        """Return when a call of the `poll` node `leaf` must have reported a person who is present from `time` on."""
        # One call may have begun just before the person came. `get_deadline` adds the messages' latency.
        delay = self.specification.poll_period + 2 * POLL_DURATION
        changes = self.entries["person"]
        for index, change in enumerate(changes):
            end = next((later.time for later in changes[index:] if not later.value), math.inf)
            deadline = max(change.time, time) + delay
            latest_time = deadline + self.tolerances.round_trip
            if change.value and latest_time < end and not self.is_unreachable(leaf.name, latest_time):
                return deadline
        return math.inf

    def _get_expiry(self, sensor, index):
        readings = self.readings[sensor]
        time = readings[index].time
        if max_age := self.specification.max_ages[sensor]:
            return time + max_age
        expiry = min((start for start, _ in self.outages[sensor] if start >= time), default=math.inf)
        expiry += self.tolerances.discovery
        ready_at = max((entry.time for entry in self.entries["ready"] if entry.time <= time), default=math.inf)
        recent = readings[max(index + 1 - MIN_READINGS, 0)].time
        is_periodic = index + 1 >= MIN_READINGS and recent >= ready_at and time - recent < MIN_READINGS * SENSOR_PERIOD
        stale_at = time + STALE_PERIODS * SENSOR_PERIOD
        if is_periodic and not any(ready_at <= entry.time <= stale_at for entry in self.entries["kill"]):
            return min(expiry, stale_at)
        return expiry

    def _read_log(self, case, log):
        leaves = {
            node.value["leaf"] if node.kind == "call" else (node.name, node.value): node
            for mission in case.missions
            for node in mission.root.walk_subtree()
            if node.kind == "call" or (node.kind == "set" and not self.is_stop_value(node))
        }
        goals_by_id, suspended = {}, {}
        for entry in log:
            time, kind, name, value = entry
            (self.readings[name] if kind == "reading" else self.entries[kind]).append(entry)
            match kind:
                case "command" | "power_on_value":
                    hold = Activity(name, value, leaves.get((name, value)), time, time)
                    if hold.leaf and (previous := suspended.pop(name, None)) and previous.leaf is hold.leaf:
                        hold.origin = previous.origin
                    self.holds[name][-1].end = time
                    self.holds[name].append(hold)
                    self.activities_by_leaf[hold.leaf].append(hold)
                case "goal":
                    skill, arguments = value
                    goals_by_id[name] = goal = Activity(skill, arguments, leaves[arguments["leaf"]], time, time)
                    self.goals.append(goal)
                    self.activities_by_leaf[goal.leaf].append(goal)
                case "measurement":
                    goals_by_id[name].outputs = value
                case "cancel":
                    goals_by_id[name].cancelled_at = min(goals_by_id[name].cancelled_at, time)
                case "result":
                    goal = goals_by_id[name]
                    goal.end, (goal.outcome, goal.amount) = time, value
                case "offline":
                    self.outages[name].append([time, math.inf])
                case "online":
                    self.outages[name][-1][1] = time
                case "resume":
                    suspended = {hold.name: hold for holds in self.holds.values() for hold in holds if hold.leaf}
                case "run":
                    self.runs.append(Run(case.missions[value].root, time))
                case "report" | "kill" if self.runs[-1].end == math.inf:
                    self.runs[-1].end, self.runs[-1].report = time, value


def count_events(log):
    """Count what a log exercised: reports by status, results by outcome, outages by kind, and commands."""
    counts = Counter()
    for _, kind, _, value in log:
        if kind == "report":
            counts[f"run {value.status}"] += 1
        elif kind == "result":
            counts[f"goal {value[0]}"] += 1
        elif kind == "poll":
            counts[f"poll {str(value).lower()}"] += 1
        elif kind in ("offline", "measurement", "command", "pause", "stop", "kill"):
            counts[value if kind == "offline" else kind] += 1
    return counts


def format_log(log):
    """Return the log as text, without the readings that repeat their predecessor."""
    lines, latest = [], {}
    for time, kind, name, value in log:
        if kind == "reading":
            previous, latest[name] = latest.get(name), (time, value)
            if previous and previous[1] == value and time - previous[0] < 2 * SENSOR_PERIOD:
                continue
        lines.append(f"{time:8.3f} {kind} {str(name or '')[-8:]} {'' if value is None else value}")
    return "\n".join(lines)
