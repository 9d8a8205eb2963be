"""Drive a simulated robot one call at a time."""

from uuid import uuid4

import pytest

from bt_agent.manifest.loader import load_manifest, parse_manifest
from bt_agent.robots.protocol import Ended
from bt_agent.robots.sim import create_sim_robot


class SimDriver:
    def __init__(self, manifest, **options):
        load = {str: load_manifest, dict: parse_manifest}.get(type(manifest))
        self.manifest = load(manifest) if load else manifest
        self.robot = create_sim_robot(self.manifest, **options)
        self.events = []

    def start_goal(self, skill, **args):
        goal = uuid4()
        self.robot.send(goal, self.manifest.skills[skill], args)
        return goal

    def wait_for_result(self, goal):
        while True:
            for event in self.events:
                if isinstance(event, Ended) and event.goal == goal:
                    return event
            self.events += self.robot.poll(None)

    def call_skill(self, skill, **args):
        return self.wait_for_result(self.start_goal(skill, **args))

    def call_successfully(self, skill, **args):
        ended = self.call_skill(skill, **args)
        assert ended.outcome == "succeeded", ended
        return ended.outputs


@pytest.fixture(scope="session")
def create_driver():
    return SimDriver
