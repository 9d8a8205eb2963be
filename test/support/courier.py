"""A delivery robot on a virtual clock that a test advances, for the mission queue."""

import math
from random import Random

from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.protocol import Ended
from bt_agent.robots.sim import SimRobot
from bt_agent.robots.sim.scenario import Scenario
from bt_agent.robots.sim.script import ScenarioScript
from bt_agent.robots.sim.world import World

MANIFEST = """
robot: courier
types:
  station: [dock, a, b, c, z]
state:
  at: {type: station, initial: dock}
  cargo: {type: optional_string, initial: null}
  door_open: {type: boolean, initial: false}
capabilities:
  - {id: speed, type: number, min: 0, max: 1, initial: 0, topic: /speed}
skills:
  - &skill
    name: beep
    input_schema: {tag: string}
    interface: {type: action, name: /server}
  - {<<: *skill, name: go_to, input_schema: {to: station}, effects: {at: $to}, resources: [base]}
  - {<<: *skill, name: back_up, input_schema: {distance: {type: number, units: m}}, resources: [base]}
  - {<<: *skill, name: load, preconditions: [cargo == null], effects: {cargo: $tag}}
  - {<<: *skill, name: unload, preconditions: [cargo == $tag], effects: {cargo: null}}
  - {<<: *skill, name: open_door, input_schema: {}, effects: {door_open: true}}
  - {<<: *skill, name: close_door, input_schema: {}, effects: {door_open: false}}
  - {<<: *skill, name: find, input_schema: {}, output_schema: {pose: pose, tag: string}}
"""
CALL_DURATION = 10


def create_manifest(text=MANIFEST):
    return parse_manifest(parse_document(text))


def build_tree(steps):
    """Return a sequence from text such as `go_to a, load x, open_door`."""
    calls = [step.split() for step in steps.split(",")]
    return {
        "sequence": [
            {name: dict(zip(["to" if name == "go_to" else "tag"], args, strict=False))} for name, *args in calls
        ]
    }


class SteppedRobot(SimRobot):
    """A simulator that passes for a real robot. Its clock never passes `horizon`."""

    address = "stepped"

    def __init__(self, manifest, durations=None, state=None, now=0.0):
        scenario = Scenario(durations=durations or dict.fromkeys(manifest.skills.keys() - {"speed"}, CALL_DURATION))
        super().__init__(World(manifest, state or {}, Random(0)), ScenarioScript(scenario, {}, Random(0)), False)
        self.call_log, self.horizon, self._virtual_now = [], now, now
        # The last horizon that the clock has reached with work left.
        self.blocked_at, self.on_blocked = None, lambda: None

    @property
    def steps(self):
        """The calls so far, without the stop values, in the notation of `build_tree`."""
        calls = [call for call in self.call_log if call.args != {"value": 0}]
        return ", ".join(" ".join([call.skill.name, *map(str, call.args.values())]) for call in calls)

    def set_horizon(self, horizon=math.inf):
        self.horizon = horizon
        self.wake()

    def skip_to_horizon(self):
        """Advance the clock of an idle robot."""
        self._virtual_now = max(self._virtual_now, self.horizon)

    def cancel(self, goal, skill):
        if goal in self._goals:
            self._interrupt_goal(Ended(goal, "cancelled"))
            self.horizon = max(self.horizon, self._goals[goal].end_time)
        else:  # It was sent by an earlier process.
            self._events.append(Ended(goal, "cancelled"))

    def _wait_until(self, deadline):
        setpoint_times = [goal.end_time for goal in self._goals.values() if goal.call.skill.interface.type == "topic"]
        if max([horizon := self.horizon, self.now(), *setpoint_times]) < deadline < math.inf:
            self._virtual_now, self.blocked_at, deadline = max(self.now(), horizon), horizon, math.inf
            self.on_blocked()
        super()._wait_until(deadline)
