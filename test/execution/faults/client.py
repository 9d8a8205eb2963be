"""An executor on the rig's servers, and queries on their log."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import groupby

from bt_agent.documents.reader import parse_document
from bt_agent.execution.executor import Executor
from bt_agent.robots.connect import connect_robot
from bt_agent.traces import Trace
from bt_agent.traces.reader import read_trace
from bt_agent.traces.replay import replay_trace
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from test.support import rig

QUICK_ACCEPT_INTERFACE = {"type": "action", "name": "/rig/arm", "encoding": "json", "accept_timeout": 0.3}
SKILLS = [
    rig.create_skill("reach", "/rig/arm", resources=["arm"], cancel_timeout=30, repeatable=True),
    rig.create_skill("wave", "/rig/arm", resources=["arm"]),
    rig.create_skill("quick_cancel", "/rig/arm", resources=["arm"], cancel_timeout=0.3),
    rig.create_skill("with_feedback", "/rig/arm", feedback_timeout=1),
    rig.create_skill("drive", "/rig/base", cancel_timeout=30),
    rig.create_skill(
        "pick", "/rig/arm", effects={"holding": True}, on_failure={"holding": "unchanged"}, cancel_timeout=30
    ),
    rig.create_skill("ask", "/rig/ask", "service"),
    rig.create_skill("home_arm", "/rig/ask", "service", resources=["arm"]),
    rig.create_skill("quick_accept", "/rig/arm", resources=["arm"], interface=QUICK_ACCEPT_INTERFACE),
    rig.create_skill("fly", "/rig/wings"),
]
STATE = {
    "holding": {"type": "boolean", "initial": False},
    "calibrated": {"type": "boolean", "topic": "/rig/calibrated"},
    "bumped": {"type": "boolean", "topic": "/rig/bumped", "max_age": 2},
}
SPEED = {"id": "speed", "type": "number", "min": 0, "max": 1, "max_delta": 0.3, "initial": 0, "topic": "/rig/speed"}
MANIFEST = rig.create_manifest(*SKILLS, state=STATE, capabilities=[SPEED])
SERVER_ARGUMENTS = ("/rig/arm", "/rig/base", "--sensors")
SKIP_DELAYS_THEN_WAVE = "sequence: [drive: {skip_delays: 1}, retry: {times: forever, do: {wave: }}]"
CANCELLED_THEN_WAVE = "started reach, cancel reach, cancelled reach, started wave, succeeded wave"
LONG_GOAL = "{takes: 600}"


class ExecutorClient:
    def __init__(self, executor, robot, manifest):
        self.executor, self.robot, self.manifest = executor, robot, manifest
        self.pool = ThreadPoolExecutor(1)

    def run_tree(self, text):
        tree, self.trace = parse_tree(parse_document(text)), Trace()
        self.trace.write_record("start", manifest=self.manifest.document)
        self.trace.write_record("tree", tree=serialise_tree(tree), inputs={}, library={}, state={})
        try:
            return self.executor.run_tree(tree, {}, self.trace.write_record)
        finally:
            self.trace.close()

    def start_tree(self, text):
        return self.pool.submit(self.run_tree, text)

    def is_replay_identical(self):
        return [run.divergence for run in replay_trace(read_trace(self.trace.path))] == [None]


@contextmanager
def open_client(manifest=MANIFEST, **options):
    with ExitStack() as resources:
        robot = connect_robot(manifest, "ros", **{"ros_args": []} | options)
        resources.callback(robot.close)
        executor = Executor(manifest, robot)
        resources.callback(executor.close)
        yield ExecutorClient(executor, robot, manifest)


def get_call_outcomes(outcome):
    return [(call.skill, call.outcome) for call in outcome.calls]


def format_goal_events(server, action=None):
    """Return the logged goal events of `action`, or of all actions, with consecutive repeats removed."""
    entries = [entry for entry in server.read_log() if entry["event"] in {"started", "cancel", "ended"}]
    entries = [entry for entry in entries if action in (None, MANIFEST.skills[entry["skill"]].interface.name)]
    return ", ".join(text for text, _ in groupby(f"{it.get('ending', it['event'])} {it['skill']}" for it in entries))


def wait_until(predicate, timeout=30):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline, f"{predicate} was still false after timeout={timeout} s"
        time.sleep(0.01)


def start_driver(*arguments):
    return rig.ServerProcess(*arguments, module="test.execution.faults.driver")


def get_speeds(server):
    """Return the values that reached the server, without repeats."""
    return [value for value, _ in groupby(entry["value"] for entry in server.read_log("speed"))]
