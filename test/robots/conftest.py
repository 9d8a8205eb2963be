"""Fixtures that drive a `Robot` directly, through each back end that reaches ROS."""

import time
from contextlib import ExitStack
from uuid import uuid4

import pytest

from bt_agent.robots.connect import connect_robot
from bt_agent.robots.protocol import Ended
from test.support.rosbridge_server import (
    ROSBRIDGE_READY,
    build_rosbridge_arguments,
    find_rosbridge_programs,
    parse_rosbridge_url,
)


class RobotHarness:
    """Drives `robot` in place of the executor, and records every event."""

    def __init__(self, manifest, robot):
        self.manifest, self.robot, self.events = manifest, robot, []

    def find_missing(self, *skills, timeout=20):
        return self.robot.missing([self.manifest.skills[name] for name in skills or self.manifest.skills], timeout)

    def send_goal(self, skill, **args):
        self.robot.send(goal := uuid4(), self.manifest.skills[skill], args)
        return goal

    def cancel_goal(self, goal, skill):
        self.robot.cancel(goal, self.manifest.skills[skill])

    def find_events(self, event_type, **fields):
        events = (event for event in self.events if isinstance(event, event_type))
        return [event for event in events if all(getattr(event, key) == value for key, value in fields.items())]

    def wait_for_event(self, event_type, timeout=20, **fields):
        deadline = time.monotonic() + timeout
        while not (events := self.find_events(event_type, **fields)):
            assert time.monotonic() < deadline, (
                f"no {event_type.__name__} with {fields} within timeout={timeout} s; last events: {self.events[-10:]}"
            )
            self.events += self.robot.poll(self.robot.now() + 0.1)
        return events[0]

    def call_skill(self, skill, **args):
        return self.wait_for_event(Ended, goal=self.send_goal(skill, **args))


@pytest.fixture
def start_rosbridge(request, ros_domain, spawn):
    """A function that starts rosbridge and rosapi on loopback, in this test's domain, and returns the URL."""
    programs = find_rosbridge_programs()
    if programs is None:
        pytest.skip("rosbridge_suite is not installed and sourced, and it is on no package index")

    def start_rosbridge(is_multithreaded=True):
        server, rosapi = programs
        spawn(rosapi)
        child = spawn(server, *build_rosbridge_arguments(is_multithreaded), ready=ROSBRIDGE_READY)
        request.addfinalizer(child.kill)  # It ignores SIGTERM.
        return parse_rosbridge_url(child.output)

    return start_rosbridge


@pytest.fixture(params=["ros", "rosbridge"])
def backend(request, ros_domain):
    """The name of a back end, and the options that connect it to this test's domain."""
    return request.param, {"url": request.getfixturevalue("start_rosbridge")()} if request.param == "rosbridge" else {}


@pytest.fixture
def create_harness(backend):
    with ExitStack() as resources:

        def create_harness(manifest, **options):
            robot = connect_robot(manifest, backend[0], **backend[1] | options)
            resources.callback(robot.close)
            return RobotHarness(manifest, robot)

        yield create_harness
