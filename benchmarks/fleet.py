"""Measure the latency that a fleet adds to a call and to a stop, with 3 to 30 robots.

Each robot is a process with a real agent and worker. Its back end responds immediately, and logs the time of each call
and cancel. The baseline is the same work on one agent without a fleet. The arguments are the fleet sizes.
"""

import json
import os
import statistics
import sys
import threading
import time
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import pairwise
from queue import Empty, SimpleQueue

from benchmarks.measurement import select_size, skip_topic
from bt_agent.agent import Agent
from bt_agent.fleet.coordination.worker import joined
from bt_agent.fleet.mission import Outline, PartSpec
from bt_agent.robots.protocol import Accepted, Ended
from test.support.rig import ServerProcess, create_manifest, create_skill, isolate_environment, select_next_domain

ROUND_COUNT = select_size(7, quick=2)
TARGET_MS = 5
CALL_COUNT = 45
# `look` is idempotent, `stamp` is not, and `hold` runs until it is cancelled.
MANIFEST = create_manifest(
    create_skill("look", "/look", repeatable=True), create_skill("stamp", "/stamp"), create_skill("hold", "/hold")
)
LOOK, STAMP, HOLD = ({name: {}} for name in MANIFEST.skills)
LOOKS = {"sequence": [LOOK] * CALL_COUNT}


class InstantRobot:
    address = None
    now = staticmethod(time.monotonic)

    def __init__(self, log_event):
        self._log_event, self._events = log_event, SimpleQueue()

    def missing(self, skills, timeout):
        return []

    def send(self, goal, skill, args):
        self._log_event({"event": skill.name, "at": time.monotonic()})
        self._events.put([Accepted(goal)] if skill.name == "hold" else [Accepted(goal), Ended(goal, "succeeded")])

    def cancel(self, goal, skill):
        self._log_event({"event": "cancel", "at": time.monotonic()})
        self._events.put([Ended(goal, "cancelled")])

    def poll(self, until):
        try:
            return self._events.get(timeout=None if until is None else min(max(until - self.now(), 0), 60))
        except Empty:
            return []

    def wake(self):
        self._events.put([])

    def close(self):
        pass


def serve_robot(name):
    def log_event(entry):
        print(json.dumps(entry), flush=True)

    with Agent(MANIFEST, backend=InstantRobot(log_event)) as agent, joined(agent, name):
        log_event({"event": "ready"})
        threading.Event().wait()


def compute_median_interval(times):
    return statistics.median(later - earlier for earlier, later in pairwise(sorted(times)))


def measure_baseline():
    """Return the median seconds between calls in one tree, between trees, and from a stop to its cancel."""
    call_times, stop_latencies = SimpleQueue(), []
    with Agent(MANIFEST, backend=InstantRobot(lambda entry: call_times.put(entry["at"]))) as agent:
        agent.run_tree(LOOKS)
        call_interval = compute_median_interval([call_times.get() for _ in range(CALL_COUNT)])
        tree_interval = compute_median_interval(
            [agent.run_tree(LOOK).ok and call_times.get() for _ in range(CALL_COUNT)]
        )
        for _ in range(ROUND_COUNT):
            task = agent.start_tree(HOLD)
            call_times.get()
            time.sleep(0.02)
            start_time = time.monotonic()
            agent.stop()
            stop_latencies.append(call_times.get() - start_time)
            task.result()
            agent.reset()
    return call_interval, tree_interval, statistics.median(stop_latencies)


