"""The agent's own process: long-lived, killed, or one of two."""

import gc
import os
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from py_trees.blackboard import Blackboard
from std_msgs.msg import Empty

from bt_agent.robots.protocol import RobotTakenError
from bt_agent.safety.state_store import read_saved_state
from bt_agent.traces.reader import list_traces, read_trace
from test.execution.faults.client import (
    LONG_GOAL,
    MANIFEST,
    format_goal_events,
    get_speeds,
    open_client,
    wait_until,
)


def test_process_after_many_runs_has_constant_resource_counts(client, server):
    def count_resources():
        for _ in range(60):
            assert client.run_tree("sequence: [{reach: , as: got}, race: [drive: , wave: ]]").status == "succeeded"
        server.clear_log()
        gc.collect()
        node = client.robot.node_handle.node
        counts = (
            len(list(node.clients)),
            len(Blackboard.metadata),
            threading.active_count(),
            len([*Path("/dev/fd").iterdir()]),
        )
        return counts, len(gc.get_objects())

    (counts, object_count), (later_counts, later_object_count) = count_resources(), count_resources()
    assert later_counts == counts and later_object_count - object_count < 60


def test_control_loop_while_goal_runs_does_not_busy_wait(client, monkeypatch):
    spins, spin_once = [], client.robot._spin_once
    monkeypatch.setattr(client.robot, "_spin_once", lambda timeout: spins.append(spin_once(timeout)))
    started_at = time.monotonic()
    assert client.run_tree("reach: {takes: 1}").status == "succeeded"
    assert len(spins) < 30 + 60 * (time.monotonic() - started_at)  # The bumper alone publishes 20 times a second.


def test_goal_of_killed_agent_is_cancelled_before_next_run(fresh_server, spawn_agent):
    agent = spawn_agent("sequence: [speed: {value: 0.3}, reach: {takes: 600, brakes: 0.3}]")
    fresh_server.wait_for("started")
    wait_until(lambda: b'"skill":"reach"' in list_traces()[0].read_bytes())
    agent.kill()
    agent.wait()
    with open_client() as client:
        assert client.run_tree("drive: ").status == "succeeded"
    assert (
        format_goal_events(fresh_server)
        == "started reach, cancel reach, cancelled reach, started drive, succeeded drive"
    )
    assert get_speeds(fresh_server) == [0.3, 0]
    assert [record["skill"] for record in read_trace(list_traces()[0]) if record["kind"] == "call"] == [
        "speed",
        "reach",
    ]


def test_goal_of_killed_agent_server_restarted_is_finalised(fresh_server, spawn_agent):
    agent = spawn_agent(f"pick: {LONG_GOAL}")
    fresh_server.wait_for("started")
    agent.kill()
    agent.wait()
    fresh_server.kill()
    fresh_server.start()
    with open_client() as client:
        address = client.robot.address
        assert client.run_tree("retry: {times: forever, do: {wave: }}").status == "succeeded"
        wait_until(lambda: not client.executor._control.goals.unconfirmed)
        assert "holding" not in client.executor.get_state()
    assert not read_saved_state(MANIFEST, address).goals


def test_second_agent_while_first_is_alive_is_rejected(fresh_server, peer, monkeypatch, tmp_path):
    heartbeats = peer.collect_messages(Empty, "/bt_agent/heartbeat")
    with ExitStack() as resources:
        with open_client() as first:
            assert first.run_tree("speed: {value: 0.3}").status == "succeeded"
            peer.wait_until(lambda: len(heartbeats) > 2)
            monkeypatch.setenv("BT_AGENT_HOME", str(tmp_path))  # As on another computer.
            second = resources.enter_context(open_client())
            wait_until(lambda: second.robot._heartbeat and second.robot._heartbeat.other_leader)
            with pytest.raises(RobotTakenError, match=f"process {os.getpid()} on "):
                second.run_tree("drive: ")
            assert first.run_tree("wave: ").status == "succeeded"
            assert [entry["value"] for entry in fresh_server.read_log("speed")] == [0.3]
        time.sleep(1.1)
        assert second.run_tree("drive: ").status == "succeeded"
