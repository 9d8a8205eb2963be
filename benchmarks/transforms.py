"""The cost of tf, with 50 frames on /tf at 200 Hz: python -m benchmarks.transforms [ROUND_COUNT]

The contenders take turns in this process. CPU time includes the threads of DDS.
"""

import logging
import statistics
import sys
import time
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from bt_agent.agent import Agent
from bt_agent.execution.control_loop import ControlLoop
from bt_agent.robots.ros.messages import load_type
from bt_agent.robots.ros.node_handle import NodeHandle, close_context, open_context
from bt_agent.robots.ros.spinning import spin_in_thread
from bt_agent.tree.formats.parser import parse_tree
from test.support import rig
from test.support.tf_messages import TF_TYPE

CALL_COUNT = 200
IDLE_DURATION = 3.0
WARM_UP_DURATION = 1.5
TF_STATE = {"base": {"type": "pose", "tf": {"frame": "map", "child_frame": "base_link"}}}


@contextmanager
def open_agent(uses_tf, state=None):
    """With tf, a pose in `camera` is checked in `map` and sent in `base_link`. Without, all are one frame."""
    arm_frame = "base_link" if uses_tf else "map"
    zones = {
        "stairs": {"frame": "map", "x": [8, 9], "y": [8, 9], "forbidden": True},
        "arm": {"frame": arm_frame, "x": [-2, 2], "y": [-2, 2], "skills": ["reach"]},
    }
    skill = rig.create_skill("reach", "/ask", "service", input_schema={"pose": {"type": "pose", "frame": arm_frame}})
    manifest = rig.create_manifest(skill, zones=zones, state=state or {}, tf={"listen": uses_tf})
    with Agent(manifest, backend="ros", ros_args=[]) as agent:
        yield agent


@contextmanager
def open_subscriber(is_raw):
    """An rclpy node whose callback does nothing. With `is_raw`, it does not even deserialise."""
    with ExitStack() as resources:
        resources.callback(close_context, context := open_context([]))
        node = NodeHandle("bare", context).node
        node.create_subscription(load_type(TF_TYPE, "topic"), "/tf", lambda _: None, 100, raw=is_raw)
        yield resources.enter_context(spin_in_thread(node))


def measure_idle_load(contender):
    """Return the percentage of one core that this process uses."""
    with contender:
        time.sleep(WARM_UP_DURATION)
        cpu_time, wall_time = time.process_time(), time.monotonic()
        time.sleep(IDLE_DURATION)
        return 100 * (time.process_time() - cpu_time) / (time.monotonic() - wall_time)


def measure_call_time(uses_tf):
    """Return the CPU milliseconds that the control loop computes for each call of a pose that was measured earlier."""

    def run_timed_iteration(loop, run_iteration=ControlLoop._run_iteration):
        start = time.thread_time()
        deadline = run_iteration(loop)
        durations.append(time.thread_time() - start if loop.run and loop.run.is_started else 0)
        return deadline

    durations = []
    pose = "{x: 0.3, y: 0, z: 0.1, roll: 0.1, pitch: 0.2, yaw: 0.3, frame: '%s'}"
    formula = f"transform({pose % 'camera'}, 'camera')" if uses_tf else pose % "map"
    calls = {"repeat": {"times": CALL_COUNT, "do": {"reach": {"pose": "$target"}}}}
    with open_agent(uses_tf) as agent, patch.object(ControlLoop, "_run_iteration", run_timed_iteration):
        result = agent.run_tree(parse_tree({"sequence": [{"let": {"target": f"${{{formula}}}"}}, calls]}))
        assert result.ok, result.spoken_response
    return 1000 * sum(list(filter(None, durations))[1:]) / CALL_COUNT  # The first iteration waits for discovery.


def main():
    logging.disable(logging.WARNING)
    round_count = int(sys.argv[1]) if sys.argv[1:] else 5
    with (
        rig.isolate_environment(),
        rig.ServerProcess(module="test.support.rig.tf_broadcaster"),
        rig.ServerProcess(module="test.support.rig.instant_server"),
    ):
        measurements = {
            "call without tf, ms": lambda: measure_call_time(uses_tf=False),
            "call with tf, ms": lambda: measure_call_time(uses_tf=True),
            "idle agent, % of a core": lambda: measure_idle_load(open_agent(uses_tf=True, state=TF_STATE)),
            "bare subscriber, % of a core": lambda: measure_idle_load(open_subscriber(is_raw=False)),
            "raw subscriber, % of a core": lambda: measure_idle_load(open_subscriber(is_raw=True)),
        }
        rounds = [[measure() for measure in measurements.values()] for _ in range(round_count)]
    columns = dict(zip(measurements, zip(*rounds, strict=True), strict=True))
    columns["added to a call, ms"] = [with_tf - without_tf for without_tf, with_tf, *_ in rounds]
    columns["idle agent / bare subscriber"] = [agent / bare for *_, agent, bare, _ in rounds]
    print("| measure | median | range |\n| --- | --- | --- |")
    for name, values in columns.items():
        print(f"| {name} | {statistics.median(values):.2f} | {min(values):.2f} to {max(values):.2f} |")


if __name__ == "__main__":
    main()
