"""The executor against bare rclpy and py_trees_ros, over real DDS: python -m benchmarks.executor [MEASURE...]

The measures are memory, steps, stop, idle, size and rule. Times are read from the servers' own logs, and each
client gets a fresh server.
"""

import json
import logging
import os
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from itertools import chain, pairwise
from pathlib import Path

from bt_agent_interfaces.action import Skill
from rclpy.action import ActionClient

from benchmarks import executor_clients
from benchmarks.measurement import select_size
from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError
from bt_agent.llm.client import DEFAULT_MODEL, GenerationContext, LlmClient, Prompt
from bt_agent.llm.errors import PlanningCancelledError
from test.support import rig

STEP_COUNT = 30
ROUND_COUNT = select_size(3, quick=1)
TICK_RATES = (250, 500, 1000, 2000, 10_000)
STOP_COUNT = 300
BUMPS_PER_ROUND = select_size(100, quick=10)
MISSION_COUNT = select_size(10_000, quick=100)
SIZE_CALL_COUNT = select_size(3000, quick=1000)
LONG_GOAL = {"takes": 600}


def print_row(measure, figure, target=""):
    print(f"| {measure} | {figure} | {target} |", flush=True)


def start_instant_server(*names):
    rig.select_next_domain()
    return rig.ServerProcess(*names, module="test.support.rig.instant_server")


def read_call_intervals(server, call_count):
    """Return the milliseconds between consecutive calls, as timed in `server`."""
    while len(times := list(chain.from_iterable(entry["times"] for entry in server.read_log("arrivals")))) < call_count:
        time.sleep(0.05)
    return [1000 * (later - earlier) for earlier, later in pairwise(times)]


def measure_median_step(run_client, names):
    with start_instant_server(*dict.fromkeys(names)) as server:
        run_client(names)
        return statistics.median(read_call_intervals(server, STEP_COUNT))


def measure_steps():
    """Report each client's best median of ROUND_COUNT, interleaved. py_trees_ros first runs once at each tick rate."""
    for count in (1, STEP_COUNT):
        names = [f"/step_{index % count}" for index in range(STEP_COUNT)]
        title = f"goal to goal, {count} action name(s)"
        clients = {
            "agent": executor_clients.run_with_agent,
            "bare": executor_clients.run_with_rclpy,
            "minimal": executor_clients.run_with_wait_set,
        }
        times = {label: [] for label in clients}
        if find_spec("py_trees_ros"):
            client_by_rate = {
                rate: partial(executor_clients.run_with_py_trees_ros, period_ms=1000 / rate) for rate in TICK_RATES
            }
            first_ms, rate = min(
                (measure_median_step(run_client, names), rate) for rate, run_client in client_by_rate.items()
            )
            clients["py_trees_ros"], times["py_trees_ros"] = client_by_rate[rate], [first_ms]
        for label, run_client in [*clients.items()] * ROUND_COUNT:
            if len(times[label]) < ROUND_COUNT:
                times[label].append(measure_median_step(run_client, names))
        agent_ms, bare_ms, minimal_ms, *py_trees_times = map(min, times.values())
        print_row(title, f"{agent_ms:.2f} ms; bare rclpy {bare_ms:.2f} ms: {agent_ms / bare_ms:.2f}x", "at most 1.5x")
        print_row(title, f"the leanest client {minimal_ms:.2f} ms")
        figure = "py_trees_ros skipped: it comes only with a ROS install"
        for py_trees_ms in py_trees_times:
            ratios = f"{py_trees_ms / agent_ms:.1f}x ours, {py_trees_ms / minimal_ms:.1f}x leanest"
            figure = f"py_trees_ros at {rate} Hz {py_trees_ms:.2f} ms: {ratios}"
        print_row(title, figure, "at least 5x ours")


@contextmanager
def generate_continuously():
    """Run the embedded model continuously, from a thread of this process."""

    def generate_forever():
        with suppress(PlanningCancelledError):
            while True:
                model.generate_response(prompt, GenerationContext(lambda *_, **__: None, done, 3600))

    model, done = LlmClient(DEFAULT_MODEL), threading.Event()
    prompt = Prompt(
        [("system", "You tell long stories.")], [("user", "Tell one about a robot.")], grammar="root ::= [a-z ]{150}"
    )
    model.load_model(prompt.prefix, done)
    with ThreadPoolExecutor(1) as pool:
        generation = pool.submit(generate_forever)
        time.sleep(1)
        try:
            yield
        finally:
            done.set()
        generation.result()


