"""Stops and pauses."""

import json
import os
import signal
from pathlib import Path

import pytest

from test.execution.faults.client import (
    LONG_GOAL,
    get_call_outcomes,
)


def test_pause_mid_run_stops_robot_and_resume_continues_at_same_step(client, server):
    ramp = "speed: {value: 0.3}, speed: {value: 0.5}"
    released = "retry: {times: forever, do: {check: not holding}}"
    client.executor.override_state("holding", True)
    future = client.start_tree(f"sequence: [{ramp}, drive: , race: [reach: {LONG_GOAL}, {released}]]")
    server.wait_for("started", skill="reach")
    client.executor.pause()
    server.wait_for("ended", skill="reach")
    server.wait_for("speed", value=0)
    client.executor.resume()
    server.wait_for("started", count=2, skill="reach")
    client.executor.override_state("holding", False)
    assert future.result().status == "succeeded" and client.is_replay_identical()
    server.wait_for("speed", count=2, value=0.5)
    assert [entry["value"] for entry in server.read_log("speed")] == [0.3, 0.5, 0, 0.3, 0.5]
    assert len(server.read_log("started", skill="drive")) == 1


def test_stop_with_full_disk_cancels_goal_and_sends_stop_value(client, server, monkeypatch):
    future = client.start_tree(f"sequence: [speed: {{value: 0.3}}, reach: {LONG_GOAL}]")
    server.wait_for("started")
    with Path("/dev/full_device").open("wb") as full_device:
        for descriptor in (client.trace._descriptor, client.executor._store._descriptors[-1]):
            os.dup2(full_device.fileno(), descriptor)
    client.executor.stop()
    assert get_call_outcomes(future.result())[1:] == [("reach", "cancelled"), ("speed", "succeeded")]
    server.wait_for("speed", value=0)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_during_goal_cancels_it_and_waits_for_result(fresh_server, spawn_agent, signal_number):
    agent = spawn_agent("sequence: [speed: {value: 0.3}, reach: {takes: 600, brakes: 0.5}]")
    fresh_server.wait_for("started")
    agent.send_signal(signal_number)
    assert agent.wait(60) == 130
    result = json.loads(next(line for line in agent.output.splitlines() if line.startswith("{")))
    assert [(call["skill"], call["outcome"]) for call in result["calls"]][1:] == [
        ("reach", "cancelled"),
        ("speed", "succeeded"),
    ]
    fresh_server.wait_for("speed", value=0)
