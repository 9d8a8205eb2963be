"""Servers that are missing, killed, suspended or restarted."""

import signal
import time

from test.execution.faults.client import (
    CANCELLED_THEN_WAVE,
    LONG_GOAL,
    SERVER_ARGUMENTS,
    SPEED,
    format_goal_events,
    get_call_outcomes,
    open_client,
    wait_until,
)
from test.support import rig


def test_run_server_missing_fails_before_any_call(client, server, monkeypatch):
    monkeypatch.setattr("bt_agent.execution.discovery.DEFAULT_DISCOVERY_TIMEOUT", 0.2)
    outcome = client.run_tree("sequence: [reach: , fly: ]")
    assert (outcome.status, outcome.calls, format_goal_events(server)) == ("failed", [], "")
    assert "/rig/wings has no server" in outcome.failure and client.is_replay_identical()


def test_goal_server_killed_is_unconfirmed_until_restart(fresh_server):
    with open_client() as client:
        future = client.start_tree(f"pick: {LONG_GOAL}")
        fresh_server.wait_for("started")
        time.sleep(1)
        fresh_server.kill()
        outcome = future.result(25)
        assert get_call_outcomes(outcome) == [("pick", "unconfirmed")] and "/rig/arm" in outcome.failure
        assert client.is_replay_identical()
        fresh_server.start()
        assert (
            client.run_tree("retry: {times: forever, do: {sequence: [wave: , invert: {check: holding}]}}").status
            == "succeeded"
        )
        wait_until(lambda: not client.executor._control.goals.unconfirmed)
        assert "holding" not in client.executor.get_state()


def test_unacknowledged_goal_server_restarted_is_finalised(fresh_server):
    with open_client() as client:
        future = client.start_tree("pick: {ack: 600}")
        fresh_server.wait_for("requested")
        fresh_server.kill()
        fresh_server.start()
        assert future.result(60).calls[0].failure.code in {"server_lost", "unknown_goal"}
        assert client.run_tree("retry: {times: forever, do: {pick: }}").status == "succeeded"
        assert format_goal_events(fresh_server) == "started pick, succeeded pick"


def test_goal_server_suspended_is_lost_then_cancelled_on_resume(fresh_server):
    with open_client() as client:
        future = client.start_tree(f"reach: {LONG_GOAL}")
        fresh_server.wait_for("started")
        time.sleep(1)
        fresh_server.process.send_signal(signal.SIGSTOP)
        assert get_call_outcomes(future.result(25)) == [("reach", "unconfirmed")]
        fresh_server.process.send_signal(signal.SIGCONT)
        assert client.run_tree("retry: {times: forever, do: {wave: }}").status == "succeeded"
        assert format_goal_events(fresh_server) == CANCELLED_THEN_WAVE


def test_service_restarted_without_response_is_callable_again(fresh_server):
    with open_client() as client:
        future = client.start_tree(f"ask: {LONG_GOAL}")
        fresh_server.wait_for("requested")
        fresh_server.process.terminate()
        assert "/rig/ask" in future.result(30).failure
        fresh_server.kill()
        fresh_server.start()
        assert client.run_tree("retry: {times: forever, do: {ask: }}").status == "succeeded"


def test_setpoint_subscriber_late_succeeds_and_absent_fails(ros_domain, monkeypatch):
    with open_client(rig.create_manifest(capabilities=[SPEED])) as client:
        future = client.start_tree("speed: {value: 0.3}")
        with rig.ServerProcess(*SERVER_ARGUMENTS) as server:
            assert future.result().status == "succeeded"
            assert server.wait_for("speed")["value"] == 0.3
    monkeypatch.setattr("bt_agent.execution.discovery.DEFAULT_DISCOVERY_TIMEOUT", 0.2)
    with open_client(
        rig.create_manifest(capabilities=[SPEED | {"topic": "/nobody", "on_stop": "keep"}], robot="no_subscriber")
    ) as client:
        assert "/nobody has no subscriber" in client.run_tree("speed: {value: 0.3}").failure
