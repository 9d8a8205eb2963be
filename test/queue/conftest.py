"""An agent whose queue a test steps through."""

import threading
import time
from contextlib import ExitStack

import pytest

from bt_agent import Agent
from bt_agent.planning.plan import Plan
from bt_agent.planning.planner import Planner
from bt_agent.tree.formats.parser import parse_tree
from test.support.courier import CALL_DURATION, MANIFEST, SteppedRobot, build_tree, create_manifest


class StepPlanner(Planner):
    """Plans a goal in the notation of `build_tree`. `plans` overrides that, by goal: each is used once."""

    def __init__(self):
        self.requests, self.plans = [], {}

    def plan_goal(self, request, record, cancelled):
        self.requests.append(request)
        if plans := self.plans.get(request.goal):
            return plans.pop(0)
        return self.create_plan(request.stored_answer or request.goal)

    def create_plan(self, steps, **fields):
        return Plan("EXECUTE", parse_tree(build_tree(steps)), "", answer=steps, **fields)


class QueueHarness:
    """An agent on a `SteppedRobot`, whose calls do not end before `finish_missions` or `advance_to_call`."""

    def __init__(self, manifest=MANIFEST, **options):
        manifest = create_manifest(manifest)
        self.robot, self.planner, self.proposals, self.reply = SteppedRobot(manifest), StepPlanner(), [], True
        options = {"approve": self.approve, "model": self.planner, "remember_goals": False} | options
        self.agent = Agent(manifest, backend=self.robot, **options)
        self.now = time.time()
        self.agent.queue.set_clock(lambda: self.now)

    def approve(self, proposal):
        self.proposals.append(proposal)
        return self.reply(proposal) if callable(self.reply) else self.reply

    def submit(self, tree, **options):
        return self.agent.submit(tree=build_tree(tree) if isinstance(tree, str) else tree, **options)

    def get_status(self, handle):
        return self.agent.queue.get_mission(handle.id).status

    def wait_until(self, predicate, timeout=30):
        deadline = time.monotonic() + timeout
        while not predicate():
            assert time.monotonic() < deadline, f"{self.robot.steps!r}: {self.agent.missions()}"
            time.sleep(0.002)

    def advance_to_call(self, number):
        """Wait until the clock is halfway through the call or the wait `number`, counted from 1."""
        self.robot.set_horizon(horizon := (number - 0.5) * CALL_DURATION)
        self.wait_until(lambda: self.robot.blocked_at == horizon)

    def finish_missions(self):
        """Run every mission that is due, and return the robot's calls."""
        self.robot.set_horizon()
        self.wait_until(lambda: all(each.status in {"scheduled", "held"} for each in self.agent.missions()))
        return self.robot.steps

    def wait_for_dispatcher(self):
        """Wait until the queue's thread has had two turns in which it could start a mission."""
        turns = threading.Semaphore(0)

        def read_clock():
            if threading.current_thread().name == "bt_agent queue":
                turns.release()
            return self.now

        self.agent.queue.set_clock(read_clock)
        assert all(turns.acquire(timeout=30) for _ in range(3))


@pytest.fixture
def create_harness(monkeypatch):
    monkeypatch.setattr("bt_agent.queue.dispatcher.POLL_INTERVAL", 0.005)
    with ExitStack() as stack:

        def create_harness(*arguments, **options):
            harness = QueueHarness(*arguments, **options)
            stack.callback(harness.agent.close)
            return harness

        yield create_harness


@pytest.fixture
def harness(create_harness):
    return create_harness()