def measure_fleet(robot_count):
    from bt_agent.fleet.fleet import Fleet

    def read_times(event):
        return sorted(entry["at"] for robot in robots for entry in robot.read_log(event))

    def run_parts(specs):
        for robot in robots:
            robot.clear_log()
        return fleet.run(Outline(goal="benchmark", parts=specs))

    def measure_chain(tree):
        """Run a chain of parts, each on the next robot and with a standby. Returns the median call interval."""
        specs = [
            PartSpec(
                name=str(n),
                tree=tree,
                robot=names[n % robot_count],
                standby=[names[n % robot_count - 1]],
                after=[str(n - 1)][:n],
            )
            for n in range(CALL_COUNT)
        ]
        assert run_parts(specs).ok
        time.sleep(1)  # A worker limits the rate of new attempts.
        return compute_median_interval(read_times(*tree))

    def stop_when_all_hold():
        for robot in robots:
            robot.wait_for("hold")
        time.sleep(0.1)
        stop_times.append(time.monotonic())
        fleet.stop()

    names, rounds, stop_times = [f"robot{n}" for n in range(robot_count)], [], []
    select_next_domain()
    with ExitStack() as stack:
        robots = [stack.push(ServerProcess("--robot", name, module="benchmarks.fleet")) for name in names]
        for robot in robots:
            robot.wait_for("ready", 1, 600)
        fleet = stack.enter_context(Fleet(robots=names))
        # Discovery is slow with every process on one machine.
        fleet.coordinator.discover_robots(names, expected_only=True, timeout=120)
        assert run_parts([PartSpec(name="looks", tree=LOOKS, robot=names[0])]).ok
        figures = [compute_median_interval(read_times("look")), measure_chain(LOOK), measure_chain(STAMP)]
        first = PartSpec(name="first", tree={"sequence": [{"wait": 0.3}, LOOK]}, robot=names[0], standby=[])
        holds = [PartSpec(name=name, tree=HOLD, robot=name, standby=[], after=["first"]) for name in names]
        for _ in range(ROUND_COUNT):
            for robot in robots:
                robot.clear_log()
            (stop_thread := threading.Thread(target=stop_when_all_hold)).start()
            assert fleet.run(Outline(goal="benchmark", parts=[first, *holds])).status == "stopped"
            stop_thread.join()
            cancels = [timestamp - stop_times[-1] for timestamp in read_times("cancel")]
            rounds.append((read_times("hold")[-1] - read_times("look")[0], cancels[0], cancels[robot_count - 1]))
            time.sleep(0.3)  # Let the last repetition of the stop arrive.
            while any(robot.report.stop for robot in fleet.coordinator.reset_robots(names).values()):
                pass
            fleet.coordinator.halted_by = None  # A program would create a new Fleet, and wait for discovery again.
            fleet.coordinator.halted.clear()
    return [*figures, *map(statistics.median, zip(*rounds, strict=True))]


def main(robot_counts):
    if not all(map(find_spec, ("rclpy", "langgraph"))):
        skip_topic("it needs ROS 2 and the fleet extra")
    with isolate_environment():
        call, tree, stop = measure_baseline()
        measured = [measure_fleet(robot_count) for robot_count in robot_counts]
    rows = {
        "call to call, within a part": call,
        "call to call, to a part on another robot": tree,
        "the same, when the call must be committed": tree,
        "one part's call to the last robot's, all starting at once": tree,
        "stop to the first robot's cancel": stop,
        "stop to the last robot's cancel": stop,
    }
    print(
        f"{'median ms, and what the fleet adds':58}{'one agent':>10}" + "".join(f"{n:>9} robots" for n in robot_counts)
    )
    for (label, baseline), figures in zip(rows.items(), zip(*measured, strict=True), strict=True):
        cells = "".join(f"{figure * 1e3:8.2f} {(figure - baseline) * 1e3:+7.2f}" for figure in figures)
        print(f"{label:58}{baseline * 1e3:10.2f}{cells}")
    print(f"Target: a fleet adds {TARGET_MS} ms or less to a call and to a stop. The growth with its size has none.")
    print(f"{os.cpu_count()} cores for all processes; load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--robot"]:
        serve_robot(sys.argv[2])
    else:
        main([int(robot_count) for robot_count in sys.argv[1:]] or [3, 10, 30])
