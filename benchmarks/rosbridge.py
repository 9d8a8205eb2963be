"""A call and a stop over rosbridge, against a bare WebSocket client: python -m benchmarks.rosbridge

Each time is measured from the request to its arrival at a server in another process. The bare client writes the same
messages to the same rosbridge server. The two alternate, and each call follows more than ROUTE_MAX_AGE without one.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import count, islice
from pathlib import Path
from uuid import uuid4

from websockets.sync.client import connect

from benchmarks.measurement import select_size, skip_topic
from bt_agent.agent import Agent
from bt_agent.robots.mapping.calls import GENERIC_TYPES
from bt_agent.robots.rosbridge.discovery import ROUTE_MAX_AGE
from test.support import rig
from test.support.rosbridge_server import (
    ROSBRIDGE_READY,
    build_rosbridge_arguments,
    find_rosbridge_programs,
    parse_rosbridge_url,
)

ROUND_COUNT = select_size(60, quick=3)
MAX_SERVER_COUNT = 4
TARGET_RATIO = 1.2
IDLE_DURATION = ROUTE_MAX_AGE / 3  # Before each of a round's four requests.
# rosbridge destroys each goal's client on another thread than its executor, which sometimes crashes the latter.
EXECUTOR_CRASH = "Exception in thread Thread-1 (spin)"
LONG_GOAL = {"takes": 600}


@contextmanager
def start_rosbridge(programs):
    with tempfile.NamedTemporaryFile() as log, ExitStack() as children:
        for command in ([programs[0], *build_rosbridge_arguments()], [programs[1]]):
            child = children.enter_context(subprocess.Popen([sys.executable, *command], stdout=log, stderr=log))
            children.callback(child.kill)
        deadline = time.monotonic() + 60
        while ROSBRIDGE_READY not in (text := Path(log.name).read_text()):
            if time.monotonic() > deadline:
                raise TimeoutError(text)
            time.sleep(0.1)
        try:
            yield parse_rosbridge_url(text)
        except TimeoutError:
            if EXECUTOR_CRASH not in Path(log.name).read_text():
                raise
            print("The executor of rosbridge crashed. Starting another server.")


def request_via_agent(agent):
    """Run one round, yielding after each request: first the call, then the stop."""
    task = agent.start_tree({"go": LONG_GOAL})
    yield
    agent.stop()
    yield
    assert task.result().status == "stopped"
    agent.reset()


def request_via_socket(socket):
    goal = {"id": str(uuid4()), "action": "/go"}
    args = {"skill_name": "go", "args_json": json.dumps(LONG_GOAL)}
    fields = {"action_type": GENERIC_TYPES["action"], "args": args, "feedback": True}
    socket.send(json.dumps({"op": "send_action_goal", **goal, **fields}))
    yield
    socket.send(json.dumps({"op": "cancel_action_goal", **goal}))
    yield
    while json.loads(socket.recv(timeout=10))["op"] != "action_result":
        pass


def time_requests(server, requests):
    milliseconds = []
    for event in ("requested", "cancel"):
        time.sleep(IDLE_DURATION)
        started_at = time.monotonic()
        next(requests)
        milliseconds.append(1000 * (server.wait_for(event, timeout=5)["at"] - started_at))
    next(requests, None)
    server.wait_for("ended")
    server.clear_log()
    return milliseconds


def measure_rounds(programs):
    """Yield the agent's and then the bare client's times of each round but the first, until rosbridge crashes."""
    with (
        rig.isolate_environment(),
        rig.ServerProcess("/go") as server,
        start_rosbridge(programs) as url,
        Agent(rig.create_manifest(rig.create_skill("go", "/go")), backend="rosbridge", url=url) as agent,
        connect(url, proxy=None) as socket,
    ):
        for index in count():
            times = time_requests(server, request_via_agent(agent)) + time_requests(server, request_via_socket(socket))
            if index:
                yield times


def main():
    if (programs := find_rosbridge_programs()) is None:
        skip_topic("rosbridge_suite is not installed and sourced")
    rounds = []
    for _ in range(MAX_SERVER_COUNT):
        with closing(measure_rounds(programs)) as measurements:
            rounds += islice(measurements, ROUND_COUNT - len(rounds))
    print(f"Medians of {len(rounds)} rounds")
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for request, agent_ms, bare_ms in zip(("call", "stop"), medians[:2], medians[2:], strict=True):
        verdict = "met" if agent_ms <= TARGET_RATIO * bare_ms else "MISSED"
        print(
            f"{request}: {agent_ms:.1f} ms against {bare_ms:.1f}: {agent_ms / bare_ms:.2f}x; {TARGET_RATIO}x {verdict}"
        )


if __name__ == "__main__":
    main()
