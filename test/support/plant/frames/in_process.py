"""Run a case in one thread on a virtual clock, with the real tf listener, control loop, gate and store."""

import math

from bt_agent.expressions.anchors import attach_stamp
from bt_agent.robots.protocol import Accepted, Ended
from bt_agent.robots.transform_listener import TransformListener
from test.support.plant.frames.model import FramesPlant
from test.support.plant.in_process import run_scripts

LATENCY = 0.002


class FramesRobot:
    """A `Robot` for the agent and a transport for the plant."""

    address = "frames"

    def __init__(self, case, scheduler):
        self.now = scheduler.clock
        self.before_poll = lambda: None
        self._case, self._scheduler = case, scheduler
        self._events, self._is_woken = [], False
        self.plant = FramesPlant(case, scheduler, self)
        self.connect_agent()

    def connect_agent(self):
        self._listener = TransformListener(self._case.manifest, self.now, self._events.append)
        self.transform_buffer = self._listener.buffer
        self.plant.publish_static_frames()

    def missing(self, skills, timeout):
        return []

    def send(self, goal, skill, args):
        self._events.append(Accepted(goal))
        self._scheduler.call_later(LATENCY, self.plant.start_goal, goal, skill.name, dict(args))

    def cancel(self, goal, skill):
        self._scheduler.call_later(LATENCY, self.plant.cancel_goal, goal)

    def poll(self, until):
        self.before_poll()
        until = math.inf if until is None else until
        self._scheduler.run_due()
        while not (self._events or self._is_woken or until <= self.now()):
            self.now.time = min(self._scheduler.next_time, until)
            self._scheduler.run_due()
        events, self._events[:], self._is_woken = self._events.copy(), [], False
        return events

    def wake(self):
        self._is_woken = True

    def publish_tf(self, topic, samples):
        self._scheduler.call_later(self._case.tf_latency, lambda: self._listener.add_samples(topic, samples))

    def send_result(self, goal, outcome, outputs, stamp):
        if pose := outputs.get("pose"):
            pose["frame"] = attach_stamp(pose["frame"], stamp)
        self._scheduler.call_later(LATENCY, self._events.append, Ended(goal, outcome, outputs))


def run_case(case):
    """Return the plant's log."""
    return run_scripts(case, FramesRobot).log