def measure_stop_latency():
    rig.select_next_domain()
    manifest, latencies = rig.create_manifest(rig.create_skill("go", "/go")), {"agent": [], "bare": []}
    with (
        rig.ServerProcess("/go") as server,
        Agent(manifest, backend="ros", ros_args=[]) as agent,
        executor_clients.open_bare_node() as (node, wait_for_result),
        generate_continuously(),
    ):

        def time_cancel(client_name, cancel):
            server.wait_for("started")
            time.sleep(0.01)
            started_at = time.monotonic()
            response = cancel()
            time.sleep(0.01)
            latencies[client_name].append(1000 * (server.wait_for("cancel")["at"] - started_at))
            return response

        (client := ActionClient(node, Skill, "/go")).wait_for_server(30)
        for _ in range(STOP_COUNT):
            task = agent.start_tree({"go": LONG_GOAL})
            time_cancel("agent", agent.stop)
            assert task.result().status == "stopped"
            agent.reset()
            server.clear_log()
            handle = wait_for_result(
                client.send_goal_async(Skill.Goal(skill_name="go", args_json=json.dumps(LONG_GOAL)))
            )
            wait_for_result(time_cancel("bare", handle.cancel_goal_async))
            wait_for_result(handle.get_result_async())
            server.clear_log()
        client.destroy()
    for name, quantile_index in (("median", 49), ("99th percentile", 98)):
        agent_ms, bare_ms = (statistics.quantiles(times, n=100)[quantile_index] for times in latencies.values())
        figure = f"{agent_ms:.2f} ms; bare rclpy {bare_ms:.2f} ms: {agent_ms / bare_ms:.2f}x"
        print_row(
            f"stop to cancel while the model writes, {name}", figure, "at most 2x" if quantile_index == 98 else ""
        )


def measure_rule_latency():
    """Time from publishing a reading that violates a rule to receiving the cancel request, both in the server."""
    latencies = {executor_clients.cancel_on_bump_with_rule: [], executor_clients.cancel_on_bump_bare: []}
    for run_client in [*latencies] * ROUND_COUNT:
        rig.select_next_domain()
        with rig.ServerProcess("/go", "--sensors") as server:
            run_client(BUMPS_PER_ROUND)
            first_cancels = {entry["goal"]: entry["at"] for entry in reversed(server.read_log("cancel"))}
            pairs = zip(server.read_log("bump"), sorted(first_cancels.values()), strict=True)
            latencies[run_client] += [1000 * (cancelled_at - bump["published_at"]) for bump, cancelled_at in pairs]
    for name, quantile_index in (("median", 49), ("99th percentile", 98)):
        agent_ms, bare_ms = (statistics.quantiles(times, n=100)[quantile_index] for times in latencies.values())
        figure = f"{agent_ms:.2f} ms; a bare subscriber {bare_ms:.2f} ms: {agent_ms / bare_ms:.2f}x"
        print_row(f"broken rule to cancel, {name}", figure, "at most 2x")


def measure_idle_cpu():
    rig.select_next_domain()
    with (
        rig.ServerProcess("/go") as server,
        Agent(rig.create_manifest(rig.create_skill("go", "/go")), backend="ros", ros_args=[]) as agent,
    ):
        agent.start_tree({"go": LONG_GOAL})
        server.wait_for("started")
        time.sleep(1)
        cpu_start, wall_start = time.process_time(), time.monotonic()
        time.sleep(5)
        cpu_fraction = (time.process_time() - cpu_start) / (time.monotonic() - wall_start)
    print_row("CPU of the whole process while a goal runs", f"{cpu_fraction:.2%} of a core", "under 1 %")


def measure_tree_size():
    """Use a service: an action server slows as it accumulates finished goals, which would hide the difference."""
    medians = []
    for leaf_count in (STEP_COUNT, 1000):
        manifest = rig.create_manifest(rig.create_skill("ask", "/ask", "service"))
        with start_instant_server() as server, Agent(manifest, backend="ros", ros_args=[]) as agent:
            for _ in range(run_count := SIZE_CALL_COUNT // leaf_count):
                assert agent.run_tree({"sequence": [{"ask": {}}] * leaf_count}).status == "succeeded"
            medians.append(statistics.median(read_call_intervals(server, run_count * leaf_count)))
    small_ms, large_ms = medians
    figure = f"{large_ms:.2f} ms; in one of {STEP_COUNT} {small_ms:.2f} ms: {large_ms / small_ms:.2f}x"
    print_row("a step in a tree of 1,000 leaves", figure, "at most 2x")


def measure_memory():
    """Run this first: memory that other measures have freed would hide any growth."""

    def read_rss_megabytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6

    manifest = rig.create_manifest(rig.create_skill("ask", "/ask", "service"), rig.create_skill("go", "/go"))
    with start_instant_server("/go"), Agent(manifest, backend="ros", ros_args=[]) as agent:
        for index in range(-MISSION_COUNT // 20, MISSION_COUNT):
            if index == 0:
                baseline = read_rss_megabytes()
            call = {"ask" if index % 10 else "go": {}, "as": "output"}
            assert agent.run_tree({"timeout": {"seconds": 60, "do": call}}).status == "succeeded"
        figure = f"{baseline:.1f} to {read_rss_megabytes():.1f} MB"
        print_row(f"memory over {MISSION_COUNT:,} missions", figure, "within 10 MB")


def main():
    logging.disable(logging.WARNING)
    measures = {
        "memory": measure_memory,
        "steps": measure_steps,
        "stop": measure_stop_latency,
        "idle": measure_idle_cpu,
        "size": measure_tree_size,
        "rule": measure_rule_latency,
    }
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores\n")
    print_row("measure", "figure", "target")
    print_row("---", "---", "---")
    with rig.isolate_environment():
        for name in sys.argv[1:] or measures:
            try:
                measures[name]()
            except AgentError as error:  # The model is unavailable.
                print_row(name, f"skipped: {error}")


if __name__ == "__main__":
    main()
