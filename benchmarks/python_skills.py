"""The overhead of a Python skill, and stop latency beside a hung one: python -m benchmarks.python_skills

The agent is on the `ros` back end. Call times are read inside the function, and stop times from an rclpy server's log.
"""

import json
import logging
import os
import statistics
import tempfile
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from benchmarks.measurement import select_size
from bt_agent.agent import Agent
from test.support import rig

CALL_COUNT, STOP_COUNT = select_size((500, 100), quick=(50, 5))
SOURCE = """
import ctypes, time

def read_clock():
    return {"now": time.monotonic()}

async def read_clock_async():
    return read_clock()

def sleep():
    time.sleep(3600)

def busy_loop():
    while True:
        pass

def hold_gil():
    ctypes.PyDLL(None).sleep(3600)
"""


@contextmanager
def open_agent(function_name, **keys):
    """Yield an agent with the action `go`, and `function_name` as the skill `function`."""
    function = {"name": "function", "interface": {"type": "python", "name": f"skills:{function_name}"}} | keys
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "skills.py").write_text(SOURCE)
        manifest_path = Path(directory, "robot.yaml")
        manifest_path.write_text(
            json.dumps({"robot": function_name, "skills": [function, rig.create_skill("go", "/go")]})
        )
        with Agent(manifest_path, backend="ros", ros_args=[]) as agent:
            yield agent


def print_row(measure, milliseconds):
    percentiles = statistics.quantiles(milliseconds, n=100, method="inclusive")
    print(f"| {measure} | {percentiles[49]:.2f} ms | {percentiles[98]:.2f} ms |", flush=True)


def measure_calls(function_name):
    with open_agent(function_name, output_schema={"now": "number"}) as agent:
        calls = agent.run_tree({"sequence": [{"function": {}}] * CALL_COUNT}).calls
    times = [call.outputs["now"] for call in calls]
    print_row(f"call to call, {function_name}", [1000 * (later - earlier) for earlier, later in pairwise(times)])


def measure_stops(function_name, server):
    """Time `stop()` to the server's cancel callback. The function times out first, and stays unconfirmed."""
    latencies = []
    with open_agent(function_name, timeout=0.5, cancel_timeout=0.1) as agent:
        assert agent.call("function").unconfirmed == (function_name != "read_clock")
        for _ in range(STOP_COUNT):
            server.clear_log()
            task = agent.start_tree({"go": {"takes": 600}})
            server.wait_for("started")
            time.sleep(0.01)
            started_at = time.monotonic()
            agent.stop()
            time.sleep(0.01)
            latencies.append(1000 * (server.wait_for("cancel")["at"] - started_at))
            assert task.result().status == "stopped"
            agent.reset()
    print_row(f"stop, beside {'an idle worker' if function_name == 'read_clock' else function_name}", latencies)


def main():
    logging.disable(logging.WARNING)
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores\n")
    print("| measure | median | 99th percentile |\n| --- | --- | --- |")
    with rig.isolate_environment(), rig.ServerProcess("/go") as server:
        for function_name in ("read_clock", "read_clock_async"):
            measure_calls(function_name)
        for function_name in ("read_clock", "sleep", "busy_loop", "hold_gil"):
            measure_stops(function_name, server)


if __name__ == "__main__":
    main()
