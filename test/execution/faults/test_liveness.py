"""Liveness: a slow server or a stalled agent causes no loss, whereas a terminated sensor does."""

import signal
import time

from test.execution.faults.client import format_goal_events, get_call_outcomes, open_client, start_driver, wait_until
from test.support import rig

STALL_DURATION = 4.0  # Seconds. A server counts as lost after 3 s without a message.
# Runs the command line. After SIGUSR1, the process sends itself SIGSTOP at its next spin.
STALLING_AGENT = """
import runpy, signal
from bt_agent.robots.ros.robot import RosRobot

def stall_once(robot, timeout, spin_once=RosRobot._spin_once):
    RosRobot._spin_once = spin_once
    print("stalling")
    signal.raise_signal(signal.SIGSTOP)
    spin_once(robot, timeout)

signal.signal(signal.SIGUSR1, lambda *_: setattr(RosRobot, "_spin_once", stall_once))
runpy.run_module("bt_agent", run_name="__main__")
"""


def test_server_blocks_after_answering_probes_goal_succeeds(ros_domain):
    with start_driver(), open_client(rig.create_manifest(rig.create_skill("press", "/rig/press"))) as client:
        assert get_call_outcomes(client.run_tree(f"press: {{takes: {STALL_DURATION}}}")) == [("press", "succeeded")]


def test_server_starts_late_and_accepts_late_goal_succeeds(ros_domain, monkeypatch):
    monkeypatch.setattr("bt_agent.execution.discovery.DEFAULT_DISCOVERY_TIMEOUT", 0.01)
    skill = rig.create_skill("reach", "/rig/arm")
    skill["interface"]["discovery_timeout"] = 60
    with open_client(rig.create_manifest(skill)) as client:
        future = client.start_tree(f"reach: {{ack: {STALL_DURATION}}}")
        with rig.ServerProcess("/rig/arm") as server:
            assert get_call_outcomes(future.result(60)) == [("reach", "succeeded")]
            assert format_goal_events(server) == "started reach, succeeded reach"


def test_agent_stalls_server_and_sensor_are_not_lost(fresh_server, spawn_agent):
    tree = "guard: {while: not bumped, do: {sequence: [reach: {takes: 6}, wave: ]}}"
    agent = spawn_agent(tree, entry_point=("-c", STALLING_AGENT))
    fresh_server.wait_for("started")
    time.sleep(0.5)  # For the server to answer a probe.
    agent.send_signal(signal.SIGUSR1)
    agent.wait_for("stalling")
    time.sleep(STALL_DURATION)
    agent.send_signal(signal.SIGCONT)
    assert agent.wait(60) == 0, agent.output
    assert (
        format_goal_events(fresh_server, "/rig/arm") == "started reach, succeeded reach, started wave, succeeded wave"
    )


def test_periodic_sensor_killed_selects_no_branch(ros_domain):
    state = {"range": {"type": "number", "topic": "/rig/ranges", "field": "data[0]"}}
    manifest = rig.create_manifest(
        rig.create_skill("beep", "/rig/arm"), rig.create_skill("drive", "/rig/arm"), state=state
    )
    tree = "if: {condition: range < 0.5, then: {beep: }, else: {drive: }}"
    with rig.ServerProcess("/rig/arm") as server, start_driver() as driver, open_client(manifest) as client:
        assert get_call_outcomes(client.run_tree(f"sequence: [wait: 1, {tree}]")) == [("beep", "succeeded")]
        driver.kill()
        wait_until(lambda: "range" not in client.executor.get_state())
        assert [diagnostic.code for diagnostic in client.run_tree(tree).diagnostics] == ["stale_state"]
        assert [entry["skill"] for entry in server.read_log("started")] == ["beep"]


def test_latched_sensor_publisher_destroyed_is_unknown_until_it_returns(ros_domain):
    manifest = rig.create_manifest(
        rig.create_skill("press", "/rig/press"), state={"calibrated": {"type": "boolean", "topic": "/rig/calibrated"}}
    )
    with start_driver() as driver, open_client(manifest) as client:
        for expected in (True, None, True):
            wait_until(lambda: client.executor.get_state().get("calibrated") is expected)  # noqa: B023
            driver.process.send_signal(signal.SIGUSR2)
