"""Two servers on one name, two agents on one interface, and two processes on one resource."""

import signal
import time

import pytest

from bt_agent.robots.protocol import RobotTakenError
from test.execution.faults.client import (
    LONG_GOAL,
    SERVER_ARGUMENTS,
    SPEED,
    format_goal_events,
    get_call_outcomes,
    get_speeds,
    open_client,
    wait_until,
)
from test.support import rig


def test_second_server_appearing_mid_goal_blocks_calls_until_killed(fresh_server, monkeypatch):
    with open_client() as client:
        future = client.start_tree(f"reach: {LONG_GOAL}")
        fresh_server.wait_for("started")
        with rig.ServerProcess(*SERVER_ARGUMENTS) as second, monkeypatch.context() as patch:
            wait_until(lambda: client.robot.node_handle.node.count_publishers("/rig/bumped") == 2)
            wait_until(lambda: client.robot.node_handle.node.count_publishers("/rig/arm/_action/feedback") == 2)
            time.sleep(0.5)  # For the second server to get a request for the goal, which is unknown to it.
            assert not future.done()
            client.executor.abort_run()
            assert get_call_outcomes(future.result(60))[0] == ("reach", "cancelled")
            patch.setattr("bt_agent.execution.discovery.DEFAULT_DISCOVERY_TIMEOUT", 0.1)
            for tree in ("wave: ", "ask: "):
                wait_until(lambda: "2 servers (/rig, /rig)" in client.run_tree(tree).failure)  # noqa: B023
            assert (len(fresh_server.read_log("requested")), second.read_log("requested")) == (1, [])
        assert client.run_tree("sequence: [wave: , ask: ]").status == "succeeded"


def test_older_agent_becomes_reachable_younger_yields(fresh_server, spawn_agent, monkeypatch, tmp_path):
    """The manifests differ in name and namespace, and resolve to the same interfaces."""
    older = spawn_agent("sequence: [speed: {value: 0.1}, wait: 600]")
    fresh_server.wait_for("speed", value=0.1)
    older.send_signal(signal.SIGSTOP)
    monkeypatch.setenv("BT_AGENT_HOME", str(tmp_path / "other_computer"))
    copy = rig.create_manifest(
        rig.create_skill("reach", "/arm"), capabilities=[SPEED | {"topic": "/speed"}], robot="copy"
    )
    try:
        with open_client(copy, namespace="rig") as younger:
            future = younger.start_tree(f"sequence: [speed: {{value: 0.2}}, reach: {LONG_GOAL}]")
            fresh_server.wait_for("started")
            older.send_signal(signal.SIGCONT)
            with pytest.raises(RobotTakenError, match=f"action /rig/arm: process {older.pid} on "):
                future.result(60)
            with pytest.raises(RobotTakenError):
                younger.run_tree("reach: ")
    finally:
        older.send_signal(signal.SIGCONT)
    assert format_goal_events(fresh_server) == "started reach, cancel reach, cancelled reach"
    assert get_speeds(fresh_server) == [0.1, 0.2]


def test_service_left_by_killed_agent_holds_resource_until_server_restarts(fresh_server, spawn_agent):
    agent = spawn_agent(f"home_arm: {LONG_GOAL}")
    fresh_server.wait_for("requested")
    agent.kill()
    agent.wait()
    with open_client() as client:
        assert [diagnostic.code for diagnostic in client.run_tree("wave: ").diagnostics] == ["resource_conflict"]
        assert format_goal_events(fresh_server) == ""
        fresh_server.kill()
        fresh_server.start()
        wait_until(lambda: not client.executor._control.goals.unconfirmed)
        assert client.run_tree("wave: ").status == "succeeded"
